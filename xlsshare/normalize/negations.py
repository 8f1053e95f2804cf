"""Negations move behind the select that they feed: `s ? -x : x` and `s ? -x : -y` need one."""

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, Op
from xlsshare.ir.wiring import bases_of

_ALL_OR_NONE_X = PRODUCTS | DIVISIONS | {Op.ADD, Op.SUB, Op.SOURCE}


def negated(b: Builder, condition: int, value: int) -> int:
    """`-value` if `condition`, and otherwise `value`."""
    width = b.width(value)
    return b.add(b.xor(value, b.repeat(condition, width)), b.const(0, width), condition)


def _taken_apart(b: Builder, graph: Graph, at: int) -> tuple[int, int] | None:
    """The condition and the value of a negation that has just one reader."""
    op, width, args, _, _ = b.nodes[at]
    if op not in (Op.ADD, Op.SUB) or at >= len(graph.nodes) or len(graph.readers[at]) != 1:
        return None
    if op is Op.SUB:
        return (b.const(1, 1), b.look(at).args[1]) if b.constant(args[0]) == 0 else None
    terms = [arg for arg in args[:2] if b.constant(arg) != 0]
    if len(args) < 3 or len(terms) > 1 or not terms or b.nodes[terms[0]].op is not Op.XOR:
        return None
    flipped, mask = b.nodes[terms[0]].args, b.repeat(args[2], width)
    if len(flipped) != 2 or mask not in flipped:
        return None
    b.look(at)
    return args[2], b.look(terms[0]).args[1 - flipped.index(mask)]


def _may_be_partly_x(b: Builder, value: int) -> bool:
    """Whether a value can have x and known bits, given that each input and register has not."""
    bases = bases_of(b.nodes, value)
    return len(bases) > 1 or any(b.nodes[base].op not in _ALL_OR_NONE_X for base in bases)


def negation_behind(b: Builder, graph: Graph, model: CostModel, at: int) -> int | None:
    """Only where a select then loses an arm, or two negations become one."""
    node = b.nodes[at]
    values = [*node.args[1::2], node.args[-1]] if node.op is Op.SELECT else []
    found = {value: parts for value in values if (parts := _taken_apart(b, graph, value))}
    if not found:
        return None
    conditions, plain = zip(*(found.get(v) or (b.const(0, 1), v) for v in values), strict=True)
    before = sum(model.of_node(b.nodes, value).area for value in (at, *found))
    before += model.area["xor"] * node.width * sum(b.nodes[value].op is Op.ADD for value in found)
    condition, value = (
        b.select(zip(node.args[:-1:2], arms[:-1], strict=True), arms[-1])
        for arms in (conditions, plain)
    )
    # An arm that was only wired through now meets an adder, where one x bit makes all bits x.
    if any(_may_be_partly_x(b, arm) for arm in values if arm not in found):
        value = b.two_state(value)
    result = negated(b, condition, value)
    after = (
        model.of_choice([b.runs(arm) for arm in plain]).area + model.of_node(b.nodes, result).area
    )
    after += model.area["xor"] * node.width + model.area["gate"] * len(values)
    return result if after < before else None
