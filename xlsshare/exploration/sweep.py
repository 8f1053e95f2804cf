"""Solves each design under each setting and bound: once, wherever the executor runs it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xlsshare.errors import InputError, InternalError, Place
from xlsshare.exploration.executors import Dispatcher
from xlsshare.exploration.variants import Variant
from xlsshare.flow.cache.nameless import Nameless
from xlsshare.flow.cache.replay import key_of
from xlsshare.flow.cache.store import CacheFolder
from xlsshare.flow.optimize import run
from xlsshare.flow.options import Bound, Options
from xlsshare.ir.design import Design
from xlsshare.report.results import Result
from xlsshare.support.progress import tracked

_SPREAD_SIZE = 10  # bounds, from the original's delay to that of the smallest result


@dataclass
class Series:
    """One design under one target, one interval, and with or without `sequential`."""

    variant: Variant
    design: Design
    options: Options
    solutions: dict[Bound | None, Result] = field(default_factory=dict)
    failure: str | None = None

    @property
    def interval(self) -> int:
        return self.options.interval or 1

    def spread(self) -> list[Bound | None]:
        """Return evenly spaced bounds, from the original's delay to the unbounded result's."""
        smallest = self.solutions[None]
        most = smallest.after.delay / smallest.before.delay if smallest.before.delay else 1
        if most <= 1 or self.interval > 1:
            return []
        ratios = (round(1 + (most - 1) * step / _SPREAD_SIZE, 3) for step in range(_SPREAD_SIZE))
        return [Bound(ratio, is_ratio=True) for ratio in dict.fromkeys(ratios)]

    def fail(self, error: Exception) -> None:
        """Record why the series has no point, in words that name its design."""
        name = self.variant.name
        if isinstance(error, InputError) and error.place in (None, Place(name)):
            cause = error.cause
        else:
            cause = str(error) if isinstance(error, InputError | InternalError) else repr(error)
        setting = ", with --sequential" if self.options.sequential else ""
        self.failure = f"{name}{', with --interval' if self.interval > 1 else setting}: {cause}"


_Task = tuple[Series, Options]


class _Entries(dict[str, str]):
    """A cache in memory, for a worker that may not see the folder. It returns with the answer."""

    def put(self, key: str, text: str) -> None:
        self[key] = text


class _MissError(Exception):
    """The cache has no entry for a key."""


class _OnlyHits(CacheFolder):
    """A cache that ends the run at the first entry which it lacks."""

    def get(self, key: str) -> str:
        if text := super().get(key):
            return text
        raise _MissError


class Answer(NamedTuple):
    """What a worker sends back for one point."""

    result: Result
    is_cached: bool  # nothing had to be searched for
    entries: Mapping[str, str]  # for the cache, if the worker could not write them


def solve(design: Design, options: Options) -> Answer:
    """Optimize a design as `opt` does."""
    result, entities = run(design, options)
    entries = options.cache if isinstance(options.cache, _Entries) else {}
    return Answer(result, all(each.is_cached for each in entities), entries)


def sweep(
    wanted: Iterable[tuple[Series, Sequence[Bound | None]]], folder: Path, dispatcher: Dispatcher
) -> int:
    """Fill in each series for its bounds, and return the number of optimizations that had to run.

    Designs that differ only in names share a cache key, so the copies run last and hit the cache.
    """
    firsts, copies, seen = list[_Task](), list[_Task](), set[tuple[object, ...]]()
    for series, bounds in wanted:
        for bound in bounds:
            options = replace(series.options, bound=bound, jobs=1)
            keys = (key_of(Nameless(e, options.kept), options) for e in series.design.entities)
            identity = series.interval, *keys
            (copies if identity in seen else firsts).append((series, options))
            seen.add(identity)
    return _solve_all(firsts, folder, dispatcher) + _solve_all(copies, folder, dispatcher)


def _solve_all(tasks: Sequence[_Task], folder: Path, dispatcher: Dispatcher) -> int:
    """Solve some points at once, and return how many of them were not in the cache."""
    cache, task_of = CacheFolder(folder), dict[Future[Any], _Task]()
    for series, options in tasks:
        if dispatcher.is_local:
            own = replace(options, cache=cache)
        elif found := _from_the_cache(series.design, options, folder):
            series.solutions[options.bound] = found
            continue
        else:
            own = replace(options, cache=_Entries())
        task_of[dispatcher.submit(partial(solve, series.design), own)] = series, options
    solved = len(task_of)
    for future, answer in tracked(dispatcher.answers(), "points", len(task_of)):
        series, options = task_of.pop(future)
        if isinstance(answer, Exception):
            series.fail(answer)
            continue
        result, is_cached, entries = answer
        if is_cached:
            solved -= 1
        for key, text in entries.items():
            cache.put(key, text)
        series.solutions[options.bound] = result
    return solved


def _from_the_cache(design: Design, options: Options, folder: Path) -> Result | None:
    """Return a point that needs no worker, since the cache has all of it, or else None."""
    with suppress(_MissError, InputError, InternalError):  # a worker will meet an error again
        return solve(design, replace(options, cache=_OnlyHits(folder))).result
    return None
