"""Finds the code that only a simulator or a formal tool runs, and the code that steers it."""

import re
from collections.abc import Collection, Iterator

from pyslang import parsing
from pyslang.syntax import StatementSyntax

from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    Location,
    Symbol,
    Syntax,
    SyntaxKind,
    find_all,
    tokens_of,
)

K = SyntaxKind
_CHECKS = (
    *(kind for name, kind in K.__members__.items() if re.match(r"Immediate.*Statement", name)),
    *(kind for name, kind in K.__members__.items() if re.match(r".*PropertyStatement", name)),
    K.CoverSequenceStatement,
    K.PropertyDeclaration,
    K.SequenceDeclaration,
    K.CovergroupDeclaration,
    K.CheckerInstanceStatement,
    K.ClockingDeclaration,
    K.DefaultDisableDeclaration,
    K.FinalBlock,
    K.SystemTimingCheck,
)
_STEERING = (
    K.ConditionalStatement,
    K.CaseStatement,
    K.ForLoopStatement,
    K.ForeachLoopStatement,
    K.LoopStatement,
    K.DoWhileStatement,
    K.TimingControlStatement,
    K.WaitStatement,
)
_JUMPS = (K.DisableStatement, K.JumpStatement, K.ReturnStatement)


def checks_in(code: Syntax) -> list[Syntax]:
    """List the assertions, the messages and the other code that only a simulator runs."""
    found = find_all(code, *_CHECKS, K.ExpressionStatement, K.InitialBlock)
    return [each for each in found if each.kind in _CHECKS or _is_for_simulation(each)]


def _is_for_simulation(code: Syntax) -> bool:
    if code.kind == K.InitialBlock:
        return bool(find_all(code, K.TimingControlStatement, K.WaitStatement))
    word = code.expr.getFirstToken().valueText
    return bool(word.startswith("$") and not word.startswith(("$readmem", "$cast")))


def routines_called_by(code: Symbol) -> list[Symbol]:
    """List the functions and the tasks that some code calls, and those that they call."""
    found, pending = dict[Symbol, None](), [code]
    while pending:
        for call in find_all(pending.pop(), ExpressionKind.Call):
            if not call.isSystemCall and call.subroutine not in found:
                found[call.subroutine] = None
                pending.append(call.subroutine)
    return list(found)


def runs_checks(code: Symbol) -> bool:
    """Say whether some code, or a function that it calls, has an assertion or a message."""
    codes = (each.syntax for each in (code, *routines_called_by(code)))
    return any(map(checks_in, filter(None, codes)))


def is_in_a_checked_if(statement: Syntax) -> bool:
    """Say whether a statement is a `unique if` or a `priority if`, or follows an `else` of one.

    An `if` in its place would be one more of the conditions that must exclude each other.
    """
    while not (statement.kind == K.ConditionalStatement and statement.uniqueOrPriority):
        if statement.parent is None or statement.parent.kind != K.ElseClause:
            return False
        statement = statement.parent.parent
    return True


def conditions_around(item: Syntax, marks: Collection[Location]) -> Iterator[Syntax]:
    """Yield the conditions, labels and events that decide whether some tokens of an item run."""
    jumps = (each.getFirstToken().location for each in find_all(item, *_JUMPS))
    places = {*marks, *jumps}
    for statement in find_all(item, *_STEERING):
        if any(token.location in places for token in tokens_of(statement)[1:]):
            yield from _head(statement)


def _head(code: Syntax) -> Iterator[Syntax]:
    """Yield the parts of a statement that are no statements themselves."""
    for part in code:
        if isinstance(part, parsing.Token | StatementSyntax):
            continue
        if find_all(part, parsing.TokenKind.Semicolon, parsing.TokenKind.EndKeyword):
            yield from _head(part)  # a list of arms, or one of them
        else:
            yield part
