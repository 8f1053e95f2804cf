"""Parts two cones that a one-bit gate ties together.

A gate that both cones use keeps the wide node that it reads visible in both. The other cone gets
a copy of the gate that reads its own twin of that node, where a solver finds the two equal.
"""

from collections.abc import Collection, Iterator, Sequence

from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.excerpt import difference, sameness
from xlsshare.ir.graph import Origin
from xlsshare.ir.rewrite import Rewrite, rewrite
from xlsshare.ir.smt import prove
from xlsshare.ir.wiring import follow

_TWINS = 8  # a shape that more operators of a cluster have is not tried
_OPENED, _BUDGET = 48, 2000


def untie(
    scene: Scene, clusters: Sequence[Sequence[int]], barred: Collection[Origin | None]
) -> Rewrite | None:
    graph = scene.graph
    b = Builder.resume(graph.nodes, graph.origins)
    swaps: dict[int, dict[int, tuple[int, set[int]]]] = {}  # by reader, and then by gate
    for gate, wide, twin, takers in (tie for cluster in clusters for tie in _ties(scene, cluster)):
        b.origin = graph.origins[gate]
        copy = _reading(b, gate, wide, twin)
        opened = difference(b.nodes, gate, copy, _OPENED)
        if prove(sameness(b.nodes, gate, copy, opened), _BUDGET).holds:
            for taker in takers:
                swaps.setdefault(taker, {})[gate] = copy, opened

    def rule(at: int, node: int) -> int | None:
        if at not in swaps or graph.origins[at] in barred:
            return None
        for gate, (copy, opened) in swaps[at].items():
            for other in opened:
                b.look(other)
            node = _reading(b, node, gate, copy)
        return node

    return rewrite(graph, b, rule) if swaps else None


def _ties(scene: Scene, cluster: Sequence[int]) -> Iterator[tuple[int, int, int, list[int]]]:
    """A gate, the wide node that it reads, a twin of that, and the readers in the twin's cone."""
    graph, bdd, visible, b = scene.graph, scene.bdd, scene.visibility.of, Builder(scene.graph)
    alike: dict[object, list[int]] = {}
    for at in (at for at in cluster if graph.nodes[at].width > 1):
        alike.setdefault(b.shape(at), []).append(at)
    for gate in (at for at in cluster if graph.nodes[at].width == 1):
        for wide in graph.drivers[gate]:
            twins = alike.get(b.shape(wide), ())
            for twin in twins if len(twins) <= _TWINS else ():
                readers = (at for at in graph.readers[gate] if at >= 0 and at not in scene.pinned)
                takers = [at for at in readers if bdd.implies(visible[at], visible[twin])]
                others = (visible[at] for at in graph.readers[wide] if at >= 0)
                if takers and twin != wide and any(bdd.disjoint(f, visible[twin]) for f in others):
                    yield gate, wide, twin, takers


def _reading(b: Builder, at: int, old: int, new: int) -> int:
    """A node like this one, that reads `new` where it read `old`."""
    runs = (b.runs(arg) for arg in b.nodes[at].args)
    moved = (
        (r for run in value for r in (follow(run, b.runs(new)) if run.base == old else [run]))
        for value in runs
    )
    return b.copy(b.nodes[at], [b.wire(value) for value in moved])
