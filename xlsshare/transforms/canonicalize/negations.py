"""Moves negations behind the select that they feed, so that `s ? -x : -y` needs only one."""

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SUMS, Op
from xlsshare.ir.wiring import bases_of

_ALL_OR_NONE_X = PRODUCTS | DIVISIONS | SUMS | {Op.SOURCE}


def _as_negation(b: Builder, graph: Graph, at: int) -> tuple[int, int] | None:
    """Match a node with one reader as `c ? -x : x`, and give (c, x). A plain `-x` has c = 1."""
    op, width, args, _, _ = b.nodes[at]
    if op not in SUMS or at >= len(graph.nodes) or len(graph.readers[at]) != 1:
        return None
    if op is Op.SUB:
        return (b.const(1, 1), b.look(at).args[1]) if b.constant(args[0]) == 0 else None
    # An adder negates as `(x ^ {c, c, ...}) + 0 + c`.
    terms = [arg for arg in args[:2] if b.constant(arg) != 0]
    if len(args) < 3 or len(terms) != 1 or b.nodes[terms[0]].op is not Op.XOR:
        return None
    flipped, mask = b.nodes[terms[0]].args, b.repeat(args[2], width)
    if len(flipped) != 2 or mask not in flipped:
        return None
    b.look(at)
    return args[2], b.look(terms[0]).args[1 - flipped.index(mask)]


def _may_be_partly_x(b: Builder, value: int) -> bool:
    """Say whether a value can mix x and known bits, if no input or register does."""
    bases = bases_of(b.nodes, value)
    return len(bases) > 1 or any(b.nodes[base].op not in _ALL_OR_NONE_X for base in bases)


def negate_after_select(b: Builder, graph: Graph, model: CostModel, at: int) -> int | None:
    """Turn `s ? -x : y` into `negate_if(s, s ? x : y)`, where that is estimated to be smaller."""
    node = b.nodes[at]
    negations = {arm: parts for arm in node.choices if (parts := _as_negation(b, graph, arm))}
    if not negations:
        return None
    signs, values = [], []
    for arm in node.choices:
        sign, value = negations.get(arm) or (b.const(0, 1), arm)
        signs.append(sign)
        values.append(value)
    sign = b.select(zip(node.tests, signs[:-1], strict=True), signs[-1])
    value = b.select(zip(node.tests, values[:-1], strict=True), values[-1])
    # An arm that was only wired through now meets an adder, where one x bit makes all bits x.
    if any(_may_be_partly_x(b, arm) for arm in node.choices if arm not in negations):
        value = b.two_state(value)
    result = b.negate_if(sign, value)

    inverter = model.area["xor"] * node.width
    before = sum(model.of_node(b.nodes, each).area for each in (at, *negations))
    before += inverter * sum(b.nodes[each].op is Op.ADD for each in negations)
    after = model.of_choice([b.runs(each) for each in values]).area
    after += model.of_node(b.nodes, result).area
    after += inverter + model.area["gate"] * len(signs)
    return result if after < before else None
