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

    The proof is by induction over cycles: while a register is live, its home has its value, and
    all other state is the same. Within a cycle, a register that is not live is a hidden node.
    """

    def __init__(self, entity: Entity, step: StateChange, weaken: Weaken | None) -> None:
        super().__init__(entity, step, weaken)
        self._change, self._variables = step, state_variables(entity)
        self._old = {register.name: register for register in entity.each(Register)}
        self._new = {each.name: each for each in entity_after(entity, step).each(Register)}
        self.require_in_workspace([*step.sinks.values(), *step.replaced.values()])
        self.require_in_workspace(home.live for home in step.homes.values())

    def all(self) -> Iterator[Obligation]:
        """Check the step's structure, and then give every obligation."""
        step = self._change
        self._require_the_rest_unchanged()
        for name, home in step.homes.items():
            self._require_fit(self._old[name], self._old[home.register])
            self.visible[self._source(name)] = home.live
        self._describe_homes()
        yield from self.obligations(self.operands())
        others = (sink for sink in self.entity.sinks if not self._is_rebuilt(sink.pin))
        yield from self.obligations(self.sinks(others))
        for name in step.homes:
            yield from self.obligations(self._stays_home(name))
        yield from self.substitution(step.replaced, step.sinks, self._source(min(step.homes)))

    def _source(self, name: str) -> int:
        return self.entity.graph.sources[Pin(Register.kind, name, "q")]

    def _is_rebuilt(self, pin: Pin) -> bool:
        is_moved = pin.kind == Register.kind and pin.name in self._change.homes
        return is_moved and pin.role in ("d", "enable")

    # What the induction rests on

    def _require_the_rest_unchanged(self) -> None:
        """Only registers with homes change, and a home changes only in its enable."""
        step, graph = self._change, self.entity.graph
        homes = {home.register for home in step.homes.values()}
        pins = (Pin(Register.kind, name, "q") for name in step.homes)
        require(bool(homes) and all(pin in graph.sources for pin in pins), "moves no register")
        are_at_home = (name in step.homes and step.homes[name].register == name for name in homes)
        require(all(are_at_home) and homes <= self._new.keys(), "has a home that moves")
        gone = {(Register.kind, name) for name in step.homes.keys() - homes}
        expected = [
            replace(each, has_enable=self._new[each.name].has_enable)
            if isinstance(each, Register) and each.name in homes
            else each
            for each in self.entity.elements
            if each.pin()[:2] not in gone
        ]
        require(list(step.elements) == expected, "changes the boundary")
        kept = {pin: at for pin, at in graph.sinks.items() if pin[:2] not in gone}
        sides = [
            {p: at for p, at in s.items() if not self._is_rebuilt(p)} for s in (kept, step.sinks)
        ]
        require(sides[0] == sides[1], "changes another sink")
        require(step.replaced.keys() == {self._source(name) for _, name in gone}, "keeps a source")

    def _require_fit(self, register: Register, home: Register) -> None:
        """A home must start, and be clocked and reset, as each register that lives in it."""
        sinks, width = self.entity.graph.sinks, register.type.width
        ours, theirs = self._variables[register.pin("q")], self._variables[home.pin("q")]
        require(width <= home.type.width and ours.clock == theirs.clock, "has an unfit home")
        known = ours.initial.known
        differing = (ours.initial.value ^ theirs.initial.value) | ~theirs.initial.known
        require(not differing & known, "loses an initial value")
        reset = home.reset and home.reset._replace(value=home.reset.value & mask(width))
        same_signal = sinks.get(ours.reset_pin) == sinks.get(theirs.reset_pin)
        require(register.reset == reset and same_signal, "changes a reset")
        if register is not home:
            bits = self._change.replaced[self._source(register.name)]
            whole = self._source(home.name)
            is_low_bits = self.nodes[bits] == Node(Op.SLICE, width, (whole,))
            is_whole = bits == whole and width == home.type.width
            require(is_low_bits or is_whole, "reads other bits of a home")

    # The obligations

    def _describe_homes(self) -> None:
        """After the step, a home has the value of a register that is live in it, if any is."""
        circuit, arms = self.circuit, dict[str, list[int]]()
        for name, (home, live) in self._change.homes.items():
            value, width = self._source(name), self._old[home].type.width
            if spare := width - circuit.width(value):
                value = circuit.add(Op.CONCAT, width, value, circuit.anything(spare))
            others = arms.get(home, [])
            arms[home] = [live, value, *others] if name == home else [*others, live, value]
        for home, operands in arms.items():
            width = self._old[home].type.width
            held = circuit.add(Op.SELECT, width, *operands, circuit.anything(width))
            self.values_after[self._source(home)] = held

    def _stays_home(self, name: str) -> Iterator[Claim]:
        """After any change of state that leaves a register live, its home has its value."""
        circuit, sinks, (home, live) = (
            self.circuit,
            self.entity.graph.sinks,
            self._change.homes[name],
        )
        ours, blamed = self._variables[Pin(Register.kind, name, "q")], self._source(name)
        cone = logic_behind(self.nodes, live)
        control = [self._variables.get(node.pin) for node in cone if node.pin]
        are_fit = (
            v and v.clock == ours.clock and v.name not in self._change.homes for v in control
        )
        require(all(are_fit) and circuit.width(live) == 1, "has a liveness that it may change")
        for reset, state in transitions(circuit, filter(None, control), sinks).items():
            is_live_then = circuit.paste(cone, state)
            if reset is None:
                old = ours.next_value(circuit, sinks)
                theirs = variable_of(self._new[home], self.entity)
                new = self.value_after(theirs.next_value(circuit, self._change.sinks))
                holds = circuit.equal(circuit.slice(new, 0, ours.width), old)
                yield self.implication(Kind.STATE, is_live_then, [holds], blamed)
            elif reset != ours.asynchronous_reset(sinks):  # then its value stays as it is
                yield self.implication(Kind.STATE, is_live_then, [live], blamed)
