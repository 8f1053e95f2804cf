"""The names that a design gives to the values of its signals, as in `state == MUL`."""

from collections.abc import Iterator

from pyslang.ast import BinaryOperator

from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.literals import digits_of
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    find_all,
)

_EQUALITIES = (BinaryOperator.Equality, BinaryOperator.Inequality)
_CONSTANTS = (SymbolKind.Parameter, SymbolKind.EnumValue)


def constant_names(draft: Draft) -> dict[str, dict[int, str]]:
    """Map each signal to its named values: its enum's members, or parameters compared with it."""
    pairs: list[tuple[Symbol, Symbol]] = []
    for symbol in draft.signals:
        if symbol.type.isEnum:
            pairs += [(symbol, member) for member in symbol.type.canonicalType]
    for left, right in _compared(draft.design.top):
        one, other = _symbol_of(left), _symbol_of(right)
        if one is not None and other is not None:
            pairs += [(one, other), (other, one)]
    found: dict[str, dict[int, str]] = {}
    for symbol, constant in pairs:
        if symbol in draft.signals and constant.kind in _CONSTANTS and constant.type.isIntegral:
            digits = digits_of(constant.value)
            if digits.isdigit():
                names = found.setdefault(draft.signals[symbol].name, {})
                names.setdefault(int(digits, 2), constant.name)
    return found


def _compared(top: Symbol) -> Iterator[tuple[Expression, Expression]]:
    """Give the two sides of each equality, and each label of a `case` with its subject."""
    for each in find_all(top, ExpressionKind.BinaryOp):
        if each.op in _EQUALITIES:
            yield each.left, each.right
    for case in find_all(top, StatementKind.Case):
        for item in case.items:
            yield from ((case.expr, label) for label in item.expressions)


def _symbol_of(expression: Expression) -> Symbol | None:
    while expression.kind == ExpressionKind.Conversion:
        expression = expression.operand
    return expression.symbol if expression.kind in NAMES else None
