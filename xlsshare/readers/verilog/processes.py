"""Turns `always` blocks into drivers: combinational logic, latches and flip-flops."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pyslang.ast import EdgeKind, ProceduralBlockKind, TimingControlKind

from xlsshare.errors import InputError, Place
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import GATES
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import follow
from xlsshare.readers.verilog.draft import (
    Claim,
    Draft,
    Driver,
    Edge,
    FlipFlop,
    MemoryWrite,
    NotAMemoryError,
    Signal,
)
from xlsshare.readers.verilog.effects import changed_by, mixes_assignments
from xlsshare.readers.verilog.segments import Segments, Span, common_refinement
from xlsshare.readers.verilog.sensitivity import (
    missing_from_list,
    never_runs,
    read_only_in_calls,
    read_too_early,
)
from xlsshare.readers.verilog.slang import (
    Expression,
    Statement,
    StatementKind,
    Symbol,
    find_all,
)
from xlsshare.readers.verilog.statements import Interpreter, ProcessKind
from xlsshare.readers.verilog.store import Content

_ASSERTIONS = (StatementKind.ConcurrentAssertion, StatementKind.ImmediateAssertion)
_MASK_DEPTH = 3  # levels of gates in which a reset is searched for masks, as in `q & ~M | V`


class Process(NamedTuple):
    """What one `always` block, continuous assignment or port connection does."""

    drivers: list[Driver]
    writes: list[MemoryWrite]
    memories: list[Signal]  # the arrays that it took for memories
    place: Place | None = None
    claims: Sequence[Claim] = ()
    is_clocked: bool = False
    unwatched: Sequence[Signal] = ()  # it reads these, but a simulator does not wake it for them
    waits_for_a_change: bool = False  # as `always @*` does, which does not run at time 0
    never_runs: bool = False  # it is such a block, and nothing wakes it


def always_block(draft: Draft, block: Symbol) -> Process:
    """Execute an `always` block, as combinational or as clocked by its event control."""
    body, place = block.body, draft.place_of(block)
    if block.procedureKind == ProceduralBlockKind.AlwaysComb:
        return _combinational_block(draft, body, place, "combinational")[0]
    if block.procedureKind == ProceduralBlockKind.AlwaysLatch:
        return _combinational_block(draft, body, place, "latch")[0]
    if body.kind != StatementKind.Timed:
        return _assertion_alone(draft, body, place)
    timing = body.timing
    if timing.kind == TimingControlKind.ImplicitEvent:
        process, interpreter = _combinational_block(draft, body.stmt, place, "combinational")
        if never_runs(body.stmt, interpreter, process.drivers):
            for driver in process.drivers:
                driver.signal.notes.append(
                    f"{place}: this block reads nothing, so a simulator never runs it; "
                    "the netlist has its values, as synthesis does"
                )
            process = process._replace(never_runs=True)
        unwatched = read_only_in_calls(interpreter, process.drivers)
        return process._replace(unwatched=unwatched, waits_for_a_change=True)
    events = list(timing.events) if timing.kind == TimingControlKind.EventList else [timing]
    if any(event.kind != TimingControlKind.SignalEvent for event in events):
        raise InputError("this event control has no form in hardware", place)
    for event in (event for event in events if event.iffCondition):
        if event.edge == EdgeKind.None_ or changed_by(event.iffCondition):
            cause = "`iff` has a form in hardware only on a clock edge, and if it assigns nothing"
            raise InputError(cause, draft.start_of(event.iffCondition))
    edges = {event.edge for event in events}
    if edges == {EdgeKind.None_}:
        process, interpreter = _combinational_block(draft, body.stmt, place, "combinational")
        listed = [event.expr for event in events]
        missing = missing_from_list(draft, listed, interpreter, process.drivers)
        read = {*interpreter.store.outside_reads, *process.memories}
        claims = () if missing else process.claims
        return process._replace(unwatched=[s for s in missing if s in read], claims=claims)
    if edges - {EdgeKind.PosEdge, EdgeKind.NegEdge}:
        raise InputError("each event of a clocked block needs `posedge` or `negedge`", place)
    return _ClockedBlock(draft, body.stmt, place).process(events)


def _assertion_alone(draft: Draft, body: Statement, place: Place | None) -> Process:
    """Leave out a block with no event control, as slang makes of an assertion in a module."""
    alone = body.body if body.kind == StatementKind.Block else body
    if alone.kind in _ASSERTIONS and (
        alone.kind == StatementKind.ConcurrentAssertion or alone.isDeferred
    ):
        interpreter = Interpreter(draft, "combinational")
        interpreter.run(alone)
        return Process([], [], [], place, interpreter.claims)
    if not find_all(body, *_ASSERTIONS, StatementKind.ProceduralChecker):
        raise InputError("an always block needs an event control, such as @*", place)
    draft.leave_out(body, "a block with an assertion and no event control", place)
    return Process([], [], [])


# Combinational logic and latches


def combinational_process(draft: Draft, interpreter: Interpreter, place: Place | None) -> Process:
    """Make a process with a driver for each piece of a variable that was assigned.

    Where both kinds assigned it, `<=` wins over `=`. A piece that is not assigned on every path may
    be a latch, so it is split into words.
    """
    b, store, drivers = draft.b, interpreter.store, []
    for signal, span, blocking, nonblocking in _assigned_pieces(interpreter):
        content = nonblocking or blocking
        assert content
        value, assigned = store.bits(content, span), content.assigned
        if blocking and nonblocking:
            value = draft.branch(nonblocking.assigned, value, store.bits(blocking, span), place)
            assigned = b.or_(nonblocking.assigned, blocking.assigned)
        for part in _by_word(signal, span) if assigned != draft.one else [span]:
            bits = b.slice(value, part.low - span.low, part.width)
            drivers.append(
                Driver(
                    signal, part.low, part.width, bits, place, assigned, is_blocking=not nonblocking
                )
            )
    return Process(drivers, [], list(interpreter.evaluator.memories.used), place)


def _combinational_block(
    draft: Draft, body: Statement, place: Place | None, kind: ProcessKind
) -> tuple[Process, Interpreter]:
    """Execute a block that has no clock, and note each variable that it reads too early."""
    # With no match, what `=` assigned must show, so there a promise of a match counts for nothing.
    interpreter = Interpreter(draft, "latch" if mixes_assignments(body) else kind)
    interpreter.assigner.may_hold = True
    interpreter.run(body)
    process = combinational_process(draft, interpreter, place)
    for signal in read_too_early(draft, interpreter, process.drivers):
        signal.notes.append(
            f"{place}: this block reads {signal.name} before it assigns it; the "
            "netlist sees the new value, as synthesis does, and a simulator the old one"
        )
    # An assertion that has a clock of its own is checked only if the block ran just before.
    claims = [each for each in interpreter.claims if not each.clock]
    reads_old_values = any(driver.signal in interpreter.claim_reads for driver in process.drivers)
    claims = claims if interpreter.checks_at_once and not reads_old_values else []
    return process._replace(claims=claims), interpreter


def initial_drivers(interpreter: Interpreter) -> list[Driver]:
    """Make a driver of each value that the `initial` blocks of an interpreter leave."""
    drivers = []
    for signal, span, blocking, nonblocking in _assigned_pieces(interpreter):
        content = nonblocking or blocking
        assert content
        value = interpreter.store.bits(content, span)
        drivers.append(Driver(signal, span.low, span.width, value, signal.place))
    return drivers


def _assigned_pieces(
    interpreter: Interpreter,
) -> Iterator[tuple[Signal, Span, Content | None, Content | None]]:
    """List each piece of a variable that was assigned, with what `=` and what `<=` gave it."""
    layer, shadows = interpreter.store.top, interpreter.assigner.shadows
    hidden = set(shadows.values())
    for signal in dict.fromkeys([*layer, *shadows]):
        if signal.is_local or signal in hidden:
            continue
        if signal in shadows:
            blocking, nonblocking = (
                layer.get(signal, Segments()),
                layer.get(shadows[signal], Segments()),
            )
            for span in common_refinement(span for span, _ in (*blocking, *nonblocking)):
                yield signal, span, blocking.get(span)[0][1], nonblocking.get(span)[0][1]
        else:
            yield from ((signal, span, content, None) for span, content in layer[signal])


def _by_word(signal: Signal, span: Span) -> list[Span]:
    """Split a span at the word boundaries of an array, since each word is a register of its own."""
    size = signal.word_width
    lows = range(span.low - span.low % size, span.high, size)
    return [Span(max(low, span.low), min(low + size, span.high)) for low in lows]


# Flip-flops


class _NextValue(NamedTuple):
    """What a clocked block assigns to some bits of a variable."""

    value: int
    low: int  # the bit of the variable that has bit 0 of `value`
    is_blocking: bool


_NextState = dict[Signal, Segments[_NextValue]]


class _ClockedBlock:
    """Finds what a block does on each of its events by running it once for each.

    An event whose signal the block reads is an asynchronous reset, and the one that it does not
    read is the clock. So it does not matter whether a reset is written with `if`, `?:` or `case`.
    """

    def __init__(self, draft: Draft, body: Statement, place: Place | None) -> None:
        self._draft, self._b, self._body, self._place = draft, draft.b, body, place
        self._shadow_drivers: list[Driver] = []
        self._states: dict[frozenset[tuple[Edge, bool]], _NextState] = {}  # by the resets' levels
        self._tested_clock: dict[Edge, bool] = {}  # a block that tests its clock finds it active
        self._enable: Expression | None = None  # the `iff` of the clock

    def process(self, events: list[Expression]) -> Process:
        """Tell the clock from the resets among `events`, and make flip-flops and write ports.

        The clock is the event whose signal the block does not read, or else the one that it tests
        last. The block runs again if the clock has an `iff`, or if it reads its clock.
        """
        evaluator = Interpreter(self._draft, "combinational").evaluator
        edges = [
            Edge(self._b.bit(evaluator.value(event.expr), 0), event.edge == EdgeKind.PosEdge)
            for event in events
        ]
        interpreter, state = self._run({})
        clocks = [edge for edge in edges if len(edges) == 1 or not self._is_read(edge, interpreter)]
        clocks = clocks or [edge for edge in edges if self._is_tested_last(edge, edges)]
        resets = [edge for edge in edges if edge not in clocks]
        clock, refusal = (clocks or edges)[0], ""
        for edge, event in zip(edges, events, strict=True):
            if event.iffCondition and edge != clock:
                cause = "an asynchronous reset with `iff` has no form in hardware"
                raise InputError(cause, self._draft.start_of(event.iffCondition))
            if event.iffCondition:
                self._enable, self._shadow_drivers = event.iffCondition, []
                interpreter, state = self._run({})
        claims = interpreter.claims if interpreter.checks_at_once else []
        claims = [each._replace(clock=clock) for each in claims if each.clock in (None, clock)]
        if len(clocks) != 1:
            refusal = "its block must test every event but one, the clock, as a reset"
        elif self._is_read(clock, interpreter):
            self._tested_clock = {clock: True}
            interpreter, state = self._run({})
        memories = [*evaluator.memories.used, *interpreter.evaluator.memories.used]
        writes = interpreter.evaluator.memories.writes(clock, self._place)
        if writes and refusal:
            raise NotAMemoryError(writes[0].memory)
        drivers = list(self._drivers(state, FlipFlop(clock, refusal=refusal), resets))
        drivers += self._shadow_drivers
        return Process(drivers, writes, memories, self._place, claims, is_clocked=True)

    def _bit_of(self, edge: Edge) -> tuple[Signal | None, int, bool]:
        """Give the signal and the bit that an event watches, and whether it is inverted."""
        (run,) = self._b.runs(edge.signal)
        return self._draft.placeholders.get(run.base), run.start, run.inverted

    def _is_read(self, edge: Edge, interpreter: Interpreter) -> bool:
        signal, bit, _ = self._bit_of(edge)
        reads = interpreter.store.outside_reads.get(signal, ()) if signal else ()
        return any(span.low <= bit < span.high for span in reads)

    def _is_tested_last(self, edge: Edge, edges: list[Edge]) -> bool:
        """Say whether all other events override this one, as in `if (rst) .. else if (clk)`."""
        others = (other for other in edges if other != edge)
        return not any(self._is_read(edge, self._run({other: True})[0]) for other in others)

    def _run(self, is_active: dict[Edge, bool]) -> tuple[Interpreter, _NextState]:
        """Execute the block with each reset in `is_active` held at its active or idle level.

        Gives the interpreter and what each variable is assigned. No memory port can write on a
        reset, so such an array raises NotAMemoryError, and becomes registers.
        """
        interpreter = Interpreter(self._draft, "clocked")
        store = interpreter.store
        for edge, active in (is_active | self._tested_clock).items():
            signal, bit, inverted = self._bit_of(edge)
            assert signal
            level = edge.rising if active else not edge.rising
            store.write(signal, bit, self._b.const(level != inverted, 1))
        store.push()
        self._draft.statics.is_resetting = any(is_active.values())
        try:
            if self._enable and not any(is_active.values()):
                with store.only_if(interpreter.evaluator.truth(self._enable), self._place):
                    interpreter.run(self._body)
            else:
                interpreter.run(self._body)
        finally:  # the block runs again if an array proves not to be a memory
            self._draft.statics.is_resetting = False
        if any(is_active.values()):
            writes = interpreter.evaluator.memories.writes(next(iter(is_active)), place=None)
            if writes:
                raise NotAMemoryError(writes[0].memory)
        state: _NextState = {}
        for signal, span, blocking, nonblocking in _assigned_pieces(interpreter):
            content = nonblocking or blocking
            assert content
            value = _NextValue(content.value, content.low, is_blocking=nonblocking is None)
            state.setdefault(signal, Segments()).put(span, value)
            if nonblocking:
                # On the paths with no `<=`, the variable keeps what `=` left in it.
                kept = store.bits(blocking, span) if blocking else self._present_value(signal, span)
                shadow = interpreter.assigner.shadows[signal]
                self._shadow_drivers.append(Driver(shadow, span.low, span.width, kept, self._place))
        return interpreter, state

    def _drivers(self, state: _NextState, plain: FlipFlop, resets: list[Edge]) -> Iterator[Driver]:
        """Make a flip-flop for each piece of a variable in `state` whose bits are reset alike.

        The block is compared with no reset active (`running`), with one alone, and with one active
        and the others free (`first`). A variable is cut wherever any of those runs cuts it.
        """
        idle = dict.fromkeys(resets, False)
        running = self._state(idle) if resets else state
        alone = [self._state(idle | {reset: True}) for reset in resets]
        first = [self._state({reset: True}) for reset in resets]
        for signal, pieces in state.items():
            runs = (state, running, *alone, *first)
            spans = [span for run in runs for span, _ in run.get(signal, ())]
            for span, _ in pieces:
                for run in alone:
                    spans += self._loaded_and_held(run, signal, span)
            for span in (
                part for whole in common_refinement(spans) for part in _by_word(signal, whole)
            ):
                loads = tuple(self._resets_by_priority(resets, signal, span))
                flip_flop = plain._replace(
                    resets=loads,
                    on_clock=self._next_value(state, signal, span),
                    on_reset=tuple(
                        self._loaded(self._state({reset: True}), signal, span) for reset, _ in loads
                    ),
                )
                if self._enable and len({load for _, load in loads}) > 1:
                    # When one reset ends, the other acts only at an edge that `iff` lets through.
                    cause = "`iff` cannot be carried on a flip-flop with both a set and a reset"
                    flip_flop = flip_flop._replace(refusal=cause)
                value, last = self._next_value(running, signal, span), pieces.get(span)[0][1]
                driver = Driver(
                    signal, span.low, span.width, value, self._place, flip_flop=flip_flop
                )
                yield driver._replace(is_blocking=bool(last and last.is_blocking))

    def _state(self, is_active: dict[Edge, bool]) -> _NextState:
        key = frozenset(is_active.items())
        if key not in self._states:
            self._states[key] = self._run(is_active)[1]
        return self._states[key]

    def _resets_by_priority(
        self, resets: list[Edge], signal: Signal, span: Span
    ) -> Iterator[tuple[Edge, int]]:
        """Yield the resets of some bits by priority, each with the value that it gives them.

        A reset comes next if it does the same whatever the remaining ones do. Of several such, one
        that changes the bits comes before one that holds them.
        """
        idle, present = dict.fromkeys(resets, False), self._present_value(signal, span)
        alone = {r: self._loaded(self._state(idle | {r: True}), signal, span) for r in resets}
        remaining, earlier = sorted(alone, key=lambda r: alone[r] == present), dict[Edge, bool]()
        while remaining:
            loads = {
                r: self._loaded(self._state(earlier | {r: True}), signal, span) for r in remaining
            }
            winner = next((r for r in remaining if loads[r] == alone[r]), remaining[0])
            yield winner, loads[winner]
            remaining.remove(winner)
            earlier[winner] = False

    def _loaded(self, state: _NextState, signal: Signal, span: Span) -> int:
        """Give what a reset leaves in some bits, in a form that shows which of them it holds."""
        return _without_masks(self._b, self._next_value(state, signal, span))

    def _loaded_and_held(self, state: _NextState, signal: Signal, span: Span) -> Iterator[Span]:
        """Cut a span where a reset goes from loading bits to holding them, as in `q <= q & 3`."""
        own = self._draft.placeholder(signal)
        for part, _ in state.get(signal, Segments()).get(span):
            runs, low = self._b.runs(self._loaded(state, signal, part)), part.low
            for _, alike in groupby(runs, lambda run: run.base == own):
                high = low + sum(run.width for run in alike)
                yield Span(low, high)
                low = high

    def _present_value(self, signal: Signal, span: Span) -> int:
        return self._b.slice(self._draft.placeholder(signal), span.low, span.width)

    def _next_value(self, state: _NextState, signal: Signal, span: Span) -> int:
        found = state[signal].get(span)[0][1] if signal in state else None
        if found is None:
            return self._present_value(signal, span)
        return self._b.slice(found.value, span.low - found.low, span.width)


def _without_masks(b: Builder, value: int, depth: int = _MASK_DEPTH) -> int:
    """Turn each gate of a value that has a constant operand into wiring, bit by bit."""
    runs = []
    for run in b.runs(value):
        node = None if run.base == CONSTANT else b.nodes[run.base]
        if node is None or node.op not in GATES or not depth:
            runs.append(run)
            continue
        operands = [_without_masks(b, arg, depth - 1) for arg in node.args]
        if any(each.base == CONSTANT for operand in operands for each in b.runs(operand)):
            bits = [b.make(node.op, 1, [b.bit(x, k) for x in operands]) for k in range(node.width)]
            runs += follow(run, b.runs(b.concat(*bits)))
        else:
            runs.append(run)
    return b.wire(runs)
