"""The pass that shows folding which results no later cycle will read."""

from xlsshare.ir.runs import CONSTANT
from xlsshare.solvers.bdd import FALSE
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sequential.changes import RegisterChanges


class GuardRegisters(Pass):
    """Enables a register only in the cycles after which it is live.

    Before:  s1 <= s;  p <= a * b;         q <= c * d;          y <= s1 ? p : q;
    After:   s1 <= s;  if (s) p <= a * b;  if (!s) q <= c * d;  y <= s1 ? p : q;

    Now the products exclude each other. After folding, `ShareRegisters` takes the enables off.
    """

    name = "guard-registers"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        if context.blocklist.registers:
            return log
        changes = RegisterChanges(log, context)
        for at in changes.sometimes_dead:
            if _is_written_in_vain(changes, at, context):
                changes.name_new_logic(at)
                is_live = changes.conditions.build(changes.b, changes.liveness.live_next[at])
                changes.enable_only_when(at, is_live)
        return log.then(changes.transformation()) if changes.is_changed else log


def _is_written_in_vain(changes: RegisterChanges, at: int, context: PassContext) -> bool:
    """Say whether a register may be given a result that is never read, outside a reset."""
    bdd, graph, reset = changes.bdd, changes.graph, context.facts.reset
    is_in_vain = bdd.not_(changes.liveness.live_next[at])
    if reset and reset.pin in graph.sources:
        signal = changes.conditions.of(graph.sources[reset.pin])
        and_not_reset = bdd.without if reset.level else bdd.and_
        is_in_vain = and_not_reset(is_in_vain, signal)
    for value, when in (write for part in changes.parts(at) for write in part.writes.items()):
        is_result = any(run.base != CONSTANT and graph.nodes[run.base].args for run in value)
        if is_result and changes.conditions.care.applied(bdd.and_(when, is_in_vain)) != FALSE:
            return True
    return False
