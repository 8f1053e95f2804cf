"""Breaks the new code and the new comments of a patch into lines."""

import re
from collections.abc import Iterator, Sequence

from xlsshare.patching.terms import Term

LINE_LENGTH = 100  # columns, with the indentation
# An escaped name is one token, since it may hold brackets.
_TOKEN = re.compile(r"\\\S+|[(\[{]|[)\]}]|(?<=[,?]) | (?=(?:\|\||&&|[-+|^&*]) )")


def columns(text: str) -> int:
    return len(text.expandtabs(4))


def statement(head: str, term: Term, step: str, room: int) -> list[str]:
    """Write `head`, a term and a semicolon in `room` columns. A select gets a line for each arm."""
    line = f"{head} {term.text};"
    if columns(line) <= room:
        return [line]
    rows = list(term.operands) if term.operator == "?" else [term.text]
    rows[-1] += ";"
    inside = room - columns(step)
    return [head, *(step + line for row in rows for line in wrapped(row, step, inside))]


def wrapped(code: str, step: str, room: int) -> list[str]:
    """Break some code at its outermost commas and operators, and deeper only where it must."""
    first, *rest = filled(list(_pieces(code, room - columns(step))), room - columns(step))
    return [code] if columns(code) <= room else [first, *(step + line for line in rest)]


def _pieces(code: str, room: int) -> Iterator[str]:
    breaks: dict[tuple[int, bool], list[int]] = {}  # by depth; at each, a `?` is the best place
    depth = 0
    for token in _TOKEN.finditer(code):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == " ":
            breaks.setdefault((depth, code[token.start() - 1] != "?"), []).append(token.start())
    if len(code) <= room or not breaks:
        yield code
        return
    places = breaks[min(breaks)]
    for start, end in zip([-1, *places], [*places, len(code)], strict=True):
        yield from _pieces(code[start + 1 : end], room)


def filled(pieces: Sequence[str], room: int) -> list[str]:
    """Put as many pieces on each line as fit."""
    lines = list(pieces[:1])
    for piece in pieces[1:]:
        if len(lines[-1]) + 1 + len(piece) <= room:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def in_paragraphs(lines: Sequence[str]) -> Iterator[str]:
    """Put an empty line between code and a comment or a function after it in the same block."""
    for above, line in zip(["//", *lines], lines, strict=False):
        is_first = above.lstrip().startswith("//") or " begin : " in above
        if line.lstrip().startswith(("//", "function ")) and not is_first:
            yield ""
        yield line
