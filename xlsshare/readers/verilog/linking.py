"""Joins the processes of a draft into one graph, by putting drivers in place of placeholders.

Only what is asked for is linked, so a fault in logic that nothing needs is never met.
"""

from collections.abc import Collection, Generator
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Initial
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import WIRE, Node, Pin, fan_in
from xlsshare.ir.ops import CHOICES, GATES, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import cut_runs, follow
from xlsshare.readers.verilog.draft import FLOATING, Draft, Driver, Match, Signal, XTest
from xlsshare.readers.verilog.drivers import DriverMap, Piece
from xlsshare.readers.verilog.four_state import FourState, FourStateLogic, WrittenZ
from xlsshare.readers.verilog.nets import Nets, passed_sources
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import Symbol

# The uses of an x on which a simulator acts.
CONDITION = "a condition, which a simulator takes as false"
ADDRESS = "the address of a write, which a simulator skips"
_BITWISE = GATES | CHOICES | {Op.TWO_STATE}


class _Bits(NamedTuple):
    """Some bits of a draft node that is not wiring."""

    base: int
    low: int
    width: int


# A coroutine yields the bits that it needs, is sent their linked form, and returns its own.
# Coroutines stand in for recursion, since real designs are thousands of nodes deep.
_Coroutine = Generator[_Bits, list[Run], list[Run]]


class _LoopError(Exception):
    """Linking came back to bits that it was still working on. `loop` holds the cycle."""

    def __init__(self, loop: list[_Bits]) -> None:
        super().__init__(loop)
        self.loop = loop


class Linker:
    """Copies values of the draft into the builder `b`, with drivers in place of placeholders.

    Flip-flops, latches and faults become source nodes, for the caller to find.
    """

    def __init__(self, draft: Draft, drivers: DriverMap, cut_wires: Collection[str]) -> None:
        """Start with nothing linked. A signal in `cut_wires` becomes a source, not its driver."""
        self.b = Builder()
        self.storage: dict[Pin, Driver] = {}
        self.errors = dict(draft.errors)
        self.read_outside: dict[Signal, Pin] = {}  # the sources of signals that the parent shares
        self.signals: dict[Signal, None] = {}  # those that were linked
        # For a node, the depth, width and name of the wire that it is to be named after.
        self.names: dict[int, tuple[int, int, str]] = {}
        self._draft, self._drivers, self._cut_wires = draft, drivers, cut_wires
        self._done: dict[_Bits, list[Run]] = {}
        self._parts: dict[Signal, dict[Span, list[Run]]] = {}
        self._split: set[int] = set()  # bitwise operators that are linked one bit at a time
        self._storage_nodes: dict[Driver, int] = {}
        self.logic = FourStateLogic(self.b)
        self.nets = Nets(self.logic)
        self.undriven: dict[Signal, list[Span]] = {}
        self.conditions: set[int] = set()  # the linked nodes that an `if` or a `case` tests
        self.has_written_z = False
        self._x = self.logic.x
        self._carrying_x: set[Symbol] = set()
        self._is_x_tested = False  # whether an x that came through a wire decided some test
        # For a draft node behind which some x was given a value, the place where that was.
        self._replaced_x: dict[int, Place | None] = {}

    def value(self, at: int) -> int:
        """A value of the draft, linked. An x reads as 0."""
        return self.logic.node(self._runs(at))

    def four_state(self, at: int) -> FourState:
        """Link a value of the draft, with the logic that says when its bits are x or z."""
        return self.logic.unpack(self._runs(at))

    def is_undriven(self, bit: int) -> bool:
        """Say whether a bit of the draft is x or z at all times, because nothing drives it."""
        return self.four_state(bit).unknown == [self.logic.one]

    def condition(self, at: int) -> int:
        """Link bits that enable something. An undriven one does not."""
        value = self.logic.known_ones(self.four_state(at))
        self.note_guess(at, CONDITION)
        self.conditions.add(value)
        return value

    def constant(self, at: int) -> Initial | None:
        """Link a value of the draft as a constant whose x bits are unknown. None if it varies."""
        value = known = low = 0
        for run in self.logic.value_bits(self._runs(at)):
            if run.base == CONSTANT:
                value |= run.start << low
                known |= (1 << run.width) - 1 << low
            elif run.base != self._x:
                return None
            low += run.width
        return Initial(value, known)

    def fault_behind(self, runs: list[Run]) -> InputError | None:
        """Find a deferred error in the logic behind some linked bits, or give None."""
        behind = fan_in(self.b.nodes, [run.base for run in runs if run.base != CONSTANT])
        pins = (self.b.nodes[at].pin for at in sorted(behind))
        return next((self.errors[pin] for pin in pins if pin in self.errors), None)

    def driver_of(self, signal: Signal) -> int:
        """What drives a whole signal, even one that is cut."""
        return self.logic.node(self._run_to_end(self._link_signal(signal, Span(0, signal.width))))

    def four_state_driver(self, signal: Signal) -> FourState:
        """Link what drives a whole signal, with the logic that says when its bits are x or z."""
        return self.logic.unpack(self._run_to_end(self._link_signal(signal, Span(0, signal.width))))

    def known_value(self, signal: Signal) -> int | None:
        """Join the linked parts of a signal into one node. None if some bit is not yet linked."""
        parts, runs, done = self._parts.get(signal, {}), list[Run](), 0
        for span in sorted(parts):
            if span.low <= done < span.high:
                runs += cut_runs(parts[span], done - span.low, span.high - done)
                done = span.high
        return self.logic.node(runs) if done == signal.width else None

    def state_behind(self, pin: Pin) -> Signal | None:
        """Give the register, latch or memory that a linked source reads, if it reads one."""
        if pin in self.storage:
            return self.storage[pin].signal
        read = self._draft.memory_reads.get(pin)
        return read.memory if read else None

    def storage_node(self, driver: Driver) -> int:
        """Give the source node for the output of a flip-flop or a latch, made on first use."""
        if driver not in self._storage_nodes:
            pin = Pin("storage", str(len(self.storage)))
            self.storage[pin] = driver
            self._storage_nodes[driver] = self.b.source(pin, driver.width)
        return self._storage_nodes[driver]

    # Running coroutines

    def _runs(self, at: int) -> list[Run]:
        return self._run_to_end(self._link_value(at))

    def _run_to_end(self, coroutine: _Coroutine) -> list[Run]:
        """Run a coroutine to its end, linking all the bits that it asks for."""
        try:
            needed = next(coroutine)
            while True:
                needed = coroutine.send(self._bits_without_loops(needed))
        except StopIteration as finished:
            return list(finished.value)

    def _bits_without_loops(self, root: _Bits) -> list[Run]:
        """Link some bits. On a loop, try again with its bitwise operators split into single bits.

        A vector that feeds itself from bit to bit, as a carry chain does, is no true loop.
        """
        while root not in self._done:
            try:
                self._link_depth_first(root)
            except _LoopError as error:
                nodes = self._draft.b.nodes
                bitwise = {bits.base for bits in error.loop if nodes[bits.base].op in _BITWISE}
                if bitwise <= self._split:
                    start = error.loop[0]
                    self._done[start] = [
                        self._deferred_error(self._loop_error(error.loop), start.width)
                    ]
                self._split |= bitwise
        return self._done[root]

    def _link_depth_first(self, root: _Bits) -> None:
        """Link `root` and all that it needs, into `_done`. Raises _LoopError on a cycle.

        `path` is the call stack: the bits being linked, each with its suspended coroutine. A node
        inherits from its operands the record that an x behind it was replaced by 0 or 1.
        """
        path = {root: self._link_bits(root)}
        answer: list[Run] | None = None
        while path:
            current = next(reversed(path))
            try:
                needed = next(path[current]) if answer is None else path[current].send(answer)
            except StopIteration as finished:
                answer = self._done[current] = finished.value
                path.popitem()
                if path and current.base in self._replaced_x:
                    self._replaced_x.setdefault(
                        next(reversed(path)).base, self._replaced_x[current.base]
                    )
                continue
            answer = self._done.get(needed)
            if needed.base in self._replaced_x:
                self._replaced_x.setdefault(current.base, self._replaced_x[needed.base])
            if needed in path:
                raise _LoopError(list(path)[list(path).index(needed) :])
            if answer is None:
                path[needed] = self._link_bits(needed)

    def _loop_error(self, loop: list[_Bits]) -> InputError:
        """Make the error for a combinational loop, which names the signals on it."""
        draft = self._draft
        signals = [
            draft.placeholders[bits.base] for bits in loop if bits.base in draft.placeholders
        ]
        names = ", ".join(list(dict.fromkeys(signal.name for signal in signals))[:8])
        origins = [draft.b.origins[bits.base] for bits in loop if draft.b.nodes[bits.base].args]
        places = [origin.place for origin in origins if origin] + [signals[0].place]
        return InputError(f"a combinational loop runs through {names}", places[0])

    # Coroutines

    def _link_value(self, at: int) -> _Coroutine:
        """Link a whole value of the draft, run by run, keeping its slices and inversions."""
        linked: list[Run] = []
        for run in self._draft.b.runs(at):
            if run.base == CONSTANT:
                linked.append(run)
                continue
            low = min(run.start, run.last)
            bits = yield _Bits(run.base, low, run.width if run.step else 1)
            if run.inverted and self.logic.is_packed(bits):
                bits = self.logic.without_z(bits)  # or a second inverter would bring the z back
            is_plain = run.step == 1 and not run.inverted
            linked += bits if is_plain else follow(run._replace(start=run.start - low), bits)
        return linked

    def _link_bits(self, bits: _Bits) -> _Coroutine:
        """Link some bits of one draft node: a placeholder, another source or an operator.

        An operator is linked whole and then sliced, unless a loop had it split into single bits.
        """
        base, low, width = bits
        node = self._draft.b.nodes[base]
        if signal := self._draft.placeholders.get(base):
            if signal.name in self._cut_wires:
                return [Run(self.b.source(Pin(WIRE, signal.name), signal.width), low, width)]
            if pin := self.read_outside.get(signal):
                return [Run(self.b.source(pin, signal.width), low, width)]
            return (yield from self._link_signal(signal, Span(low, low + width)))
        if node.pin in self._draft.x_tests:
            return (yield from self._link_x_test(self._draft.x_tests[node.pin]))
        if base in self._draft.matches:
            return (yield from self._link_match(base, self._draft.matches[base]))
        if node.pin == FLOATING:
            self.has_written_z = True
            return self.logic.undriven(1, floats=True, written=WrittenZ())
        if node.pin:
            return [Run(self.b.source(node.pin, node.width), low, width)]
        if base in self._split and width > 1:
            runs = []
            for bit in range(low, low + width):
                runs += yield _Bits(base, bit, 1)
            return runs
        if base in self._split or width == node.width:
            return (yield from self._link_operator(bits, node))
        whole = yield _Bits(base, 0, node.width)
        return cut_runs(whole, low, width)

    def _link_signal(self, signal: Signal, span: Span) -> _Coroutine:
        """Link a span of a signal to what drives it.

        It also offers the signal's name to those nodes. The name nearest to the top wins.
        """
        self.signals[signal] = None
        runs: list[Run] = []
        for piece in self._drivers.pieces(signal, span):
            runs += yield from self._link_piece(signal, piece)
        self._parts.setdefault(signal, {})[span] = runs
        if signal.symbol is not None:
            rank = signal.name.count("."), signal.width, signal.name
            for run in self.logic.value_bits(runs):
                self.names[run.base] = min(rank, self.names.get(run.base, rank))
            if self.logic.has_x(runs) or self.logic.is_packed(runs):
                self._carrying_x.add(signal.symbol)
        return runs

    def _link_piece(self, signal: Signal, piece: Piece) -> _Coroutine:
        """Link adjacent bits of a signal that have the same drivers, and give their value.

        Bits with no driver keep their initial value for ever, if they have one. Otherwise the
        drivers are resolved, as on a bus. An error is deferred, since nothing may need the bits.
        """
        part, logic = piece.span, self.logic
        if piece.error:
            return [self._deferred_error(piece.error, part.width)]
        if piece.constant is not None:
            linked = yield from self._link_value(piece.constant)
            if all(run.base in (CONSTANT, self._x) for run in logic.value_bits(linked)):
                return logic.with_z_place(linked, signal.place)
            cause = f"the initial value of {signal.name} is not constant; use `assign`"
            error = self.fault_behind(logic.value_bits(linked)) or InputError(cause, signal.place)
            return [self._deferred_error(error, part.width)]
        values = []
        for driver in piece.drivers:
            if self._drivers.is_storage(driver):
                stored = self.storage_node(driver)
                values.append([Run(stored, start=part.low - driver.low, width=part.width)])
            else:
                linked = yield from self._link_value(self._drivers.bits(driver, part))
                values.append(
                    logic.with_z_place(linked, driver.place, is_net=bool(signal.net_kind))
                )
        if len(values) > 1:  # a driver with an error may be z, so the bus cannot be resolved
            for runs in values:
                if fault := self.fault_behind(logic.value_bits(runs)):
                    return [self._deferred_error(fault, part.width)]
        if not values and piece.pull is None:
            self.undriven.setdefault(signal, []).append(part)
        try:
            return self.nets.resolve(signal, piece, values)
        except InputError as error:
            return [self._deferred_error(error, part.width)]

    def _deferred_error(self, error: InputError, width: int) -> Run:
        """Make a source that stands for an error, which is raised if the design needs it."""
        pin = Pin("error", str(len(self.errors)))
        self.errors[pin] = error
        return Run(self.b.source(pin, width), 0, width)

    def _link_operator(self, bits: _Bits, node: Node) -> _Coroutine:
        """Link the operands of an operator, and make the operator anew on them.

        An arm that a constant rules out is not linked: it may hold a loop that never acts.
        """
        draft, operands = self._draft.b, list[list[Run]]()
        origin = draft.origins[bits.base]
        place = origin.place if origin else None
        is_skipped = is_decided = False
        for position, arg in enumerate(node.args):
            is_test = _is_test(node, position)
            if bits.width < node.width and not is_test:
                arg = draft.slice(arg, bits.low, bits.width)
            if is_skipped:
                runs = [Run(CONSTANT, 0, draft.width(arg))]
            else:
                runs = yield from self._link_value(arg)
            operands.append(self.logic.with_z_place(runs, place))
            if node.op is Op.SELECT:
                is_skipped = is_decided or (is_test and runs == [Run(CONSTANT, 0, 1)])
                is_decided = is_decided or (is_test and runs == [Run(CONSTANT, 1, 1)])
        self.b.origin = origin
        if node.op is Op.TWO_STATE:
            self.note_guess(node.args[0], "a two-state value, which a simulator makes 0")
            self._replaced_x.pop(bits.base, None)
        elif any(map(self.logic.has_x, operands)):
            self._replaced_x.setdefault(bits.base, place)
        is_branch = place in self._draft.branch_places
        if node.op is Op.SELECT and is_branch:
            for test, linked in zip(node.tests, operands[:-1:2], strict=True):
                self.conditions.update(run.base for run in self.logic.value_bits(linked))
                if self._replaced_x:
                    self.note_guess(test, CONDITION)
        return self.logic.make(node.op, bits.width, operands, is_branch=is_branch)

    # x

    def note_guess(self, at: int, use: str) -> None:
        """Tell the user if an x behind a value became 0 or 1, since a simulator would see it.

        `use` says, for the message, what the value is used as.
        """
        for run in self._draft.b.runs(at):
            if run.base in self._replaced_x:
                text = (
                    f"an x here can reach {use}; the netlist, like synthesis, gives the x a value"
                )
                self._draft.note(self._replaced_x[run.base], text)

    def carriers_of_tested_x(self) -> set[Symbol]:
        """Give the signals that are partly x, if any such x may have decided a test."""
        is_tested = self._is_x_tested or self.nets.has_resolved_z
        return self._carrying_x if is_tested else set()

    def _link_x_test(self, test: XTest) -> _Coroutine:
        """Decide a test for x or z, such as `$isunknown`, from the x and z that wires bring.

        Any other bit is taken to be 0 or 1, as it is in hardware.
        """
        b, logic, sides = self.b, self.logic, []
        operands = [test.left] if test.right is None else [test.left, test.right]
        for value in operands:
            runs = yield from self._link_value(value)
            self.note_guess(value, "a test for x, which a simulator finds")
            is_wired = self._draft.known_digits(value) is None
            self._is_x_tested |= is_wired and (logic.has_x(runs) or logic.is_packed(runs))
            sides.append(runs)
        signals = [run for side in sides for run in logic.value_bits(side) if run.base != CONSTANT]
        for run in signals:
            if b.nodes[run.base].pin in self.errors:  # it may be z
                return [run.cut(0, 1)]
        if any(run.base != self._x for run in signals):
            self.nets.take_as_driven(signals, is_certain_to_matter=True)
            text = "in hardware no signal is x or z, so this test never finds one"
            self._draft.note(test.place, f"{text}; in a simulation of the source it may")
        if test.right is None:
            return b.runs(b.or_(*dict.fromkeys(logic.with_written_x(sides[0]).unknown)))
        is_equal, differs = logic.compare(sides[0], sides[1], (test.wildcards, test.wildcards))
        return b.runs(b.and_(b.two_state(is_equal), b.not_(differs)))

    def _link_match(self, node: int, match: Match) -> _Coroutine:
        """Link an equality that gives x and z a meaning, such as a `case` item or `===`.

        If no wire brings an x or a z, it is the ordinary test, unless both sides may be state that
        starts as x, which must match itself. Otherwise the sides are compared digit by digit.
        """
        b, logic, linked = self.b, self.logic, {}
        for side in sorted((match.left, match.right)):
            linked[side] = yield from self._link_value(side)
        left, right = linked[match.left], linked[match.right]
        self.nets.take_as_driven(logic.value_bits(left + right), is_certain_to_matter=False)
        if "x" in match.wildcards[1]:
            self._note_lost_wildcards(match, left + right)
        if not logic.has_x(left + right) and not logic.is_packed(left + right):
            if any(match.wildcards) or not (self._may_be_unset(left) and self._may_be_unset(right)):
                return (yield from self._link_value(match.plain))
            b.origin = self._draft.b.origins[node]
            return b.runs(logic.identical(left, right))
        self._is_x_tested = True
        overriding = [logic.zero]
        for test in match.earlier:
            overriding.append(logic.node((yield from self._link_value(test))))
        b.origin = self._draft.b.origins[node]
        is_equal, differs = logic.compare(left, right, match.wildcards)
        holds = b.and_(is_equal, b.not_(differs), b.not_(b.or_(*overriding)))
        is_x = b.and_(is_equal, differs) if match.gives_x else logic.zero
        return logic.pack(FourState(b.runs(holds), [is_x], [logic.zero]))

    def _may_be_unset(self, runs: list[Run]) -> bool:
        """Say whether wires and selects may bring to a value some state that starts as x."""
        signals = map(self.state_behind, passed_sources(self.b.nodes, runs, set()))
        four_state = (each for each in signals if each and not each.is_two_state)
        return not all(map(self._drivers.has_initial_value, four_state))

    def _note_lost_wildcards(self, match: Match, sides: list[Run]) -> None:
        """Note each x that is a wildcard in a simulator, but comes through logic or a table."""
        for side in (match.right,) if match.gives_x else (match.left, match.right):
            self.note_guess(side, "a pattern, where a simulator takes it as a wildcard")
        pins = (self.b.nodes[run.base].pin for run in sides if run.base != CONSTANT)
        reads = self._draft.memory_reads
        for table in (reads[pin].memory for pin in pins if pin in reads):
            words = self._drivers.initial_values(table, Span(0, table.width))
            if any("x" in self._draft.digits(word) for _, word in words if word is not None):
                text = f"a simulator takes an x in {table.name} as a wildcard here"
                self._draft.note(match.place, f"{text}; the netlist, like synthesis, does not")


def _is_test(node: Node, position: int) -> bool:
    """Say whether an operand does the choosing: a test of a select, or an index."""
    if node.op is Op.SELECT:
        return position % 2 == 0 and position < len(node.args) - 1
    return node.op is Op.INDEX and position == 0
