"""Turns an obligation that failed into a block on what caused it, so the next attempt avoids it."""

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph
from xlsshare.proof.checker import FailedObligation
from xlsshare.proof.transformations import Merge, PortMerge, StateChange
from xlsshare.transforms.context import Blocklist
from xlsshare.transforms.log import TransformLog


def block_cause(
    blocklist: Blocklist, original: Entity, log: TransformLog, failure: FailedObligation
) -> str:
    """Add the cause to the blocklist, and give a note for the user."""
    transformation, mappings, _ = log.entries[failure.transformation]
    if isinstance(transformation, PortMerge):
        blocklist.ports = True
        return f"left the read ports of {original.name} as they were: {failure.cause}"
    if isinstance(transformation, StateChange):
        blocklist.registers = True
        return f"left the registers of {original.name} as they were: {failure.cause}"
    graph = (
        log.entries[failure.transformation - 1].transformation.after
        if failure.transformation
        else original.graph
    )
    name = graph.name(failure.node)
    if failure.node in mappings and not isinstance(transformation, Merge):  # a schedule's adapters
        blocklist.mappings.setdefault(graph.origins[failure.node], set()).add(
            mappings[failure.node]
        )
        return f"dropped a fold of {name} ({mappings[failure.node]}): {failure.cause}"
    if not isinstance(transformation, Merge):
        blocklist.rewrites.add(graph.origins[failure.node])
        return f"dropped a rewrite of {name}: {failure.cause}"
    suspects = (
        {failure.node}
        if failure.node in mappings
        else _changed_behind(graph, transformation, failure.node)
    )
    for at in suspects & mappings.keys():
        blocklist.mappings.setdefault(graph.origins[at], set()).add(mappings[at])
    return (
        f"dropped a fold of {name} ({mappings.get(failure.node, 'its operands')}): {failure.cause}"
    )


def _changed_behind(graph: Graph, transformation: Merge, node: int) -> set[int]:
    """The operators behind a node whose values the transformation may change."""
    found, pending = set(), [node]
    while pending:
        at = pending.pop()
        if at not in found:
            found.add(at)
            pending += [driver for driver in graph.drivers[at] if driver in transformation.visible]
    return found
