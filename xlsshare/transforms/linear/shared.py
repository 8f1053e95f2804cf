"""What the passes for sums and for XORs have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.wiring import bases_of
from xlsshare.support.collect import linked_by_keys
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.linear.search import AdderGraph, Matrix, adder_graph
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter

_SLACKS = (
    2,
    1,
    0,
)  # adders in series beyond the fewest possible; each is tried if the last is slow


class LinearPass(Pass):
    """Rebuilds each network of linear operators on a graph that the search finds."""

    remark: str

    @abstractmethod
    def is_linear(self, nodes: Sequence[Node], at: int) -> bool:
        """Say whether a node can be part of a network."""

    @abstractmethod
    def may_gain(self, graph: Graph, network: list[int]) -> bool:
        """Say, at a glance, whether a network is worth a search."""

    @abstractmethod
    def offer(self, changes: Substituter, networks: list[list[int]], search: "Searcher") -> None:
        """Build the networks anew, and offer the replacements."""

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Make the replacements that pay, on the deepest graphs that are not too slow."""
        graph = log.entity.graph
        linear = [at for at in range(len(graph.nodes)) if self.is_linear(graph.nodes, at)]
        movable = filter(Substituter(log, context).may_change, linear) if linear else ()
        networks = [each for each in _connected(graph, movable) if self.may_gain(graph, each)]
        for slack in _SLACKS if networks else ():
            changes = Substituter(log, context)
            with context.timer("terms"):
                self.offer(changes, networks, Searcher(context, slack))
            changed = changes.applied(self.remark)
            if not changes.was_too_slow:
                return changed
        return log


class Searcher:
    """Finds the graph for a matrix, once for all candidates."""

    def __init__(self, context: PassContext, slack: int) -> None:
        self._memo, self._settings = context.memo, (slack, context.effort.adder_tries)

    def graph_for(self, matrix: Matrix) -> AdderGraph:
        question = matrix, *self._settings
        if question not in self._memo:
            self._memo[question] = adder_graph(*question)
        found: AdderGraph = self._memo[question]
        return found


def _connected(graph: Graph, operators: Iterable[int]) -> list[list[int]]:
    """Group the operators that read each other or a common value."""
    nodes = graph.nodes
    reads = ((at, [k for x in nodes[at].args for k in bases_of(nodes, x)]) for at in operators)
    return linked_by_keys((at, [at, *bases]) for at, bases in reads)
