"""Edits of a text, and how they are applied to a file without touching its other bytes."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

# It follows each new name that must differ between the patches for several sets of parameters.
SET_MARK = "\0"
_BYTE_ORDER_MARK = "\ufeff"


class Extent(NamedTuple):
    """Some text, from `start` up to `end`. Offsets count a line's end as one character."""

    start: int
    end: int

    def holds(self, other: "Extent") -> bool:
        return self.start <= other.start and other.end <= self.end


class Edit(NamedTuple):
    """Text in place of an extent, which may be empty. At one offset, the lower rank leads."""

    start: int
    end: int
    text: str
    rank: float = 0


def insertion(offset: int, text: str) -> Edit:
    """Insert whole declarations, which go before any wrapper that starts at the same offset."""
    return Edit(offset, offset, text, -1e9)


def around(extent: Extent, before: str, after: str) -> list[Edit]:
    """Wrap some text. Wrappers nest, whatever the order in which they are made."""
    start, end = extent
    return [Edit(start, start, before, start - end), Edit(end, end, after, -2e9)]


def applied(text: str, edits: Iterable[Edit], start: int = 0) -> str:
    """Edit a text, which stands at the offset `start` of its file. No two edits may overlap."""
    parts, done = list[str](), 0
    for edit in sorted(edits, key=lambda each: (each.start, each.end, each.rank)):
        assert edit.start - start >= done, "two edits overlap"
        parts += text[done : edit.start - start], edit.text
        done = edit.end - start
    return "".join([*parts, text[done:]])


def edited_file(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Edit the bytes of a file. New lines end as its first line does."""
    text = data.decode(errors="surrogateescape")
    first = int(text.startswith(_BYTE_ORDER_MARK))
    long_ends = [each.start() - first - k for k, each in enumerate(re.finditer("\r\n", text))]
    line_end = next(iter(re.findall("\r\n|\n|\r", text)[:1]), "\n")

    def in_file(offset: int) -> int:
        return first + offset + bisect_left(long_ends, offset)

    moved = (
        Edit(in_file(start), in_file(end), new.replace("\n", line_end), rank)
        for start, end, new, rank in edits
    )
    return applied(text, moved).encode(errors="surrogateescape")
