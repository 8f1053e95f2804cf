"""Datapath merging: chooses which matched pairs to merge.

A merged pair saves an operator. It needs a multiplexer for each operand bit in which the two
differ, unless those bits come from a pair that merges too. Choosing the pairs is a maximum-weight
closure problem, which a minimum cut solves.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.binding.matching import line_up
from xlsshare.ir.ops import commuting
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, runs_of
from xlsshare.transforms.sharing.cones.sides import MIN_DEPTH

_ESTIMATE_ERROR = 0.05  # of an operator's area: merging must save more than this to count
_CAPACITY_PER_GATE = 16  # a flow network takes whole numbers
_UNLIKE_WIDTHS = 1 << 30  # the cost of lining up two operands that cannot be lined up
_MERGED, _APART = 0, 1  # the source and the sink of the network


class MergedPair(NamedTuple):
    """An operator of each side, which are to become one."""

    left: int
    right: int
    right_operands: tuple[int, ...]  # lined up with those of `left`


class _Multiplexers(NamedTuple):
    """Multiplexer bits that are needed, or not needed, together. A vertex of the network."""

    needed_by: frozenset[int]  # pairs, by their left operators
    avoided_by: int | None  # the pair whose merging makes their two inputs one


def choose_pairs(analyses: Analyses, pairs: Mapping[int, int]) -> tuple[list[MergedPair], float]:
    """Return the pairs to merge and the area that this saves. If it is too little, no pairs."""
    from ortools.graph.python import max_flow  # slow to import, and most designs have no cones

    prices, costs = analyses.model.area, analyses.estimate.costs
    scale = _CAPACITY_PER_GATE / (prices["gate"] or prices["mux"] or 1)
    operands = {left: _lined_up_operands(analyses, pairs, left) for left in pairs}

    # A pair on the source's side of the cut is merged. The cut pays for each pair that is not,
    # and for each multiplexer that a merged pair needs and no merged pair avoids.
    network = max_flow.SimpleMaxFlow()
    vertices = {left: number for number, left in enumerate(pairs, _APART + 1)}
    add_edge = network.add_arc_with_capacity
    add_edge(_MERGED, _APART, 0)
    total_gain = 0
    for left, right in pairs.items():
        area = min(costs[left].area, costs[right].area) * (1 - _ESTIMATE_ERROR)
        gain = round((area + prices["arm"] * _common_arm_bits(analyses, left, right)) * scale)
        add_edge(_MERGED, vertices[left], gain)
        total_gain += gain
    priced = _multiplexer_prices(analyses, pairs, operands, scale).items()
    for vertex, ((needed_by, avoided_by), price) in enumerate(priced, _APART + 1 + len(pairs)):
        for left in sorted(needed_by):
            add_edge(vertices[left], vertex, total_gain + 1)  # so that it is never cut
        add_edge(vertex, _APART if avoided_by is None else vertices[avoided_by], price)
    network.solve(_MERGED, _APART)
    cut, apart = network.optimal_flow(), set(network.get_sink_side_min_cut())

    saving = (total_gain - cut) / scale
    if saving <= MIN_DEPTH * prices["mux"]:
        return [], saving
    merged = (at for at in pairs if vertices[at] not in apart)
    return [MergedPair(at, pairs[at], tuple(operands[at])) for at in merged], saving


def _multiplexer_prices(
    analyses: Analyses, pairs: Mapping[int, int], operands: Mapping[int, list[int]], scale: float
) -> Counter[_Multiplexers]:
    """Price the multiplexers bit by bit, and one that several pairs need only once."""
    needed_by: dict[tuple[Run, Run], set[int]] = {}
    for left, right_operands in operands.items():
        for ours, theirs in zip(analyses.graph.nodes[left].args, right_operands, strict=True):
            for x, y in _differing_runs(analyses, ours, theirs):
                if x.inverted:  # one multiplexer serves a pair of bits and their inverses
                    x, y = x.invert(), y.invert()
                for bit in range(x.width):
                    needed_by.setdefault((x.cut(bit, 1), y.cut(bit, 1)), set()).add(left)
    by_constant_inputs = analyses.model.area["mux"], analyses.model.area["gate"], 0
    prices: Counter[_Multiplexers] = Counter()
    for (x, y), lefts in needed_by.items():
        price = by_constant_inputs[(x.base, y.base).count(CONSTANT)]
        avoided_by = x.base if _become_one(pairs, x, y) else None
        prices[_Multiplexers(frozenset(lefts), avoided_by)] += round(price * scale)
    return prices


def _lined_up_operands(analyses: Analyses, pairs: Mapping[int, int], left: int) -> list[int]:
    """Return the right operator's operands, in the order that needs the fewest mux bits."""
    nodes = analyses.graph.nodes
    ours, theirs = nodes[left].args, nodes[pairs[left]].args
    free = commuting(nodes[left].op, len(theirs))

    def multiplexer_bits(positions: tuple[int, int]) -> int:
        one, other = ours[positions[0]], theirs[positions[1]]
        if nodes[one].width != nodes[other].width:
            return _UNLIKE_WIDTHS
        runs = _differing_runs(analyses, one, other)
        return sum(x.width for x, y in runs if not _become_one(pairs, x, y))

    order = line_up(free, sorted(product(range(free), range(free)), key=multiplexer_bits))
    return [*(theirs[number] for number in order), *theirs[free:]]


def _differing_runs(analyses: Analyses, one: int, other: int) -> Iterator[tuple[Run, Run]]:
    """Yield the columns of bits in which two values differ, and so need a multiplexer."""
    if one == other:
        return
    nodes = analyses.graph.nodes
    for _, _, (left, right) in columns([runs_of(nodes, one), runs_of(nodes, other)]):
        if left and right and left != right:
            yield left, right


def _become_one(pairs: Mapping[int, int], x: Run, y: Run) -> bool:
    """Say whether two runs are the same bits of the two operators of a pair."""
    return pairs.get(x.base) == y.base and x._replace(base=y.base) == y


def _common_arm_bits(analyses: Analyses, left: int, right: int) -> int:
    """Count the bits of later selects that have both operators as arms, and so save one."""
    theirs = {
        (use.root, use.low, use.run._replace(base=left)) for use in analyses.mux_uses.get(right, ())
    }
    ours = analyses.mux_uses.get(left, ())
    return sum(use.run.width for use in ours if (use.root, use.low, use.run) in theirs)
