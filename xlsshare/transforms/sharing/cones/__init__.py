"""The pass that folds whole cones, in which no one gate is worth a multiplexer."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.manager import Analyses
from xlsshare.ir.graph import Origin
from xlsshare.solvers.bdd import Bdd, Variable
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sharing.applying import apply_proposals, fresh_origins
from xlsshare.transforms.sharing.cones.matching import ConeMatcher, cone_colours
from xlsshare.transforms.sharing.cones.minimum_cut import MergedPair, choose_pairs
from xlsshare.transforms.sharing.cones.sides import (
    MIN_DEPTH,
    conditional_depths,
    deep_clusters,
    find_sides,
)
from xlsshare.transforms.sharing.merging import CONE, Merger, Proposal, Request

_MAX_ROUNDS = 12  # a round merges two cones of each cluster
_MIN_SAVING_PER_ROUND = 0.005  # of the area; after a round that saves less, no more are tried
_NEARLY_AS_GOOD = 0.9  # of the best saving


class _Cone(NamedTuple):
    """Two cones that would pay to merge, as their pairs of operators."""

    separator: Bdd  # true while any left operator is visible, and false while any right one is
    pairs: list[MergedPair]
    saving: float
    searched: int  # the number of operators on the two sides that the pairs came from


class FoldCones(Pass):
    """Merges two similar cones of logic that are never visible together.

    Before:  y = s ? float_add(a, b) : float_add(c, d)      two cones of hundreds of gates
    After:   y = float_add(s ? a : c, s ? b : d)            multiplexers only where they differ
    """

    name = "fold-cones"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Merge the best two cones of each cluster, round after round, until one saves little."""
        for _ in range(_MAX_ROUNDS):
            before = context.analyses(log)
            with context.timer("cones"):
                cones = list(_find_cones(before, context))
                merger, names = Merger(before), fresh_origins(log, context, CONE)
                proposals = [_propose(merger, next(names), cone) for cone in cones]
            log = apply_proposals(log, context, merger, proposals, Level.SELECTS)
            enough = before.estimate.gross_area * (1 - _MIN_SAVING_PER_ROUND)
            if log.entity is before.entity or context.analyses(log).estimate.gross_area > enough:
                break
        return log


def _find_cones(analyses: Analyses, context: PassContext) -> Iterator[_Cone]:
    """Yield the best pair of cones in each cluster, if one pays.

    Of those that save nearly as much, take the one from the smallest sides. An operator that
    strays in from a third cone could make that cone's own fold a loop, and a later round can
    still take it.
    """
    depths = conditional_depths(analyses, context.blocklist.blocked_from(CONE))
    for cluster in deep_clusters(analyses, depths):
        colours, found = cone_colours(analyses, cluster), []
        sides = find_sides(analyses, cluster, depths)
        for separator, left, right in sides[: context.effort.separators]:
            matched = ConeMatcher(analyses, left, right, colours).pairs
            pairs, saving = choose_pairs(analyses, matched)
            if len(pairs) >= MIN_DEPTH:
                found.append(_Cone(separator, pairs, saving, len(left) + len(right)))
        if found:
            enough = _NEARLY_AS_GOOD * max(cone.saving for cone in found)
            good = [cone for cone in found if cone.saving >= enough]
            yield min(good, key=lambda cone: (cone.searched, -cone.saving))


def _propose(merger: Merger, origin: Origin, cone: _Cone) -> Proposal:
    """Propose merging two cones: a unit for each matched pair, all with the same steering."""
    analyses, bdd, nodes = merger.analyses, merger.analyses.bdd, merger.analyses.graph.nodes
    lefts = dict.fromkeys(analyses.visibility.steerable(pair.left) for pair in cone.pairs)
    rights = dict.fromkeys(analyses.visibility.steerable(pair.right) for pair in cone.pairs)

    def when_needed(atoms: Set[Variable]) -> list[Bdd]:
        """Say for each side when any of its operators is visible, in terms of these atoms alone."""
        sides = lefts, rights
        return [bdd.any(bdd.exists(f, bdd.support(f) - atoms) for f in side) for side in sides]

    atoms = set(bdd.support(cone.separator))
    when_left, when_right = when_needed(atoms)
    matches = [
        {left: Request(when_left, nodes[left].args), right: Request(when_right, right_operands)}
        for left, right, right_operands in cone.pairs
    ]
    # Reports should say `op == 1` where the steering reads only `op[0]`. So they also name each
    # input or register on which every operator of a side depends.
    for side in (lefts, rights):
        common = set.intersection(*(set(bdd.support(each)) for each in side))
        atoms |= {atom for atom in common if nodes[node_of(atom)].pin}
    return merger.propose_cone(origin, matches, when_needed(atoms), cone.saving)
