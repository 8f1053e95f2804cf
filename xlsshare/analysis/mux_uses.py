"""Where operators feed the arms of selects.

If two operators are arms of one select and come to share a unit, those two arms become one, so
the fold also saves part of a multiplexer.
"""

from typing import NamedTuple

from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import CHOICES
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import offsets, runs_of
from xlsshare.support.collect import grouped


class MuxUse(NamedTuple):
    """Some bits of an operator that are an arm of a select, or of a tree of selects."""

    root: int  # the outermost select of the tree
    arms: int  # how many arms the whole tree has
    low: int  # the bit of `root` at which these bits start
    run: Run


def find_mux_uses(graph: Graph) -> dict[int, list[MuxUse]]:
    """Find the select arms that each operator feeds. Nested selects count as one multiplexer."""
    nodes = graph.nodes
    trees: dict[int, tuple[int, int]] = {}  # for an inner select: its root, and its offset there
    arm_counts: dict[int, int] = {}
    found = []
    for at in reversed(range(len(nodes))):
        if nodes[at].op not in CHOICES:
            continue
        root, offset = trees.get(at, (at, 0))
        values = dict.fromkeys(nodes[at].choices)
        arm_counts[root] = arm_counts.get(root, 1) + len(values) - 1
        for value in values:
            for low, run in offsets(runs_of(nodes, value)):
                if run.base != CONSTANT and nodes[run.base].is_operator:
                    found.append((root, offset + low, run))
                    if run.is_plain and len(graph.readers[run.base]) == 1:
                        trees[run.base] = root, offset + low - run.start
    uses = (MuxUse(root, arm_counts[root], low, run) for root, low, run in found)
    return grouped((use.run.base, use) for use in uses)
