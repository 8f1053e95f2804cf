"""The pass that cuts a long if-else ladder into pages."""

from xlsshare.ir.builder import WIDEST_CHOICE, Builder
from xlsshare.ir.ops import Op
from xlsshare.ir.rewrite import rewrite
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog


class PageLadders(Pass):
    """Makes a long chain of selects one select, which `Builder` lays out as a tree of pages.

    The condition of an arm then names its page and its place there, and not every earlier test.

    Before:  y = t0 ? v0 : t1 ? v1 : ... : t99 ? v99 : d
    After:   y = (t0 | ... | t63) ? (t0 ? v0 : ... v63) : (t64 | ... | t99) ? (t64 ? ... v99) : d
    """

    name = "page-ladders"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        graph = log.entity.graph
        below: dict[int, int] = {}  # for a select, the one that is its default and nothing else
        lengths: dict[int, int] = {}
        sinks = set(graph.sinks.values())
        for at, node in enumerate(graph.nodes):
            if node.op is Op.SELECT:
                rest = node.args[-1]
                is_private = rest in lengths and graph.users[rest] == [at] and rest not in sinks
                if is_private and node.args.count(rest) == 1:
                    below[at] = rest
                lengths[at] = len(node.tests) + (lengths[rest] if at in below else 0)
        heads = {at for at in below.keys() - below.values() if lengths[at] > WIDEST_CHOICE}
        if not heads:
            return log
        heads -= context.protected_nodes(log.entity)
        b = Builder.resume(graph.nodes, graph.origins)

        def as_one_select(old: int, node: int) -> int | None:
            if old not in heads:
                return None
            arms = []
            while b.nodes[node].op is Op.SELECT and len(arms) < lengths[old]:
                arms += b.look(node).arms
                node = b.nodes[node].args[-1]
            return b.select(arms, node)

        step = rewrite(graph, b, as_one_select)
        return log.then(step) if step else log
