"""Leaves out an entity's kept wires, for formats and comparisons that have no use for them."""

from dataclasses import replace

from xlsshare.ir.boundary import KeptWire
from xlsshare.ir.design import Entity
from xlsshare.ir.substitution import substitute


def without_kept_wires(entity: Entity) -> Entity:
    """Remove the kept wires, and the logic that only they read. No port or state can tell."""
    if not any(entity.each(KeptWire)):
        return entity
    graph = entity.graph
    sinks = {pin: at for pin, at in graph.sinks.items() if pin.kind != KeptWire.kind}
    elements = tuple(each for each in entity.elements if not isinstance(each, KeptWire))
    return replace(
        entity, graph=substitute(graph.nodes, graph.origins, sinks, {}), elements=elements
    )
