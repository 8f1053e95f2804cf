"""Decides which modules to change, and which of their instances to inline.

An instance is first optimized flat, which shows where its folds lie. Each of those is then left
to the deepest module that can find it alone, so that as much hierarchy as possible stays.
"""

import logging
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.domains import domains, frozen_nodes
from xlsshare.errors import InputError
from xlsshare.flow.flat import run_flat
from xlsshare.flow.options import Options
from xlsshare.ir.boundary import Instance, Memory, Register
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.paths import inputs_behind
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.report.results import Outcome
from xlsshare.support.timer import Timer

# A module is written anew only for this share of its logic, and an instance is inlined only for
# this share of its parent's. Less is within what synthesis varies by when the text changes.
_MIN_SAVING = 0.02
_logger = logging.getLogger(__name__)


class Change(NamedTuple):
    """A module to write anew, as one instance has it, with these instances under it inlined."""

    instance: ModuleInstance
    inlined: frozenset[ModuleInstance]
    saving: float


class Planner:
    """Plans the changes to one design, and optimizes their modules."""

    def __init__(self, design: Design, tree: InstanceTree, options: Options, timer: Timer) -> None:
        self._design, self._tree, self._options, self._timer = design, tree, options, timer
        flat = design.main
        self._has_one_clock = not any(domains(flat))
        # A module cannot tell by itself that its parent takes one of its outputs for a clock.
        frozen = (at for at in frozen_nodes(flat) if flat.graph.nodes[at].is_operator)
        self._pinned = {flat.graph.place(at) for at in frozen} | {o.place for o in options.kept}
        self._flat: dict[Hashable, Entity | None] = {}
        self._outcomes: dict[Hashable, Outcome] = {}
        self._plans: dict[Hashable, list[Change]] = {}
        self.notes: dict[str, None] = {}

    def plan(self, instance: ModuleInstance) -> list[Change]:
        """The changes that pay in an instance and under it, once for each instance changed."""
        if instance.variant not in self._plans:
            self._plans[instance.variant] = self._plan(instance)
        return self._plans[instance.variant]

    def optimized(self, change: Change) -> Outcome:
        """The module of a change, optimized and checked as the options ask."""
        return self._optimize(change.instance, change.inlined, self._options.check)

    def _plan(self, instance: ModuleInstance) -> list[Change]:
        everything = frozenset(instance.walk()) - {instance}
        if self._flat_entity(instance) is None:
            return [change for child in instance.children for change in self.plan(child)]
        flat = self._optimize(instance, everything, "off" if everything else self._options.check)
        if flat.result.schedule:  # one controller steps all the state
            return [Change(instance, everything, _saving(flat))]
        if flat.result.is_unchanged:
            return []
        reached = self._reached(instance, flat)
        steering = {each for each in everything if not self._has_state(each)}
        best: list[Change] = []
        choices = frozenset[ModuleInstance](), reached, reached | steering, everything
        for number, inlined in enumerate(dict.fromkeys(self._closed(instance, c) for c in choices)):
            margin = _MIN_SAVING * flat.result.before.area * bool(number)
            if _total(best) + margin >= _saving(flat):
                break
            boxes = (box for box in _boxes(instance, inlined) if box in reached)
            changes = [change for box in boxes for change in self.plan(box)]
            changes += self._own_change(instance, inlined, _saving(flat))
            if _total(changes) > _total(best) + margin:
                best = changes
        if not best:
            text = f"what {instance.module} could share saves too little to write it anew"
            self.notes[text] = None
        return best

    def _own_change(
        self, instance: ModuleInstance, inlined: frozenset[ModuleInstance], most: float
    ) -> list[Change]:
        """The change to an instance's own module, if it pays.

        It saves at most what the flat result does, which sees the constants that boxes hide.
        """
        try:
            outcome = self._optimize(instance, inlined, "off")
        except InputError:  # some instance that stays a box has to be seen into
            return []
        saving, logic = min(_saving(outcome), most), outcome.entities[0].cleaned.estimate.area
        return [Change(instance, inlined, saving)] if saving > _MIN_SAVING * logic else []

    def _reached(self, instance: ModuleInstance, flat: Outcome) -> frozenset[ModuleInstance]:
        """The instances that hold an operator which the flat result changed, and those above."""
        below = frozenset(instance.walk()) - {instance}
        places = {member.place for fold in flat.result.folds for member in fold.members}
        places |= {origin.place for each in flat.entities for origin in each.log.rewrites if origin}
        modules = {each.module: each for each in instance.walk()}
        holders = set[str]()
        for place in filter(None, places):
            found = {name for name, each in modules.items() if self._tree.holds(each, place)}
            holders |= found or modules.keys()  # a function in a package may be called anywhere
        if not places or flat.result.registers:
            return below
        return frozenset(e for e in below if any(inner.module in holders for inner in e.walk()))

    def _closed(
        self, parent: ModuleInstance, wanted: frozenset[ModuleInstance]
    ) -> frozenset[ModuleInstance]:
        """The instances to inline: those that are wanted, and those that cannot stay boxes."""
        found = set()
        for child in parent.children:
            if child in wanted or not self._can_be_a_box(child):
                found |= {child, *self._closed(child, wanted)}
        return frozenset(found)

    def _can_be_a_box(self, instance: ModuleInstance) -> bool:
        try:
            self._tree.require_box(instance)
        except InputError:
            return False
        return self._flat_entity(instance) is not None

    def _has_state(self, instance: ModuleInstance) -> bool:
        entity = self._flat_entity(instance)
        return entity is None or any(entity.each(Register)) or any(entity.each(Memory))

    def _flat_entity(self, instance: ModuleInstance) -> Entity | None:
        """An instance with all under it inlined. None if it cannot be read without its parent."""
        if self._tree.is_entangled(instance):
            return None
        if instance.variant not in self._flat:
            try:
                with self._timer("read"):
                    is_top = instance is self._tree.top
                    entity = self._design.main if is_top else self._tree.read(instance)[0]
                self._flat[instance.variant] = entity
            except InputError:
                self._flat[instance.variant] = None
        return self._flat[instance.variant]

    def _optimize(
        self, instance: ModuleInstance, inlined: frozenset[ModuleInstance], check: str
    ) -> Outcome:
        for done in (self._options.check, check):
            if (instance, inlined, done) in self._outcomes:
                return self._outcomes[instance, inlined, done]
        entity = self._entity(instance, inlined)
        pinned = (o for o in entity.graph.origins if o and o.place and o.place in self._pinned)
        options = replace(self._options, check=check, kept=frozenset(pinned) | self._options.kept)
        if instance is not self._tree.top:
            options = options.for_a_part()
        design = Design(
            entity.name, (entity,), entity.name, path=entity.place and entity.place.path
        )
        outcome = run_flat(design, options, timer=self._timer)
        _logger.info(
            "%s, with %d instances inlined: %d folds save %.0f of %.0f",
            *(entity.name, len(inlined), len(outcome.result.folds)),
            *(_saving(outcome), outcome.result.before.area),
        )
        self._outcomes[instance, inlined, check] = outcome
        return outcome

    def _entity(self, instance: ModuleInstance, inlined: frozenset[ModuleInstance]) -> Entity:
        """An instance as an entity, whose boxes know the paths and the clocks inside them."""
        boxed = list(_boxes(instance, inlined))
        if not boxed and (flat := self._flat_entity(instance)):
            return flat
        with self._timer("read"):
            entity, by_name = self._tree.read(instance, boxed)
        elements = (
            self._seen_into(each, by_name[each.name])
            if isinstance(each, Instance) and each.name in by_name
            else each
            for each in entity.elements
        )
        return replace(entity, elements=tuple(elements))

    def _seen_into(self, box: Instance, instance: ModuleInstance) -> Instance:
        inside = self._flat_entity(instance)
        assert inside
        behind, connected = inputs_behind(inside), {name for name, _, _ in box.ports}
        through = (
            (start, pin.name)
            for pin, starts in behind.items()
            if pin.kind == "output" and pin.name in connected
            for start in sorted(starts & connected)
        )
        clocks = (name for sink in inside.sinks if sink.frozen for name in behind[sink.pin])
        return replace(
            box,
            may_take_clocks=not self._has_one_clock,
            clock_ports=frozenset(clocks),
            through=tuple(through),
        )


def _boxes(parent: ModuleInstance, inlined: frozenset[ModuleInstance]) -> Iterator[ModuleInstance]:
    """The instances that stay instances when these are inlined."""
    for child in parent.children:
        yield from _boxes(child, inlined) if child in inlined else (child,)


def _saving(outcome: Outcome) -> float:
    """What the folds of a result were priced at, or else what it saves as a whole.

    The whole also counts selects that came out simpler, and synthesis seldom confirms that.
    """
    if outcome.result.folds and not (outcome.result.schedule or outcome.result.registers):
        return sum(fold.saving for each in outcome.entities for fold in each.log.folds.values())
    return outcome.result.before.area - outcome.result.after.area


def _total(changes: list[Change]) -> float:
    return sum(change.saving for change in changes)
