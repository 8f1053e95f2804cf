"""Proves identities of sums and products by algebra, where no SAT solver would finish.

The difference of two values is a polynomial in bits, modulo 2 to their width. The latest adder or
multiplier in it is replaced by what it computes, again and again. If nothing is left, the values
are equal. This is known as backward rewriting.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import PRODUCTS, SUMS, WIRING, Op

_MAX_TERMS = 400_000  # a product of two 512-bit values has fewer

Bit = tuple[int, int]  # a node that is not wiring, and the number of one of its bits
Polynomial = dict[frozenset[Bit], int]  # the coefficient of each product of bits
_ONE = frozenset[Bit]()


class _Literal(NamedTuple):
    """A bit or its inverse. With no bit it is 0, or else 1."""

    bit: Bit | None
    is_inverted: bool = False


class _Number(NamedTuple):
    """An integer as a polynomial, and bounds on it."""

    terms: Polynomial
    least: int
    most: int


def are_equal(nodes: Sequence[Node], one: int, other: int) -> bool:
    """Try to prove by algebra that two values are always equal. False means only not proved."""
    algebra = _Algebra(nodes)
    left, right = algebra.literals(one), algebra.literals(other)
    if algebra.are_equal(left, right):
        return True
    # Values that stand side by side, as the lanes of a vector do, are compared one by one.
    for side in (left, right):
        starts = [k for k, (bit, _) in enumerate(side) if k and bit and bit[1] == 0]
        lanes = (slice(*ends) for ends in pairwise([0, *starts, len(side)]))
        if starts and all(algebra.are_equal(left[lane], right[lane]) for lane in lanes):
            return True
    return False


class _Algebra:
    """Rewrites polynomials over the bits of some nodes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._literals: dict[int, list[_Literal]] = {}

    def literals(self, at: int) -> list[_Literal]:
        """Return the bits of a value, seen through its wiring, the least significant first."""
        if at not in self._literals:
            op, width, args, value, _ = self._nodes[at]
            is_wiring = op in WIRING or op is Op.TWO_STATE
            bits = [bit for arg in args for bit in self.literals(arg)] if is_wiring else []
            if op is Op.CONST:
                bits = [_Literal(None, bool(value >> k & 1)) for k in range(width)]
            elif op is Op.SLICE:
                bits = bits[value : value + width]
            elif op is Op.REPEAT:
                bits *= width
            elif op is Op.REVERSE:
                bits.reverse()
            elif op is Op.NOT:
                bits = [_Literal(bit, not is_inverted) for bit, is_inverted in bits]
            elif not is_wiring:
                bits = [_Literal((at, k)) for k in range(width)]
            self._literals[at] = bits
        return self._literals[at]

    def are_equal(self, left: list[_Literal], right: list[_Literal]) -> bool:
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
        return self._vanishes(_sum(numbers[0], numbers[1], -1).terms, 1 << width)

    def _vanishes(self, terms: Polynomial, modulus: int) -> bool:
        """Say whether a polynomial is 0, modulo `modulus`, once its arithmetic is expanded."""
        arithmetic = {at for at, node in enumerate(self._nodes) if node.op in SUMS | PRODUCTS}
        # Each term waits at the latest node in it whose turn has not come, or else at -1.
        waiting: dict[int, Polynomial] = defaultdict(dict)

        def distribute(terms: Polynomial, below: int) -> None:
            for bits, coefficient in terms.items():
                nodes = (at for at, _ in bits if at < below and at in arithmetic)
                bucket = waiting[max(nodes, default=-1)]
                if total := (bucket.pop(bits, 0) + coefficient) % modulus:
                    bucket[bits] = total

        distribute(terms, len(self._nodes))
        for latest in sorted(arithmetic, reverse=True):
            if due := waiting.pop(latest, None):
                rewritten = self._substitute(latest, due, modulus)
                distribute(due if rewritten is None else rewritten, latest)
            if max(len(due or ()), len(waiting[-1])) > _MAX_TERMS:
                return False
        return not waiting[-1]

    def _substitute(self, at: int, terms: Polynomial, modulus: int) -> Polynomial | None:
        """Substitute what a node computes for its bits, and return the new polynomial.

        Return None unless its bits occur only as multiples of the number that they spell.
        """
        result: Polynomial = defaultdict(int)
        weights: dict[frozenset[Bit], dict[int, int]] = {}  # by the other bits of a term
        for bits, coefficient in terms.items():
            own = [bit for bit in bits if bit[0] == at]
            if len(own) > 1:
                return None
            if own:
                weights.setdefault(bits - {own[0]}, {})[own[0][1]] = coefficient
            else:
                result[bits] += coefficient
        values = list(self._values(at))
        for others, by_bit in weights.items():
            value = _as_read(by_bit, self._nodes[at].width, values, modulus)
            if value is None or len(result) + len(value) > _MAX_TERMS:
                return None
            for bits, coefficient in value.items():
                result[bits | others] += coefficient * by_bit[min(by_bit)]
        return result

    def _values(self, at: int) -> Iterator[_Number]:
        """List what an adder or multiplier computes, as polynomials in its operands' bits.

        A sum gives two: with its operands read as unsigned, and as signed. Each equals the node
        modulo 2 to its width.
        """
        op, _, args, _, _ = self._nodes[at]
        for signed in (False, True) if op in SUMS else (op is Op.SMUL,):
            x, y = (_number(self.literals(arg), signed=signed) for arg in args[:2])
            if op in SUMS:
                carry = _number(self.literals(args[2]) if len(args) > 2 else [], signed=False)
                yield _sum(_sum(x, y, 1 if op is Op.ADD else -1), carry, 1)
            elif len(x.terms) * len(y.terms) <= _MAX_TERMS:
                yield _product(x, y)


def _as_read(
    weights: dict[int, int], width: int, values: list[_Number], modulus: int
) -> Polynomial | None:
    """Return the polynomial for the number that a node's bits spell, or None if there is none.

    `weights` has the coefficient of each bit, and `values` what the node computes. The bits spell a
    number if each weighs twice the one below; the top bit of a signed number weighs the negative of
    that.
    """
    low = min(weights)
    expected = [(weights[low] << k) % modulus for k in range(width - low)]
    found = [weights.get(k, 0) for k in range(low, width)]
    is_unsigned = found == expected
    is_signed = width > 1 and found == [*expected[:-1], -expected[-1] % modulus]
    may_overflow = is_unsigned and 2 * expected[-1] % modulus == 0  # by a multiple of the modulus
    half = 1 << width - 1
    for terms, least, most in values:
        fits_unsigned = is_unsigned and least >= 0 and most < 2 * half
        fits_signed = is_signed and -half <= least and most < half
        if low == 0 and (fits_unsigned or fits_signed or may_overflow):
            return terms
        if fits_unsigned and all(coefficient >= 0 for coefficient in terms.values()):
            below = {bits: c for bits, c in terms.items() if c % (1 << low)}
            if sum(below.values()) < 1 << low:  # then they carry nothing into the upper bits
                return {bits: c >> low for bits, c in terms.items() if bits not in below}
    return None


def _number(literals: Sequence[_Literal], *, signed: bool) -> _Number:
    """Return the integer that some bits spell, the least significant first."""
    terms: Polynomial = defaultdict(int)
    for position, (bit, is_inverted) in enumerate(literals):
        weight = -(1 << position) if signed and position == len(literals) - 1 else 1 << position
        if is_inverted:  # ~x is 1 - x
            terms[_ONE] += weight
        if bit:
            terms[frozenset([bit])] += -weight if is_inverted else weight
    variable = [coefficient for bits, coefficient in terms.items() if bits]
    least = terms[_ONE] + sum(min(0, coefficient) for coefficient in variable)
    most = terms[_ONE] + sum(max(0, coefficient) for coefficient in variable)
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
