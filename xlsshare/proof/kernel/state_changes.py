"""The obligations of a state change, in which registers come to hold other values, or to go."""

from collections.abc import Iterator

from xlsshare.ir.boundary import Register
from xlsshare.ir.design import Entity
from xlsshare.ir.fields import Field, Fields, number_in, sign_extended, size_of, store, value_in
from xlsshare.ir.graph import Pin, logic_behind
from xlsshare.ir.state import state_variables, transitions, variable_of
from xlsshare.proof.kernel.hiding import Claim, HidingProof
from xlsshare.proof.kernel.obligations import Kind, Obligation, Weaken, require
from xlsshare.proof.transformations import StateChange, elements_after, entity_after
from xlsshare.solvers.polynomials import Algebra


class StateObligations(HidingProof):
    """Lists what must hold of a state change.

    The proof is by induction over cycles: while a register is live, its fields in the physical
    registers have its value, and all other state is the same. Within a cycle, a register that is
    not live is a hidden node.
    """

    def __init__(self, entity: Entity, change: StateChange, weaken: Weaken | None) -> None:
        """Index the registers before and after the change, and check the nodes that it names."""
        super().__init__(entity, change, weaken)
        self._change, self._variables = change, state_variables(entity)
        self._moves = change.locations  # by the name of each register that takes part
        self._old = {register.name: register for register in entity.each(Register)}
        self._new = {each.name: each for each in entity_after(entity, change).each(Register)}
        self._physical = sorted({f.register for each in self._moves.values() for f in each.fields})
        self.require_in_workspace([*change.sinks.values(), *change.replaced.values()])
        self.require_in_workspace(location.live for location in self._moves.values())

    def all(self) -> Iterator[Obligation]:
        """Check the transformation's structure, and then give every obligation."""
        change = self._change
        self._require_the_rest_unchanged()
        for name, (fields, live) in self._moves.items():
            self._require_fit(self._old[name], fields)
            self.visible[self._source(name)] = live
        self._fill_physical_registers()
        yield from self.obligations(self.operands())
        others = (sink for sink in self.entity.sinks if not self._is_rebuilt(sink.pin))
        yield from self.obligations(self.sinks(others))
        signs = self._signs_repeat()
        for name in self._moves:
            yield from self.obligations(self._keeps_its_value(name, signs))
        yield from self.substitution(change.replaced, change.sinks, self._source(min(self._moves)))

    def _source(self, name: str) -> int:
        return self.entity.graph.sources[Pin(Register.kind, name, "q")]

    def _new_source(self, name: str) -> int:
        """Give the source of a physical register. One that narrows has a new node."""
        width = self._new[name].type.width
        at = self.circuit.source(self._new[name].pin("q"), width)
        require(self.circuit.width(at) == width, "reads a register at another width")
        return at

    def _is_rebuilt(self, pin: Pin) -> bool:
        """Say whether a sink is the data or the enable of a register that takes part."""
        is_moved = pin.kind == Register.kind and pin.name in self._moves
        return is_moved and pin.role in ("d", "enable")

    # What the induction rests on

    def _require_the_rest_unchanged(self) -> None:
        """Require that only the moved registers change: each goes, or gets new data and enable."""
        change, graph = self._change, self.entity.graph
        pins = (Pin(Register.kind, name, "q") for name in self._moves)
        require(
            bool(self._physical) and all(pin in graph.sources for pin in pins), "moves no register"
        )
        are_unmoved = (
            name in self._moves
            and name in self._new
            and self._moves[name].fields == (Field(name, 0, self._new[name].type.width),)
            for name in self._physical
        )
        require(all(are_unmoved), "has a physical register that moves")
        expected = elements_after(self.entity, self._moves, change.sinks)
        require(change.elements == expected, "changes the boundary")
        gone = {(Register.kind, name) for name in self._moves.keys() - self._physical}
        kept = {pin: at for pin, at in graph.sinks.items() if pin[:2] not in gone}
        sides = [
            {p: at for p, at in s.items() if not self._is_rebuilt(p)} for s in (kept, change.sinks)
        ]
        require(sides[0] == sides[1], "changes another sink")
        unread = {self._source(name) for name in self._moves}
        unread -= {self._new_source(name) for name in self._physical}
        require(change.replaced.keys() == unread, "keeps a source")

    def _require_fit(self, register: Register, fields: Fields) -> None:
        """Require the physical registers to start, and be clocked and reset, like one they hold."""
        sinks, width = self.entity.graph.sinks, register.type.width
        ours = self._variables[register.pin("q")]
        theirs = {f.register: variable_of(self._new[f.register], self.entity) for f in fields}
        are_fit = (
            0 <= low < low + size <= theirs[name].width and theirs[name].clock == ours.clock
            for name, low, size in fields
        )
        require(0 < size_of(fields) <= width and all(are_fit), "has an unfit physical register")
        value = number_in(fields, width, lambda name: theirs[name].initial.value)
        known = number_in(fields, width, lambda name: theirs[name].initial.known)
        differing = (ours.initial.value ^ value) | ~known
        require(not differing & ours.initial.known, "loses an initial value")
        on_reset = {name: each.reset.value if each.reset else 0 for name, each in theirs.items()}
        value = number_in(fields, width, on_reset.__getitem__)
        for each in theirs.values():
            reset = each.reset and each.reset._replace(value=value)
            same_signal = sinks.get(ours.reset_pin) == sinks.get(each.reset_pin)
            require(register.reset == reset and same_signal, "changes a reset")
        if (read := self._change.replaced.get(self._source(register.name))) is not None:
            meant = value_in(self.circuit, fields, width, self._new_source)
            bits = Algebra(self.nodes, ()).literals
            require(bits(read) == bits(meant), "reads other bits of a physical register")

    # The obligations

    def _fill_physical_registers(self) -> None:
        """Give each physical register the values of the registers that are live in it, if any."""
        circuit = self.circuit
        held = {name: circuit.anything(self._new[name].type.width) for name in self._physical}
        for name in sorted(self._moves, key=held.__contains__):  # one that stays has priority
            fields, live = self._moves[name]
            store(circuit, fields, self._source(name), live, held)
        self.values_after |= {self._new_source(name): value for name, value in held.items()}

    def _signs_repeat(self) -> list[int]:
        """Build the bits that say that each live register which narrows has its sign extended."""
        circuit, found = self.circuit, []
        for name, (fields, live) in self._moves.items():
            value = self._source(name)
            if size_of(fields) < circuit.width(value):
                extended = sign_extended(circuit, value, size_of(fields), circuit.width(value))
                found.append(circuit.implies(live, circuit.equal(value, extended)))
        return found

    def _keeps_its_value(self, name: str, signs: list[int]) -> Iterator[Claim]:
        """Claim that after an edge or a reset, a live register's value is in its fields."""
        circuit, sinks = self.circuit, self.entity.graph.sinks
        fields, live = self._moves[name]
        ours, blamed = self._variables[Pin(Register.kind, name, "q")], self._source(name)
        cone = logic_behind(self.nodes, live)
        control = [self._variables.get(node.pin) for node in cone if node.pin]
        are_fit = (v and v.clock == ours.clock and v.name not in self._moves for v in control)
        require(all(are_fit) and circuit.width(live) == 1, "has a liveness that it may change")
        for reset, state in transitions(circuit, filter(None, control), sinks).items():
            is_live_then = circuit.paste(cone, state)
            if reset is None:
                old = ours.next_value(circuit, sinks, self._source(name))
                holds = circuit.equal(value_in(circuit, fields, ours.width, self._next), old)
                premise = circuit.all([is_live_then, *signs]) if signs else is_live_then
                yield self.implication(Kind.STATE, premise, [holds], blamed)
            elif reset != ours.asynchronous_reset(sinks):  # then its value stays as it is
                yield self.implication(Kind.STATE, is_live_then, [live], blamed)

    def _next(self, physical: str) -> int:
        """Build what a physical register holds after the clock edge."""
        variable = variable_of(self._new[physical], self.entity)
        present = self._new_source(physical)
        return self.value_after(variable.next_value(self.circuit, self._change.sinks, present))
