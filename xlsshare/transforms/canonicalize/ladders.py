"""The pass that cuts a long if-else ladder into pages: groups of at most 64 arms."""

from collections.abc import Iterator

from xlsshare.ir.builder import WIDEST_CHOICE, Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import Op
from xlsshare.proof.transformations import Rewrite
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite


class PageLadders(Pass):
    """Cuts a long chain of selects into pages, as `Builder` does a select with many arms.

    The condition of an arm then names its page and its place there, and not every earlier test.

    Before:  y = t0 ? v0 : t1 ? v1 : ... : t99 ? v99 : d
    After:   y = (t0 | ... | t63) ? (t0 ? v0 : ... v63) : (t64 | ... | t99) ? (t64 ? ... v99) : d
    """

    name = "page-ladders"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        while transformation := _split_into_pages(log.entity, context):  # pages may be a chain too
            log = log.then(transformation)
        return log


def _split_into_pages(entity: Entity, context: PassContext) -> Rewrite | None:
    """Rewrite each ladder of too many tests as a choice among pages. None if there is none."""
    graph, pages = entity.graph, dict[int, int]()  # by its first select, how many a page has
    for chain in _chains(graph):
        if sum(len(graph.nodes[at].tests) for at in chain) > WIDEST_CHOICE:
            page: list[int] = []
            for at in chain:
                if sum(len(graph.nodes[each].tests) for each in (*page, at)) > WIDEST_CHOICE:
                    page = []
                page.append(at)
                pages[page[0]] = len(page)
    if all(length == 1 for length in pages.values()):
        return None
    b, protected = Builder.resume(graph.nodes, graph.origins), context.protected_nodes(entity)

    def as_a_page(old: int, node: int) -> int | None:
        """Join the selects of the page that starts here: `any test ? the page : the rest`."""
        if pages.get(old, 1) == 1 or old in protected:
            return None
        arms: list[tuple[int, int]] = []
        for _ in range(pages[old]):
            if b.nodes[node].op is Op.SELECT:
                arms += b.look(node).arms
                node = b.nodes[node].args[-1]
        return b.mux(b.or_(*(test for test, _ in arms)), b.select(arms, arms[-1][1]), node)

    return rewrite(graph, b, as_a_page)


def _chains(graph: Graph) -> Iterator[list[int]]:
    """List the if-else ladders: chains of selects, each read only as the last one's default."""
    below, sinks = {}, set(graph.sinks.values())
    for at, node in enumerate(graph.nodes):
        if node.op is Op.SELECT and graph.nodes[rest := node.args[-1]].op is Op.SELECT:
            is_private = graph.users[rest] == [at] and node.args.count(rest) == 1
            if is_private and rest not in sinks:
                below[at] = rest
    for head in sorted(below.keys() - below.values()):
        chain = [head]
        while chain[-1] in below:
            chain.append(below[chain[-1]])
        yield chain
