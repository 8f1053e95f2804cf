"""Verilog's operators and conversions in terms of our ops.

slang has already extended each operand to the width at which the operator works.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from pyslang.ast import BinaryOperator, UnaryOperator

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, mask, to_signed
from xlsshare.ir.wiring import low_zeros

T = TypeVar("T")
_MAX_EXPONENT = 16  # `x ** n` becomes a chain of n - 1 multipliers
# An operator that no wire names is called by its kind and line, such as `mul_12`.
KINDS = {
    BinaryOperator.Add: "add",
    BinaryOperator.Subtract: "sub",
    BinaryOperator.Multiply: "mul",
    BinaryOperator.Divide: "div",
    BinaryOperator.Mod: "mod",
    BinaryOperator.Power: "pow",
    BinaryOperator.BinaryAnd: "and",
    BinaryOperator.BinaryOr: "or",
    BinaryOperator.BinaryXor: "xor",
    BinaryOperator.BinaryXnor: "xnor",
    BinaryOperator.Equality: "eq",
    BinaryOperator.Inequality: "ne",
    BinaryOperator.LessThan: "lt",
    BinaryOperator.LessThanEqual: "le",
    BinaryOperator.GreaterThan: "gt",
    BinaryOperator.GreaterThanEqual: "ge",
    BinaryOperator.LogicalAnd: "logic_and",
    BinaryOperator.LogicalOr: "logic_or",
    BinaryOperator.LogicalShiftLeft: "shl",
    BinaryOperator.LogicalShiftRight: "shr",
    BinaryOperator.ArithmeticShiftLeft: "sshl",
    BinaryOperator.ArithmeticShiftRight: "sshr",
    UnaryOperator.Minus: "neg",
}


class Operand(NamedTuple):
    """A node, and whether Verilog takes its value as signed."""

    value: int
    is_signed: bool


def unary(b: Builder, operator: UnaryOperator, x: int) -> int:
    """Build a unary operator other than `++` and `--`."""
    match operator:
        case UnaryOperator.Plus:
            return x
        case UnaryOperator.Minus:
            return b.sub(b.const(0, b.width(x)), x)
        case UnaryOperator.BitwiseNot:
            return b.not_(x)
        case UnaryOperator.BitwiseAnd:
            return b.equals(b.not_(x), 0)
        case UnaryOperator.BitwiseNand:
            return b.any(b.not_(x))
        case UnaryOperator.BitwiseOr:
            return b.any(x)
        case UnaryOperator.BitwiseNor | UnaryOperator.LogicalNot:
            return _equals(b, x, 0)
        case UnaryOperator.BitwiseXor:
            return b.make(Op.PARITY, 1, [x])
    assert operator == UnaryOperator.BitwiseXnor
    return b.not_(b.make(Op.PARITY, 1, [x]))


def binary(b: Builder, operator: BinaryOperator, left: Operand, right: Operand, width: int) -> int:
    """Build a binary operator other than `==?`, `!=?`, `===` and `!==`.

    Only a product takes operands that are narrower than the width at which it works.
    """
    x, y, signed = left.value, right.value, left.is_signed and right.is_signed
    match operator:
        case BinaryOperator.Add:
            return _add(b, x, y)
        case BinaryOperator.Subtract:
            return b.sub(x, y)
        case BinaryOperator.Multiply:
            return _multiply(b, x, y, width, signed=signed)
        case BinaryOperator.Divide:
            return b.divide(x, y, signed=signed)[0]
        case BinaryOperator.Mod:
            return b.divide(x, y, signed=signed)[1]
        case BinaryOperator.Power:
            return _power(b, left, right)
        case BinaryOperator.BinaryAnd:
            return b.and_(x, y)
        case BinaryOperator.BinaryOr:
            return b.or_(x, y)
        case BinaryOperator.BinaryXor:
            return b.xor(x, y)
        case BinaryOperator.BinaryXnor:
            return b.not_(b.xor(x, y))
        case BinaryOperator.Equality:
            return equal(b, x, y)
        case BinaryOperator.Inequality:
            return b.not_(equal(b, x, y))
        case BinaryOperator.LessThan:
            return less(b, x, y, signed=signed)
        case BinaryOperator.LessThanEqual:
            return b.not_(less(b, y, x, signed=signed))
        case BinaryOperator.GreaterThan:
            return less(b, y, x, signed=signed)
        case BinaryOperator.GreaterThanEqual:
            return b.not_(less(b, x, y, signed=signed))
        case BinaryOperator.LogicalAnd:
            return b.and_(b.any(x), b.any(y))
        case BinaryOperator.LogicalOr:
            return b.or_(b.any(x), b.any(y))
        case BinaryOperator.LogicalImplication:
            return b.or_(b.equals(x, 0), b.any(y))
        case BinaryOperator.LogicalEquivalence:
            return b.eq(b.any(x), b.any(y))
        case BinaryOperator.LogicalShiftLeft | BinaryOperator.ArithmeticShiftLeft:
            return b.shift(Op.SHL, x, y)
        case BinaryOperator.ArithmeticShiftRight if left.is_signed:
            return b.shift(Op.SRA, x, y)
    assert operator in (BinaryOperator.LogicalShiftRight, BinaryOperator.ArithmeticShiftRight)
    return b.shift(Op.SHR, x, y)


def equal(b: Builder, x: int, y: int) -> int:
    """Build `x == y`, without the zeros that extend a narrow value to a bare number's 32 bits."""
    for constant, other in ((x, y), (y, x)):
        if (number := b.constant(constant)) is not None:
            return _equals(b, b.slice(other, 0, max(1, b.significant(other))), number)
    return b.eq(x, y)


def _equals(b: Builder, value: int, number: int) -> int:
    """Build what `Builder.equals` does, but sooner for one bit, as most tests are."""
    if b.width(value) > 1 or number > 1:
        return b.equals(value, number)
    return value if number else b.not_(value)


def less(b: Builder, x: int, y: int, *, signed: bool) -> int:
    """Build `x < y`. A constant out of the other's range decides it, which lets a loop end."""
    width, low, high = b.width(x), b.constant(x), b.constant(y)
    is_unsigned = not signed or max(b.significant(x), b.significant(y)) < width
    if is_unsigned and low is not None and low >= mask(b.significant(y)):
        return b.const(0, 1)
    if is_unsigned and high is not None and high > mask(b.significant(x)):
        return b.const(1, 1)
    return b.less(x, y, signed=signed)


def _add(b: Builder, x: int, y: int) -> int:
    """Build `x + y`. A constant that fits in the other's low zeros is wiring, as in `8 * i + 7`."""
    for small, other in ((x, y), (y, x)):
        value = b.constant(small)
        if value and (size := value.bit_length()) <= low_zeros(b.runs(other)):
            return b.concat(b.const(value, size), b.slice(other, size, b.width(other) - size))
    return b.add(x, y)


def _multiply(b: Builder, x: int, y: int, width: int, *, signed: bool) -> int:
    """Build `x * y`. A power of two makes it wiring, so that an index's low bits are known."""
    for factor, other in ((x, y), (y, x)):
        value = b.constant(b.resize(factor, width, signed=signed))
        if value and value.bit_count() == 1:
            amount = b.const(value.bit_length() - 1, 32)
            return b.shift(Op.SHL, b.resize(other, width, signed=signed), amount)
    return b.make(Op.SMUL if signed else Op.UMUL, width, (x, y))


def _power(b: Builder, base: Operand, exponent: Operand) -> int:
    """Build `base ** exponent`, as a constant, as shifts, or as a chain of multipliers.

    Unless both are constant, the base must be a power of two, or the exponent a small constant.
    """
    width = b.width(base.value)
    number, times = integer(b, base), integer(b, exponent)
    if number is not None and times is not None:
        if times < 0:  # only 1 and -1 have an integer reciprocal
            return b.const(number ** abs(times) if abs(number) == 1 else 0, width)
        return b.const(pow(number, times, 1 << width), width)
    if number is not None and number > 1 and number.bit_count() == 1:
        power = b.const(1, width)
        for _ in range(number.bit_length() - 1):
            power = b.shift(Op.SHL, power, exponent.value)
        is_negative = b.bit(exponent.value, -1) if exponent.is_signed else b.const(0, 1)
        return b.mux(is_negative, b.const(0, width), power)
    if times is None or not 0 <= times <= _MAX_EXPONENT:
        raise InputError(
            f"** needs a power of 2 as its base, or a constant exponent from 0 to {_MAX_EXPONENT}"
        )
    product = base.value if times else b.const(1, width)
    for _ in range(times - 1):
        product = b.make(Op.UMUL, width, (product, base.value))
    return product


def integer(b: Builder, operand: Operand) -> int | None:
    """Give the number that an operand stands for, if it is constant."""
    value = b.constant(operand.value)
    if value is not None and operand.is_signed:
        return to_signed(value, b.width(operand.value))
    return value


def count_ones(b: Builder, value: int) -> int:
    """Count the 1 bits of a value, by a tree of adders that are as narrow as they can be."""
    sums = [b.bit(value, k) for k in range(b.width(value))]
    while len(sums) > 1:
        width = b.width(sums[0]) + 1
        wide = [b.resize(term, width) for term in sums]
        sums = [b.add(x, y) for x, y in zip(wide[::2], wide[1::2], strict=False)]
        sums += wide[2 * len(sums) :]
    return sums[0]


def join_as_tree(values: list[T], join: Callable[[T, T], T]) -> T:
    """Join neighbouring values in pairs, level by level, until one is left."""
    while len(values) > 1:
        joined = [join(x, y) for x, y in zip(values[::2], values[1::2], strict=False)]
        values = joined + values[2 * len(joined) :]
    return values[0]


def count_to_two(b: Builder, value: int) -> tuple[int, int]:
    """Build two bits: that at least one bit of a value is 1, and that at least two are."""

    def join(left: tuple[int, int], right: tuple[int, int]) -> tuple[int, int]:
        (left_one, left_two), (right_one, right_two) = left, right
        return b.or_(left_one, right_one), b.or_(left_two, right_two, b.and_(left_one, right_one))

    return join_as_tree([(b.bit(value, k), b.const(0, 1)) for k in range(b.width(value))], join)


def ceiling_log2(b: Builder, value: int, width: int) -> int:
    """Build `$clog2`: the number of bits in `value - 1`, and 0 for 0."""
    size = b.width(value)
    if (number := b.constant(value)) is not None:
        return b.const(max(0, number - 1).bit_length(), width)
    below = b.sub(value, b.const(1, size))
    arms = [(b.bit(below, k), b.const(k + 1, width)) for k in reversed(range(size))]
    zero = b.const(0, width)
    return b.select([(b.equals(value, 0), zero), *arms], zero)


def reverse_slices(b: Builder, value: int, size: int, *, undo: bool = False) -> int:
    """Build `{<< size {value}}`, or with `undo` its inverse. The short slice is the top one."""
    width = b.width(value)
    sizes = [size] * (width // size) + [width % size]
    slices, low = [], 0
    for span in reversed(sizes) if undo else sizes:
        slices.append(b.slice(value, low, span))
        low += span
    return b.concat(*reversed(slices))
