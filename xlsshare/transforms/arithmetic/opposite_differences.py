"""The pass that gets `b - a` from `a - b`."""

from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import bit_of
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep


class NegateDifferences(Pass):
    """Negates a difference in place of the opposite one.

    Before:  m = a < b ? b - a : a - b
    After:   d = a - b;  m = a < b ? -d : d

    It pays where the comparison then folds with the difference, as its borrow.
    """

    name = "negate-differences"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Of each pair keep the one that a comparison has the borrow of, or else the first."""
        graph, nodes = log.entity.graph, log.entity.graph.nodes
        differences = {node.args: at for at, node in enumerate(nodes) if node.op is Op.SUB}
        pairs = [(at, differences.get(args[::-1], -1)) for args, at in differences.items()]
        if not (pairs := [pair for pair in pairs if pair[0] < pair[1]]):
            return log
        orderings = (at for at, node in enumerate(nodes) if node.op in (Op.ULT, Op.SLT))
        compared = {_lowest_bits(graph, at) for at in orderings}
        negated = {one if _lowest_bits(graph, other) in compared else other for one, other in pairs}
        sweep = Sweep(log, context)
        b = sweep.b

        def offer(node: int) -> int | None:
            if sweep.old[node] not in negated:
                return None
            return b.sub(b.const(0, b.width(node)), b.sub(*reversed(b.nodes[node].args)))

        return sweep.run(offer, "it is the negative of the opposite difference")


def _lowest_bits(graph: Graph, at: int) -> tuple[Run, ...]:
    return tuple(bit_of(graph.nodes, arg, 0) for arg in graph.nodes[at].args)
