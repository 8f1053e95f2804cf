"""The type of a wire that stands beside the original expression, in `GUARD ? wire : original`.

Under other parameters that `?:` must have the original's width and sign. So the wire is never wider
than the original's context, and it is unsigned only if that context always is.
"""

import re
from collections.abc import Iterator

from xlsshare.patching.sites import Site
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    SymbolKind,
    SyntaxKind,
)
from xlsshare.writers.verilog.words import span

_FIXED_RANGE = re.compile(r"(\[\s*\d+\s*:|[+-]:)\s*\d+\s*\]$")


def guarded_types(module: SourceModule, site: Site, guard: str, position: int) -> list[str]:
    """List the types that would do, the plainest first. `position` is that of the declaration."""
    assert site.context and site.visit
    width, operands = site.context.width, site.context.operands
    parameters = module.instance.symbol.body.parameters
    has_types = any(each.kind == SymbolKind.TypeParameter for each in parameters)
    is_unsigned = any(_is_always_unsigned(each, has_types=has_types) for each in operands)
    operands = [*filter(None, [site.context.target]), *operands]
    sign = "" if is_unsigned else "signed "
    if width == 1:
        return [sign]
    ranges = [*_ranges_like(module, operands, width, position), f"[({guard} ? {width - 1} : 0):0] "]
    return [sign + each for each in ranges]


def _is_always_unsigned(operand: Expression, *, has_types: bool) -> bool:
    if operand.type.isSigned:
        return False
    if operand.kind in NAMES:
        return not has_types and operand.symbol.kind not in CONSTANT_SYMBOLS
    is_typed = operand.kind in (
        ExpressionKind.Call,
        ExpressionKind.Conversion,
        ExpressionKind.MemberAccess,
    )
    return not (is_typed and has_types)


def _ranges_like(
    module: SourceModule, operands: list[Expression], width: int, position: int
) -> Iterator[str]:
    """Yield the declared range of each operand that has this width, if it is declared before."""
    text = module.text
    for operand in (each for each in operands if each.type.bitWidth >= width):
        is_range = operand.kind == ExpressionKind.RangeSelect and operand.syntax is not None
        whole = text.extent(operand.syntax) if is_range else None
        if whole and _FIXED_RANGE.search(text.code(whole)):
            yield span(width)
        if (
            operand.kind not in NAMES
            or module.scopes.of.get(operand.symbol) is not module.scopes.top
        ):
            continue
        written = operand.symbol.declaredType.typeSyntax
        ranges = (
            list(getattr(written, "dimensions", ()))
            if written and written.kind != SyntaxKind.NamedType
            else []
        )
        extent = text.extent(ranges[0]) if len(ranges) == 1 else None
        is_declared = (text.number_of(operand.symbol.location) or 0) < position
        if (
            extent
            and is_declared
            and operand.type.bitWidth == width
            and operand.type.fixedRange.right == 0
        ):
            yield f"{text.code(extent)} "
        elif extent and text.code(extent) == span(operand.type.bitWidth).strip():
            yield span(width)
