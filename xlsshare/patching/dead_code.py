"""Finds the code that only the replaced text needed, so that a patch leaves none of it behind."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from xlsshare.patching.design_texts import EVERY_NAME
from xlsshare.patching.edits import Edit, Extent
from xlsshare.patching.selects import bits_named
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import StatementKind, Symbol, SymbolKind, Syntax, SyntaxKind

_LISTS = (SyntaxKind.ModuleDeclaration, SyntaxKind.GenerateBlock, SyntaxKind.GenerateRegion)
_DECLARING = (SyntaxKind.Declarator, SyntaxKind.InitialBlock)


class _Code(NamedTuple):
    """A statement, a process or a declarator that could be deleted, and what it assigns."""

    syntax: Syntax
    extent: Extent
    assigned: frozenset[str]


class DeadCode:
    """The declarations, assignments and functions that nothing reads once some text is gone."""

    def __init__(
        self,
        module: SourceModule,
        gone: Sequence[Extent],
        needed: Collection[str],
        merged: Collection[str],
    ) -> None:
        """New text names the `needed` signals. Of the registers, only the `merged` may go."""
        self._module, self._text, self._gone = module, module.text, gone
        # What assigns a merged register stays, and will assign the register that holds it.
        self._code = [
            each
            for each in dict.fromkeys(self._deletable())
            if each.assigned.isdisjoint(merged) or each.syntax.kind in _DECLARING
        ]
        self._mentions: dict[str, list[Extent | None]] = {}
        for token in self._text.tokens:
            self._mentions.setdefault(token.valueText, []).append(token)
        stored = {each.name.partition("[")[0].rpartition(".")[2] for each in module.entity.elements}
        fixed = {*needed, *module.members.watched, *stored.difference(merged)}
        dead = set() if EVERY_NAME in fixed else self._read_only_by(gone) - fixed
        while alive := {name for name in dead if self._is_mentioned(name, dead)}:
            dead -= alive
        self.deleted = self._outermost(dead)

    def _deletable(self) -> Iterator[_Code]:
        for symbol in self._module.scopes.of:
            syntax = symbol.syntax
            if symbol.kind in (SymbolKind.Net, SymbolKind.Variable):
                is_plain = syntax.parent.kind in (
                    SyntaxKind.NetDeclaration,
                    SyntaxKind.DataDeclaration,
                )
                is_plain = is_plain and syntax.parent.parent.kind in _LISTS
                if is_plain and not self._module.draft.marks(symbol):
                    yield from self._if_plain(syntax, [symbol])
            elif symbol.kind == SymbolKind.Subroutine and syntax.parent.kind in _LISTS:
                yield from self._if_plain(syntax, [symbol])
            elif symbol.kind == SymbolKind.ContinuousAssign:
                if (
                    len(list(syntax.parent.assignments)) == 1
                    and syntax.parent.parent.kind in _LISTS
                ):
                    yield from self._if_plain(syntax.parent, changed_by(symbol))
            elif symbol.kind == SymbolKind.ProceduralBlock and syntax.parent.kind in _LISTS:
                yield from self._if_plain(syntax, changed_by(symbol))
        for visit in self._module.trace.visits():
            is_listed = visit.parent and visit.parent.code.kind == StatementKind.List
            is_own = visit.process.owner in self._module.scopes.of
            if is_listed and is_own and visit.code.syntax and visit.value is None:
                yield from self._if_plain(visit.code.syntax, changed_by(visit.code))

    @cached_property
    def _checks(self) -> list[Extent]:
        """Where each check starts, and each call that may run one."""
        starts = (code.getFirstToken() for code in self._module.members.watching)
        return list(filter(None, map(self._text.written_at, starts)))

    def _if_plain(self, syntax: Syntax, assigned: list[Symbol]) -> Iterator[_Code]:
        extent = self._text.extent(syntax) if assigned else None
        if extent and not any(map(extent.holds, self._checks)):
            yield _Code(syntax, extent, frozenset(symbol.name for symbol in assigned))

    def _read_only_by(self, gone: Sequence[Extent]) -> set[str]:
        """Find the names in some text, and those in all the code that assigns them."""
        declared = {name for each in self._code for name in each.assigned}
        found = {word for extent in gone for word in re.findall(r"[\w$]+", self._text[extent])}
        pending = self._code
        while reached := [each for each in pending if each.assigned <= found]:
            pending = [each for each in pending if not each.assigned <= found]
            found.update(*(identifiers(each.syntax) for each in reached))
        return found & declared

    def _is_mentioned(self, name: str, dead: set[str]) -> bool:
        covering = [*self._gone, *(each.extent for each in self._code if each.assigned <= dead)]
        places = map(self._text.written_at, self._mentions.get(name, ()))
        return not all(at and any(extent.holds(at) for extent in covering) for at in places)

    def _outermost(self, dead: set[str]) -> list[_Code]:
        found = [each for each in self._code if each.assigned <= dead]
        around = [*self._gone, *(each.extent for each in found)]
        return [
            each
            for each in found
            if not any(other != each.extent and other.holds(each.extent) for other in around)
        ]

    def edits(self) -> Iterator[Edit]:
        """Delete the code. A declaration keeps those of its names that are still needed."""
        text, extents = self._text, {each.extent for each in self.deleted}
        declarators = (
            each.syntax for each in self.deleted if each.syntax.kind == SyntaxKind.Declarator
        )
        for each in (each for each in self.deleted if each.syntax.kind != SyntaxKind.Declarator):
            yield text.deletion(each.extent)
        for declaration in dict.fromkeys(each.parent for each in declarators):
            own = (e for e in declaration.declarators if e.kind == SyntaxKind.Declarator)
            places = list(filter(None, map(text.extent, own)))
            kept = [each for each in places if each not in extents]
            if not kept:
                yield from map(text.deletion, filter(None, [text.extent(declaration)]))
                continue
            for number, place in enumerate(places):
                if place < kept[0]:
                    yield Edit(place.start, places[number + 1].start, "")
                elif place in extents:
                    yield Edit(places[number - 1].end, place.end, "")


def no_longer_read(
    module: SourceModule, gone: Sequence[Extent], reads: Sequence[tuple[Signal, Span]]
) -> Iterator[tuple[Signal, Span]]:
    """Yield the bits that only some text read which is gone, and that the new `reads` lack too."""
    before: dict[Signal, int] = {}
    after: dict[Signal, int] = {}
    for signal, span in reads:
        after[signal] = after.get(signal, 0) | _mask(span)
    for visit in (each for each in module.trace.visits() if each.is_read):
        symbol, span, _ = bits_named(visit.code) or (None, Span(0, 0), False)
        if symbol in module.scopes.of and symbol in module.draft.signals:
            signal = module.draft.signals[symbol]
            syntax = visit.code.syntax or visit.process.owner.syntax
            at = module.text.written_at(syntax.getFirstToken())
            masks = before if at and any(extent.holds(at) for extent in gone) else after
            masks[signal] = masks.get(signal, 0) | _mask(span)
    outputs = {port.name for port in module.entity.ports("output")}
    for signal, bits in before.items():
        declared = module.text.written_at(signal.symbol.syntax.getFirstToken())
        if (
            signal.name in outputs
            or signal.is_memory
            or any(declared and e.holds(declared) for e in gone)
        ):
            continue
        lost, low = bits & ~after.get(signal, 0), 0
        for is_lost, alike in groupby(lost >> k & 1 for k in range(signal.width)):
            width = len(list(alike))
            if is_lost:
                yield signal, Span(low, low + width)
            low += width


def _mask(span: Span) -> int:
    return (1 << span.high) - (1 << span.low)
