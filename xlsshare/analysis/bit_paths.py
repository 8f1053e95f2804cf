"""Finds which bits of some sources each bit of a sink waits for within a cycle.

Wiring, gates and the arms of selects keep bits apart. Any other operator joins them all.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import CHOICES, GATES, WIRING, Op
from xlsshare.ir.paths import components, dependencies
from xlsshare.ir.wiring import runs_of

Masks = list[int]  # for each bit of a value, the bits of the sources that it waits for


def bits_behind(entity: Entity, first_bits: Mapping[Pin, int]) -> dict[Pin, Masks]:
    """Give, for each bit of each sink, a mask of the source bits on which it depends in a cycle.

    Only the sources in `first_bits` count, which says at which bit of a mask each starts. A sink
    that depends on none is left out.
    """
    graph, before = entity.graph, dependencies(entity)
    found: dict[int, Masks] = {}
    for pin, first in first_bits.items():
        at = graph.sources[pin]
        found[at] = [1 << first + bit for bit in range(graph.nodes[at].width)]
    for part in components(before):
        waits = [arg for at in part for arg in before[at] if arg in found]
        if not waits:
            continue
        for at in part:
            node = graph.nodes[at] if at < len(graph.nodes) else None
            if node is None or node.pin or len(part) > 1:  # through a memory or a latch
                found[at] = [_joined(found, waits)] * (node.width if node else 1)
            else:
                found[at] = _through(graph.nodes, at, found)
    return {pin: found[at] for pin, at in graph.sinks.items() if at in found}


def _through(nodes: Sequence[Node], at: int, found: Mapping[int, Masks]) -> Masks:
    """Give the masks of a node from those of its operands."""
    node = nodes[at]
    if node.op in WIRING:
        return [
            found[run.base][run.start + bit * run.step] if run.base in found else 0
            for run in runs_of(nodes, at)
            for bit in range(run.width)
        ]
    if node.op in CHOICES:
        whole, apart = node.tests, node.choices
    elif node.op in GATES or node.op is Op.TWO_STATE:
        whole, apart = (), node.args
    else:
        whole, apart = node.args, ()
    masks = [_joined(found, whole)] * node.width
    for arg in (arg for arg in apart if arg in found):
        masks = list(map(or_, masks, found[arg]))
    return masks


def _joined(found: Mapping[int, Masks], values: Iterable[int]) -> int:
    return reduce(or_, (mask for at in values for mask in found.get(at, ())), 0)
