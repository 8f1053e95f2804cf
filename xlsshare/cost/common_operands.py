"""Operators that read the same bits side by side, as `a + b` and `a - b` do.

Synthesis builds much of their logic once. The second costs only a share of its area. Of sums and
shifts, each doubling of their number costs as much again; of products, each further one does.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import log2
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import COMPARISONS, PRODUCTS, Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import columns, runs_of

KINDS = {
    **dict.fromkeys((Op.ADD, Op.SUB, Op.ULT, Op.SLT), "sum"),
    **dict.fromkeys((Op.UMUL, Op.SMUL), "product"),
    **dict.fromkeys((Op.SHR, Op.SRA), "shift"),
}
DISCOUNTED = tuple(dict.fromkeys(KINDS.values()))


class Overlap(NamedTuple):
    """How much of an operator's area others have too. Both figures are fractions of that area."""

    node: int
    kind: str
    saved: float  # if synthesis built the common logic only once
    paid: float  # times the model's share, for what it builds again

    def factor(self, share: float) -> float:
        return max(0, 1 - self.saved + share * self.paid)


def overlaps(nodes: Sequence[Node]) -> list[Overlap]:
    """Find the operators that read common bits.

    Operators that overlap are treated alike, so that the order of the nodes does not matter.
    """
    buckets: dict[Hashable, list[tuple[int, range]]] = {}
    for at, node in enumerate(nodes):
        if node.op in KINDS:
            for sources, bits in _read_together(nodes, node):
                key = KINDS[node.op], node.op in COMPARISONS, sources
                buckets.setdefault(key, []).append((at, bits))
    found: dict[int, Overlap] = {}
    for entries in (entries for entries in buckets.values() if len(entries) > 1):
        readers = Counter(bit for _, bits in entries for bit in bits)
        for at, bits in entries:
            weight = _weight_of_a_bit(nodes, nodes[at])
            _, kind, saved, paid = found.get(at) or Overlap(at, KINDS[nodes[at].op], 0, 0)
            saved += weight * sum(1 - 1 / readers[bit] for bit in bits)
            paid += weight * sum(log2(readers[bit]) / readers[bit] for bit in bits)
            found[at] = Overlap(at, kind, saved, saved if kind == "product" else paid)
    return list(found.values())


def _read_together(nodes: Sequence[Node], node: Node) -> Iterator[tuple[Hashable, range]]:
    """Yield the pairs of signals that an operator combines, each with the bits of the first."""
    operands = [runs_of(nodes, arg) for arg in node.args[:2]]
    x, y = operands[0][0], operands[1][0]
    if KINDS[node.op] == "shift":  # only equal amounts make equal stages
        if x.base != CONSTANT and x.step == 1:
            amount = y.base, y.bits if y.base != CONSTANT else 0
            yield (x.base, amount), range(x.start, x.start + x.width)
        return
    pairs = [(x, y)] if node.op in PRODUCTS else [column for _, _, column in columns(operands)]
    for x, y in (sorted(filter(None, pair)) for pair in pairs):
        if x.base != CONSTANT and x.step == y.step == 1:
            bits = range(x.start, x.start + max(x.width, y.width))
            inverted = node.op in PRODUCTS and (x.inverted, y.inverted)  # a sum shares even so
            yield (x.base, y.base, x.start - y.start, inverted), bits


def _weight_of_a_bit(nodes: Sequence[Node], node: Node) -> float:
    """Say what part of an operator's area one bit of its operands stands for.

    Products have only their low half in common, where signs do not matter. A model's share is for
    a whole product, so the weight is doubled for one that has no high half.
    """
    widths = [nodes[arg].width for arg in node.args[:2]]
    if node.op in PRODUCTS:
        return min(2, max(1, sum(widths) / node.width)) / max(widths)
    return 1 / widths[0]
