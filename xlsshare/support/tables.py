"""CSV in which users' text stays text: a spreadsheet takes no cell for a formula."""

import csv
import io
import re
from collections.abc import Iterable

_ACTIVE = r"'*[=+\-@\t\r#]"


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for row in rows:
        writer.writerow(f"'{c}" if isinstance(c, str) and re.match(_ACTIVE, c) else c for c in row)
    return text.getvalue()


def plain_cell(cell: str) -> str:
    """The text that `csv_text` was given."""
    return cell[1:] if re.match(f"'{_ACTIVE}", cell) else cell
