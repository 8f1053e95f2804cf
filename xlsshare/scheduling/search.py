"""Tries each form and each number of phases, and keeps the hardware with the least estimate."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

from xlsshare.ir.clocks import asynchronous_registers
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.ir.state import state_variables
from xlsshare.scheduling.adapters import Adapted, adapted
from xlsshare.scheduling.binding import bind
from xlsshare.scheduling.boundary import Assembly, Hardware
from xlsshare.scheduling.clocking import Clocked
from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.estimate import SteppedEstimate, estimate_of
from xlsshare.scheduling.forms import forms
from xlsshare.scheduling.improvement import improve
from xlsshare.scheduling.phases import Phases, Promise, first_guesses, reachable_delay_limit
from xlsshare.scheduling.problem import DSP, Problem, Schedule, Task
from xlsshare.scheduling.resets import DuringReset
from xlsshare.scheduling.solver import WINDOW, solve
from xlsshare.scheduling.tasks import tasks_of
from xlsshare.scheduling.verifier import verify_schedule
from xlsshare.support.words import counted
from xlsshare.support.workers import Workers
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_logger = logging.getLogger(__name__)
_AT_ONCE = 2  # numbers of phases that are tried side by side, on any number of cores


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


class _Guess(NamedTuple):
    """The phases from which a schedule of one form starts."""

    promise: Promise
    form: int
    phases: Phases
    log: TransformLog
    problem: Problem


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
        fixed_area: float,
    ) -> None:
        """Prepare the search. Estimates leave out the original's `fixed_area`."""
        self._original, self._reset, self._log, self._context = original, reset, log, context
        self._unit_limits, self._effort = unit_limits, context.effort
        self._known_guesses: dict[int, list[_Guess]] = {}
        self._known_tasks: list[tuple[Graph, list[Task]]] = []
        # A reset may come in mid-step, so it must neither read nor leave what was written early.
        self._may_write_early: set[Pin] = reset.constants.keys() - reset.logic.sources.keys()
        if original.is_asynchronous:  # it may end a step with no clock edge
            registers = asynchronous_registers(original.entity)
            self._may_write_early &= {register.pin("q") for register in registers}
        variables = state_variables(original.entity)
        self._may_move = frozenset(
            pin
            for pin in self._may_write_early
            if original.surroundings.interleaves and variables[pin].writes[0].enable is None
        )
        self._fixed_area, self._late = fixed_area, original.surroundings.late

    def best(self, interval: int, rival: float = inf) -> Choice:
        """Return the best schedule that is found of at most `interval` phases.

        Fewer and fewer phases are tried, until they give clearly more area. The search ends at once
        if the first result is far from the area of a `rival`.
        """
        promising, so_far = [], None
        for phases in self._phase_counts(interval):
            promise = self._guesses(phases)[0].promise
            if so_far is None or promise.is_near(so_far, self._effort.phase_margin):
                promising.append(phases)
            so_far = min(promise, so_far or promise)
        first = self.with_phases(promising.pop())
        assert first
        to_beat = inf if first.rank.excess_units or first.rank.excess_delay else first.rank.area
        if inf > to_beat > self._effort.rival_margin * (rival - self._fixed_area):
            return first
        attempt = partial(self.with_phases, to_beat=to_beat)
        found, workers = [first], Workers(self._context.jobs)
        while promising:
            tried, promising = promising[-_AT_ONCE:], promising[:-_AT_ONCE]
            jobs = [(counted(each, "phase"), partial(attempt, each)) for each in tried[::-1]]
            fewer = list(filter(None, workers.run(jobs, "scheduling")))
            found += fewer
            least = self._effort.rival_margin * min(each.rank.area for each in found)
            if to_beat < inf and all(each.rank.area > least for each in fewer):
                promising = [phases for phases in promising if phases == 1]
        return min(found, key=lambda each: (each.rank, each.phases))

    def may_fit(self, phases: int) -> bool:
        """Say whether a schedule of this many phases may keep within the limits on units."""
        guess = self._guesses(phases)[0]
        return not guess.promise.excess_units or len(guess.problem.tasks) <= WINDOW

    def most_phases(self) -> int:
        """Return a number of phases that lets a schedule fit the limits on units, if any does.

        It has a phase for each operator of the form that has the most.
        """
        graphs = (log.entity.graph for log in forms(self._log, self._context, 2, self._late))
        return max(sum(node.is_operator for node in graph.nodes) for graph in graphs)

    def _phase_counts(self, interval: int) -> list[int]:
        """List the numbers of phases to try, from 1 up.

        The likely ones are the most, round numbers, and those that divide the work evenly.
        """
        problem = self._problem(self._log, 1)
        shapes = [task.shape for task in problem.tasks if task.shape]
        sizes = {max(shape.operands) for shape in shapes if shape.op in PRODUCTS | DIVISIONS}
        counts = [len(areas) for areas in problem.areas_by_type.values()][:2]
        work = sum(bool(task.shape or task.bindings) for task in problem.tasks)
        most = min(interval, max(1, work * max(sizes, default=1)))
        is_small = work <= self._effort.tasks_bound
        return [
            phases
            for phases in range(1, most + 1)
            if (is_small and phases <= self._effort.phases_always_tried)
            or phases // (phases & -phases) in (1, 3)  # a power of two, or three times one
            or any(count % phases == 0 for count in (*counts, *sizes))
            or phases == most
        ]

    def _guesses(self, phases: int) -> list[_Guess]:
        """Return the few assignments of tasks to phases that are worth giving units.

        The best guess of each form comes first, so that every form gets its chance.
        """
        if phases not in self._known_guesses:
            best, others = [], []
            for form, log in enumerate(forms(self._log, self._context, phases, self._late)):
                problem = self._problem(log, phases)
                ranked = sorted(first_guesses(problem).items(), key=lambda item: item[1])
                first, *rest = (_Guess(p, form, each, log, problem) for each, p in ranked)
                best.append(first)
                others += rest
            guesses = [
                g
                for some in (best, others)
                for g in sorted(some, key=lambda g: (g.promise, g.form))
            ]
            effort, least = self._effort, guesses[0].promise
            tries = max(1, min(effort.guesses, effort.tasks_bound // max(1, len(problem.tasks))))
            near = [g for g in guesses if g.promise.is_near(least, effort.guess_margin)][:tries]
            # Products that fit a block each may not fit one together. Those of the last form do.
            finest = best[-1]
            is_fallback = DSP in self._unit_limits and not finest.promise.excess_units
            if is_fallback and all(each is not finest for each in near):
                near.append(finest)
            self._known_guesses[phases] = near
        return self._known_guesses[phases]

    def with_phases(self, phases: int, to_beat: float = inf) -> Choice | None:
        """Return the best schedule of this many phases, or None if none can beat `to_beat`.

        Each guess is bound to units and improved by single moves. CP-SAT then refines the best.
        """
        found, least = [], inf
        for _, form, guess, log, problem in self._guesses(phases):
            if problem.least_area <= to_beat:
                datapath = bind(problem, guess)
                least = min(least, datapath.cost())
                if datapath.cost() > self._effort.binding_margin * least:
                    continue
                improve(datapath)
                found.append((self._choice(log, form, datapath), log, datapath))
        if not found:
            return None
        choice, log, datapath = min(found, key=lambda each: each[0].rank)
        if choice.rank.area > self._effort.binding_margin * to_beat:
            return None  # too far off to be worth the solver's time
        is_exact = phases == 1 or solve(datapath, self._effort.windows)
        if datapath.slots != choice.schedule:
            improve(datapath)
            solved = self._choice(log, choice.form, datapath)
            choice = min(choice, solved, key=lambda each: each.rank)
        return choice._replace(is_exact=is_exact)

    def built(self, choice: Choice, interval: int) -> Built:
        guess = next(g for g in self._guesses(choice.phases) if g.form == choice.form)
        return self._build(guess.log, Datapath(guess.problem, choice.schedule), interval)

    def _problem(self, log: TransformLog, phases: int) -> Problem:
        """Make the scheduling problem for one form of the logic."""
        context, graph = self._context, log.entity.graph
        tasks = next((tasks for known, tasks in self._known_tasks if known == graph), None)
        if tasks is None:  # most forms are the same for many numbers of phases
            tasks = tasks_of(log.entity, context, self._may_write_early, self._late)
            self._known_tasks.append((graph, tasks))
        problem = Problem(
            tasks, phases, context.model, context.delay_limit, self._unit_limits, self._may_move
        )
        return replace(problem, delay_limit=reachable_delay_limit(problem))

    def _build(self, log: TransformLog, datapath: Datapath, interval: int) -> Built:
        verify_schedule(datapath.problem, datapath.slots)
        with_adapters = adapted(log.entity.graph, datapath)
        built = Assembly(self._original, self._reset, datapath, with_adapters, interval).finish()
        estimate = estimate_of(built, self._context.model, self._fixed_area)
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
