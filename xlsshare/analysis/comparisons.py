"""What a solver can tell about comparisons of one value: `a < b` and `b < a` never both hold."""

from functools import cached_property, lru_cache

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import COMPARISONS, Op
from xlsshare.ir.wiring import bases_of
from xlsshare.solvers import decide
from xlsshare.solvers.bdd import TRUE, Bdd

# These keep the number of solver calls linear in the size of the graph.
_MAX_PER_CONDITION = 3  # comparisons of one condition that are looked at
_MAX_RELATED = 8  # comparisons that each is held against
_BUDGET = 2000  # the solver's steps, for one pair


class ComparisonFacts:
    """Finds the pairs of results that two comparisons of the same values can never have."""

    def __init__(self, graph: Graph, conditions: Conditions) -> None:
        self._graph, self._conditions = graph, conditions
        self._about: dict[int, Bdd] = {}

    def applied(self, function: Bdd) -> Bdd:
        """AND a condition with what is known of its comparisons, such as `!(a < b && b < a)`."""
        bdd = self._conditions.bdd
        compared = [node_of(atom) for atom in sorted(bdd.support(function))]
        comparisons = [at for at in compared if self._graph.nodes[at].op in COMPARISONS]
        for at in comparisons[:_MAX_PER_CONDITION]:
            if at not in self._about:
                self._about[at] = self._relate(at)
            function = bdd.and_(function, self._about[at])
        return function

    def _values_read(self, at: int) -> frozenset[int]:
        """Give the values that a comparison reads."""
        nodes = self._graph.nodes
        return frozenset(base for arg in nodes[at].args for base in bases_of(nodes, arg))

    @cached_property
    def _by_values_read(self) -> dict[frozenset[int], list[int]]:
        """The comparisons that are atoms, grouped by the values that they read."""
        found: dict[frozenset[int], list[int]] = {}
        for at, node in enumerate(self._graph.nodes):
            if node.op in COMPARISONS and self._conditions.is_atom(at):
                found.setdefault(self._values_read(at), []).append(at)
        return found

    def _relate(self, at: int) -> Bdd:
        """Build a BDD of what always holds between a comparison and others of the same values."""
        conditions, bdd, facts = self._conditions, self._conditions.bdd, TRUE
        for other in self._by_values_read.get(self._values_read(at), ())[:_MAX_RELATED]:
            if other == at:
                continue
            pair = (at, other)
            piece, image = excerpt(self._graph.nodes, pair, pair.__contains__)
            for values in _impossible(piece, image[at], image[other]):
                both = [conditions.of(at), conditions.of(other)]
                facts = bdd.without(facts, conditions.equals(both, values))
                conditions.decoded.update(pair)
        return facts


@lru_cache(maxsize=4096)
def _impossible(piece: tuple[Node, ...], left: int, right: int) -> list[int]:
    """List the values of the two bits `{right, left}` that the solver proves impossible."""
    found, end = [], len(piece)
    for values in range(4):
        both = [Node(Op.CONCAT, 2, (left, right)), Node(Op.CONST, 2, (), values)]
        never = [Node(Op.EQ, 1, (end, end + 1)), Node(Op.NOT, 1, (end + 2,))]
        if decide([*piece, *both, *never], _BUDGET).holds:
            found.append(values)
    return found
