"""Compares one clock edge of an original and of its result, from states that correspond."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from xlsshare.ir.boundary import Memory, Port, Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.fields import Field, Fields, register_pin, sign_extended, size_of, store, value_in
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.paths import components, dependencies
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import StateVariable, state_variables, transitions
from xlsshare.proof.kernel.premises import ConstantFolder
from xlsshare.proof.kernel.reconvergence import Name

ALWAYS = (Node(Op.CONST, 1, (), 1),)


class RegisterLocation(NamedTuple):
    """Where a register is in the other entity, while `live` is 1."""

    fields: Fields
    live: tuple[Node, ...] = ALWAYS  # over the registers of the original

    @classmethod
    def unmoved(cls, variable: StateVariable) -> "RegisterLocation":
        return cls((Field(variable.name, 0, variable.width),))

    @property
    def physical(self) -> list[Pin]:
        """The sources of the registers that hold it."""
        return list(dict.fromkeys(register_pin(field.register) for field in self.fields))


class Agreement(NamedTuple):
    """The claim that two values are equal while a bit is 1."""

    when: int
    ours: int
    theirs: int


class _FoldingCircuit(Circuit):
    """A circuit that makes each distinct node once, and leaves out what constants decide."""

    def __init__(self) -> None:
        super().__init__()
        self._folder = ConstantFolder()
        self.nodes = self._folder.nodes

    def add(self, op: Op, width: int, *args: int, value: int = 0) -> int:
        return self._folder.add(Node(op, width, args, value))


class ClockEdge:
    """The logic of both entities in one circuit, whose sources are those of the original.

    `fixed` has the values of the sources that are known. A register in `arbitrary` may hold
    anything in the original, so it is taken to hold what its physical register does.
    """

    def __init__(
        self,
        original: Entity,
        result: Entity,
        locations: Mapping[Pin, RegisterLocation],
        fixed: Mapping[Pin, int],
        arbitrary: frozenset[Pin],
    ) -> None:
        """Build both entities' logic, with the result's registers filled from the original's."""
        self.circuit = circuit = _FoldingCircuit()
        self._original, self._result, self._locations = original, result, locations
        self._variables, self._new_variables = state_variables(original), state_variables(result)
        self._addresses: dict[int, int] = {}  # of each word that is read from a memory
        self._true, self._false = circuit.const(1, 1), circuit.const(0, 1)
        self._state = {pin: circuit.source(pin, v.width) for pin, v in self._variables.items()}
        self._state |= {
            pin: circuit.const(value, self._variables[pin].width if pin in self._variables else 1)
            for pin, value in fixed.items()
        }
        self._new_state = self._state | self._fill_physical_registers(arbitrary - fixed.keys())
        self._sinks = self._add(original, self._state)
        self._new_sinks = self._add(result, self._new_state)

    # Building the circuit

    def _fill_physical_registers(self, arbitrary: frozenset[Pin]) -> dict[Pin, int]:
        """Build what each register of the result holds before the edge, and return it by pin.

        That is the value of whichever original register is live in it, or else anything. For an
        `arbitrary` register it is the other way round: it takes its physical register's value.
        """
        circuit = self.circuit
        held = {pin: circuit.anything(each.width) for pin, each in self._new_variables.items()}
        contents = {pin.name: value for pin, value in held.items() if pin.kind == Register.kind}
        for pin, (fields, live) in self._locations.items():
            if pin not in arbitrary:
                value, is_live = self._state[pin], circuit.paste(live, self._state)
                if (size := size_of(fields)) < circuit.width(value):
                    extended = sign_extended(circuit, value, size, circuit.width(value))
                    self._state[pin] = circuit.mux(is_live, extended, value)
                store(circuit, fields, value, is_live, contents)
        for pin in (pin for pin in self._locations if pin in arbitrary):
            fields, width = self._locations[pin].fields, self._variables[pin].width
            self._state[pin] = value_in(circuit, fields, width, contents.__getitem__)
        return held | {register_pin(name): value for name, value in contents.items()}

    def _add(self, entity: Entity, state: Mapping[Pin, int]) -> dict[Pin, int]:
        """Copy an entity's logic in, and give the value of each of its sinks."""
        circuit, graph, image = self.circuit, entity.graph, dict[int, int]()
        only_memories = replace(entity, elements=tuple(entity.each(Memory)))
        for (at,) in components(dependencies(only_memories)):
            if at >= len(graph.nodes):
                continue
            op, width, args, value, pin = graph.nodes[at]
            if pin is None:
                image[at] = circuit.add(op, width, *(image[arg] for arg in args), value=value)
            elif pin.kind == Memory.kind:
                image[at] = self._read(pin, image[graph.sinks[address_pin(pin)]], width)
            else:
                image[at] = state[pin] if pin in state else circuit.source(pin, width)
        return {pin: image[at] for pin, at in graph.sinks.items()}

    def _read(self, memory: Pin, address: int, width: int) -> int:
        """Return the unknown word that a memory holds at an address."""
        word = self.circuit.source(memory._replace(role=f"at {address}"), width)
        self._addresses[word] = address
        return word

    # What must agree

    def next_value(self, pin: Pin, ignored: int, adopted: Mapping[Pin, int]) -> Agreement:
        """Claim that a register is in its physical register after the edge, if it is live then.

        The bits in the mask `ignored` do not count. `adopted` masks bits that are still arbitrary
        in the original, so the liveness reads the result's next values for those.
        """
        circuit, live, after = self.circuit, self._locations[pin].live, {}
        for read in (node.pin for node in live if node.pin):
            after[read] = self._next(read)
            if bits := adopted.get(read):
                parts = self._masked(after[read], ~bits), self._masked(self._new_next(read), bits)
                after[read] = circuit.add(Op.OR, circuit.width(after[read]), *parts)
        ours, theirs = (self._masked(at, ~ignored) for at in (self._next(pin), self._new_next(pin)))
        return Agreement(circuit.paste(live, after), ours, theirs)

    def stays_dead(self, pin: Pin) -> Iterator[Agreement]:
        """Claim that no asynchronous reset makes a register live, unless it sets that one too."""
        circuit, live = self.circuit, self._locations[pin].live
        read = [self._variables[node.pin] for node in live if node.pin]
        own = self._variables[pin].asynchronous_reset(self._sinks)
        for reset, state in transitions(circuit, read, self._sinks).items():
            if reset not in (None, own):
                yield Agreement(circuit.paste(live, state), circuit.paste(live), self._true)

    def timing(self, pin: Pin) -> Iterator[Agreement]:
        """Claim that a register and its physical register share clock and asynchronous reset."""
        is_reset = self._variables[pin].asynchronous_reset(self._sinks)
        roles = ("clock", "reset") if is_reset else ("clock",)
        for physical, role in product(self._locations[pin].physical, roles):
            ours = self._sinks.get(pin._replace(role=role), self._false)
            theirs = self._new_sinks.get(physical._replace(role=role), self._false)
            yield Agreement(self._true, ours, theirs)

    def other_sinks(self, ignored: frozenset[str]) -> Iterator[tuple[Pin, Agreement]]:
        """Claim that memories, latches and instances get the same inputs in both entities.

        Of the memories in `ignored`, only the clocks count.
        """
        others = {element.pin(): element for element in self._result.elements}
        in_both = self._sinks.keys() & self._new_sinks.keys()
        for element in self._original.elements:
            other = others.get(element.pin())
            if other is None or isinstance(element, Port | Register):
                continue
            sinks = [sink for sink in element.sinks() if sink.pin in in_both]
            if isinstance(element, Memory) and isinstance(other, Memory):
                sinks = [sink for sink in sinks if sink.frozen]
                if element.writes and element.name not in ignored:
                    yield element.write_pin(0, "data"), self._same_writes(element, other)
            for pin, guard, _, _ in sinks:
                is_idle = self._equal(self._sinks[guard], self._false) if guard else self._false
                is_read = self.circuit.not_(is_idle)
                yield pin, Agreement(is_read, self._sinks[pin], self._new_sinks[pin])

    def _same_writes(self, ours: Memory, theirs: Memory) -> Agreement:
        """Claim that an edge of each clock leaves the same word at any one address."""
        circuit = self.circuit
        address = circuit.anything(max(1, (ours.offset + ours.size - 1).bit_length()))
        old = self._read(ours.pin(), address, ours.width)
        sides = (
            self._words_after(ours, self._sinks, address, old),
            self._words_after(theirs, self._new_sinks, address, old),
        )
        clocks = dict.fromkeys(clock for side in sides for clock in side)
        one, other = (circuit.join([side.get(clock, old) for clock in clocks]) for side in sides)
        return Agreement(self._true, one, other)

    def _words_after(
        self, memory: Memory, sinks: Mapping[Pin, int], address: int, old: int
    ) -> dict[Hashable, int]:
        """Build, for each clock, the word at `address` after its writes. `old` is that before."""
        circuit, words = self.circuit, dict[Hashable, int]()
        for port, is_rising in enumerate(memory.writes):
            clock = sinks.get(memory.write_pin(port, "clock")), is_rising
            word, width = words.get(clock, old), memory.width
            data = sinks[memory.write_pin(port, "data")]
            taken = sinks[memory.write_pin(port, "mask")]
            kept = circuit.add(Op.AND, width, word, circuit.add(Op.NOT, width, taken))
            written = circuit.add(Op.OR, width, kept, circuit.add(Op.AND, width, data, taken))
            is_hit = self._equal(address, sinks[memory.write_pin(port, "address")])
            words[clock] = circuit.mux(is_hit, written, word)
        return words

    def _next(self, pin: Pin) -> int:
        return self._variables[pin].next_value(self.circuit, self._sinks, self._state[pin])

    def _new_next(self, pin: Pin) -> int:
        """Give the bits of the physical registers that stand for a register after the edge."""

        def after(name: str) -> int:
            variable = self._new_variables[physical := register_pin(name)]
            return variable.next_value(self.circuit, self._new_sinks, self._new_state[physical])

        return value_in(
            self.circuit, self._locations[pin].fields, self._variables[pin].width, after
        )

    def _masked(self, value: int, bits: int) -> int:
        width = self.circuit.width(value)
        return self.circuit.add(Op.AND, width, value, self.circuit.const(bits & mask(width), width))

    # What the original reads

    def reads(self) -> dict[Name, frozenset[Name]]:
        """Map each element of the original to the state that it depends on at this edge.

        A register that is dead after the edge is left out. A latch or an instance may pass its
        inputs on at once, so whatever reads one also depends on all that it reads.
        """
        found: dict[Name, set[Name]] = {}
        for element in self._original.elements:
            name, pin = element.pin()[:2], element.pin("q")
            if pin in self._variables:
                is_dead = pin in self._locations and self.is_vacuous(
                    self.next_value(pin, ignored=0, adopted={})
                )
                if not is_dead:
                    found[name] = {each[:2] for each in self.pins_behind(self._next(pin))}
            elif values := [self._sinks[s.pin] for s in element.sinks() if s.pin in self._sinks]:
                found[name] = {each[:2] for each in self.pins_behind(*values)} | {name}
        passing = {name for name in found if name[0] not in (Register.kind, Memory.kind)}
        for read in found.values():
            while more := {each for name in read & passing for each in found[name]} - read:
                read |= more
        return {
            name: frozenset(each for each in read if each[0] not in ("input", "output"))
            for name, read in found.items()
        }

    # From agreements to claims

    def is_vacuous(self, agreement: Agreement) -> bool:
        """Say whether an agreement holds just because its condition is constant 0."""
        return agreement.when == self._false

    def pins_behind(self, *values: int) -> set[Pin]:
        """Find the sources that some values read, through the addresses of memories too."""
        return {pin for at in self._behind(*values) if (pin := self.circuit.nodes[at].pin)}

    def claim(self, agreement: Agreement) -> int:
        """Add the bit that says an agreement holds, given that equal addresses hold equal words."""
        circuit, (when, ours, theirs) = self.circuit, agreement
        premises = [when]
        words = sorted(self._behind(*agreement) & self._addresses.keys())
        for number, one in enumerate(words):
            for other in words[:number]:
                if self._memory_of(one) == self._memory_of(other):
                    is_same = self._equal(self._addresses[one], self._addresses[other])
                    premises.append(circuit.implies(is_same, self._equal(one, other)))
        return circuit.implies(circuit.all(premises), self._equal(ours, theirs))

    def _behind(self, *values: int) -> set[int]:
        """Collect the nodes that some values depend on, through memory addresses too."""
        found, pending = set(), list(values)
        while pending:
            if (at := pending.pop()) not in found:
                found.add(at)
                pending += self.circuit.nodes[at].args
                if at in self._addresses:
                    pending.append(self._addresses[at])
        return found

    def _memory_of(self, word: int) -> str | None:
        pin = self.circuit.nodes[word].pin
        return pin and pin.name

    def _equal(self, *values: int) -> int:
        """Add the bit that says whether two values of any widths are equal as unsigned numbers."""
        circuit, width = self.circuit, max(map(self.circuit.width, values))
        one, other = (
            circuit.join([at, circuit.const(0, width - circuit.width(at))])
            if circuit.width(at) < width
            else at
            for at in values
        )
        return self._true if one == other else circuit.equal(one, other)
