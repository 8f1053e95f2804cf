"""Operators that read the same bits side by side, as `a + b` and `a - b` do.

Synthesis builds much of their logic once, so each one after the first costs only a share.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import runs_of

KINDS = {
    **dict.fromkeys((Op.ADD, Op.SUB, Op.ULT, Op.SLT), "sum"),
    **dict.fromkeys((Op.UMUL, Op.SMUL), "product"),
    **dict.fromkeys((Op.SHR, Op.SRA), "shift"),
}
DISCOUNTED = tuple(dict.fromkeys(KINDS.values()))


def discounts(nodes: Sequence[Node], shares: Mapping[str, float]) -> Iterator[tuple[int, float]]:
    """Find the operators that read common bits, and give the factor on the area of each.

    Operators that overlap are treated alike, so that the order of the nodes does not matter.
    """
    # By the operands' sources: each operator, the bits that it reads of them, and its width.
    buckets: dict[tuple[str, int, int, int], list[tuple[int, range, int]]] = {}
    for at, node in enumerate(nodes):
        if (kind := KINDS.get(node.op)) == "shift":  # only equal amounts make equal stages
            data, amount = (runs_of(nodes, arg)[0] for arg in node.args)
            key = kind, data.base, amount.base, amount.bits if amount.base != CONSTANT else 0
            if data.base != CONSTANT and data.step == 1:
                entry = at, range(data.start, data.start + data.width), nodes[node.args[0]].width
                buckets.setdefault(key, []).append(entry)
        elif kind:
            x, y = sorted(runs_of(nodes, arg)[0] for arg in node.args[:2])
            if x.base != CONSTANT and x.step == y.step == 1:
                whole = max(nodes[arg].width for arg in node.args)
                span = min(x.width, y.width) if kind == "sum" else max(x.width, y.width)
                entry = at, range(x.start, x.start + span), whole
                buckets.setdefault((kind, x.base, y.base, x.start - y.start), []).append(entry)
    for (kind, *_), entries in buckets.items():
        if len(entries) > 1:
            readers = Counter(bit for _, bits, _ in entries for bit in bits)
            for at, bits, whole in entries:
                shared_bits = sum(1 - 1 / readers[bit] for bit in bits)
                yield at, 1 - (1 - shares[kind]) * shared_bits / whole
