"""A first binding: lays the phases over each other, so that like logic meets on the same units.

This is how repeated cones roll up. Two operators whose neighbours share units need no multiplexer,
so each match votes for matching the neighbours, and the surest match is always taken first.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from xlsshare.ir.ops import commuting
from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.problem import Piece, Problem, Slot, UnitType, kind_of

_RADIUS = 6  # edges, up to which the surroundings of two operators are compared
_MAX_CANDIDATES = 8  # units that one piece of evidence votes for
_BITS_PER_VOTE, _MAX_VOTES = 8, 5


def bound(problem: Problem, phases: Sequence[int]) -> Datapath:
    """Share all that matches, whether it pays or not. `improve` then parts what does not."""
    datapath = Datapath(problem, [Slot(phase, task) for task, phase in enumerate(phases)])
    by_phase: dict[int, list[int]] = {}
    for number, task in enumerate(problem.tasks):
        if task.bindings:
            by_phase.setdefault(phases[number], []).append(number)
    fullest = sorted(
        by_phase.values(), key=lambda tasks: -sum(problem.tasks[k].area for k in tasks)
    )
    matcher = _Matcher(datapath, _colours(problem, phases))
    if problem.unit_limits:  # these go first, so that no other unit closes a loop against them
        for tasks in fullest:
            matcher.match([k for k in tasks if matcher.kind(k) in problem.unit_limits])
    for tasks in fullest:
        matcher.match(tasks)
    return datapath


def _colours(problem: Problem, phases: Sequence[int]) -> list[list[int]]:
    """For each radius, numbers that are equal for tasks whose surroundings in their phase are."""
    numbers: dict[Hashable, int] = {}
    colours = [[numbers.setdefault(task.unit_type, len(numbers)) for task in problem.tasks]]
    for _ in range(_RADIUS):
        old, new = colours[-1], []
        for number, task in enumerate(problem.tasks):
            sides = (
                tuple(
                    sorted(
                        old[k]
                        for k in side
                        if phases[k] == phases[number] and problem.tasks[k].bindings
                    )
                )
                for side in (task.reads, problem.readers[number])
            )
            new.append(numbers.setdefault((old[number], *sides), len(numbers)))
        colours.append(new)
    return colours[1:]


class _Matcher:
    """Binds one phase after another to the units of those before."""

    def __init__(self, datapath: Datapath, colours: list[list[int]]) -> None:
        self._datapath, self._colours, self._tasks = datapath, colours, datapath.tasks
        self._placed: set[int] = set()
        self._units_with: dict[Hashable, dict[int, None]] = {}  # by a colour or an edge
        self._units_of_type: dict[UnitType | None, list[int]] = {}
        self._votes: defaultdict[tuple[int, int], float] = defaultdict(float)
        self._queue: list[tuple[float, int, int]] = []

    def kind(self, task: int) -> str | None:
        return kind_of(self._tasks[task].bindings[0].unit_type[0])

    def match(self, tasks: Sequence[int]) -> None:
        """Bind some tasks of one phase."""
        waiting = {task for task in tasks if task not in self._placed}
        self._votes.clear()
        for task in sorted(waiting):
            for colours in self._colours:
                self._vote(task, colours[task], 1)
            for other, key, weight in self._edges(task):
                if other is None or other in self._placed:
                    self._vote(task, key, weight)
        for largest in sorted(waiting, key=lambda task: (-self._tasks[task].area, task)):
            while self._queue:
                _, task, unit = heapq.heappop(self._queue)
                if task not in self._placed and self._join(task, unit):
                    self._place(task, waiting)
            if largest not in self._placed:
                any(self._join(largest, unit) for unit in self._nearest_in_size(largest))
                self._place(largest, waiting)
        for task in sorted(waiting):
            self._remember(task)

    def _edges(self, task: int) -> Iterator[tuple[int | None, Hashable, float]]:
        """Each edge of a task: its other end, what it looks like from here, and its weight."""
        slots = self._datapath.slots
        for piece in self._tasks[task].bindings[0].pieces:
            if piece.run.base >= 0:
                key = "from", self._port(task, piece), self._datapath.source(task, piece)
                yield piece.producer, key, _weight(piece)
        for reader in self._datapath.problem.readers[task]:
            age = slots[reader].phase - slots[task].phase
            for binding in self._tasks[reader].bindings[:1]:
                for piece in (piece for piece in binding.pieces if piece.producer == task):
                    key = "to", self._port(reader, piece), (slots[reader].unit, age, piece.run)
                    yield reader, key, _weight(piece)

    def _port(self, task: int, piece: Piece) -> tuple[int, int]:
        """Where a piece enters. Ports that commute count as one."""
        is_free = piece.port < commuting(*self._tasks[task].bindings[0].unit_type)
        return 0 if is_free else piece.port, piece.offset

    def _vote(self, task: int, evidence: Hashable, weight: float) -> None:
        """Vote for the units that have this colour or edge. What many have says little."""
        units = self._units_with.get((self._tasks[task].unit_type, evidence), {})
        for unit, _ in zip(units, range(_MAX_CANDIDATES), strict=False):
            self._votes[task, unit] += weight / len(units)
            heapq.heappush(self._queue, (-self._votes[task, unit], task, unit))

    def _nearest_in_size(self, task: int) -> list[int]:
        """Some free units for an operator that matches none. Only a costly one can pay there."""
        datapath, area = self._datapath, self._tasks[task].area
        if self.kind(task) is None:
            return []
        units = self._units_of_type.get(self._tasks[task].unit_type, [])
        phase = datapath.slots[task].phase
        free = [unit for unit in units if datapath.occupant(unit, phase) is None]
        free.sort(key=lambda unit: abs(self._tasks[datapath.members[unit][0]].area - area))
        return free[:_MAX_CANDIDATES]

    def _join(self, task: int, unit: int) -> bool:
        phase = self._datapath.slots[task].phase
        if self._datapath.occupant(unit, phase) is not None:
            return False
        return self._datapath.attempt({task: Slot(phase, unit)}, must_pay=False)

    def _place(self, task: int, waiting: set[int]) -> None:
        """Settle a task on its unit, and have it vote for where its neighbours should go."""
        self._placed.add(task)
        for other in dict.fromkeys(other for other, _, _ in self._edges(task)):
            if other in waiting and other not in self._placed:
                for end, key, weight in self._edges(other):
                    if end == task:
                        self._vote(other, key, weight)

    def _remember(self, task: int) -> None:
        """Record a task's colours and edges with its unit, for the phases that follow."""
        unit, unit_type = self._datapath.slots[task].unit, self._tasks[task].unit_type
        if len(self._datapath.members[unit]) == 1:
            self._units_of_type.setdefault(unit_type, []).append(unit)
        edges = (key for _, key, _ in self._edges(task))
        for evidence in (*(colours[task] for colours in self._colours), *edges):
            self._units_with.setdefault((unit_type, evidence), {})[unit] = None


def _weight(piece: Piece) -> float:
    return min(1 + piece.bits / _BITS_PER_VOTE, _MAX_VOTES)
