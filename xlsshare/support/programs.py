"""Outside programs and temporary folders, none of which outlives the run.

A process that is killed cannot clean up. So each program and each folder has a watcher: a shell
that reads from a pipe of ours, and cleans up when the system closes that pipe.
"""

import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from xlsshare.errors import InputError
from xlsshare.support.progress import tracked

A = TypeVar("A")
R = TypeVar("R")
_POLL_SECONDS = 0.05
_KILL_GROUP = "kill -s KILL 0"
# A program that is being killed at the same moment may still add a file.
_REMOVE_FOLDER = 'command -p rm -rf -- "$1" || { command -p sleep 1; command -p rm -rf -- "$1"; }'
_CANCELLED: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a private temporary folder, which goes however the block or the process ends."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="xlsshare-", ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(f"cannot make a temporary folder: {error.strerror}") from None
    # The watcher ends last, and so finishes a removal that is interrupted.
    with _watcher(_REMOVE_FOLDER, folder.name), folder:
        yield Path(folder.name).absolute()


def run_program(
    command: Sequence[str | Path],
    *,
    stdin: bytes = b"",
    folder: Path | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a program in a folder, with further environment variables, and capture its output.

    The program and all that it starts end with this call. Raises `subprocess.TimeoutExpired`.
    """
    deadline, cancelled = time.monotonic() + (timeout or math.inf), _CANCELLED.get()
    with _watcher(_KILL_GROUP) as group, tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = _start(
            command,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env={**os.environ, **(variables or {})},
            process_group=group,
        )
        with process:
            try:
                while not (cancelled and cancelled.is_set()):
                    with suppress(subprocess.TimeoutExpired):
                        out, err = process.communicate(timeout=_POLL_SECONDS)
                        return subprocess.CompletedProcess(command, process.returncode, out, err)
                    if timeout and time.monotonic() > deadline:
                        raise subprocess.TimeoutExpired(command, timeout)
                    if group and process.poll() is not None:  # its children hold the pipes open
                        _kill(group)
                raise CancelledError
            finally:
                process.kill()
                _kill(group)


def map_in_threads(function: Callable[[A], R], items: Sequence[A], jobs: int, what: str) -> list[R]:
    """Map a function that runs programs. An error or Ctrl-C ends those that are still running."""
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(jobs, initializer=_CANCELLED.set, initargs=(cancelled,))
    try:
        return list(tracked(pool.map(function, items), what, len(items)))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _watcher(action: str, *arguments: str) -> Iterator[int | None]:
    """Have a shell run `action` when the block or this process ends. Gives its process group."""
    if os.name != "posix":
        yield None
        return
    with _start(
        ["/bin/sh", "-c", f"read -r line; {action}", "sh", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # out of reach of a signal to ours
    ) as shell:
        try:
            yield shell.pid
        finally:
            shell.communicate(b"\n")  # closing would not do: a forked worker shares the pipe


def _start(command: Sequence[str | Path], **settings: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, **settings)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None


def _kill(group: int | None) -> None:
    if group:
        with suppress(ProcessLookupError, PermissionError):  # macOS says either of an empty group
            os.killpg(group, signal.SIGKILL)
