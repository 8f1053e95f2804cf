"""A small piece of a graph, numbered on its own, so that like pieces are equal."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from xlsshare.ir.graph import Node, Pin, node_from
from xlsshare.ir.ops import WIRING, Op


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
    pending = [~root for root in roots][::-1]  # `~at` is to visit, `at` to copy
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
