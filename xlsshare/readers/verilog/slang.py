"""Names for pyslang's objects, and small questions about its types."""

import re
from typing import Any, TypeAlias

from pyslang import ast, syntax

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


def width_of(type_: DataType) -> int:
    """The number of bits in a type, or 0 if it has no fixed number of them (`real`, a queue).

    Every value is one flat vector. As in a bit stream, the leftmost element of an array and the
    first member of a struct are the most significant.
    """
    if width := type_.bitWidth:
        return 0 if type_.isFloating else int(width)
    return int(type_.bitstreamWidth) if type_.isFixedSize else 0


def unpacked_dimensions(type_: DataType) -> tuple[list[tuple[int, int]], DataType]:
    """The (left, right) bounds of each unpacked dimension, outermost first; and the element."""
    dimensions = []
    while type_.canonicalType.kind == SymbolKind.FixedSizeUnpackedArrayType:
        array = type_.canonicalType
        dimensions.append((array.range.left, array.range.right))
        type_ = array.elementType
    return dimensions, type_


def find_all(root: Any, *kinds: object) -> list[Any]:
    """Every node of these kinds under a symbol, statement, expression or piece of syntax."""
    found: list[Any] = []
    root.visit(lookup_table=dict.fromkeys(kinds, found.append))
    return found


def pragmas_before(token: Any) -> set[str]:
    """The words of comments such as `// synopsys full_case` that stand just before a token."""
    comments = (trivia.getRawText() for trivia in token.trivia)
    pragmas = (re.search(r"\b(?:synopsys|synthesis|pragma)\b(.*)", text) for text in comments)
    return {word for pragma in pragmas if pragma for word in re.findall(r"\w+", pragma[1])}


def declared_bounds(type_: DataType) -> tuple[int, int] | None:
    """The [left:right] of a vector, or of an array's elements, unless it is [width-1:0]."""
    element = unpacked_dimensions(type_)[1]
    if not element.isPackedArray or element.canonicalType.elementType.bitWidth != 1:
        return None
    bounds = element.fixedRange.left, element.fixedRange.right
    return None if bounds == (element.bitWidth - 1, 0) else bounds
