"""The type of a wire that stands beside the original expression, in `GUARD ? wire : original`.

Under other parameters and macros that `?:` must have the original's width and sign. So the wire is
never wider than the original's context, and it is unsigned only if that context always is.
"""

import re
from collections.abc import Iterator

from xlsshare.patching.sites import Site
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS
from xlsshare.readers.verilog.slang import (
    NAMES,
    SELECTIONS,
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    SyntaxKind,
)
from xlsshare.writers.verilog.words import span

_FIXED_RANGE = re.compile(r"(\[\s*\d+\s*:|[+-]:)\s*\d+\s*\]$")


def guarded_types(module: SourceModule, site: Site, guard: str, position: int) -> list[str]:
    """List the types that would do, the plainest first. `position` is that of the declaration."""
    assert site.context and site.visit
    width, operands, target = site.context.width, site.context.operands, site.context.target
    if module.members.may_change_with_macros(site.syntax):  # other builds may have other operands
        operands, target = [], None
    operands = [each for each in operands if _has_one_declaration(module, each)]
    is_unsigned = any(not each.type.isSigned for each in operands)
    if target and _has_one_declaration(module, target):
        operands.insert(0, target)
    sign = "" if is_unsigned else "signed "
    if width == 1:
        return [sign]
    ranges = [*_ranges_like(module, operands, width, position), f"[({guard} ? {width - 1} : 0):0] "]
    return [sign + each for each in ranges]


def _has_one_declaration(module: SourceModule, operand: Expression) -> bool:
    """Say whether the type of an operand is written in the same words in every build."""
    if operand.kind == ExpressionKind.RangeSelect and _is_of_bits(operand):
        return not _comes_from_a_macro(module, operand)
    while operand.kind in SELECTIONS:
        operand = operand.value
    if operand.kind in (ExpressionKind.Concatenation, ExpressionKind.Replication):
        return True
    if operand.kind not in NAMES:
        is_cast = operand.kind in (ExpressionKind.Call, ExpressionKind.Conversion)
        return not (_comes_from_a_macro(module, operand) or (is_cast and _has_open_types(module)))
    symbol = operand.symbol
    if symbol.kind in CONSTANT_SYMBOLS or symbol.syntax is None:
        return False
    if _has_open_types(module) and (symbol not in module.scopes.of or _has_a_named_type(symbol)):
        return False
    may_be_declared_again = symbol.name in module.members.skipped_names
    return not (may_be_declared_again or module.members.may_change_with_macros(symbol.syntax))


def _is_of_bits(select: Expression) -> bool:
    """Say whether a range is of single bits, and not of elements whose width may change."""
    element = getattr(select.value.type.canonicalType, "elementType", None)
    return element is None or bool(element.isScalar)


def _comes_from_a_macro(module: SourceModule, operand: Expression) -> bool:
    return bool(module.text.sources.manager.isMacroLoc(operand.sourceRange.start))


def _has_a_named_type(symbol: Symbol) -> bool:
    written = symbol.declaredType.typeSyntax
    return bool(written and written.kind in (SyntaxKind.NamedType, SyntaxKind.TypeReference))


def _has_open_types(module: SourceModule) -> bool:
    """Say whether a parameter or a macro may give the name of a type another meaning."""
    parameters = module.instance.symbol.body.parameters
    if any(each.kind == SymbolKind.TypeParameter for each in parameters):
        return True
    return module.texts.has_conditionals


def _ranges_like(
    module: SourceModule, operands: list[Expression], width: int, position: int
) -> Iterator[str]:
    """Yield the declared range of each operand that has this width, if it is declared before."""
    text, scopes = module.text, module.scopes
    # These may mean something else, or nothing, where the wire is declared.
    inner_names = {symbol.name for symbol, scope in scopes.of.items() if scope is not scopes.top}
    for operand in (each for each in operands if each.type.bitWidth >= width):
        is_range = operand.kind == ExpressionKind.RangeSelect and operand.syntax is not None
        whole = text.extent(operand.syntax) if is_range else None
        if whole and _is_of_bits(operand) and _FIXED_RANGE.search(text.code(whole)):
            yield span(width)
        if operand.kind not in NAMES or operand.symbol not in scopes.of:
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
            and not identifiers(ranges[0]) & inner_names
            and operand.type.bitWidth == width
            and operand.type.fixedRange.right == 0
        ):
            yield f"{text.code(extent)} "
        elif extent and text.code(extent) == span(operand.type.bitWidth).strip():
            yield span(width)
