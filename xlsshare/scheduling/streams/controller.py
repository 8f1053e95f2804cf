"""Puts a stepped core between the original's streams.

A step begins once every input is valid and every output is empty or being taken. Sources hold their
data until `ready`, which comes in the step's last cycle, so no input needs a register.
"""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.ir.boundary import UNKNOWN, Initial, Port, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.ops import mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import Values, reset_at
from xlsshare.proof.kernel.symbolic import Bits, constant
from xlsshare.proof.stepping import VALID
from xlsshare.proof.streams import Core, Stream
from xlsshare.scheduling.boundary import Hardware
from xlsshare.scheduling.registers import NewEntity
from xlsshare.scheduling.unfolding import Unfolder

# A register holds an output only if this share of its bits do, since it then needs an enable.
_MIN_SHARE_OF_BITS = 0.4


class _Buffer(NamedTuple):
    """A register of the datapath that keeps some bits of the outputs between two steps."""

    loads_last: bool  # they come in at the step's last edge; otherwise they are there before it
    places: dict[int, int]  # the index of each literal


def between_streams(original: Entity, core: Core, hardware: Hardware) -> Entity:
    """Build the entity that has the original's ports, and takes a step for each beat."""
    return _Assembly(original, core, hardware).finish()


class _Assembly:
    """Copies the stepped core, and builds the handshakes around it."""

    def __init__(self, original: Entity, core: Core, hardware: Hardware) -> None:
        self._core, self._hardware, self._stepping = core, hardware, hardware.stepping
        self._unfolder, inner = Unfolder(), hardware.stepping.entity
        self._b = b = self._unfolder.b
        self._new = new = NewEntity(original, b, core.reset)
        new.elements += original.each(Port)
        new.reserve(each.name for each in inner.elements)
        variables = state_variables(original).values()
        self._has_initials = core.reset is None or any(each.initial.known for each in variables)
        self._outputs = [each for each in core.streams if not each.is_input]
        self._flags = {
            e: Pin(Register.kind, new.fresh_name(f"{e.valid}_q"), "q") for e in self._outputs
        }

        b.origin = Origin("may_step")
        has_room = (
            b.or_(b.not_(b.source(self._flags[e], 1)), b.source(e.ready, 1)) for e in self._outputs
        )
        self._go = b.and_(*(b.source(e.valid, 1) for e in core.streams if e.is_input), *has_room)
        self._sources = {
            n.pin: self._unfolder.source(n.pin, n.width) for n in inner.graph.nodes if n.pin
        }
        self._sources[VALID] = self._unfolder.standing_for(self._go)
        if core.reset is None:
            self._sources |= reset_at(self._stepping.reset, is_on=False)
        supply = self._unfolder.symbols.supply(self._sources)
        values = self._unfolder.copy(inner.graph.nodes, inner.graph.origins, supply)
        self._sinks = {pin: values[at] for pin, at in inner.graph.sinks.items()}
        counter, last = self._stepping.counter, self._stepping.count_in(self._stepping.interval - 1)
        b.origin = Origin("is_last_phase")
        self._is_last = b.equals(self._unfolder.value(self._sources[counter]), last)
        self._last = self._in_the_last_phase(constant(last, len(self._sources[counter])))

    def finish(self) -> Entity:
        b, new, reset = self._b, self._new, self._core.reset
        buffers = self._buffers()
        for register in self._stepping.entity.each(Register):
            self._copy_register(register, buffers.get(register.pin("q")))
        b.origin, is_ready = Origin("takes_beat"), self._is_last
        if reset:
            signal = b.source(reset.pin, 1)
            is_ready = b.and_(is_ready, b.not_(signal) if reset.level else signal)
        new.sinks |= {each.ready: is_ready for each in self._core.streams if each.is_input}
        wires = {
            literal: Run(self._unfolder.value(self._sources[pin]), k, 1)
            for pin, buffer in buffers.items()
            for literal, k in buffer.places.items()
        }
        for stream in self._outputs:
            self._add_valid(stream)
            for pin in stream.data:
                self._add_data(pin, wires)
        return replace(new.finish(), assertions=())

    def _in_the_last_phase(self, count: Bits) -> Values:
        """Give the sinks of the stepped core, as they are in the last phase of a step."""
        graph, symbols = self._stepping.entity.graph, self._unfolder.symbols
        given = {VALID: (1,), self._stepping.counter: count}
        off = reset_at(self._stepping.reset, is_on=False)
        values = symbols.evaluate(graph.nodes, symbols.supply(given, off, self._sources))
        return {pin: values[at] for pin, at in graph.sinks.items()}

    def _buffers(self) -> dict[Pin, _Buffer]:
        """Find the registers of the datapath, such as an accumulator, that can hold the outputs."""
        wanted = {bit for each in self._outputs for pin in each.data for bit in self._last[pin]}
        found = {}
        for carrier in self._hardware.carriers:
            pin = Pin(Register.kind, carrier.name, "q")
            offers = [
                _Buffer(
                    loads_last, {bit: k for k, bit in enumerate(bits) if bit > 1 and bit in wanted}
                )
                for loads_last, bits in (
                    (True, self._last[pin._replace(role="d")]),
                    (False, self._sources[pin]),
                )
            ]
            best = max(offers, key=lambda each: len(each.places))
            if len(best.places) >= _MIN_SHARE_OF_BITS * carrier.width:
                found[pin] = best
                wanted -= best.places.keys()
        return found

    def _copy_register(self, register: Register, buffer: _Buffer | None) -> None:
        """Copy a register of the stepped core. A buffer stands still between steps."""
        b, sinks = self._b, self._sinks
        value, initial, like = (
            self._unfolder.value(sinks[register.pin("d")]),
            register.initial,
            register,
        )
        enable = self._unfolder.value(sinks.get(register.pin("enable"), (1,)))
        b.origin = Origin(f"{register.name}_enable")
        if buffer and buffer.loads_last:
            enable = b.and_(self._go, b.or_(enable, self._is_last))
        elif buffer:
            enable = b.and_(self._go, enable, b.not_(self._is_last))
        on_reset = register.reset.value if register.reset else None
        if register.pin("q") == self._stepping.counter:
            initial = self._initial(self._stepping.start, register.type.width)
            like = self._new.asynchronous_like() or register
        self._new.add_register(
            register.name, value, enable, on_reset=on_reset, initial=initial, like=like
        )

    def _initial(self, value: int, width: int) -> Initial:
        return Initial(value, mask(width)) if self._has_initials else UNKNOWN

    def _add_valid(self, stream: Stream) -> None:
        b, flag = self._b, self._flags[stream]
        present, b.origin = b.source(flag, 1), Origin(f"{flag.name}_next")
        gives = b.and_(self._is_last, self._unfolder.value(self._sinks.get(stream.valid, (1,))))
        value = b.or_(gives, b.and_(present, b.not_(b.source(stream.ready, 1))))
        like, initial = self._new.asynchronous_like(), self._initial(0, 1)
        self._new.add_register(flag.name, value, on_reset=0, initial=initial, like=like)
        self._new.sinks[stream.valid] = present

    def _add_data(self, pin: Pin, wires: dict[int, Run]) -> None:
        """Drive an output from the `wires` that hold its literals, with a register for the rest."""
        b, pairs = self._b, zip(self._last[pin], self._sinks[pin], strict=True)
        missing = {last: own for last, own in pairs if last > 1 and last not in wires}
        if missing:
            name = self._new.fresh_name(f"{pin}_q")
            self._new.add_register(
                name, self._unfolder.value(tuple(missing.values())), self._is_last
            )
            source = b.source(Pin(Register.kind, name, "q"), len(missing))
            wires |= {literal: Run(source, k, 1) for k, literal in enumerate(missing)}
        runs = (wires[bit] if bit > 1 else Run(CONSTANT, bit, 1) for bit in self._last[pin])
        self._new.sinks[pin] = b.wire(runs)
