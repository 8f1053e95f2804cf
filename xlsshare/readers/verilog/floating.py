"""Sees to the x and z values that reach the boundary of a design, and lists what has no driver."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Element, Instance, Port
from xlsshare.ir.graph import Pin
from xlsshare.ir.runs import CONSTANT
from xlsshare.readers.verilog.draft import Draft, Signal
from xlsshare.readers.verilog.linking import Linker
from xlsshare.readers.verilog.memories import word_spans
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.state import LiveState, part_select
from xlsshare.support.words import listed


class FloatingPins:
    """Links the outputs of a design and the inputs of its boxes, some of whose bits may be z.

    A bit that always floats stays so in a Verilog netlist. One that floats at times is x if its z
    comes from an undriven net, as in synthesis, and is refused if the source writes that z.
    """

    def __init__(self, draft: Draft, linker: Linker) -> None:
        self._draft, self._linker = draft, linker
        self._always: dict[Pin, int] = {}  # a mask of the bits that always float
        self._loses_z = False

    def link(self, pin: Pin, at: int, place: Place | None) -> int:
        """Link the value of an output or of a box's input, and record which bits are z.

        A z that the source writes is refused if the netlist would lose it.
        """
        logic, value = self._linker.logic, self._linker.four_state(at)
        sometimes = [bit for bit in dict.fromkeys(value.floating) if bit != logic.one]
        is_lost = not all(map(logic.is_never, sometimes))
        if value.written and (is_lost or (pin.kind == "output" and logic.one in value.floating)):
            way = f"leaves through the output {pin.name}"
            if pin.kind == Instance.kind:
                way = f"reaches the port {pin.role} of {pin.name}"
            cause = f"this three-state value (z) {way}, and a netlist would lose it"
            self._draft.refusals.append(InputError(cause, value.written.place or place))
        self._loses_z |= is_lost
        self._always[pin] = sum(1 << k for k, bit in enumerate(value.floating) if bit == logic.one)
        pairs = zip(value.unknown, value.floating, strict=True)
        if any(unknown != logic.zero and floating != logic.one for unknown, floating in pairs):
            self._draft.lossy_sinks.add(pin)
        return logic.node(value.runs)

    def marked(self, element: Port | Instance) -> Element:
        """Give a port or a box the masks of its bits that always float."""
        if isinstance(element, Port):
            return replace(element, floating=self._always.get(element.pin(), 0))
        masks = ((port, self._always.get(element.pin(port), 0)) for port, _, _ in element.ports)
        return replace(element, floating=tuple((port, bits) for port, bits in masks if bits))

    def check_sources(self, state: LiveState) -> None:
        """Record the inputs that were taken to be 0 or 1 where a z would matter.

        A register that may store such a z is refused. If a z from the parent could change the
        result, the module is marked as one that cannot be read apart from its parent.
        """
        draft, linker = self._draft, self._linker
        depends_on_parent = self._loses_z
        for pin, is_certain in linker.nets.taken_as_driven.items():
            if pin.kind in ("input", Instance.kind):
                draft.z_sensitive.add(pin)
                depends_on_parent |= is_certain
                continue
            signal = linker.state_behind(pin)
            if is_certain and signal in state.storing_z:
                cause = f"{signal.name} stores a net that may float, and a z in it would matter"
                place = state.storing_z[signal]
                draft.refusals.append(InputError(f"{cause}; no flip-flop holds one", place))
        if depends_on_parent:
            draft.entangled.update(draft.design.top.body.portList)


def note_stored_x(draft: Draft, linker: Linker, state: LiveState) -> None:
    """List in one note the state that may store the x of a bus, and that a condition depends on.

    Linking treats a condition as a simulator does, but no flip-flop records that it holds an x.
    A design that writes no z has no bus, and its undriven nets have a note of their own.
    """
    if not (linker.has_written_z and state.storing_x):
        return
    stored: dict[Signal, list[int]] = {}
    for (signal, _), word in state.words.items():
        stored.setdefault(signal, []).extend(storage.d for storage in word)
    for signal, memory in state.memories.items():
        stored[signal] = [write.data for write in memory.writes]
    nodes, seen, tested = linker.b.nodes, {CONSTANT}, set[Signal]()
    pending = list(linker.conditions)
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        pending += nodes[at].args
        if (pin := nodes[at].pin) and (owner := linker.state_behind(pin)):
            tested.add(owner)
            pending += stored.pop(owner, ())
    if signals := sorted(tested.intersection(state.storing_x), key=lambda signal: signal.name):
        names = listed([signal.name for signal in signals])
        draft.note(
            state.storing_x[signals[0]],
            f"the x of a bus or an undriven net can reach a condition through {names}; "
            "a simulator takes it as false, but the netlist, like hardware, stores a 0 or a 1",
        )


def note_undriven(draft: Draft, undriven: Mapping[Signal, list[Span]]) -> None:
    """List in one note the signals that the design reads, and that nothing drives."""
    signals = sorted(undriven, key=lambda signal: signal.name)
    if signals:
        names = [name for signal in signals for name in _names(signal, undriven[signal])]
        outcome = "it reads as x" if len(names) == 1 else "they read as x"
        draft.note(signals[0].place, f"nothing drives {', '.join(names)}; {outcome}")


def _names(signal: Signal, spans: list[Span]) -> Iterator[str]:
    """Name some bits of a signal as the source would select them."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.low <= joined[-1].high:
            joined[-1] = Span(joined[-1].low, max(span.high, joined[-1].high))
        else:
            joined.append(span)
    if joined == [Span(0, signal.width)]:
        yield signal.name
        return
    for indices, word in word_spans(signal):
        name = signal.name + "".join(f"[{index}]" for index in indices)
        for span in reversed(joined):
            low, high = max(span.low, word.low) - word.low, min(span.high, word.high) - word.low
            if low < high:
                yield (
                    name if high - low == word.width else name + part_select(signal, low, high - 1)
                )
