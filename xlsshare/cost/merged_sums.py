"""The sums that Yosys's `opt_share` merges: arms of one select that have an operand in common.

It makes `s ? a + b : a - c` into `a + (s ? b : -c)`, so folding those saves only the negation.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlsshare.cost.model import CostModel, Price
from xlsshare.ir.graph import SINK, Graph
from xlsshare.ir.ops import CHOICES, PRODUCTS, SUMS, Op, Shape
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bit_of, runs_of, significant_bits
from xlsshare.support.collect import grouped


class _Sum(NamedTuple):
    """A sum, and what it adds to the common operand or subtracts from it."""

    node: int
    term: tuple[Run, ...]
    is_negated: bool  # it is subtracted, and no constant


def merged_sums(graph: Graph, model: CostModel, prices: list[Price]) -> dict[int, float]:
    """Return, by sum, the share of its area that merging saves, and delay it in `prices`."""
    parts: dict[int, float] = {}
    groups = grouped(_by_common_operand(graph)).values()
    for group in sorted(groups, key=len, reverse=True):
        sums = list({each.node: each for each in group if each.node not in parts}.values())
        if len(sums) < 2 or not (own := sum(prices[each.node].area for each in sums)):
            continue
        results = [[Run(each.node, 0, graph.nodes[each.node].width)] for each in sums]
        saved = own + model.of_choice(results).area - _merged_area(graph, sums, model)
        slower = model.delay["common_carry"] * any(each.is_negated for each in sums)
        for at, _, _ in sums:
            parts[at], price = min(1, max(0, saved / own)), prices[at]
            prices[at] = price._replace(delay=price.delay + slower, carry=price.carry + slower)
    for one, other in _opposites(graph) if not model.family else ():
        if parts.keys().isdisjoint((one, other)) and (area := prices[one].area):
            parts[one] = min(1, model.area["xor"] * graph.nodes[one].width / area)
    return parts


def _opposites(graph: Graph) -> Iterator[tuple[int, int]]:
    """Yield the differences of `s ? x - y : y - x`. One row of XOR gates can follow that select."""
    nodes, seen = graph.nodes, dict[tuple[int, ...], int]()
    for at in (at for at, node in enumerate(nodes) if node.op is Op.SUB):
        (x, y), (select, *others) = nodes[at].args, graph.readers[at] or (SINK,)
        if not others and select != SINK and nodes[select].op in CHOICES:
            seen[select, x, y] = at
            if (select, y, x) in seen and x != y:
                yield at, seen[select, y, x]


def _by_common_operand(graph: Graph) -> Iterator[tuple[tuple[int, Run], _Sum]]:
    """Yield each sum that only a select reads, under that select and each operand that it adds."""
    nodes = graph.nodes
    compared = {
        frozenset(_lowest_bits(graph, at)) for at, n in enumerate(nodes) if n.op in (Op.ULT, Op.SLT)
    }
    for at, node in enumerate(nodes):
        if node.op not in SUMS or len(node.args) > 2:
            continue
        select, *others = graph.readers[at] or (SINK,)
        if others or select == SINK or nodes[select].op not in CHOICES:
            continue
        x, y = (tuple(runs_of(nodes, arg)) for arg in node.args)
        if _is_in_a_tree(graph, x[0]) or _is_in_a_tree(graph, y[0]):
            continue
        subtracts = node.op is Op.SUB
        if subtracts and frozenset(_lowest_bits(graph, at)) in compared:
            continue  # its cell gives the comparison too, and so must stay
        for common, term in ((x, y),) if subtracts else ((x, y), (y, x)):
            if common[0].base != CONSTANT:
                is_negated = subtracts and any(run.base != CONSTANT for run in term)
                yield (select, common[0]), _Sum(at, term, is_negated)


def _lowest_bits(graph: Graph, at: int) -> Iterator[Run]:
    return (bit_of(graph.nodes, arg, 0) for arg in graph.nodes[at].args)


def _is_in_a_tree(graph: Graph, run: Run) -> bool:
    """Say whether an operand becomes one cell with the sum that reads it, which is not merged."""
    if run.base == CONSTANT or run.start:
        return False
    return graph.nodes[run.base].op in SUMS | PRODUCTS and len(graph.readers[run.base]) == 1


def _merged_area(graph: Graph, sums: Sequence[_Sum], model: CostModel) -> float:
    """Price one adder, the multiplexer of the terms, and the negation of those subtracted."""
    width = max(graph.nodes[each.node].width for each in sums)
    area = model.of_unit(Shape(Op.ADD, width, (width, width))).area
    area += model.of_choice([each.term for each in sums]).area
    for _, term, is_negated in sums:
        if is_negated:  # each bit is inverted if a lower one is 1
            area += significant_bits(term, signed=True) * (model.area["xor"] + model.area["gate"])
    return area
