"""Runs CP-SAT so that its answer is the same on every machine, and Ctrl-C still works."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from xlsshare.support.deadline import check_time, seconds_left


class Solved(NamedTuple):
    """A solution of a model. `solver.value(variable)` reads it."""

    solver: Any
    is_optimal: bool


def new_model() -> Any:
    from ortools.sat.python import cp_model  # slow to import, and many designs need no solver

    return cp_model.CpModel()


def solve(model: Any, budget: float, **parameters: object) -> Solved | None:
    """Return the best solution found within `budget`, in CP-SAT's deterministic time, or None.

    There is one worker, since the answer of several depends on their timing.
    """
    from ortools.sat.python import cp_model

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = budget
    solver.parameters.max_time_in_seconds = max(0, seconds_left())
    solver.parameters.catch_sigint_signal = False
    for name, value in parameters.items():
        setattr(solver.parameters, name, value)
    with ThreadPoolExecutor(1) as thread:  # this thread must stay free to take a Ctrl-C
        try:
            status = thread.submit(solver.solve, model).result()
        finally:
            solver.stop_search()
    check_time()
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    return Solved(solver, status == cp_model.OPTIMAL)
