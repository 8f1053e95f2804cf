"""Checks a schedule against its problem, with nothing from the code that found it."""

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.errors import InternalError
from xlsshare.ir.paths import loops
from xlsshare.scheduling.problem import Problem, Schedule


def verify_schedule(problem: Problem, schedule: Schedule) -> None:
    """Raise InternalError unless hardware can be built that runs this schedule."""
    if fault := _fault(problem, schedule):
        raise InternalError(f"a schedule {fault}")


def _fault(problem: Problem, schedule: Schedule) -> str | None:
    """Say what is wrong with a schedule, or return None."""
    tasks, last = problem.tasks, problem.phases - 1
    if len(schedule) != len(tasks) or not all(0 <= slot.phase <= last for slot in schedule):
        return "leaves a task without a phase"
    if len({(slot.unit, slot.phase) for slot in schedule}) < len(schedule):
        return "gives a unit two tasks in one phase"
    members: dict[int, list[int]] = {}
    for number, (task, slot) in enumerate(zip(tasks, schedule, strict=True)):
        members.setdefault(slot.unit, []).append(number)
        if any(schedule[earlier].phase > slot.phase for earlier in task.predecessors):
            return "runs a task before one that it waits for"
        if task.subject is None and slot.phase != last:
            return "gives a result before the last phase"
    for shared in (each for each in members.values() if len(each) > 1):
        if not all(schedule[k].binding < len(tasks[k].bindings) for k in shared):
            return "shares a task that cannot share"
        options = (tasks[k].bindings[schedule[k].binding].option for k in shared)
        if not NodeEquivalenceMapper.variant(options):
            return "puts tasks together that no one unit computes"
    index = {unit: number for number, unit in enumerate(members)}
    drivers: list[list[int]] = [[] for _ in members]
    for task, slot in zip(tasks, schedule, strict=True):
        chained = (k for k in task.reads if schedule[k].phase == slot.phase)
        drivers[index[slot.unit]] += [index[schedule[k].unit] for k in (*chained, *task.follows)]
    return "closes a loop among units" if loops(drivers) else None
