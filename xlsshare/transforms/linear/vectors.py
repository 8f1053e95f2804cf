"""The rows of a matrix of constants, as the search for an adder graph handles them.

A *vector* has a coefficient for each input, and is packed into one integer. So adding, negating and
shifting vectors are single operations. Modulo 2, a vector is a mask, and adding is XOR.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_GUARD_BITS = 10  # between two coefficients, so that no partial sum of one reaches the next

Vector = int
Row = tuple[tuple[int, int], ...]  # inputs, each with its coefficient


class Addend(NamedTuple):
    """A positive vector, shifted left, and perhaps negated."""

    vector: Vector
    shift: int = 0
    sign: int = 1


class Input(NamedTuple):
    """A value that the rows multiply."""

    bits: int
    depth: int = 0  # how late it arrives, in adders


class Vectors(ABC):
    """The arithmetic of vectors, and the price of an adder."""

    inputs: Sequence[Vector]  # each with a coefficient of 1, and no other

    @abstractmethod
    def pack(self, row: Row) -> Vector:
        """Make a vector of a row."""

    @abstractmethod
    def digits(self, vector: Vector) -> list[Addend]:
        """Write a vector as a sum of the fewest shifted inputs."""

    @abstractmethod
    def add(self, one: Addend, other: Addend) -> Addend:
        """Add two addends. The result's shift is the smaller of theirs."""

    @abstractmethod
    def multiples(self, vector: Vector) -> Iterator[tuple[Vector, Addend]]:
        """List the addends that a vector gives without an adder, each after its value."""

    @abstractmethod
    def remainders(self, vector: Vector, others: Sequence[Vector]) -> list[Vector]:
        """Subtract each of the `others` from a vector."""

    @abstractmethod
    def digit_counts(self, vectors: Sequence[Vector]) -> list[int]:
        """Count the `digits` of each vector."""

    @abstractmethod
    def bits(self, vector: Vector) -> int:
        """Say how wide a vector's value is."""

    def cost(self, vector: Vector, one: Addend, other: Addend) -> int:
        """Count the bits of the adder that gives a vector.

        Those that only one addend has need none, or about half a bit if they are subtracted.
        """
        shift = max(one.shift, other.shift)
        negated = sum(shift - each.shift for each in (one, other) if each.sign < 0)
        return max(1, self.bits(vector) - shift) + (negated and negated // 2 + 1)


class Integers(Vectors):
    """Vectors of whole numbers, whose values matter in at most `width` bits."""

    def __init__(self, rows: Sequence[Row], inputs: Sequence[Input], width: int) -> None:
        self._widest = max(abs(c).bit_length() for row in rows for _, c in row)
        self._lane, self._width = self._widest + _GUARD_BITS, width
        self._input_bits = [each.bits for each in inputs]
        self.inputs = [1 << k * self._lane for k in range(len(inputs))]
        self._sizes: dict[Vector, tuple[int, int]] = {}

    def pack(self, row: Row) -> Vector:
        return sum(coefficient * self.inputs[k] for k, coefficient in row)

    def _places(self, vector: Vector) -> Iterator[tuple[int, int, int]]:
        """List the input, the shift and the sign of each canonical signed digit."""
        triple = 3 * vector
        digits = (triple ^ vector) >> 1
        while digits:
            position = digits.bit_length() - 1
            digits ^= 1 << position
            yield *divmod(position, self._lane), 1 if triple >> position + 1 & 1 else -1

    def digits(self, vector: Vector) -> list[Addend]:
        return [Addend(self.inputs[k], shift, sign) for k, shift, sign in self._places(vector)]

    def add(self, one: Addend, other: Addend) -> Addend:
        shift = min(one.shift, other.shift)
        total = sum(sign * (vector << own - shift) for vector, own, sign in (one, other))
        return Addend(abs(total), shift, -1 if total < 0 else 1)

    def multiples(self, vector: Vector) -> Iterator[tuple[Vector, Addend]]:
        for shift in range(self._widest + 2 - self._size(vector)[1]):
            for sign in (1, -1):
                yield sign * (vector << shift), Addend(vector, shift, sign)

    def remainders(self, vector: Vector, others: Sequence[Vector]) -> list[Vector]:
        return [vector - other for other in others]

    def digit_counts(self, vectors: Sequence[Vector]) -> list[int]:
        return [(3 * vector ^ vector).bit_count() for vector in vectors]

    def bits(self, vector: Vector) -> int:
        return self._size(vector)[0]

    def _size(self, vector: Vector) -> tuple[int, int]:
        """Give the width of a vector's value, and that of its largest coefficient."""
        if vector not in self._sizes:
            row: dict[int, int] = {}
            for k, shift, sign in self._places(vector):
                row[k] = row.get(k, 0) + (sign << shift)
            span = sum(abs(c) << self._input_bits[k] for k, c in row.items())
            largest = max(map(abs, row.values()), default=0)
            self._sizes[vector] = min(self._width, (span - 1).bit_length()), largest.bit_length()
        return self._sizes[vector]


class Parities(Vectors):
    """Vectors modulo 2. An adder is an XOR gate."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = [1 << k for k in range(len(inputs))]

    def pack(self, row: Row) -> Vector:
        return sum(self.inputs[k] for k, _ in row)

    def digits(self, vector: Vector) -> list[Addend]:
        return [Addend(self.inputs[k]) for k in set_bits(vector)]

    def add(self, one: Addend, other: Addend) -> Addend:
        return Addend(one.vector ^ other.vector)

    def multiples(self, vector: Vector) -> Iterator[tuple[Vector, Addend]]:
        yield vector, Addend(vector)

    def remainders(self, vector: Vector, others: Sequence[Vector]) -> list[Vector]:
        return [vector ^ other for other in others]

    def digit_counts(self, vectors: Sequence[Vector]) -> list[int]:
        return [vector.bit_count() for vector in vectors]

    def bits(self, vector: Vector) -> int:
        return 1


def set_bits(mask: int) -> Iterator[int]:
    """List the positions of the ones in a mask, from the lowest."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
