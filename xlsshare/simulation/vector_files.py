"""Reads rows of port values from CSV or JSON Lines, as people and their tools save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.support.files import read_text
from xlsshare.support.tables import plain_cell

Cells = Iterable[tuple[str, object]]
Numbered = Iterator[tuple[int, Cells]]

_MAX_ROWS_TO_THE_HEADER = 100  # blank rows and comments aside
_EXACT_DIGITS = 15  # that a spreadsheet, or a float, is sure to keep
# A column with one of these names, which the design does not have, only numbers the rows.
_INDEX_NAMES = re.compile(
    r"#|[in]|no\.?|nr|id|idx|index|level_0|(case|cycle|row|step|test|vector)( ?#| no\.?)?",
    re.IGNORECASE,
)
_REMARK_NAMES = re.compile("(comment|description|note|remark)s?", re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: \d+")  # pandas' index, also after it was read and saved again
_FLOAT = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]\d{1,4})?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_vectors(path: Path, names: Collection[str]) -> list[tuple[Place, dict[str, int]]]:
    """Read each row, and say where it stands. An empty cell is left out of its row.

    `names` are those of the design's ports and state. The rows spell them as the design does.
    """
    suffix, known = path.suffix.lower(), _Names(names)
    if suffix not in (".csv", ".jsonl", ".ndjson"):
        raise InputError("vectors must be a .csv or a .jsonl file", Place(str(path)))
    text = read_text(path)
    lines = _csv(text, str(path), known) if suffix == ".csv" else _json_lines(text, str(path))
    rows, last_index = [], dict[str, int]()
    for line, cells in lines:
        place = Place(str(path), line)
        try:
            row = {name: _number(name, cell) for name, cell in known.respelled(cells).items()}
            for name in [name for name in row if known.is_index(name)]:
                number = row.pop(name)
                # With a gap or out of order, the rows would not be the cycles that they claim.
                if number != (expected := last_index.get(name, number - 1) + 1):
                    raise InputError(f"{name!r} numbers the rows, so it must be {expected} here")
                last_index[name] = number
        except InputError as error:
            raise error.at(place) from None
        rows.append((place, row))
    if not rows:
        raise InputError("there are no rows of values", Place(str(path)))
    return rows


class _Names:
    """Matches the names in a file with the design's, which may be in another case."""

    def __init__(self, names: Collection[str]) -> None:
        self._by_folded: dict[str, list[str]] = {}
        for name in sorted(set(names)):
            self._by_folded.setdefault(name.casefold(), []).append(name)

    def candidates(self, given: str) -> list[str]:
        """List the names that one may stand for. A memory's word is `name[address]`."""
        found = self._by_folded.get(given.casefold(), [])
        if not found and (word := re.fullmatch(r"(.*)(\[\d+\])", given)):
            found = [name + word[2] for name in self._by_folded.get(word[1].casefold(), [])]
        return [given] if given in found else found

    def is_index(self, given: str) -> bool:
        return bool(_INDEX_NAMES.fullmatch(given)) and not self.candidates(given)

    def respelled(self, cells: Cells) -> dict[str, object]:
        """Give the cells that are not empty, by the design's names. Only remarks are left out."""
        row, spellings = {}, dict[str, str]()
        for given, cell in cells:
            name, *others = self.candidates(given) or [given]
            if others:
                raise InputError(f"{given!r} could be {name!r} or {others[0]!r}; match the case")
            if name in spellings:
                raise InputError(f"{spellings[name]!r} and {given!r} both name {name!r}")
            spellings[name] = given
            is_remark = _REMARK_NAMES.fullmatch(given) and not self.candidates(given)
            if cell not in ("", None) and not is_remark:
                row[name] = cell
        return row


def _csv(text: str, path: str, known: _Names) -> Numbered:
    """Give each row of a CSV file, as its line number and its (name, cell) pairs.

    Titles above the header, blank rows, `#` comments and pandas' index are left out.
    """
    text = _with_header_uncommented(text, known)
    by_count = sorted(",;\t", key=re.sub(r"(?m)^#.*", "", text).count, reverse=True)
    headers = {delimiter: _header(text, path, delimiter, known) for delimiter in by_count}
    delimiter = max(by_count, key=lambda each: headers[each][0])
    header_line, above, names = headers[delimiter][1], list[tuple[int, list[str]]](), list[str]()
    for line, cells in _rows(text, path, delimiter):
        # A full row that starts with a spreadsheet's #N/A or #REF! is no comment.
        is_comment = re.match("#( |$)" if len(cells) == len(names) else "#", cells[0])
        if is_comment and line != header_line:
            continue
        if line < header_line:
            above.append((line, cells))
        elif not names:
            names = _column_names(cells, Place(path, line))
            for early, values in above:
                is_a_title = len(values) > 1 and not any(values[1:])  # such as a date
                if len(values) == len(names) and _are_values(values) and not is_a_title:
                    raise InputError("these values stand above the names", Place(path, early))
        elif len(cells) != len(names):
            cause = f"{len(cells)} values stand under {len(names)} names"
            raise InputError(cause, Place(path, line))
        else:
            yield line, _named_cells(names, cells, Place(path, line))


def _with_header_uncommented(text: str, known: _Names) -> str:
    """Take the `# ` off a first line of the design's names, which NumPy writes as a comment."""
    first, _, rest = text.partition("\n")
    names = re.split("[,;\t]", first.removeprefix("# "))
    is_header = all(known.candidates(name.strip()) for name in names)
    has_values_next = _are_values(re.split("[,;\t]", rest.partition("\n")[0]))
    return text.removeprefix("# ") if is_header and has_values_next else text


def _rows(text: str, path: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Give the line number and the cells of each row that is not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(str(error), Place(path, reader.line_num)) from None


def _header(text: str, path: str, delimiter: str, known: _Names) -> tuple[int, int]:
    """Find the header: the early row with most of the design's names. Return (names, line).

    Both are 0 if no row has any.
    """
    best = 0, 0
    with suppress(InputError):  # this may be the wrong delimiter
        rows = (row for row in _rows(text, path, delimiter) if not re.match("#.", row[1][0]))
        for line, cells in islice(rows, _MAX_ROWS_TO_THE_HEADER):
            if count := sum(bool(known.candidates(plain_cell(cell))) for cell in cells):
                best = max(best, (count, line))
            elif best[0] and _are_values(cells):
                break
    return best


def _are_values(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"([-+]?\d[\w.,+-]*|true|false)?", cell.lower()) for cell in cells)


def _column_names(cells: Sequence[str], place: Place) -> list[str]:
    """Give the name of each column, which is empty if it has none."""
    names = ["" if _UNNAMED.fullmatch(cell) else plain_cell(cell) for cell in cells]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are named {twice[0]!r}", place)
    if not any(names):
        raise InputError("no column has a name", place)
    return names


def _named_cells(names: Sequence[str], cells: Sequence[str], place: Place) -> Cells:
    """Pair the cells with their names. Unnamed columns at the left are an index, and dropped."""
    first = next(column for column, name in enumerate(names) if name)
    for column in range(first, len(names)):
        if cells[column] and not names[column]:
            raise InputError(f"column {column + 1} has a value, but no name", place)
    return [(name, cell) for name, cell in zip(names, cells, strict=True) if name]


def _json_lines(text: str, path: str) -> Numbered:
    """Give each object of a JSON Lines file, as its line number and its (name, value) pairs."""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            # As pairs, a name that comes twice is not lost. As a Decimal, no digit is.
            row = json.loads(line, object_pairs_hook=tuple, parse_float=Decimal)
        except json.JSONDecodeError as error:
            raise InputError(error.msg, Place(path, number, error.colno)) from None
        except (RecursionError, ValueError, ArithmeticError):
            row = None
        if not isinstance(row, tuple):
            raise InputError("each line must be an object of names and values", Place(path, number))
        yield number, row


def _number(name: str, cell: object) -> int:
    """Read a cell as an integer. Text may be decimal, or have a prefix such as `0x` or `0b`."""
    if isinstance(cell, int):
        return int(cell)
    if isinstance(cell, Decimal):
        return _whole(name, cell, str(cell))
    if isinstance(cell, str):
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if text.lower() in ("true", "false"):
            return int(text.lower() == "true")
        if _THOUSANDS.fullmatch(text):
            raise InputError(
                f"{name!r} is {text}, which may be thousands or a fraction: write digits"
            )
        with suppress(ValueError):
            return int(text, 10 if text.lstrip("+-").isdigit() else 0)
        if _FLOAT.fullmatch(text):
            return _whole(name, Decimal(text.replace(",", ".")), text)
    raise _not_whole(name, cell)


def _whole(name: str, value: Decimal, text: str) -> int:
    """Convert a number such as `6.0`, unless whatever wrote it may have rounded it."""
    exponent = value.as_tuple().exponent
    assert isinstance(exponent, int)
    if value and (exponent > 0 or value.adjusted() >= _EXACT_DIGITS):
        raise InputError(
            f"{name!r} is {text:.40}, which may have been rounded: save all its digits, as text "
            "or as an integer"
        )
    if value != value.to_integral_value():
        raise _not_whole(name, text)
    return int(value)


def _not_whole(name: str, cell: object) -> InputError:
    return InputError(f"{name!r} needs a whole number (12, -3, 0x1f, 0b101), not {cell!r:.40}")
