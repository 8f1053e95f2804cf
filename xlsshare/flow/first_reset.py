"""Keeps the passes from changing what a design holds after its first reset."""

from dataclasses import replace

from xlsshare.ir.graph import fan_in
from xlsshare.proof.checker import BUDGET
from xlsshare.proof.kernel.obligations import PROVED, WHOLE
from xlsshare.proof.kernel.resets import reset_obligations
from xlsshare.solvers import decide
from xlsshare.support.words import listed
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog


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
    if origins <= context.kept or 2 * exposed > sum(cost.area for cost in estimate.costs):
        context.rely_on(replace(facts, after_reset=()))
        return f"{entity.name}: only what holds from power-up is used, since otherwise {cause}"
    context.kept |= origins
    context.rely_on(facts)
    return f"{entity.name}: some logic is not shared, since otherwise {cause}"
