"""The work on one module, which a worker can do: it is optimized, proved and written."""

import logging
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.errors import InputError, Place
from xlsshare.flow.entity import context_for
from xlsshare.flow.flat import run_flat
from xlsshare.flow.options import Options
from xlsshare.flow.tree.editing import MIN_SAVING, Editor
from xlsshare.flow.tree.exclusion import Potential, potential_of, sampled, spare_instances
from xlsshare.flow.tree.modules import Inlined, Modules
from xlsshare.flow.tree.rewriting import NewModule, require_replaceable
from xlsshare.flow.tree.stepped import stepped_top
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Origin
from xlsshare.patching.source import SourceModule, has_watched_signals
from xlsshare.proof.transformations import Join
from xlsshare.readers.verilog.modules import ModuleInstance
from xlsshare.report.results import Outcome
from xlsshare.support.deadline import ending_by
from xlsshare.support.timer import Timer
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.ladders import PageLadders
from xlsshare.transforms.canonicalize.rules import RULES, Level
from xlsshare.transforms.log import TransformLog

_QUICK_RULES = [rule for rule in RULES if rule.level != Level.SELECTS]
_logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    """A module as it was optimized. Its graphs are dropped, unless the options keep them."""

    outcome: Outcome
    saving: float
    logic: float  # the area that the saving is weighed against
    areas: Counter[Place]  # of the original's operators
    changed: frozenset[Place]  # where the operators stood that were folded or rewritten
    written: NewModule | InputError | None = None  # None if it was not written
    notes: tuple[str, ...] = ()  # on the folds that were given up for the edit


class Survey(NamedTuple):
    """What sharing promises in a module: with its children as boxes, and with them inlined."""

    alone: Potential
    whole: Potential | None  # None if they would not be inlined in any case
    spare: list[str]  # the boxes that could take turns with a like box


class Trials:
    """Surveys and optimizes the modules of a design. Operators at `pinned` places do not move."""

    def __init__(
        self, modules: Modules, options: Options, pinned: Collection[Place | None], timer: Timer
    ) -> None:
        self._modules, self._options, self._pinned, self._timer = modules, options, pinned, timer

    def survey(self, instance: ModuleInstance) -> Survey:
        """Guess what a module could save, with and without its children."""
        modules, mapper = self._modules, self._options.mapper
        least = modules.least_inlined(instance)
        analyses = self._analyses(modules.entity(instance, least))
        alone, whole = potential_of(analyses, mapper), None
        is_wrapper = len(instance.children) == 1 and not analyses.movable
        if (
            not is_wrapper
            and (inlined := modules.closed(instance, set(sampled(instance)))) != least
        ):
            with suppress(InputError):
                require_replaceable(modules.tree, instance)
                whole = potential_of(self._analyses(self._sample(instance, inlined)), mapper)
        return Survey(alone, whole, list(spare_instances(analyses)))

    def _sample(self, instance: ModuleInstance, inlined: Inlined) -> Entity:
        """Inline some instances for a guess. Raises InputError."""
        boxes = self._modules.entity(instance, self._modules.least_inlined(instance))
        if not any(box.carried or box.is_net for box in boxes.each(Instance)):
            with suppress(InputError):  # the bits of one port may feed each other
                return self._modules.pasted(instance, inlined)
        return self._modules.entity(instance, inlined)

    def _analyses(self, entity: Entity) -> Analyses:
        """Analyze an entity with its operators narrowed, and its masks turned into selects."""
        context = context_for(entity, self._options_for(entity).for_a_part(), self._timer)
        log = PageLadders().run(TransformLog(entity), context)
        return context.analyses(canonicalize(log, context, Level.IDIOMS, _QUICK_RULES))

    def _options_for(self, entity: Entity) -> Options:
        origins = entity.graph.origins
        pinned = frozenset(o for o in origins if o and o.place and o.place in self._pinned)
        return replace(self._options, kept=pinned | self._options.kept)

    def finished(self, instance: ModuleInstance, inlined: Inlined) -> Trial | InputError:
        """Optimize a module, and edit it if that pays. Gives the error if it cannot be changed."""
        tree, check = self._modules.tree, self._options.check
        try:
            require_replaceable(tree, instance)
            with self._timer("read"):
                entity = self._modules.entity(instance, inlined)
            # Tracing takes time, so it waits for a gain, unless it changes what may be shared.
            is_stepped = self._options_of(instance, entity).asks_for_a_schedule
            is_traced = not is_stepped and has_watched_signals(tree, instance)
            source = self._traced(instance, inlined) if is_traced else None
            entity = source.entity if source else entity
            outcome = self._outcome(instance, entity, frozenset(), check)
        except InputError as error:
            return error
        trial = self._trial(outcome, len(inlined))
        try:
            if outcome.result.schedule:
                stepped = stepped_top(tree, outcome.result, is_checked=check != "off")
                return trial._replace(written=stepped)
            if not _pays(outcome):
                return trial
            return self._edited(source or self._traced(instance, inlined), inlined, outcome)
        except InputError as error:
            return trial._replace(written=error)

    def _traced(self, instance: ModuleInstance, inlined: Inlined) -> SourceModule:
        modules = self._modules
        boxes = {instance.name_of(each) for each in modules.boxes(instance, inlined)}
        with self._timer("read"):
            source = SourceModule(modules.tree, instance, boxes)
        source.entity = modules.summarized(source.entity, instance, inlined)
        return source

    def _edited(self, source: SourceModule, inlined: Inlined, first: Outcome) -> Trial:
        """Edit a module. The `first` optimization serves, if its steps can be followed."""
        instance, (solved,) = source.instance, first.entities
        has_regions = any(isinstance(each, Join) for each in solved.log.transformations)

        def optimize(entity: Entity, kept: frozenset[Origin]) -> Outcome:
            if not kept and not has_regions and entity.graph == solved.context.original.graph:
                return first
            return self._outcome(instance, entity, kept, self._options.check, may_cut=False)

        editor = Editor(source, self._options_of(instance, source.entity), self._timer)
        outcome, written, notes = editor.edited(optimize, _pays)
        trial = self._trial(outcome, len(inlined))
        if written and outcome.result.after.area >= outcome.result.before.area:
            notes.append(f"{instance.module} is left as it was: its edited text is no smaller")
            written = None
        saving = trial.saving if written else 0
        return trial._replace(saving=saving, written=written, notes=tuple(notes))

    def optimized(self, instance: ModuleInstance, inlined: Inlined) -> Trial:
        """Optimize a module with these instances inlined, with no proof. Raises InputError."""
        with self._timer("read"):
            entity = self._modules.entity(instance, inlined)
        return self._trial(self._outcome(instance, entity, frozenset(), "off"), len(inlined))

    def _options_of(self, instance: ModuleInstance, entity: Entity) -> Options:
        options = self._options_for(entity)
        return options if instance is self._modules.tree.top else options.for_a_part()

    def _outcome(
        self,
        instance: ModuleInstance,
        entity: Entity,
        kept: frozenset[Origin],
        check: str,
        *,
        may_cut: bool = True,
    ) -> Outcome:
        options = self._options_of(instance, entity)
        options = replace(options, check=check, kept=options.kept | kept, may_cut=may_cut)
        design = Design(
            entity.name, (entity,), entity.name, path=entity.place and entity.place.path
        )
        with ending_by(options.deadline) as limit:
            result, entities = run_flat(design, options, timer=self._timer)
        return Outcome(replace(result, reached_time_limit=limit.was_reached), entities)

    def _trial(self, outcome: Outcome, inlined: int) -> Trial:
        result, entities = outcome
        changed = {member.place for fold in result.folds for member in fold.members}
        changed |= {origin.place for each in entities for origin in each.log.rewrites if origin}
        _logger.info(
            "%s, with %d instances inlined: %d folds save %.0f of %.0f",
            *(result.design.name, inlined, len(result.folds), _saving(outcome), result.before.area),
        )
        return Trial(
            Outcome(result, entities if self._options.keeps_graphs else []),
            _saving(outcome),
            sum(each.cleaned.estimate.area for each in entities),
            sum((areas_by_place(each.cleaned) for each in entities), Counter()),
            frozenset(filter(None, changed)),
        )


def _saving(outcome: Outcome) -> float:
    """Guess what an edit would save.

    The whole saving also counts selects that came out simpler, which an edit leaves to synthesis.
    So folds count by their prices.
    """
    result, entities = outcome
    if result.folds and not (result.schedule or result.registers):
        return sum(fold.saving for each in entities for fold in each.log.folds.values())
    is_changed = result.schedule or result.registers or any(each.log.rewrites for each in entities)
    return result.before.area - result.after.area if is_changed else 0


def _pays(outcome: Outcome) -> bool:
    return _saving(outcome) > MIN_SAVING * sum(e.cleaned.estimate.area for e in outcome.entities)


def areas_by_place(analyses: Analyses) -> Counter[Place]:
    """Add up the areas of the operators that stood at each place in the source."""
    areas: Counter[Place] = Counter()
    for origin, cost in zip(analyses.graph.origins, analyses.estimate.costs, strict=False):
        if origin and origin.place:
            areas[origin.place] += round(cost.area)
    return areas
