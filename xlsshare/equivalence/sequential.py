"""Proves two entities equal from reset on, given how their states are related.

The relation is a hint, like the visibility in a transformation. If it is wrong, the proof fails.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.equivalence.combinational import Comparison, compare_sides
from xlsshare.equivalence.miter import Miter, different_start
from xlsshare.equivalence.sweeping import LEFT, RIGHT, decide_equality
from xlsshare.ir.boundary import Register, Reset
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts, Invariant
from xlsshare.ir.fields import Fields, number_in, sign_extended, size_of, store, value_in
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.state import StateVariable, state_variables, transitions
from xlsshare.proof.controller import Controller, all_hold
from xlsshare.proof.kernel.edges import ALWAYS, RegisterLocation
from xlsshare.proof.kernel.facts import invariant_obligations
from xlsshare.proof.kernel.resets import FirstReset
from xlsshare.solvers import decide

_SIGNS_REPEAT = Pin("relation", "signs")  # in each register that is narrower in the second entity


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
    for pin, location in locations.items():
        mine, holders = ours[pin], {each.name: theirs[each] for each in location.physical}
        read = [ours[node.pin] for node in location.live if node.pin]
        if any(each.clock != mine.clock for each in read):
            yield f"when {mine.name} is live depends on another clock"
        # PyRTL cannot leave a start open.
        is_exact = location.physical == [pin] and other.kind != "pyrtl"
        if not _start_alike(mine, location.fields, holders, is_exact=is_exact):
            yield f"{mine.name} starts or is reset in another way"


def _start_alike(
    mine: StateVariable, fields: Fields, holders: Mapping[str, StateVariable], *, is_exact: bool
) -> bool:
    """Say whether some fields have a register's initial value, and its asynchronous reset.

    Unless `is_exact`, they may have an initial value where it has none.
    """
    value = number_in(fields, mine.width, lambda name: holders[name].initial.value)
    known = number_in(fields, mine.width, lambda name: holders[name].initial.known)
    differing = ((mine.initial.value ^ value) | ~known) & mine.initial.known
    if differing or (is_exact and known & ~mine.initial.known):
        return False
    resets = {name: _asynchronous_reset(each) for name, each in holders.items()}
    values = {name: reset.value if reset else 0 for name, reset in resets.items()}
    value = number_in(fields, mine.width, values.__getitem__)
    return all(
        _asynchronous_reset(mine) == (r and r._replace(value=value)) for r in resets.values()
    )


def _restricted_to(
    invariants: tuple[Invariant, ...], variables: Mapping[Pin, StateVariable]
) -> list[Invariant]:
    """Cut each invariant down to its tests of these variables."""
    kept = (tuple(test for test in each if test.pin in variables) for each in invariants)
    return [each for each in kept if len(each) > 1]


def _asynchronous_reset(variable: StateVariable) -> Reset | None:
    return variable.reset if variable.reset and variable.reset.asynchronous else None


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
        ours = self._add(self._with_relation(one, other))
        for pin in state_variables(other):
            if pin.kind == Register.kind:
                self.given[pin] = ours[pin._replace(role="contents")]
        theirs = self._add(self._with_next_fields(other))
        self._pair_elements(_without_registers(one), _without_registers(other), [ours, theirs])
        self._pair_registers(one, other, ours, theirs)
        circuit, invariants = Circuit(), self._facts.invariants
        state = {t.pin: circuit.source(t.pin, t.size) for each in invariants for t in each}
        all_hold(circuit, invariants, state)
        self._only_where(self.b.and_(self.paste(circuit.nodes), ours[_SIGNS_REPEAT]))

    def _pair_registers(
        self, one: Entity, other: Entity, ours: Mapping[Pin, int], theirs: Mapping[Pin, int]
    ) -> None:
        """Pair the next value, clock and reset of each register with its physical register's."""
        b, pairs = self.b, self.pairs
        edges = [{each.name: each.rising for each in e.each(Register)} for e in (one, other)]
        for pin, location in self._locations.items():
            name, width = pin.name, self._variables[pin].width
            old, new = (side[pin._replace(role="next")] for side in (ours, theirs))
            live, zero = ours[pin._replace(role="live next")], b.const(0, width)
            pairs[f"the next value of {name}"] = b.mux(live, old, zero), b.mux(live, new, zero)
            low = b.const(0, 1)
            pairs[f"the liveness of {name}"] = ours[pin._replace(role="revived")], low
            is_asynchronous = self._variables[pin].asynchronous_reset(one.graph.sinks) is not None
            for physical in location.physical:
                where = f"{name} in {physical.name}" if physical != pin else name
                our_edge, their_edge = edges[0][name], edges[1][physical.name]
                pairs[f"the edge of {where}"] = b.const(our_edge, 1), b.const(their_edge, 1)
                for role in ("clock", "reset") if is_asynchronous else ("clock",):
                    our_signal = ours.get(pin._replace(role=role), low)
                    their_signal = theirs.get(physical._replace(role=role), low)
                    pairs[f"the {role} of {where}"] = our_signal, their_signal

    def _with_next_fields(self, other: Entity) -> Entity:
        """Add a sink "next" for each register of the first entity: what its fields will hold."""
        circuit, sinks = Circuit(other.graph.nodes), dict(other.graph.sinks)
        registers = (e for pin, e in state_variables(other).items() if pin.kind == Register.kind)
        after = {each.name: each.next_value(circuit, sinks) for each in registers}
        for pin, (fields, _) in self._locations.items():
            width = self._variables[pin].width
            sinks[pin._replace(role="next")] = value_in(circuit, fields, width, after.__getitem__)
        return other.with_graph(Graph(tuple(circuit.nodes), sinks, (None,) * len(circuit.nodes)))

    def _with_relation(self, entity: Entity, other: Entity) -> Entity:
        """Add the sinks that the induction compares, each under a role of a register's pin.

        They are "next", its next value; "live" and "live next", its liveness now and after the
        edge; and "revived", which is 1 if another register's asynchronous reset can make it live.
        A register of `other` gets "contents": the values that are live in it, or else anything.
        """
        circuit, sinks = Circuit(entity.graph.nodes), dict(entity.graph.sinks)
        variables, locations, signs = self._variables, self._locations, []
        registers = (e for pin, e in state_variables(other).items() if pin.kind == Register.kind)
        held = {e.name: circuit.source(e.pin._replace(role="dead"), e.width) for e in registers}
        for pin, variable in variables.items():
            sinks[pin._replace(role="next")] = variable.next_value(circuit, sinks)
        for pin, (fields, live) in locations.items():
            now = sinks[pin._replace(role="live")] = circuit.paste(live)
            value, width = circuit.source(pin, variables[pin].width), variables[pin].width
            store(circuit, fields, value, now, held)
            extended = sign_extended(circuit, value, size_of(fields), width)
            signs.append(circuit.implies(now, circuit.equal(value, extended)))
            changes = transitions(circuit, (variables[n.pin] for n in live if n.pin), sinks)
            sinks[pin._replace(role="live next")] = circuit.paste(live, changes.pop(None))
            changes.pop(variables[pin].asynchronous_reset(sinks), None)
            stays = (circuit.implies(circuit.paste(live, state), now) for state in changes.values())
            sinks[pin._replace(role="revived")] = circuit.not_(circuit.all(stays))
        sinks |= {Pin(Register.kind, name, "contents"): value for name, value in held.items()}
        sinks[_SIGNS_REPEAT] = circuit.all(signs)
        return entity.with_graph(Graph(tuple(circuit.nodes), sinks, (None,) * len(circuit.nodes)))
