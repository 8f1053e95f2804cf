"""Collects what a design claims of every cycle: `assert`, `assume`, `unique` and `parallel_case`.

A claim has no effect on how the design is read. One that spans cycles, or cannot be read, is
passed over.
"""

from functools import partial
from typing import Any

from pyslang.ast import (
    AssertionExprKind,
    AssertionKind,
    BinaryAssertionOperator,
    EdgeKind,
    TimingControlKind,
)

from xlsshare.errors import InputError, Place
from xlsshare.readers.verilog.draft import Claim, Edge, Signal
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    Statement,
    StatementKind,
    SyntaxKind,
    find_all,
)


class _UnreadableError(Exception):
    """An assertion is not a plain condition on one cycle."""


def asserted(
    statement: Statement, evaluator: Evaluator, place: Place | None, reads: dict[Signal, set[Span]]
) -> Claim | None:
    """Read an `assert` or an `assume` as a claim on one cycle. None if it is not one.

    The signals that it reads go to `reads`, and not to the store, since an assertion must not
    change what the process is taken to read.
    """
    if statement.assertionKind not in (AssertionKind.Assert, AssertionKind.Assume):
        return None
    store = evaluator.store
    saved_reads = store.outside_reads, store.early_reads
    store.outside_reads, store.early_reads = reads, {}
    try:
        if statement.kind == StatementKind.ImmediateAssertion:
            holds = _truth(statement.cond, evaluator)
            return Claim("assertion", place, (holds,))
        clocks: list[Edge] = []
        holds = _holds(statement.propertySpec, evaluator, clocks)
        if len(set(clocks)) != 1 or _has_default_disable(statement):
            return None
        return Claim("assertion", place, (holds,), clock=clocks[0])
    except (_UnreadableError, InputError):
        return None
    finally:
        for signal, early in store.early_reads.items():
            reads.setdefault(signal, set()).update(each.span for each in early)
        store.outside_reads, store.early_reads = saved_reads


def _has_default_disable(statement: Statement) -> bool:
    """Say whether the module has a `default disable iff`, which the assertion does not show."""
    module = statement.syntax
    while module.parent.parent is not None:
        module = module.parent
    return bool(find_all(module, SyntaxKind.DefaultDisableDeclaration))


def _holds(property_: Any, evaluator: Evaluator, clocks: list[Edge]) -> int:
    """Read a condition, an implication `|->`, or either under `disable iff`. Collect its clocks."""
    b, kind = evaluator.b, property_.kind
    inner = partial(_holds, evaluator=evaluator, clocks=clocks)
    if kind == AssertionExprKind.Clocking:
        event = property_.clocking
        is_plain = event.kind == TimingControlKind.SignalEvent and not event.iffCondition
        if not is_plain or event.edge not in (EdgeKind.PosEdge, EdgeKind.NegEdge):
            raise _UnreadableError
        if event.expr.type.bitWidth != 1:
            raise _UnreadableError
        clocks.append(Edge(_truth(event.expr, evaluator), event.edge == EdgeKind.PosEdge))
        return inner(property_.expr)
    if kind == AssertionExprKind.DisableIff:
        return b.or_(_truth(property_.condition, evaluator), inner(property_.expr))
    if kind == AssertionExprKind.Simple and property_.repetition is None:
        is_named = property_.expr.kind == ExpressionKind.AssertionInstance
        return inner(property_.expr.body) if is_named else _truth(property_.expr, evaluator)
    is_binary = kind == AssertionExprKind.Binary
    if is_binary and property_.op == BinaryAssertionOperator.OverlappedImplication:
        return b.or_(b.not_(inner(property_.left)), inner(property_.right))
    raise _UnreadableError


def _truth(expression: Expression, evaluator: Evaluator) -> int:
    """Evaluate a condition, unless that could run other code or add a port to a memory."""
    calls, names = find_all(expression, ExpressionKind.Call), find_all(expression, *NAMES)
    if (
        not expression.type.isIntegral
        or not all(call.isSystemCall for call in calls)
        or any(name.type.isUnpackedArray for name in names)
    ):
        raise _UnreadableError
    return evaluator.truth(expression)
