"""Tries each form and each number of phases, and keeps the hardware with the least estimate."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.scheduling.adapters import Adapted, adapted
from xlsshare.scheduling.binding import bound
from xlsshare.scheduling.boundary import Hardware, hardware
from xlsshare.scheduling.clocking import Clocked
from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.estimate import SteppedEstimate, estimate_of
from xlsshare.scheduling.forms import forms
from xlsshare.scheduling.improvement import improve
from xlsshare.scheduling.phases import excess_units, first_guesses, reachable_delay_limit
from xlsshare.scheduling.problem import Problem, Schedule
from xlsshare.scheduling.resets import DuringReset
from xlsshare.scheduling.solver import WINDOW, solve
from xlsshare.scheduling.tasks import tasks_of
from xlsshare.scheduling.verifier import verify_schedule
from xlsshare.support.workers import Workers
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_ALWAYS_TRIED = 8  # every number of phases up to this; above it, only the likely ones
_TASKS_BOUND = 600  # over all first guesses of one problem, so a large one gets a single guess
_MAX_GUESSES = 4
_BEAM_PER_WINDOW = 2  # the effort's beam also says how many windows the solver gets

_logger = logging.getLogger(__name__)


class Rank(NamedTuple):
    """What candidates are compared by, in this order."""

    excess_units: int
    excess_delay: float
    area: float


class Choice(NamedTuple):
    """A schedule, with enough to make its problem again. It is small, so a worker can send it."""

    rank: Rank
    phases: int
    form: int
    schedule: Schedule
    is_exact: bool = False


class Built(NamedTuple):
    """A schedule as hardware."""

    log: TransformLog  # up to the logic that was scheduled, before its adapters
    datapath: Datapath
    adapted: Adapted
    hardware: Hardware
    estimate: SteppedEstimate


class Search:
    """Schedules one entity. `log` ends in its logic while the reset is off."""

    def __init__(
        self,
        original: Clocked,
        reset: DuringReset,
        log: TransformLog,
        context: PassContext,
        unit_limits: Mapping[str, int],
    ) -> None:
        self._original, self._reset, self._log, self._context = original, reset, log, context
        self._unit_limits = unit_limits
        graph = original.entity.graph
        frozen = (graph.sinks[sink.pin] for sink in original.entity.sinks if sink.frozen)
        # A reset may come in mid-step, so it must neither read nor leave what was written early.
        read = {graph.nodes[at].pin for at in fan_in(graph.nodes, frozen)} | {*reset.logic.sources}
        self._may_write_early: set[Pin] = reset.constants.keys() - read

    def best(self, interval: int) -> Choice:
        """The best schedule of at most `interval` phases.

        What is tried for each number of phases does not depend on the interval. So a longer
        interval has all the candidates of a shorter one, and is never larger.
        """
        most, *others = self._phase_counts(interval)
        first = self.with_phases(most)
        assert first
        to_beat = inf if any(first.rank[:2]) else first.rank.area
        attempt = partial(self.with_phases, to_beat=to_beat)
        found = Workers(self._context.jobs).map(attempt, others, "scheduling")
        return min(filter(None, [first, *found]), key=lambda choice: choice[:2])

    def _phase_counts(self, interval: int) -> list[int]:
        """The numbers of phases to try, the largest first.

        The likely ones are round numbers, and those that divide the work evenly.
        """
        problem = self._problem(self._log, 1)
        shapes = [task.shape for task in problem.tasks if task.shape]
        sizes = {max(shape.operands) for shape in shapes if shape.op in PRODUCTS | DIVISIONS}
        counts = [len(areas) for areas in problem.areas_by_type.values()][:2]
        useful = max(1, len(shapes) * max(sizes, default=1))
        is_limited = self._unit_limits or self._context.delay_limit is not None
        return [
            phases
            for phases in range(min(interval, useful), 0, -1)
            if phases <= _ALWAYS_TRIED
            or phases // (phases & -phases) in (1, 3)
            or any(count % phases == 0 for count in (*counts, *sizes))
            or (is_limited and phases == min(interval, useful))
        ]

    def with_phases(
        self, phases: int, to_beat: float = inf, *, must_fit: bool = False
    ) -> Choice | None:
        """The best schedule found of this many phases. None if none can be below `to_beat`.

        If it `must_fit` the limits on units, a large problem needs a first guess that does.
        """
        found = []
        for form, log in enumerate(forms(self._log, self._context, phases)):
            problem = self._problem(log, phases)
            if problem.least_area > to_beat:
                continue
            tries = max(1, min(_MAX_GUESSES, _TASKS_BOUND // max(1, len(problem.tasks))))
            guesses = first_guesses(problem)[:tries]
            if must_fit and len(problem.tasks) > WINDOW and excess_units(problem, guesses[0]):
                continue
            for guess in guesses:
                datapath = bound(problem, guess)
                improve(datapath)
                found.append((self._choice(log, form, datapath), log, datapath))
        if not found:
            return None
        choice, log, datapath = min(found, key=lambda each: each[0].rank)
        windows = self._context.effort.beam // _BEAM_PER_WINDOW
        is_exact = phases == 1 or solve(datapath, windows)
        if datapath.slots != choice.schedule:
            improve(datapath)
            solved = self._choice(log, choice.form, datapath)
            choice = min(choice, solved, key=lambda each: each.rank)
        return choice._replace(is_exact=is_exact)

    def built(self, choice: Choice, interval: int) -> Built:
        log = list(forms(self._log, self._context, choice.phases))[choice.form]
        return self._build(
            log, Datapath(self._problem(log, choice.phases), choice.schedule), interval
        )

    def _problem(self, log: TransformLog, phases: int) -> Problem:
        context = self._context
        tasks = tasks_of(log.entity, context, self._may_write_early)
        problem = Problem(tasks, phases, context.model, context.delay_limit, self._unit_limits)
        return replace(problem, delay_limit=reachable_delay_limit(problem))

    def _build(self, log: TransformLog, datapath: Datapath, interval: int) -> Built:
        verify_schedule(datapath.problem, datapath.slots)
        with_adapters = adapted(log.entity.graph, datapath)
        built = hardware(self._original, self._reset, datapath, with_adapters, interval)
        estimate = estimate_of(self._original.entity, built, self._context.model)
        return Built(log, datapath, with_adapters, built, estimate)

    def _choice(self, log: TransformLog, form: int, datapath: Datapath) -> Choice:
        """Build a schedule, and rank it by the estimate of what was built."""
        phases, limit = datapath.problem.phases, self._context.delay_limit
        estimate = self._build(log, datapath, max(2, phases)).estimate
        excess = sum(max(0, estimate.units[kind] - n) for kind, n in self._unit_limits.items())
        late = 0.0 if limit is None else max(0.0, estimate.delay - limit)
        _logger.info(
            "%s: %d phases, form %d: area %.0f, delay %.0f",
            *(log.entity.name, phases, form, estimate.area, estimate.delay),
        )
        return Choice(Rank(excess, late, estimate.area), phases, form, list(datapath.slots))
