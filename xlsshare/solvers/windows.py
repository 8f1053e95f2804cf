"""Cuts out a small window around two values, in which a solver can compare them quickly."""

from collections.abc import Container, Sequence

from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import GATES, WIRING, Op


def differing_nodes(nodes: Sequence[Node], one: int, other: int, most: int) -> set[int]:
    """Collect up to `most` nodes in which the logic of two values differs, nearest first.

    Of the nodes that both values read, only wiring and gates are taken.
    """
    readers = {one: 1, other: 2}  # for each node at the window's edge; 3 if both values read it
    opened: set[int] = set()

    def is_wanted(at: int) -> bool:
        return bool(nodes[at].args) and (
            readers[at] != 3 or nodes[at].op in WIRING or nodes[at].op in GATES
        )

    while len(opened) < most and (own := list(filter(is_wanted, readers))):
        opened.add(at := max(own))
        by = readers.pop(at)
        readers |= {arg: readers.get(arg, 0) | by for arg in nodes[at].args}
    return opened


def equality_claim(
    nodes: Sequence[Node], one: int, other: int, opened: Container[int]
) -> tuple[Node, ...]:
    """Build a small circuit whose last node is 1 if two values are equal. It sees into `opened`."""
    piece, image = excerpt(nodes, (one, other), opened.__contains__)
    return *piece, Node(Op.EQ, 1, (image[one], image[other]))
