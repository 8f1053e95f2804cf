"""The text of one module: where each piece of its syntax stands, and how it is laid out."""

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from xlsshare.errors import InputError
from xlsshare.patching.edits import SET_MARK, Edit, Extent, insertion
from xlsshare.readers.verilog.slang import Location, Syntax, tokens_of
from xlsshare.readers.verilog.sources import Sources

# Text with one of these is never replaced, since what it hides or sets would be lost.
_DIRECTIVE = re.compile(
    r"`(ifn?def|elsif|else|endif|define|undef|include|line|pragma)\b"
    r"|\b(translate|synthesis|lint)_o(n|ff)\b"
)
_PRAGMA = re.compile(r"\b(synopsys|synthesis|pragma|verilator|cadence|spyglass)\b", re.IGNORECASE)
_ALIGNED_COMMENT = re.compile(r"(?<=;) {3,}(?=//)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


class ModuleText:
    """Raises InputError unless the module has a text of its own."""

    def __init__(self, sources: Sources, module: Syntax) -> None:
        self.sources, self.module, self._manager = sources, module, sources.manager
        span = sources.span_of(module.sourceRange)
        if span is None:
            raise InputError("a macro makes its first or its last line")
        self.path: Path = span[0]
        self.text, self.whole = sources.text_of(self.path), Extent(*span[1:])
        self._buffer = module.sourceRange.start.buffer.id
        if self._is_included_again():
            raise InputError("its file is included more than once, and makes another module too")

    def _is_included_again(self) -> bool:
        """Say whether another module is made of the same text, under other macros."""
        unit = self.module
        while unit.parent is not None:
            unit = unit.parent
        for other in (each for each in unit.members if each.kind == self.module.kind):
            path, start, end = self.sources.span_of(other.sourceRange) or (self.path, 0, 0)
            overlaps = start < self.whole.end and self.whole.start < end
            is_another_copy = other.sourceRange.start.buffer.id != self._buffer
            if overlaps and is_another_copy and path.resolve() == self.path.resolve():
                return True
        return False

    def __getitem__(self, extent: Extent) -> str:
        return self.text[extent.start : extent.end]

    @cached_property
    def tokens(self) -> list[Any]:
        return tokens_of(self.module)

    @cached_property
    def _numbers(self) -> dict[Location, int]:
        return {token.location: number for number, token in enumerate(self.tokens)}

    def number_of(self, location: Location) -> int | None:
        """Count the module's tokens before the one at a location."""
        return self._numbers.get(location)

    def written_at(self, token: Any) -> Extent | None:
        """Find a token in the file, or the whole use of the macro that gave it."""
        extent = token.range
        while self._manager.isMacroLoc(extent.start):
            extent = self._manager.getExpansionRange(extent.start)
        return self._in_file(extent.start, extent.end)

    def _in_file(self, start: Location, end: Location) -> Extent | None:
        if start.buffer.id != self._buffer or end.buffer.id != self._buffer:
            return None
        return Extent(self.sources.offset_of(start), self.sources.offset_of(end))

    def extent(self, syntax: Syntax) -> Extent | None:
        """Find some syntax in the file. None unless that text is its own, and can be replaced."""
        first, last = (
            self.number_of(token.location)
            for token in (syntax.getFirstToken(), syntax.getLastToken())
        )
        if first is None or last is None:
            return None
        before, start, end, after = (
            self.written_at(self.tokens[k]) for k in (first - 1, first, last, last + 1)
        )
        if start is None or end is None:
            return None
        found: Extent | None = Extent(start.start, end.end)
        if before == start or after == end:
            found = self._argument(first, last, start)
        return None if found is None or self.has_directives(found) else found

    def has_directives(self, extent: Extent) -> bool:
        """Say whether some text hides code from a build or a tool, or sets a macro."""
        return bool(_DIRECTIVE.search(self[extent]))

    def _argument(self, first: int, last: int, use: Extent) -> Extent | None:
        """Find tokens that stand side by side in one argument of a macro."""
        found = []
        for token in self.tokens[first : last + 1]:
            start = self._manager.getFullyOriginalLoc(token.location)
            own = self._in_file(start, start)
            if own is None or not use.holds(own) or not self._manager.isMacroArgLoc(token.location):
                return None
            found.append(Extent(own.start, own.start + len(token.rawText)))
        whole = Extent(found[0].start, found[-1].end)
        is_unbroken = "".join(self.code(whole).split()) == "".join(map(self.__getitem__, found))
        return whole if is_unbroken else None

    def code(self, extent: Extent) -> str:
        """Give some text on one line, without its comments."""
        return " ".join(_COMMENT.sub(" ", self[extent]).split())

    # Layout

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def indentation(self, offset: int) -> str:
        """Give the white space that starts the line of an offset."""
        line = self.text[self.line_start(offset) : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @cached_property
    def step(self) -> str:
        """One level of indentation, as the module has it."""
        indents = re.findall(r"(?m)^([ \t]*)[\w`]", self[self.whole])
        if 2 * sum(each[:1] == "\t" for each in indents) > sum(map(bool, indents)):
            return "\t"
        pairs = pairwise(len(each) for each in indents if "\t" not in each)
        rises = Counter(inner - outer for outer, inner in pairs if 2 <= inner - outer <= 4)
        return " " * max(sorted(rises), key=rises.__getitem__, default=2)

    @cached_property
    def has_empty_lines(self) -> bool:
        return bool(re.search(r"\n[ \t]*\n", self[self.whole]))

    @cached_property
    def has_else_beside_end(self) -> bool:
        """Whether the module writes `end else` on one line, at least as often as on two."""
        gaps = re.findall(r"\bend(\s+)else\b", self[self.whole])
        return 2 * sum("\n" in gap for gap in gaps) <= len(gaps)

    def is_in_parentheses(self, syntax: Syntax) -> bool:
        """Say whether `(` and `)` are written right around some syntax, and are not a macro's."""
        first, last = (
            self.number_of(token.location) or 0
            for token in (syntax.getFirstToken(), syntax.getLastToken())
        )
        around = (self.written_at(self.tokens[k]) for k in (first - 1, last + 1))
        return [each and self[each] for each in around] == ["(", ")"]

    def indentation_before(self, offset: int) -> str:
        """Give the indentation for new lines before the code at an offset."""
        indent = self.indentation(offset)
        start = self.line_start(offset)
        if start + len(indent) < offset:  # it shares its line
            return indent + self.step * (start <= self.whole.start)
        return indent or self.step * self.text.startswith(("`", "endmodule"), offset)

    def lines_before(self, offset: int, lines: list[str]) -> Edit:
        """Insert lines before the code at an offset, and before the comment on that code."""
        indent, start = self.indentation_before(offset), self.line_start(offset)
        if self.text[start:offset].strip():  # it shares its line
            return insertion(offset, _block(["", *lines], indent) + indent)
        while start > self.whole.start:
            above = self.text[self.line_start(start - 1) : start]
            if not is_a_remark(above) or "*/" in above or "}}}" in above:  # it ends a fold
                break
            start -= len(above)
        is_apart = not self.text[self.line_start(start - 1) : start].strip()
        return insertion(start, _block([*lines, *[""] * is_apart], indent))

    def realigned(self, edits: list[Edit]) -> list[Edit]:
        """Add the edits that keep in its column a comment which ends an edited line."""
        growth: Counter[int] = Counter()
        for start, end, new, _ in edits:
            if "\n" not in new and "\n" not in self.text[start:end]:
                growth[self.text.find("\n", end)] += len(new.replace(SET_MARK, "")) - (end - start)
        found = list(edits)
        for line_end, grown in growth.items():
            gap = _ALIGNED_COMMENT.search(self.text, self.line_start(line_end), line_end)
            is_free = gap and not any(e.start <= gap.end() and gap.start() < e.end for e in edits)
            if gap and is_free and grown:
                found.append(Edit(*gap.span(), " " * max(2, len(gap[0]) - grown)))
        return found

    def deletion(self, extent: Extent) -> Edit:
        """Delete some code, and its lines if nothing else is on them."""
        start, end = self.line_start(extent.start), self.text.find("\n", extent.end) + 1
        before, after = self.text[start : extent.start], self.text[extent.end : end]
        if end and not before.strip() and not after.strip():
            return Edit(start, end, "")
        return Edit(extent.start, extent.end + len(after) - len(after.lstrip(" \t")), "")


def is_a_remark(text: str) -> bool:
    """Say whether the rest of a line is a comment that no tool reads."""
    return text.lstrip().startswith("//") and not _PRAGMA.search(text)


def _block(lines: list[str], indent: str) -> str:
    return "".join(f"{indent}{line}\n" if line else "\n" for line in lines)
