"""Finds the input that clocks an entity. Every feature that needs to guess a clock asks here."""

from xlsshare.analysis.port_names import is_clock_name
from xlsshare.ir.boundary import Port
from xlsshare.ir.clocks import Edge, clock_edges
from xlsshare.ir.design import Entity


def find_clock(entity: Entity) -> Edge | None:
    """Find the edge that clocks the first state. With no state, find an input meant as a clock."""
    if edges := clock_edges(entity):
        return next(iter(edges))
    ports = [port for port in entity.each(Port) if port.is_clock]
    if not ports and entity.kind == "module":
        named = [port for port in unused_clocks(entity) if port.type.width == 1]
        ports = named if len(named) == 1 else [port for port in named if port.name == "clk"]
    return Edge(ports[0].pin(), rising=True) if ports else None


def unused_clocks(entity: Entity) -> list[Port]:
    """List the inputs that are named like a clock, and that nothing reads."""
    unread = (port for port in entity.ports("input") if port.pin() not in entity.graph.sources)
    return [port for port in unread if is_clock_name(port.name)]
