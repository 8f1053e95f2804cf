"""Finds the state that a design needs, and links the logic that feeds it."""

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import (
    Element,
    Initial,
    KeptWire,
    Latch,
    Memory,
    Override,
    Register,
    Reset,
    SetResetRegister,
)
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.draft import Draft, Driver, Edge, FlipFlop, MemoryWrite, Signal
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.linking import ADDRESS, CONDITION, Linker
from xlsshare.readers.verilog.memories import first_address, word_spans
from xlsshare.readers.verilog.own_clock import OwnClocks
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import declared_bounds


class Control(NamedTuple):
    """What the bits of one register or latch have in common. Values are linked nodes."""

    is_latch: bool
    clock: int  # or a latch's enable
    rising: bool  # or that the enable is active high
    resets: tuple[Edge, ...] = ()  # asynchronous, by priority
    holds: tuple[bool, ...] = ()  # for each, whether it leaves the bits as they are


class Storage(NamedTuple):
    """The bits of a register or a latch that one process drives."""

    driver: Driver
    control: Control
    d: int
    reset_values: tuple[int, ...] = ()


class LinkedMemory(NamedTuple):
    """The ports of a memory that the design needs. Values are linked nodes."""

    reads: dict[Pin, int]  # the address of each word that is read
    writes: list[MemoryWrite]


class LiveState:
    """The registers, latches and memories that the values asked for depend on.

    State that none of those values needs is left out.
    """

    def __init__(
        self, draft: Draft, drivers: DriverMap, linker: Linker, writes: Iterable[MemoryWrite]
    ) -> None:
        """Start with no state needed. `writes` are the write ports of all memories."""
        self._draft, self._drivers, self._linker, self._b = draft, drivers, linker, linker.b
        self.words: dict[tuple[Signal, int], list[Storage]] = {}
        self.memories: dict[Signal, LinkedMemory] = {}
        self.sinks: dict[Pin, int] = {}
        self.replaced: dict[int, int] = {}  # the linker's sources, by those of the elements
        self._writes: dict[Signal, list[MemoryWrite]] = {}
        for write in writes:
            self._writes.setdefault(write.memory, []).append(write)
        self.storing_x: dict[Signal, Place | None] = {}  # of an undriven net or a bus
        self.storing_z: dict[Signal, Place | None] = {}
        self._pending: list[tuple[int, Place | None]] = []
        self._seen: set[int] = set()
        self._own_clocks = OwnClocks(linker.b)

    # Liveness

    def need(self, value: int, place: Place | None) -> int:
        """Link a value of the draft, and mark it as needed. `settle` follows it further."""
        return self.need_linked(self._linker.value(value), place)

    def need_linked(self, value: int, place: Place | None) -> int:
        self._pending.append((value, place))
        return value

    def _link_stored_value(self, value: int, into: Signal, place: Place | None) -> int:
        """Link a value that the register or memory `into` stores, and record if it may be x or z.

        A z from a floating net is stored as x. One that the source assigns directly is refused.
        """
        logic, linked = self._linker.logic, self._linker.four_state(value)
        if not all(map(logic.is_never, set(linked.unknown))):
            self.storing_x.setdefault(into, place)
        if not all(map(logic.is_never, set(linked.floating))):
            if linked.written and not linked.written.is_on_net:
                cause = f"{into.name} stores a three-state value (z), which no flip-flop can"
                raise InputError(f"{cause}; store its enable apart", linked.written.place or place)
            self.storing_z[into] = place
        return logic.node(linked.runs)

    def _link_clock_or_reset(self, value: int, into: Signal, place: Place | None) -> int | None:
        """Link a clock or a reset, and mark it as needed. Give None if it is always x or z."""
        logic, linked = self._linker.logic, self._linker.four_state(value)
        if linked.unknown == [logic.one]:
            return None
        if not logic.is_never(linked.unknown[0]):
            cause = f"a clock or a reset of {into.name} is x or z at times, as an undriven net is"
            raise InputError(f"{cause}, and a simulator takes that for an edge", place)
        return self.need_linked(logic.node(linked.runs), place)

    def _sampled(self, linked: int, edge: Edge, into: Signal, place: Place | None) -> int:
        """Mark a linked value as needed, in the form that a flip-flop on `edge` samples.

        If it reads that very clock, it gets the clock's level after the edge, and the user a note.
        """
        sampled = self._own_clocks.after_edge(linked, edge)
        if sampled != linked:
            self._draft.entangled.add(into.symbol)
            name = into.name
            text = (
                f"a race: {name} samples its own clock; the netlist takes the level after the edge"
            )
            self._draft.note(place, text)
        return self.need_linked(sampled, place)

    def keep(self, signal: Signal) -> None:
        """Keep any state in a signal, even if nothing reads it."""
        if signal.is_memory:
            if signal in self._writes:
                self._add_memory(signal)
            return
        for driver in self._drivers.drivers_of(signal, Span(0, signal.width)):
            if self._drivers.is_storage(driver):
                self._add_word(driver)

    def keep_wire(self, signal: Signal) -> KeptWire | None:
        """Keep a signal that logic drives, even if nothing reads it. None for any other signal."""
        whole = Span(0, signal.width)
        pieces = [] if signal.is_memory else self._drivers.pieces(signal, whole)
        drivers = [driver for piece in pieces for driver in piece.drivers]
        if not drivers or any(map(self._drivers.is_storage, drivers)):
            return None
        value = self._linker.value(self._draft.placeholder(signal))
        if self._linker.fault_behind(self._b.runs(value)):  # an error only if an output needs it
            return None
        bounds = None if signal.dimensions else declared_bounds(signal.symbol.type)
        marks = self._draft.marks(signal.symbol)
        wire = KeptWire(signal.name, signal.width, bounds, attributes=marks, place=signal.place)
        self.sinks[wire.pin()] = self.need_linked(value, signal.place)
        return wire

    def settle(self) -> None:
        """Follow all that is needed back to the inputs, and link the state that it meets.

        That state's own inputs are then needed too. Each deferred error on the way is recorded.
        """
        linker = self._linker
        while self._pending:
            at, place = self._pending.pop()
            if at in self._seen:
                continue
            self._seen.add(at)
            node = self._b.nodes[at]
            self._pending += [(arg, place) for arg in node.args]
            if node.pin is None:
                continue
            if node.pin in linker.errors:
                self._draft.refusals.append(linker.errors[node.pin])
            elif node.pin in linker.storage:
                with self._draft.going_on():
                    self._add_word(linker.storage[node.pin])
            elif read := self._draft.memory_reads.get(node.pin):
                address = self.need(read.address, place)
                with self._draft.going_on():
                    self._add_memory(read.memory).reads[node.pin] = address

    def _add_word(self, driver: Driver) -> None:
        """Link all the flip-flops and latches of the word that a driver writes.

        A variable is kept whole, so that it keeps its name.
        """
        signal, size = driver.signal, driver.signal.word_width
        low = driver.low - driver.low % size
        if (signal, low) not in self.words:
            drivers = self._drivers.drivers_of(signal, Span(low, low + size))
            self.words[signal, low] = [
                self._flip_flop(each) if each.flip_flop else self._latch(each)
                for each in drivers
                if self._drivers.is_storage(each)
            ]
        if all(storage.driver != driver for storage in self.words[signal, low]):
            raise InputError(f"{signal.name} has more than one driver", driver.place)

    def _latch(self, driver: Driver) -> Storage:
        """Link a latch's enable and data. An inverted enable makes it active low."""
        assert driver.assigned is not None
        enable = self.need_linked(self._linker.condition(driver.assigned), driver.place)
        is_inverted = self._b.nodes[enable].op is Op.NOT
        signal = self._b.not_(enable) if is_inverted else enable
        control = Control(is_latch=True, clock=signal, rising=not is_inverted)
        d = self._link_stored_value(driver.value, driver.signal, driver.place)
        return Storage(driver, control, self.need_linked(d, driver.place))

    def _flip_flop(self, driver: Driver) -> Storage:
        """Link a flip-flop's clock, data and asynchronous resets.

        Resets that all load the same constant become one. One that only holds the bits is part of
        the data then, unless it overrides a reset that loads them.
        """
        b, flip_flop, place, into = self._b, driver.flip_flop, driver.place, driver.signal
        assert flip_flop
        if flip_flop.refusal:
            raise InputError(f"{into.name}: {flip_flop.refusal}", place)
        clock = self._link_clock_or_reset(flip_flop.clock.signal, into, place)
        edge = flip_flop.clock._replace(signal=b.const(0, 1) if clock is None else clock)
        loads = self._link_resets(driver, flip_flop)
        acting = list(takewhile(lambda reset: loads[reset] is not None, loads))
        values = [value for value in loads.values() if value is not None]
        is_plain = len(acting) == len(values) and len(set(values)) <= 1
        is_undriven = any(self._linker.is_undriven(reset.signal) for reset, _ in flip_flop.resets)
        is_held = any(self._holds(driver, load) for _, load in flip_flop.resets)
        data = flip_flop.on_clock if is_undriven or (is_plain and is_held) else driver.value
        assert data is not None
        if clock is None:
            d = self._linker.storage_node(driver)
        else:
            d = self._sampled(self._link_stored_value(data, into, place), edge, into, place)
        if is_plain and len(acting) > 1:
            either = b.or_(*(signal if high else b.not_(signal) for signal, high in acting))
            loads = {Edge(either, True): values[0]}
        elif is_plain:
            loads = dict(zip(acting, values, strict=True))
        holds = tuple(value is None for value in loads.values())
        control = Control(
            is_latch=False, clock=edge.signal, rising=edge.rising, resets=tuple(loads), holds=holds
        )
        return Storage(driver, control, d, tuple(value or 0 for value in loads.values()))

    def _link_resets(self, driver: Driver, flip_flop: FlipFlop) -> dict[Edge, int | None]:
        """Link the resets that can be active, each with its constant, or with None if it holds."""
        loads: dict[Edge, int | None] = {}
        has_undriven = False
        for (edge, if_first), in_any_case in zip(flip_flop.resets, flip_flop.on_reset, strict=True):
            # An undriven reset is not idle: a test of it takes its `else` branch.
            load = in_any_case if has_undriven else if_first
            signal = self._link_clock_or_reset(edge.signal, driver.signal, driver.place)
            has_undriven |= signal is None
            self._linker.note_guess(edge.signal, CONDITION)
            idle_level = 0 if edge.rising else 1
            if signal is None or self._b.constant(signal) == idle_level:
                continue
            if self._holds(driver, load):
                loads.setdefault(edge._replace(signal=signal), None)
                continue
            linked = self._link_stored_value(load, driver.signal, driver.place)
            if (constant := self._linker.constant(load)) is None:
                cause = (
                    f"{driver.signal.name}: an asynchronous load of a variable cannot be carried"
                )
                fault = self._linker.fault_behind(self._b.runs(linked))
                self._draft.refusals.append(fault or InputError(cause, driver.place))
                continue
            loads.setdefault(edge._replace(signal=signal), constant.value)
        return loads

    def _holds(self, driver: Driver, load: int) -> bool:
        """Say whether a reset that loads this value of the draft leaves a flip-flop as it is."""
        if self._draft.known_digits(load):
            return False
        own = self._draft.b.slice(self._draft.placeholder(driver.signal), driver.low, driver.width)
        return load == own or self._linker.value(load) == self._linker.storage_node(driver)

    def _add_memory(self, array: Signal) -> LinkedMemory:
        """Give the linked form of a memory. Its write ports are linked on the first call."""
        if array not in self.memories:
            if error := self._draft.unreadable.get(array.symbol):
                raise error
            writes = (self._write(write) for write in self._writes.get(array, ()))
            self.memories[array] = LinkedMemory({}, list(filter(None, writes)))
        return self.memories[array]

    def _write(self, write: MemoryWrite) -> MemoryWrite | None:
        """Link a write port, which is off while its address is x. None if it has no clock."""
        b, linker, array = self._b, self._linker, write.memory
        clock = self._link_clock_or_reset(write.clock.signal, array, write.place)
        if clock is None:
            return None
        edge, address = write.clock._replace(signal=clock), linker.four_state(write.address)
        linker.note_guess(write.address, ADDRESS)
        data = self._link_stored_value(write.data, array, write.place)
        lanes = linker.condition(write.mask)
        if linker.logic.zero != (is_lost := b.or_(*dict.fromkeys(address.unknown))):
            lanes = b.and_(lanes, b.repeat(b.not_(is_lost), array.word_width))
        values = linker.logic.node(address.runs), data, lanes
        at, data, lanes = (self._sampled(value, edge, array, write.place) for value in values)
        return write._replace(clock=edge, address=at, data=data, mask=lanes)

    # Elements

    def registers(self) -> Iterator[Element]:
        """Make a register or a latch of each stretch of a word whose bits are controlled alike."""
        names: dict[Signal, dict[int, str]] = {}
        named = []
        for (signal, low), pieces in self.words.items():
            if signal not in names:
                names[signal] = {
                    span.low: signal.name + "".join(f"[{index}]" for index in indices)
                    for indices, span in word_spans(signal)
                }
            for stretch in _alike_and_adjacent(pieces):
                first, last = stretch[0].driver.low - low, stretch[-1].driver.span.high - low - 1
                name = names[signal][low]
                if last - first + 1 < signal.word_width:
                    name += part_select(signal, first, last)
                named.append((name if name == signal.name else self._draft.new_name(name), stretch))
        for name, stretch in sorted(named, key=lambda pair: pair[0]):
            yield self._register(name, stretch)

    def _register(self, name: str, pieces: list[Storage]) -> Element:
        """Make one register or latch of adjacent pieces, and record its sinks and its source."""
        b, (driver, control, _, _) = self._b, pieces[0]
        signal, span = driver.signal, Span(driver.low, pieces[-1].driver.span.high)
        initial, marks = self._initial(signal, span), self._draft.marks(signal.symbol)
        bounds = declared_bounds(signal.symbol.type) if span.width == signal.word_width else None
        overrides = []
        for number, (edge, holds) in enumerate(zip(control.resets, control.holds, strict=True)):
            value = sum(each.reset_values[number] << each.driver.low - span.low for each in pieces)
            overrides.append(Override(None if holds else value, not edge.rising))
        made: Element
        if control.is_latch:
            made = Latch(
                name,
                span.width,
                active_low=not control.rising,
                initial=initial,
                bounds=bounds,
                attributes=marks,
                place=driver.place,
            )
        elif len(overrides) > 1:
            made = SetResetRegister(
                name,
                span.width,
                control.rising,
                tuple(overrides),
                initial,
                bounds,
                attributes=marks,
                place=driver.place,
            )
            for number, edge in enumerate(control.resets):
                self.sinks[made.override_pin(number)] = edge.signal
        else:
            reset = None
            if overrides:
                (only,) = overrides
                reset = Reset(only.value or 0, asynchronous=True, active_low=only.active_low)
            made = Register(
                name,
                bits(span.width),
                control.rising,
                reset=reset,
                initial=initial,
                bounds=bounds,
                attributes=marks,
                place=driver.place,
            )
        b.origin = Origin(name, driver.place)
        q = b.source(made.pin("q"), span.width)
        for piece in pieces:
            own = b.slice(q, piece.driver.low - span.low, piece.driver.width)
            self.replaced[self._linker.storage_node(piece.driver)] = own
        self.sinks[made.pin("d")] = b.concat(*(piece.d for piece in pieces))
        self.sinks[made.pin("enable" if control.is_latch else "clock")] = control.clock
        if len(control.resets) == 1:
            self.sinks[made.pin("reset")] = control.resets[0].signal
        return made

    def _initial(self, signal: Signal, span: Span) -> Initial:
        """Give some bits of a signal at time 0. Raises InputError if they are not constant."""
        value = known = 0
        for part, node in self._drivers.initial_values(signal, span):
            constant = Initial() if node is None else self._linker.constant(node)
            if constant is None:
                assert node is not None
                fault = self._linker.fault_behind(self._b.runs(self._linker.value(node)))
                cause = f"the initial value of {signal.name} is not constant"
                raise fault or InputError(cause, signal.place)
            if node is not None and self._is_written_z(node):
                cause = f"the initial value of {signal.name} has a z, which no state can hold"
                raise InputError(cause, signal.place)
            value |= constant.value << part.low - span.low
            known |= constant.known << part.low - span.low
        return Initial(value, known)

    def _is_written_z(self, value: int) -> bool:
        """Say whether a value of the draft, once it has been linked, has a z of the source."""
        return self._linker.has_written_z and self._linker.four_state(value).written is not None

    def memory(self, array: Signal) -> Memory:
        """Make the element for a memory, and record the sinks and the sources of its ports."""
        b, (reads, writes) = self._b, self.memories[array]
        made = Memory(
            array.name,
            width=array.word_width,
            size=array.width // array.word_width,
            offset=first_address(array),
            reads=len(reads),
            writes=tuple(write.clock.rising for write in writes),
            initial=self._contents(array),
            attributes=self._draft.marks(array.symbol),
            place=array.place,
        )
        b.origin = Origin(array.name, array.place)
        in_order = sorted(reads, key=lambda pin: self._draft.memory_reads[pin].address)
        for port, pin in enumerate(in_order):
            self.sinks[made.read_pin(port, "address")] = reads[pin]
            data = b.source(made.read_pin(port, "data"), made.width)
            self.replaced[b.source(pin, made.width)] = data
        for port, write in enumerate(writes):
            self.sinks[made.write_pin(port, "clock")] = write.clock.signal
            self.sinks[made.write_pin(port, "address")] = write.address
            self.sinks[made.write_pin(port, "data")] = write.data
            self.sinks[made.write_pin(port, "mask")] = write.mask
        return made

    def _contents(self, array: Signal) -> Initial:
        """Give the contents of a memory at time 0, with the first word least significant."""
        if not self._drivers.has_initial_value(array):
            return Initial(0, mask(array.width) if array.is_two_state else 0)
        words = [self._initial(array, span) for _, span in reversed(word_spans(array))]
        size = array.word_width
        value = "".join(f"{word.value:0{size}b}" for word in words)
        known = "".join(f"{word.known:0{size}b}" for word in words)
        return Initial(int(value, 2), int(known, 2))


def _alike_and_adjacent(pieces: list[Storage]) -> Iterator[list[Storage]]:
    """Group adjacent pieces that have the same control."""
    for _, alike in groupby(pieces, lambda piece: piece.control):
        stretch: list[Storage] = []
        for piece in alike:
            if stretch and stretch[-1].driver.span.high != piece.driver.low:
                yield stretch
                stretch = []
            stretch.append(piece)
        yield stretch


def part_select(signal: Signal, first: int, last: int) -> str:
    """Write a select of a word's bits, counted from the lowest, with the source's indices."""
    type_ = signal.symbol.type
    if type_.isPackedArray and type_.fixedRange.width == signal.width:
        step = 1 if type_.fixedRange.isDescending else -1
        first, last = (type_.fixedRange.right + step * bit for bit in (first, last))
    return f"[{last}:{first}]"
