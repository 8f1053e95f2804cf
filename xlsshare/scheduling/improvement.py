"""Improves a schedule by small moves, each of which must lower its estimate."""

from collections.abc import Iterator
from itertools import islice

from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.problem import Slot, UnitType, kind_of

_MAX_ROUNDS = 4
_MAX_ATTEMPTS = 8000  # some seconds
_MAX_TASKS_IN_ORDER = 500  # with more, the attempts run out, so the largest go first
_MAX_UNITS_TRIED = 6  # for one task
_MAX_PHASES_TRIED = 6

Moves = dict[int, Slot]


def improve(datapath: Datapath) -> None:
    """Choose bindings, split units that do not pay, and move single tasks, until nothing helps."""
    tasks, last_attempt = range(len(datapath.tasks)), datapath.attempts + _MAX_ATTEMPTS
    for task in tasks:  # in topological order, so that a member sees how earlier ones are bound
        for moves in _other_bindings(datapath, task):
            datapath.attempt(moves)
    order = list(reversed(tasks))
    if len(tasks) > _MAX_TASKS_IN_ORDER:
        order.sort(key=lambda task: -datapath.tasks[task].area)
    for _ in range(_MAX_ROUNDS):
        has_changed = False
        for unit in [unit for unit, members in datapath.members.items() if len(members) > 1]:
            has_changed |= datapath.attempt(_unshare(datapath, unit))
        units = _units_by_type(datapath)
        for task in order:
            if datapath.attempts > last_attempt:
                return
            for moves in _other_bindings(datapath, task):
                has_changed |= datapath.attempt(moves)
            has_changed |= any(map(datapath.attempt, _other_slots(datapath, task, units)))
        if not has_changed:
            break


def _unshare(datapath: Datapath, unit: int) -> Moves:
    """Return the moves that give each member of a unit a unit of its own."""
    members = datapath.members[unit]
    return {task: Slot(datapath.slots[task].phase, datapath.new_unit()) for task in members}


def _other_bindings(datapath: Datapath, task: int) -> Iterator[Moves]:
    """Yield moves that keep a task on its shared unit, by another mapping or operand order."""
    slot = datapath.slots[task]
    if len(datapath.members[slot.unit]) > 1:
        for number in _bindings_onto(datapath, task, datapath.binding(task).unit_type):
            if number != slot.binding:
                yield {task: slot._replace(binding=number)}


def _bindings_onto(datapath: Datapath, task: int, unit_type: UnitType) -> list[int]:
    bindings = enumerate(datapath.tasks[task].bindings)
    return [number for number, binding in bindings if binding.unit_type == unit_type]


def _units_by_type(datapath: Datapath) -> dict[UnitType, list[int]]:
    """List, for each type, the units that are free in some phase, the largest first."""
    found: dict[UnitType, list[int]] = {}
    by_area = sorted(datapath.members.items(), key=lambda item: -datapath.tasks[item[1][0]].area)
    for unit, members in by_area:
        if datapath.tasks[members[0]].bindings and len(members) < datapath.problem.phases:
            found.setdefault(datapath.binding(members[0]).unit_type, []).append(unit)
    return found


def _other_slots(
    datapath: Datapath, task: int, units: dict[UnitType, list[int]]
) -> Iterator[Moves]:
    """Yield moves of a task to a unit of its own, or to a unit that is free in some phase."""
    (now, current_unit, _), allowed = datapath.slots[task], datapath.phase_range(task)
    is_alone = len(datapath.members[current_unit]) == 1
    for phase in dict.fromkeys((allowed[-1], allowed[0], now)):
        if phase != now or not is_alone:
            yield {task: Slot(phase, datapath.new_unit())}
    phases = sorted(allowed, key=lambda phase: abs(phase - now))[:_MAX_PHASES_TRIED]
    for unit_type in dict.fromkeys(binding.unit_type for binding in datapath.tasks[task].bindings):
        if kind_of(unit_type[0]) is None and not is_alone:
            continue
        free = (
            (unit, phase)
            for unit in units.get(unit_type, ())
            if unit in datapath.members and (unit != current_unit or not is_alone)
            for phase in phases
            if datapath.occupant(unit, phase) is None
        )
        for unit, phase in islice(free, _MAX_UNITS_TRIED):
            for binding in _bindings_onto(datapath, task, unit_type)[:2]:
                yield {task: Slot(phase, unit, binding)}
