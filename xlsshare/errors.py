"""The errors that a user can cause, and where in their files they point."""

from typing import NamedTuple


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
        """This error, located at `place` unless it knows better."""
        return InputError(self.cause, self.place or place)


class UnknownParameterError(InputError):
    """A parameter was set that the design does not have."""

    def __init__(self, cause: str, place: Place | None = None, name: str = "") -> None:
        super().__init__(cause, place)
        self.name = name


class InternalError(Exception):
    """A fault in xlsshare itself. Nothing is written after one."""
