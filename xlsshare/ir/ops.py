"""The op table: each op's width rule and meaning, defined once."""

import operator
from collections.abc import Callable
from enum import Enum
from functools import reduce
from typing import NamedTuple


class Op(Enum):
    """The closed set of operations. The values are part of the fingerprint scheme."""

    SOURCE = 0  # a value that the boundary supplies
    CONST = 1
    SLICE = 2  # (x), from bit `value` up
    CONCAT = 3  # least significant operand first
    REPEAT = 4  # (bit)
    REVERSE = 5
    NOT = 6
    AND = 7
    OR = 8
    XOR = 9
    PARITY = 10
    EQ = 11
    ULT = 12
    SLT = 13
    ADD = 14  # (a, b) or (a, b, carry in)
    SUB = 15
    UMUL = 16  # the exact product, cut or extended: any three widths
    SMUL = 17
    UDIVMOD = 18  # the quotient in the low half, the remainder in the high half
    SDIVMOD = 19
    SHL = 20  # (x, amount); amounts are unsigned and never wrap
    SHR = 21  # the result may be narrower than x: a dynamic slice
    SRA = 22
    SELECT = 23  # (condition, value, condition, value, ..., default); the first true one wins
    INDEX = 24  # (index, case, ...); past the end it gives the last case
    TWO_STATE = 25  # (x): the same value; in a four-state simulator, with each x bit made 0

    __hash__ = object.__hash__  # Enum hashes the name in Python, and every node lookup pays

    def __repr__(self) -> str:
        return self.name.lower()


class Shape(NamedTuple):
    """A node without its connections: the op, its width and its operands' widths."""

    op: Op
    width: int
    operands: tuple[int, ...]
    value: int = 0


Meaning = Callable[..., int]

WIRING = frozenset({Op.CONST, Op.SLICE, Op.CONCAT, Op.REPEAT, Op.REVERSE, Op.NOT})
GATES = frozenset({Op.AND, Op.OR, Op.XOR})
CHOICES = frozenset({Op.SELECT, Op.INDEX})
COMPARISONS = frozenset({Op.EQ, Op.ULT, Op.SLT})
SUMS = frozenset({Op.ADD, Op.SUB})
PRODUCTS = frozenset({Op.UMUL, Op.SMUL})
DIVISIONS = frozenset({Op.UDIVMOD, Op.SDIVMOD})
SHIFTS = frozenset({Op.SHL, Op.SHR, Op.SRA})
COMMUTATIVE = GATES | PRODUCTS | {Op.ADD, Op.EQ}


def commuting(op: Op, count: int) -> int:
    """Count the leading operands, of `count`, that may come in any order."""
    return count if op in GATES else 2 if op in COMMUTATIVE else 0


def mask(width: int) -> int:
    return (1 << width) - 1


def to_signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width) if width else 0


def reverse_bits(value: int, width: int) -> int:
    return int(f"{value:0{width}b}"[::-1], 2)


def _concat(shape: Shape) -> Meaning:
    """Give the function that joins operands of these widths."""

    def join(*parts: int) -> int:
        value = 0
        for part, width in zip(reversed(parts), reversed(shape.operands), strict=True):
            value = value << width | part
        return value

    return join


def _gate(combine: Callable[[int, int], int]) -> Callable[[Shape], Meaning]:
    return lambda s: combine if len(s.operands) == 2 else lambda *xs: reduce(combine, xs)


def _truncated(meaning: Meaning) -> Callable[[Shape], Meaning]:
    """Make an op's meaning from a function on integers, by cutting its result to the width."""

    def at_width(shape: Shape) -> Meaning:
        ones = mask(shape.width)
        return lambda *operands: meaning(*operands) & ones

    return at_width


def _signed(meaning: Callable[[int, int], int]) -> Callable[[Shape], Meaning]:
    """Make an op's meaning from a function on two signed integers."""

    def at_width(shape: Shape) -> Meaning:
        (left, right), ones = shape.operands, mask(shape.width)
        return lambda a, b: meaning(to_signed(a, left), to_signed(b, right)) & ones

    return at_width


def _udivmod(shape: Shape) -> Meaning:
    half = shape.width // 2
    return lambda a, b: a % b << half | a // b if b else mask(half)


def _sdivmod(shape: Shape) -> Meaning:
    """Give the function that gives a signed quotient, rounded towards 0, and its remainder."""
    half = shape.width // 2

    def divide(a: int, b: int) -> int:
        if b == 0:
            return mask(half - 1) + (a < 0)  # saturates towards the dividend's sign
        quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
        return a - quotient * b << half | quotient & mask(half)

    return _signed(divide)(shape)


def _select(*operands: int) -> int:
    for at in range(0, len(operands) - 1, 2):
        if operands[at]:
            return operands[at + 1]
    return operands[-1]


def _all_wide(shape: Shape, operands: tuple[int, ...]) -> bool:
    return all(width == shape.width for width in operands)


def _is_comparison(s: Shape) -> bool:
    return s.width == 1 and len(s.operands) == 2 and s.operands[0] == s.operands[1]


def _is_division(s: Shape) -> bool:
    return s.width % 2 == 0 and s.operands == (s.width // 2,) * 2


def _is_gate(s: Shape) -> bool:
    return len(s.operands) >= 2 and _all_wide(s, s.operands)


def _is_shift(s: Shape) -> bool:
    return len(s.operands) == 2 and s.operands[0] == s.width


def _is_select(s: Shape) -> bool:
    conditions, values = s.operands[:-1:2], s.operands[1::2] + s.operands[-1:]
    return len(s.operands) % 2 == 1 and set(conditions) == {1} and _all_wide(s, values)


class _Definition(NamedTuple):
    """An op's width rule, and its meaning at given widths."""

    fits: Callable[[Shape], bool]
    meaning: Callable[[Shape], Meaning]


_TABLE = {
    Op.CONST: _Definition(
        lambda s: not s.operands and 0 <= s.value <= mask(s.width), lambda s: lambda: s.value
    ),
    Op.SLICE: _Definition(
        lambda s: len(s.operands) == 1 and 0 <= s.value <= s.operands[0] - s.width,
        lambda s: _truncated(lambda x: x >> s.value)(s),
    ),
    Op.CONCAT: _Definition(lambda s: sum(s.operands) == s.width, _concat),
    Op.REPEAT: _Definition(lambda s: s.operands == (1,), _truncated(operator.neg)),
    Op.REVERSE: _Definition(
        lambda s: s.operands == (s.width,), lambda s: lambda x: reverse_bits(x, s.width)
    ),
    Op.NOT: _Definition(lambda s: s.operands == (s.width,), _truncated(operator.invert)),
    Op.TWO_STATE: _Definition(lambda s: s.operands == (s.width,), _truncated(operator.pos)),
    Op.AND: _Definition(_is_gate, _gate(operator.and_)),
    Op.OR: _Definition(_is_gate, _gate(operator.or_)),
    Op.XOR: _Definition(_is_gate, _gate(operator.xor)),
    Op.PARITY: _Definition(
        lambda s: s.width == len(s.operands) == 1, _truncated(lambda x: x.bit_count())
    ),
    Op.EQ: _Definition(_is_comparison, _truncated(operator.eq)),
    Op.ULT: _Definition(_is_comparison, _truncated(operator.lt)),
    Op.SLT: _Definition(_is_comparison, _signed(operator.lt)),
    Op.ADD: _Definition(
        lambda s: s.operands in ((s.width, s.width), (s.width, s.width, 1)),
        _truncated(lambda a, b, carry=0: a + b + carry),
    ),
    Op.SUB: _Definition(lambda s: s.operands == (s.width, s.width), _truncated(operator.sub)),
    Op.UMUL: _Definition(lambda s: len(s.operands) == 2, _truncated(operator.mul)),
    Op.SMUL: _Definition(lambda s: len(s.operands) == 2, _signed(operator.mul)),
    Op.UDIVMOD: _Definition(_is_division, _udivmod),
    Op.SDIVMOD: _Definition(_is_division, _sdivmod),
    Op.SHL: _Definition(_is_shift, lambda s: _truncated(lambda x, n: x << min(n, s.width))(s)),
    Op.SHR: _Definition(
        lambda s: len(s.operands) == 2 and s.operands[0] >= s.width,
        lambda s: _truncated(lambda x, n: x >> min(n, s.operands[0]))(s),
    ),
    Op.SRA: _Definition(
        _is_shift, lambda s: _truncated(lambda x, n: to_signed(x, s.width) >> min(n, s.width))(s)
    ),
    Op.SELECT: _Definition(_is_select, lambda s: _select),
    Op.INDEX: _Definition(
        lambda s: len(s.operands) >= 2 and _all_wide(s, s.operands[1:]),
        lambda s: lambda index, *cases: cases[min(index, len(cases) - 1)],
    ),
}


def is_well_formed(shape: Shape) -> bool:
    """Say whether a shape keeps its op's width rule. Only the empty constant may have no bits."""
    if 0 in shape.operands or (shape.width <= 0 and shape != (Op.CONST, 0, (), 0)):
        return False
    return not shape.operands if shape.op is Op.SOURCE else _TABLE[shape.op].fits(shape)


def meaning(shape: Shape) -> Meaning:
    """Give the function from operand values to the result, all as unsigned integers."""
    return _TABLE[shape.op].meaning(shape)
