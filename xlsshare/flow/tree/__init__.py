"""Optimizes a Verilog design module by module, so that it can be written back as a tree.

Each changed module is proved alone, for any inputs, so it is right in any parent. What a parent
can still spoil shows in the whole tree, which is read back flat: a loop, a path between clocks, a
missed bound, or a saving that its constants would have made anyway.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from xlsshare.errors import InputError
from xlsshare.flow.flat import run_flat
from xlsshare.flow.options import Bound, Options
from xlsshare.flow.tree.planning import Change, Planner
from xlsshare.flow.tree.rewriting import NewModule, files_with, new_module, read_back
from xlsshare.flow.tree.sources import for_a_tree
from xlsshare.ir.boundary import Latch
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.source import SourceFiles
from xlsshare.proof.kernel.structure import count_crossings
from xlsshare.readers.verilog.modules import InstanceTree
from xlsshare.report.results import Outcome
from xlsshare.support.timer import Timer
from xlsshare.transforms.remarks import Fold

_VERDICTS = ("unchecked", "tested", "proved")


def run_tree(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize a design, and give its result the files of the tree."""
    design, timer = for_a_tree(design), timer or Timer()
    source = design.source
    assert source
    plain = replace(options, interval=None, max_units={}) if fold else options
    original = run_flat(design, plain, fold=False, timer=timer)
    whole = _Whole(source, original, options, timer)
    if fold:
        if options.bound:  # a module may slow down by as much as the whole design may
            delay = original.result.before.delay
            ratio = options.bound.picoseconds(delay) / delay if delay else 1
            options = replace(options, bound=Bound(ratio, is_ratio=True))
        with timer("read"):
            tree = InstanceTree(source)
        planner = Planner(design, tree, options, timer)
        changes = _one_for_each_module(planner.plan(tree.top), whole.notes)
        modules = list(_written(tree, planner, changes, whole.notes))
        whole.add(modules)
        if not whole.modules:
            whole.notes += list(planner.notes)[-1:]
    return whole.outcome()


def _one_for_each_module(changes: list[Change], notes: list[str]) -> list[Change]:
    """For each module, the change that saves most over all its instances. The best comes first."""
    savings: defaultdict[Hashable, float] = defaultdict(float)
    for change in changes:
        savings[change.instance.variant] += change.saving
    chosen: dict[str, Change] = {}
    for change in sorted(changes, key=lambda change: -savings[change.instance.variant]):
        own = change.instance
        if chosen.setdefault(own.module, change).instance.variant != own.variant:
            text = f"{own.path} keeps the original logic: {own.module} serves other parameters"
            notes += [text] * (text not in notes)
    return list(chosen.values())


def _written(
    tree: InstanceTree, planner: Planner, changes: list[Change], notes: list[str]
) -> Iterator[NewModule]:
    for change in changes:
        outcome = planner.optimized(change)
        if outcome.result.is_unchanged:  # nothing of it proved
            notes += outcome.result.notes
            continue
        try:
            yield new_module(tree, change.instance, outcome)
        except InputError as error:
            notes.append(_left_as_it_was(change.instance.module, outcome, error))


def _left_as_it_was(module: str, outcome: Outcome, error: InputError) -> str:
    """Word the note on a module that stays. Raises if it was to get the ports for stepping."""
    if outcome.result.schedule:
        raise InputError(f"the stepped {module} cannot be written as a tree: {error.cause}")
    return f"{module} is left as it was: {error.cause}"


class _Whole:
    """The tree with the modules that have been taken so far, and its estimate."""

    def __init__(
        self, source: SourceFiles, original: Outcome, options: Options, timer: Timer
    ) -> None:
        self._source, self._original, self._options, self._timer = source, original, options, timer
        self._latest = original
        self.modules: list[NewModule] = []
        self.notes: list[str] = []

    def add(self, modules: list[NewModule]) -> None:
        """Take these modules together if the tree is better with them, or else by halves."""
        if not modules:
            return
        try:
            self._latest = self._with([*self.modules, *modules])
            self.modules += modules
        except InputError as error:
            if len(modules) == 1:
                (module,) = modules
                self.notes.append(_left_as_it_was(module.instance.module, module.outcome, error))
                return
            self.add(modules[: len(modules) // 2])
            self.add(modules[len(modules) // 2 :])

    def _with(self, modules: list[NewModule]) -> Outcome:
        """The estimate of the tree with these modules. Raises InputError if it is no better."""
        with self._timer("write"):
            is_checked = self._options.check != "off"
            design, coverage = read_back(self._source, modules, is_checked=is_checked)
        plain = replace(self._options.for_a_part(), bound=None, check="off", dump=None)
        found = run_flat(design, plain, fold=False, timer=self._timer)
        before, after = self._original.result, found.result.before
        is_stepped = any(module.outcome.result.schedule for module in modules)
        if _crossings(design.main) > _crossings(before.design.main):
            raise InputError("it would open a path from one clock domain to another")
        if after.area >= self._latest.result.before.area and not is_stepped:
            raise InputError("the whole design does not shrink")
        if before.bound and after.delay > max(before.bound, before.before.delay) and not is_stepped:
            raise InputError("the whole design would miss the bound")
        return found._replace(result=replace(found.result, design=design, read_back=coverage))

    def outcome(self) -> Outcome:
        """The result for the whole design, with the folds and the verdicts of its modules."""
        original = self._original.result
        notes = (*original.notes, *self.notes)
        if not self.modules:
            design = replace(original.design, tree=files_with(self._source, []))
            result = replace(original, design=design, notes=notes, modules=())
            return Outcome(result, self._original.entities)
        results = [module.outcome.result for module in self.modules]
        top = next((m.outcome.result for m in self.modules if not m.instance.path), None)
        flat = replace(
            self._latest.result.design,
            path=original.design.path,
            source=self._source,
            inputs=original.design.inputs,
            notes=original.design.notes,
            as_read=(),
        )
        result = replace(
            top or replace(original, assumptions=(), start=None),
            design=flat,
            folds=tuple(fold for module in self.modules for fold in _folds(module)),
            verdict=min((each.verdict for each in results), key=_VERDICTS.index),
            before=original.before,
            after=self._latest.result.before,
            bound=original.bound,
            notes=(*notes, *(note for each in results for note in each.notes)),
            lemmas=tuple(dict.fromkeys(lemma for each in results for lemma in each.lemmas)),
            is_unchanged=False,
            read_back=self._latest.result.read_back,
            changes=tuple(change for each in results for change in each.changes),
            obligations=sum(each.obligations for each in results),
            modules=tuple(module.instance.module for module in self.modules),
        )
        return Outcome(result, [each for m in self.modules for each in m.outcome.entities])


def _crossings(entity: Entity) -> int:
    """The pairs of clocks with a path between them. A latch's enable is written in another form."""
    kept = tuple(each for each in entity.elements if not isinstance(each, Latch))
    return count_crossings(replace(entity, elements=kept))


def _folds(module: NewModule) -> Iterator[Fold]:
    """The folds of a module, under names that say which module they are in."""
    prefix = f"{module.instance.module}." if module.instance.path else ""
    return (replace(fold, name=prefix + fold.name) for fold in module.outcome.result.folds)
