"""Asynchronous resets as logic, for a simulator that sees only the values between clock edges."""

from dataclasses import replace

from xlsshare.ir.boundary import Element, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Pin, fan_in


def with_settled_resets(entity: Entity) -> Entity:
    """The entity in which logic reads each register as it is once the asynchronous resets acted.

    A reset may depend on registers that are reset themselves, as in a counter that clears itself
    at 5. So the resets act in rounds, each on the values that the last one left. A register stays
    reset even if the signal then goes away. The resets that remain are synchronous.
    """
    graph = entity.graph
    resets = {
        register: register.reset
        for register in entity.each(Register)
        if register.reset and register.reset.asynchronous and register.type.width
    }
    if not resets:
        return entity
    b = Builder.resume(graph.nodes, graph.origins)
    signals = {register: graph.sinks[register.pin("reset")] for register in resets}
    behind = sorted(fan_in(graph.nodes, signals.values()))
    read = {graph.nodes[at].pin for at in behind}
    values = {each.pin("q"): b.source(each.pin("q"), each.type.width) for each in resets}
    # Only a reset of a register that some reset reads can cause a further round.
    causes = {(signals[r], reset.active_low) for r, reset in resets.items() if r.pin("q") in read}
    for _ in range(len(causes) + 1):
        image = _copy(b, graph, behind, values)
        for register, reset in resets.items():
            signal, q = image[signals[register]], register.pin("q")
            is_active = b.not_(signal) if reset.active_low else signal
            values[q] = b.mux(is_active, b.const(reset.value, register.type.width), values[q])
    image = _copy(b, graph, list(range(len(graph.nodes))), values)
    sinks = {pin: image[at] for pin, at in graph.sinks.items()}
    settled: dict[Element, Element] = {}
    for register, reset in resets.items():
        if register.has_enable:  # it must hold the settled value, and not the stored one
            enable, d = sinks.pop(register.pin("enable")), register.pin("d")
            sinks[d] = b.mux(enable, sinks[d], values[register.pin("q")])
        synchronous = reset._replace(asynchronous=False)
        settled[register] = replace(register, has_enable=False, reset=synchronous)
    elements = tuple(settled.get(element, element) for element in entity.elements)
    return replace(entity, graph=b.finish(sinks), elements=elements)


def _copy(b: Builder, graph: Graph, nodes: list[int], values: dict[Pin, int]) -> dict[int, int]:
    """Copy some nodes, with `values` in place of their sources. Gives the copy of each."""
    image: dict[int, int] = {}
    for at in nodes:
        node, b.origin = graph.nodes[at], graph.origins[at]
        if node.pin:
            image[at] = values.get(node.pin, at)
        else:
            image[at] = b.copy(node, [image[arg] for arg in node.args])
    return image
