"""The errors that a user can cause, and where in their files they point."""

import signal
from typing import NamedTuple

MEMORY_ADVICE = "allow more memory, or use fewer --jobs"


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1; 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class InputError(Exception):
    """A design, option or file that cannot be used, with its place and cause."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def at(self, place: Place | None) -> "InputError":
        """Give this error with `place` as its place, unless it already has one."""
        return InputError(self.cause, self.place or place)


class UnknownParameterError(InputError):
    """A parameter was set that the design does not have."""

    def __init__(self, cause: str, place: Place | None = None, name: str = "") -> None:
        super().__init__(cause, place)
        self.name = name


class EncodingError(InputError):
    """A file could not be read, and is not UTF-8."""

    def at(self, place: Place | None) -> "InputError":
        return EncodingError(self.cause, self.place or place)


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
