"""Writes an optimized module as an edit of its text, and proves the edited text."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsshare.equivalence.combinational import Comparison, compare_alike
from xlsshare.equivalence.read_back import Coverage
from xlsshare.errors import InputError
from xlsshare.flow.entity import context_for
from xlsshare.flow.flat import run_flat
from xlsshare.flow.options import Options
from xlsshare.flow.tree.rewriting import NewModule, files_with, read_back, shape_of
from xlsshare.flow.verify import compare_from_reset
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Origin, fan_in
from xlsshare.patching.patch import CannotEditError, Patch, Patcher
from xlsshare.patching.source import SourceModule
from xlsshare.proof.checker import BUDGET, Certificate, Checker
from xlsshare.report.results import Figures, Outcome
from xlsshare.support.timer import Timer
from xlsshare.support.words import listed
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.ladders import PageLadders
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Fold

# A module is changed only for this share of its logic, and an instance is inlined only for this
# share of its parent's. Less is within what synthesis varies by when the text changes.
MIN_SAVING = 0.02
_MUX_BITS_PER_LINE = 1.5  # what a line of a patch must save, in bits of a two-way multiplexer
_MIN_SHARE_FOR_ONE_TEXT = 0.75  # of the saving, if all iterations of a loop are to read alike
_MAX_ATTEMPTS = 6  # each gives up some folds, and optimizes the rest again
_BUDGET = 500_000  # the solver's steps, for one value of the edited text
_logger = logging.getLogger(__name__)

Optimize = Callable[[Entity, frozenset[Origin]], Outcome]  # these operators are to be kept


class Edited(NamedTuple):
    """An optimization whose `after` is of the edited text, and that text. None if nothing pays."""

    outcome: Outcome
    module: NewModule | None
    notes: list[str]


class Editor:
    """Edits one module. Raises InputError if it cannot be edited at all."""

    def __init__(self, source: SourceModule, options: Options, timer: Timer) -> None:
        self._source, self._options, self._timer = source, options, timer
        self._notes: list[str] = []

    def edited(self, optimize: Optimize, pays: Callable[[Outcome], bool]) -> Edited:
        """Optimize and edit, again without each fold whose edit fails or is too long."""
        kept = frozenset[Origin]()
        for _ in range(_MAX_ATTEMPTS):
            outcome = optimize(self._source.entity, kept)
            if not pays(outcome):
                return Edited(outcome, None, self._notes)
            try:
                with self._timer("write"):
                    return self._checked(outcome)
            except CannotEditError as error:
                if error.origins <= kept:
                    raise
                kept |= error.origins
                names = listed(sorted({origin.name for origin in error.origins}), 4)
                module = self._source.instance.module
                self._notes.append(f"{module}: {names} left as written: {error.cause}")
                _logger.info("%s", self._notes[-1])
        raise InputError("too many of its folds cannot be written as edits")

    def _checked(self, outcome: Outcome) -> Edited:
        """Make the patch and check it. A loop gets one text, if that proves and saves enough."""
        result, (entity,) = outcome
        conditions = [f"only while {each}" for each in result.assumptions]
        if result.start and not self._holds_in_every_state(entity.log):
            conditions.append(f"in the states that are reached from {result.start} on")
        with_rewrites = _saving_of_rewrites(outcome) > MIN_SAVING * entity.cleaned.estimate.area
        patcher = Patcher(self._source, entity.log, conditions, with_rewrites=with_rewrites)
        checked = partial(self._read_back, outcome, is_conditional=bool(conditions))
        patch = patcher.patch(may_guess=True)
        if not patch.is_a_guess:
            return checked(patch)
        try:
            short = checked(patch)
        except InputError:
            return checked(patcher.patch(may_guess=False))
        with suppress(InputError):
            exact = checked(patcher.patch(may_guess=False))
            if _saving(short) < _MIN_SHARE_FOR_ONE_TEXT * _saving(exact):
                return exact
        return short

    def _holds_in_every_state(self, log: TransformLog) -> bool:
        """Say whether a result of `sequential` can be proved without any fact about the state."""
        answer = Checker().certify(self._source.entity, log.transformations, log.entity)
        return isinstance(answer, Certificate) and answer.keeps_state

    def _read_back(self, outcome: Outcome, patch: Patch, *, is_conditional: bool) -> Edited:
        folds = list(outcome.entities[0].log.folds.values())
        self._require_proportion(patch, folds, _saving_of_rewrites(outcome))
        instance, tree = self._source.instance, self._source.tree
        module = NewModule(instance.module, instance.parameters, instance is tree.top, patch)
        with read_back(tree.source, files_with(tree.source, [module])) as written:
            twin = next(each for each in written.top.walk() if each.path == instance.path)
            try:
                edited = SourceModule(written, twin, self._source.boxes)
            except InputError as error:
                raise _blamed(folds, outcome, f"its edit cannot be read: {error.cause}") from None
            has_others = len({e.variant for e in tree.instances_of[instance.module]}) > 1
            module = module._replace(shape=shape_of(written, twin) if has_others else "")
        read = edited.entity
        for driven, cause in _no_longer_updated(self._source, edited):
            raise _blamed(_behind(driven, self._source.entity, folds), outcome, cause)
        # Even with the checks off: this is how an edit that does not fit its context is found.
        with self._timer("verify"):
            found = self._compared(outcome, read, is_conditional=is_conditional)
        if not found:
            _logger.info("%s: the edited text: %s", instance.module, found.detail)
            cause = "its edit is not proved to do the same"
            raise _blamed(_behind(found.signal, self._source.entity, folds), outcome, cause)
        if self._options.check != "off":
            module = module._replace(coverage=Coverage(len(read.graph.sinks), 0))
        return Edited(_as_edited(outcome, patch, self._figures(read)), module, self._notes)

    def _require_proportion(self, patch: Patch, folds: list[Fold], rest: float) -> None:
        """Raise CannotEditError for the pieces of a patch that save too little for their lines."""
        needed = _MUX_BITS_PER_LINE * self._options.model.area["arm"]
        weakest = set[Origin]()
        for operators, lines in patch.pieces:
            own = [each for each in folds if operators & _members(each)]
            shares = (len(operators & _members(e)) / len(_members(e)) * e.saving for e in own)
            copies = sum(each.operators == operators for each in patch.pieces)
            if (sum(shares) if own else rest) < needed * lines * copies:
                weakest |= _members(min(own, key=lambda each: each.saving)) if own else operators
        if weakest:
            raise CannotEditError("the edit would be out of proportion to its gain", weakest)

    def _compared(self, outcome: Outcome, read: Entity, *, is_conditional: bool) -> Comparison:
        """Compare the edited text with the result, which has its units, or else with the source."""
        result, options = outcome.result, self._options
        optimized = result.design.main
        source = replace(self._source.entity, assumptions=optimized.assumptions)
        found = Comparison("undecided")
        for wanted, edited in ((optimized, self._canonical(read)), (source, read)):
            try:
                found = compare_alike(wanted, edited, _BUDGET)
            except InputError as error:
                found = Comparison("different", error.cause)
            if not found and options.sequential and is_conditional:
                found = compare_from_reset(result.design, wanted, edited, options.reset, BUDGET)
            if found:
                break
        return found

    def _canonical(self, read: Entity) -> Entity:
        """Give the text that was not edited the form that it has in the result, with a proof."""
        context = context_for(read, self._plain_options(), self._timer)
        log = PageLadders().run(TransformLog(read), context)
        for level in (Level.WIDTHS, Level.IDIOMS, Level.NESTS):
            log = canonicalize(log, context, level)
        answer = Checker().certify(read, log.transformations, log.entity)
        return log.entity if isinstance(answer, Certificate) else read

    def _plain_options(self) -> Options:
        plain = replace(self._options.for_a_part(), bound=None, check="off", kept=frozenset())
        return replace(plain, dump=None, cache=None)

    def _figures(self, read: Entity) -> Figures:
        design = Design(read.name, (read,), read.name)
        return run_flat(design, self._plain_options(), fold=False, timer=self._timer).result.before


def _saving(edited: Edited) -> float:
    return edited.outcome.result.before.area - edited.outcome.result.after.area


def _saving_of_rewrites(outcome: Outcome) -> float:
    result, (entity,) = outcome
    return result.before.area - result.after.area - sum(e.saving for e in entity.log.folds.values())


def _members(fold: Fold) -> set[Origin]:
    return {member.origin for member in fold.members}


def _behind(signal: str | None, entity: Entity, folds: list[Fold]) -> list[Fold]:
    """List the folds that a sink depends on, or else all."""
    graph = entity.graph
    roots = [at for pin, at in graph.sinks.items() if signal in (str(pin), pin.name)]
    origins = {graph.origins[at] for at in fan_in(graph.nodes, roots)}
    return [each for each in folds if origins & _members(each)] or folds


def _no_longer_updated(source: SourceModule, edited: SourceModule) -> Iterator[tuple[str, str]]:
    """Yield each signal whose block only the replaced text woke, with what goes wrong."""
    for driven in sorted(edited.trace.never_updated() - source.trace.never_updated()):
        yield driven, f"a simulator would never run the block that assigns {driven}"
    before = source.trace.waiting_constants()
    for driven, reads in sorted(edited.trace.waiting_constants().items()):
        if before.get(driven) and reads.isdisjoint(before[driven]):
            yield driven, f"in a simulator, {driven} would be x for as long as the new wires are"
    for driven, missed in sorted(edited.trace.stale_reads() - source.trace.stale_reads()):
        yield driven, f"a simulator would no longer update {driven} when {missed} changes"


def _blamed(folds: Iterable[Fold], outcome: Outcome, cause: str) -> CannotEditError:
    """Blame the merged registers, or else the fold that saves least, or else the rewrites."""
    log = outcome.entities[0].log
    merged = [
        each.register.origin
        for name, each in log.registers.items()
        if each.physical not in (None, name)
    ]
    weakest = min(folds, key=lambda each: each.saving, default=None)
    return CannotEditError(cause, merged or (_members(weakest) if weakest else log.rewrites))


def _as_edited(outcome: Outcome, patch: Patch, after: Figures) -> Outcome:
    """Give a result the estimate of its text, and its folds the names of their wires."""
    result = outcome.result
    names = {origin.name: name for origin, name in patch.unit_names.items() if origin}
    claimed = sum(fold.saving for fold in result.folds)
    scale = min(1, max(0, result.before.area - after.area) / claimed) if claimed > 0 else 1
    folds = []
    for fold in result.folds:  # the units of a cone keep the names of its first copy
        known = fold.name, *(member.name for member in fold.members)
        own = (names[each] for each in known if each in names)
        folds.append(replace(fold, name=next(own, fold.name), saving=fold.saving * scale))
    return outcome._replace(result=replace(result, after=after, folds=tuple(folds)))
