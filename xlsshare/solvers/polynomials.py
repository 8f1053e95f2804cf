"""Proves identities of sums and products by algebra, where no SAT solver would finish.

The difference of two values is a polynomial in bits, modulo 2 to their width. The latest adder or
multiplier in it is replaced by what it computes, again and again. If nothing is left, the values
are equal. This is known as backward rewriting.

The upper bits of a sum are the sum less its lower bits, divided by a power of two. So what is left
may also be a fraction below 1: the difference is a whole number, and must then be 0.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import PRODUCTS, SUMS, Op
from xlsshare.solvers.bits import PASSING, wired_bits

_MAX_TERMS = 400_000  # a product of two 512-bit values has fewer
_MAX_NESTING = 100  # of sums that are known not to overflow only because the next inner one is
_FRACTION_BITS = 128  # coefficients are whole numbers, with this many bits below the point
_NO_MODULUS = 0
_INDEX_BITS = 26  # of the number of a bit in its node

# A literal is a bit or its inverse. 0 and 1 are the constants, an even number is one bit of a node
# that is not wiring, and the next number is its inverse.
Literal = int
Polynomial = dict[frozenset[Literal], int]  # the coefficient of each product of bits
ONE = frozenset[Literal]()


def literal_of(node: int, index: int) -> Literal:
    return (node + 1 << _INDEX_BITS | index) << 1


def node_of(literal: Literal) -> int:
    """Give the node that a literal is a bit of, or -1 for a constant."""
    return (literal >> _INDEX_BITS + 1) - 1


def index_of(literal: Literal) -> int:
    return (literal >> 1) % (1 << _INDEX_BITS)


def centred(number: int, modulus: int) -> int:
    """Give the number nearest to 0 that equals this one under the modulus, if there is one.

    Half the modulus keeps its sign, which matters once it is divided by 2.
    """
    if not modulus or 2 * abs(number) <= modulus:
        return number
    number %= modulus
    return number - modulus if 2 * number > modulus else number


class _Number(NamedTuple):
    """An integer as a polynomial, and bounds on it."""

    terms: Polynomial
    least: int
    most: int


def are_equal(nodes: Sequence[Node], one: int, other: int) -> bool:
    """Try to prove by algebra that two values are always equal. False means only not proved."""
    algebra = Algebra(nodes, {at for at, node in enumerate(nodes) if node.op in SUMS | PRODUCTS})
    left, right = algebra.literals(one), algebra.literals(other)
    if algebra.are_equal(left, right):
        return True
    # Values that stand side by side, as the lanes of a vector do, are compared one by one.
    for side in (left, right):
        starts = [k for k, bit in enumerate(side) if k and _starts_a_lane(side[k - 1], bit)]
        lanes = (slice(*ends) for ends in pairwise([0, *starts, len(side)]))
        if starts and all(algebra.are_equal(left[lane], right[lane]) for lane in lanes):
            return True
    return False


def _starts_a_lane(below: Literal, literal: Literal) -> bool:
    return literal > 1 and index_of(literal) == 0 and literal != below


class Algebra:
    """Rewrites polynomials over the bits of some nodes, by looking into the `arithmetic` ones."""

    def __init__(
        self, nodes: Sequence[Node], arithmetic: Container[int], passing: Container[Op] = PASSING
    ) -> None:
        self._nodes, self._arithmetic, self._passing = nodes, arithmetic, passing
        self._literals: dict[int, list[Literal]] = {}
        self._first: dict[Node, int] = {}  # the position of the first of some equal nodes
        self._values: dict[int, list[_Number]] = {}
        self._exact: dict[tuple[int, bool], Polynomial | None] = {}
        self._nesting = 0

    def literals(self, at: int) -> list[Literal]:
        """Return the bits of a value, seen through its wiring, the least significant first."""
        if at not in self._literals:
            node = self._nodes[at]
            if node.op in self._passing:
                self._literals[at] = wired_bits(node, [self.literals(arg) for arg in node.args])
            else:
                first = self._first.setdefault(node, at)
                self._literals[at] = [literal_of(first, k) for k in range(node.width)]
        return self._literals[at]

    def are_equal(self, left: list[Literal], right: list[Literal]) -> bool:
        """Try to prove two lists of bits equal as numbers.

        A top bit is left out if it is the same in both, or if in both it repeats the bit below.
        """
        width = len(left)
        while width:
            top = width - 1
            repeats = top > 0 and left[top] == left[top - 1] and right[top] == right[top - 1]
            if left[top] != right[top] and not repeats:
                break
            width = top
        numbers = [_number(side[:width], signed=False) for side in (left, right)]
        difference = _sum(numbers[0], numbers[1], -1).terms
        return self._bounds(difference, 1 << width) == (0, 0)

    def expanded(self, literals: Sequence[Literal]) -> tuple[Polynomial, list[int]]:
        """Give the number that some bits spell, modulo 2 to their count, and the nodes in it.

        A node stays as it is unless its bits occur only as multiples of its whole value.
        """
        terms = _number(literals, signed=False).terms
        return self._rewritten(terms, 1 << len(literals), may_leave_bits=False)

    def is_known_not_to_overflow(self, at: int) -> bool:
        """Say whether the work so far has shown, and may have used, that a node loses no bit."""
        return any(self._exact.get((at, signed)) is not None for signed in (False, True))

    def _bounds(self, terms: Polynomial, modulus: int) -> tuple[int, int]:
        """Give bounds on a polynomial's value, or under a modulus on a number that equals it."""
        scaled = {bits: coefficient << _FRACTION_BITS for bits, coefficient in terms.items()}
        rest, _ = self._rewritten(scaled, modulus << _FRACTION_BITS, may_leave_bits=True)
        _, least, most = _with_bounds(rest)
        return -(-least >> _FRACTION_BITS), most >> _FRACTION_BITS  # the value is a whole number

    def _rewritten(
        self, terms: Polynomial, modulus: int, *, may_leave_bits: bool
    ) -> tuple[Polynomial, list[int]]:
        """Expand the arithmetic in a polynomial. Also list the nodes that were replaced."""
        # Each term waits at the latest node in it whose turn has not come, or else at -1.
        waiting: dict[int, Polynomial] = {-1: {}}
        turns, replaced = list[int](), list[int]()  # a heap, negated to give the latest first

        def distribute(terms: Polynomial, below: int) -> None:
            """Add terms to those that wait. Only the nodes `below` this one have a turn left."""
            for bits, coefficient in terms.items():
                latest = -1
                for at in map(node_of, bits):
                    if latest < at < below and at in self._arithmetic:
                        latest = at
                if latest not in waiting:
                    waiting[latest] = {}
                    heappush(turns, -latest)
                if total := centred(waiting[latest].pop(bits, 0) + coefficient, modulus):
                    waiting[latest][bits] = total

        distribute(terms, len(self._nodes))
        while turns:
            due = waiting.pop(at := -heappop(turns))
            result = None
            if due and len(waiting[-1]) <= _MAX_TERMS:
                result = self._substitute(at, due, modulus, may_leave_bits=may_leave_bits)
            if result is not None:
                replaced.append(at)
            distribute(due if result is None else result, at)
        return waiting[-1], replaced

    def _substitute(
        self, at: int, terms: Polynomial, modulus: int, *, may_leave_bits: bool
    ) -> Polynomial | None:
        """Substitute what a node computes for its bits, and return the new polynomial, or None."""
        result: Polynomial = defaultdict(int)
        weights: dict[frozenset[Literal], dict[int, int]] = {}  # by the other bits of a term
        for bits, coefficient in terms.items():
            own, *more = [bit for bit in bits if node_of(bit) == at]
            if more:
                return None
            weights.setdefault(bits - {own}, {})[index_of(own)] = coefficient
        width = self._nodes[at].width
        for others, by_bit in weights.items():
            for factor, signed in _multiples(by_bit, width, modulus, may_leave_bits=may_leave_bits):
                if (value := self._value(at, factor, modulus, signed=signed)) is not None:
                    break
            else:
                return None
            if len(result) + len(value) > _MAX_TERMS:
                return None
            # The node's bits give way to its value. Whatever else they weighed stays.
            for bits, coefficient in value.items():
                result[bits | others] += factor * coefficient
            for k in range(width):
                if rest := by_bit.get(k, 0) - factor * _weight(k, width, signed=signed):
                    result[others | {literal_of(at, k)}] += rest
        return result

    def _value(self, at: int, factor: int, modulus: int, *, signed: bool) -> Polynomial | None:
        """Give a polynomial that, times `factor`, equals a node's value times that. Or None."""
        if modulus and (factor << self._nodes[at].width) % modulus == 0:  # an overflow vanishes
            return next((value.terms for value in self._computed_by(at)), None)
        if (at, signed) not in self._exact:
            self._exact[at, signed] = self._without_overflow(at, signed=signed)
        return self._exact[at, signed]

    def _without_overflow(self, at: int, *, signed: bool) -> Polynomial | None:
        """Give what a node computes, if that always fits its width. Otherwise give None."""
        size = 1 << self._nodes[at].width
        lowest = -size // 2 if signed else 0

        def fits(least: int, most: int) -> bool:
            return lowest <= least and most < lowest + size

        values = self._computed_by(at)
        found = next((terms for terms, least, most in values if fits(least, most)), None)
        if found is None and self._nesting < _MAX_NESTING:  # its operands may be related
            self._nesting += 1
            tight = (terms for terms, _, _ in values if fits(*self._bounds(terms, _NO_MODULUS)))
            found = next(tight, None)
            self._nesting -= 1
        return found

    def _computed_by(self, at: int) -> list[_Number]:
        """List what an adder or multiplier computes, as polynomials in its operands' bits.

        A sum gives two: with its operands read as unsigned, and as signed. Each equals the node
        modulo 2 to its width.
        """
        if at in self._values:
            return self._values[at]
        op, _, args, _, _ = self._nodes[at]
        found = self._values[at] = []
        for signed in (False, True) if op in SUMS else (op is Op.SMUL,):
            x, y = (_number(self.literals(arg), signed=signed) for arg in args[:2])
            if op in SUMS:
                carry = _number(self.literals(args[2]) if len(args) > 2 else [], signed=False)
                found.append(_sum(_sum(x, y, 1 if op is Op.ADD else -1), carry, 1))
            elif len(x.terms) * len(y.terms) <= _MAX_TERMS:
                found.append(_product(x, y))
        return found


def _weight(index: int, width: int, *, signed: bool) -> int:
    """Give what a bit counts for in a number."""
    return -(1 << index) if signed and index == width - 1 else 1 << index


def _multiples(
    weights: dict[int, int], width: int, modulus: int, *, may_leave_bits: bool
) -> Iterator[tuple[int, bool]]:
    """List the ways in which some bits' coefficients are a multiple of the number that they spell.

    Each is a factor, and whether the number is signed. With `may_leave_bits`, the coefficients of
    the low bits need not fit.
    """
    for low in sorted(weights) if may_leave_bits else weights.keys() & {0}:
        for signed in (False, True):
            factor, rest = divmod(weights[low], _weight(low, width, signed=signed))
            errors = (
                weights.get(k, 0) - factor * _weight(k, width, signed=signed)
                for k in reversed(range(low, width))
            )
            if not rest and not any(centred(error, modulus) for error in errors):
                yield factor, signed


def _number(literals: Sequence[Literal], *, signed: bool) -> _Number:
    """Return the integer that some bits spell, the least significant first."""
    terms: Polynomial = defaultdict(int)
    for position, literal in enumerate(literals):
        weight, is_inverted = _weight(position, len(literals), signed=signed), literal & 1
        if is_inverted:  # ~x is 1 - x
            terms[ONE] += weight
        if literal > 1:
            terms[frozenset([literal ^ is_inverted])] += -weight if is_inverted else weight
    return _with_bounds(terms)


def _with_bounds(terms: Polynomial) -> _Number:
    """Bound a polynomial, by taking each product of bits as 0 or as 1."""
    constant, variable = terms.get(ONE, 0), [c for bits, c in terms.items() if bits]
    least = constant + sum(coefficient for coefficient in variable if coefficient < 0)
    most = constant + sum(coefficient for coefficient in variable if coefficient > 0)
    return _Number({bits: c for bits, c in terms.items() if c}, least, most)


def _sum(x: _Number, y: _Number, sign: int) -> _Number:
    """Return `x + sign * y`."""
    terms = defaultdict(int, x.terms)
    for bits, coefficient in y.terms.items():
        terms[bits] += sign * coefficient
    least, most = sorted((sign * y.least, sign * y.most))
    return _Number(terms, x.least + least, x.most + most)


def _product(x: _Number, y: _Number) -> _Number:
    """Return `x * y`. A bit times itself is that bit, so products of bits are sets."""
    terms: Polynomial = defaultdict(int)
    for left, first in x.terms.items():
        for right, second in y.terms.items():
            terms[left | right] += first * second
    corners = [p * q for p in (x.least, x.most) for q in (y.least, y.most)]
    return _Number(terms, min(corners), max(corners))
