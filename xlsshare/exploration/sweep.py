"""Solves each design under each target and bound: once, wherever the executor runs it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, field, replace

from xlsshare.errors import InputError, InternalError
from xlsshare.exploration.anonymous import Disguise
from xlsshare.exploration.cache import Cache, Solution, key_of
from xlsshare.flow.optimize import run
from xlsshare.flow.options import Bound, Options
from xlsshare.ir.design import Design
from xlsshare.progress import tracked

_STEPS = 10  # bounds, from the original's delay to that of the smallest result


@dataclass
class Series:
    """One design under one target."""

    path: str
    design: Design
    disguise: Disguise
    options: Options
    solutions: dict[Bound | None, Solution] = field(default_factory=dict)
    failure: str | None = None

    def spread(self) -> list[Bound | None]:
        """Needs the solution with no bound."""
        smallest = self.solutions[None]
        most = smallest.delay / smallest.original[1] if smallest.original[1] else 1
        ratios = (
            round(1 + (most - 1) * step / _STEPS, 3) for step in range(_STEPS if most > 1 else 0)
        )
        return [Bound(ratio, True) for ratio in dict.fromkeys(ratios)]


def solve(design: Design, options: Options) -> Solution:
    result = run(design, options).result
    graphs = [entity.graph for entity in result.design.entities]
    original = result.before.area, result.before.delay
    return Solution(graphs, result.after.area, result.after.delay, original, len(result.folds))


def sweep(
    wanted: Iterable[tuple[Series, Sequence[Bound | None]]], cache: Cache, executor: Executor
) -> int:
    """Fills in each series, and gives the number of optimizations that had to run."""
    askers: dict[str, list[tuple[Series, Bound | None]]] = {}
    running = {}
    for series, bounds in wanted:
        for bound in bounds:
            options = replace(series.options, bound=bound, kept=series.disguise.kept, jobs=1)
            key = key_of(series.disguise.design, options)
            if key not in askers and (known := cache.get(key)):
                series.solutions[bound] = known
                continue
            if key not in askers:
                running[executor.submit(solve, series.disguise.design, options)] = key
            askers.setdefault(key, []).append((series, bound))
    for future in tracked(as_completed(running), "points", len(running)):
        try:
            solution = future.result()
        except Exception as error:  # a lost worker, say: the other designs go on
            is_ours = isinstance(error, InputError | InternalError)
            for series, _ in askers[running[future]]:
                series.failure = f"{series.path}: {error if is_ours else repr(error)}"
            continue
        cache.put(running[future], solution)
        for series, bound in askers[running[future]]:
            series.solutions[bound] = solution
    return len(running)
