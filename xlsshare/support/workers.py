"""Independent jobs on several cores. Results come in order, so the number of cores never shows."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xlsshare.support.deadline import check_time
from xlsshare.support.progress import SHOWN, tracked

A = TypeVar("A")
R = TypeVar("R")
_MIN_SECONDS_TO_FORK = 0.25  # of work left; less would not repay the start of a pool
_POLL_SECONDS = 0.05
_inherited: tuple[Callable[[Any], Any], Sequence[Any]]  # set in a child only


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """Whether this process can safely fork a worker.

    Children are only ever forked, so that users' mappings and scripts need no special care.
    """
    is_alone = threading.active_count() == 1  # another thread's locks would stay held in the child
    return sys.platform == "linux" and is_alone and not multiprocessing.current_process().daemon


def leave_signals_to_parent() -> None:
    """Set up a child: it ignores Ctrl-C, ends on SIGTERM, and shows no progress of its own."""
    SHOWN.set(False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


@dataclass(frozen=True)
class Workers:
    """Maps a function over items, on up to `jobs` processes."""

    jobs: int = 1

    def map(self, function: Callable[[A], R], items: Sequence[A], what: str) -> list[R]:
        results = []
        for result in tracked(self._results(function, items), what, len(items)):
            check_time()
            results.append(result)
        return results

    def _results(self, function: Callable[[A], R], items: Sequence[A]) -> Iterator[R]:
        """The results in order. Starts in this process, and forks once enough work seems left."""
        done, start = 0, time.perf_counter()
        while done < len(items):
            left = (time.perf_counter() - start) * (len(items) - done - 1) / max(1, done)
            if self.jobs > 1 and done and left > _MIN_SECONDS_TO_FORK and can_fork():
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
    leave_signals_to_parent()


def _run(index: int) -> Any:
    function, items = _inherited
    return function(items[index])


class Background(Generic[R]):
    """One call in a child, while the parent goes on."""

    def __init__(self, call: Callable[[], R]) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, end = context.Pipe(duplex=False)
        self._child = context.Process(target=_send, args=(call, end), daemon=True)
        self._child.start()
        end.close()

    @property
    def is_running(self) -> bool:
        return not self._pipe.poll()

    def result(self) -> R | None:
        """Wait for the call's result, which is None if the child failed.

        The caller then does the work itself, and meets the cause.
        """
        while not self._pipe.poll(_POLL_SECONDS):
            check_time()
        try:
            result: R = self._pipe.recv()
        except EOFError:
            return None
        return result

    def close(self) -> None:
        self._child.kill()
        self._child.join()
        self._pipe.close()


def _send(call: Callable[[], object], pipe: Any) -> None:
    leave_signals_to_parent()
    with suppress(Exception):
        pipe.send(call())
