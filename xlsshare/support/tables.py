"""CSV in which users' text stays text: a spreadsheet takes no cell for a formula."""

import csv
import io
import re
from collections.abc import Iterable

# The start of a formula or a comment. Quotes before it count too, so that escaping can be undone.
_NEEDS_ESCAPE = r"'*[=+\-@\t\r#]"


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Write rows as CSV, with a `'` before text that could pass for a formula or a comment."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for row in rows:
        writer.writerow(
            f"'{c}" if isinstance(c, str) and re.match(_NEEDS_ESCAPE, c) else c for c in row
        )
    return text.getvalue()


def plain_cell(cell: str) -> str:
    """Remove the `'` that `csv_text` may have put before a cell."""
    return cell[1:] if re.match(f"'{_NEEDS_ESCAPE}", cell) else cell
