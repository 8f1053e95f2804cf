"""Runs a command in a child process, so that it can be stopped at any moment.

Python handles a signal only between bytecodes, and a solver may not return for minutes. The
parent does nothing but wait, so it can always answer. It also outlives a crash of the child.
"""

import ctypes
import mmap
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from xlsshare.errors import MEMORY_ADVICE, InternalError, KilledError
from xlsshare.support.memory import memory_limit
from xlsshare.support.workers import die_with_parent

_GRACE_SECONDS = 0.4  # for the child to remove its staged files, before it is killed
_PR_SET_CHILD_SUBREAPER = 36  # from <linux/prctl.h>: orphans become children of this process


def supervised(command: Callable[[], int]) -> int:
    """Run `command`, on Linux in a child process, and return its exit status.

    Raises KeyboardInterrupt on Ctrl-C, SIGTERM or SIGHUP.
    """
    if sys.platform != "linux":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return command()
    awaited = {signal.SIGCHLD}
    stops = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    awaited |= {stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    is_done = mmap.mmap(-1, 1)  # a byte that the child shares, since a library may call `exit`
    parent, child = os.getpid(), os.fork()
    if child == 0:
        die_with_parent(parent)
        _run_child(command, mask, is_done)
    while signal.sigwait(awaited) == signal.SIGCHLD:
        finished, status = os.waitpid(child, os.WNOHANG)
        if finished and (os.WIFSIGNALED(status) or not is_done[0]):
            _wait_for_orphans()
            raise _cause_of(os.waitstatus_to_exitcode(status))
        if finished:
            return os.WEXITSTATUS(status)
    _stop(child)
    _wait_for_orphans()
    raise KeyboardInterrupt


def _cause_of(status: int) -> Exception:
    """Make the error for a child that ended early. A negative status is a signal."""
    if status == -signal.SIGKILL:
        return KilledError.of("the run", status)
    how = f"on {signal.Signals(-status).name}" if status < 0 else f"early, with status {status}"
    if limit := memory_limit():  # a library in C exits or crashes when it gets no memory
        cause = f"the run ended {how}, likely at its memory limit of {limit >> 20:,} MB"
        return KilledError(f"{cause}; {MEMORY_ADVICE}")
    return InternalError(f"the run ended {how}")


def _run_child(
    command: Callable[[], int], mask: set[int | signal.Signals], is_done: mmap.mmap
) -> NoReturn:
    """Run `command` in the forked child, under the signal mask `mask`, and exit with its status."""
    for stop in (signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)  # the parent passes it on, once
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 128 + signal.SIGINT
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        status = command()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        is_done[0] = 1
        os._exit(status)  # freeing millions of objects one by one would only delay the exit


def _wait_for_orphans() -> None:
    """Give the child's workers and programs time to end, and its temporary folders time to go."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ChildProcessError):  # none is left
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)


def _stop(child: int) -> None:
    """Send the child SIGTERM, and kill it if it outlasts the grace period."""
    os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline:
        if os.waitpid(child, os.WNOHANG)[0]:
            return
        time.sleep(0.01)
    os.kill(child, signal.SIGKILL)
