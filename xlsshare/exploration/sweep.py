"""Solves each design under each target and bound: once, wherever the executor runs it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, field, replace

from xlsshare.errors import InputError, InternalError
from xlsshare.exploration.cache import Cache, Solution, key_of
from xlsshare.exploration.canonical_form import CanonicalForm
from xlsshare.flow.optimize import run
from xlsshare.flow.options import Bound, Options
from xlsshare.ir.design import Design
from xlsshare.support.progress import tracked
from xlsshare.verification.checker import Certificate, Checker

_SPREAD_SIZE = 10  # bounds, from the original's delay to that of the smallest result


@dataclass
class Series:
    """One design under one target."""

    path: str
    design: Design
    canonical: CanonicalForm
    options: Options
    solutions: dict[Bound | None, Solution] = field(default_factory=dict)
    failure: str | None = None

    def spread(self) -> list[Bound | None]:
        """Evenly spaced bounds, up to the delay of the solution with no bound."""
        smallest = self.solutions[None]
        most = smallest.delay / smallest.original[1] if smallest.original[1] else 1
        if most <= 1:
            return []
        ratios = (round(1 + (most - 1) * step / _SPREAD_SIZE, 3) for step in range(_SPREAD_SIZE))
        return [Bound(ratio, True) for ratio in dict.fromkeys(ratios)]


def solve(design: Design, options: Options, cached: Solution | None) -> tuple[Solution, bool]:
    """A checked solution, and whether it is new. The cached one will do if it proves."""
    if cached and _proves(design, cached):
        return cached._replace(verdict="proved"), False
    result, entities = run(design, options)
    solution = Solution(
        graphs=[entity.graph for entity in result.design.entities],
        area=result.after.area,
        delay=result.after.delay,
        original=(result.before.area, result.before.delay),
        folds=len(result.folds),
        steps=[each.log.steps for each in entities],
        verdict=result.verdict,
    )
    return solution, True


def _proves(design: Design, solution: Solution) -> bool:
    """Whether the checker certifies the solution's graph for every entity of the design."""
    checker = Checker()
    try:
        return all(
            isinstance(checker.certify(entity, steps, entity.with_graph(graph)), Certificate)
            for entity, steps, graph in zip(
                design.entities, solution.steps, solution.graphs, strict=True
            )
        )
    except (InternalError, LookupError, TypeError, ValueError):  # the steps are malformed
        return False


def sweep(
    wanted: Iterable[tuple[Series, Sequence[Bound | None]]], cache: Cache, executor: Executor
) -> int:
    """Fill in each series for its bounds, and give the number of optimizations that had to run."""
    askers: dict[str, list[tuple[Series, Bound | None]]] = {}
    running = {}
    for series, bounds in wanted:
        for bound in bounds:
            options = replace(series.options, bound=bound, kept=series.canonical.kept, jobs=1)
            design = series.canonical.design
            key = key_of(design, options)
            if key not in askers:
                running[executor.submit(solve, design, options, cache.get(key))] = key
            askers.setdefault(key, []).append((series, bound))
    solved = len(running)
    for future in tracked(as_completed(running), "points", len(running)):
        key = running.pop(future)
        try:
            solution, is_new = future.result()
        except Exception as error:  # a lost worker, say: the other designs go on
            is_ours = isinstance(error, InputError | InternalError)
            for series, _ in askers[key]:
                series.failure = f"{series.path}: {error if is_ours else repr(error)}"
            continue
        if is_new:
            cache.put(key, solution)
        else:
            solved -= 1
        for series, bound in askers[key]:
            series.solutions[bound] = solution._replace(steps=())  # they are large, and done with
    return solved
