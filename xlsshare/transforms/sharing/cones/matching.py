"""Matches the operators of two sides in pairs, growing outwards from seeds."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.graph import shape_of
from xlsshare.ir.ops import commuting
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import columns, runs_of

_NEIGHBOURHOOD_DEPTH = 3  # levels of operands, and of readers, that a signature takes in
_MAX_SEED_PAIRS = 16  # a signature that more pairs have in common tells them too little apart
_MAX_COMMUTING_OPERANDS = 8  # of one gate, that are tried against each other
_MAX_PATH_NODES = 20_000  # a path that is missed can only let a loop be proposed, and then dropped
_VOTE_WEIGHT = 3  # a matched neighbour counts as much as three equal signatures

Pair = tuple[int, int]


def signatures(analyses: Analyses, cluster: Sequence[int]) -> dict[int, list[int]]:
    """For each operator, a hash of its shape, and then of ever more of what it reads and feeds.

    This is colour refinement (Weisfeiler and Leman), once in each direction.
    """
    graph, hashes = analyses.graph, {}
    for at in cluster:
        op, width, operands, _ = shape_of(graph.nodes, graph.nodes[at])
        hashes[at] = [hash((op.value, width, operands))]
    for neighbours in (graph.drivers, graph.readers):
        colours = {at: hashes[at][0] for at in cluster}
        for _ in range(_NEIGHBOURHOOD_DEPTH):
            colours = {
                at: hash((colours[at], *sorted(colours.get(other, 0) for other in neighbours[at])))
                for at in cluster
            }
            for at in cluster:
                hashes[at].append(colours[at])
    return hashes


def differing_runs(analyses: Analyses, one: int, other: int) -> Iterator[tuple[Run, Run]]:
    """The bits in which two values differ, and so would need a multiplexer, column by column."""
    if one == other:
        return
    nodes = analyses.graph.nodes
    for _, _, (left, right) in columns([runs_of(nodes, one), runs_of(nodes, other)]):
        if left and right and left != right:
            yield left, right


class Matching:
    """Takes candidate pairs best first. Each pair that is matched votes for its neighbours.

    Signatures only rank the candidates. A pair is matched if its shapes agree, and if merging it
    would close no loop.
    """

    def __init__(
        self,
        analyses: Analyses,
        left: Collection[int],
        right: Collection[int],
        hashes: dict[int, list[int]],
    ) -> None:
        self.pairs: dict[int, int] = {}  # from the left side to the right
        self._analyses, self._hashes = analyses, hashes
        self._unmatched_left, self._unmatched_right = set(left), set(right)
        self._votes: Counter[Pair] = Counter()
        self._queue: list[tuple[int, float, Pair]] = []
        self._bit = {at: 1 << number for number, at in enumerate((*left, *right))}
        self._upstream = self._find_upstream()
        self._enqueue(self._seeds(), votes=0)
        while self._queue:
            _, _, pair = heapq.heappop(self._queue)
            if self._can_match(*pair):
                self._match(*pair)

    def _find_upstream(self) -> dict[int, int]:
        """For each operator, those of both sides that it depends on, as a set of `_bit`s."""
        estimate, upstream = self._analyses.estimate, dict[int, int]()
        for at in estimate.between(self._bit, self._bit, _MAX_PATH_NODES):
            upstream[at] = 0
            for earlier in estimate.before[at]:
                upstream[at] |= upstream.get(earlier, 0) | self._bit.get(earlier, 0)
        return {at: upstream[at] for at in self._bit}

    def _seeds(self) -> Iterator[Pair]:
        """Pairs that are arms of one select, or that have a signature which few others have."""
        buckets: dict[object, tuple[list[int], list[int]]] = {}
        for at in self._bit:
            arms = ((use.root, use.low) for use in self._analyses.mux_uses.get(at, ()))
            for key in (*self._hashes[at], *arms):
                lefts, rights = buckets.setdefault(key, ([], []))
                (rights if at in self._unmatched_right else lefts).append(at)
        for lefts, rights in buckets.values():
            if len(lefts) * len(rights) <= _MAX_SEED_PAIRS:
                yield from product(lefts, rights)

    def _enqueue(self, pairs: Iterable[Pair], votes: int) -> None:
        """Offer pairs, scored by their votes, equal signatures and common operands."""
        nodes, hashes = self._analyses.graph.nodes, self._hashes
        for pair in dict.fromkeys(pairs):
            left, right = pair
            if self._are_unmatched(left, right) and hashes[left][0] == hashes[right][0]:
                self._votes[pair] += votes
                equal = sum(x == y for x, y in zip(hashes[left], hashes[right], strict=True))
                common = len(set(nodes[left].args) & set(nodes[right].args))
                score = _VOTE_WEIGHT * self._votes[pair] + equal + common
                area = self._analyses.estimate.costs[left].area
                heapq.heappush(self._queue, (-score, -area, pair))

    def _are_unmatched(self, left: int, right: int) -> bool:
        return left in self._unmatched_left and right in self._unmatched_right

    def _can_match(self, left: int, right: int) -> bool:
        nodes, both = self._analyses.graph.nodes, self._bit[left] | self._bit[right]
        closes_loop = (self._upstream[left] | self._upstream[right]) & both
        if closes_loop or not self._are_unmatched(left, right):
            return False
        return shape_of(nodes, nodes[left]) == shape_of(nodes, nodes[right])

    def _match(self, left: int, right: int) -> None:
        """Record a pair, treat it as one node from now on, and vote for the pairs next to it."""
        graph, upstream = self._analyses.graph, self._upstream
        self.pairs[left] = right
        self._unmatched_left.remove(left)
        self._unmatched_right.remove(right)
        both = self._bit[left] | self._bit[right]
        upstream[left] = upstream[right] = merged = upstream[left] | upstream[right]
        for at, own in upstream.items():
            if own & both:
                upstream[at] = own | merged | both

        ours, theirs = graph.nodes[left].args, graph.nodes[right].args
        free = commuting(graph.nodes[left].op, len(ours))
        tried = min(free, _MAX_COMMUTING_OPERANDS)
        operands = [
            *product(ours[:tried], theirs[:tried]),
            *zip(ours[free:], theirs[free:], strict=True),
        ]
        runs = (runs for pair in operands for runs in differing_runs(self._analyses, *pair))
        self._enqueue(((x.base, y.base) for x, y in runs if x.start == y.start), votes=1)
        if len(graph.readers[left]) * len(graph.readers[right]) <= _MAX_SEED_PAIRS**2:
            self._enqueue(product(graph.readers[left], graph.readers[right]), votes=1)
