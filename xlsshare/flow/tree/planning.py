"""Decides which modules to change, and which of their instances to inline.

Each module is optimized alone. Only one that makes its children's operators exclusive is optimized
with them too. Each fold is then left to the deepest module that can find it, so that as much
hierarchy as possible stays.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.flow.options import Options
from xlsshare.flow.tree.assembly import cannot_be_stepped
from xlsshare.flow.tree.editing import MIN_SAVING
from xlsshare.flow.tree.exclusion import Potential, sampled
from xlsshare.flow.tree.modules import Inlined, Modules
from xlsshare.flow.tree.rewriting import NewModule
from xlsshare.flow.tree.trials import Survey, Trial, Trials
from xlsshare.readers.verilog.modules import ModuleInstance
from xlsshare.report.results import Result

_logger = logging.getLogger(__name__)


class Change(NamedTuple):
    """A module to edit, as one instance has it, with these instances under it inlined."""

    instance: ModuleInstance
    inlined: Inlined
    saving: float


class Planner:
    """Plans the changes to one design, from the surveys and the trials of its modules alone."""

    def __init__(
        self,
        modules: Modules,
        trials: Trials,
        options: Options,
        surveys: Mapping[int, Survey],
        alone: Mapping[int, Trial | InputError],
        areas: Counter[Place],
    ) -> None:
        """`areas` are those of the operators in the whole design, with its constants."""
        self._modules, self._trials, self._options = modules, trials, options
        self._surveys, self._areas = surveys, areas
        self._finished = {
            (instance, modules.least_inlined(instance)): alone[instance.variant]
            for instance in modules.readable()
            if instance.variant in alone
        }
        self._counts = Counter(each.variant for each in modules.tree.top.walk())
        self._plans: dict[int, list[Change]] = {}
        self.refusals: dict[str, InputError] = {}  # by module, why it stays though it could gain
        self.given_up: dict[str, None] = {}  # why some folds are not among the edits
        self.notes: dict[str, None] = {}  # why others do not gain

    def plan(self, instance: ModuleInstance) -> list[Change]:
        """List the changes that pay in an instance and under it, once for each instance changed."""
        if instance.variant not in self._plans:
            self._plans[instance.variant] = self._plan(self._modules.first_like(instance))
        return self._plans[instance.variant]

    def finished(self, instance: ModuleInstance, inlined: Inlined) -> Trial | InputError:
        """Give a module as it was optimized, checked and written, with these instances inlined."""
        if (instance, inlined) not in self._finished:
            self._finished[instance, inlined] = self._trials.finished(instance, inlined)
        return self._finished[instance, inlined]

    @property
    def results(self) -> list[Result]:
        """The result of each module that was optimized, whether it is changed or not."""
        return [e.outcome.result for e in self._finished.values() if isinstance(e, Trial)]

    def alone(self) -> Iterator[tuple[ModuleInstance, Trial]]:
        """Yield each module that was optimized with no more inlined than it needs."""
        for (instance, inlined), trial in self._finished.items():
            if isinstance(trial, Trial) and inlined == self._modules.least_inlined(instance):
                yield instance, trial

    def _plan(self, instance: ModuleInstance) -> list[Change]:
        modules = self._modules
        best = [change for child in instance.children for change in self.plan(child)]
        if not modules.is_readable(instance):
            return best
        everything = modules.closed(instance, set(instance.walk()))
        least = modules.least_inlined(instance)
        choices, most, margin = [least], None, 0.0
        if flat := self._flat_trial(instance, everything):
            if flat.outcome.result.schedule:  # one controller steps all the state
                return [self._stepped(instance, everything)]
            reached = self._reached(instance, flat)
            steering = {each for each in everything if not modules.has_state(each)}
            choices += (modules.closed(instance, each) for each in (reached, reached | steering))
            choices.append(everything)
            most, margin = flat.saving, MIN_SAVING * flat.outcome.result.before.area
        for inlined in dict.fromkeys(choices):
            needed = _total(best) + margin * (inlined != least)
            if inlined != least and most is not None and needed >= most:
                break
            changes = list(self._own_change(instance, inlined))
            trial = self.finished(instance, inlined)
            written = trial.written if changes and isinstance(trial, Trial) else None
            taken = written.patch.taken_over if isinstance(written, NewModule) else set()
            staying = (e for e in instance.children if e.symbol.hierarchicalPath not in taken)
            changes += (change for child in staying for change in self.plan(child))
            if _total(changes) > needed * (1 + MIN_SAVING * bool(inlined)):
                best = changes
        return best

    def _flat_trial(self, instance: ModuleInstance, everything: Inlined) -> Trial | None:
        """Optimize a module with all under it, if that may find more. It need not be proved."""
        modules = self._modules
        is_alone = everything == modules.least_inlined(instance)
        if instance is modules.tree.top and self._options.speaks_of_the_top:
            # What is known of the top may hold anywhere below. An error here is in the options.
            alone = self.finished(instance, everything) if is_alone else None
            return (
                alone if isinstance(alone, Trial) else self._trials.optimized(instance, everything)
            )
        if is_alone or not self._is_worth_inlining(instance):
            return None
        try:
            return self._trials.optimized(instance, everything)
        except InputError:
            return None

    def _stepped(self, top: ModuleInstance, everything: Inlined) -> Change:
        trial = self.finished(top, everything)
        error = trial if isinstance(trial, InputError) else trial.written
        if isinstance(error, InputError):
            raise cannot_be_stepped(top.module, error)
        return Change(top, everything, 0)

    def _is_worth_inlining(self, instance: ModuleInstance) -> bool:
        """Say whether a module and its children promise more together than apart."""
        survey = self._surveys[instance.variant]
        if survey.whole is None:
            return False
        extra = survey.whole.saving - self._apart(instance).saving
        for box in self._readable_boxes(instance):
            if instance.name_of(box) in survey.spare:
                extra += self._potential(box).behind_outputs
        _logger.info(
            "%s: inlining promises %.0f of %.0f", instance.module, extra, survey.whole.total
        )
        return extra > MIN_SAVING * survey.whole.total

    def _potential(self, instance: ModuleInstance) -> Potential:
        return self._surveys[instance.variant].whole or self._apart(instance)

    def _apart(self, instance: ModuleInstance) -> Potential:
        """Add up what a module and the sample of its children promise, each on its own."""
        instance = self._modules.first_like(instance)
        sample = set(sampled(instance))
        parts = [self._potential(box) for box in self._readable_boxes(instance) if box in sample]
        return Potential(*map(sum, zip(self._surveys[instance.variant].alone, *parts, strict=True)))

    def _readable_boxes(self, instance: ModuleInstance) -> Iterator[ModuleInstance]:
        modules = self._modules
        return filter(modules.is_readable, modules.boxes(instance, modules.least_inlined(instance)))

    def _own_change(self, instance: ModuleInstance, inlined: Inlined) -> Iterator[Change]:
        """Yield the change to an instance's own module, if it pays and can be written."""
        trial, name = self.finished(instance, inlined), instance.module
        if isinstance(trial, InputError):
            survey = self._surveys.get(instance.variant)
            if survey is None or survey.alone.saving > MIN_SAVING * survey.alone.total:
                self.refusals[name] = trial
            return
        self.given_up |= dict.fromkeys(trial.notes if not inlined or trial.written else ())
        saving = trial.saving * self._share_left(trial, self._counts[instance.variant])
        if isinstance(trial.written, InputError):
            self.refusals[name] = trial.written
        elif trial.written and saving > MIN_SAVING * trial.logic:
            yield Change(instance, inlined, saving)
        elif trial.saving:
            notes = self.given_up if trial.written and not inlined else self.notes
            notes[f"what {name} could share saves too little to edit it"] = None
        else:
            self.notes |= dict.fromkeys(trial.outcome.result.notes)

    def _share_left(self, trial: Trial, instances: int) -> float:
        """Estimate the share of a saving that the constants and open outputs of the parents leave.

        A fold saves in proportion to what is left of its members, but for the one with most left.
        """
        left = total = 0.0
        for fold in trial.outcome.result.folds:
            places = [member.place for member in fold.members]
            shares = sorted(
                min(1, self._areas[place] / (instances * trial.areas[place]))
                for place in places
                if place and trial.areas[place]
            )
            others = shares[:-1] or shares or [1]
            left += fold.saving * sum(others) / len(others)
            total += fold.saving
        return left / total if total > 0 else 1

    def _reached(self, instance: ModuleInstance, flat: Trial) -> Inlined:
        """Find the instances that hold an operator which the result changed, and those above."""
        below = frozenset(instance.walk()) - {instance}
        if not flat.changed or flat.outcome.result.registers:
            return below
        tree, modules = self._modules.tree, {each.module: each for each in instance.walk()}
        holders = set[str]()
        for place in flat.changed:
            found = {name for name, each in modules.items() if tree.holds(each, place)}
            holders |= found or modules.keys()  # a function in a package may be called anywhere
        return frozenset(e for e in below if any(inner.module in holders for inner in e.walk()))


def _total(changes: list[Change]) -> float:
    return sum(change.saving for change in changes)
