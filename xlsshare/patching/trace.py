"""Records, while a module is read, which code gave each value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyslang import ast

from xlsshare.ir.boundary import KeptWire, Memory
from xlsshare.ir.graph import Graph, Rebuilt
from xlsshare.ir.ops import CHOICES
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.patching.design_texts import EVERY_NAME
from xlsshare.patching.images import UNREAD, moved_runs
from xlsshare.patching.members import Members
from xlsshare.proof.signals import positions_in
from xlsshare.readers.verilog.draft import FLOATING, UNKNOWN, Draft, Driver, Signal
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.linking import Linker
from xlsshare.readers.verilog.processes import Process
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import NAMES, SELECTIONS, ExpressionKind, StatementKind, Symbol
from xlsshare.readers.verilog.state import LiveState
from xlsshare.readers.verilog.statements import Interpreter
from xlsshare.readers.verilog.store import Store

LOOPS = (
    StatementKind.ForLoop,
    StatementKind.WhileLoop,
    StatementKind.DoWhileLoop,
    StatementKind.ForeverLoop,
    StatementKind.RepeatLoop,
    StatementKind.ForeachLoop,
)


class Write(NamedTuple):
    """The value that a statement leaves in some bits of a variable."""

    signal: Signal
    span: Span
    is_blocking: bool
    value: int | None  # None if some paths leave them unassigned


@dataclass(eq=False)
class TracedProcess:
    """One `always` block, continuous assignment or connection of a port."""

    owner: Symbol
    roots: dict[Any, "Visit"] = field(default_factory=dict)  # by code; a second run replaces one
    reads: set[Signal] = field(default_factory=set)
    drives: set[Signal] = field(default_factory=set)  # by logic
    constants: set[Signal] = field(default_factory=set)  # that it gives one value, in all bits
    stores_at_once: set[Signal] = field(default_factory=set)  # the registers that `=` assigns
    is_clocked: bool = False
    unwatched: set[Signal] = field(default_factory=set)  # that it reads, and that do not wake it
    waits_for_a_change: bool = False
    never_runs: bool = False


@dataclass(eq=False)
class Visit:
    """One evaluation of an expression, or one execution of a statement. Values are the draft's."""

    code: Any
    parent: "Visit | None"
    process: TracedProcess
    is_repeated: bool  # it is in a loop or in a call, so its text has no one value
    children: list["Visit"] = field(default_factory=list)
    made: set[int] = field(default_factory=set)  # the nodes that it built, but for its children
    value: int | None = None  # of an expression
    writes: list[Write] | None = None  # of a statement, if assignments could stand in for it

    @property
    def is_read(self) -> bool:
        """Whether it names a variable, or a select of one."""
        return self.code.kind in NAMES or self.code.kind in SELECTIONS

    def walk(self) -> Iterator["Visit"]:
        pending = [self]
        while pending:
            yield (visit := pending.pop())
            pending += reversed(visit.children)

    def ancestors(self) -> Iterator["Visit"]:
        """Yield itself, and then each visit around it."""
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


class Trace:
    """Observes the reading of one module. It also keeps the value of each watched signal."""

    def __init__(self, draft: Draft, members_of: Callable[[Symbol], Members | None]) -> None:
        """`members_of` gives the text around a symbol."""
        self.draft, self._members_of = draft, members_of
        self._processes: dict[int, TracedProcess] = {}
        self._process: TracedProcess | None = None
        self._visit: Visit | None = None
        self._stores: set[Store] = set()
        self._located: dict[int, tuple[Run, ...]] = {}
        self._locate: Callable[[int], tuple[Run, ...]]
        self._drivers: DriverMap
        self.watched: set[Signal] = set()

    @property
    def processes(self) -> list[TracedProcess]:
        return list(self._processes.values())

    def visits(self) -> Iterator[Visit]:
        roots = (root for process in self.processes for root in process.roots.values())
        return (visit for root in roots for visit in root.walk())

    def runs(self, value: int) -> tuple[Run, ...]:
        """Find a value of the draft in the graph. Bits that nothing needs have the base UNREAD."""
        if value not in self._located:
            self._located[value] = self._locate(value)
        return self._located[value]

    # While the processes are executed

    def process(self, number: int, owner: Symbol, run: Callable[[], Process]) -> Process:
        self._process = self._processes[number] = traced = TracedProcess(owner)
        self._stores.clear()
        try:
            process = run()
        finally:
            self._process = None
        traced.reads = {signal for store in self._stores for signal in store.outside_reads}
        traced.drives = {each.signal for each in process.drivers if not each.flip_flop}
        traced.constants = {each.signal for each in process.drivers if self._is_constant(each)}
        stored = (each for each in process.drivers if each.flip_flop and each.is_blocking)
        traced.stores_at_once = {each.signal for each in stored}
        traced.stores_at_once |= {each.memory for each in process.writes if each.is_blocking}
        traced.is_clocked, traced.unwatched = process.is_clocked, set(process.unwatched)
        traced.waits_for_a_change = process.waits_for_a_change
        traced.never_runs = process.never_runs
        return process

    def _is_constant(self, driver: Driver) -> bool:
        is_whole = driver.span.width == driver.signal.width and driver.assigned == self.draft.one
        return is_whole and self.draft.b.constant(driver.value) is not None

    def expression(self, code: Any, store: Store, run: Callable[[], int]) -> int:
        visit, value = self._visited(code, store, run)
        if visit:
            visit.value = value
        return int(value)

    def statement(self, code: Any, interpreter: Interpreter, run: Callable[[], object]) -> None:
        is_wanted = self._process and not self._is_repeated() and not _is_plain_assignment(code)
        symbols = changed_by(code) if is_wanted else []
        before = dict(self._contents(symbols, interpreter))
        visit, _ = self._visited(code, interpreter.store, run)
        if visit and is_wanted:
            visit.writes = self._writes(symbols, interpreter, before)

    def _is_repeated(self) -> bool:
        around = self._visit
        if around is None:
            return False
        is_call = around.code.kind == ExpressionKind.Call and not around.code.isSystemCall
        return around.is_repeated or is_call or around.code.kind in LOOPS

    def _visited(self, code: Any, store: Store, run: Callable[[], Any]) -> tuple[Visit | None, Any]:
        if self._process is None or self.draft.statics.is_resetting:
            return None, run()
        b, parent = self.draft.b, self._visit
        is_argument = parent and isinstance(code, ast.Expression) and parent.code.kind not in LOOPS
        is_repeated = parent.is_repeated if parent and is_argument else self._is_repeated()
        visit = self._visit = Visit(code, parent, self._process, is_repeated)
        if parent:
            parent.children.append(visit)
        else:
            self._process.roots[code] = visit
            self._stores.add(store)
        b.touched = visit.made
        try:
            return visit, run()
        finally:
            self._visit, b.touched = parent, parent.made if parent else None

    def _contents(
        self, symbols: list[Symbol], interpreter: Interpreter
    ) -> Iterator[tuple[tuple[Signal, bool], Any]]:
        """Yield what `=` and what `<=` have given each of some variables so far."""
        for symbol in symbols:
            signal = interpreter.evaluator.locals.get(symbol) or self.draft.signals.get(symbol)
            if signal and not signal.is_memory:
                whole = Span(0, signal.width)
                yield (signal, True), interpreter.store.contents(signal, whole)
                if shadow := interpreter.assigner.shadows.get(signal):
                    yield (signal, False), interpreter.store.contents(shadow, whole)

    def _writes(
        self, symbols: list[Symbol], interpreter: Interpreter, before: dict[Any, Any]
    ) -> list[Write] | None:
        """List what a statement changed. None if it writes a memory."""
        draft, writes = self.draft, []
        after = dict(self._contents(symbols, interpreter))
        signals = (draft.signals.get(symbol) for symbol in symbols)
        if any(each and each.is_memory for each in signals):
            return None
        for (signal, is_blocking), pieces in after.items():
            earlier = before.get((signal, is_blocking), ())
            for span, content in pieces:
                same = (old for part, old in earlier if part.low <= span.low < part.high)
                if content and content != next(same, None):
                    is_total = draft.is_always_true(content.assigned)
                    value = interpreter.store.bits(content, span) if is_total else None
                    writes.append(Write(signal, span, is_blocking, value))
        return writes

    # While they are linked

    def kept_wires(self, linker: Linker, state: LiveState) -> list[KeptWire]:
        """Make a sink of each value that a check or skipped text can see."""
        draft, values = self.draft, dict[str, int]()
        pending = [each for each in draft.signals.values() if self._is_watched(each.symbol)]
        while pending:
            if (signal := pending.pop()) in self.watched:
                continue
            self.watched.add(signal)
            if signal.is_memory:
                state.keep(signal)
            elif linker.fault_behind(linker.b.runs(linker.value(draft.placeholder(signal)))):
                drivers = (each for each in self.processes if signal in each.drives)
                pending += (read for each in drivers for read in each.reads)
            else:
                values[signal.name] = draft.placeholder(signal)
        for number, visit in enumerate(filter(self._assigns_in_sight, self.visits())):
            assert visit.value is not None
            values[f"assignment {number}"] = visit.value
        wires = []
        for name, value in sorted(values.items()):
            if not linker.fault_behind(linker.b.runs(linked := linker.value(value))):
                wires.append(KeptWire(f"watched {name}", draft.b.width(value)))
                state.sinks[wires[-1].pin()] = state.need_linked(linked, None)
        return wires

    def _is_watched(self, symbol: Symbol) -> bool:
        members = self._members_of(symbol)
        return bool(members and not members.watched.isdisjoint((symbol.name, EVERY_NAME)))

    def _assigns_in_sight(self, visit: Visit) -> bool:
        """Say whether `=` gives a value that a check in the same block may see before the end."""
        code, owner = visit.code, visit.process.owner
        if code.kind != ExpressionKind.Assignment or code.isNonBlocking or not visit.parent:
            return False
        members = self._members_of(owner)
        member = members and members.around(owner.syntax)
        if not members or not member or not (member.watched or members.watched_in_routines):
            return False
        names = {each.symbol.name for each in names_assigned(code.left)}
        return bool(names & (member.watched | members.watched_in_routines))

    def linked(self, linker: Linker, drivers: DriverMap, rebuilt: Rebuilt, graph: Graph) -> None:
        positions = positions_in(rebuilt.nodes, graph)

        def locate(value: int) -> tuple[Run, ...]:
            runs = linker.b.runs(linker.value(value))
            return moved_runs(runs, rebuilt.image.get, rebuilt.nodes, positions, lambda _: UNREAD)

        self._locate, self._drivers = locate, drivers

    def nodes_made(self, visit: Visit) -> set[int]:
        """Find in the graph the operators and the reads of memories that a visit built."""
        nodes = self.draft.b.nodes
        own = (
            at
            for at in visit.made
            if nodes[at].is_operator or (nodes[at].pin or UNKNOWN).kind == Memory.kind
        )
        return {run.base for at in own for run in self.runs(at) if run.base > CONSTANT}

    def writes_z(self, value: int) -> bool:
        """Say whether the code that gave a value has a z among its choices, which logic lacks."""
        b, pending, seen = self.draft.b, [value], {CONSTANT}
        while pending:
            for at in {run.base for run in b.runs(pending.pop())} - seen:
                seen.add(at)
                if b.nodes[at].pin == FLOATING:
                    return True
                pending += b.nodes[at].choices if b.nodes[at].op in CHOICES else ()
        return False

    def stale_reads(self) -> set[tuple[str, str]]:
        """Pair the names of each driven signal and each input whose changes it misses."""
        return {
            (driven.name, read.name)
            for process in self.processes
            for driven in process.drives
            for read in process.unwatched
        }

    def never_updated(self) -> set[str]:
        """Name the signals that stay x in a simulator, since nothing wakes their block."""
        return {driven.name for each in self.processes if each.never_runs for driven in each.drives}

    def waiting_constants(self) -> dict[str, set[str]]:
        """Name the constants that stay x until their block wakes, each with what wakes that."""
        return {
            constant.name: {read.name for read in each.reads}
            for each in self.processes
            if each.waits_for_a_change
            for constant in each.constants
        }

    def may_be_unknown(self, signal: Signal) -> bool:
        """Say whether a simulator may give a signal an x or an old value that the graph lacks."""
        b, pending, seen = self.draft.b, [self.draft.placeholder(signal)], {CONSTANT}
        while pending:
            for at in {run.base for run in b.runs(pending.pop())} - seen:
                seen.add(at)
                if b.nodes[at].pin in (UNKNOWN, FLOATING):
                    return True
                pending += b.nodes[at].choices if b.nodes[at].op in CHOICES else ()
                if (read := self.draft.placeholders.get(at)) is None:
                    continue
                for piece in self._drivers.pieces(read, Span(0, read.width)):
                    logic = [each for each in piece.drivers if not self._drivers.is_storage(each)]
                    if (logic and read.notes) or (not piece.drivers and piece.constant is None):
                        return read.symbol not in self.draft.shared
                    pending += (each.value for each in logic)
        return False


def _is_plain_assignment(statement: Any) -> bool:
    if statement.kind != StatementKind.ExpressionStatement:
        return False
    return statement.expr.kind == ExpressionKind.Assignment and not statement.expr.isCompound
