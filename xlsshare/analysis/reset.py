"""Finds the input that resets an entity. Every feature that needs a reset asks here.

A reset is given by the user, declared by an XLS block, or guessed. A guess needs a whole word of
the input's name, or its wiring to asynchronous resets; and no other input may be as likely.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from xlsshare.analysis.port_names import reset_name
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.clocks import declared_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Node, Pin, fan_in
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.paths import loops
from xlsshare.ir.state import main_clock_variables, next_state_logic, state_variables
from xlsshare.ir.ternary import Certain, certain_bits

_MAX_TRIED = 16  # inputs; each takes a few passes over the graph
_NO_INPUT = ResetSignal(Pin("input", ""), 1)  # stands for no reset: shows what every edge forces

Basis = Literal["given", "declared", "name", "wiring"]
StateAfter = Callable[[Entity, ResetSignal], Mapping[Pin, Certain]]


class FoundReset(NamedTuple):
    """The reset of an entity and what that rests on, or else the inputs that may be it."""

    signal: ResetSignal | None = None
    basis: Basis | None = None
    is_level_clear: bool = True  # otherwise only the name gives the level
    candidates: tuple[str, ...] = ()  # if there is no signal because it is unclear which


class _Candidate(NamedTuple):
    """An input at the level at which it would reset, with the evidence for it."""

    signal: ResetSignal
    forced: int  # a mask of the bits of the state that it sets to constants
    is_level_clear: bool
    is_wired: bool  # it drives the reset pin of some register

    @property
    def name_rank(self) -> int:
        """Rank its name: 2 for a plain `rst`, 1 for one such as `acc_rst`, and otherwise 0."""
        name = reset_name(self.signal.pin.name)
        if name is None:
            return 0
        return 2 if name.is_plain else 1

    def covers(self, other: "_Candidate") -> bool:
        """Say whether it forces every bit that the other does."""
        return not other.forced & ~self.forced

    def is_likelier_than(self, other: "_Candidate") -> bool:
        """Say whether it is better in its name or in what it resets, and worse in neither."""
        is_no_worse = self.covers(other) and self.name_rank >= other.name_rank
        return is_no_worse and (self.name_rank > other.name_rank or not other.covers(self))


def state_after_reset(entity: Entity, reset: ResetSignal) -> dict[Pin, Certain]:
    """Find the known bits of each state variable after a clock edge with the reset active."""
    nodes, after = next_state_logic(entity)
    values = certain_bits(nodes, {reset.pin: Certain.of(reset.level, 1)})
    return {pin: values[at] for pin, at in after.items()}


def analyze_reset(
    entity: Entity, given: str | None = None, state_after: StateAfter = state_after_reset
) -> FoundReset:
    """Find the reset, or read it from `NAME` or `NAME=LEVEL`.

    `state_after` says what a reset does, for an entity in which that takes more than one cycle.
    """
    evidence = _Evidence(entity, state_after)
    if given:
        pin, level = _parsed(entity, given)
        if level is not None:
            return FoundReset(ResetSignal(pin, level), "given")
        found = evidence.candidate(pin)
        return FoundReset(found.signal, "given", found.is_level_clear)
    if declared := declared_reset(entity):
        return FoundReset(declared[0], "declared")
    return evidence.guess()


def forces_state(entity: Entity, signal: ResetSignal) -> bool:
    """Say whether a signal forces some bit of the state to a constant."""
    return state_after_reset(entity, signal) != state_after_reset(entity, _NO_INPUT)


def find_reset(entity: Entity, given: str | None = None) -> ResetSignal | None:
    """Find the reset on which a result may rest, or None if there is none or it is unclear.

    It may be `given` as `NAME` or `NAME=LEVEL`. Raises InputError if that resets nothing.
    """
    signal = analyze_reset(entity, given).signal
    if not given or signal is None:
        return signal
    if signal.pin not in entity.graph.sources:
        cause = f"{entity.name} reads no one-bit input named {signal.pin.name!r}"
        raise InputError(f"{cause}, to take as its reset", entity.place)
    if not forces_state(entity, signal):
        raise InputError(f"the reset {given} forces no register to a constant", entity.place)
    return signal


def possible_resets(entity: Entity) -> tuple[str, ...]:
    """List the inputs that the user could name, for an entity in which no reset was found.

    If none is called one, they are those that force a register which feeds itself. Otherwise a
    `valid` would count, which clears the first stage of a pipeline.
    """
    if candidates := analyze_reset(entity).candidates:
        return candidates
    found = _Evidence(entity, state_after_reset).busiest_inputs()
    return tuple(each.signal.pin.name for each in found if _forces_feedback(entity, each.signal))


def _parsed(entity: Entity, given: str) -> tuple[Pin, int | None]:
    """Split `NAME[=LEVEL]` into a one-bit input or register, and the level if it is given."""
    name, equals, level = (part.strip() for part in given.partition("="))
    if equals and level not in ("0", "1"):
        raise InputError(f"the level of a reset must be 0 or 1, not {level!r}")
    pins = [port.pin() for port in entity.ports("input") if port.type.width == 1]
    pins += [each.pin("q") for each in entity.each(Register) if each.type.width == 1]
    for pin in (pin for pin in pins if pin.name == name):
        return pin, int(level) if equals else None
    cause = f"{entity.name} has no one-bit input named {name!r}, to take as its reset"
    raise InputError(cause, entity.place)


class _Evidence:
    """What each one-bit input does to the state of an entity's main clock."""

    def __init__(self, entity: Entity, state_after: StateAfter) -> None:
        """Collect the one-bit inputs, and the logic that drives the registers' reset pins."""
        self._entity, self._graph, self._state_after = entity, entity.graph, state_after
        self._variables = main_clock_variables(entity)
        self._inputs = [port.pin() for port in entity.ports("input") if port.type.width == 1]
        self._with_resets = [each for each in state_variables(entity).values() if each.reset]
        signals = [self._graph.sinks[each.reset_pin] for each in self._with_resets]
        self._behind_resets = fan_in(self._graph.nodes, signals)
        self._certain: dict[ResetSignal, int] = {}

    def guess(self) -> FoundReset:
        """Choose the one input that is likelier than every other, if there is one."""
        sources = self._graph.sources
        pins = [
            p for p in self._inputs if reset_name(p.name) or sources.get(p) in self._behind_resets
        ]
        if len(pins) > _MAX_TRIED:
            return FoundReset(candidates=tuple(pin.name for pin in pins))
        likely = [each for each in map(self.candidate, pins) if self._may_be_reset(each)]
        for best in likely:
            if all(each is best or best.is_likelier_than(each) for each in likely):
                if rivals := self._unnamed_rivals(best):
                    return FoundReset(candidates=(best.signal.pin.name, *rivals))
                if best.name_rank:
                    return FoundReset(best.signal, "name", best.is_level_clear)
                # A design that can start by itself may have an asynchronous clear and no reset.
                if not any(each.initial.known for each in self._variables):
                    return FoundReset(best.signal, "wiring")
        return FoundReset(candidates=tuple(each.signal.pin.name for each in likely))

    def _may_be_reset(self, found: _Candidate) -> bool:
        """Say whether an input is a candidate: by its wiring, or by its name and what it forces.

        A plainly named one need force nothing: it may load a seed, guard a memory, or be unused.
        """
        name, is_read = reset_name(found.signal.pin.name), found.signal.pin in self._graph.sources
        if found.is_wired or name is None:
            return found.is_wired
        return bool(found.forced) or name.is_plain or (name.is_subject and not is_read)

    def _unnamed_rivals(self, best: _Candidate) -> list[str]:
        """List other inputs that force bits which `best` does not, and so put it in doubt.

        An input with a plain name, such as `rst`, has no rivals.
        """
        if best.name_rank == 2:
            return []
        rivals = (each for each in self.busiest_inputs() if not best.covers(each))
        return [each.signal.pin.name for each in rivals if not best.name_rank or each.covers(best)]

    def busiest_inputs(self) -> list[_Candidate]:
        """Try the inputs that most nodes read, and give those that force bits at one level."""
        graph = self._graph
        pins = [pin for pin in self._inputs if pin in graph.sources and self._variables]
        pins.sort(key=lambda pin: -len(graph.users[graph.sources[pin]]))
        found = (self._by_forced_bits(pin) for pin in pins[:_MAX_TRIED])
        return [each for each in found if each.is_level_clear]

    def candidate(self, pin: Pin) -> _Candidate:
        """Find the level at which a source would reset: by wiring, by its effect, or by name."""
        signals = [ResetSignal(pin, level) for level in (0, 1)]
        if len(wired := list(filter(self._activates_a_reset_pin, signals))) == 1:
            return _Candidate(wired[0], self._forced(wired[0]), is_level_clear=True, is_wired=True)
        found, name = self._by_forced_bits(pin), reset_name(pin.name)
        named = signals[name.level if name else 1]
        other = signals[named.level ^ 1]
        if found.is_level_clear and (found.signal == named or name is None):
            return found
        at_named, at_other = (self._forced(each).bit_count() for each in (named, other))
        if at_other > max(1, 2 * at_named):  # such as a `reset` that is active low
            return found
        is_clear = not at_other and self._settled_bits(named) >= self._settled_bits(other)
        return _Candidate(named, self._forced(named), is_clear, is_wired=False)

    def _by_forced_bits(self, pin: Pin) -> _Candidate:
        """Make a candidate of an input, at the level that forces more bits to constants."""
        low, high = (self._forced(ResetSignal(pin, level)) for level in (0, 1))
        level = int(high.bit_count() >= low.bit_count())
        is_clear = high.bit_count() != low.bit_count()
        return _Candidate(ResetSignal(pin, level), high if level else low, is_clear, is_wired=False)

    def _forced(self, signal: ResetSignal) -> int:
        """Give a mask of the bits that a signal forces to constants, and that otherwise vary."""
        if signal.pin not in self._graph.sources:
            return 0
        for each in {signal, _NO_INPUT} - self._certain.keys():
            state, bits = self._state_after(self._entity, each), 0
            for variable in self._variables:
                bits = bits << variable.width | state[variable.pin].bits
            self._certain[each] = bits
        return self._certain[signal] & ~self._certain[_NO_INPUT]

    def _activates_a_reset_pin(self, signal: ResetSignal) -> bool:
        """Say whether a signal on its own turns on the reset pin of some register."""
        if self._graph.sources.get(signal.pin) not in self._behind_resets:
            return False
        values = certain_bits(self._graph.nodes, {signal.pin: Certain.of(signal.level, 1)})
        return any(
            values[self._graph.sinks[each.reset_pin]]
            == Certain.of(int(not each.reset.active_low), 1)
            for each in self._with_resets
            if each.reset
        )

    def _settled_bits(self, signal: ResetSignal) -> int:
        """Count the weaker signs of a reset, for a signal that forces no register.

        They are the bits of registers that then load no state, as from a seed, and the bits of
        outputs and of memory ports that it forces.
        """
        circuit = Circuit(self._graph.nodes)
        after = [each.next_value(circuit, self._graph.sinks) for each in self._variables]
        values = certain_bits(circuit.nodes, {signal.pin: Certain.of(signal.level, 1)})
        reads_state: list[bool] = []
        for node, value in zip(circuit.nodes, values, strict=True):
            args = _operands_that_matter(node, values)
            reads = node.pin.kind != "input" if node.pin else any(reads_state[x] for x in args)
            reads_state.append(reads and value.bits != mask(node.width))
        others = (at for pin, at in self._graph.sinks.items() if pin.kind != Register.kind)
        forced = sum(values[at].bits.bit_count() for at in others)
        return forced + sum(circuit.width(at) for at in after if not reads_state[at])


def _operands_that_matter(node: Node, values: Sequence[Certain]) -> Sequence[int]:
    """List a node's operands, but for the arms of a select that certain tests rule out."""
    if node.op is not Op.SELECT:
        return node.args
    found: list[int] = []
    for test, arm in node.arms:
        if not values[test].zeros:
            found += test, arm
        if values[test].ones:
            return found
    return [*found, node.args[-1]]


def _forces_feedback(entity: Entity, reset: ResetSignal) -> bool:
    """Say whether the registers that a reset forces include a loop."""
    graph, variables = entity.graph, state_variables(entity)
    forced = (pin for pin, each in state_after_reset(entity, reset).items() if each.bits)
    reads = [node.args for node in graph.nodes]
    for pin in filter(graph.sources.__contains__, forced):
        sinks = (sink for write in variables[pin].writes for sink in write if sink)
        reads[graph.sources[pin]] = tuple(graph.sinks[sink] for sink in sinks)
    return bool(loops(reads))
