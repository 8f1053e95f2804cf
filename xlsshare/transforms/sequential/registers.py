"""The pass that puts values which are never live together in one register."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.ops import CHOICES, mask
from xlsshare.ir.wiring import bases_of, offsets, varying_bits
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.multiplexers import columns_of, multiplex
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Operator, RegisterReason, RegisterRemark
from xlsshare.transforms.sequential.changes import HOLD, RegisterChanges, Value

_MAX_MEMBERS = 16  # of one register, since the proof for each looks at all the others
_MAX_ROUNDS = 4  # each merges the physical registers of the last
_MAX_TRIED = 64  # physical registers, for one register
_GATES_PER_ARM = 2  # for its test


class _PhysicalRegister(NamedTuple):
    """Registers that can be one. The first is the widest, and gives its name."""

    members: tuple[int, ...]
    live: Bdd  # when any of them is
    writes: Mapping[Value, Bdd]  # those that some member needs
    selects: frozenset[int]  # those in which a member is an arm


class ShareRegisters(Pass):
    """Merges registers that are never live together, and drops writes that nothing reads.

    Before:  if (state[1]) t1 <= sum;  if (state[2]) t2 <= sum;    each is read in the next state
    After:   t1 <= sum;                                            with t1 read in place of t2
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
    changes = RegisterChanges(log, context)
    binder = _Binder(changes, context.model)
    allocated = binder.bind()
    for physical in allocated:
        first, *others = physical.members
        if others or physical.writes.keys() != changes.writes(first).keys():
            _connect(changes, physical)
    remarked = replace(log, registers=_remarks(log, changes, binder, allocated))
    if not changes.is_changed:
        return remarked, False
    shared = remarked.then(changes.transformation())
    if changed := canonicalize_within_limit(shared, context, Level.NESTS):
        return changed, any(len(each.members) == _MAX_MEMBERS for each in allocated)
    return log, False


class _Binder:
    """Gives each register, the widest first, the physical register in which it saves the most."""

    def __init__(self, changes: RegisterChanges, model: CostModel) -> None:
        """Index the selects by the values in their arms, since merging two arms saves area."""
        self._changes, self._model, self._bdd = changes, model, changes.bdd
        self.could_share: set[int] = set()
        self._selects: dict[int, set[int]] = {}
        nodes = changes.graph.nodes
        for at, node in enumerate(nodes):
            if node.op not in CHOICES:
                continue
            for arm in node.choices:
                for base in bases_of(nodes, arm):
                    self._selects.setdefault(base, set()).add(at)

    def bind(self) -> list[_PhysicalRegister]:
        """Put each register in the physical register where it saves most, or in a new one."""
        allocated: list[_PhysicalRegister] = []
        for at in sorted(self._changes.sometimes_dead, key=lambda at: -self._changes.b.width(at)):
            own = self._as_own_register(at)
            near = sorted(range(len(allocated)), key=lambda k: -_affinity(allocated[k], own))
            fitting = (k for k in near[:_MAX_TRIED] if self._can_share(allocated[k], own))
            savings = {k: self._saving(allocated[k], own) for k in fitting}
            for k in savings:
                self.could_share.update((at, *allocated[k].members))
            best = max(savings, key=savings.__getitem__, default=None)
            if best is not None and savings[best] > 0:
                allocated[best] = self._joined(allocated[best], own)
            else:
                allocated.append(own)
        return allocated

    def _as_own_register(self, at: int) -> _PhysicalRegister:
        """Describe a register as a physical one of its own, with only the writes that matter."""
        liveness, care = self._changes.liveness, self._changes.conditions.care
        writes = {
            value: care.applied(self._bdd.and_(when, liveness.live_next[at]))
            for value, when in self._changes.writes(at).items()
        }
        needed = {value: when for value, when in writes.items() if when != FALSE}
        selects = frozenset(self._selects.get(at, ()))
        return _PhysicalRegister((at,), care.applied(liveness.live[at]), needed, selects)

    def _can_share(self, physical: _PhysicalRegister, other: _PhysicalRegister) -> bool:
        """Say whether two are never live or written at once, and start and reset alike."""
        bdd, changes = self._bdd, self._changes
        ours, theirs = (changes.liveness.variables[each.members[0]] for each in (physical, other))
        reset = ours.reset and ours.reset._replace(value=ours.reset.value & mask(theirs.width))
        signals = [changes.graph.sinks.get(each.reset_pin) for each in (ours, theirs)]
        differing = (ours.initial.value ^ theirs.initial.value) | ~ours.initial.known
        return (
            len(physical.members) < _MAX_MEMBERS
            and bdd.disjoint(physical.live, other.live)
            and bdd.disjoint(bdd.any(physical.writes.values()), bdd.any(other.writes.values()))
            and (reset, signals[0]) == (theirs.reset, signals[1])
            and not differing & theirs.initial.known
        )

    def _joined(self, physical: _PhysicalRegister, other: _PhysicalRegister) -> _PhysicalRegister:
        """Describe the one register that would hold the values of both."""
        writes = dict(physical.writes)
        for value, when in other.writes.items():
            writes[value] = self._bdd.or_(writes.get(value, FALSE), when)
        live = self._bdd.or_(physical.live, other.live)
        members, selects = physical.members + other.members, physical.selects | other.selects
        return _PhysicalRegister(members, live, writes, selects)

    def _saving(self, physical: _PhysicalRegister, other: _PhysicalRegister) -> float:
        """Estimate the area saved by merging two registers, in the selects that read both too."""
        arms = len(physical.selects & other.selects) * self._changes.b.width(other.members[0])
        saved = self._area(physical) + self._area(other) + arms * self._model.area["arm"]
        return saved - self._area(self._joined(physical, other))

    def _area(self, physical: _PhysicalRegister) -> float:
        """Estimate a register's flip-flops, its enable, and the multiplexer before it."""
        model, values = self._model, [value for value in physical.writes if value != HOLD]
        each_bit = model.register_bit + (model.area["enable"] if HOLD in physical.writes else 0)
        tests = _GATES_PER_ARM * model.area["gate"] * max(0, len(physical.writes) - 1)
        selects = model.of_choice(values).area if values else 0
        loads = (load for value in values for load in offsets(value))
        flip_flops = varying_bits(loads, self._changes.b.width(physical.members[0])).bit_count()
        return flip_flops * each_bit + tests + selects


def _affinity(one: _PhysicalRegister, other: _PhysicalRegister) -> int:
    """Count the sources and selects that two registers have in common."""
    sources = [{run.base for value in each.writes for run in value} for each in (one, other)]
    return len(sources[0] & sources[1]) + len(one.selects & other.selects)


def _connect(changes: RegisterChanges, physical: _PhysicalRegister) -> None:
    """Build the multiplexer and the enable of a physical register, and move its members in."""
    b, bdd, conditions, first = changes.b, changes.bdd, changes.conditions, physical.members[0]
    changes.name_new_logic(first)
    arms = [(when, value) for value, when in physical.writes.items() if value != HOLD]
    d = multiplex(b, conditions, columns_of(bdd, arms)) if arms else first
    enable = None
    if arms and HOLD in physical.writes:
        is_written = bdd.any(when for when, _ in arms)
        enable = conditions.build(b, conditions.separate(is_written, physical.writes[HOLD]))
    changes.connect(first, b.resize(d, b.width(first)), enable)
    for member in physical.members:
        changes.move(member, first)


def _remarks(
    log: TransformLog, changes: RegisterChanges, binder: _Binder, allocated: list[_PhysicalRegister]
) -> dict[str, RegisterRemark]:
    """Update the log's remarks for each register that the analysis looked at."""
    remarks = dict(log.registers)
    for at, physical, reason, detail in _outcomes(changes, binder, allocated):
        register = changes.register(at)
        if physical is None and register.name in remarks and remarks[register.name].physical:
            continue
        described = Operator(register.name, "register", register.type.width, register.place)
        remarks[register.name] = RegisterRemark(described, physical, reason, detail)
    for name, remark in remarks.items():  # a physical register may itself have moved
        if remark.physical and (physical := remarks[remark.physical].physical):
            remarks[name] = remark._replace(physical=physical, detail=f"it lives in {physical}")
    return remarks


def _outcomes(
    changes: RegisterChanges, binder: _Binder, allocated: list[_PhysicalRegister]
) -> Iterator[tuple[int, str | None, RegisterReason, str]]:
    """List, for each register, where it now lives and why."""
    liveness = changes.liveness
    for at, why in liveness.pinned.items():
        if liveness.variables[at].pin.kind == "register":
            yield at, None, "pinned", why
    for at in (at for at, live in liveness.live.items() if live == TRUE):
        yield at, None, "always live", "for all that the control registers tell, it may be read"
    for physical in allocated:
        name = changes.register(physical.members[0]).name
        for at in physical.members:
            if len(physical.members) > 1:
                yield at, name, "shared", f"it lives in {name}"
            elif at in binder.could_share:
                yield at, None, "does not pay", "a multiplexer would cost more than its flip-flops"
            else:
                yield at, None, "live together", "no register like it is free whenever it is live"
