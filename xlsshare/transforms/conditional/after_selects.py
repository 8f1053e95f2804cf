"""The pass that puts one operator behind a select, in place of one on each of its arms."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, COMMUTATIVE, GATES, WIRING, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, coalesce, follow, runs_of
from xlsshare.proof.transformations import Identity
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd
from xlsshare.support.collect import grouped
from xlsshare.support.deadline import check_time
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter

_MIN_OPERAND_BITS = 4
_MAX_NODES_ABOVE = 64  # that are looked at, for one operand
_IGNORE_LEADING_ZEROS = (Op.EQ, Op.ULT, Op.PARITY)


class _Use(NamedTuple):
    """An operator, and the position of the operand in which it differs from its like."""

    node: int
    position: int


class OperateAfterSelects(Pass):
    """Lets one operator read a select that is there anyway, in place of one for each arm.

    Before:  r = s ? a : b;  z = s ? a == 0 : b == 0
    After:   r = s ? a : b;  z = r == 0
    """

    name = "operate-after-selects"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer, for each kind of operator, the selects that serve most of them first."""
        changes, done = Substituter(log, context), set[int]()
        for uses in grouped(_uses(changes)).values():
            if len(uses) < 2:
                continue
            check_time()
            served = grouped(pair for use in uses for pair in _serving(changes.analyses, use))
            for selected in sorted(served, key=lambda each: (-len(served[each]), each)):
                left = {use: opened for use, opened in served[selected] if use.node not in done}
                if len(left) > 1:
                    _offer(changes, selected, left)
                    done.update(use.node for use in left)
        remark = "one operator behind a select does its work, and that of the other arms"
        return changes.applied(remark, only_while_visible=True)


def _uses(changes: Substituter) -> Iterator[tuple[Hashable, _Use]]:
    """Yield each operator under a key that it shares with those that differ in one operand."""
    nodes = changes.graph.nodes
    for at, (op, width, args, _, _) in enumerate(nodes):
        if not nodes[at].is_operator or op in CHOICES | GATES | {Op.TWO_STATE} or len(args) > 2:
            continue
        for position, arg in enumerate(args):
            if nodes[arg].width < _MIN_OPERAND_BITS or nodes[arg].op is Op.CONST:
                continue
            others: Hashable = args[:position] + args[position + 1 :], nodes[arg].width
            if _may_widen(nodes, nodes[at], position):
                others = nodes[args[1 - position]].value if len(args) > 1 else None
            if changes.may_change(at):
                yield (op, width, op in COMMUTATIVE or position, others), _Use(at, position)


def _may_widen(nodes: tuple[Node, ...], node: Node, position: int) -> bool:
    """Say whether an operator tests one value, and would say the same with more leading zeros."""
    others = (arg for k, arg in enumerate(node.args) if k != position)
    return node.op in _IGNORE_LEADING_ZEROS and all(nodes[x].op is Op.CONST for x in others)


def _serving(analyses: Analyses, use: _Use) -> Iterator[tuple[int, tuple[_Use, set[int]]]]:
    """Find the values that equal an operand whenever its operator is visible.

    Each comes with the selects that show this.
    """
    nodes, visible = analyses.graph.nodes, analyses.visibility.of[use.node]
    operand = nodes[use.node].args[use.position]
    width = nodes[operand].width
    yield operand, (use, set())
    if visible in (TRUE, FALSE) or not (above := _above(analyses, operand, visible)):
        return
    behind = set[int]()
    wanted = _resolved(analyses, runs_of(nodes, operand), visible, behind)
    for value in above:
        size = nodes[value].width
        is_same_clock = all(
            analyses.domains[base] == analyses.domains[use.node] for base in bases_of(nodes, value)
        )
        if size == width or (size > width and _may_widen(nodes, nodes[use.node], use.position)):
            opened, zeros = set(behind), [Run(CONSTANT, 0, size - width)] * (size > width)
            found = _resolved(analyses, runs_of(nodes, value), visible, opened)
            if is_same_clock and value != operand and found == coalesce([*wanted, *zeros]):
                yield value, (use, opened)


def _above(analyses: Analyses, operand: int, visible: Bdd) -> list[int]:
    """List the selects, and the wiring behind them, that may pass some bits of an operand on."""
    graph, found = analyses.graph, dict[int, bool]()  # whether a select lies on the way to each
    found |= dict.fromkeys(bases_of(graph.nodes, operand)[:1], False)
    for at in (pending := list(found)):
        for user in graph.users[at]:
            node = graph.nodes[user]
            if user in found or sum(found.values()) > _MAX_NODES_ABOVE:
                continue
            if node.op in WIRING or (
                node.op in CHOICES and analyses.conditions.possible_arms(node, visible) == {at}
            ):
                found[user] = found[at] or node.op in CHOICES
                pending.append(user)
    return [at for at, is_selected in found.items() if is_selected]


def _resolved(analyses: Analyses, runs: list[Run], condition: Bdd, opened: set[int]) -> list[Run]:
    """Follow some bits back through the selects that a condition decides. Add those to `opened`."""
    nodes, found, pending = analyses.graph.nodes, list[Run](), runs[::-1]
    while pending:
        run = pending.pop()
        is_chosen = run.base != CONSTANT and nodes[run.base].op in CHOICES
        if (
            is_chosen
            and len(arms := analyses.conditions.possible_arms(nodes[run.base], condition)) == 1
        ):
            opened.add(run.base)
            pending += follow(run, runs_of(nodes, arms.pop()))[::-1]
        else:
            found.append(run)
    return coalesce(found)


def _offer(changes: Substituter, selected: int, uses: dict[_Use, set[int]]) -> None:
    """Offer one operator on a selected value, in place of these."""
    b, (first, position) = changes.b, next(iter(uses))
    node, b.origin = b.nodes[first], changes.graph.origins[first]
    operands = list(node.args)
    if _may_widen(changes.graph.nodes, node, position):
        operands = [b.resize(arg, b.width(selected)) for arg in operands]
    operands[position] = selected
    new = b.copy(node, operands)
    changes.offer({use.node: Identity(new, frozenset({use.node, *uses[use]})) for use in uses})
