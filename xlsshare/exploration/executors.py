"""Where points are solved, when the caller brings no executor."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from xlsshare.errors import InputError
from xlsshare.support.workers import can_fork, leave_signals_to_parent

_CONNECT_SECONDS = 10


@contextmanager
def on_this_machine(jobs: int) -> Iterator[Executor]:
    """Leaves no process behind, however the block ends."""
    others = set(multiprocessing.active_children())
    executor: Executor = ThreadPoolExecutor(1)
    if jobs > 1 and can_fork():
        executor = ProcessPoolExecutor(
            jobs, multiprocessing.get_context("fork"), leave_signals_to_parent
        )
    try:
        yield executor
    except BaseException:
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def on_dask(address: str) -> Iterator[Executor]:
    """The workers need this same version of xlsshare. They need no shared files."""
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
        yield client.get_executor(pure=False)
