"""Names for pyslang's objects, and small questions about its types."""

import math
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from pyslang import ast, parsing, syntax

Expression: TypeAlias = Any
Statement: TypeAlias = Any
Symbol: TypeAlias = Any
DataType: TypeAlias = Any
Syntax: TypeAlias = Any
Location: TypeAlias = Any

ExpressionKind = ast.ExpressionKind
StatementKind = ast.StatementKind
SymbolKind = ast.SymbolKind
SyntaxKind = syntax.SyntaxKind

NAMES = (ExpressionKind.NamedValue, ExpressionKind.HierarchicalValue)
SELECTIONS = (
    ExpressionKind.ElementSelect,
    ExpressionKind.RangeSelect,
    ExpressionKind.MemberAccess,
)
# Directives have an underscore or a value, except for a few.
_DIRECTIVE = r"""(\w+_\w+|\w+(?=\s*=)|blackbox|keep|preserve|noprune)\b(?:\s*=\s*("[^"]*"|\w+))?"""
_PRAGMA = re.compile(
    rf"/[/*]\s*(?:synopsys|synthesis|pragma|cadence)((?:[\s,;]+{_DIRECTIVE})+)[\s;]*(?:\*/|//.*)?"
)
_SCOPES = (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray, SymbolKind.InstanceArray)
_REAL_BITS = 64
_OFF = ("0", "false", "no", "off")


def width_of(type_: DataType) -> int:
    """The number of bits in a type, or 0 if it has no fixed number of them (a string, a queue).

    Every value is one flat vector. As in a bit stream, the leftmost element of an array and the
    first member of a struct are the most significant. A real is the 64 bits of a double.
    """
    if width := type_.bitWidth:
        return 0 if type_.isFloating and not is_real(type_) else int(width)
    dimensions, element = unpacked_dimensions(type_)
    if dimensions:
        return width_of(element) * math.prod(abs(left - right) + 1 for left, right in dimensions)
    if element.isUnpackedStruct:
        widths = [width_of(member.type) for member in element.canonicalType]
        return sum(widths) if all(widths) else 0
    if element.isUnpackedUnion and not element.isTaggedUnion and not holds_reals(element):
        # How members of different sizes overlap is left to each tool.
        sizes = {width_of(member.type) for member in element.canonicalType}
        return sizes.pop() if len(sizes) == 1 else 0
    return 0


def is_real(type_: DataType) -> bool:
    """Say whether a type is `real` or `realtime`. Tools differ on the precision of `shortreal`."""
    return bool(type_.isFloating and type_.bitWidth == _REAL_BITS)


def holds_reals(type_: DataType) -> bool:
    """Say whether a type is a real, or an array or a struct with one in it."""
    if type_.isIntegral:
        return False
    element = unpacked_dimensions(type_)[1]
    if element.isUnpackedStruct or element.isUnpackedUnion:
        return any(holds_reals(member.type) for member in element.canonicalType)
    return bool(element.isFloating)


def unpacked_dimensions(type_: DataType) -> tuple[list[tuple[int, int]], DataType]:
    """The (left, right) bounds of each unpacked dimension, outermost first; and the element."""
    dimensions = []
    while type_.canonicalType.kind == SymbolKind.FixedSizeUnpackedArrayType:
        array = type_.canonicalType
        dimensions.append((array.range.left, array.range.right))
        type_ = array.elementType
    return dimensions, type_


def has_member_defaults(type_: DataType) -> bool:
    """Say whether a type holds an unpacked struct that does not start as all x or as all 0."""
    element = unpacked_dimensions(type_)[1]
    return element.isUnpackedStruct and any(
        member.initializer is not None
        or member.type.isFourState != element.isFourState
        or has_member_defaults(member.type)
        for member in element.canonicalType
    )


def find_all(root: Any, *kinds: object) -> list[Any]:
    """Every node of these kinds under a symbol, statement, expression or piece of syntax."""
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def members_of(scope: Symbol) -> Iterator[Symbol]:
    """Yield a scope's members, looking into active generate blocks and arrays of instances."""
    for member in scope:
        if member.kind not in _SCOPES:
            yield member
        elif not member.isUninstantiated:
            yield from members_of(member)


def tokens_of(code: Syntax) -> list[Any]:
    """List the tokens of some syntax, with its macros expanded."""
    found: list[Any] = []
    code.visit(lambda each: found.append(each) if isinstance(each, parsing.Token) else None)
    return found


def spelled_name(symbol: Symbol) -> str:
    """Spell the name of a symbol as Verilog, escaped if it must be or if its declaration is."""
    declared = getattr(getattr(symbol.syntax, "name", None), "rawText", "")
    is_plain = re.fullmatch(r"[A-Za-z_][\w$]*", symbol.name) and not declared.startswith("\\")
    return symbol.name if is_plain else f"\\{symbol.name} "


def look_up(scope: Symbol, path: str) -> Symbol:
    """Find what a name such as `stage[2].sum` means in a scope. Its parts may be keywords."""
    parts = (re.fullmatch(r"(.*?)((?:\[-?\d+\])*)", part) for part in path.split("."))
    escaped = ".".join(f"\\{part[1]} {part[2]}" for part in parts if part and part[1])
    return scope.lookupName(escaped) if escaped else None


def is_declared_static(variable: Symbol) -> bool:
    """Say whether a variable's declaration has the keyword `static`."""
    declaration = variable.syntax and variable.syntax.parent
    if declaration is None or declaration.kind != SyntaxKind.DataDeclaration:
        return False
    return any(modifier.valueText == "static" for modifier in declaration.modifiers)


def pragmas_before(token: Any) -> set[str]:
    """Collect the directives of comments such as `// synopsys full_case` just before a token.

    A comment with any other words is prose. A directive that is set to 0 or to false is left out.
    """
    found: set[str] = set()
    for trivia in token.trivia:
        if pragma := _PRAGMA.fullmatch(trivia.getRawText().strip()):
            settings = re.findall(_DIRECTIVE, pragma[1])
            found.update(name for name, value in settings if value.strip('"').lower() not in _OFF)
    return found


def declared_bounds(type_: DataType) -> tuple[int, int] | None:
    """The [left:right] of a vector, or of an array's elements, unless it is [width-1:0]."""
    element = unpacked_dimensions(type_)[1]
    if not element.isPackedArray or element.canonicalType.elementType.bitWidth != 1:
        return None
    bounds = element.fixedRange.left, element.fixedRange.right
    return None if bounds == (element.bitWidth - 1, 0) else bounds
