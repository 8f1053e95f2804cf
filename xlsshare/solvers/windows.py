"""Cuts out a small window around two values, in which a solver can compare them quickly."""

from collections.abc import Callable, Container, Sequence
from heapq import heappop, heappush

from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import GATES, WIRING, Op

_BOTH = 3


def is_a_gate(node: Node) -> bool:
    return node.op in GATES


def differing_nodes(
    nodes: Sequence[Node],
    one: int,
    other: int,
    most: int,
    is_wanted: Callable[[Node], bool] = is_a_gate,
) -> set[int]:
    """Choose up to `most` nodes to open for comparing two values, those nearest to them first.

    A node that both values read can stay a free input. It is opened only if it is wiring, or if
    `is_wanted` accepts it.
    """
    readers = {one: 1, other: 2}  # a bit for each of the two values that reads a node
    edge, opened = sorted([-one, -other]), set[int]()  # a heap, negated to give the latest first
    while edge and len(opened) < most:
        node = nodes[at := -heappop(edge)]
        if node.args and (readers[at] != _BOTH or node.op in WIRING or is_wanted(node)):
            opened.add(at)
            for arg in node.args:
                if arg not in readers:
                    heappush(edge, -arg)
                readers[arg] = readers.get(arg, 0) | readers[at]
    return opened


def equality_claim(
    nodes: Sequence[Node], one: int, other: int, opened: Container[int]
) -> tuple[Node, ...]:
    """Build a small circuit whose last node is 1 if two values are equal. It sees into `opened`."""
    piece, image = excerpt(nodes, (one, other), opened.__contains__)
    return *piece, Node(Op.EQ, 1, (image[one], image[other]))
