"""Rows of port values, from CSV or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.support.files import read_text
from xlsshare.support.tables import plain_cell

Numbered = Iterator[tuple[int, Iterable[tuple[str, object]]]]


def read_vectors(path: Path) -> list[tuple[Place, dict[str, int]]]:
    """Each row, and where it stands. An empty cell is left out of its row."""
    readers = {".csv": _csv, ".jsonl": _json_lines, ".ndjson": _json_lines}
    if path.suffix.lower() not in readers:
        raise InputError("vectors must be a .csv or a .jsonl file", Place(str(path)))
    rows = []
    for line, cells in readers[path.suffix.lower()](read_text(path), str(path)):
        place = Place(str(path), line)
        rows.append(
            (place, {name: _number(name, cell, place) for name, cell in cells if cell != ""})
        )
    if not rows:
        raise InputError("there are no rows of values", Place(str(path)))
    return rows


def _csv(text: str, path: str) -> Numbered:
    """Each row of a CSV file, as its line number and its (name, cell) pairs.

    The first row has the names. The delimiter is whichever of comma, semicolon and tab is most
    frequent. Blank rows and `#` comments are skipped.
    """
    delimiter = max(",;\t", key=re.sub(r"(?m)^#.*", "", text).count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    names: list[str] = []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            place = Place(path, reader.line_num)
            # A full row that starts with a spreadsheet's #N/A or #REF! is no comment.
            if not any(cells) or re.match("#( |$)" if len(cells) == len(names) else "#", cells[0]):
                continue
            if not names:
                names = list(map(plain_cell, cells))
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"two columns are named {twice[0]!r}", place)
            elif len(cells) != len(names):
                raise InputError(f"{len(cells)} values stand under {len(names)} names", place)
            else:
                yield reader.line_num, zip(names, cells, strict=True)
    except csv.Error as error:
        raise InputError(str(error), Place(path, reader.line_num)) from None


def _json_lines(text: str, path: str) -> Numbered:
    """Each object of a JSON Lines file, as its line number and its (name, value) pairs."""
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = json.loads(line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise InputError(error.msg, Place(path, number, error.colno)) from None
        except (RecursionError, ValueError):
            row = None
        if isinstance(row, dict):
            yield number, row.items()
        elif line.strip():
            raise InputError("each line must be an object of names and values", Place(path, number))


def _number(name: str, cell: object, place: Place) -> int:
    """A cell as an integer. Text may be decimal, or have a prefix such as `0x` or `0b`."""
    try:
        if isinstance(cell, str):
            return int(cell, 10 if cell.lstrip("+-").isdigit() else 0)
        if isinstance(cell, int):
            return int(cell)
    except ValueError:
        pass
    raise InputError(
        f"{name!r} needs a whole number (12, -3, 0x1f, 0b101), not {cell!r:.40}", place
    )
