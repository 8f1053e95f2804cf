"""Progress bars. They show only under the command line, on a terminal, once a run is long."""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
SHOWN = ContextVar("shown", default=False)


def tracked(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """The same items, with a progress bar labelled `what` if bars are shown."""
    if not (SHOWN.get() and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread, so that workers can still be forked
    return tqdm(items, what, total, leave=False, delay=0.5)
