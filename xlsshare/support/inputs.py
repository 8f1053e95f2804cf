"""The files that a run has read, which it must never write.

`read_text` and `read_bytes` add to every open `guarding_inputs` block, and `write_files` refuses
what those hold. A design carries its inputs from one call to the next, so that nothing is kept
for the process as a whole.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from xlsshare.errors import EncodingError, InputError

BLOCK_INPUTS = "xlsshare_inputs"  # the attribute in which a `pyrtl.Block` carries its design's
STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `read_text` keeps a byte that is not UTF-8
_COMMENT = re.compile(r"//.*|^\s*#.*|/\*(?s:.*?)\*/", re.MULTILINE)


@dataclass
class Inputs:
    """What was read inside one block. Each path is absolute, with its links followed."""

    paths: set[Path] = field(default_factory=set)
    not_utf8: dict[Path, str] = field(default_factory=dict)  # the text of those that are not


_OPEN: ContextVar[tuple[Inputs, ...]] = ContextVar("inputs", default=())


@contextmanager
def guarding_inputs(earlier: Iterable[Path] = ()) -> Iterator[Inputs]:
    """Refuse to write any file that is read in the block, or that is among the `earlier` inputs.

    An error in a file that is not UTF-8 also says so. This serves as a decorator too.
    """
    inputs = Inputs()
    token = _OPEN.set((*_OPEN.get(), inputs))
    try:
        add_inputs(earlier)
        yield inputs
    except InputError as error:
        if line := _line_to_blame(error, inputs):
            cause = f"{error.cause} (line {line} is not UTF-8; save the file as UTF-8)"
            raise EncodingError(cause, error.place) from None
        raise
    finally:
        _OPEN.reset(token)


def add_inputs(paths: Iterable[Path]) -> None:
    """Count these files as read. This is for those that another program or library opens."""
    found = set(map(real_path, paths))
    for inputs in _OPEN.get():
        inputs.paths |= found


def add_text(path: Path, text: str) -> None:
    """Keep the text of an input that is not UTF-8, to explain an error in it."""
    if not text.isascii() and STRAY_BYTE.search(text):
        for inputs in _OPEN.get():
            inputs.not_utf8[real_path(path)] = text


def inputs_among(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield those paths that lead to an input, by whatever name or link."""
    # `new/../alu.v` leads nowhere until a write has made the folder `new`, and then to `alu.v`.
    existing = {path: identity for path in paths if (identity := _identity(real_path(path)))}
    if existing and _OPEN.get():
        # These are looked up now, since the number of a deleted file is given to another.
        read = set(map(_identity, _OPEN.get()[0].paths))
        yield from (path for path, identity in existing.items() if identity in read)


def real_path(path: Path) -> Path:
    """Follow all links. Unlike `Path.resolve`, this leaves a loop for the system to report."""
    return Path(os.path.realpath(path))


def _identity(path: Path) -> tuple[int, int] | None:
    """Give a regular file's device and inode. None for anything else, which no write destroys."""
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            return status.st_dev, status.st_ino
    return None


def _line_to_blame(error: InputError, inputs: Inputs) -> int | None:
    """Find a line that is not UTF-8 and may have caused an error. A comment elsewhere cannot."""
    if not (error.place and inputs.not_utf8) or type(error) is not InputError:
        return None
    text = inputs.not_utf8.get(real_path(Path(error.place.path)), "")
    own = text.split("\n")[error.place.line - 1 : error.place.line]
    if any(map(STRAY_BYTE.search, own)):
        return error.place.line
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    stray = STRAY_BYTE.search(code)
    return code.count("\n", 0, stray.start()) + 1 if stray else None
