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
from xlsshare.flow.tree.exclusion import Potential, potential_of, sampled, spare_instances
from xlsshare.flow.tree.modules import Inlined, Modules
from xlsshare.flow.tree.rewriting import NewModule, new_module, require_replaceable
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.readers.verilog.modules import ModuleInstance
from xlsshare.report.results import Outcome
from xlsshare.support.deadline import ending_by
from xlsshare.support.timer import Timer
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.ladders import PageLadders
from xlsshare.transforms.canonicalize.rules import RULES, Level
from xlsshare.transforms.log import TransformLog

# A module is written anew only for this share of its logic, and an instance is inlined only for
# this share of its parent's. Less is within what synthesis varies by when the text changes.
MIN_SAVING = 0.02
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

    @property
    def pays(self) -> bool:
        return self.outcome.result.schedule is not None or self.saving > MIN_SAVING * self.logic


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
        """Optimize a module, and write it if that pays. Gives the error if it cannot be changed."""
        tree = self._modules.tree
        try:
            require_replaceable(tree, instance)
            trial = self.optimized(instance, inlined, self._options.check)
        except InputError as error:
            return error
        if trial.pays:
            try:
                return trial._replace(written=new_module(tree, instance, trial.outcome.result))
            except InputError as error:
                return trial._replace(written=error)
        return trial

    def optimized(self, instance: ModuleInstance, inlined: Inlined, check: str) -> Trial:
        """Optimize a module with these instances inlined. Raises InputError."""
        with self._timer("read"):
            entity = self._modules.entity(instance, inlined)
        options = replace(self._options_for(entity), check=check)
        if instance is not self._modules.tree.top:
            options = options.for_a_part()
        path = entity.place and entity.place.path
        with ending_by(options.deadline) as limit:
            result, entities = run_flat(
                Design(entity.name, (entity,), entity.name, path=path), options, timer=self._timer
            )
        # The whole saving also counts selects that came out simpler, and synthesis seldom confirms
        # that. So folds count by their prices.
        saving = result.before.area - result.after.area
        if result.folds and not (result.schedule or result.registers):
            saving = sum(fold.saving for each in entities for fold in each.log.folds.values())
        changed = {member.place for fold in result.folds for member in fold.members}
        changed |= {origin.place for each in entities for origin in each.log.rewrites if origin}
        _logger.info(
            "%s, with %d instances inlined: %d folds save %.0f of %.0f",
            *(entity.name, len(inlined), len(result.folds), saving, result.before.area),
        )
        result = replace(result, reached_time_limit=limit.was_reached)
        return Trial(
            Outcome(result, entities if options.keeps_graphs else []),
            0 if result.is_unchanged else saving,
            sum(each.cleaned.estimate.area for each in entities),
            sum((areas_by_place(each.cleaned) for each in entities), Counter()),
            frozenset(filter(None, changed)),
        )


def areas_by_place(analyses: Analyses) -> Counter[Place]:
    """Add up the areas of the operators that stood at each place in the source."""
    areas: Counter[Place] = Counter()
    for origin, cost in zip(analyses.graph.origins, analyses.estimate.costs, strict=False):
        if origin and origin.place:
            areas[origin.place] += round(cost.area)
    return areas
