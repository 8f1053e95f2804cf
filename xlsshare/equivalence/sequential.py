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
from xlsshare.proof.kernel.edges import ALWAYS, RegisterLocation
from xlsshare.proof.kernel.facts import invariant_obligations
from xlsshare.proof.kernel.resets import FirstReset
from xlsshare.solvers import decide


def compare_by_induction(
    one: Entity,
    other: Entity,
    facts: Facts,
    locations: Mapping[Pin, RegisterLocation],
    budget: int,
) -> Comparison:
    """Prove two entities equal by induction over a correspondence of their registers.

    A register of `one` that has no physical register must not matter. If the induction fails, the
    verdict is `undecided`, since it may fail in a state that is never reached.
    """
    elements = _without_registers(one), _without_registers(other)
    if name := different_start(*elements):
        return Comparison("undecided", f"{name} starts with different contents")
    if fault := next(_faults_of_start(one, other, facts, locations, budget), None):
        return Comparison("undecided", f"no difference was found, and no proof: {fault}")
    found = compare_sides(_RelationMiter(one, other, facts, locations), one, budget)
    if found.verdict == "different":
        return Comparison("undecided", f"no difference was found, and no proof, for {found.signal}")
    if not found or not facts.after_reset:
        return found
    first_reset = FirstReset(one, other, locations, facts, either_is_source=True)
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
    locations: Mapping[Pin, RegisterLocation],
    budget: int,
) -> Iterator[str]:
    """List the reasons why the invariants or the correspondence may not hold at the start."""
    ours, theirs = state_variables(one), state_variables(other)
    claims = [list(each.circuit) for each in invariant_obligations(one, one, facts)]
    early, late = (
        _restricted_to(invariants, theirs)
        for invariants in (facts.from_power_up, facts.after_reset)
    )
    if late:
        pins = {test.pin for invariant in early + late for test in invariant}
        controller = Controller(other, [theirs[pin] for pin in sorted(pins)], facts.assumptions)
        claims += [controller.keeps(early, early), controller.starts(early, late, facts.reset)]
    if not all(decide(claim, budget).holds for claim in claims):
        yield "the two do not start alike"
    for pin, (physical, live) in locations.items():
        mine, its = ours[pin], theirs[physical]
        read = [ours[node.pin] for node in live if node.pin]
        if any(each.clock != mine.clock for each in read):
            yield f"when {mine.name} is live depends on another clock"
        differing = (mine.initial.value ^ its.initial.value) | ~its.initial.known
        differing &= mine.initial.known
        if pin == physical and other.kind != "pyrtl":  # PyRTL cannot leave a start open
            differing |= its.initial.known & ~mine.initial.known & mask(mine.width)
        if differing or _asynchronous_reset(mine, mine) != _asynchronous_reset(its, mine):
            yield f"{mine.name} starts or is reset in another way"


def _restricted_to(
    invariants: tuple[Invariant, ...], variables: Mapping[Pin, StateVariable]
) -> list[Invariant]:
    """Cut each invariant down to its tests of these variables."""
    kept = (tuple(test for test in each if test.pin in variables) for each in invariants)
    return [each for each in kept if len(each) > 1]


def _asynchronous_reset(variable: StateVariable, part: StateVariable) -> object:
    """Return the polarity of an asynchronous reset, and its value in the bits that `part` has."""
    reset = variable.reset
    if reset is None or not reset.asynchronous:
        return None
    return reset.active_low, reset.value & mask(part.width)


class _RelationMiter(Miter):
    """A miter in which the registers of the second entity hold what the relation says."""

    def __init__(
        self, one: Entity, other: Entity, facts: Facts, locations: Mapping[Pin, RegisterLocation]
    ) -> None:
        self._facts, self._locations = facts, locations
        self._variables = state_variables(one)
        super().__init__(one, other)

    def _pair_up(self, one: Entity, other: Entity) -> None:
        """Pair what one step of the induction must keep equal, where the invariants hold."""
        ours = self._add(self._with_next_state(one, self._locations))
        for pin, variable in state_variables(other).items():
            if pin.kind == Register.kind:
                self.given[pin] = self._contents(variable, ours)
        theirs = self._add(self._with_next_state(other, {}))
        self._pair_elements(_without_registers(one), _without_registers(other), [ours, theirs])
        self._pair_registers(one, other, ours, theirs)
        circuit, invariants = Circuit(), self._facts.invariants
        state = {t.pin: circuit.source(t.pin, t.size) for each in invariants for t in each}
        all_hold(circuit, invariants, state)
        self._only_where(self.paste(circuit.nodes))

    def _contents(self, physical: StateVariable, ours: Mapping[Pin, int]) -> int:
        """Build the value of a physical register: that of the register live in it, or anything."""
        b, arms = self.b, []
        for pin, location in self._locations.items():
            if location.physical == physical.pin:
                width = self._variables[pin].width
                spare = b.source(pin._replace(role="spare"), physical.width - width)
                value = b.concat(b.source(pin, width), spare)
                arms.append((ours[pin._replace(role="live")], value))
        return b.select(arms, b.source(physical.pin._replace(role="dead"), physical.width))

    def _pair_registers(
        self, one: Entity, other: Entity, ours: Mapping[Pin, int], theirs: Mapping[Pin, int]
    ) -> None:
        """Pair the next value, clock and reset of each register with its physical register's."""
        b, pairs = self.b, self.pairs
        edges = [{each.name: each.rising for each in e.each(Register)} for e in (one, other)]
        for pin, (physical, _) in self._locations.items():
            name, width = pin.name, self._variables[pin].width
            old = ours[pin._replace(role="next")]
            new = b.slice(theirs[physical._replace(role="next")], 0, width)
            live, zero = ours[pin._replace(role="live next")], b.const(0, width)
            pairs[f"the next value of {name}"] = b.mux(live, old, zero), b.mux(live, new, zero)
            low = b.const(0, 1)
            pairs[f"the liveness of {name}"] = ours[pin._replace(role="revived")], low
            our_edge, their_edge = edges[0][name], edges[1][physical.name]
            pairs[f"the edge of {name}"] = b.const(our_edge, 1), b.const(their_edge, 1)
            is_asynchronous = self._variables[pin].asynchronous_reset(one.graph.sinks) is not None
            for role in ("clock", "reset") if is_asynchronous else ("clock",):
                our_signal = ours.get(pin._replace(role=role), low)
                their_signal = theirs.get(physical._replace(role=role), low)
                pairs[f"the {role} of {name}"] = our_signal, their_signal

    def _with_next_state(self, entity: Entity, locations: Mapping[Pin, RegisterLocation]) -> Entity:
        """Add the sinks that the induction compares, each under a role of a register's pin.

        They are "next", its next value; "live" and "live next", its liveness now and after the
        edge; and "revived", which is 1 if another register's asynchronous reset can make it live.
        """
        circuit, sinks = Circuit(entity.graph.nodes), dict(entity.graph.sinks)
        variables = state_variables(entity)
        for pin, variable in variables.items():
            sinks[pin._replace(role="next")] = variable.next_value(circuit, sinks)
        for pin, (_, live) in locations.items():
            now = sinks[pin._replace(role="live")] = circuit.paste(live)
            changes = transitions(circuit, (variables[n.pin] for n in live if n.pin), sinks)
            sinks[pin._replace(role="live next")] = circuit.paste(live, changes.pop(None))
            changes.pop(variables[pin].asynchronous_reset(sinks), None)
            stays = (circuit.implies(circuit.paste(live, state), now) for state in changes.values())
            sinks[pin._replace(role="revived")] = circuit.not_(circuit.all(stays))
        return entity.with_graph(Graph(tuple(circuit.nodes), sinks, (None,) * len(circuit.nodes)))
