"""Where points are solved: on this machine, or on the caller's executor, such as a Dask cluster."""

import math
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import FunctionType
from typing import Any

import xlsshare
from xlsshare.errors import InputError
from xlsshare.flow.options import Options
from xlsshare.support.deadline import Countdown, seconds_until

_CONNECT_SECONDS = 10
_GRACE_SECONDS = 3  # after the time limit, for a worker to finish its proof and send its answer

Task = Callable[[Options], Any]


class Dispatcher:
    """Hands tasks to an executor, and collects their answers.

    Unless it `is_local`, the executor's workers may have other clocks or another version of
    xlsshare, and may never come.
    """

    def __init__(self, executor: Executor, *, is_local: bool) -> None:
        self._executor, self.is_local = executor, is_local
        self._name = uuid.uuid4().hex
        self._open: dict[Future[Any], tuple[Task, Options]] = {}
        self.unanswered = 0  # tasks that no worker answered within the time limit

    def submit(self, task: Task, options: Options) -> Future[Any]:
        """Start `task(options)` on the executor, and return its future."""
        call: Callable[[], Any] | bytes = partial(task, options)
        if not self.is_local:
            countdown = Countdown(self._name, seconds_until(options.deadline))
            call = partial(_with_countdown, countdown, task, options)
        function = _on_a_worker
        if _is_dask(self._executor):
            cloudpickle = import_module("cloudpickle")  # comes with Dask

            # Dask's scheduler loads each task, and need not have xlsshare. So it gets the call as
            # bytes, and a copy of the function, which is sent as code since no module has it.
            call, function = cloudpickle.dumps(call), FunctionType(function.__code__, {})
        future = self._executor.submit(function, xlsshare.__version__, call)
        self._open[future] = task, options
        return future

    def answers(self) -> Iterator[tuple[Future[Any], Any]]:
        """Give each open task's answer as it comes, or the exception that it raised.

        A task that is still open after the time limit runs here, with no time left for a search.
        Raises InputError for a worker of another version.
        """
        try:
            with suppress(TimeoutError):
                for future in as_completed(list(self._open), self._timeout()):
                    del self._open[future]
                    yield future, _answer_of(future)
            for future in self._open:
                future.cancel()
            for future, (task, options) in self._open.items():
                self.unanswered += 1
                try:
                    answer = task(options)
                except Exception as error:
                    answer = error
                yield future, answer
        finally:
            while self._open:
                self._open.popitem()[0].cancel()

    def _timeout(self) -> float | None:
        """Return how many seconds to wait for the workers, or None to wait for ever."""
        deadline = max((options.deadline for _, options in self._open.values()), default=math.inf)
        if self.is_local or deadline == math.inf:
            return None
        return max(0, seconds_until(deadline)) + _GRACE_SECONDS


def _is_dask(executor: Executor) -> bool:
    dask = sys.modules.get("distributed.cfexecutor")
    return dask is not None and isinstance(executor, dask.ClientExecutor)


def _with_countdown(countdown: Countdown, task: Task, options: Options) -> Any:
    return task(replace(options, deadline=countdown.deadline()))


def _on_a_worker(version: str, call: Callable[[], Any] | bytes) -> tuple[str | None, Any]:
    """Make a call if this worker has our version. Return (None, answer) or (refusal, None).

    This must run where xlsshare is older or missing, so it uses none of this module's names.
    """
    import importlib
    import pickle
    import platform

    try:
        found = f"xlsshare {importlib.import_module('xlsshare').__version__}"
    except ImportError:
        found = "no xlsshare"
    if found != f"xlsshare {version}":
        return f"a worker on {platform.node()} has {found}; each needs xlsshare {version}", None
    return None, (pickle.loads(call) if isinstance(call, bytes) else call)()


def _answer_of(future: Future[Any]) -> Any:
    """Return a task's answer or its exception. Raises InputError if its worker refused it."""
    try:
        refusal, answer = future.result()
    except Exception as error:  # a lost worker, say: the other designs go on
        return error
    if refusal:
        raise InputError(refusal)
    return answer


@contextmanager
def on_dask(address: str, note: Callable[[str], None] = lambda _: None) -> Iterator[Executor]:
    """Connect to a Dask cluster. `note` is told if that has no worker yet."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: in the clone, run pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            note(f"the cluster at {address} has no worker yet; waiting for one")
        yield client.get_executor(pure=False)
