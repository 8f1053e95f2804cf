"""Folds whole cones, in which no one gate is worth a multiplexer.

Twins that read twins need no multiplexer, so which of them to fold is a minimum cut.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from xlsshare.analysis.bdd import FALSE, TRUE
from xlsshare.folding.clusters import clusters
from xlsshare.folding.merging import CONE, Merger, Proposal
from xlsshare.folding.scene import Scene
from xlsshare.folding.twins import Matching, facing, likenesses
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES, commuting
from xlsshare.ir.rewrite import Replacement
from xlsshare.ir.wiring import CONSTANT, Run

_DEPTH = 3  # operators in series; anything shallower is left to the folds of single operators
_LARGEST = 3000  # operators on the two sides together
_MARGIN = 0.05
_ABOUT = 0.9  # of the best saving
_STEPS = 16  # capacities are whole numbers: this many to a gate

Sides = tuple[int, list[int], list[int]]  # a separator, and the operators on each side


class Cone(NamedTuple):
    saving: float
    separator: int  # holds while any first twin is visible, and never while a second is
    twins: dict[int, tuple[int, list[int]]]  # with the second twin's operands, lined up


def depths(scene: Scene, barred: Collection[Origin | None]) -> dict[int, int]:
    """For each operator that is not always visible, how many such stand in series up to it.

    Selects do not count: a nest of them is one choice.
    """
    graph, visible = scene.graph, scene.visibility.of
    depth: dict[int, int] = {}
    for at in scene.movable:
        if visible[at] != TRUE and graph.origins[at] not in barred:
            below = max((depth.get(base, 0) for base in graph.drivers[at]), default=0)
            depth[at] = below + (graph.nodes[at].op not in CHOICES)
    return depth


def deep_clusters(scene: Scene, depth: dict[int, int]) -> list[list[int]]:
    """Those that may hold two cones."""
    if max(depth.values(), default=0) < _DEPTH:
        return []
    found = clusters(scene, list(depth), by_operands=False)
    return [cluster for cluster in found if sum(depth[at] >= _DEPTH for at in cluster) > 1]


def find_cones(scene: Scene, tries: int, depth: dict[int, int]) -> Iterator[Cone]:
    """The best cone of each cluster, if one pays.

    Of those that save about as much, the one from the smallest sides: a stray twin from a third
    cone could make that cone's own fold a loop, and a later round can still take the stray.
    """
    for cluster in deep_clusters(scene, depth):
        looks, found = likenesses(scene, cluster), []
        for separator, left, right in _sides(scene, cluster, depth)[:tries]:
            cone = _cut(scene, separator, Matching(scene, left, right, looks).twins)
            if len(cone.twins) >= _DEPTH:
                found.append((len(left) + len(right), cone))
        if found:
            enough = _ABOUT * max(cone.saving for _, cone in found)
            near = (entry for entry in found if entry[1].saving >= enough)
            yield min(near, key=lambda entry: (entry[0], -entry[1].saving))[1]


def _sides(scene: Scene, cluster: Sequence[int], depth: dict[int, int]) -> list[Sides]:
    """Ways to part a cluster into two sides that exclude each other, the most promising first."""
    bdd, classes = scene.bdd, dict[int, list[int]]()
    for at in cluster:
        classes.setdefault(scene.visibility.steerable(at), []).append(at)
    weights: Counter[int] = Counter()
    for function, members in classes.items():
        area = round(sum(scene.estimate.costs[at].area for at in members))
        early = bdd.exists(function, set(scene.late_atoms(function)))
        for separator in dict.fromkeys(
            (function, early, *map(bdd.variable, sorted(bdd.fixed(function))))
        ):
            weights[separator] += area
    found: dict[object, tuple[float, Sides]] = {}
    for separator, _ in weights.most_common(32):
        left = [at for f, members in classes.items() if bdd.implies(f, separator) for at in members]
        right = [
            at for f, members in classes.items() if bdd.disjoint(f, separator) for at in members
        ]
        is_deep = all(any(depth[at] >= _DEPTH for at in side) for side in (left, right))
        if is_deep and FALSE not in classes and len(left) + len(right) <= _LARGEST:
            least = min(sum(scene.estimate.costs[at].area for at in side) for side in (left, right))
            key = frozenset((frozenset(left), frozenset(right)))
            found.setdefault(key, (least, (separator, sorted(left), sorted(right))))
    return [sides for _, sides in sorted(found.values(), key=lambda entry: -entry[0])]


def _lined_up(scene: Scene, twins: dict[int, int], first: int) -> list[int]:
    """The second twin's operands, in the order that needs the fewest multiplexers."""
    node, theirs = scene.graph.nodes[first], list(scene.graph.nodes[twins[first]].args)
    free, nodes = commuting(node.op, len(theirs)), scene.graph.nodes

    def differing(pair: tuple[int, int]) -> int:
        one, other = node.args[pair[0]], theirs[pair[1]]
        if nodes[one].width != nodes[other].width:
            return 1 << 30
        return sum(x.width for x, y in facing(scene, one, other) if not _merges(twins, x, y))

    order: dict[int, int] = {}
    for ours, place in sorted(((i, j) for i in range(free) for j in range(free)), key=differing):
        if ours not in order and place not in order.values():
            order[ours] = place
    return [theirs[order.get(place, place)] for place in range(len(theirs))]


def _merges(twins: dict[int, int], x: Run, y: Run) -> bool:
    return twins.get(x.base) == y.base and x[1:] == y[1:]


def _cut(scene: Scene, separator: int, twins: dict[int, int]) -> Cone:
    import networkx

    prices, costs = scene.model.area, scene.estimate.costs
    operands = {first: _lined_up(scene, twins, first) for first in twins}
    needers: dict[tuple[Run, Run], set[int]] = {}  # for each one-bit multiplexer
    for first, theirs in operands.items():
        for pair in zip(scene.graph.nodes[first].args, theirs, strict=True):
            for x, y in facing(scene, *pair):
                x, y = (x.invert(), y.invert()) if x.inverted else (x, y)
                for k in range(x.width):
                    needers.setdefault((x.cut(k, 1), y.cut(k, 1)), set()).add(first)
    bills: Counter[tuple[frozenset[int], int | str]] = Counter()
    scale = _STEPS / (prices["gate"] or prices["mux"] or 1)
    for (x, y), firsts in needers.items():
        price = (prices["mux"], prices["gate"], 0)[(x.base, y.base).count(CONSTANT)]
        bills[frozenset(firsts), x.base if _merges(twins, x, y) else "apart"] += round(
            price * scale
        )
    network: networkx.DiGraph[object] = networkx.DiGraph()
    network.add_nodes_from(("folded", "apart"))
    gains = {}
    for first, second in twins.items():
        area = min(costs[first].area, costs[second].area) * (1 - _MARGIN)
        gains[first] = round((area + prices["arm"] * _common_outlets(scene, first, second)) * scale)
        network.add_edge("folded", first, capacity=gains[first])
    for number, ((needing, payer), price_) in enumerate(bills.items()):
        network.add_edges_from((first, ~number) for first in sorted(needing))
        network.add_edge(~number, payer, capacity=price_)
    lost, (folded, _) = networkx.minimum_cut(network, "folded", "apart")
    chosen = {first: (twins[first], operands[first]) for first in twins if first in folded}
    saving = (sum(gains.values()) - lost) / scale
    return Cone(saving, separator, chosen if saving > _DEPTH * prices["mux"] else {})


def _common_outlets(scene: Scene, first: int, second: int) -> int:
    """How many bits of a select that stays have both twins as arms."""
    theirs = {(out.root, out.low, out.run[1:]) for out in scene.outlets.get(second, ())}
    ours = scene.outlets.get(first, ())
    return sum(out.run.width for out in ours if (out.root, out.low, out.run[1:]) in theirs)


def propose_cone(merger: Merger, origin: Origin, cone: Cone) -> Proposal:
    scene, bdd, replacements = merger.scene, merger.scene.bdd, []
    atoms = bdd.support(cone.separator)

    def when(side: Collection[int]) -> int:
        functions = dict.fromkeys(map(scene.visibility.steerable, side))
        return bdd.any(bdd.exists(f, bdd.support(f) - atoms) for f in functions)

    ours, theirs = when(cone.twins), when([second for second, _ in cone.twins.values()])
    for first, (second, operands) in cone.twins.items():
        seats = {first: (ours, scene.graph.nodes[first].args), second: (theirs, operands)}
        unit = merger.unit(scene.graph.origins[first] or origin, merger.b.shape(first), seats)
        replacements += [
            Replacement(at, unit, tuple(args), unit) for at, (_, args) in seats.items()
        ]
    return Proposal(origin, tuple(replacements), (CONE,) * len(replacements), cone.saving)
