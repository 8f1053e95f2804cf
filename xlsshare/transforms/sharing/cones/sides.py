"""Finds sets of operators that may be two cones: deep, and never visible together."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd
from xlsshare.support.collect import grouped
from xlsshare.transforms.sharing.clusters import clusters

MIN_DEPTH = 3  # operators in series; anything shallower is left to the folds of single operators
_MAX_OPERATORS = 3000  # on the two sides together, since matching them takes quadratic time
_MAX_SEPARATORS = 32  # that are looked at for one cluster


class Sides(NamedTuple):
    """Two sets of operators that are never visible together."""

    separator: Bdd  # true while any of `left` is visible, false while any of `right`
    left: list[int]
    right: list[int]


def conditional_depths(analyses: Analyses, blocked: Collection[Origin | None]) -> dict[int, int]:
    """Count, for each operator that is sometimes hidden, the longest chain of such up to it.

    Selects do not count, since a tree of them is one choice.
    """
    graph, visible = analyses.graph, analyses.visibility.of
    depths: dict[int, int] = {}
    for at in analyses.movable:
        if visible[at] != TRUE and graph.origins[at] not in blocked:
            below = max((depths.get(driver, 0) for driver in graph.drivers[at]), default=0)
            depths[at] = below if graph.nodes[at].op in CHOICES else below + 1
    return depths


def deep_clusters(analyses: Analyses, depths: dict[int, int]) -> list[list[int]]:
    """List the clusters, of operators of any op, that are deep enough to hold two cones."""
    if max(depths.values(), default=0) < MIN_DEPTH:
        return []
    found = clusters(analyses, list(depths), by_operands=False)
    return [cluster for cluster in found if sum(depths[at] >= MIN_DEPTH for at in cluster) > 1]


def find_sides(analyses: Analyses, cluster: Sequence[int], depths: dict[int, int]) -> list[Sides]:
    """List ways to split a cluster into two exclusive sides, those with most to save first."""
    bdd = analyses.bdd
    by_condition = grouped((analyses.visibility.steerable(at), at) for at in cluster)
    if FALSE in by_condition:
        return []
    found: dict[object, Sides] = {}
    for separator in _likely_separators(analyses, by_condition):
        left, right = list[int](), list[int]()
        for condition, operators in by_condition.items():
            if bdd.implies(condition, separator):
                left += operators
            elif bdd.disjoint(condition, separator):
                right += operators
        both_deep = all(any(depths[at] >= MIN_DEPTH for at in side) for side in (left, right))
        if both_deep and len(left) + len(right) <= _MAX_OPERATORS:
            either_way = frozenset((frozenset(left), frozenset(right)))
            found.setdefault(either_way, Sides(separator, sorted(left), sorted(right)))

    def smaller_area(sides: Sides) -> float:
        return min(_area(analyses, sides.left), _area(analyses, sides.right))

    return sorted(found.values(), key=smaller_area, reverse=True)


def _likely_separators(analyses: Analyses, by_condition: dict[Bdd, list[int]]) -> list[Bdd]:
    """List conditions that may split a cluster, those that cover the most area first."""
    bdd, areas = analyses.bdd, Counter[Bdd]()
    for condition, operators in by_condition.items():
        early_part = bdd.exists(condition, set(analyses.late_atoms(condition)))
        atoms = (bdd.variable(atom) for atom, _ in sorted(bdd.implied_literals(condition)))
        for separator in dict.fromkeys((condition, early_part, *atoms)):
            areas[separator] += round(_area(analyses, operators))
    return [separator for separator, _ in areas.most_common(_MAX_SEPARATORS)]


def _area(analyses: Analyses, operators: Sequence[int]) -> float:
    return sum(analyses.estimate.costs[at].area for at in operators)
