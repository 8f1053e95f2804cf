"""Operators that read the same bits side by side, as `a + b` and `a[7:0] + b[7:0]` do.

Synthesis builds much of their logic once. The second costs only a share of its area. Of sums and
shifts, each doubling of their number costs as much again; of products, each further one does.
`a + b`, `a - b` and `b - a` have other carries, and share next to nothing.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import log2
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import COMPARISONS, GATES, PRODUCTS, Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import columns, runs_of

KINDS = {
    **dict.fromkeys((Op.ADD, Op.SUB, Op.ULT, Op.SLT, Op.XOR, Op.AND), "sum"),
    **dict.fromkeys((Op.UMUL, Op.SMUL), "product"),
    **dict.fromkeys((Op.SHR, Op.SRA), "shift"),
}
DISCOUNTED = tuple(dict.fromkeys(KINDS.values()))
# The form of a sum or a product says which of its two signals is inverted or subtracted.
_SUM, _DIFFERENCES = (False, False), ((False, True), (True, False))
# These ops take their result from a sum of such a form: its borrow, or an input of its carry logic.
_PARTS_OF: dict[Hashable, Sequence[Hashable]] = {
    Op.ULT: _DIFFERENCES,
    Op.XOR: (_SUM, *_DIFFERENCES),
    Op.AND: (_SUM,),
}
_PART_SHARE = 0.4  # what they then cost, as a fraction of the model's share for a whole sum


class Overlap(NamedTuple):
    """How much of an operator's area others have too. Both figures are fractions of that area."""

    node: int
    kind: str
    saved: float = 0  # if synthesis built the common logic only once
    paid: float = 0  # times the model's share, for what it builds again

    def factor(self, share: float) -> float:
        return max(0, 1 - self.saved + share * self.paid)


class _Reader(NamedTuple):
    """An operator, and some bits of a signal that it combines with those of another."""

    node: int
    bits: range
    form: Hashable  # operators of one form compute the same from these bits


def overlaps(nodes: Sequence[Node]) -> list[Overlap]:
    """Find the operators that read common bits.

    Operators that overlap are treated alike, so that the order of the nodes does not matter.
    """
    buckets: dict[Hashable, list[_Reader]] = {}
    for at, node in enumerate(nodes):
        is_other_gate = node.op in GATES and (node.width == 1 or len(node.args) > 2)
        if node.op in KINDS and not is_other_gate:
            for signals, reader in _read_together(nodes, at):
                buckets.setdefault((KINDS[node.op], signals), []).append(reader)
    found: dict[int, Overlap] = {}
    for readers in (each for each in buckets.values() if len(each) > 1):
        alike = Counter((form, bit) for _, bits, form in readers for bit in bits)
        for at, bits, form in readers:
            kind, weight = KINDS[nodes[at].op], _weight_of_a_bit(nodes, nodes[at])
            _, _, saved, paid = found.get(at) or Overlap(at, kind)
            for bit in bits:
                count = alike[form, bit]
                own_saved, own_paid = 1 - 1 / count, log2(count) / count
                if form in _PARTS_OF:
                    if any(alike[each, bit] for each in _PARTS_OF[form]):
                        own_saved, own_paid = 1, 1
                    own_paid *= _PART_SHARE
                saved, paid = saved + weight * own_saved, paid + weight * own_paid
            found[at] = Overlap(at, kind, saved, saved if kind == "product" else paid)
    return list(found.values())


def _read_together(nodes: Sequence[Node], at: int) -> Iterator[tuple[Hashable, _Reader]]:
    """Yield the pairs of signals that an operator combines, each with the bits of the first."""
    op, operands = nodes[at].op, [runs_of(nodes, arg) for arg in nodes[at].args[:2]]
    x, y = operands[0][0], operands[1][0]
    if KINDS[op] == "shift":  # only equal amounts make equal stages
        if x.base != CONSTANT and x.step == 1:
            amount = y.base, y.bits if y.base != CONSTANT else 0
            yield (x.base, amount), _Reader(at, range(x.start, x.start + x.width), None)
        return
    pairs = [(x, y)] if op in PRODUCTS else [column for _, _, column in columns(operands)]
    for first, second in pairs:
        if not first or not second or CONSTANT in (first.base, second.base):
            continue
        pair = first, second.invert() if op is Op.SUB else second
        x, y = sorted(pair, key=lambda run: (-run.step, run))  # a sign that is extended comes last
        if x.step == 1 and y.step >= 0:
            bits = range(x.start, x.start + max(x.width, y.width))
            form: Hashable = x.inverted, y.inverted
            if op in COMPARISONS:
                form = Op.ULT
            elif op is Op.XOR or (op is Op.AND and form == _SUM):
                form = op
            elif op is Op.AND:
                continue
            yield (x.base, y.base, y.step, x.start * y.step - y.start), _Reader(at, bits, form)


def _weight_of_a_bit(nodes: Sequence[Node], node: Node) -> float:
    """Say what part of an operator's area one bit of its operands stands for.

    Products have only their low half in common, where signs do not matter. A model's share is for
    a whole product, so the weight is doubled for one that has no high half.
    """
    widths = [nodes[arg].width for arg in node.args[:2]]
    if node.op in PRODUCTS:
        return min(2, max(1, sum(widths) / node.width)) / max(widths)
    return 1 / widths[0]
