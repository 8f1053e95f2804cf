"""For each sizeable operator: what it shares with, or why it does not."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xlsshare.flow.optimize import Outcome
from xlsshare.flow.results import Operator
from xlsshare.flow.search import Search, Trail, operator_at
from xlsshare.folding.clusters import families
from xlsshare.folding.pool import Pool
from xlsshare.folding.pricing import Pricer
from xlsshare.folding.problem import pose
from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes, random_vectors
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.ops import CHOICES, GATES
from xlsshare.ir.smt import prove

_SIZEABLE = 20  # gates' worth
_NEIGHBOURS = 8  # of its family, on each side, that an operator is held against
_TRIALS, _BUDGET = 64, 2000


@dataclass(frozen=True)
class Explanation:
    operator: Operator
    area: float
    outcome: str  # "shared", or the kind of obstacle
    detail: str
    missed: float = 0  # the area that a refused fold would have saved


class _Obstacle(NamedTuple):
    nearness: int  # how far the fold got
    missed: float
    outcome: str
    detail: str
    partner: int = -1


def explain(
    outcome: Outcome, named: Collection[Origin] = (), most: int | None = None
) -> list[Explanation]:
    """Operators that share come first, then the rest, each by size. `most` caps the rest."""
    shared = [
        Explanation(member, fold.saving, "shared", _company(fold.name, member, fold.members))
        for fold in outcome.result.folds
        for member in fold.members
        if not named or Origin(member.name, member.place) in named
    ]
    left = [
        explanation
        for search, trail in zip(outcome.searches, outcome.trails, strict=True)
        for explanation in _Explainer(search, trail).unshared(named, most)
    ]
    told = {(entry.operator.name, entry.operator.place) for entry in (*shared, *left)}
    gone = "it became wiring, or part of another operator"
    return [
        *sorted(shared, key=lambda entry: -entry.area),
        *sorted(left, key=lambda entry: -entry.area),
        *(
            Explanation(Operator(o.name, "", 0, o.place), 0, "removed", gone)
            for o in sorted(named, key=str)
            if o not in told
        ),
    ]


def _company(unit: str, member: Operator, members: tuple[Operator, ...]) -> str:
    others = [other.name for other in members[:9] if other is not member][:8]
    more = len(members) - 1 - len(others)
    return f"on {unit}, with {', '.join(others)}" + f" and {more} more" * bool(more)


class _Explainer:
    def __init__(self, search: Search, trail: Trail) -> None:
        self._search, self._trail = search, trail
        self._scene: Scene = search.scene(trail if trail.steps else search.start())
        found = families(self._scene, search.options.mapper).values()
        self._family = {at: members for members in found for at in members}

    def unshared(self, named: Collection[Origin], most: int | None) -> Iterator[Explanation]:
        scene, graph = self._scene, self._scene.graph
        costs, least = scene.estimate.costs, _SIZEABLE * scene.model.area["gate"]
        folded = {
            Origin(m.name, m.place) for fold in self._trail.folds.values() for m in fold.members
        }
        wanted = [
            at
            for at, (node, origin) in enumerate(zip(graph.nodes, graph.origins, strict=True))
            if node.is_operator and origin not in self._trail.folds and origin not in folded
            if (
                origin in named
                if named
                else costs[at].area >= least and node.op not in CHOICES | GATES
            )
        ]
        for at in sorted(wanted, key=lambda at: -costs[at].area)[:most]:
            _, missed, outcome, detail, partner = self._nearest(at)
            detail += self._witness(at, partner) if outcome == "visible together" else ""
            yield Explanation(operator_at(graph, at), costs[at].area, outcome, detail, missed)

    def _nearest(self, at: int) -> _Obstacle:
        scene, family = self._scene, self._family.get(at, [])
        if at in scene.pinned:
            return _Obstacle(0, 0, "pinned", scene.pinned[at])
        if scene.graph.origins[at] in self._search.bars.mappings:
            return _Obstacle(0, 0, "not proved", "a fold of it did not prove, and was dropped")
        middle = bisect_left(family, at)
        others = family[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS + 1]
        alone = _Obstacle(0, 0, "no mapping", "no other operator can stand on a unit with it")
        return max((self._obstacle(at, other) for other in others if other != at), default=alone)

    def _obstacle(self, at: int, other: int) -> _Obstacle:
        scene, options, name = self._scene, self._search.options, self._scene.graph.name(other)
        if scene.domains[at] != scene.domains[other]:
            return _Obstacle(1, 0, "other clock", f"{name} is in another clock domain")
        problem, times, _, _ = pose(scene, (at, other), self._search.limit, {})
        pricer = Pricer(problem, options.mapper, scene.model)
        seats = [
            ((0, i), (1, j)) for i in range(len(pricer.ways[0])) for j in range(len(pricer.ways[1]))
        ]
        best = max(filter(None, map(pricer.price, seats)), key=lambda g: g.gain, default=None)
        if not best and not problem.members[0].apart:
            return _Obstacle(2, 0, "visible together", f"with {name}", other)
        if not best:
            return _Obstacle(0, 0, "no mapping", f"no unit serves both it and {name}")
        unit = scene.model.units["area"]
        if best.gain <= 0:
            removed = sum(cost.area for cost in pricer.own)
            figures = f"{removed - best.saving:,.0f} {unit} shared, against {removed:,.0f} apart"
            close = ", which is within the estimate's error" * (best.saving > 0)
            return _Obstacle(3, best.gain, "does not pay", f"with {name}: {figures}{close}")
        saves = f"sharing with {name} would save {best.saving:,.0f} {unit}"
        if pricer.closes_loop(best.members):
            return _Obstacle(
                4, best.saving, "would close a loop", f"{saves}, but one waits for the other"
            )
        if not Pool(pricer, times).joined(0, 1):
            return _Obstacle(
                5, best.saving, "too slow", f"{saves}, but end {best.lateness(times):,.0f} ps late"
            )
        if scene.graph.origins[at] in self._trail.greedy:
            return _Obstacle(6, best.saving, "out of budget", f"{saves}; try --effort high")
        if self._search.limit is not None:
            return _Obstacle(
                6, best.saving, "too slow", f"{saves}, but the whole result missed the bound"
            )
        return _Obstacle(
            6, best.gain, "does not pay", f"{saves} alone, but not in the whole design"
        )

    def _witness(self, one: int, other: int) -> str:
        """Inputs under which the analysis sees both."""
        scene, b = self._scene, Builder(self._scene.graph)
        both = scene.bdd.and_(scene.visibility.of[one], scene.visibility.of[other])
        hidden = b.not_(scene.conditions.transcribe(b, both, {}))
        piece, image = excerpt(b.nodes, [hidden], lambda _: True)
        pins = {piece[new].pin: b.nodes[old].pin for old, new in image.items() if piece[new].pin}
        vectors = random_vectors({node.pin: node.width for node in piece if node.pin}, _TRIALS)
        shown = list(evaluate_nodes(piece, vectors, _TRIALS)[-1])
        inputs: dict[Pin, int] | None
        if 0 in shown:
            inputs = {pin: column[shown.index(0)] for pin, column in vectors.items()}
        elif (inputs := prove(piece, _BUDGET).counterexample) is None:
            return ", for all that the analysis can tell"
        values = sorted(f"{pins[pin]}={value}" for pin, value in inputs.items())
        return f", when {', '.join(values)}" if values else ", for any input"
