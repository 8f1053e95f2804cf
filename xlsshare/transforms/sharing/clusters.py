"""Finds which operators are worth comparing with each other: by keys, never pair by pair.

A *family* is the operators whose ops can meet on some kind of unit. A *cluster* is the part of a
family that conditions or operands link. A cluster too large for one problem is cut into *pieces*.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import ceil

from xlsshare.analysis.manager import Analyses
from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import PRODUCTS, Op, Shape
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import runs_of
from xlsshare.solvers.bdd import TRUE
from xlsshare.support.collect import linked_by_keys

_MIN_AREA_IN_GATES = 4  # a smaller operator cannot pay for its steering


def families(analyses: Analyses, mapper: NodeEquivalenceMapper) -> dict[frozenset[Op], list[int]]:
    """Group the operators into families, keyed by their ops. The costliest comes first."""
    nodes, costs = analyses.graph.nodes, analyses.estimate.costs
    least = _MIN_AREA_IN_GATES * analyses.model.area["gate"]
    served = [
        at for at in analyses.movable if mapper.serves(nodes[at].op) and costs[at].area >= least
    ]
    b, by_shape = Builder(analyses.graph), dict[Shape, set[Op]]()

    def unit_ops(at: int) -> set[Op]:
        """Return an operator's own op, and those of the units that can compute it."""
        shape = b.shape(at)
        if shape not in by_shape:  # asked once for each shape, since large designs have few
            by_shape[shape] = {shape.op, *(option.needs.op for option in mapper.options(b, at))}
        return by_shape[shape]

    found = linked_by_keys((at, unit_ops(at)) for at in served)
    found.sort(key=lambda members: -max(costs[at].area for at in members))
    return {frozenset(op for at in members for op in unit_ops(at)): members for members in found}


def clusters(
    analyses: Analyses, members: Sequence[int], *, by_operands: bool = True
) -> list[list[int]]:
    """Group the operators that may be able to share. One that can share with none is left out.

    Two can share only within one clock domain, and only if an atom occurs in their conditions
    with both signs, or (with `by_operands`) if they read the same values.
    """
    if len(members) < 2:
        return []
    nodes, visibility = analyses.graph.nodes, analyses.visibility
    literals = {at: analyses.bdd.literals(visibility.steerable(at)) for at in members}
    all_literals = {literal for own in literals.values() for literal in own}

    def keys(at: int) -> Iterator[Hashable]:
        domain = analyses.domains[at]
        for atom, sign in literals[at]:
            if (atom, not sign) in all_literals:
                yield domain, atom
        if by_operands:
            yield domain, _operands_key(nodes, at)

    linked = linked_by_keys((at, keys(at)) for at in members)
    return [cluster for cluster in linked if len(cluster) > 1]


def _operands_key(nodes: Sequence[Node], at: int) -> Hashable:
    """Give a key that is equal for operators whose operands may be equal in their low bits."""
    op, _, args, _, _ = nodes[at]
    runs = [[run for run in runs_of(nodes, arg) if run.base != CONSTANT] for arg in args[:2]]
    bases = frozenset(run.base for own in runs for run in own)
    factors = (nodes[arg].value for arg in args if op in PRODUCTS and nodes[arg].op is Op.CONST)
    return bases, frozenset(own[0][:2] for own in runs if own), frozenset(factors)


def pieces(analyses: Analyses, cluster: Sequence[int], limit: int) -> list[list[int]]:
    """Cut a cluster into pieces of at most `limit` operators, about equal in size.

    Operators that read the same bits stay together. Those that are visible under the same
    condition cannot share with each other, so they are dealt out among the pieces.
    """
    if len(cluster) <= limit:
        return [list(cluster)]
    nodes, costs = analyses.graph.nodes, analyses.estimate.costs
    by_operands: dict[Hashable, list[int]] = {}
    for at in cluster:
        first_runs = (runs_of(nodes, arg)[0] for arg in nodes[at].args[:2])
        by_operands.setdefault(frozenset((r.base, r.start) for r in first_runs), []).append(at)

    dealt: Counter[int] = Counter()
    ranked = []
    for group in sorted(by_operands.values(), key=lambda group: -costs[group[0]].area):
        first, visible = group[0], analyses.visibility.of[group[0]]
        select = min((use.root for use in analyses.mux_uses.get(first, ())), default=first)
        ranked.append((0 if visible == TRUE else dealt[visible], select, group))
        dealt[visible] += 1

    even_size = ceil(len(cluster) / ceil(len(cluster) / limit))
    found: list[list[int]] = [[]]
    for _, _, group in sorted(ranked):
        for start in range(0, len(group), limit):
            part = group[start : start + limit]
            if len(found[-1]) >= even_size or len(found[-1]) + len(part) > limit:
                found.append([])
            found[-1] += part
    return [piece for piece in found if len(piece) > 1]
