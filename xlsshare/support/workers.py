"""Independent jobs on several cores. Results come in order, so the number of cores never shows.

Each worker has a pipe of its own. The pools of the standard library share one, and can wait on it
for ever once a worker is killed.
"""

import ctypes
import multiprocessing
import operator
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from xlsshare.errors import KilledError
from xlsshare.support.deadline import check_time
from xlsshare.support.progress import SHOWN, named, tracked

A = TypeVar("A")
R = TypeVar("R")
_MIN_SECONDS_TO_FORK = 0.25  # of work left; less would not repay the start of a pool
_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1  # from <linux/prctl.h>: the signal to get when the parent dies


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """Whether this process can safely fork a worker.

    Children are only ever forked, so that users' mappings and scripts need no special care.
    """
    is_alone = threading.active_count() == 1  # another thread's locks would stay held in the child
    return sys.platform == "linux" and is_alone and not multiprocessing.current_process().daemon


def die_with_parent(parent: int) -> None:
    """Have Linux kill this process when the one that forked it ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # it has ended already
        os.kill(os.getpid(), signal.SIGKILL)


def leave_signals_to_parent() -> None:
    """Set up a child: it ignores Ctrl-C, ends on SIGTERM or with its parent, and shows no bars."""
    SHOWN.set(False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if parent := multiprocessing.parent_process():
        die_with_parent(parent.pid or 0)


class _Worker:
    """A forked process that applies one function to whatever it is sent."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, end = context.Pipe()
        self.process = context.Process(target=_serve, args=(function, end), daemon=True)
        with end:
            self.process.start()

    def send(self, argument: object) -> None:
        """Start a call. Raises KilledError if the worker is gone."""
        try:
            self.pipe.send(argument)
        except OSError:
            raise self._loss() from None

    def receive(self) -> Any:
        """Wait for a call, and return or raise what it did. Raises KilledError as `send` does."""
        try:
            result, error = self.pipe.recv()
        except (EOFError, OSError):
            raise self._loss() from None
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _loss(self) -> KilledError:
        self.process.join()
        return KilledError.of("a worker", self.process.exitcode or 0)


def _serve(function: Callable[[Any], Any], pipe: Connection) -> None:
    """Answer calls in the child, until it is killed."""
    leave_signals_to_parent()
    while True:
        try:
            pipe.send((function(pipe.recv()), None))
        except Exception as error:
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            pipe.send((None, error))


@dataclass(frozen=True)
class Workers:
    """Maps a function over items, on up to `jobs` processes."""

    jobs: int = 1

    def run(self, jobs: Sequence[tuple[str, Callable[[], R]]], what: str) -> list[R]:
        """Give the results of some long jobs, each of which has a name for the progress bar."""
        is_parallel = self.jobs > 1 and len(jobs) > 1 and can_fork()
        calls = [call for _, call in jobs]
        each = self._forked(operator.call, calls, size=1) if is_parallel else (c() for c in calls)
        with closing(each):
            return [next(each) for _ in named([name for name, _ in jobs], what)]

    def map(self, function: Callable[[A], R], items: Sequence[A], what: str) -> list[R]:
        """Apply a function to each item, in order. `what` labels the progress bar."""
        results = []
        with closing(self._results(function, items)) as each:
            for result in tracked(each, what, len(items)):
                check_time()
                results.append(result)
        return results

    def _results(self, function: Callable[[A], R], items: Sequence[A]) -> Generator[R, None, None]:
        """Yield the results in order: from this process, and from workers if much work is left."""
        done, start = 0, time.perf_counter()
        while done < len(items):
            left = (time.perf_counter() - start) * (len(items) - done - 1) / max(1, done)
            if self.jobs > 1 and done and left > _MIN_SECONDS_TO_FORK and can_fork():
                size = 1 + (len(items) - done) // (16 * self.jobs)
                yield from self._forked(function, items[done:], size)
                return
            yield function(items[done])
            done += 1

    def _forked(
        self, function: Callable[[A], R], items: Sequence[A], size: int
    ) -> Generator[R, None, None]:
        """Yield the results in order, from workers. What a worker fails at is done again here.

        An error is then raised in its turn, as on one core, and a killed worker costs only time.
        A worker takes `size` items at once.
        """
        starts = range(0, len(items), size)

        def batch(start: int) -> list[R]:
            return [function(item) for item in items[start : start + size]]

        with ExitStack() as stack:
            idle = _started(batch, min(self.jobs, len(starts)), stack)
            waiting = list(reversed(starts))
            busy: dict[Any, tuple[_Worker, int]] = {}  # by pipe
            done: dict[int, list[R] | None] = {}
            for start in starts:
                while start not in done and (idle or busy):
                    while idle and waiting:
                        worker, given = idle.pop(), waiting.pop()
                        busy[worker.pipe] = worker, given
                        with suppress(KilledError):  # `receive` meets it too
                            worker.send(given)
                    for pipe in wait(list(busy)):
                        worker, given = busy.pop(pipe)
                        done[given] = None
                        with suppress(Exception):
                            done[given] = worker.receive()
                            idle.append(worker)
                yield from done.pop(start, None) or batch(start)


def _started(function: Callable[[Any], Any], count: int, stack: ExitStack) -> list[_Worker]:
    """Fork up to `count` workers, as many as the system allows. They end with `stack`."""
    workers = []
    with suppress(OSError):
        for _ in range(count):
            workers.append(stack.enter_context(closing(_Worker(function))))
    return workers


class Background(Generic[R]):
    """One call in a child, while the parent goes on."""

    def __init__(self, call: Callable[[], R]) -> None:
        self._stack = ExitStack()
        self._worker = next(iter(_started(lambda _: call(), 1, self._stack)), None)
        if self._worker:
            with suppress(KilledError):  # `result` meets it too
                self._worker.send(None)

    @property
    def is_running(self) -> bool:
        return self._worker is not None and not self._worker.pipe.poll()

    def result(self) -> R | None:
        """Wait for the call's result, which is None if the child failed.

        The caller then does the work itself, and meets the cause.
        """
        if self._worker is None:
            return None
        while not self._worker.pipe.poll(_POLL_SECONDS):
            check_time()
        try:
            result: R = self._worker.receive()
        except Exception:
            return None
        return result

    def close(self) -> None:
        self._stack.close()


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    """Give an executor on up to `jobs` processes, which all end with the block.

    The call that a killed worker was running raises KilledError, and the other workers go on.
    """
    with ExitStack() as stack:
        workers = _started(operator.call, jobs if jobs > 1 and can_fork() else 0, stack)
        executor = _Pool(workers) if workers else ThreadPoolExecutor(1)
        try:
            yield executor
        finally:
            for worker in workers:
                worker.process.kill()
            executor.shutdown(cancel_futures=True)


class _Pool(ThreadPoolExecutor):
    """An executor whose threads each pass a call on to an idle worker."""

    def __init__(self, workers: Sequence[_Worker]) -> None:
        super().__init__(len(workers))
        self._may_drop = threading.Semaphore(len(workers) - 1)
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in workers:
            self._idle.put(worker)

    def submit(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        return super().submit(self._on_a_worker, partial(fn, *args, **kwargs))

    def _on_a_worker(self, call: Callable[[], R]) -> R:
        """Send a call to an idle worker, wait for it, and return its result."""
        worker = self._idle.get()
        # A dead worker is dropped unless it is the last, which then fails each call that is left.
        while not worker.process.is_alive() and self._may_drop.acquire(blocking=False):
            worker = self._idle.get()
        try:
            worker.send(call)
            result: R = worker.receive()
        finally:
            self._idle.put(worker)
        return result
