"""Writes the changes in a source tree as a unified diff, for `git apply` and `patch -p1`."""

import difflib
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from xlsshare.writers.tree import ChangedFile

SUFFIXES = (".patch", ".diff")


def folder_to_apply_in(files: list[ChangedFile]) -> Path:
    """Give the current folder, or the nearest above it that holds all the files.

    Both programs refuse a path with `..`, and git refuses one that leads through a link.
    """
    return Path(os.path.commonpath([Path.cwd(), *(each.path.resolve() for each in files)]))


def unified_diff(files: list[ChangedFile]) -> bytes:
    """Write one diff for some files. It is empty if there are none."""
    folder, lines = folder_to_apply_in(files), list[str]()
    for each in files:
        name = each.path.resolve().relative_to(folder).as_posix()
        lines += f"--- {_quoted(f'a/{name}')}\n", f"+++ {_quoted(f'b/{name}')}\n"
        for line in hunks(each):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines).encode(errors="surrogateescape")


def hunks(file: ChangedFile) -> Iterator[str]:
    """Yield the lines of a file's hunks, each with the end that it has in the file."""
    lines = difflib.unified_diff(_lines(file.old), _lines(file.new))
    return islice(lines, 2, None)  # without the `---` and `+++` lines


def _lines(data: bytes) -> list[str]:
    """Split at line feeds alone, as both programs do."""
    return [line.decode(errors="surrogateescape") for line in io.BytesIO(data)]


def _quoted(name: str) -> str:
    """Write a file's name as git does. A tab marks the end of one that has spaces."""
    special = r'[\x00-\x1f"\\]'
    if re.search(special, name):
        escaped = re.sub(special, lambda found: f"\\{ord(found[0]):03o}", name)
        return f'"{escaped}"'
    return f"{name}\t" if " " in name else name
