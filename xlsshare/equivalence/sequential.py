"""Proves two entities equal from reset on, given how their states are related.

The relation is a hint, like the visibility in a transformation. If it is wrong, the proof fails.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.equivalence.combinational import Comparison, compare_sides
from xlsshare.equivalence.miter import Miter, different_start
from xlsshare.equivalence.sweeping import LEFT, RIGHT, decide_equality
from xlsshare.ir.boundary import Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts, Invariant
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.ops import mask
from xlsshare.ir.state import StateVariable, state_variables, transitions
from xlsshare.proof.controller import Controller, all_hold
from xlsshare.proof.kernel.edges import ALWAYS, Residence
from xlsshare.proof.kernel.facts import invariant_obligations
from xlsshare.proof.kernel.resets import FirstReset
from xlsshare.solvers import decide


def compare_by_induction(
    one: Entity,
    other: Entity,
    facts: Facts,
    physical_registers: Mapping[Pin, Residence],
    budget: int,
) -> Comparison:
    """Prove two entities equal by induction over a correspondence of their registers.

    A register of `one` that has no physical register must not matter. If the induction fails, the
    verdict is `undecided`, since it may fail in a state that is never reached.
    """
    elements = _without_registers(one), _without_registers(other)
    if name := different_start(*elements):
        return Comparison("undecided", f"{name} starts with different contents")
    if fault := next(_faults_of_start(one, other, facts, physical_registers, budget), None):
        return Comparison("undecided", f"no difference was found, and no proof: {fault}")
    found = compare_sides(_RelationMiter(one, other, facts, physical_registers), one, budget)
    if found.verdict == "different":
        return Comparison("undecided", f"no difference was found, and no proof, for {found.signal}")
    if not found or not facts.after_reset:
        return found
    first_reset = FirstReset(one, other, physical_registers, facts, either_is_source=True)
    if sink := _unproved(first_reset, budget):
        fault = f"from some power-up state, {sink.name} may differ after {facts.start}"
        return Comparison("undecided", f"no difference was found, and no proof: {fault}")
    return found


def _unproved(first_reset: FirstReset, budget: int) -> Pin | None:
    """Find a sink that is not proved for the cycles in which the invariants do not hold yet."""
    for sink, claim in first_reset.claims():
        nodes = (*claim, *ALWAYS)
        sides = {LEFT: len(claim) - 1, RIGHT: len(claim)}
        if not decide_equality(Graph(nodes, sides, (None,) * len(nodes)), budget).holds:
            return sink
    return None


def _without_registers(entity: Entity) -> Entity:
    return replace(
        entity, elements=tuple(e for e in entity.elements if not isinstance(e, Register))
    )


def _faults_of_start(
    one: Entity,
    other: Entity,
    facts: Facts,
    physical_registers: Mapping[Pin, Residence],
    budget: int,
) -> Iterator[str]:
    """What stands in the way of the invariants and of the relation, but for a clock edge."""
    ours, theirs = state_variables(one), state_variables(other)
    claims = [list(each.circuit) for each in invariant_obligations(one, one, facts)]
    early, late = (
        _about(invariants, theirs) for invariants in (facts.from_power_up, facts.after_reset)
    )
    if late:
        pins = {test.pin for invariant in early + late for test in invariant}
        controller = Controller(other, [theirs[pin] for pin in sorted(pins)], facts.assumptions)
        claims += [controller.keeps(early, early), controller.starts(early, late, facts.reset)]
    if not all(decide(claim, budget).holds for claim in claims):
        yield "the two do not start alike"
    for pin, (physical, live) in physical_registers.items():
        mine, its = ours[pin], theirs[physical]
        read = [ours[node.pin] for node in live if node.pin]
        if any(each.clock != mine.clock for each in read):
            yield f"when {mine.name} is live depends on another clock"
        differing = (mine.initial.value ^ its.initial.value) | ~its.initial.known
        differing &= mine.initial.known
        if pin == physical and other.kind != "pyrtl":  # PyRTL cannot leave a start open
            differing |= its.initial.known & ~mine.initial.known & mask(mine.width)
        if differing or _asynchronous(mine, mine) != _asynchronous(its, mine):
            yield f"{mine.name} starts or is reset in another way"


def _about(
    invariants: tuple[Invariant, ...], variables: Mapping[Pin, StateVariable]
) -> list[Invariant]:
    """What the invariants say of these variables."""
    kept = (tuple(test for test in each if test.pin in variables) for each in invariants)
    return [each for each in kept if len(each) > 1]


def _asynchronous(variable: StateVariable, part: StateVariable) -> object:
    """How the bits that `part` has are reset without a clock, if they are."""
    reset = variable.reset
    return (
        (reset.active_low, reset.value & mask(part.width)) if reset and reset.asynchronous else None
    )


class _RelationMiter(Miter):
    """A miter in which the registers of the second entity hold what the relation says."""

    def __init__(
        self, one: Entity, other: Entity, facts: Facts, physical_registers: Mapping[Pin, Residence]
    ) -> None:
        self._facts, self._physical_registers = facts, physical_registers
        super().__init__(one, other)

    def _pair_up(self, one: Entity, other: Entity) -> None:
        b, variables = self.b, state_variables(one)
        ours = self._add(self._with_next_state(one, self._physical_registers))
        for pin, variable in state_variables(other).items():
            if pin.kind == Register.kind:
                arms = []
                for held in (
                    each
                    for each, (physical, _) in self._physical_registers.items()
                    if physical == pin
                ):
                    width = variables[held].width
                    spare = b.source(held._replace(role="spare"), variable.width - width)
                    arms.append(
                        (ours[held._replace(role="live")], b.concat(b.source(held, width), spare))
                    )
                self.given[pin] = b.select(
                    arms, b.source(pin._replace(role="dead"), variable.width)
                )
        theirs = self._add(self._with_next_state(other, {}))
        self._pair_elements(_without_registers(one), _without_registers(other), [ours, theirs])
        edges = [{each.name: each.rising for each in e.each(Register)} for e in (one, other)]
        for pin, (physical, _) in self._physical_registers.items():
            name, width = pin.name, variables[pin].width
            values = (
                ours[pin._replace(role="next")],
                b.slice(theirs[physical._replace(role="next")], 0, width),
            )
            live, zero = ours[pin._replace(role="live next")], b.const(0, width)
            self.pairs[f"the next value of {name}"] = (
                b.mux(live, values[0], zero),
                b.mux(live, values[1], zero),
            )
            self.pairs[f"the liveness of {name}"] = (
                ours[pin._replace(role="revived")],
                b.const(0, 1),
            )
            self.pairs[f"the edge of {name}"] = (
                b.const(edges[0][name], 1),
                b.const(edges[1][physical.name], 1),
            )
            is_asynchronous = variables[pin].asynchronous_reset(one.graph.sinks) is not None
            for role in ("clock", "reset") if is_asynchronous else ("clock",):
                signals = (
                    sinks.get(p._replace(role=role), b.const(0, 1))
                    for sinks, p in ((ours, pin), (theirs, physical))
                )
                self.pairs[f"the {role} of {name}"] = next(signals), next(signals)
        circuit = Circuit()
        tests = (test for invariant in self._facts.invariants for test in invariant)
        all_hold(
            circuit, self._facts.invariants, {t.pin: circuit.source(t.pin, t.size) for t in tests}
        )
        self._only_where(self.paste(circuit.nodes))

    def _with_next_state(
        self, entity: Entity, physical_registers: Mapping[Pin, Residence]
    ) -> Entity:
        """The entity, with a sink for each register's next value, and for when it is live."""
        circuit, sinks = Circuit(entity.graph.nodes), dict(entity.graph.sinks)
        variables = state_variables(entity)
        for pin, variable in variables.items():
            sinks[pin._replace(role="next")] = variable.next_value(circuit, sinks)
        for pin, (_, live) in physical_registers.items():
            now = sinks[pin._replace(role="live")] = circuit.paste(live)
            changes = transitions(circuit, (variables[n.pin] for n in live if n.pin), sinks)
            sinks[pin._replace(role="live next")] = circuit.paste(live, changes.pop(None))
            changes.pop(variables[pin].asynchronous_reset(sinks), None)
            stays = (circuit.implies(circuit.paste(live, state), now) for state in changes.values())
            sinks[pin._replace(role="revived")] = circuit.not_(circuit.all(stays))
        return entity.with_graph(Graph(tuple(circuit.nodes), sinks, (None,) * len(circuit.nodes)))
