"""Pairs the operators of two cones that are never visible together, growing from seeds."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from xlsshare.folding.scene import Scene
from xlsshare.ir.graph import shape_of
from xlsshare.ir.ops import commuting
from xlsshare.ir.wiring import Run, columns, runs_of

_DEPTH = 3  # of the neighbourhoods that are compared
_AMBIGUOUS = 16  # pairs; a likeness that more have in common says nothing
_SWEPT = 20_000
Pair = tuple[int, int]


def likenesses(scene: Scene, cluster: Sequence[int]) -> dict[int, list[int]]:
    """For each operator, hashes of its shape, then of ever more of what it reads and feeds."""
    graph, hashes = scene.graph, {}
    for at in cluster:
        op, width, operands, _ = shape_of(graph.nodes, graph.nodes[at])
        hashes[at] = [hash((op.value, width, operands))]
    for neighbours in (graph.drivers, graph.readers):
        level = {at: hashes[at][0] for at in cluster}
        for _ in range(_DEPTH):
            level = {
                at: hash((level[at], *sorted(level.get(other, 0) for other in neighbours[at])))
                for at in cluster
            }
            for at in cluster:
                hashes[at].append(level[at])
    return hashes


def facing(scene: Scene, one: int, other: int) -> Iterator[tuple[Run, Run]]:
    """The runs that meet, column by column, if two values share a multiplexer."""
    nodes = scene.graph.nodes
    for _, _, (left, right) in columns([runs_of(nodes, one), runs_of(nodes, other)]):
        if left and right and left != right:
            yield left, right


class Matching:
    """Hashes only rank the pairs. A pair is made if the shapes agree and it closes no loop."""

    def __init__(
        self,
        scene: Scene,
        left: Collection[int],
        right: Collection[int],
        looks: dict[int, list[int]],
    ) -> None:
        self.twins: dict[int, int] = {}
        self._scene, self._looks = scene, looks
        self._left, self._right = set(left), set(right)  # those that have no twin yet
        self._votes: Counter[Pair] = Counter()
        self._queue: list[tuple[int, float, Pair]] = []
        self._bits = {at: 1 << k for k, at in enumerate((*left, *right))}
        below: dict[int, int] = {}
        for at in scene.estimate.between(self._bits, self._bits, _SWEPT):
            below[at] = 0
            for arg in scene.estimate.before[at]:
                below[at] |= below.get(arg, 0) | self._bits.get(arg, 0)
        self._below = {at: below[at] for at in self._bits}
        self._offer(self._seeds(), 0)
        while self._queue:
            self._pair(*heapq.heappop(self._queue)[2])

    def _seeds(self) -> Iterator[Pair]:
        """Arms of one select, and operators that few others look like."""
        buckets: dict[object, tuple[list[int], list[int]]] = {}
        for at in self._bits:
            arms = ((outlet.root, outlet.low) for outlet in self._scene.outlets.get(at, ()))
            for key in (*self._looks[at], *arms):
                buckets.setdefault(key, ([], []))[at in self._right].append(at)
        for lefts, rights in buckets.values():
            yield from product(lefts, rights) if len(lefts) * len(rights) <= _AMBIGUOUS else ()

    def _offer(self, pairs: Iterable[Pair], votes: int) -> None:
        graph, looks = self._scene.graph, self._looks
        for pair in dict.fromkeys(pairs):
            a, b = pair
            if a in self._left and b in self._right and looks[a][0] == looks[b][0]:
                self._votes[pair] += votes
                alike = sum(map(int.__eq__, looks[a], looks[b]))
                same = len(set(graph.nodes[a].args) & set(graph.nodes[b].args))
                score = 3 * self._votes[pair] + alike + same
                heapq.heappush(self._queue, (-score, -self._scene.estimate.costs[a].area, pair))

    def _pair(self, a: int, b: int) -> None:
        graph, below = self._scene.graph, self._below
        both = self._bits[a] | self._bits[b]
        if a not in self._left or b not in self._right or (below[a] | below[b]) & both:
            return
        if shape_of(graph.nodes, graph.nodes[a]) != shape_of(graph.nodes, graph.nodes[b]):
            return
        self.twins[a] = b
        self._left.remove(a)
        self._right.remove(b)
        below[a] = below[b] = merged = below[a] | below[b]
        for at, held in below.items():
            if held & both:
                below[at] = held | merged | both
        ours, theirs = graph.nodes[a].args, graph.nodes[b].args
        free = commuting(graph.nodes[a].op, len(ours))
        operands = [
            *product(ours[:free][:8], theirs[:free][:8]),
            *zip(ours[free:], theirs[free:], strict=True),
        ]
        met = (runs for pair in operands for runs in facing(self._scene, *pair))
        self._offer(((x.base, y.base) for x, y in met if x.start == y.start), 1)
        if len(graph.readers[a]) * len(graph.readers[b]) <= _AMBIGUOUS**2:
            self._offer(product(graph.readers[a], graph.readers[b]), 1)
