"""What one clock cycle of an entity means, with its asynchronous resets.

The inputs change between two clock edges, and are held until after the second. An asynchronous
reset may therefore act at two moments: when the inputs have changed, and when the state has.
"""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import Op
from xlsshare.ir.state import StateVariable, state_variables

_INPUTS_AND_STATE = {"input", "register"}  # kinds of pin


class Cycle(NamedTuple):
    """One cycle, as logic from the inputs and the stored state. Values are nodes of `circuit`."""

    circuit: Circuit
    image: list[int]  # of each node of the entity's graph
    sinks: dict[Pin, int]
    next_state: dict[Pin, int]  # by the source of each variable
    assumptions: list[int]


class _Group(NamedTuple):
    """The variables that one asynchronous signal resets."""

    signal: tuple[Node, ...]
    active_low: bool
    values: dict[Pin, int]  # that they take


def cycle_of(entity: Entity) -> Cycle:
    """Build the logic of one cycle, in which each register is read as its reset leaves it."""
    graph, variables, circuit = entity.graph, state_variables(entity), Circuit()
    groups = _reset_groups(entity, variables)
    stored = {pin: circuit.source(pin, each.width) for pin, each in variables.items()}
    present = _after_asynchronous_resets(circuit, groups, stored)
    own = Circuit(graph.nodes)
    loaded = {pin: each.next_value(own, graph.sinks) for pin, each in variables.items()}
    image = circuit.paste_all(own.nodes, present)
    next_state = {pin: image[at] for pin, at in loaded.items()}
    # What a signal of the state alone does after the edge, the next cycle finds too. One that
    # also reads inputs may be gone by then. What a memory or a box gives then is not known.
    read = [{node.pin.kind for node in each.signal if node.pin} for each in groups]
    if _INPUTS_AND_STATE in read and all(each <= _INPUTS_AND_STATE for each in read):
        next_state = _after_asynchronous_resets(circuit, groups, next_state)
    return Cycle(
        circuit,
        image[: len(graph.nodes)],
        {pin: image[at] for pin, at in graph.sinks.items()},
        next_state,
        [circuit.paste(each.circuit, present) for each in entity.assumptions],
    )


def _reset_groups(entity: Entity, variables: Mapping[Pin, StateVariable]) -> list[_Group]:
    """Group the variables that have an asynchronous reset by the signal that resets them."""
    graph, groups = entity.graph, dict[tuple[int, bool], _Group]()
    for pin, variable in variables.items():
        if variable.reset and (key := variable.asynchronous_reset(graph.sinks)):
            if key not in groups:
                groups[key] = _Group(logic_behind(graph.nodes, key[0]), key[1], {})
            groups[key].values[pin] = variable.reset.value
    return list(groups.values())


def _after_asynchronous_resets(
    circuit: Circuit, groups: list[_Group], state: Mapping[Pin, int]
) -> dict[Pin, int]:
    """Give the state that is left once the asynchronous resets have acted on it.

    A reset may read registers that are reset themselves, as in a counter that clears itself at 5.
    So the resets act in rounds, each on the values that the last one left. A register stays reset
    even if the signal then goes away.
    """
    read = {node.pin for group in groups for node in group.signal}
    rounds = 1 + sum(not read.isdisjoint(group.values) for group in groups)
    values, was_active = dict(state), dict[int, int]()
    for _ in range(rounds):
        signals = [circuit.paste(group.signal, values) for group in groups]
        for number, (group, signal) in enumerate(zip(groups, signals, strict=True)):
            is_active = circuit.not_(signal) if group.active_low else signal
            if number in was_active:
                is_active = circuit.add(Op.OR, 1, was_active[number], is_active)
            was_active[number] = is_active
            for pin, value in group.values.items():
                constant = circuit.const(value, circuit.width(state[pin]))
                values[pin] = circuit.mux(is_active, constant, state[pin])
    return values
