"""A small piece of a graph, numbered on its own, so that like pieces are equal."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache

from xlsshare.ir.graph import Node, Pin, node_from
from xlsshare.ir.ops import GATES, WIRING, Op


@cache
def leaf(number: int, width: int) -> Node:
    """Make a source that stands for a value from outside the excerpt."""
    return Node(Op.SOURCE, width, pin=Pin("leaf", str(number)))


def excerpt(
    nodes: Sequence[Node], roots: Iterable[int], is_open: Callable[[int], bool]
) -> tuple[tuple[Node, ...], dict[int, int]]:
    """Copy the logic behind `roots` into a small circuit, and give each copied node's new position.

    The copy stops at sources, and at operators for which `is_open` is false: those become leaves.
    """
    piece: list[Node] = []
    image: dict[int, int] = {}
    pending = [~root for root in roots][::-1]  # negative until its operands are pending too
    while pending:
        at = pending.pop()
        if at >= 0:
            op, width, args, value, _ = nodes[at]
            image[at] = len(piece)
            piece.append(node_from((op, width, tuple([image[arg] for arg in args]), value, None)))
        elif (at := ~at) not in image:
            node = nodes[at]
            if node.op in WIRING or (node.args and is_open(at)):
                pending.append(at)
                pending += [~arg for arg in reversed(node.args)]
            else:
                image[at] = len(piece)
                piece.append(leaf(len(piece), node.width))
    return tuple(piece), image


def difference(nodes: Sequence[Node], one: int, other: int, most: int) -> set[int]:
    """Collect up to `most` nodes in which the logic of two values differs, nearest first.

    Of the nodes that both values read, only wiring and gates are taken.
    """
    readers, opened = {one: 1, other: 2}, set[int]()

    def is_wanted(at: int) -> bool:
        return bool(nodes[at].args) and (
            readers[at] != 3 or nodes[at].op in WIRING or nodes[at].op in GATES
        )

    while len(opened) < most and (own := list(filter(is_wanted, readers))):
        opened.add(at := max(own))
        by = readers.pop(at)
        readers |= {arg: readers.get(arg, 0) | by for arg in nodes[at].args}
    return opened


def sameness(
    nodes: Sequence[Node], one: int, other: int, opened: Container[int]
) -> tuple[Node, ...]:
    """Build a small circuit whose last node is 1 if two values are equal. It sees into `opened`."""
    piece, image = excerpt(nodes, (one, other), opened.__contains__)
    return *piece, Node(Op.EQ, 1, (image[one], image[other]))
