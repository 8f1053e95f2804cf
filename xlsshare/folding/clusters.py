"""Which operators are worth holding against each other. Found by key, never by pairs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import ceil

from xlsshare.analysis.bdd import TRUE
from xlsshare.equivalence.mapper import NodeEquivalenceMapper
from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.ir.wiring import bases_of, runs_of

_SIZEABLE = 4  # gates' worth; anything smaller cannot pay for its steering


def _linked(keys: Iterable[tuple[int, Iterable[Hashable]]]) -> list[list[int]]:
    """The classes of items that share a key, directly or through others."""
    leader: dict[int, int] = {}
    holders: dict[Hashable, int] = {}

    def find(item: int) -> int:
        while leader[item] != item:
            leader[item] = leader[leader[item]]
            item = leader[item]
        return item

    for item, held in keys:
        leader[item] = item
        for key in held:
            first, second = sorted((find(holders.setdefault(key, item)), find(item)))
            leader[second] = first
    classes: dict[int, list[int]] = {}
    for item in leader:
        classes.setdefault(find(item), []).append(item)
    return list(classes.values())


def families(scene: Scene, mapper: NodeEquivalenceMapper) -> dict[frozenset[Op], list[int]]:
    """Operators whose ops meet on some kind of unit, by those ops. The costliest come first."""
    nodes, costs = scene.graph.nodes, scene.estimate.costs
    least = _SIZEABLE * scene.model.area["gate"]
    served = [at for at in scene.movable if mapper.serves(nodes[at].op) and costs[at].area >= least]
    b, units = Builder(scene.graph), dict[Hashable, set[Op]]()

    def units_of(at: int) -> set[Op]:
        if (shape := b.shape(at)) not in units:
            units[shape] = {shape.op, *(way.needs.op for way in mapper.ways(b, at))}
        return units[shape]

    found = _linked((at, units_of(at)) for at in served)
    found.sort(key=lambda members: -max(costs[at].area for at in members))
    return {frozenset(op for at in members for op in units_of(at)): members for members in found}


def clusters(scene: Scene, members: Sequence[int], *, by_operands: bool = True) -> list[list[int]]:
    """Two operators can share only if an atom sets them apart, or if they read the same values."""
    if len(members) < 2:
        return []
    nodes, visibility = scene.graph.nodes, scene.visibility
    literals = {at: scene.bdd.literals(visibility.steerable(at)) for at in members}
    seen = {literal for held in literals.values() for literal in held}

    def keys(at: int) -> Iterator[Hashable]:
        domain = scene.domains[at]
        yield from ((domain, atom) for atom, sign in literals[at] if (atom, not sign) in seen)
        if by_operands:
            bases = (base for arg in nodes[at].args[:2] for base in bases_of(nodes, arg))
            yield domain, frozenset(bases)

    return [cluster for cluster in _linked((at, keys(at)) for at in members) if len(cluster) > 1]


def pieces(scene: Scene, cluster: Sequence[int], most: int) -> list[list[int]]:
    """A large cluster in pieces.

    Operators that read the same bits stay together, and those that are visible together are
    dealt out among the pieces.
    """
    if len(cluster) <= most:
        return [list(cluster)]
    nodes, kin = scene.graph.nodes, dict[Hashable, list[int]]()
    for at in cluster:
        firsts = (runs_of(nodes, arg)[0] for arg in nodes[at].args[:2])
        kin.setdefault(frozenset(run[:2] for run in firsts), []).append(at)
    dealt: Counter[int] = Counter()
    ranked = []
    for members in sorted(kin.values(), key=lambda kin: -scene.estimate.costs[kin[0]].area):
        first, visible = members[0], scene.visibility.of[members[0]]
        home = min((outlet.root for outlet in scene.outlets.get(first, ())), default=first)
        ranked.append((dealt[visible] if visible != TRUE else 0, home, members))
        dealt[visible] += 1
    size, found = ceil(len(cluster) / ceil(len(cluster) / most)), [list[int]()]
    for _, _, members in sorted(ranked):
        for part in (members[k : k + most] for k in range(0, len(members), most)):
            if len(found[-1]) >= size or len(found[-1]) + len(part) > most:
                found.append([])
            found[-1] += part
    return [piece for piece in found if len(piece) > 1]
