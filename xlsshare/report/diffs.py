"""The edits of a source tree as the page shows them: a diff, with each shared unit's saving."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlsshare.report.results import Result
from xlsshare.support.collect import grouped
from xlsshare.transforms.remarks import Fold
from xlsshare.writers.diff import hunks
from xlsshare.writers.tree import ChangedFile, changed_files

_KINDS = {"+": "added", "-": "removed", "@": "hunk", " ": "kept"}
_MODULE = re.compile(r"\b(?:macro)?module\s+(?:automatic\s+|static\s+)?\\?([^\s#(;]+)")
_WIRE = re.compile(r"\+\s*(?:wire|assign)\b[^=]*?(\w+?)(?:_set\d+)?(?:_quotient|_remainder)? =")


class Line(NamedTuple):
    """One line of a diff. The line of a shared unit has that unit's estimated saving."""

    kind: str
    number: int  # in the edited file; 0 for a line that it does not have
    text: str
    saving: float | None = None


def diffs_of(result: Result) -> list[tuple[str, list[Line]]]:
    """List each file that the result changes, with its lines."""
    source, tree = result.design.source, result.design.tree
    files = changed_files(source, tree) if source and tree else []
    return [(each.name, _with_savings(each, list(_lines(each)), result.folds)) for each in files]


def _lines(file: ChangedFile) -> Iterator[Line]:
    """Yield the lines of a file's diff, each with its kind and its number in the edited file."""
    number = 0
    for text in hunks(file):
        if start := re.match(r"@@ \S+ \+(\d+)", text):
            number = int(start[1]) - 1
        is_in_file = text[0] in "+ "
        if is_in_file:
            number += 1
        yield Line(_KINDS[text[0]], number if is_in_file else 0, text.rstrip("\r\n"))


def _with_savings(file: ChangedFile, lines: list[Line], folds: Sequence[Fold]) -> list[Line]:
    """Give each saving to the line of its unit. In a loop, one line stands for several units."""
    modules, module = [""], ""  # by line number, the module that the line is in
    for text in file.new.decode(errors="replace").split("\n"):
        module = found[1] if (found := _MODULE.search(text.partition("//")[0])) else module
        modules.append(module)
    places: dict[tuple[str, str], list[int]] = {}
    for at, line in enumerate(lines):
        if wire := _WIRE.match(line.text):
            places.setdefault((modules[line.number], wire[1]), []).append(at)
    units = grouped(((e.entity, e.name.rpartition(".")[2]), e.saving) for e in folds)
    for key, savings in units.items():
        own = places.get(key, [])
        savings = savings if len(savings) == len(own) else [sum(savings)]
        for at, saving in zip(own, savings, strict=False):
            lines[at] = lines[at]._replace(saving=saving)
    return lines
