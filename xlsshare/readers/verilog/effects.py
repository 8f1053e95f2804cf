"""Finds the variables that code may change, without executing it."""

from collections.abc import Iterator
from typing import Any

from pyslang.ast import ArgumentDirection, UnaryOperator, VariableFlags, VariableLifetime

from xlsshare.readers.verilog.slang import (
    NAMES,
    SELECTIONS,
    Expression,
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    find_all,
    is_declared_static,
    width_of,
)

STEPS = {
    UnaryOperator.Preincrement: 1,
    UnaryOperator.Postincrement: 1,
    UnaryOperator.Predecrement: -1,
    UnaryOperator.Postdecrement: -1,
}
# slang shows the outputs of a system call as assignments, except for the first argument of these.
_CHANGES_FIRST_ARGUMENT = ("$random", "$urandom", "reverse", "rsort", "shuffle", "sort")
_MAY_ASSIGN = (ExpressionKind.Assignment, ExpressionKind.UnaryOp, ExpressionKind.Call)


def changed_by(code: Any) -> list[Symbol]:
    """List the variables that a statement, an expression or a scope may assign.

    It follows calls, and leaves out their own variables unless those are declared `static`. It also
    leaves out strings, queues and the like, which nothing that is read can depend on.
    """
    changed: dict[Symbol, None] = {}
    called: set[Symbol] = set()
    pending = [code]
    while pending:
        for expression in find_all(pending.pop(), *_MAY_ASSIGN):
            for target in targets_of(expression):
                changed |= dict.fromkeys(name.symbol for name in names_assigned(target))
            is_call = expression.kind == ExpressionKind.Call and not expression.isSystemCall
            if is_call and expression.subroutine not in called:
                called.add(expression.subroutine)
                pending.append(expression.subroutine)
    own = {
        variable
        for routine in called
        for variable in find_all(routine, SymbolKind.Variable, SymbolKind.FormalArgument)
        if not is_declared_static(variable)
    }
    declared = (each.symbol for each in find_all(code, StatementKind.VariableDeclaration))
    own.update(each for each in declared if each.lifetime == VariableLifetime.Automatic)
    return [symbol for symbol in changed if symbol not in own and width_of(symbol.type)]


def mixes_assignments(code: Any) -> bool:
    """Say whether some code assigns one variable both with `=` and with `<=`."""
    by_kind: dict[bool, set[Symbol]] = {False: set(), True: set()}
    for each in find_all(code, ExpressionKind.Assignment):
        by_kind[each.isNonBlocking].update(name.symbol for name in names_assigned(each.left))
    return not by_kind[False].isdisjoint(by_kind[True])


def targets_of(expression: Expression) -> list[Expression]:
    """List the left-hand sides that an assignment, a `++` or a call itself assigns to."""
    if expression.kind == ExpressionKind.Assignment:
        return [expression.left]
    if expression.kind == ExpressionKind.UnaryOp:
        return [expression.operand] if expression.op in STEPS else []
    arguments = list(expression.arguments)
    targets = [each.left for each in arguments if each.kind == ExpressionKind.Assignment]
    if not expression.isSystemCall:
        pairs = zip(expression.subroutine.arguments, arguments, strict=True)
        return targets + [actual for formal, actual in pairs if _may_write(formal)]
    if expression.subroutineName in _CHANGES_FIRST_ARGUMENT:
        return arguments[:1]
    return targets


def is_reference(formal: Symbol) -> bool:
    return bool(formal.direction == ArgumentDirection.Ref)


def _may_write(formal: Symbol) -> bool:
    return is_reference(formal) and not formal.flags & VariableFlags.Const


def parts_of(left: Expression) -> Iterator[Expression]:
    """Yield the variables and selects that a left-hand side joins, from left to right."""
    if left.kind == ExpressionKind.Concatenation:
        parts = list(left.operands)
    elif left.kind == ExpressionKind.SimpleAssignmentPattern:
        parts = list(left.elements)
    elif left.kind == ExpressionKind.Streaming:
        parts = [stream.operand for stream in left.streams]
    elif left.kind == ExpressionKind.Assignment:  # an element of a pattern
        parts = [left.left]
    else:
        yield left
        return
    for part in parts:
        yield from parts_of(part)


def names_assigned(left: Expression) -> Iterator[Expression]:
    """Yield the name of each variable that a left-hand side assigns, in whole or in part."""
    for part in parts_of(left):
        while part.kind in SELECTIONS:
            part = part.value
        if part.kind in NAMES:
            yield part


def indices_of(left: Expression) -> Iterator[Expression]:
    """Yield the index of each select in a left-hand side, from left to right."""
    for part in parts_of(left):
        indices = []
        while part.kind in SELECTIONS:
            if part.kind == ExpressionKind.ElementSelect:
                indices.append(part.selector)
            elif part.kind == ExpressionKind.RangeSelect:
                indices.append(part.left)
            part = part.value
        yield from reversed(indices)
