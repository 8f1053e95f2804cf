"""The errors that a user can cause, and where in their files they point."""

import signal
from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

MEMORY_ADVICE = "allow more memory, or use fewer --jobs"
MAX_CAUSES = 20  # that one error lists


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1; 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class InputError(Exception):
    """A design, option or file that cannot be used, with its place and cause.

    If there are several causes, those are of the first. `others` has the next ones, and `omitted`
    counts the rest.
    """

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place
        self.others: tuple[InputError, ...] = ()
        self.omitted = 0

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.cause}" if self.place else self.cause]
        lines += map(str, self.others)
        if self.omitted:
            lines.append(f"and {self.omitted:,} more")
        return "\n".join(lines)

    def at(self, place: Place | None) -> "InputError":
        """Give this error with `place` as its place, unless it already has one."""
        located = copy(self)
        located.place = self.place or place
        return located


def raise_all(errors: Iterable[InputError]) -> None:
    """Raise one error that names these causes, each once, if there are any.

    A line that fails in many instances must not crowd out the other lines, so each place has its
    first cause listed before any has its second.
    """
    distinct: dict[tuple[Place | None, str], InputError] = {}
    omitted = 0
    for error in errors:
        omitted += error.omitted
        for each in (error, *error.others):
            distinct.setdefault((each.place, each.cause), each)
    ranked, count = [], Counter[Place | None]()
    for error in map(copy, distinct.values()):
        error.others, error.omitted = (), 0
        count[error.place] += 1
        ranked.append((count[error.place], error))
    if ranked:
        first, *others = (error for _, error in sorted(ranked, key=lambda pair: pair[0]))
        first.others = tuple(others[: MAX_CAUSES - 1])
        first.omitted = omitted + len(others) - len(first.others)
        raise first


class LimitError(InputError):
    """The design is larger than a limit allows. Reading on would only meet that limit again."""


class UnknownParameterError(InputError):
    """A parameter was set that the design does not have."""

    def __init__(self, cause: str, place: Place | None = None, name: str = "") -> None:
        super().__init__(cause, place)
        self.name = name


class EncodingError(InputError):
    """A file could not be read, and is not UTF-8."""


class KilledError(InputError):
    """A process of the run ended before its work was done."""

    @classmethod
    def of(cls, who: str, status: int) -> "KilledError":
        """Describe an exit status. A negative one is a signal, as `subprocess` gives it."""
        if status == -signal.SIGKILL:
            return cls(f"{who} was killed, as happens when memory runs out; {MEMORY_ADVICE}")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return cls(f"{who} ended before its work was done ({how})")


class InternalError(Exception):
    """A fault in xlsshare itself. Nothing is written after one."""
