"""The obligations of a rewrite transformation: each value is replaced only by an equal one."""

from collections.abc import Callable, Container, Iterator, Sequence

from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.proof.kernel.copies import CopyChecker, require_result
from xlsshare.proof.kernel.obligations import PROVED, Kind, Obligation, Weaken, circuit_of, require
from xlsshare.proof.transformations import Rewrite
from xlsshare.solvers.truth_tables import TruthTables


def rewrite_obligations(
    graph: Graph, rewrite: Rewrite, weaken: Weaken | None
) -> Iterator[Obligation]:
    """List what must hold of a rewrite.

    The proof is by induction along the graph: `image[node]` has the value that `node` had.
    """
    named = (*rewrite.copies.values(), *(identity.new for identity in rewrite.identities.values()))
    require(all(0 <= at < len(rewrite.workspace) for at in named), "names a node that it lacks")
    copies, image = CopyChecker(rewrite.workspace), dict[int, int]()
    nodes = copies.nodes
    for at, node in enumerate(graph.nodes):
        if not image.keys().isdisjoint(node.args):
            require(at in rewrite.copies, "leaves a node on its old operands")
            image[at] = rewrite.copies[at]
            meant = node._replace(args=tuple(image.get(arg, arg) for arg in node.args))
            yield from copies.obligations(meant, image[at], at)
        if at in rewrite.identities:
            old, (new, opened) = image.get(at, at), rewrite.identities[at]
            require(nodes[old].width == nodes[new].width, "swaps values of unlike widths")
            image[at] = new
            nodes.append(Node(Op.EQ, 1, (old, new)))
            same = len(nodes) - 1
            is_open = (opened | {same}).__contains__
            circuit: tuple[Node, ...] = PROVED
            if not _proved_by_tables(nodes, same, is_open, rewrite.control):
                circuit = circuit_of(nodes, same, is_open, rewrite.control, weaken)
            yield Obligation(Kind.IDENTITY, circuit, at)
    sinks = {pin: image.get(at, at) for pin, at in graph.sinks.items()}
    require_result(rewrite.workspace, sinks, rewrite.after)


def _proved_by_tables(
    nodes: Sequence[Node], same: int, is_open: Callable[[int], bool], control: Container[int]
) -> bool:
    """Say whether truth tables prove that a select equals its replacement."""
    if nodes[nodes[same].args[0]].op not in CHOICES:
        return False
    return TruthTables(nodes, lambda at: is_open(at) or at in control).prove(same)
