"""Runs a command in a child process, so that it can be stopped at any moment.

Python handles a signal only between bytecodes, and a solver may not return for minutes. The
parent does nothing but wait, so it can always answer. It also outlives a crash of the child.
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from xlsshare.errors import InternalError

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_GRACE_SECONDS = 0.4  # for the child to remove its staged files, before it is killed
_PR_SET_PDEATHSIG = 1  # from <linux/prctl.h>: the signal to get when the parent dies


def supervised(command: Callable[[], int]) -> int:
    """Run `command`, on Linux in a child process, and return its exit status.

    Raises KeyboardInterrupt on Ctrl-C or SIGTERM.
    """
    if sys.platform != "linux":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return command()
    awaited = {signal.SIGCHLD}
    awaited |= {stop for stop in _STOP_SIGNALS if signal.getsignal(stop) != signal.SIG_IGN}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if child == 0:
        _run_child(command, mask)
    while signal.sigwait(awaited) == signal.SIGCHLD:
        finished, status = os.waitpid(child, os.WNOHANG)
        if finished and os.WIFSIGNALED(status):
            raise InternalError(f"the run ended on {signal.Signals(os.WTERMSIG(status)).name}")
        if finished:
            return os.WEXITSTATUS(status)
    _stop(child)
    raise KeyboardInterrupt


def _run_child(command: Callable[[], int], mask: set[int | signal.Signals]) -> NoReturn:
    """Run `command` in the forked child, under the signal mask `mask`, and exit with its status."""
    _die_with_parent()
    os.register_at_fork(after_in_child=_die_with_parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on, once
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 128 + signal.SIGINT
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        status = command()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status)  # freeing millions of objects one by one would only delay the exit


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _stop(child: int) -> None:
    """Send the child SIGTERM, and kill it if it outlasts the grace period."""
    os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline:
        if os.waitpid(child, os.WNOHANG)[0]:
            return
        time.sleep(0.01)
    os.kill(child, signal.SIGKILL)
