"""Estimates a whole tree, in which each module has the constants and the loads of its parents."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses, AnalysisManager
from xlsshare.errors import InputError, Place
from xlsshare.flow.flat import figures_of, run_flat
from xlsshare.flow.options import Options
from xlsshare.flow.tree.modules import Form, Summary, form_of, summary_of, with_summaries
from xlsshare.flow.tree.surroundings import Surroundings, surroundings_of
from xlsshare.flow.tree.trials import areas_by_place
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.lowering.hierarchy import inlined, without_dead_state
from xlsshare.ir.paths import dependencies, loops
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.readers.verilog.unread import design_of
from xlsshare.report.results import Outcome
from xlsshare.support.timer import Timer

_MIN_REPEATS = 4  # of a module whose logic is copied, and not read for each instance


class Whole(NamedTuple):
    """A tree with nothing folded. The `before` of its result has its figures."""

    outcome: Outcome
    areas: Counter[Place]  # of the operators
    surroundings: dict[str, Surroundings]  # of each subtree, by the name of its entity


def whole_of(
    tree: InstanceTree,
    options: Options,
    timer: Timer,
    known: Mapping[Form, Entity],
    design: Design | None = None,
) -> Whole:
    """Estimate a tree. Raises InputError.

    `known` has modules that need not be read again, and `design` the whole, if that has been read.
    """
    if copied := _Copier(tree, options, timer, known).whole():
        return copied
    subtrees = tree.subtrees()
    if design is None:
        with timer("read"):
            design = design_of(tree, [tree.read(top) for top, *_ in subtrees])
    outcome = run_flat(design, options, fold=False, timer=timer)
    counts = [0] * tree.is_unread(tree.top) + [len(alike) for alike in subtrees]
    instances = [each for each, n in zip(outcome.entities, counts, strict=True) for _ in range(n)]
    cleaned, timed = [e.cleaned for e in instances], [e.before for e in instances]
    surroundings = {
        entity.name: surroundings_of(entity, has_unread_parent=entity is not design.main)
        for entity in design.entities
    }
    return _whole(outcome, design, cleaned, timed, surroundings, options)


def _whole(
    outcome: Outcome,
    design: Design,
    cleaned: list[Analyses],
    timed: list[Analyses],
    surroundings: dict[str, Surroundings],
    options: Options,
) -> Whole:
    figures = figures_of(design, cleaned, timed)
    bound = options.bound and options.bound.picoseconds(figures.delay)
    result = replace(outcome.result, design=design, before=figures, after=figures, bound=bound)
    areas = sum(map(areas_by_place, cleaned), Counter[Place]())
    return Whole(Outcome(result, outcome.entities * options.keeps_graphs), areas, surroundings)


class _Copy(NamedTuple):
    """A module as synthesis would clean it up, with the modules under it copied in."""

    outcome: Outcome  # of the module, without the copies
    entity: Entity
    summary: Summary  # of the logic as it is written


class _Copier:
    """Reads and cleans up once each module that a design repeats, and copies its logic.

    The copies serve only for the estimate, since cleaning up is not proved.
    """

    def __init__(
        self, tree: InstanceTree, options: Options, timer: Timer, known: Mapping[Form, Entity]
    ) -> None:
        self._tree, self._options, self._timer, self._known = tree, options, timer, known
        self._counts = Counter(each.variant for each in tree.top.walk())
        self._copies: dict[int, _Copy] = {}

    def whole(self) -> Whole | None:
        """Estimate the design from copies. None if few would serve, or if they cannot tell all."""
        tree, options = self._tree, self._options
        repeated = sum(count for count in self._counts.values() if count >= _MIN_REPEATS)
        if not tree.source.is_for_a_tree or tree.unread or options.speaks_of_the_top:
            return None
        if 2 * repeated < self._counts.total():
            return None
        try:
            outcome, entity, _ = self._copy(tree.top)
        except InputError:
            return None
        entity = without_dead_state(entity)
        analyses = [AnalysisManager(options.model, ()).of(entity)]
        surroundings = {entity.name: surroundings_of(entity, has_unread_parent=False)}
        return _whole(outcome, design_of(tree, [entity]), analyses, analyses, surroundings, options)

    def _copy(self, instance: ModuleInstance) -> _Copy:
        """Raise InputError if only the flat design shows whether the module closes a loop."""
        if instance.variant in self._copies:
            return self._copies[instance.variant]
        boxes = list(self._repeated(instance))
        copies = {instance.name_of(box): self._copy(box) for box in boxes}
        entity = self._known.get(form_of(instance)) if boxes == instance.children else None
        with self._timer("read"):
            entity = entity or self._tree.read(instance, boxes)
        if any(box.name not in copies or box.carried for box in entity.each(Instance)):
            raise InputError("it has a black box, or shares a net with an instance")
        summaries = {name: copy.summary for name, copy in copies.items()}
        entity = with_summaries(entity, summaries, has_one_clock=True)
        if loops(dependencies(entity)):
            raise InputError("some bits of a port may feed others")
        design = Design(entity.name, (entity,), entity.name)
        outcome = run_flat(design, self._options, fold=False, timer=self._timer)
        cleaned = outcome.entities[0].cleaned.entity
        whole = inlined(cleaned, {name: copy.entity for name, copy in copies.items()})
        self._copies[instance.variant] = _Copy(outcome, whole, summary_of(entity))
        return self._copies[instance.variant]

    def _repeated(self, parent: ModuleInstance) -> Iterator[ModuleInstance]:
        """Yield the outermost instances under a parent that are copied."""
        for child in parent.children:
            is_repeated = self._counts[child.variant] >= _MIN_REPEATS
            if is_repeated and not self._tree.is_entangled(child):
                yield child
            else:
                yield from self._repeated(child)
