"""The operators that Yosys's `opt_share` merges: arms of one select with an operand in common.

It makes `s ? a + b : a - c` into `a + (s ? b : -c)`, so folding those saves only the negation.
It repeats this on the select that it has made, and on one that had the old select as an arm.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.cost.model import CostModel, Price
from xlsshare.cost.neighbours import Trees
from xlsshare.ir.graph import SINK, Graph, shape_of
from xlsshare.ir.ops import CHOICES, GATES, SUMS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bit_of, offsets, runs_of, significant_bits
from xlsshare.support.collect import grouped

_MERGEABLE = SUMS | GATES | {Op.EQ}


class _Key(NamedTuple):
    """What operators must have in common to be merged."""

    op: Op  # ADD stands for SUB too
    operand: Run  # the lowest bits of the common operand
    is_subtracted: bool
    offset: int = 0  # of the result, in its arm


class _Member(NamedTuple):
    """An operator, and what it combines with the common operand."""

    node: int
    term: tuple[Run, ...]
    is_negated: bool  # it is subtracted, and no constant


_Group = list[_Member]
_Readings = dict[int, list[tuple[_Key, _Member]]]  # by operator, one for each of its operands


def merged_arms(
    graph: Graph, model: CostModel, prices: list[Price], trees: Trees
) -> dict[int, float]:
    """Return, by operator, the share of its area that merging saves, and delay it in `prices`."""
    parts: dict[int, float] = {}
    readings = _readings(graph, trees)
    pending = _by_size(_behind_selects(graph, readings))
    while pending:
        group = pending.pop()
        members = list({each.node: each for each in group if each.node not in parts}.values())
        if len(members) < 2 or not (own := sum(prices[each.node].area for each in members)):
            continue
        results = [[Run(each.node, 0, graph.nodes[each.node].width)] for each in members]
        saved = own + model.of_choice(results).area - _merged_area(graph, members, model, prices)
        negated = _negated(members)
        slower = model.delay["common_carry"] * bool(negated)
        for at, _, _ in members:
            parts[at], price = min(1, max(0, saved / own)), prices[at]
            prices[at] = price._replace(delay=price.delay + slower, carry=price.carry + slower)
        terms = (each.term[0] for each in members if each not in negated)
        inner = (run.base for run in terms if run.is_plain and not run.start)
        pending += _by_size(grouped(x for at in inner for x in readings.get(at, ())).values())
    for one, other in _opposites(graph) if not model.family else ():
        if parts.keys().isdisjoint((one, other)) and (area := prices[one].area):
            parts[one] = min(1, model.area["xor"] * graph.nodes[one].width / area)
    return parts


def _by_size(groups: Iterable[_Group]) -> list[_Group]:
    """Order the groups of several operators as a stack, with the first of the largest on top."""
    several = (group for group in groups if len(group) > 1)
    return sorted(several, key=len, reverse=True)[::-1]


def _readings(graph: Graph, trees: Trees) -> _Readings:
    """Find the operators that Yosys could merge. Each has two operands and one reader."""
    nodes, found = graph.nodes, _Readings()
    compared = {
        frozenset(_lowest_bits(graph, at)) for at, n in enumerate(nodes) if n.op in (Op.ULT, Op.SLT)
    }
    for at, (op, _, args, _, _) in enumerate(nodes):
        if op not in _MERGEABLE or len(args) != 2 or nodes[args[0]].width == 1:
            continue
        reader, *others = graph.readers[at] or (SINK,)
        if others or reader == SINK or nodes[reader].op not in _MERGEABLE | CHOICES:
            continue
        if _is_in_a_tree(graph, at, trees):
            continue
        x, y = (tuple(runs_of(nodes, arg)) for arg in args)
        subtracts = op is Op.SUB
        if subtracts and frozenset(_lowest_bits(graph, at)) in compared:
            continue  # its cell gives the comparison too, and so must stay
        kind = Op.ADD if subtracts else op
        is_negated = subtracts and any(run.base != CONSTANT for run in y)
        found[at] = [
            (_Key(kind, x[0], is_subtracted=False), _Member(at, y, is_negated)),
            (_Key(kind, y[0], is_subtracted=subtracts), _Member(at, x, is_negated=False)),
        ]
    return found


def _behind_selects(graph: Graph, readings: _Readings) -> Iterator[_Group]:
    """Yield the like operators in the arms of each select.

    If all its arms are in one group, the select becomes such an operator, and may join another.
    """
    nodes = graph.nodes
    # For an operator or for such a select, the groups that it brings to the select that reads it.
    brought = {at: [(key, [member]) for key, member in each] for at, each in readings.items()}
    for select, node in enumerate(nodes if readings else ()):
        if node.op not in CHOICES or brought.keys().isdisjoint(graph.drivers[select]):
            continue
        arms: dict[_Key, dict[int, _Group]] = {}
        for choice in node.choices:
            for low, run in offsets(runs_of(nodes, choice)):
                for key, members in brought.get(run.base, ()):
                    placed = key._replace(offset=key.offset + low - run.start)
                    arms.setdefault(placed, {})[choice] = members
        is_read_once = len(graph.readers[select]) == 1
        for key, by_arm in arms.items():
            group = [member for members in by_arm.values() for member in members]
            yield group
            if is_read_once and len(by_arm) == len(node.choices):
                brought.setdefault(select, []).append((key, group))


def _opposites(graph: Graph) -> Iterator[tuple[int, int]]:
    """Yield the differences of `s ? x - y : y - x`. One row of XOR gates can follow that select."""
    nodes, seen = graph.nodes, dict[tuple[int, ...], int]()
    for at in (at for at, node in enumerate(nodes) if node.op is Op.SUB):
        (x, y), (select, *others) = nodes[at].args, graph.readers[at] or (SINK,)
        if not others and select != SINK and nodes[select].op in CHOICES:
            seen[select, x, y] = at
            if (select, y, x) in seen and x != y:
                yield at, seen[select, y, x]


def _lowest_bits(graph: Graph, at: int) -> Iterator[Run]:
    return (bit_of(graph.nodes, arg, 0) for arg in graph.nodes[at].args)


def _is_in_a_tree(graph: Graph, at: int, trees: Trees) -> bool:
    """Say whether a sum becomes one cell with its terms. Such a cell is not merged.

    A difference of unsigned values stays a cell of its own, since its borrow is repeated above it.
    """
    nodes = graph.nodes

    def is_unsigned_difference(term: int) -> bool:
        tops = (bit_of(nodes, arg, nodes[arg].width - 1) for arg in nodes[term].args)
        is_narrow = nodes[term].op is Op.SUB and nodes[term].width < nodes[at].width
        return is_narrow and all(top == Run(CONSTANT, 0, 1) for top in tops)

    return not all(map(is_unsigned_difference, trees.get(at, ())))


def _merged_area(
    graph: Graph, members: Sequence[_Member], model: CostModel, prices: Sequence[Price]
) -> float:
    """Price the one operator that is left, the multiplexer of the terms, and their negation."""
    largest = max((each.node for each in members), key=lambda at: prices[at].area)
    area, negated = prices[largest].area, _negated(members)
    are_constant = all(run.base == CONSTANT for each in members for run in each.term)
    if negated or are_constant:  # then every bit of the merged term varies
        shape = shape_of(graph.nodes, graph.nodes[largest])
        area = model.of_unit(shape._replace(op=Op.ADD) if negated else shape).area
    area += model.of_choice([each.term for each in members]).area
    for _, term, _ in negated:  # each bit is inverted if a lower one is 1
        area += significant_bits(term, signed=True) * (model.area["xor"] + model.area["gate"])
    return area


def _negated(members: Sequence[_Member]) -> list[_Member]:
    """List the members whose terms need a negation. None does, if all are subtracted."""
    subtracted = [each for each in members if each.is_negated]
    return subtracted if len(subtracted) < len(members) else []
