"""Has CP-SAT choose phases, units and bindings together, for a window of tasks at a time.

The model minimizes the area of units, multiplexer inputs and register bits. Each unit has an
arrival time, which forbids loops and enforces the delay limit. A small problem is one window.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.problem import Slot
from xlsshare.solvers import cp_sat

WINDOW = 14  # tasks; with more, CP-SAT seldom improves on its hint within the budget
_MAX_UNITS = 4  # that a task may choose among, besides a new one
_MAX_BINDINGS = 2  # onto each
_REACH = 3  # phases by which a task may move
_BUDGET = 0.25  # for each window, in CP-SAT's deterministic time
_MAX_PRICE = 1e12  # at the working scale; beyond it, sums do not fit CP-SAT's 64 bits
_ARMS_PER_SOURCE = 1.4  # the first further source of a port costs two arms, and later ones one


def solve(datapath: Datapath, windows: int) -> bool:
    """Improve a schedule in place, by solving up to `windows` small sets of its tasks in turn.

    Returns whether one window held all tasks and was solved to optimality.
    """
    tasks, prices = datapath.tasks, datapath.problem.model
    if max(prices.register_bit, *prices.area.values(), *prices.delay.values()) > _MAX_PRICE:
        return False
    movable = [k for k, task in enumerate(tasks) if task.subject is not None]
    is_exact, covered = False, set[int]()
    seeds = (k for k in sorted(movable, key=lambda k: -tasks[k].area) if k not in covered)
    for seed, _ in zip(seeds, range(windows), strict=False):
        window = movable if len(movable) <= WINDOW else _window_around(datapath, seed)
        covered.update(window)
        if solved := _Model(datapath, window).solve():
            moves, is_optimal = solved
            datapath.attempt(moves)
            is_exact = is_optimal and len(window) == len(movable)
    return is_exact or not movable


def _window_around(datapath: Datapath, seed: int) -> list[int]:
    """Pick the tasks nearest to `seed`, along edges and shared units, the costliest first."""
    tasks, window, frontier = datapath.tasks, {seed}, {seed: 0}
    while frontier and len(window) < WINDOW:
        task = min(frontier, key=lambda k: (frontier[k], -tasks[k].area, k))
        window.add(task)
        distance, mates = frontier.pop(task), datapath.members[datapath.slots[task].unit]
        for other in (*mates, *tasks[task].reads, *datapath.problem.successors[task]):
            if other not in window and tasks[other].subject is not None:
                frontier.setdefault(other, distance + 1)
    return sorted(window)


class _Model:
    """The CP-SAT model of one window. The tasks around it stay where they are."""

    def __init__(self, datapath: Datapath, window: Sequence[int]) -> None:
        """Make the variables, constraints and objective for the tasks in `window`.

        `_users` lists the (task, binding, is chosen) that each unit may run. It includes the fixed
        tasks on the same units, since those bear on the cost.
        """
        self._datapath, self._problem, self._tasks = datapath, datapath.problem, datapath.tasks
        self._model = model = cp_sat.new_model()
        self._true, self._window = model.new_constant(1), window
        self._phases = {task: self._new_phase(task) for task in window}
        self._choices = {task: self._new_choices(task) for task in window}
        self._ages: dict[tuple[int, int], list[tuple[int, Any]]] = {}
        readers = (reader for task in window for reader in self._problem.readers[task])
        units = {unit for task in (*window, *readers) for unit, _, _ in self._choices_of(task)}
        around = {task for unit in units for task in datapath.members.get(unit, ())}
        self._users: dict[int, list[tuple[int, int, Any]]] = defaultdict(list)  # by unit
        for task in sorted(around | {*window}):
            for unit, binding, chosen in self._choices_of(task):
                self._users[unit].append((task, binding, chosen))
        self._order_tasks()
        self._time_units()
        costs = [self._unit_costs(unit) for unit in self._users]
        model.minimize(sum(costs) + self._register_cost() + self._excess_unit_cost())

    def solve(self) -> tuple[dict[int, Slot], bool] | None:
        """Return the window's new slots and whether they are optimal, or None on giving up."""
        solved = cp_sat.solve(self._model, _BUDGET, linearization_level=0, cp_model_probing_level=0)
        if solved is None:
            return None
        moves = {
            task: Slot(solved.solver.value(self._phases[task]), unit, binding)
            for task in self._window
            for unit, binding, chosen in self._choices[task]
            if solved.solver.value(chosen)
        }
        return moves, solved.is_optimal

    # Variables

    def _new_phase(self, task: int) -> Any:
        """Make the variable for a task's phase, within `_REACH` of its present one."""
        now = self._datapath.slots[task].phase
        last = min(now + _REACH, self._problem.phases - 1)
        phase = self._model.new_int_var(max(0, now - _REACH), last, "")
        self._model.add_hint(phase, now)
        return phase

    def _new_choices(self, task: int) -> list[tuple[int, int, Any]]:
        """Make a Boolean variable for each unit and binding that a task may take."""
        datapath, bindings = self._datapath, self._tasks[task].bindings
        _, current_unit, binding = datapath.slots[task]
        options = {(current_unit, binding): None}
        others = (k for k in self._window if self._tasks[k].bindings)
        types = {datapath.slots[k].unit: datapath.binding(k).unit_type for k in others}
        fitting = [unit for unit in types if any(w.unit_type == types[unit] for w in bindings)]
        fitting.sort(key=lambda unit: (unit != current_unit, -len(datapath.members[unit])))
        for unit in fitting[:_MAX_UNITS]:
            numbers = [k for k, each in enumerate(bindings) if each.unit_type == types[unit]]
            options |= dict.fromkeys((unit, k) for k in numbers[:_MAX_BINDINGS])
        if bindings:
            options[datapath.new_unit(), 0] = None
        choices = [(unit, k, self._model.new_bool_var("")) for unit, k in options]
        self._model.add_exactly_one(chosen for _, _, chosen in choices)
        for unit, k, chosen in choices:
            self._model.add_hint(chosen, (unit, k) == (current_unit, binding))
        return choices

    def _phase(self, task: int) -> Any:
        return self._phases.get(task, self._datapath.slots[task].phase)

    def _choices_of(self, task: int) -> list[tuple[int, int, Any]]:
        _, unit, binding = self._datapath.slots[task]
        return self._choices.get(task) or [(unit, binding, self._true)]

    def _age(self, producer: int, reader: int) -> list[tuple[int, Any]]:
        """Return (age, variable) for a value being read 0, 1, or 2 or more phases later."""
        if (producer, reader) not in self._ages:
            gap = self._phase(reader) - self._phase(producer)
            if producer not in self._phases and reader not in self._phases:
                return [(min(gap, 2), self._true)]
            same, following, later = (self._model.new_bool_var("") for _ in range(3))
            self._model.add_exactly_one(same, following, later)
            self._model.add(gap == 0).only_enforce_if(same)
            self._model.add(gap == 1).only_enforce_if(following)
            self._model.add(gap >= 2).only_enforce_if(later)
            self._ages[producer, reader] = list(enumerate((same, following, later)))
        return self._ages[producer, reader]

    # Constraints

    def _order_tasks(self) -> None:
        """Require that tasks follow their predecessors, and that a unit runs one at a time."""
        model = self._model
        for task in self._window:
            for earlier in self._tasks[task].predecessors:
                model.add(self._phase(earlier) <= self._phase(task))
            for later in self._problem.successors[task]:
                model.add(self._phase(task) <= self._phase(later))
        for users in self._users.values():
            model.add_no_overlap(
                model.new_optional_fixed_size_interval_var(self._phase(task), 1, chosen, "")
                for task, _, chosen in users
            )

    def _time_units(self) -> None:
        """Require that a unit starts after those that it reads within a phase.

        A unit has one start time for all phases, so this forbids loops and bounds the delay.
        """
        model, datapath = self._model, self._datapath
        delays = {}
        for unit, users in self._users.items():
            first, is_new = self._tasks[users[0][0]], unit not in datapath.members
            delays[unit] = 1 + int(first.delay if is_new else datapath.delay(unit))
        limit = self._problem.delay_limit
        horizon = sum(delays.values()) if limit is None else int(limit) + len(delays)
        starts, ends = {}, {}
        for unit, users in self._users.items():
            start = model.new_int_var(0, max(0, horizon - delays[unit]), "")
            for task, _, chosen in users:
                if task not in starts:
                    starts[task] = model.new_int_var(0, horizon, "")
                    ends[task] = model.new_int_var(0, horizon + max(delays.values()), "")
                model.add(starts[task] <= start).only_enforce_if(chosen)
                model.add(ends[task] >= start + delays[unit]).only_enforce_if(chosen)
        for task, start in starts.items():
            for producer in filter(ends.__contains__, self._tasks[task].reads):
                for age, holds in self._age(producer, task):
                    if age == 0:
                        model.add(ends[producer] <= start).only_enforce_if(holds)

    # Costs

    def _unit_costs(self, unit: int) -> Any:
        """Return the objective's term for a unit, its adapters and its multiplexers.

        The unit is as large as its largest chosen task. If it is shared, it pays for the source
        bits of its ports, less those of one task, which would need no multiplexer.
        """
        model, datapath, users = self._model, self._datapath, self._users[unit]
        if len({task for task, _, _ in users}) == 1:
            return sum(round(self._tasks[task].area) * chosen for task, _, chosen in users)
        is_shared = model.new_bool_var("")
        model.add(sum(chosen for _, _, chosen in users) <= 1).only_enforce_if(~is_shared)
        pattern = datapath.binding(datapath.members[unit][0]).pattern
        area, adapters = model.new_int_var(0, round(datapath.penalty), ""), []
        for task, number, chosen in users:
            binding, own = self._tasks[task].bindings[number], round(self._tasks[task].area)
            model.add(area >= own).only_enforce_if(chosen)
            if binding.pattern != pattern:
                wider = round(self._problem.model.of_unit(binding.option.needs).area)
                model.add(area >= wider).only_enforce_if(chosen, is_shared)
                adapters.append(round(binding.adapter_area) * chosen)
        price = _ARMS_PER_SOURCE * self._problem.model.area["arm"]
        sources = sum(round(price * bits) * used for bits, used in self._sources(users))
        first = min(sum(p.bits for p in self._tasks[k].bindings[w].pieces) for k, w, _ in users)
        multiplexers = model.new_int_var(0, round(datapath.penalty), "")
        model.add(multiplexers >= sources - round(price * first)).only_enforce_if(is_shared)
        return area + sum(adapters) + multiplexers

    def _sources(self, users: Sequence[tuple[int, int, Any]]) -> Iterator[tuple[float, Any]]:
        """List each source that a unit's ports may have: its bits, and whether it is used."""
        found: dict[Hashable, tuple[float, Any]] = {}
        for task, binding, chosen in users:
            pieces = self._tasks[task].bindings[binding].pieces
            for piece in (piece for piece in pieces if piece.bits):
                origins: list[tuple[Hashable, list[Any]]] = [(None, [])]
                if piece.producer is not None:
                    origins = [
                        ((unit, age), [is_there, is_then])
                        for unit, _, is_there in self._choices_of(piece.producer)
                        for age, is_then in self._age(piece.producer, task)
                    ]
                for origin, conditions in origins:
                    key = piece.port, piece.offset, piece.run, origin
                    if key not in found:
                        found[key] = piece.bits, self._model.new_bool_var("")
                    self._model.add_bool_or([found[key][1], *(~x for x in (chosen, *conditions))])
        return iter(found.values())

    def _register_cost(self) -> Any:
        """Return the objective's term for the most bits stored at once, and their enables."""
        model, problem, slots = self._model, self._problem, self._datapath.slots
        read = {producer for task in self._window for producer in self._tasks[task].reads}
        spans, sizes, waiting = [], [], []
        for task, bits in enumerate(problem.result_bits):
            readers, phase = problem.readers[task], self._phase(task)
            if task in read or task in self._phases:
                end = model.new_int_var(0, problem.phases - 1, "")
                life, waits = model.new_int_var(0, problem.phases - 1, ""), model.new_bool_var("")
                model.add_max_equality(end, [phase, *map(self._phase, readers)])
                model.add(life <= 1).only_enforce_if(~waits)
                spans.append(model.new_interval_var(phase, life, end, ""))
                waiting.append(round(bits * problem.model.area["enable"]) * waits)
            elif life := max((slots[k].phase - phase for k in readers), default=0):
                spans.append(model.new_fixed_size_interval_var(phase, life, ""))
            else:
                continue
            sizes.append(bits)
        stored = model.new_int_var(0, sum(sizes), "")
        model.add_cumulative(spans, sizes, stored)
        return round(problem.model.register_bit) * stored + sum(waiting)

    def _excess_unit_cost(self) -> Any:
        """Return the objective's term for the units beyond the user's limits."""
        model, datapath, total = self._model, self._datapath, 0
        most_taken = sum(1 + task.dsps for task in self._tasks)
        for kind, most in self._problem.unit_limits.items():
            count = datapath.counts[kind]
            for unit, users in self._users.items():
                first, exists = self._tasks[users[0][0]], unit in datapath.members
                if taken := (datapath.takes(unit) if exists else first.takes).get(kind):
                    is_used = model.new_bool_var("")
                    model.add_max_equality(is_used, [chosen for _, _, chosen in users])
                    count += taken * (is_used - int(exists))  # `count` has those that exist
            excess = model.new_int_var(0, datapath.counts[kind] + most_taken, "")
            model.add(excess >= count - most)
            total += round(datapath.penalty) * excess
        return total
