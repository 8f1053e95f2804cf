"""Where a select such as `v[i]`, `v[i +: 8]` or `s.field` lies in the flat value of its operand."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyslang.ast import RangeSelectionKind

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import known_bits
from xlsshare.readers.verilog.draft import Arm, Draft
from xlsshare.readers.verilog.operators import Operand, integer
from xlsshare.readers.verilog.slang import Expression, ExpressionKind, width_of

# An index is used as it is, and the indices below the first are padded, if there are no more
# of them than this. Otherwise a subtracter is cheaper.
_MAX_PADDING = 64
_INTEGER_BITS = 32


class Window(NamedTuple):
    """`width` bits from bit `offset + selector * step` up, in a value of `total` bits.

    A window may lie partly or wholly outside the value. With no `selector`, it is fixed.
    """

    total: int
    width: int
    offset: int
    step: int = 0
    selector: Operand | None = None

    def low(self, index: int) -> int:
        return self.offset + index * self.step


def window_of(
    draft: Draft, select: Expression, evaluate: Callable[[Expression], int], *, as_read: bool
) -> Window:
    """Find the window of an element select, a range select or a member access.

    A read through an index that wraps below 0 gives x by the standard, so `as_read` may show the
    bits that Icarus and Yosys show. A write through one does nothing.
    """
    b, whole, width = draft.b, select.value.type.canonicalType, width_of(select.type)
    total = width_of(whole)
    if select.kind == ExpressionKind.MemberAccess:
        return Window(total, width, _member_offset(select))
    if not whole.hasFixedRange:
        raise InputError(f"a value of the type {whole} cannot be indexed in hardware")
    bounds = whole.fixedRange
    stride = total // bounds.width
    # `index + adjustment` is the rightmost element of the window, which has its lowest bits.
    adjustment, more = 0, width // stride - 1
    if select.kind == ExpressionKind.ElementSelect:
        index = select.selector
    elif select.selectionKind == RangeSelectionKind.Simple:
        index = select.right
    elif select.selectionKind == RangeSelectionKind.IndexedUp:
        index, adjustment = select.left, 0 if bounds.isDescending else more
    else:
        index, adjustment = select.left, -more if bounds.isDescending else 0
    step = stride if bounds.isDescending else -stride
    operand = Operand(evaluate(index), index.type.isSigned)
    if as_read and wraps_below_zero(draft, operand, least_index(select)):
        operand = operand._replace(is_signed=True)
    window = Window(total, width, (adjustment - bounds.right) * step, step, operand)
    number = integer(b, operand)
    return window if number is None else Window(total, width, window.low(number))


def least_index(select: Expression) -> int:
    """Give the least index at which an element select or a range select overlaps its operand."""
    bounds = select.value.type.canonicalType.fixedRange
    is_range = select.kind == ExpressionKind.RangeSelect
    is_upward = is_range and select.selectionKind == RangeSelectionKind.IndexedUp
    return int(bounds.lower - (select.type.fixedRange.width - 1 if is_upward else 0))


def wraps_below_zero(draft: Draft, index: Operand, least: int, arm: Arm | None = None) -> bool:
    """Say whether an unsigned index, such as `i - 2`, can wrap to a number from `least` to -1.

    Icarus and Yosys take it for that negative number, and the standard for a very large one.
    """
    b, width = draft.b, draft.b.width(index.value)
    if index.is_signed or least >= 0 or width < _INTEGER_BITS:
        return False
    top = b.runs(index.value)[-1]
    if top.base != CONSTANT and b.nodes[top.base].op not in (Op.ADD, Op.SUB):
        return False
    is_wrapped = b.not_(b.less(index.value, b.const(least, width)))
    return draft.may_be_true(b.and_(is_wrapped, draft.is_taken(arm)))


def _member_offset(select: Expression) -> int:
    whole = select.value.type.canonicalType
    if not whole.isUnpackedStruct:
        return int(select.member.bitOffset)
    later = list(whole)[select.member.fieldIndex + 1 :]
    return sum(width_of(member.type) for member in later)


def indices_in_reach(b: Builder, window: Window) -> range:
    """Give the values that the index can have, and for which the window overlaps the value."""
    assert window.selector
    index, is_signed = window.selector
    size = b.significant(index, signed=is_signed)
    if is_signed and b.constant(b.bit(index, -1)) != 0:
        least, most = -(1 << size - 1), mask(size - 1)
    else:
        least, most = 0, mask(b.significant(index))
    stride = abs(window.step)
    lows = (stride - window.width, window.total - stride)
    first, last = sorted((low - window.offset) // window.step for low in lows)
    return range(max(first, least), min(last, most) + 1)


def possible_indices(b: Builder, window: Window) -> Iterator[int]:
    """Give the indices in reach that agree with the constant bits of the index."""
    assert window.selector
    known, value = known_bits(b.runs(window.selector.value))
    return (index for index in indices_in_reach(b, window) if index & known == value)


def fixed_bits(b: Builder, value: int, low: int, width: int, fill: int) -> int:
    """Take bits of a value, with the bit `fill` where they lie outside it."""
    start = min(max(low, 0), b.width(value))
    end = max(min(low + width, b.width(value)), start)
    if end - start == width:
        return b.slice(value, start, width)
    below = min(max(0, -low), width)
    above = width - below - (end - start)
    inside = b.slice(value, start, end - start)
    return b.concat(b.repeat(fill, below), inside, b.repeat(fill, above))


def read_window(b: Builder, value: int, window: Window, fill: int) -> int:
    """Build a read through a window: a shift for single bits, and an index for wider elements."""
    if window.selector is None:
        return fixed_bits(b, value, window.offset, window.width, fill)
    reach = indices_in_reach(b, window)
    if not reach:
        return b.repeat(fill, window.width)
    first = 0 if 0 <= reach.start <= _MAX_PADDING else reach.start
    amount = distance(b, window.selector, first, reach.stop)
    if abs(window.step) > 1:
        lows = map(window.low, range(first, reach.stop))
        cases = [fixed_bits(b, value, low, window.width, fill) for low in lows]
        return b.index(amount, [*cases, b.repeat(fill, window.width)])
    low = window.low(first)
    if window.step < 0:
        value, low = b.reverse(value), window.total - window.width - low
    size = max(window.width, window.total - low)
    shifted = b.make(Op.SHR, window.width, (fixed_bits(b, value, low, size, b.const(0, 1)), amount))
    return b.reverse(shifted) if window.step < 0 else shifted


def write_window(b: Builder, old: int, window: Window, bits: int) -> int:
    """Build `old` with `bits` written through a window that moves bit by bit."""
    assert window.selector and abs(window.step) == 1
    reach = indices_in_reach(b, window)
    first = 0 if 0 <= reach.start <= _MAX_PADDING else reach.start
    amount, low = distance(b, window.selector, first, reach.stop), window.low(first)
    if window.step < 0:
        bits, low = b.reverse(bits), window.total - window.width - low

    def moved(value: int) -> int:
        shifted = b.shift(Op.SHL, b.resize(value, window.total - low), amount)
        placed = fixed_bits(b, shifted, -low, window.total, b.const(0, 1))
        return b.reverse(placed) if window.step < 0 else placed

    kept = b.not_(moved(b.const(-1, window.width)))
    return b.or_(b.and_(old, kept), moved(bits))


def distance(b: Builder, index: Operand, first: int, stop: int) -> int:
    """Build `index - first` as an unsigned position in a range that ends before `stop`.

    It is wide enough that an index below `first` wraps to a position past the end.
    """
    may_be_negative = index.is_signed and b.constant(b.bit(index.value, -1)) != 0
    if first == 0 and not may_be_negative:
        return index.value
    size = b.significant(index.value, signed=may_be_negative)
    width = max(size, abs(first).bit_length(), abs(stop).bit_length()) + 2
    return b.sub(b.resize(index.value, width, signed=may_be_negative), b.const(first, width))
