"""The pass that puts values which are never live together in the same flip-flops."""

from collections.abc import Iterator, Sequence

from xlsshare.ir.boundary import Register
from xlsshare.ir.runs import Run
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.multiplexers import columns_of, multiplex
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import RegisterReason
from xlsshare.transforms.sequential.allocation import MAX_MEMBERS, Allocation
from xlsshare.transforms.sequential.changes import RegisterChanges, with_register_remarks
from xlsshare.transforms.sequential.parts import HOLD, Part

_MAX_ROUNDS = 4  # each merges the physical registers of the last


class ShareRegisters(Pass):
    """Merges registers that are never live together, and drops writes that nothing reads.

    Before:  if (state[1]) t1 <= sum;  if (state[2]) t2 <= sum;    each is read in the next state
    After:   t1 <= sum;                                            with t1 read in place of t2

    Before:  if (state[1]) w <= d;  if (state[2]) {tag, body} <= w;
    After:   if (state[1]) {tag, body} <= d;
    """

    name = "share-registers"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Merge registers, and again while some physical register hit the limit on members."""
        if context.blocklist.registers:
            return log
        for _ in range(_MAX_ROUNDS):
            log, has_full_register = _share(log, context)
            if not has_full_register:
                break
        return log


def _share(log: TransformLog, context: PassContext) -> tuple[TransformLog, bool]:
    """Merge registers once. Return the new log, and whether a further round could merge more."""
    allocation = _best_allocation(log, context)
    changes = allocation.changes
    for at, (members, parts, _) in allocation.physical.items():
        written = [part.writes.keys() for part in changes.parts(at)]
        if len(members) > 1 or [part.writes.keys() for part in parts] != written:
            _connect(changes, at, parts)
    for at, place in allocation.places.items():
        changes.move(at, place)
    reasons = {name: (reason, detail) for name, reason, detail in _reasons(allocation)}
    if not changes.is_changed:
        return with_register_remarks(log, context, reasons), False
    shared = with_register_remarks(log.then(changes.transformation()), context, reasons)
    forms = (canonicalize_within_limit(shared, context, e) for e in (Level.NESTS, Level.IDIOMS))
    if in_time := list(filter(None, forms)):
        changed = min(in_time, key=lambda each: context.analyses(each).estimate.area)
        return changed, any(len(e.members) == MAX_MEMBERS for e in allocation.physical.values())
    return with_register_remarks(log, context, reasons), False


def _best_allocation(log: TransformLog, context: PassContext) -> Allocation:
    """Allocate with all tested registers as control, and with only the state machines.

    The first knows more of when a register is live. The second can merge those that are tested.
    """
    first = Allocation(RegisterChanges(log, context), context.model)
    if not first.changes.liveness.has_tested_data:
        return first
    second = Allocation(RegisterChanges(log, context, only_state_machines=True), context.model)
    return second if second.saving > first.saving else first


def _connect(changes: RegisterChanges, at: int, parts: Sequence[Part]) -> None:
    """Build the multiplexers of a physical register, and one enable if its parts can share one."""
    b, bdd, conditions = changes.b, changes.bdd, changes.conditions
    changes.name_new_logic(at)
    writes = [write for part in parts for write in part.writes.items()]
    is_written = bdd.any(when for value, when in writes if value != HOLD)
    is_held = bdd.any(when for value, when in writes if value == HOLD)
    has_one_enable = bdd.disjoint(is_written, is_held)
    values = []
    for part in parts:
        arms = [(when, value) for value, when in part.writes.items() if value != HOLD]
        present = b.wire([Run(at, part.low, part.width)])
        value = multiplex(b, conditions, columns_of(bdd, arms)) if arms else present
        if arms and HOLD in part.writes and not has_one_enable:
            enable = conditions.separate(bdd.any(when for when, _ in arms), part.writes[HOLD])
            value = b.mux(conditions.build(b, enable), value, present)
        values.append(value)
    is_enabled = None
    if has_one_enable and is_written and is_held:
        is_enabled = conditions.build(b, conditions.separate(is_written, is_held))
    changes.connect(at, b.concat(*values), is_enabled)


def _reasons(allocation: Allocation) -> Iterator[tuple[str, RegisterReason, str]]:
    """Say of each register why it has its flip-flops to itself, in case it has."""
    changes, liveness = allocation.changes, allocation.changes.liveness
    for register in changes.entity.each(Register):
        name, at = register.name, changes.graph.sources.get(register.pin("q"))
        if at is None:
            yield name, "pinned", "nothing reads it, so synthesis removes it"
        elif at not in liveness.variables:
            yield name, "pinned", "it is on another clock than most registers"
        elif at in liveness.pinned:
            yield name, "pinned", liveness.pinned[at]
        elif at not in liveness.live:
            yield name, "control", "its value tells when other registers are needed"
        elif at not in allocation.places:
            yield name, "always live", "for all that the control registers tell, it may be read"
        elif at in allocation.could_share:
            yield name, "does not pay", "a multiplexer would cost more than its flip-flops"
        else:
            yield name, "live together", "no register like it is free whenever it is live"
