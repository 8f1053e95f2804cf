"""Builds a changed graph by offering each operator to a rule."""

from collections.abc import Callable, Collection

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import WIRING
from xlsshare.proof.transformations import Identity, Rewrite
from xlsshare.support.deadline import check_time
from xlsshare.support.progress import tracked

_NODES_BETWEEN_CHECKS = 256  # of the time

Rule = Callable[[int, int], int | None]
"""Given a node's old position and its copy in the builder, offers an equal value."""


def rewrite(
    graph: Graph, builder: Builder, rule: Rule, control: Collection[int] = ()
) -> Rewrite | None:
    """Offer each operator to `rule`, operands first, and return the change. None if it takes none.

    `builder` must come from `Builder.resume` of the graph. `control` is the control logic that the
    proof must see into, besides the nodes that the rule looked at.
    """
    identities: dict[int, Identity] = {}
    copies: dict[int, int] = {}
    image: dict[int, int] = {}  # of the nodes that changed
    changed = image.keys()
    for at, node in enumerate(tracked(graph.nodes, "rewriting", len(graph.nodes))):
        if at % _NODES_BETWEEN_CHECKS == 0:
            check_time()
        builder.origin, copy = graph.origins[at], at
        if not changed.isdisjoint(node.args):
            copy = builder.copy(node, [image.get(arg, arg) for arg in node.args])
            copies[at] = image[at] = copy
        if node.args and node.op not in WIRING and builder.nodes[copy].op is node.op:
            touched = builder.touched = {copy}
            offer = rule(at, copy)
            builder.touched = None
            if offer is not None and offer != copy:
                identities[at] = Identity(offer, frozenset(touched))
                image[at] = offer
    if not identities:
        return None
    after = builder.finish({pin: image.get(node, node) for pin, node in graph.sinks.items()})
    return Rewrite(after, tuple(builder.nodes), copies, identities, frozenset(control))
