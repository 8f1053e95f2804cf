"""The resets of registers as ordinary logic, which acts only through clock edges."""

from collections.abc import Collection
from dataclasses import replace

from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import asynchronous_registers, with_synchronous_resets
from xlsshare.ir.cycle import cycle_of
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin, logic_behind


def with_resets_as_logic(entity: Entity, registers: Collection[Register]) -> Entity:
    """Turn these registers' resets and enables into logic. Each cycle keeps its values.

    They must include every register with an asynchronous reset, or none. No operator is
    simplified, so that the checker can compare the result node for node.
    """
    if not registers:
        return entity
    lowered = {register.pin() for register in registers}
    has_asynchronous = any(register.pin() in lowered for register in asynchronous_registers(entity))
    cycle = cycle_of(entity if has_asynchronous else with_synchronous_resets(entity))
    origins = dict(zip(cycle.image, entity.graph.origins, strict=True))
    sinks, elements = dict(cycle.sinks), list(entity.elements)
    for number, register in enumerate(elements):
        if isinstance(register, Register) and register.pin() in lowered:
            elements[number] = replace(register, has_enable=False, reset=None)
            sinks.pop(register.pin("enable"), None)
            sinks.pop(register.pin("reset"), None)
            if register.type.width:
                sinks[register.pin("d")] = d = cycle.next_state[register.pin("q")]
                origins[d] = Origin(f"{register.name}_next", register.place)
    b, image = Builder(), list[int]()
    for at, node in enumerate(cycle.circuit.nodes):
        b.origin, args = origins.get(at), tuple(image[arg] for arg in node.args)
        is_operator = node.is_operator
        image.append(
            b.unsimplified(node._replace(args=args)) if is_operator else b.copy(node, args)
        )
    assumptions = (
        each._replace(circuit=logic_behind(cycle.circuit.nodes, at))
        for each, at in zip(entity.assumptions, cycle.assumptions, strict=True)
    )
    graph = b.finish({pin: image[at] for pin, at in sinks.items()})
    return replace(entity, graph=graph, elements=tuple(elements), assumptions=tuple(assumptions))
