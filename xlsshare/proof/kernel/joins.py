"""Checks that a graph is made of some regions, before they were optimized and after.

A region has the value of each of its sinks for any values of its sources. So if the same crossings
link the regions before and after, the sinks of the whole keep their values too.
"""

from collections.abc import Iterator, Sequence

from xlsshare.ir.boundary import CROSSING, Memory, Sink
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, verify_nodes
from xlsshare.ir.read_ports import address_pin
from xlsshare.proof.kernel.copies import CopyChecker, require_result
from xlsshare.proof.kernel.obligations import WHOLE, Obligation, require
from xlsshare.proof.transformations import Assembly


def assembly_obligations(
    whole: Entity, regions: Sequence[Entity], assembly: Assembly
) -> Iterator[Obligation]:
    """Check that `whole` is these regions, with each crossing wired to an earlier region's sink.

    Yield an obligation for each node that was simplified on the way.
    """
    nodes, copies = assembly.nodes, CopyChecker(assembly.nodes)
    verify_nodes(nodes)
    require(len(assembly.images) == len(regions), "loses a region")
    crossings: dict[str, int] = {}
    sinks: dict[Pin, int] = {}
    offered = set(whole.sinks)
    for region, image in zip(regions, assembly.images, strict=True):
        graph = region.graph
        require(len(image) == len(graph.nodes), "loses a node")
        require(all(0 <= at < len(nodes) for at in image), "names a node that it lacks")
        for (op, width, args, value, pin), copy in zip(graph.nodes, image, strict=True):
            meant = op, width, tuple([image[arg] for arg in args]), value, pin
            if pin and pin.role == CROSSING:
                is_linked = crossings.get(pin.name) == copy and nodes[copy].width == width
                require(is_linked, "leads a crossing to another value")
            elif meant != nodes[copy]:
                yield from copies.obligations(Node(*meant), copy, WHOLE)
        _require_own_reads(region)
        for sink in region.sinks:
            at = image[graph.sinks[sink.pin]]
            if sink.pin.role == CROSSING:
                require(sink == Sink(sink.pin), "puts a guard on a crossing")
                require(sink.pin.name not in crossings, "gives a crossing twice")
                crossings[sink.pin.name] = at
            else:
                require(sink in offered, "changes the guard of a sink")
                require(sink.pin not in sinks, "gives a sink twice")
                sinks[sink.pin] = at
    require_result(nodes, sinks, whole.graph)


def _require_own_reads(region: Entity) -> None:
    """Require that a region reads no memory of another, which may have moved the read's port."""
    for pin in (pin for pin in region.graph.sources if pin.kind == Memory.kind):
        require(address_pin(pin) in region.graph.sinks, "parts a read from its address")
