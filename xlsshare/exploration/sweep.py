"""Solves each design under each setting and bound: once, wherever the executor runs it."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from xlsshare.errors import InputError, InternalError, Place
from xlsshare.exploration.cache import Cache, Solution, key_of
from xlsshare.exploration.executors import Dispatcher
from xlsshare.exploration.nameless import Nameless
from xlsshare.exploration.variants import Variant
from xlsshare.flow.optimize import run
from xlsshare.flow.options import Bound, Options
from xlsshare.ir.design import Design
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.report.results import ResetUse, Verdict
from xlsshare.support.progress import tracked

_SPREAD_SIZE = 10  # bounds, from the original's delay to that of the smallest result


class Solved(NamedTuple):
    """An optimized design under its own names, with its estimates."""

    design: Design
    area: float
    delay: float
    original: tuple[float, float]  # its area and delay
    folds: int
    verdict: Verdict
    is_cut_short: bool  # by the time limit
    reset: ResetUse | None = None


@dataclass
class Series:
    """One design under one target, one interval, and with or without `sequential`."""

    variant: Variant
    design: Design
    options: Options
    nameless: Nameless | None  # None if the state may change, which no entry of the cache holds
    solutions: dict[Bound | None, Solved] = field(default_factory=dict)
    failure: str | None = None

    @property
    def interval(self) -> int:
        return self.options.interval or 1

    def spread(self) -> list[Bound | None]:
        """Evenly spaced bounds, up to the delay of the solution with no bound."""
        smallest = self.solutions[None]
        most = smallest.delay / smallest.original[1] if smallest.original[1] else 1
        if most <= 1 or self.interval > 1:
            return []
        ratios = (round(1 + (most - 1) * step / _SPREAD_SIZE, 3) for step in range(_SPREAD_SIZE))
        return [Bound(ratio, True) for ratio in dict.fromkeys(ratios)]

    def fail(self, error: Exception) -> None:
        """Record why the series has no point, in words that name its design."""
        name = self.variant.name
        if isinstance(error, InputError) and error.place in (None, Place(name)):
            cause = error.cause
        else:
            cause = str(error) if isinstance(error, InputError | InternalError) else repr(error)
        setting = ", with --sequential" if self.options.sequential else ""
        self.failure = f"{name}{', with --interval' if self.interval > 1 else setting}: {cause}"


def solve(design: Design, cached: Solution | None, options: Options) -> tuple[Solution, bool]:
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
        transformations=[each.log.transformations for each in entities],
        verdict=result.verdict,
        is_cut_short=result.reached_time_limit,
    )
    return solution, True


def solve_afresh(design: Design, options: Options) -> Solved:
    """Optimize a design as `opt` does, with no use of the cache."""
    result = run(design, options).result
    original, after = (result.before.area, result.before.delay), result.after
    return Solved(
        result.design,
        after.area,
        after.delay,
        original,
        len(result.folds),
        result.verdict,
        result.reached_time_limit,
        result.reset,
    )


def _proves(design: Design, solution: Solution) -> bool:
    """Whether the checker certifies the solution's graph for every entity of the design."""
    checker = Checker()
    try:
        return all(
            isinstance(
                checker.certify(entity, transformations, entity.with_graph(graph)), Certificate
            )
            for entity, transformations, graph in zip(
                design.entities, solution.transformations, solution.graphs, strict=True
            )
        )
    except Exception:  # the entry is malformed, and the checker may trip over that in any way
        return False


def sweep(
    wanted: Iterable[tuple[Series, Sequence[Bound | None]]], cache: Cache, dispatcher: Dispatcher
) -> int:
    """Fill in each series for its bounds, and give the number of optimizations that had to run."""
    askers: dict[Future[Any], list[tuple[Series, Bound | None]]] = {}
    by_key: dict[str, Future[Any]] = {}
    future: Future[Any]
    for series, bounds in wanted:
        for bound in bounds:
            options = replace(series.options, bound=bound, jobs=1)
            if series.nameless is None:
                future = dispatcher.submit(partial(solve_afresh, series.design), options)
            else:
                design = series.nameless.design
                options = replace(options, kept=series.nameless.kept)
                key = key_of(design, options)
                if key not in by_key:
                    by_key[key] = dispatcher.submit(partial(solve, design, cache.get(key)), options)
                future = by_key[key]
            askers.setdefault(future, []).append((series, bound))
    keys = {future: key for key, future in by_key.items()}
    by_key.clear()  # so that a future, whose result is large, is freed once it is done with
    solved = len(askers)
    for future, answer in tracked(dispatcher.answers(), "points", len(askers)):
        waiting = askers.pop(future)
        if isinstance(answer, Exception):
            for series, _ in waiting:
                series.fail(answer)
            continue
        if future in keys:
            (answer, is_new), key = answer, keys.pop(future)
            if not is_new:
                solved -= 1
            elif not answer.is_cut_short:
                cache.put(key, answer)
        for series, bound in waiting:
            series.solutions[bound] = _named(series.nameless, answer) if series.nameless else answer
    return solved


def _named(nameless: Nameless, solution: Solution) -> Solved:
    """A solution of the nameless design, under the names of the design that it was made from."""
    design = nameless.result_of(solution.transformations)
    return Solved(
        design,
        solution.area,
        solution.delay,
        solution.original,
        solution.folds,
        solution.verdict,
        solution.is_cut_short,
    )
