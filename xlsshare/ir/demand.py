"""Demanded bits: which bits of each node some sink can depend on."""

from collections.abc import Collection, Sequence

from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import CHOICES, GATES, PRODUCTS, Op, mask, reverse_bits

BITWISE = GATES | CHOICES | {Op.TWO_STATE}
CARRYING = PRODUCTS | {Op.ADD, Op.SUB, Op.SHL}  # a bit depends on no higher bit of the data
_READS_ALL = frozenset(Op) - PRODUCTS - {Op.SLICE}  # if all of the result is demanded


def demanded_bits(graph: Graph, whole: Collection[int] = ()) -> list[int]:
    """Give, for each node, a mask of the bits that some sink can depend on.

    An operator counts as built from its lowest demanded bit to its highest, or in full if it is in
    `whole`.
    """
    nodes, demand = graph.nodes, [0] * len(graph.nodes)
    every_bit = [mask(node.width) for node in nodes]
    for at in (*graph.sinks.values(), *whole):
        demand[at] = every_bit[at]
    for at in reversed(range(len(nodes))):
        node, wanted = nodes[at], demand[at]
        if wanted == every_bit[at] and node.op in _READS_ALL:  # as most nodes are
            for arg in node.args:
                demand[arg] = every_bit[arg]
        elif wanted and node.args:
            for arg, passed in zip(
                node.args, _demand_on_operands(nodes, node, wanted), strict=True
            ):
                demand[arg] |= passed & every_bit[arg]
    return demand


def _demand_on_operands(nodes: Sequence[Node], node: Node, wanted: int) -> list[int]:
    """Give the mask of bits that each operand must supply for the `wanted` bits. -1 is all."""
    op, count = node.op, len(node.args)
    if op is Op.SLICE:
        return [wanted << node.value]
    below = mask(wanted.bit_length())  # from bit 0 to the highest wanted bit
    span = below & -(wanted & -wanted)  # from the lowest wanted bit to the highest
    match op:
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
