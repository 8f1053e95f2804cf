"""Turns an obligation that failed into a block on what caused it, so the next attempt avoids it."""

from dataclasses import replace

from xlsshare.ir.graph import fan_in
from xlsshare.proof.checker import BUDGET, FailedObligation
from xlsshare.proof.kernel.obligations import PROVED, WHOLE
from xlsshare.proof.kernel.resets import reset_obligations
from xlsshare.proof.transformations import Merge, PortMerge, StateChange, Substitution
from xlsshare.solvers import decide
from xlsshare.support.collect import reachable
from xlsshare.support.words import listed
from xlsshare.transforms.context import Blocklist, PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sharing.restating import RestateSteering


def block_failures(
    context: PassContext, log: TransformLog, failures: list[FailedObligation]
) -> list[str]:
    """Block the cause of each failure for the next attempt, and return notes for the user."""
    facts = context.facts
    # A failure of the whole is one of the invariants. Drop those that need the reset, or else all.
    if causes := [failure.cause for failure in failures if failure.transformation == WHOLE]:
        early = facts.from_power_up if facts.after_reset else ()
        context.rely_on(replace(facts, from_power_up=early, after_reset=()))
        return [f"dropped invariants of {context.original.name}: {causes[0]}"]
    notes = (f"{_block(context.blocklist, log, each)}: {each.cause}" for each in failures)
    return list(dict.fromkeys(notes))


def _block(blocklist: Blocklist, log: TransformLog, failure: FailedObligation) -> str:
    """Add the cause of one failure to the blocklist, and say what was given up."""
    transformation, mappings, before = log.entries[failure.transformation]
    graph, node = before.entity.graph, failure.node
    if isinstance(transformation, PortMerge):
        blocklist.ports = True
        return f"left the read ports of {before.entity.name} as they were"
    if isinstance(transformation, StateChange):
        blocklist.registers = True
        return f"left the registers of {before.entity.name} as they were"
    if node in mappings:  # a member of a fold, or of a unit in a schedule
        suspects = {node}
    elif isinstance(transformation, Merge):  # any fold behind it may have changed its operands
        suspects = reachable([node], lambda at: transformation.visible.keys() & graph.drivers[at])
    else:
        blamed = {node}
        if isinstance(transformation, Substitution) and node not in transformation.identities:
            blamed = set(transformation.identities)  # any of them may have changed its operands
        blocklist.rewrites.update(graph.origins[at] for at in blamed)
        return f"dropped a rewrite of {graph.name(node)}"
    for at in suspects & mappings.keys():
        blocklist.mappings.setdefault(graph.origins[at], set()).add(mappings[at])
    if mappings.get(node) == RestateSteering.name:  # the fold itself stays
        return f"left the multiplexers of {graph.name(node)} as the fold made them"
    return f"dropped a fold of {graph.name(node)} ({mappings.get(node, 'its operands')})"


def block_first_reset_faults(context: PassContext, log: TransformLog) -> str | None:
    """Check a result's first reset. If it may go wrong, restrict the next attempt and give a note.

    The passes take the invariants for granted, so a shared unit may compute anything before the
    reset. Where such a value could outlive it, the logic behind it is kept as it is. If that is
    most of the design, more is gained by doing without the invariants that need the reset.
    """
    entity, facts = context.original, context.facts
    obligations = reset_obligations(entity, log.transformations, log.entity, facts)
    failed = {
        node
        for _, circuit, node in obligations
        if circuit != PROVED and not decide(circuit, BUDGET).holds
    }
    if not failed:
        return None
    graph, estimate = entity.graph, context.manager.of(entity).estimate
    names = sorted({pin.name for pin, at in graph.sinks.items() if at in failed}) or ["its state"]
    cause = f"an illegal state at power-up could make {listed(names)} wrong after {facts.start}"
    behind = [at for at in fan_in(graph.nodes, failed - {WHOLE}) if graph.nodes[at].is_operator]
    origins = frozenset(filter(None, (graph.origins[at] for at in behind)))
    exposed = sum(estimate.costs[at].area for at in sorted(behind))
    is_most_of_it = 2 * exposed > sum(cost.area for cost in estimate.costs)
    if origins <= context.kept or is_most_of_it:
        context.rely_on(replace(facts, after_reset=()))
        return f"{entity.name}: only what holds from power-up is used, since otherwise {cause}"
    context.kept |= origins
    context.rely_on(facts)
    return f"{entity.name}: some logic is not shared, since otherwise {cause}"
