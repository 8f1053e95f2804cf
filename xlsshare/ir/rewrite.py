"""Builds a changed graph: by offering each operator to a rule, or by substituting nodes."""

from collections.abc import Callable, Collection, Mapping, Sequence

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node, Origin, Pin
from xlsshare.ir.ops import WIRING, Op
from xlsshare.ir.steps import Identity, Rebuilt, Rewrite
from xlsshare.support.deadline import check_time
from xlsshare.support.progress import tracked

_NODES_BETWEEN_CHECKS = 256  # of the time
_MISSING = -1  # in place of a node that has no copy yet

Rule = Callable[[int, int], int | None]
"""Given a node's old position and its copy in the builder, offers an equal value."""


class LoopError(Exception):
    """A substitution made a node depend on itself."""

    def __init__(self, loop: list[int]) -> None:
        super().__init__(loop)
        self.loop = loop


def rewrite(
    graph: Graph, builder: Builder, rule: Rule, control: Collection[int] = ()
) -> Rewrite | None:
    """Offer each operator to `rule`. None if it takes none. `builder` must resume the graph."""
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


def without_two_state(graph: Graph) -> Graph:
    """The graph as a format that has no x sees it."""
    plain = {at: node.args[0] for at, node in enumerate(graph.nodes) if node.op is Op.TWO_STATE}
    return substitute(graph.nodes, graph.origins, graph.sinks, plain) if plain else graph


def substitute(
    nodes: Sequence[Node],
    origins: Sequence[Origin | None],
    sinks: Mapping[Pin, int],
    replaced: Mapping[int, int],
) -> Graph:
    """The graph in which whatever read a replaced node reads its replacement."""
    return substitute_checkably(nodes, origins, sinks, replaced)[0]


def substitute_checkably(
    nodes: Sequence[Node],
    origins: Sequence[Origin | None],
    sinks: Mapping[Pin, int],
    replaced: Mapping[int, int],
    kept: Collection[int] = (),
) -> tuple[Graph, Rebuilt]:
    """As `substitute`, with a record of where each node went. Raises LoopError.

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
            raise LoopError(list(path)[list(path).index(at) :])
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
