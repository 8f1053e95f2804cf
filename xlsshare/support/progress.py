"""Progress bars. They show only under the command line, on a terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
SHOWN = ContextVar("shown", default=False)


def tracked(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Give the same items, with a progress bar labelled `what` once they have taken a while."""
    bar: Iterable[T] | None = _bar(items, what, total, delay=0.5)
    return items if bar is None else bar


def named(names: Sequence[str], what: str) -> Iterator[str]:
    """Yield the names of some jobs, with a progress bar that shows the one which is awaited."""
    bar = _bar(names, what, len(names), delay=0)
    for name in names if bar is None else bar:
        if bar is not None:
            bar.set_postfix_str(name)
        yield name


def _bar(items: Iterable[T], what: str, total: int | None, delay: float) -> Any:
    if not (SHOWN.get() and sys.stderr.isatty()):
        return None
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread, so that workers can still be forked
    return tqdm(items, what, total, leave=False, delay=delay)
