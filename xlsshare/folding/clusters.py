"""Which operators are worth holding against each other. Found by key, never by pairs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from xlsshare.analysis.bdd import TRUE
from xlsshare.equivalence.mapper import NodeEquivalenceMapper
from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.ir.wiring import bases_of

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
    """A large cluster in pieces. Operators that are visible together are dealt out among them."""
    if len(cluster) <= most:
        return [list(cluster)]
    dealt: Counter[int] = Counter()
    turns = {}
    for at in sorted(cluster, key=lambda at: -scene.estimate.costs[at].area):
        visible = scene.visibility.of[at]
        turns[at] = dealt[visible] if visible != TRUE else 0
        dealt[visible] += 1
    homes = {at: min((out.root for out in scene.outlets.get(at, ())), default=at) for at in cluster}
    ordered = sorted(cluster, key=lambda at: (turns[at], homes[at], at))
    count = -(-len(ordered) // most)
    return [
        ordered[k * len(ordered) // count : (k + 1) * len(ordered) // count] for k in range(count)
    ]
