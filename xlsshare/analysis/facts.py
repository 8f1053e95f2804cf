"""What a solver can tell about comparisons of one value: `a < b` and `b < a` never both hold."""

from functools import cached_property, lru_cache
from itertools import product

from xlsshare.analysis.bdd import TRUE
from xlsshare.analysis.conditions import Conditions, node_of
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import COMPARISONS, Op
from xlsshare.ir.smt import prove
from xlsshare.ir.wiring import bases_of

_RELATED = 8  # comparisons that one is held against
_BUDGET = 2000


class Facts:
    def __init__(self, graph: Graph, conditions: Conditions) -> None:
        self._graph, self._conditions = graph, conditions
        self._about: dict[int, int] = {}

    def applied(self, function: int) -> int:
        """The same function, less the values that its atoms can never have."""
        bdd = self._conditions.bdd
        compared = [node_of(atom) for atom in sorted(bdd.support(function))]
        for at in [at for at in compared if self._graph.nodes[at].op in COMPARISONS][:3]:
            if at not in self._about:
                self._about[at] = self._relate(at)
            function = bdd.and_(function, self._about[at])
        return function

    def _subject(self, at: int) -> frozenset[int]:
        nodes = self._graph.nodes
        return frozenset(base for arg in nodes[at].args for base in bases_of(nodes, arg))

    @cached_property
    def _by_subject(self) -> dict[frozenset[int], list[int]]:
        found: dict[frozenset[int], list[int]] = {}
        for at, node in enumerate(self._graph.nodes):
            if node.op in COMPARISONS and self._conditions.is_atom(at):
                found.setdefault(self._subject(at), []).append(at)
        return found

    def _relate(self, at: int) -> int:
        conditions, bdd, facts = self._conditions, self._conditions.bdd, TRUE
        for other in self._by_subject.get(self._subject(at), ())[:_RELATED]:
            pair = (at, other)
            piece, image = excerpt(self._graph.nodes, pair, pair.__contains__)
            for values in _impossible(piece, image[at], image[other]) if other != at else ():
                mine, theirs = (
                    bdd.xor(conditions.of(x), 1 - v) for x, v in zip(pair, values, strict=True)
                )
                facts = bdd.without(facts, bdd.and_(mine, theirs))
                conditions.decoded.update(pair)
        return facts


@lru_cache(maxsize=4096)
def _impossible(piece: tuple[Node, ...], left: int, right: int) -> list[tuple[int, int]]:
    found, end = [], len(piece)
    for a, b in product((0, 1), repeat=2):
        both = [Node(Op.CONCAT, 2, (left, right)), Node(Op.CONST, 2, (), a | b << 1)]
        never = [Node(Op.EQ, 1, (end, end + 1)), Node(Op.NOT, 1, (end + 2,))]
        if prove([*piece, *both, *never], _BUDGET).holds:
            found.append((a, b))
    return found
