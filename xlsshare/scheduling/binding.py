"""Makes a first binding: matches the tasks of each phase with the units of the other phases.

Copies of the same logic in different phases thus come to use one set of units.
"""

from collections.abc import Iterator, Sequence

from xlsshare.binding.colours import refine_colours
from xlsshare.binding.matching import MAX_CANDIDATES, Edge, Matcher
from xlsshare.ir.ops import commuting
from xlsshare.ir.runs import CONSTANT
from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.problem import Piece, Problem, Slot, UnitType, kind_of, taken_by
from xlsshare.support.collect import grouped

_RADIUS = 6  # edges, up to which the surroundings of two operators are compared


def bind(problem: Problem, phases: Sequence[int]) -> Datapath:
    """Give each task a unit, sharing wherever tasks of different phases match.

    The phases with the most area go first. Area is not checked: `improve` later splits the units
    that do not pay.
    """
    datapath = Datapath(problem, [Slot(phase, task) for task, phase in enumerate(phases)])
    by_phase = grouped((phases[k], k) for k, task in enumerate(problem.tasks) if task.bindings)
    fullest = sorted(
        by_phase.values(), key=lambda tasks: -sum(problem.tasks[k].area for k in tasks)
    )
    matcher = _PhaseMatcher(datapath, _colours(problem, phases))
    for is_limited in (True, False):  # first, so that no other unit closes a loop against them
        for tasks in fullest:
            matcher.bind([k for k in tasks if matcher.is_limited(k) == is_limited])
    return datapath


def _colours(problem: Problem, phases: Sequence[int]) -> dict[int, list[int]]:
    """Hash each task's unit type and its neighbours in its phase, so that like tasks hash alike."""
    types = {unit_type: number for number, unit_type in enumerate(problem.areas_by_type)}
    colours = {k: types[task.unit_type] for k, task in enumerate(problem.tasks) if task.unit_type}
    edges = {}
    for task in colours:
        around = [(k, 0) for k in problem.tasks[task].reads]
        around += [(k, 1) for k in problem.readers[task]]
        phase = phases[task]
        edges[task] = [(k, role) for k, role in around if k in colours and phases[k] == phase]
    return refine_colours(colours, edges, _RADIUS)


class _PhaseMatcher(Matcher):
    """Moves the tasks of a datapath onto units that are free in their phases."""

    def __init__(self, datapath: Datapath, colours: dict[int, list[int]]) -> None:
        super().__init__(colours)
        self._datapath, self._tasks = datapath, datapath.tasks
        self._units_of_type: dict[UnitType | None, list[int]] = {}

    def is_limited(self, task: int) -> bool:
        """Return whether the user limits the kind of unit that a task prefers."""
        taken = taken_by(self._kind(task), self._tasks[task].dsps)
        return not self._datapath.problem.unit_limits.keys().isdisjoint(taken)

    def bind(self, tasks: Sequence[int]) -> None:
        """Put some tasks of one phase on existing units, and let later phases match with them."""
        self.match(sorted(tasks, key=lambda task: -self._tasks[task].area))
        for task in tasks:
            unit = self._datapath.slots[task].unit
            self.offer(task, unit)
            if len(self._datapath.members[unit]) == 1:
                self._units_of_type.setdefault(self._tasks[task].unit_type, []).append(unit)

    def edges(self, task: int) -> Iterator[Edge]:
        """List the wires into and out of a task, each keyed by its port and its other end."""
        slots = self._datapath.slots
        for piece in self._tasks[task].bindings[0].pieces:
            if piece.run.base != CONSTANT:
                key = "from", self._port(task, piece), self._datapath.source(task, piece)
                yield Edge(piece.producer, key, piece.bits)
        for reader in self._datapath.problem.readers[task]:
            age = slots[reader].phase - slots[task].phase
            for binding in self._tasks[reader].bindings[:1]:
                for piece in (piece for piece in binding.pieces if piece.producer == task):
                    key = "to", self._port(reader, piece), (slots[reader].unit, age, piece.run)
                    yield Edge(reader, key, piece.bits)

    def join(self, task: int, unit: int) -> bool:
        phase = self._datapath.slots[task].phase
        if self._datapath.occupant(unit, phase) is not None:
            return False
        return self._datapath.attempt({task: Slot(phase, unit)}, must_pay=False)

    def place_unmatched(self, task: int) -> None:
        """Put arithmetic or a read that matched nothing on the free unit that is nearest in size.

        Any other task stays alone, since it is too small to pay for multiplexers.
        """
        if self._kind(task) is None and self._tasks[task].shape:  # a read has no shape
            return
        datapath, area = self._datapath, self._tasks[task].area
        units = self._units_of_type.get(self._tasks[task].unit_type, [])
        phase = datapath.slots[task].phase
        free = [unit for unit in units if datapath.occupant(unit, phase) is None]
        free.sort(key=lambda unit: abs(self._tasks[datapath.members[unit][0]].area - area))
        for unit in free[:MAX_CANDIDATES]:
            if self.join(task, unit):
                return

    def _kind(self, task: int) -> str | None:
        """Return the kind of the unit that a task prefers."""
        return kind_of(self._tasks[task].bindings[0].option.needs.op)

    def _port(self, task: int, piece: Piece) -> tuple[int, int]:
        """Return the port and the bit at which a piece enters. Commuting ports count as one."""
        is_free = piece.port < commuting(*self._tasks[task].bindings[0].unit_type)
        return 0 if is_free else piece.port, piece.offset
