"""The time limit of a run. Long loops call `check_time`, and whoever has a result so far catches.

A deadline is a reading of this machine's monotonic clock, which forked workers share. It goes to
another machine as a `Countdown`.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from xlsshare.errors import InputError


class OutOfTimeError(Exception):
    """The share of the time that a stage was given is over."""


@dataclass
class Limit:
    """When a run must end, and whether any stage was stopped for that."""

    deadline: float = math.inf
    was_reached: bool = False


_LIMIT: ContextVar[Limit | None] = ContextVar("limit", default=None)
_STOP = ContextVar("stop", default=math.inf)
_DEADLINES: dict[str, float] = {}  # on this machine's clock, by the name of a countdown


class Countdown(NamedTuple):
    """The seconds that were left of a time limit when a task was handed out."""

    name: str  # the same for all the tasks under one limit
    seconds: float

    def deadline(self) -> float:
        """Give the deadline on this machine's clock.

        A task may have waited behind others, so the earliest deadline that any of them gave holds.
        """
        deadline = min(time.monotonic() + self.seconds, _DEADLINES.get(self.name, math.inf))
        if deadline < math.inf:
            _DEADLINES[self.name] = deadline
        return deadline


def seconds_until(deadline: float) -> float:
    return deadline - time.monotonic()


def deadline_after(seconds: float | None) -> float:
    """Return the clock's reading at which a time limit ends. None means no limit."""
    if seconds is None:
        return math.inf
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise InputError(f"the time limit must be a number of seconds above 0, not {seconds!r}")
    return time.monotonic() + seconds


@contextmanager
def ending_by(deadline: float) -> Iterator[Limit]:
    """Set the deadline. It stops only what runs under `share_of_the_time`."""
    token = _LIMIT.set(limit := Limit(deadline))
    try:
        yield limit
    finally:
        _LIMIT.reset(token)


def has_deadline() -> bool:
    limit = _LIMIT.get()
    return limit is not None and limit.deadline < math.inf


def was_cut_short() -> bool:
    """Say whether the time limit has stopped any stage of this run so far."""
    limit = _LIMIT.get()
    return limit is not None and limit.was_reached


def deadline_for_share(share: float) -> float:
    """Give the time at which this share of the time that is left has passed."""
    now = time.monotonic()
    return now + share * ((_LIMIT.get() or Limit()).deadline - now)


def record_cut_short() -> None:
    """Record that the time limit has stopped a stage that ran under a deadline of its own."""
    if limit := _LIMIT.get():
        limit.was_reached = True


@contextmanager
def share_of_the_time(share: float) -> Iterator[None]:
    """Let `check_time` raise once this share of the time that is left has passed."""
    limit, stop = _LIMIT.get() or Limit(), min(_STOP.get(), deadline_for_share(share))
    token = _STOP.set(stop)
    try:
        yield
    finally:
        _STOP.reset(token)
        limit.was_reached |= time.monotonic() > stop


def seconds_left() -> float:
    return _STOP.get() - time.monotonic()


def check_time() -> None:
    if seconds_left() < 0:
        raise OutOfTimeError
