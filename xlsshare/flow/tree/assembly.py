"""Puts new modules into a tree as long as the whole gets better, and sums up the result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from xlsshare.equivalence.read_back import Coverage
from xlsshare.errors import InputError
from xlsshare.flow.options import Options
from xlsshare.flow.tree.modules import Form
from xlsshare.flow.tree.rewriting import NewModule, check_other_parameters, files_with, read_back
from xlsshare.flow.tree.whole import Whole, whole_of
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.readers.verilog.modules import InstanceTree
from xlsshare.report.results import Outcome
from xlsshare.support.timer import Timer
from xlsshare.transforms.remarks import Fold

_VERDICTS = ("unchecked", "tested", "proved")


class Replacement(NamedTuple):
    """A new module, and the optimization that gave it."""

    module: NewModule
    outcome: Outcome


class Assembly:
    """The tree with the modules that have been taken so far, and its estimate."""

    def __init__(
        self,
        design: Design,
        tree: InstanceTree,
        original: Whole,
        known: Mapping[Form, Entity],
        options: Options,
        timer: Timer,
    ) -> None:
        """`known` has the logic of modules of the source, which need not be read again."""
        assert design.source
        self._tree, self._known = tree, known
        self._design, self._source, self._original = design, design.source, original
        self._options, self._timer = options, timer
        self._latest, self._whole = original.outcome
        self.replacements: list[Replacement] = []
        self.notes: list[str] = []

    def add(self, replacements: list[Replacement]) -> None:
        """Take these modules together if the tree is better with them, or else by halves."""
        if not replacements:
            return
        try:
            self._take([*self.replacements, *replacements])
        except InputError as error:
            if len(replacements) > 1:
                self.add(replacements[: len(replacements) // 2])
                self.add(replacements[len(replacements) // 2 :])
                return
            ((module, outcome),) = replacements
            if outcome.result.schedule:
                raise cannot_be_stepped(module.name, error) from None
            self.leave(module.name, error)

    def leave(self, module: str, error: InputError) -> None:
        self.notes.append(f"{module} is left as it was: {error.cause}")

    def _take(self, replacements: list[Replacement]) -> None:
        """Make the tree the one with these modules. Raises InputError if that is no better."""
        options, modules = self._options, [each.module for each in replacements]
        plain = replace(options.for_a_part(), bound=None, check="off", dump=None, cache=None)
        files, changed = files_with(self._source, modules), {each.name for each in modules}
        known = {form: each for form, each in self._known.items() if form[0] not in changed}
        with self._timer("write"), read_back(self._source, files) as written:
            check_other_parameters(self._tree, written, modules)
            whole = whole_of(written, plain, self._timer, known)
        original, result = self._original.outcome.result, whole.outcome.result
        for name, surroundings in whole.surroundings.items():
            if name not in self._original.surroundings:
                raise InputError("an unread module under it would have another path")
            if fault := self._original.surroundings[name].fault_of(surroundings):
                raise InputError(fault)
        if not any(each.outcome.result.schedule for each in replacements):
            if result.before.area >= self._latest.before.area:
                raise InputError("the whole design does not shrink")
            if original.bound and result.before.delay > max(original.bound, original.before.delay):
                raise InputError("the whole design would miss the bound")
        checked = [each.coverage for each in modules if each.coverage]
        coverage = Coverage.total(checked) if checked else None
        self._latest = replace(
            result, design=replace(result.design, tree=files), read_back=coverage
        )
        self.replacements, self._whole = replacements, whole.outcome.entities

    def outcome(self, *, reached_time_limit: bool = False, cached: int = 0) -> Outcome:
        """Give the result for the whole design, with the folds and the verdicts of its modules."""
        design, (original, entities) = self._design, self._original.outcome
        before = replace(original.before, fingerprint=fingerprint(design))
        original = replace(
            original,
            design=replace(design, tree=files_with(self._source, [])),
            before=before,
            after=before,
            notes=(*design.notes, *self.notes),
            seconds=self._timer.seconds,
            modules=(),
            unread=tuple({each.module: each for each in self._source.unread}.values()),
            reached_time_limit=reached_time_limit,
            cached=cached,
        )
        if not self.replacements:
            return Outcome(original, entities)
        results = [each.outcome.result for each in self.replacements]
        top = next((outcome.result for module, outcome in self.replacements if module.is_top), None)
        latest = self._latest.design
        result = replace(
            top or replace(original, assumptions=(), start=None),
            design=replace(design, entities=latest.entities, tree=latest.tree, as_read=()),
            folds=tuple(fold for each in self.replacements for fold in _folds(each)),
            verdict=min((each.verdict for each in results), key=_VERDICTS.index),
            before=before,
            after=self._latest.before,
            bound=original.bound,
            notes=(*original.notes, *(note for each in results for note in each.notes)),
            lemmas=tuple(dict.fromkeys(lemma for each in results for lemma in each.lemmas)),
            seconds=original.seconds,
            is_unchanged=False,
            read_back=self._latest.read_back,
            changes=tuple(change for each in results for change in each.changes),
            obligations=sum(each.obligations for each in results),
            cached=cached,
            modules=tuple(dict.fromkeys(each.module.name for each in self.replacements)),
            unread=original.unread,
            reached_time_limit=reached_time_limit,
        )
        edited = [entity for each in self.replacements for entity in each.outcome.entities]
        return Outcome(result, edited + self._whole)


def cannot_be_stepped(module: str, error: InputError) -> InputError:
    return InputError(f"the stepped {module} cannot be written as a tree: {error.cause}")


def _folds(replacement: Replacement) -> Iterator[Fold]:
    """Yield the folds of a module, under names that say which module they are in."""
    prefix = "" if replacement.module.is_top else f"{replacement.module.name}."
    return (replace(fold, name=prefix + fold.name) for fold in replacement.outcome.result.folds)
