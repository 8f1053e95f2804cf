"""The time limit of a run. Long loops call `check_time`, and whoever has a result so far catches.

Times are those of the wall clock, so that one deadline holds for every worker.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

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


def deadline_after(seconds: float | None) -> float:
    if seconds is None:
        return math.inf
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise InputError(f"the time limit must be a number of seconds above 0, not {seconds!r}")
    return time.time() + seconds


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


@contextmanager
def share_of_the_time(share: float) -> Iterator[None]:
    """Let `check_time` raise once this share of the time that is left has passed."""
    limit, now = _LIMIT.get() or Limit(), time.time()
    stop = min(_STOP.get(), now + share * (limit.deadline - now))
    token = _STOP.set(stop)
    try:
        yield
    finally:
        _STOP.reset(token)
        limit.was_reached |= time.time() > stop


def seconds_left() -> float:
    return _STOP.get() - time.time()


def check_time() -> None:
    if seconds_left() < 0:
        raise OutOfTimeError
