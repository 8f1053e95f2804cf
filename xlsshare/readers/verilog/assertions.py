"""Collects what a design claims of every cycle: `assert`, `assume`, `unique` and `parallel_case`.

A claim has no effect on how the design is read. One that spans cycles, or cannot be read, is
passed over.
"""

from collections.abc import Iterable, Iterator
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
from xlsshare.ir.boundary import Instance, Latch
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Assumption
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.rewrite import substitute
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import Claim, Draft, Edge, Signal
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.linking import Linker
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
from xlsshare.readers.verilog.state import LiveState

_MAX_NODES = 1000  # behind one claim; every proof about its signals would have to carry them


class _UnreadableError(Exception):
    """An assertion is not a plain condition on one cycle."""


def asserted(
    statement: Statement, evaluator: Evaluator, place: Place | None, reads: dict[Signal, set[Span]]
) -> Claim | None:
    """What an assertion claims, or None. What it reads goes to `reads`, apart from the logic's."""
    if statement.assertionKind not in (AssertionKind.Assert, AssertionKind.Assume):
        return None
    store = evaluator.store
    of_logic = store.outside_reads, store.early_reads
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
        store.outside_reads, store.early_reads = of_logic


def _has_default_disable(statement: Statement) -> bool:
    """Whether a `default disable iff` may apply, which the assertion itself does not show."""
    scope = statement.syntax
    while scope is not None:
        members = getattr(scope, "members", ())
        if any(member.kind == SyntaxKind.DefaultDisableDeclaration for member in members):
            return True
        scope = scope.parent
    return False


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


def linked_claims(
    draft: Draft, claims: Iterable[Claim], linker: Linker, state: LiveState, entity: Entity
) -> Iterator[Assumption]:
    """The claims that are about an entity's sources alone, and are checked in all its cycles."""
    if draft.design.switches_assertions_off:
        return
    sources, clock = entity.graph.sources, _only_clock(state, entity)
    for claim in claims:
        try:
            edge = claim.clock and Edge(linker.value(claim.clock.signal), claim.clock.rising)
            if edge and edge != clock:
                continue
            holds = linker.value(_condition(draft, claim))
        except InputError:
            continue
        if (nodes := _behind(linker, holds, state.replaced)) is None:
            continue
        if nodes[-1].op is not Op.CONST and all(node.pin in sources for node in nodes if node.pin):
            yield Assumption(f"the {claim.kind} at {claim.place}", nodes)


def _only_clock(state: LiveState, entity: Entity) -> Edge | None:
    """Find the one edge at which an entity takes in all its values, if there is one.

    Logic with no state, a latch and a black box take them in at other times too.
    """
    if any(entity.each(Latch)) or any(entity.each(Instance)):
        return None
    controls = (storage.control for word in state.words.values() for storage in word)
    clocks = {Edge(control.clock, control.rising) for control in controls}
    clocks |= {write.clock for memory in state.memories.values() for write in memory.writes}
    return clocks.pop() if len(clocks) == 1 else None


def _condition(draft: Draft, claim: Claim) -> int:
    """The bit that is 1 if a claim holds, or if its statement does not run."""
    b = draft.b
    holds = (
        claim.bits[0]
        if len(claim.bits) == 1
        else b.not_(operators.count_to_two(b, b.concat(*claim.bits))[1])
    )
    return b.or_(holds, b.not_(draft.is_taken(claim.arm)))


def _behind(linker: Linker, value: int, replaced: dict[int, int]) -> tuple[Node, ...] | None:
    """The logic behind a value, on the sources of the design's elements. None if it is large."""
    nodes, found, pending = linker.b.nodes, set[int](), [value]
    while pending and len(found) <= _MAX_NODES:
        if (at := pending.pop()) not in found:
            found.add(at)
            pending += (replaced[at],) if at in replaced else nodes[at].args
    if pending:
        return None
    order = {at: number for number, at in enumerate(sorted(found))}
    own = {order[at]: order[replaced[at]] for at in found if at in replaced}
    piece = [nodes[at]._replace(args=tuple(order[arg] for arg in nodes[at].args)) for at in order]
    graph = substitute(piece, [None] * len(piece), {Pin("claim", ""): order[value]}, own)
    return graph.nodes
