"""Deletes the comments and the empty lines that deleted code would leave behind."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from xlsshare.patching.edits import Edit, Extent
from xlsshare.patching.text import ModuleText, is_a_remark

_RULE = re.compile(r"([-=*/#_~])\1{3}")  # as in the heading of a section
_FOLD_MARK = re.compile(r"\{\{\{|\}\}\}")  # an editor needs these in pairs
_OPENS, _CLOSES = re.compile(r"\bbegin\b(\s*:\s*\w+)?\s*(//.*)?$"), re.compile(r"\s*end\b")


def with_their_comments(
    text: ModuleText, deletions: Sequence[Edit], names: Collection[str]
) -> list[Edit]:
    """Delete also the comments on deleted code, which declared or assigned `names`.

    A comment is on the code before it in its line, or on the lines below it up to an empty one.
    A heading may be on more than that, so it goes only if it starts with one of the names.
    """
    found = [_with_rest_of_line(text, each) for each in deletions]
    lines = _lines(text)
    gone = _deleted(lines, found)
    for first, last in _stretches([k in gone for k in range(len(lines))]):
        top = first
        while top and _is_free_comment(text[lines[top - 1]]):
            top -= 1
        comment = "".join(text[line] for line in lines[top:first])
        below = text[lines[last]]
        is_all_gone = not below.strip() or _CLOSES.match(below) or is_a_remark(below)
        subject = next(iter(re.findall(r"[A-Za-z][\w$]*", comment)), "")
        if subject in names or (is_all_gone and not _RULE.search(comment)):
            found += (Edit(*line, "") for line in lines[top:first])
    return found


def with_single_gaps(text: ModuleText, edits: Sequence[Edit]) -> list[Edit]:
    """Add the edits that delete the empty lines which only set deleted code apart."""
    lines = _lines(text)
    gone, found = _deleted(lines, edits), list(edits)
    inserted = {each.start: each.text for each in edits if each.start == each.end}
    is_void = [
        k in gone
        or not (text[line].strip() or any(e.start < line.end and line.start < e.end for e in edits))
        for k, line in enumerate(lines)
    ]
    for start, end in _stretches(is_void):
        cuts = [k for k in range(start + 1, end) if lines[k].start in inserted]
        for first, last in zip([start, *cuts], [*cuts, end], strict=True):
            deleted = [k for k in range(first, last) if k in gone]
            if not deleted:
                continue
            leading, trailing = deleted[0] - first, last - 1 - deleted[-1]
            above = inserted.get(lines[first].start) or text[lines[first - 1]]
            if above.endswith("\n\n"):
                kept = 0
            elif _OPENS.search(above):
                kept = leading
            elif _CLOSES.match(text[lines[last]]):
                kept = trailing
            else:
                kept = max(leading, trailing, 1)
            empty = [k for k in range(first, last) if k not in gone]
            found += (Edit(*lines[k], "") for k in empty[kept:])
    return found


def _lines(text: ModuleText) -> list[Extent]:
    """List the lines of a module. The first and the last are never empty, and never deleted."""
    start = text.line_start(text.whole.start)
    lines = re.finditer(r"[^\n]*\n|[^\n]+", text.text[start : text.whole.end])
    return [Extent(start + each.start(), start + each.end()) for each in lines]


def _deleted(lines: Sequence[Extent], edits: Sequence[Edit]) -> set[int]:
    extents = [Extent(each.start, each.end) for each in edits if not each.text]
    return {k for k, line in enumerate(lines) if any(each.holds(line) for each in extents)}


def _is_whole_lines(text: ModuleText, edit: Edit) -> bool:
    return all(text.line_start(offset) == offset for offset in (edit.start, edit.end))


def _stretches(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    """Yield where each stretch of true flags starts and ends."""
    start = 0
    for flag, alike in groupby(flags):
        end = start + len(list(alike))
        if flag:
            yield start, end
        start = end


def _with_rest_of_line(text: ModuleText, deletion: Edit) -> Edit:
    start, end = text.line_start(deletion.start), text.text.find("\n", deletion.end) + 1
    is_alone = not text.text[start : deletion.start].strip() and end
    if is_alone and not _is_whole_lines(text, deletion):
        is_remarked = _is_free_comment(text.text[deletion.end : end])
        return Edit(start, end, "") if is_remarked else deletion
    return deletion


def _is_free_comment(line: str) -> bool:
    """Say whether a line is a comment that can go without harm to any other text."""
    return is_a_remark(line) and "*/" not in line and not _FOLD_MARK.search(line)
