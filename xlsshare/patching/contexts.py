"""How wide the text must be that stands in for an expression, by Verilog's rules of context."""

from collections.abc import Iterator
from typing import NamedTuple

from pyslang.ast import ConversionKind

from xlsshare.patching.trace import Visit
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS
from xlsshare.readers.verilog.slang import NAMES, Expression, ExpressionKind, StatementKind

# The low bits of these results depend only on the low bits of the operands.
_MODULAR = (
    *("Add", "Subtract", "Multiply", "BinaryAnd", "BinaryOr", "BinaryXor", "BinaryXnor"),
    *("Plus", "Minus", "BitwiseNot", "LogicalShiftLeft", "ArithmeticShiftLeft"),
)
_OTHERS = ("Divide", "Mod", "Power", "LogicalShiftRight", "ArithmeticShiftRight")
_LITERALS = (ExpressionKind.IntegerLiteral, ExpressionKind.UnbasedUnsizedIntegerLiteral)


class Context(NamedTuple):
    """What the code around an expression asks of it."""

    width: int
    stands_alone: bool  # it needs no parentheses
    is_assigned: bool  # it goes into a variable that is no wider, so its sign does not matter
    is_extended: bool  # it is made wider afterwards, so it must be evaluated on its own
    is_widened_by_a_number: bool  # only a bare number makes it so wide, which lint overlooks
    operands: list[Expression]  # those that share its width
    target: Expression | None  # the variable that takes the whole, and so shares its width too


def context_of(visit: Visit) -> Context:
    top = visit
    while top.parent and any(top.code is each for each in _same_width(top.parent.code)):
        top = top.parent
    width, user = visit.code.type.bitWidth, top.parent
    is_cut = user is not None and _is_cut_to_fit(user.code, width)
    target = user.code.type.bitWidth if user and is_cut else 0
    user = user.parent if user and is_cut else user
    is_assigned = user is None or user.code.kind == ExpressionKind.Assignment
    operands = list(_operands(top.code, None))
    others = list(_operands(top.code, visit.code))
    named = max([target, *(each.type.bitWidth for each in operands if not _is_constant(each))])
    if is_cut and _is_modular(top.code, visit.code):
        width = max([target, *(each.type.bitWidth for each in others if not _is_constant(each))])
    is_tested = user is not None and user.code.kind == StatementKind.Conditional
    around = visit.parent and getattr(visit.parent.code, "type", None)
    return Context(
        width,
        top is visit and (is_assigned or is_tested),
        top is visit and is_assigned,
        bool(around and around.bitWidth > visit.code.type.bitWidth),
        is_cut and width > named,
        operands,
        user.code.left if user and is_assigned else None,
    )


def _operator(code: Expression) -> str:
    return (
        str(code.op.name) if code.kind in (ExpressionKind.BinaryOp, ExpressionKind.UnaryOp) else ""
    )


def _is_implicit(code: Expression) -> bool:
    return bool(code.kind == ExpressionKind.Conversion and code.isImplicit)


def _is_propagated(code: Expression) -> bool:
    return _is_implicit(code) and code.conversionKind == ConversionKind.Propagated


def _is_cut_to_fit(code: Expression, width: int) -> bool:
    """Say whether some code gives a value the type of a variable that is no wider."""
    return _is_implicit(code) and not _is_propagated(code) and 0 < code.type.bitWidth <= width


def _same_width(code: Expression) -> list[Expression]:
    """List the operands that are evaluated at the width of their operator."""
    operator = _operator(code)
    if code.kind == ExpressionKind.ConditionalOp:
        return [code.left, code.right]
    if operator not in (*_MODULAR, *_OTHERS):
        return []
    if code.kind == ExpressionKind.UnaryOp:
        return [code.operand]
    return [code.left] if "Shift" in operator or operator == "Power" else [code.left, code.right]


def _operands(code: Expression, skipped: Expression) -> Iterator[Expression]:
    """Yield the operands that decide the width of an expression, as they are before extension."""
    pending = [code]
    while pending:
        if (each := pending.pop()) is not skipped:
            inner = _same_width(each) or ([each.operand] if _is_propagated(each) else [])
            pending += reversed(inner)
            if not inner:
                yield each


def _is_modular(code: Expression, skipped: Expression) -> bool:
    pending = [code]
    while pending:
        if (each := pending.pop()) is not skipped:
            if _operator(each) in _OTHERS:
                return False
            pending += _same_width(each)
    return True


def _is_constant(code: Expression) -> bool:
    return code.kind in _LITERALS or (code.kind in NAMES and code.symbol.kind in CONSTANT_SYMBOLS)
