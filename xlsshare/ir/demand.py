"""Demanded bits: which bits of each node some sink can depend on."""

from collections.abc import Collection, Sequence

from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import CHOICES, GATES, PRODUCTS, Op, mask, reverse_bits

BITWISE = GATES | CHOICES | {Op.TWO_STATE}
CARRYING = PRODUCTS | {Op.ADD, Op.SUB, Op.SHL}  # a bit depends on no higher bit of the data


def demanded_bits(graph: Graph, whole: Collection[int] = ()) -> list[int]:
    """An operator is taken to be built from its lowest demanded bit to its highest.

    The operators in `whole` are taken to be built whole.
    """
    nodes, demand = graph.nodes, [0] * len(graph.nodes)
    for at in (*graph.sinks.values(), *whole):
        demand[at] = mask(nodes[at].width)
    for at in reversed(range(len(nodes))):
        node = nodes[at]
        if node.width == 1 and node.op in GATES:  # most nodes are of this kind
            for arg in node.args:
                demand[arg] |= demand[at]
        elif demand[at] and node.args:
            for arg, wanted in zip(node.args, _passed(nodes, node, demand[at]), strict=True):
                demand[arg] |= wanted & mask(nodes[arg].width)
    return demand


def _passed(nodes: Sequence[Node], node: Node, wanted: int) -> list[int]:
    """What each operand must supply; -1 is all of it."""
    op, count = node.op, len(node.args)
    below = mask(wanted.bit_length())
    span = below & -(wanted & -wanted)
    match op:
        case Op.SLICE:
            return [wanted << node.value]
        case Op.CONCAT:
            parts = []
            for arg in node.args:
                parts.append(wanted & mask(nodes[arg].width))
                wanted >>= nodes[arg].width
            return parts
        case Op.REVERSE:
            return [reverse_bits(wanted, node.width)]
        case Op.NOT:
            return [wanted]
        case Op.SELECT:
            return [-1, span] * (count // 2) + [span]
        case Op.INDEX:
            return [-1] + [span] * (count - 1)
        case Op.SHL:
            return [below, -1]
    return [span if op in BITWISE else below if op in CARRYING else -1] * count
