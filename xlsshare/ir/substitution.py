"""Builds a changed graph by substituting some nodes for others."""

from collections.abc import Collection, Mapping, Sequence

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node, Origin, Pin, Rebuilt
from xlsshare.ir.ops import Op

_MISSING = -1  # in place of a node that has no copy yet


class LoopError(Exception):
    """A substitution made a node depend on itself."""


def without_two_state(graph: Graph) -> Graph:
    """Remove the TWO_STATE nodes, which mean nothing in a format that has no x."""
    plain = {at: node.args[0] for at, node in enumerate(graph.nodes) if node.op is Op.TWO_STATE}
    return substitute(graph.nodes, graph.origins, graph.sinks, plain) if plain else graph


def substitute(
    nodes: Sequence[Node],
    origins: Sequence[Origin | None],
    sinks: Mapping[Pin, int],
    replaced: Mapping[int, int],
) -> Graph:
    """Build the graph in which whatever read a replaced node reads its replacement."""
    return substitute_checkably(nodes, origins, sinks, replaced)[0]


def substitute_checkably(
    nodes: Sequence[Node],
    origins: Sequence[Origin | None],
    sinks: Mapping[Pin, int],
    replaced: Mapping[int, int],
    kept: Collection[int] = (),
) -> tuple[Graph, Rebuilt]:
    """Substitute as `substitute` does, and also record where each node went. Raises LoopError.

    Nodes that turn out equal become one. If one of them is in `kept`, its name stays.
    """
    builder = Builder()
    image: dict[int, int] = {}
    # Sources come first and in their old order, which analyses take as the order of control.
    roots = [at for at, node in enumerate(nodes) if node.pin and at not in replaced]
    pending = [*roots, *sinks.values()][::-1]  # a node is `~at` while its operands are being built
    path: dict[int, None] = {}  # those nodes, in order
    while pending:
        if (at := pending.pop()) < 0:
            at, _ = path.popitem()
        elif at in image:
            continue
        elif at in path:
            raise LoopError
        args = (replaced[at],) if at in replaced else nodes[at].args
        copies = [image.get(arg, _MISSING) for arg in args]
        if _MISSING in copies:
            path[at] = None
            pending += ~at, *reversed(args)
        elif at in replaced:
            image[at] = copies[0]
        else:
            builder.origin = origins[at]
            image[at] = builder.copy(nodes[at], copies)
    for at in (at for at in kept if at in image and builder.nodes[image[at]].op is nodes[at].op):
        builder.origins[image[at]] = origins[at]
    graph = builder.finish({pin: image[node] for pin, node in sinks.items()})
    return graph, Rebuilt(tuple(builder.nodes), image)
