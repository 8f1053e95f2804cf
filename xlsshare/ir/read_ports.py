"""The read ports of a memory that are in use."""

from dataclasses import replace

from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.ops import Op


def used_ports(memory: Memory, graph: Graph) -> list[int]:
    return [k for k in range(memory.reads) if memory.read_pin(k, "data") in graph.sources]


def address_pin(data: Pin) -> Pin:
    return data._replace(role=data.role.replace("data", "address"))


def without_idle_ports(entity: Entity) -> Entity:
    """Remove the read ports that a fold left behind: unread, and at a constant address."""
    graph, elements = entity.graph, list(entity.elements)
    renamed: dict[Pin, Pin | None] = {}
    for number, memory in enumerate(elements):
        if not isinstance(memory, Memory):
            continue
        used, kept = used_ports(memory, graph), 0
        for port in range(memory.reads):
            address = memory.read_pin(port, "address")
            if port in used or graph.nodes[graph.sinks[address]].op is not Op.CONST:
                renamed[address] = memory.read_pin(kept, "address")
                renamed[memory.read_pin(port, "data")] = memory.read_pin(kept, "data")
                kept += 1
            else:
                renamed[address] = None
        elements[number] = replace(memory, reads=kept)
    if None not in renamed.values():
        return entity
    nodes = tuple(
        node._replace(pin=renamed.get(node.pin, node.pin)) if node.pin else node
        for node in graph.nodes
    )
    sinks = {new: at for pin, at in graph.sinks.items() if (new := renamed.get(pin, pin))}
    return replace(entity, graph=Graph(nodes, sinks, graph.origins), elements=tuple(elements))
