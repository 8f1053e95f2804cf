"""Finds the source's own names for values of the optimized graph."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xlsshare.ir.ops import CHOICES
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import significant_bits
from xlsshare.patching.conditions import Conditions
from xlsshare.patching.images import Images
from xlsshare.patching.members import Member
from xlsshare.patching.scopes import Scope
from xlsshare.patching.selects import Select, bits_named, is_spellable, selects_of
from xlsshare.patching.source import SourceModule
from xlsshare.patching.trace import Visit
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    spelled_name,
)

Bit = tuple[int, int, bool]  # a node, one of its bits, and whether it is inverted
_BRANCHES = (ExpressionKind.ConditionalOp, StatementKind.Conditional, StatementKind.Case)
_MAX_TESTED_WIDTH = 8  # a wider signal is data, and its name may say what it is for elsewhere
_NAME_OF_A_CONSTANT = re.compile(r"`?[A-Za-z_][\w$]*(::[\w$]+)?")


def bits_of(runs: Sequence[Run]) -> list[Bit]:
    """List the bits of a value. That of a constant is (CONSTANT, 0, whether it is 1)."""
    return [
        (CONSTANT, 0, bool(run.start >> k & 1))
        if run.base == CONSTANT
        else (run.base, run.start + k * run.step, run.inverted)
        for run in runs
        for k in range(run.width)
    ]


@dataclass(eq=False)
class Named:
    """A net or a variable that logic outside all blocks can read."""

    signal: Signal
    scope: Scope
    runs: list[Run]

    @cached_property
    def bits(self) -> list[Bit]:
        return bits_of(self.runs)


class Match(NamedTuple):
    """Some bits of a signal that are, or are the inverse of, a value's bits from `low` up."""

    named: Named
    span: Span
    low: int
    is_inverted: bool


class Constant(NamedTuple):
    """The name of a parameter, a member of an enum or a macro, and the symbol if it has one."""

    text: str
    width: int
    symbol: Symbol


class SourceNames:
    """The signals and the constants of one module."""

    def __init__(
        self, module: SourceModule, images: Images, new: Collection[int], members: list[Member]
    ) -> None:
        """The `new` nodes of the result have no name, since the text will not compute them.

        Only the names in `members` are used. The guard does not cover the others, which may mean
        something else under other parameters or macros.
        """
        self._members, mentioned = set(members), {name for each in members for name in each.names}
        self._module, self._images, self._trace = module, images, module.trace
        self.conditions = Conditions(module, images)
        self.banned: set[Signal] = set()
        self.preferred: set[str] = set()  # the names that the replaced text reads
        self._by_base: dict[int, list[tuple[Named, int, Run]]] = {}
        self.hints: dict[int, str] = {}  # for a node, a signal that has it, even a hidden one
        self._is_doubtful: dict[Signal, bool] = {}
        draft = module.draft
        for symbol, signal in list(draft.signals.items()):
            if not signal.is_memory and is_spellable(symbol.type):
                runs = images.of(self._trace.runs(draft.placeholder(signal)))
                scope = (
                    module.scopes.top if symbol in draft.shared else module.scopes.of.get(symbol)
                )
                named = Named(signal, scope, runs) if scope and symbol.name in mentioned else None
                self._add(named, symbol.name, runs, new)

    def _add(self, named: Named | None, name: str, runs: list[Run], new: Collection[int]) -> None:
        low = 0
        for run in runs:
            if (
                run.base > CONSTANT
                and not run.inverted
                and 2 * run.width > sum(r.width for r in runs)
            ):
                self.hints.setdefault(run.base, name)
            if named and run.base > CONSTANT and run.base not in new:
                self._by_base.setdefault(run.base, []).append((named, low, run))
            low += run.width

    def match(
        self, bits: Sequence[Bit], at: int, first: int, scope: Scope, previous: Match | None
    ) -> Match | None:
        """Find the best signal that has `bits[at]`, and which other bits from `first` on it has.

        `previous` is what gave the bits just below `first`.
        """
        base, number, _ = bits[at]
        found = []
        for named, low, run in self._by_base.get(base, ()):
            position = (number - run.start) * (run.step or 1)
            if 0 <= position < (run.width if run.step else 1) and self._can_read(
                named, base, scope
            ):
                found.append(self._extended(bits, at, first, named, low + position))
        return min(found, key=lambda each: self._rank(each, previous), default=None)

    def _can_read(self, named: Named, base: int, scope: Scope) -> bool:
        signal = named.signal
        if signal in self.banned or named.scope.prefix_from(scope) is None:
            return False
        # It may be x where the graph has some value. Only its own select has no better name.
        if self._may_be_unknown(signal) and self._images.result.nodes[base].op not in CHOICES:
            return False
        is_outer = named.scope is not scope and named.scope in scope.path
        return not is_outer or self.position(signal.symbol) < self.position(scope.symbol)

    def _may_be_unknown(self, signal: Signal) -> bool:
        if signal not in self._is_doubtful:
            self._is_doubtful[signal] = self._trace.may_be_unknown(signal)
        return self._is_doubtful[signal]

    def position(self, symbol: Symbol) -> int:
        """Count the module's tokens before a declaration. One from outside has none."""
        is_block = symbol.kind == SymbolKind.GenerateBlock
        location = symbol.syntax.getFirstToken().location if is_block else symbol.location
        return self._module.text.number_of(location) or 0

    def _extended(self, bits: Sequence[Bit], at: int, first: int, named: Named, own: int) -> Match:
        is_inverted, shift = bits[at][2] != named.bits[own][2], own - at

        def agrees(k: int) -> bool:
            if not (first <= k < len(bits) and 0 <= k + shift < len(named.bits)):
                return False
            base, number, sign = named.bits[k + shift]
            return bits[k] == (base, number, sign != is_inverted)

        low, high = at, at + 1
        while agrees(low - 1):
            low -= 1
        while agrees(high):
            high += 1
        if high - low < len(named.bits) or self._may_be_unknown(named.signal):
            low = at  # constants read better than the bits of a signal that hold them
            high = next((k for k in range(at, high) if bits[k][0] == CONSTANT), high)
        return Match(named, Span(low + shift, high + shift), low, is_inverted)

    def _rank(self, match: Match, previous: Match | None) -> tuple[object, ...]:
        """Put first what the replaced text reads or the source tests, then inputs and registers."""
        signal, base = match.named.signal, match.named.bits[match.span.high - 1][0]
        pin = self._images.result.nodes[base].pin if base > CONSTANT else None
        is_own = pin is not None and pin.name.partition("[")[0] == signal.name.partition("[")[0]
        is_whole = match.span.width == signal.width
        is_tested = is_whole and signal.symbol in self._tested
        is_preferred = signal.symbol.name in self.preferred
        is_stranger = not (is_own or is_preferred or is_tested)
        is_continued = previous is not None and previous.named is match.named
        # Such as one bit of an immediate, which the source knows as a bit of the instruction.
        is_fragment = not (is_own or is_whole or (signal.symbol, match.span) in self._selected)
        order = is_stranger, match.is_inverted, -match.span.width, not is_continued, is_fragment
        return *order, not (is_preferred or is_tested), not is_whole, self.position(signal.symbol)

    @cached_property
    def _selected(self) -> set[tuple[Symbol, Span]]:
        """The bits that each name and each select in the source reads."""
        found = (bits_named(each.code) for each in self._trace.visits() if each.is_read)
        return {(symbol, span) for symbol, span, is_exact in filter(None, found) if is_exact}

    @cached_property
    def _tested(self) -> set[Symbol]:
        """The narrow signals that the source reads in a condition, or chooses by in a `case`."""
        found = set[Symbol]()
        for visit in (each for each in self._trace.visits() if each.code.kind in _BRANCHES):
            for each in visit.children[0].walk() if visit.children else ():
                if each.code.kind in NAMES and each.code.type.bitWidth <= _MAX_TESTED_WIDTH:
                    found.add(each.code.symbol)
        return found

    # Spelling

    def name_of(self, signal: Signal, scope: Scope) -> str | None:
        """Spell the name by which a scope reads a signal. None if it has none."""
        shared, own = self._module.draft.shared, self._module.scopes.of.get(signal.symbol)
        if signal.symbol in shared:
            return shared[signal.symbol]
        prefix = own.prefix_from(scope) if own else None
        return None if prefix is None else prefix + spelled_name(signal.symbol)

    def selects(self, match: Match, scope: Scope) -> list[Select]:
        """Spell a match, from its lowest bits. In a loop, a select reads as the source has it."""
        symbol, span = match.named.signal.symbol, match.span
        for visit, whole in self._indexed_reads.get((scope, symbol), ()):
            code, text = visit.code, self._text_of(visit)
            if whole.low <= span.low and span.high <= whole.high:
                inside = Span(span.low - whole.low, span.high - whole.low)
                if code.kind != ExpressionKind.RangeSelect:
                    return list(selects_of(text, code.type, inside))
                if span == whole:
                    return [Select(text, span.width)]
                parts = re.fullmatch(r"(.*?)\s*\+:[^:]*\]", text)
                if parts and code.value.type.bitWidth == code.value.type.fixedRange.width:
                    start = f"{parts[1]} + {inside.low}" if inside.low else parts[1]
                    return [Select(f"{start} +: {span.width}]", span.width)]
        name = self.name_of(match.named.signal, scope)
        assert name
        return list(selects_of(name, symbol.type, span))

    def _text_of(self, visit: Visit) -> str:
        extent = visit.code.syntax and self._module.text.extent(visit.code.syntax)
        return self._module.text.code(extent) if extent else ""

    @cached_property
    def _indexed_reads(self) -> dict[tuple[Scope, Symbol], list[tuple[Visit, Span]]]:
        """The selects by the constants of a `generate` loop, for each scope and variable."""
        found: dict[tuple[Scope, Symbol], list[tuple[Visit, Span]]] = {}
        for visit in (each for each in self._trace.visits() if each.is_read and each.code.syntax):
            scope = self._module.scopes.holding(visit.process.owner)
            loops = [each for each in scope.path if any(outer.genvar for outer in each.path)]
            constants = {m.name for e in loops for m in e.symbol if m.kind == SymbolKind.Parameter}
            if constants and constants & identifiers(visit.code.syntax) and self._text_of(visit):
                symbol, span, is_exact = bits_named(visit.code) or (None, Span(0, 0), False)
                if is_exact:
                    found.setdefault((scope, symbol), []).append((visit, span))
        return found

    # Constants

    def label(self, subject: Sequence[Run], value: int) -> Constant | None:
        """Find the name of a constant with which the source compares a value."""
        return self._labels.get((tuple(bits_of(subject)), value))

    def constants_in(self, visits: Iterator[Visit]) -> dict[int, Constant]:
        """Collect the named constants that some code reads, by value."""
        return dict(filter(None, map(self._constant, visits)))

    def _constant(self, visit: Visit) -> tuple[int, Constant] | None:
        symbol = getattr(visit.code, "symbol", None)
        value = None if visit.value is None else self._module.draft.b.constant(visit.value)
        if value is None or visit.children or not visit.code.type.isIntegral:
            return None
        if symbol and symbol.kind not in CONSTANT_SYMBOLS:  # such as the variable of a loop
            return None
        if self._module.members.around(visit.process.owner.syntax) not in self._members:
            return None
        is_local = symbol and symbol.declaringDefinition and symbol.kind != SymbolKind.EnumValue
        if is_local and self._module.scopes.of.get(symbol) is not self._module.scopes.top:
            return None
        text = self._text_of(visit)
        constant = Constant(text, visit.code.type.bitWidth, symbol)
        return (value, constant) if _NAME_OF_A_CONSTANT.fullmatch(text) else None

    @cached_property
    def _labels(self) -> dict[tuple[tuple[Bit, ...], int], Constant]:
        found: dict[tuple[tuple[Bit, ...], int], Constant] = {}
        for visit in self._trace.visits():
            operator = visit.code.op.name if visit.code.kind == ExpressionKind.BinaryOp else ""
            if visit.code.kind == StatementKind.Case or operator.endswith("quality"):
                sides = [_unconverted(each) for each in visit.children if each.value is not None]
                labels = self.constants_in(iter(sides))
                for side in (each for each in sides[:2] if each.is_read and labels):
                    assert side.value is not None
                    runs = self._images.of(self._trace.runs(side.value))
                    subject = bits_of(runs)[: significant_bits(runs, signed=False)]
                    found = {(tuple(subject), k): label for k, label in labels.items()} | found
        return found


def _unconverted(visit: Visit) -> Visit:
    while visit.code.kind == ExpressionKind.Conversion and visit.children:
        visit = visit.children[0]
    return visit
