"""The obligations of the first reset, and of any cycles before it.

No transformation covers those cycles, since the invariants do not hold yet. So they are proved of
the whole result, in every state of the controller:

- The first clock edge with the reset on gives each live register the value that it gives in the
  original, from the same state. Memories, latches and instances get the same inputs too.
- So does each earlier edge, for all the state on which those values depend.

Only what is still arbitrary in the original is exempt: bits and memories that have no initial
value, that one state of the controller leaves unwritten, and that no output reads together with
state that tells whether they were. Until the reset, the controller's own bits are arbitrary too,
but for those that have initial values.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts, ResetSignal
from xlsshare.ir.fields import moved_fields, number_in
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.state import state_variables
from xlsshare.ir.ternary import Certain, certain_bits
from xlsshare.proof.kernel.edges import Agreement, ClockEdge, RegisterLocation
from xlsshare.proof.kernel.facts import Premises
from xlsshare.proof.kernel.obligations import PROVED, WHOLE, Kind, Obligation, circuit_of
from xlsshare.proof.kernel.reconvergence import EdgeEffect, Name, Reads, reconverging
from xlsshare.proof.kernel.unwritten import Unwritten, unwritten_state
from xlsshare.proof.transformations import StateChange, Transformation

_STORAGE = (Register.kind, Memory.kind)
_FALSE = (Node(Op.CONST, 1, (), 0),)


def reset_obligations(
    original: Entity, transformations: Sequence[Transformation], result: Entity, facts: Facts
) -> Iterator[Obligation]:
    """List what must hold of the first reset, given that the transformations prove.

    Each obligation blames the node of the original whose value is in question.
    """
    if not facts.after_reset:
        return
    locations = _correspondence_after(original, transformations)
    if locations is None:
        yield Obligation(Kind.FIRST_RESET, _FALSE, WHOLE)
        return
    for sink, claim in FirstReset(original, result, locations, facts).claims():
        yield Obligation(Kind.FIRST_RESET, claim, original.graph.sinks.get(sink, WHOLE))


def _correspondence_after(
    original: Entity, transformations: Sequence[Transformation]
) -> dict[Pin, RegisterLocation] | None:
    """Follow each register to its fields in the result.

    Give None if a liveness bit reads a register that no longer is what it was in the original, or
    if a register that lies in several takes part in a later change, where each has its liveness.
    """
    variables = (
        each for pin, each in state_variables(original).items() if pin.kind == Register.kind
    )
    locations = {each.pin: RegisterLocation.unmoved(each) for each in variables}
    changed: set[str] = set()
    for change in (each for each in transformations if isinstance(each, StateChange)):
        for pin, location in locations.items():
            first, *others = (physical.name for physical in location.physical)
            if others and not change.locations.keys().isdisjoint([first, *others]):
                return None
            if moved := change.locations.get(first):
                also = logic_behind(change.workspace, moved.live)
                fields = moved_fields(location.fields, {first: moved.fields})
                if not fields or any(node.pin and node.pin.name in changed for node in also):
                    return None
                both = Circuit()
                both.all([both.paste(location.live), both.paste(also)])
                locations[pin] = RegisterLocation(fields, tuple(both.nodes))
        changed.update(change.locations)
    return locations


class FirstReset:
    """Lists the claims about the cycles up to the first reset.

    The caller proves that the result follows the original wherever all the facts hold.
    """

    def __init__(
        self,
        original: Entity,
        result: Entity,
        locations: Mapping[Pin, RegisterLocation],
        facts: Facts,
        *,
        either_is_source: bool = False,
    ) -> None:
        """Prepare the claims. If `either_is_source`, only state arbitrary in both is exempt."""
        self._original, self._result = original, result
        self._locations, self._facts = locations, facts
        self._either_is_source = either_is_source
        self._variables = state_variables(original)
        self._controller = {test.pin for invariant in facts.after_reset for test in invariant}
        # Before the first reset, the registers need not keep what was assumed of them.
        assumed = tuple(each for each in facts.assumptions if each.is_about_inputs)
        self._premises = Premises(Facts(assumed, facts.from_power_up))
        is_all_assumed = assumed == facts.assumptions
        self._constrained = (replace(facts, assumptions=()) if is_all_assumed else facts).pins

    def claims(self) -> Iterator[tuple[Pin, tuple[Node, ...]]]:
        """Yield (sink of the original, circuit to prove): for the reset edge, then earlier ones."""
        reset = self._facts.reset
        during = _forced_by(self._original, reset) if reset else {}
        before = {reset.pin: reset.level ^ 1} if reset else {}
        earlier, exempt = self._exempt(before, during)
        arbitrary = self._whole_registers(earlier)
        edge = ClockEdge(self._original, self._result, self._locations, during, arbitrary)
        agreements = list(self._in_every_cycle(edge, exempt))
        for pin in self._locations:
            agreements += self._of_register(edge, pin, exempt.bits.get(pin, 0), adopted={})
        yield from self._as_claims(edge, agreements)
        if reset:
            needed = _read_by(edge, agreements) | {reset.pin}
            edge = ClockEdge(self._original, self._result, self._locations, before, arbitrary)
            yield from self._as_claims(edge, self._before_the_reset(edge, needed, earlier))

    def _exempt(
        self, before: Mapping[Pin, int], during: Mapping[Pin, int]
    ) -> tuple[Unwritten, Unwritten]:
        """Find the state that need not match, as it is still arbitrary in the original.

        Return that before the reset, and that after it. `before` and `during` have the values of
        the sources that are known while the reset is off, and on.
        """
        earlier = self._unwritten(before)
        exempt = earlier & self._unwritten(during) if during else earlier
        reads_before, reads_during, later = (
            ClockEdge(self._original, self._result, self._locations, fixed, frozenset()).reads()
            for fixed in (before, during, {})
        )
        outputs = [read for (kind, _), read in later.items() if kind not in _STORAGE]
        controller = {pin[:2] for pin in self._controller}
        # With no reset, no edge comes before the first.
        while names := reconverging(
            outputs,
            later,
            self._effect(reads_during, exempt, reads_during.keys()),
            self._effect(reads_before if during else {}, earlier, later.keys()),
            controller,
        ):
            earlier, exempt = earlier.without(names), exempt.without(names)
        return earlier, exempt

    def _effect(self, reads: Reads, unwritten: Unwritten, live: Set[Name]) -> EdgeEffect:
        """Sum up what an edge leaves arbitrary of the `live` state, and what that state reads."""
        memories = {(Memory.kind, name) for name in unwritten.memories}
        some = {pin[:2] for pin, bits in unwritten.bits.items() if bits} | memories
        whole = {pin[:2] for pin in self._whole_registers(unwritten)} | memories
        return EdgeEffect(reads, some & live, whole)

    def _whole_registers(self, unwritten: Unwritten) -> frozenset[Pin]:
        """Return the registers in which every bit may stay unwritten."""
        masks = unwritten.bits.items()
        return frozenset(pin for pin, bits in masks if bits == mask(self._variables[pin].width))

    def _unwritten(self, fixed: Mapping[Pin, int]) -> Unwritten:
        """Find the state that an edge may leave unwritten, but for what facts or liveness read."""
        controller = [self._variables[pin] for pin in sorted(self._controller)]
        read = {
            node.pin for _, live in self._locations.values() for node in live
        } | self._facts.pins
        data = [
            variable
            for pin, variable in self._variables.items()
            if pin in self._locations and pin not in read and variable.clock == controller[0].clock
        ]
        found = unwritten_state(self._original, controller, data, fixed)
        return found & self._unwritten_in_result(fixed) if self._either_is_source else found

    def _unwritten_in_result(self, fixed: Mapping[Pin, int]) -> Unwritten:
        """Find what the result may leave arbitrary, by the names that it has in the original."""
        variables = state_variables(self._result)
        controller = [each for pin, each in variables.items() if pin in self._controller]
        data = [each for pin, each in variables.items() if pin not in self._controller]
        bits, memories = unwritten_state(self._result, controller, data, fixed)
        by_name = defaultdict(int, {pin.name: unwritten for pin, unwritten in bits.items()})
        at_physical = {
            pin: number_in(fields, self._variables[pin].width, by_name.__getitem__)
            for pin, (fields, _) in self._locations.items()
        }
        return Unwritten(at_physical, memories)

    def _before_the_reset(
        self, edge: ClockEdge, needed: set[Pin], exempt: Unwritten
    ) -> list[tuple[Pin, Agreement]]:
        """List what must agree at each clock edge before the reset.

        That is the next value of each `needed` register, of each that those read, and so on
        backwards. `exempt` bits do not count, nor do the controller's that have no initial value.
        """
        control = {
            pin: mask(self._variables[pin].width) & ~self._variables[pin].initial.known
            for pin in self._controller
            if self._locations.get(pin) == RegisterLocation.unmoved(self._variables[pin])
        }
        ignored = {**exempt.bits, **control}
        agreements = list(self._in_every_cycle(edge, exempt))
        # These may not wait for the controller's clock, or the premises rely on them.
        clock = self._variables[min(self._controller)].clock
        pending = needed | {pin for pin, each in self._variables.items() if each.clock != clock}
        pending |= {test.pin for invariant in self._facts.from_power_up for test in invariant}
        pending |= _read_by(edge, agreements)
        done: set[Pin] = set()
        while pending := (pending - done) & self._variables.keys():
            done |= pending
            found: list[tuple[Pin, Agreement]] = []
            for pin in sorted(pending):
                if pin in self._locations and ignored.get(pin) != mask(self._variables[pin].width):
                    found += self._of_register(edge, pin, ignored.get(pin, 0), control)
                    found += ((pin._replace(role="d"), each) for each in edge.stays_dead(pin))
            agreements += found
            pending = _read_by(edge, found)
        return agreements

    def _in_every_cycle(
        self, edge: ClockEdge, exempt: Unwritten
    ) -> Iterator[tuple[Pin, Agreement]]:
        """List what must agree at any edge: clocks, and inputs of memories, latches and boxes."""
        for pin in self._locations:
            yield from ((pin._replace(role="clock"), each) for each in edge.timing(pin))
        yield from edge.other_sinks(exempt.memories)

    def _of_register(
        self, edge: ClockEdge, pin: Pin, ignored: int, adopted: Mapping[Pin, int]
    ) -> Iterator[tuple[Pin, Agreement]]:
        """Yield the agreement on a register's next value, unless all its bits are `ignored`."""
        if ignored != mask(self._variables[pin].width):
            yield pin._replace(role="d"), edge.next_value(pin, ignored, adopted)

    def _as_claims(
        self, edge: ClockEdge, agreements: list[tuple[Pin, Agreement]]
    ) -> Iterator[tuple[Pin, tuple[Node, ...]]]:
        """Make a circuit of each agreement that could fail.

        One that reads no source which the facts constrain is `PROVED`: the caller has proved it
        where the facts hold, and they make no difference to it.
        """
        reset = self._facts.reset
        is_level_allowed = not reset or reset.pin not in self._constrained
        for sink, agreement in agreements:
            if edge.is_vacuous(agreement) or agreement.ours == agreement.theirs:
                continue
            read = edge.pins_behind(*agreement)
            if read and is_level_allowed and read.isdisjoint(self._constrained):
                yield sink, PROVED
            else:
                claim, nodes = edge.claim(agreement), edge.circuit.nodes
                yield sink, circuit_of(nodes, claim, lambda _: True, weaken=self._premises)


def _read_by(edge: ClockEdge, agreements: list[tuple[Pin, Agreement]]) -> set[Pin]:
    """Find the sources on which the original's side of some agreements depends."""
    live = (each for _, each in agreements if not edge.is_vacuous(each))
    return edge.pins_behind(*(at for each in live for at in (each.when, each.ours)))


def _forced_by(entity: Entity, reset: ResetSignal) -> dict[Pin, int]:
    """Return the sources known during a reset: itself, and registers it resets asynchronously."""
    graph, forced = entity.graph, {reset.pin: reset.level}
    certain = certain_bits(graph.nodes, {reset.pin: Certain.of(reset.level, 1)})
    for pin, variable in state_variables(entity).items():
        if variable.reset and (signal := variable.asynchronous_reset(graph.sinks)):
            at, is_active_low = signal
            if certain[at] == Certain.of(not is_active_low, 1):
                forced[pin] = variable.reset.value
    return forced
