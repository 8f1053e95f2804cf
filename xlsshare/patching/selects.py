"""Spells some bits of a variable as Verilog, and finds the bits that a select names."""

from collections.abc import Iterator
from typing import NamedTuple

from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    DataType,
    Expression,
    ExpressionKind,
    Symbol,
    spelled_name,
    width_of,
)


class Select(NamedTuple):
    """A name or a select that is a packed value. `type` is None for a range of bits."""

    text: str
    width: int
    type: DataType = None

    @property
    def is_signed(self) -> bool:
        return bool(self.type and self.type.isSigned)


def selects_of(name: str, type_: DataType, span: Span) -> Iterator[Select]:
    """Yield the fewest selects that make up a span of a variable, from its lowest bit."""
    total = width_of(type_)
    if span.width == total and type_.isIntegral:
        yield Select(name, total, type_)
        return
    plain = type_.canonicalType
    if plain.isStruct:
        for member, low in _members(plain):
            if inside := _overlap(span, low, width_of(member.type)):
                yield from selects_of(f"{name}.{spelled_name(member)}", member.type, inside)
        return
    bounds = plain.fixedRange
    size, step = total // bounds.width, 1 if bounds.isDescending else -1
    first, last = span.low // size, (span.high - 1) // size
    if type_.isIntegral and first < last and span.width == (last - first + 1) * size:
        left, right = (bounds.right + step * each for each in (last, first))
        yield Select(f"{name}[{left}:{right}]", span.width)
        return
    for position in range(first, last + 1):
        text = f"{name}[{bounds.right + step * position}]"
        inside = _overlap(span, position * size, size)
        assert inside
        yield from selects_of(text, plain.elementType, inside) if size > 1 else [Select(text, 1)]


def is_spellable(type_: DataType) -> bool:
    """Say whether `selects_of` can spell any bits of a type."""
    plain = type_.canonicalType
    if plain.isStruct:
        return all(is_spellable(member.type) for member in plain)
    return is_spellable(plain.elementType) if plain.isUnpackedArray else bool(plain.isIntegral)


def _members(struct: DataType) -> Iterator[tuple[Symbol, int]]:
    """Yield the members of a struct from the last, each with its lowest bit."""
    low = 0
    for member in reversed(list(struct)):
        yield member, low
        low += width_of(member.type)


def _overlap(span: Span, low: int, width: int) -> Span | None:
    inside = Span(max(span.low - low, 0), min(span.high - low, width))
    return inside if inside.low < inside.high else None


def bits_named(select: Expression) -> tuple[Symbol, Span, bool] | None:
    """Find the variable under a select, the bits that it may read, and whether it reads all."""
    if select.kind in NAMES:
        return select.symbol, Span(0, width_of(select.type)), True
    found = bits_named(select.value) if hasattr(select, "value") and _is_select(select) else None
    if found is None or not found[2]:
        return found
    symbol, whole, _ = found
    plain, width = select.value.type.canonicalType, width_of(select.type)
    if select.kind == ExpressionKind.MemberAccess:
        low = dict(_members(plain))[select.member] if plain.isStruct else 0
    else:
        indices = _indices(select)
        if indices is None:
            return symbol, whole, False
        bounds = plain.fixedRange
        position = min((k - bounds.right) * (1 if bounds.isDescending else -1) for k in indices)
        low = position * (whole.width // bounds.width)
    if not 0 <= low <= whole.width - width:
        return symbol, whole, False
    return symbol, Span(whole.low + low, whole.low + low + width), True


def _is_select(select: Expression) -> bool:
    kinds = ExpressionKind.ElementSelect, ExpressionKind.RangeSelect, ExpressionKind.MemberAccess
    return select.kind in kinds and bool(width_of(select.value.type))


def _indices(select: Expression) -> list[int] | None:
    """Give the indices at the ends of a select, if slang knows them."""
    is_element = select.kind == ExpressionKind.ElementSelect
    values = [
        each.constant for each in ([select.selector] if is_element else (select.left, select.right))
    ]
    if any(each is None or each.hasUnknown() for each in values):
        return None
    first, *rest = (int(each.value) for each in values)
    if is_element or select.selectionKind.name == "Simple":
        return [first, *rest]
    return [first, first + (rest[0] - 1) * (1 if select.selectionKind.name == "IndexedUp" else -1)]
