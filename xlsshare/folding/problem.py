"""One cluster as plain data, numbered on its own: equal clusters are equal, and solved once."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from xlsshare.analysis.conditions import node_of
from xlsshare.folding.scene import Outlet, Scene
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node, Origin
from xlsshare.ir.ops import commuting
from xlsshare.ir.wiring import CONSTANT, runs_of

_SWEPT = 2000  # nodes; a dependence that is missed is caught when the folds are admitted
_FREE_DELAY = 0.1  # of the longest path
_AREA_FOR_DELAY = 0.1  # past that, 10% of the path must buy 1% of the area

Waits = tuple[tuple[int, int], ...]  # members, each with the delay from its result to here


class Member(NamedTuple):
    node: int
    apart: int  # a bit for each member that is never visible with this one
    waits: Waits
    outlets: tuple[Outlet, ...]
    barred: frozenset[str]  # mappings that did not prove


class Problem(NamedTuple):
    nodes: tuple[Node, ...]
    members: tuple[Member, ...]
    steering: tuple[tuple[int, Waits], ...]  # two members as bits, and what sets them apart
    may_be_x: bool  # then no port bit is left to carry another member's value


class Times(NamedTuple):
    """When each member's operands are ready, and its result is due."""

    ready: tuple[float, ...]
    due: tuple[float, ...]
    steered: tuple[tuple[int, float], ...]  # two members as bits, and when they can be told apart
    grace: float  # a fold may be this late,
    rate: float | None  # or later, if it saves this much area for each picosecond


class Cluster(NamedTuple):
    """A problem, and where it stands in the graph."""

    problem: Problem
    times: Times
    members: list[int]
    leaves: dict[int, int]


def pose(
    scene: Scene,
    cluster: Sequence[int],
    bound: float | None,
    barred: Mapping[Origin | None, Collection[str]],
) -> Cluster:
    graph, estimate = scene.graph, scene.estimate
    members, operands = _canonical(scene, cluster)
    piece, image = excerpt(
        graph.nodes, (arg for at in members for arg in operands[at]), lambda _: False
    )
    made = [graph.nodes[at]._replace(args=tuple(image[a] for a in operands[at])) for at in members]
    functions = [scene.visibility.steerable(at) for at in members]
    is_late = [bool(scene.late_atoms(function)) for function in functions]
    apart, signals = [0] * len(members), {}
    for i, j in combinations(range(len(members)), 2):
        if scene.bdd.disjoint(functions[i], functions[j]):
            apart[i] |= 1 << j
            apart[j] |= 1 << i
            told = scene.steering((members[i], members[j])) if is_late[i] and is_late[j] else ()
            if late := {node_of(atom) for function in told for atom in scene.late_atoms(function)}:
                signals[1 << i | 1 << j] = late
    sweep = _Sweep(scene, members, [*members, *(at for late in signals.values() for at in late)])
    roots: dict[int, int] = {}
    listed = tuple(
        Member(
            len(piece) + k,
            apart[k],
            sweep.waits(graph.nodes[at].args),
            tuple(
                Outlet(roots.setdefault(root, len(roots)), arms, low, run._replace(base=0))
                for root, arms, low, run in scene.outlets.get(at, ())
            ),
            frozenset(barred.get(graph.origins[at], ())),
        )
        for k, at in enumerate(members)
    )
    steering = tuple(
        (pair, waits) for pair, late in signals.items() if (waits := sweep.waits(late))
    )
    problem = Problem((*piece, *made), listed, steering, any(scene.unsettled[at] for at in members))
    limit = estimate.delay if bound is None else bound
    times = Times(
        tuple(estimate.arrival[at] - estimate.costs[at].delay for at in members),
        tuple(limit - estimate.remaining[at] for at in members),
        tuple((pair, max(estimate.arrival[at] for at in late)) for pair, late in signals.items()),
        _FREE_DELAY * limit if bound is None else 0,
        _AREA_FOR_DELAY * estimate.gross / (limit or 1) if bound is None else None,
    )
    return Cluster(
        problem, times, members, {new: old for old, new in image.items() if piece[new].pin}
    )


def _canonical(scene: Scene, cluster: Sequence[int]) -> tuple[list[int], dict[int, list[int]]]:
    """Members, and operands that commute, in an order that their use decides, not position."""
    nodes = scene.graph.nodes
    runs = {arg: runs_of(nodes, arg) for at in cluster for arg in nodes[at].args}
    colours: Counter[int] = Counter({CONSTANT: -1})
    for _ in range(3):
        looks = {arg: [(colours[run[0]], *run[1:]) for run in value] for arg, value in runs.items()}
        operands, keys, uses = {}, {}, Counter({CONSTANT: -1})
        for at in cluster:
            op, width, args, _, _ = nodes[at]
            free = commuting(op, len(args))
            operands[at] = [*sorted(args[:free], key=looks.__getitem__), *args[free:]]
            keys[at] = op.value, width, [looks[arg] for arg in operands[at]], at in scene.outlets
            colour = hash((op.value, width, *(run for arg in operands[at] for run in looks[arg])))
            for place, arg in enumerate(args):
                for run in (run for run in runs[arg] if run.base != CONSTANT):
                    uses[run.base] += hash((colour, max(place, free - 1))) % (1 << 32)
        colours = uses
    return sorted(cluster, key=keys.__getitem__), operands


class _Sweep:
    """The longest way from each member to the nodes that come after it."""

    def __init__(self, scene: Scene, members: Sequence[int], ends: Sequence[int]) -> None:
        estimate, numbers = scene.estimate, {at: k for k, at in enumerate(members)}
        self._ways: dict[int, Waits] = {}
        for at in estimate.between(members, ends, _SWEPT):
            if at in numbers:
                self._ways[at] = ((numbers[at], 0),)
            else:
                delay = round(estimate.costs[at].delay)
                self._ways[at] = tuple(
                    (k, far + delay) for k, far in self.waits(estimate.before[at])
                )

    def waits(self, values: Collection[int]) -> Waits:
        ways = (way for value in values for way in self._ways.get(value, ()))
        return tuple(dict(sorted(ways)).items())
