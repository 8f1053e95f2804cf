"""Independent jobs on several cores. Results come in order, so the number of cores never shows."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xlsshare.progress import tracked

A, R = TypeVar("A"), TypeVar("R")
_WORTH_FORKING = 0.25  # seconds of work left
_inherited: tuple[Callable[[Any], Any], Sequence[Any]]  # set in a child only


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    jobs: int = 1

    def map(self, function: Callable[[A], R], items: Sequence[A], what: str) -> list[R]:
        return list(tracked(self._results(function, items), what, len(items)))

    def _results(self, function: Callable[[A], R], items: Sequence[A]) -> Iterator[R]:
        """Children are forked, so that neither users' mappings nor their scripts need care."""
        can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
        can_fork &= all(
            thread.daemon or thread is threading.main_thread() for thread in threading.enumerate()
        )
        done, start = 0, time.perf_counter()
        while done < len(items):
            left = (time.perf_counter() - start) * (len(items) - done - 1) / max(1, done)
            if self.jobs > 1 and can_fork and done and left > _WORTH_FORKING:
                with multiprocessing.get_context("fork").Pool(
                    self.jobs, _adopt, (function, items)
                ) as pool:
                    size = 1 + (len(items) - done) // (16 * self.jobs)
                    yield from pool.imap(_run, range(done, len(items)), size)
                return
            yield function(items[done])
            done += 1


def _adopt(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _inherited
    _inherited = function, items
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its children


def _run(index: int) -> Any:
    function, items = _inherited
    return function(items[index])
