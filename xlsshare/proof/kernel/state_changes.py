"""The obligations of a state change, in which registers come to hold other values, or to go."""

from collections.abc import Iterator
from dataclasses import replace

from xlsshare.ir.boundary import Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.state import state_variables, transitions, variable_of
from xlsshare.proof.kernel.hiding import Claim, HidingProof
from xlsshare.proof.kernel.obligations import Kind, Obligation, Weaken, require
from xlsshare.proof.transformations import StateChange, entity_after


class StateObligations(HidingProof):
    """Lists what must hold of a state change.

    The proof is by induction over cycles: while a register is live, its physical register has its
    value, and all other state is the same. Within a cycle, a register that is not live is a hidden
    node.
    """

    def __init__(self, entity: Entity, change: StateChange, weaken: Weaken | None) -> None:
        """Index the registers before and after the change, and check the nodes that it names."""
        super().__init__(entity, change, weaken)
        self._change, self._variables = change, state_variables(entity)
        self._moves = change.physical_registers  # by the name of each register that takes part
        self._old = {register.name: register for register in entity.each(Register)}
        self._new = {each.name: each for each in entity_after(entity, change).each(Register)}
        self.require_in_workspace([*change.sinks.values(), *change.replaced.values()])
        self.require_in_workspace(physical.live for physical in self._moves.values())

    def all(self) -> Iterator[Obligation]:
        """Check the transformation's structure, and then give every obligation."""
        change = self._change
        self._require_the_rest_unchanged()
        for name, physical in self._moves.items():
            self._require_fit(self._old[name], self._old[physical.register])
            self.visible[self._source(name)] = physical.live
        self._fill_physical_registers()
        yield from self.obligations(self.operands())
        others = (sink for sink in self.entity.sinks if not self._is_rebuilt(sink.pin))
        yield from self.obligations(self.sinks(others))
        for name in self._moves:
            yield from self.obligations(self._keeps_its_value(name))
        yield from self.substitution(change.replaced, change.sinks, self._source(min(self._moves)))

    def _source(self, name: str) -> int:
        return self.entity.graph.sources[Pin(Register.kind, name, "q")]

    def _is_rebuilt(self, pin: Pin) -> bool:
        """Say whether a sink is the data or the enable of a register that takes part."""
        is_moved = pin.kind == Register.kind and pin.name in self._moves
        return is_moved and pin.role in ("d", "enable")

    # What the induction rests on

    def _require_the_rest_unchanged(self) -> None:
        """Require that only the moved registers change: each goes, or gets new data and enable."""
        change, graph = self._change, self.entity.graph
        physical_registers = {physical.register for physical in self._moves.values()}
        pins = (Pin(Register.kind, name, "q") for name in self._moves)
        require(
            bool(physical_registers) and all(pin in graph.sources for pin in pins),
            "moves no register",
        )
        are_unmoved = (
            name in self._moves and self._moves[name].register == name
            for name in physical_registers
        )
        require(
            all(are_unmoved) and physical_registers <= self._new.keys(),
            "has a physical register that moves",
        )
        gone = {(Register.kind, name) for name in self._moves.keys() - physical_registers}
        expected = [
            replace(each, has_enable=self._new[each.name].has_enable)
            if isinstance(each, Register) and each.name in physical_registers
            else each
            for each in self.entity.elements
            if each.pin()[:2] not in gone
        ]
        require(list(change.elements) == expected, "changes the boundary")
        kept = {pin: at for pin, at in graph.sinks.items() if pin[:2] not in gone}
        sides = [
            {p: at for p, at in s.items() if not self._is_rebuilt(p)} for s in (kept, change.sinks)
        ]
        require(sides[0] == sides[1], "changes another sink")
        require(
            change.replaced.keys() == {self._source(name) for _, name in gone}, "keeps a source"
        )

    def _require_fit(self, register: Register, physical: Register) -> None:
        """Require a physical register to start, and be clocked and reset, like each it holds."""
        sinks, width = self.entity.graph.sinks, register.type.width
        ours, theirs = self._variables[register.pin("q")], self._variables[physical.pin("q")]
        require(
            width <= physical.type.width and ours.clock == theirs.clock,
            "has an unfit physical register",
        )
        known = ours.initial.known
        differing = (ours.initial.value ^ theirs.initial.value) | ~theirs.initial.known
        require(not differing & known, "loses an initial value")
        reset = physical.reset and physical.reset._replace(value=physical.reset.value & mask(width))
        same_signal = sinks.get(ours.reset_pin) == sinks.get(theirs.reset_pin)
        require(register.reset == reset and same_signal, "changes a reset")
        if register is not physical:
            bits = self._change.replaced[self._source(register.name)]
            whole = self._source(physical.name)
            is_low_bits = self.nodes[bits] == Node(Op.SLICE, width, (whole,))
            is_whole = bits == whole and width == physical.type.width
            require(is_low_bits or is_whole, "reads other bits of a physical register")

    # The obligations

    def _fill_physical_registers(self) -> None:
        """Give each physical register the value of the register that is live in it, if any is."""
        circuit, arms = self.circuit, dict[str, list[int]]()
        for name, (physical, live) in self._moves.items():
            value, width = self._source(name), self._old[physical].type.width
            if spare := width - circuit.width(value):
                value = circuit.add(Op.CONCAT, width, value, circuit.anything(spare))
            others = arms.get(physical, [])
            # These are a select's tests and values. The register that stays has priority.
            arms[physical] = [live, value, *others] if name == physical else [*others, live, value]
        for physical, operands in arms.items():
            width = self._old[physical].type.width
            held = circuit.add(Op.SELECT, width, *operands, circuit.anything(width))
            self.values_after[self._source(physical)] = held

    def _keeps_its_value(self, name: str) -> Iterator[Claim]:
        """Claim that after an edge or a reset, a live register's value is in its physical one."""
        circuit, sinks = self.circuit, self.entity.graph.sinks
        physical, live = self._moves[name]
        ours, blamed = self._variables[Pin(Register.kind, name, "q")], self._source(name)
        cone = logic_behind(self.nodes, live)
        control = [self._variables.get(node.pin) for node in cone if node.pin]
        are_fit = (
            v and v.clock == ours.clock and v.name not in self._change.physical_registers
            for v in control
        )
        require(all(are_fit) and circuit.width(live) == 1, "has a liveness that it may change")
        for reset, state in transitions(circuit, filter(None, control), sinks).items():
            is_live_then = circuit.paste(cone, state)
            if reset is None:
                old = ours.next_value(circuit, sinks)
                theirs = variable_of(self._new[physical], self.entity)
                new = self.value_after(theirs.next_value(circuit, self._change.sinks))
                holds = circuit.equal(circuit.slice(new, 0, ours.width), old)
                yield self.implication(Kind.STATE, is_live_then, [holds], blamed)
            elif reset != ours.asynchronous_reset(sinks):  # then its value stays as it is
                yield self.implication(Kind.STATE, is_live_then, [live], blamed)
