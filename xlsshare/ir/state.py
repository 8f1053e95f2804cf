"""One view of the registers of hardware and the state elements of a proc."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from xlsshare.ir.boundary import Effect, Initial, Register, Reset, State
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import mask

AsynchronousReset = tuple[int, bool]  # the node of its signal, and whether that is active low


class Write(NamedTuple):
    """The sinks through which state gets a value."""

    enable: Pin | None
    value: Pin


class StateVariable(NamedTuple):
    """Bits that keep their value from one cycle to the next, unless they are written or reset."""

    name: str
    pin: Pin  # the source that supplies the value
    width: int
    initial: Initial
    clock: Hashable  # equal for the variables that change together
    writes: tuple[Write, ...]
    reset: Reset | None = None

    @property
    def reset_pin(self) -> Pin:
        return self.pin._replace(role="reset")

    def asynchronous_reset(self, sinks: Mapping[Pin, int]) -> AsynchronousReset | None:
        if self.reset and self.reset.asynchronous:
            return sinks[self.reset_pin], self.reset.active_low
        return None

    def next_value(
        self, circuit: Circuit, sinks: Mapping[Pin, int], present: int | None = None
    ) -> int:
        """Add the value after the next clock edge to a circuit that holds the sinks' nodes.

        `present` is the value before it, if that is not the variable's source.
        """
        value = circuit.source(self.pin, self.width) if present is None else present
        for enable, written in self.writes:
            value = circuit.mux(sinks[enable], sinks[written], value) if enable else sinks[written]
        if self.reset is None:
            return value
        signal, on_reset = sinks[self.reset_pin], circuit.const(self.reset.value, self.width)
        if self.reset.active_low:
            return circuit.mux(signal, value, on_reset)
        return circuit.mux(signal, on_reset, value)


def state_variables(entity: Entity) -> dict[Pin, StateVariable]:
    """Describe the registers and the proc state, by source. Latches and memories are left out."""
    registers = (each for each in entity.each(Register) if each.type.width)
    variables = [variable_of(register, entity) for register in registers]
    return {variable.pin: variable for variable in (*variables, *_proc_state(entity))}


def next_state_logic(entity: Entity) -> tuple[list[Node], dict[Pin, int]]:
    """Extend an entity's nodes by each variable's next value. Return them, and where those are."""
    circuit, variables = Circuit(entity.graph.nodes), state_variables(entity)
    after = {pin: each.next_value(circuit, entity.graph.sinks) for pin, each in variables.items()}
    return circuit.nodes, after


def main_clock_variables(entity: Entity) -> list[StateVariable]:
    """List the variables that are read and are on the main clock: the one with the most bits."""
    variables = [v for v in state_variables(entity).values() if v.pin in entity.graph.sources]
    bits = Counter[object]()
    for variable in variables:
        bits[variable.clock] += variable.width
    main = max(bits, key=bits.__getitem__, default=None)
    return [variable for variable in variables if variable.clock == main]


def variable_of(register: Register, entity: Entity) -> StateVariable:
    """Describe a register. In PyRTL, one with no reset value starts at 0."""
    width, initial = register.type.width, register.initial
    if entity.kind == "pyrtl":
        initial = initial._replace(known=mask(width))
    clock = entity.graph.sinks.get(register.pin("clock")), register.rising
    write = Write(register.pin("enable") if register.has_enable else None, register.pin("d"))
    pin = register.pin("q")
    return StateVariable(register.name, pin, width, initial, clock, (write,), register.reset)


def _proc_state(entity: Entity) -> Iterator[StateVariable]:
    """List a proc's state elements that are read once in each activation, with no predicate."""
    accesses: dict[tuple[str, str], list[Effect]] = {}
    for effect in entity.each(Effect):
        if name := dict(effect.attributes).get("state_element"):
            accesses.setdefault((effect.op, name), []).append(effect)
    for state in entity.each(State):
        reads, width = accesses.get(("state_read", state.name), []), state.type.width
        if width and len(reads) == 1 and not reads[0].operands:
            writes = tuple(map(_write_of, accesses.get(("next_value", state.name), [])))
            initial = Initial(state.initial, mask(width))
            yield StateVariable(state.name, reads[0].pin("result"), width, initial, None, writes)


def _write_of(update: Effect) -> Write:
    has_predicate = any(operand.role == "predicate" for operand in update.operands)
    return Write(update.pin("predicate") if has_predicate else None, update.pin("value"))


def transitions(
    circuit: Circuit, variables: Iterable[StateVariable], sinks: Mapping[Pin, int]
) -> dict[AsynchronousReset | None, dict[Pin, int]]:
    """Build the values of the variables after each event that can change them.

    The key None is the clock edge. Each other key is an asynchronous reset, which may act at any
    time.
    """
    variables = list(variables)
    found: dict[AsynchronousReset | None, dict[Pin, int]] = {}
    found[None] = {each.pin: each.next_value(circuit, sinks) for each in variables}
    present = {each.pin: circuit.source(each.pin, each.width) for each in variables}
    for each in variables:
        if each.reset and (signal := each.asynchronous_reset(sinks)):
            if signal not in found:
                found[signal] = dict(present)
            found[signal][each.pin] = circuit.const(each.reset.value, each.width)
    return found
