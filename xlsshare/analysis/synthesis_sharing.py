"""The operators that plain synthesis shares by itself, so that folding them saves nothing more.

Yosys puts two shifts or two divisions of one kind on one unit, if multiplexers alone keep them
apart. Its flows for Lattice parts do that to products too.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.analysis.visibility import Visibility
from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import CHOICES, DIVISIONS, PRODUCTS, SHIFTS, mask
from xlsshare.ir.wiring import runs_of
from xlsshare.solvers.bdd import Diagrams
from xlsshare.support.collect import grouped

_MAX_OPERATORS = 256  # with more, none is taken for shared, since pairs would take too long
_MAX_WIDTH_RATIO = 2


class Shared(NamedTuple):
    """An operator that synthesis puts on the unit of a larger one."""

    node: int
    saving: float  # its area, less that of the multiplexers
    dsps: int


def shareable(graph: Graph, model: CostModel) -> list[list[int]]:
    """Group the operators that synthesis would share if they excluded each other."""
    ops = (
        SHIFTS | DIVISIONS | (PRODUCTS if model.family and model.family.shares_products else set())
    )
    found = [at for at, node in enumerate(graph.nodes) if node.op in ops]
    if not 1 < len(found) <= _MAX_OPERATORS:
        return []
    demand = demanded_bits(graph)

    def kind(at: int) -> Hashable:
        op, width, _, _, _ = graph.nodes[at]
        if op in DIVISIONS:
            # A quotient and a remainder are two cells. Shared with others, they no longer merge.
            halves = bool(demand[at] & mask(width // 2)), bool(demand[at] >> width // 2)
            return at if all(halves) else halves
        return "product" if op in PRODUCTS else op

    return [each for each in grouped((kind(at), at) for at in found).values() if len(each) > 1]


def shared_by_synthesis(
    graph: Graph,
    groups: Sequence[Sequence[int]],
    visibility: Visibility,
    bdd: Diagrams,
    estimate: Estimate,
    model: CostModel,
) -> Iterator[Shared]:
    """Put each operator of the groups on the first larger one that it fits and excludes."""
    upstream = _upstream(graph, [at for group in groups for at in group])

    def are_apart(one: int, other: int) -> bool:
        if one in upstream[other] or other in upstream[one]:
            return False
        return bdd.disjoint(visibility.steerable(one), visibility.steerable(other))

    for group in groups:
        units: list[list[int]] = []
        for at in sorted(upstream.keys() & group, key=lambda at: (-estimate.areas[at], at)):
            for unit in units:
                if _have_like_widths(graph, at, unit[0]) and all(are_apart(at, k) for k in unit):
                    saving = estimate.areas[at] - _multiplexers(graph, at, unit, model)
                    yield Shared(at, max(0, saving), estimate.dsps[at])
                    unit.append(at)
                    break
            else:
                units.append([at])


def _upstream(graph: Graph, operators: Sequence[int]) -> dict[int, set[int]]:
    """Find the operators that reach a multiplexer, each with the others that it depends on.

    The enable of a register does not count, since synthesis has moved that into the flip-flops.
    """
    numbers = {at: number for number, at in enumerate(operators)}
    nodes, behind, selected = graph.nodes, [0] * len(graph.nodes), 0
    for at, node in enumerate(nodes):
        for arg in node.args:
            behind[at] |= behind[arg]
        if at in numbers:
            behind[at] |= 1 << numbers[at]
        if node.op in CHOICES:
            pins = [nodes[arm].pin for arm in node.choices]
            is_enable = len(pins) == 2 and any(pin and pin.role == "q" for pin in pins)
            selected |= 0 if is_enable else behind[at]
    return {
        at: {other for other, bit in numbers.items() if behind[at] >> bit & 1}
        for at, number in numbers.items()
        if selected >> number & 1
    }


def _have_like_widths(graph: Graph, one: int, other: int) -> bool:
    nodes = graph.nodes
    sizes = (
        [nodes[at].width, *sorted(nodes[x].width for x in nodes[at].args)] for at in (one, other)
    )
    return all(max(pair) <= _MAX_WIDTH_RATIO * min(pair) for pair in zip(*sizes, strict=True))


def _multiplexers(graph: Graph, at: int, unit: Sequence[int], model: CostModel) -> float:
    """Estimate what one more operator on a unit adds before its ports, less an arm behind it."""
    nodes, area = graph.nodes, 0.0
    for port, arg in enumerate(nodes[at].args):
        if all(nodes[other].args[port] != arg for other in unit):
            first = nodes[unit[0]].args[port]
            area += model.of_choice([runs_of(nodes, arg), runs_of(nodes, first)]).area
    if any(graph.readers[other] == graph.readers[at] for other in unit):
        area -= model.area["arm"] * nodes[at].width // (1 + (nodes[at].op in DIVISIONS))
    return area
