"""The pass that gets a quotient by a constant from one by a smaller constant."""

from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.ops import Op, mask
from xlsshare.proof.transformations import Identity
from xlsshare.support.collect import grouped
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter


class ChainDivisions(Pass):
    """Divides a quotient that is there anyway, in place of the wider dividend.

    Before:  tens = x / 10;  hundreds = x / 100
    After:   tens = x / 10;  hundreds = tens / 10
    """

    name = "chain-divisions"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer each unsigned division on the quotient by the largest factor of its divisor."""
        nodes = log.entity.graph.nodes
        divisions = [
            (node.args[0], (nodes[node.args[1]].value, at))
            for at, node in enumerate(nodes)
            if node.op is Op.UDIVMOD and nodes[node.args[1]].op is Op.CONST
        ]
        if len(divisions) < 2:
            return log
        changes, demand = Substituter(log, context), demanded_bits(log.entity.graph)
        for alike in map(sorted, grouped(divisions).values()):
            for number, (divisor, at) in enumerate(alike):
                firsts = [first for d, first in alike[:number] if d > 1 and divisor % d == 0]
                if firsts and changes.may_change(at):
                    new = _on_the_quotient(changes, at, firsts[-1], demand[at])
                    changes.offer({at: Identity(new, frozenset([at, firsts[-1]]))})
        return changes.applied("it divides the quotient by a factor of its divisor")


def _on_the_quotient(changes: Substituter, at: int, first: int, demand: int) -> int:
    """Build `x / (d * e)` as `(x / d) / e`, and its remainder if `demand` has a bit of that."""
    b, (dividend, whole), factor = (
        changes.b,
        changes.b.nodes[at].args,
        changes.b.nodes[first].args[1],
    )
    b.origin, width, d = changes.graph.origins[at], b.width(dividend), b.nodes[factor].value
    e = b.nodes[whole].value // d
    size = max((mask(b.significant(dividend)) // d).bit_length(), e.bit_length())
    quotient, rest = b.divide(b.slice(first, 0, size), b.const(e, size))
    if demand <= mask(width):
        return changes.with_low_bits(at, b.resize(quotient, width))
    bits = (d * e - 1).bit_length()
    times = b.make(Op.UMUL, bits, (b.slice(rest, 0, (e - 1).bit_length()), factor))
    remainder = b.add(times, b.resize(b.slice(first, width, (d - 1).bit_length()), bits))
    return b.concat(b.resize(quotient, width), b.resize(remainder, width))
