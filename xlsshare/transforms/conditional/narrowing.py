"""The pass that narrows operators, and takes gates off their operands, by when they are used."""

from collections.abc import Iterator

from xlsshare.analysis.atoms import is_code, run_of
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import CHOICES, DIVISIONS, PRODUCTS, SHIFTS, SUMS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.proof.transformations import Identity
from xlsshare.solvers.bdd import FALSE, TRUE
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter

_ARITHMETIC = SUMS | PRODUCTS | DIVISIONS | SHIFTS | {Op.ULT, Op.SLT}
# Of an operator's area. For less, it is better to keep operands that others may have in common.
_MIN_SAVING = 0.15
_MIN_GATES_SAVED = 12  # synthesis finds less by itself
_MIN_GATED_BITS = 4  # synthesis finds what is redundant in narrower logic


class NarrowByUse(Pass):
    """Gives an operator the operand bits that are known whenever it is visible.

    Before:  y = n < 4 ? a >> n : b;         z = s ? (s ? c : 0) * d : e
    After:   y = n < 4 ? a >> n[1:0] : b;    z = s ? c * d : e
    """

    name = "narrow-by-use"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Take off the gates first, since the bits behind them may be known."""
        changes = Substituter(log, context)
        for at in _sometimes_visible(changes, CHOICES):
            _offer_without_gate(changes, at)
        remark = "only one of its arms is taken while its result is used"
        changes = Substituter(changes.applied(remark, only_while_visible=True), context)
        for at in _sometimes_visible(changes, _ARITHMETIC):
            _offer_narrowed(changes, at)
        remark = "some bits of its operands are known while its result is used"
        return changes.applied(remark, only_while_visible=True)


def _sometimes_visible(changes: Substituter, ops: frozenset[Op]) -> Iterator[int]:
    for at, node in enumerate(changes.graph.nodes):
        is_wanted = node.op in ops and changes.may_change(at)
        if is_wanted and changes.analyses.visibility.of[at] not in (TRUE, FALSE):
            yield at


def _offer_without_gate(changes: Substituter, at: int) -> None:
    """Replace a select before arithmetic by its arm, if no other is taken while it is visible."""
    analyses, graph = changes.analyses, changes.graph
    readers = (graph.nodes[each].op for each in graph.readers[at] if each != SINK)
    if graph.nodes[at].width < _MIN_GATED_BITS or _ARITHMETIC.isdisjoint(readers):
        return
    taken = analyses.conditions.possible_arms(graph.nodes[at], analyses.visibility.of[at])
    if len(taken) == 1:
        changes.accept({at: Identity(taken.pop(), frozenset([at]))})


def _offer_narrowed(changes: Substituter, at: int) -> None:
    """Offer an operator on constants in place of its known bits, if that makes it much smaller."""
    b, node, known, opened = changes.b, changes.graph.nodes[at], dict[Run, int](), {at}
    for atom, value in changes.analyses.bdd.implied_literals(changes.analyses.visibility.of[at]):
        if not is_code(atom):
            known[bit := run_of(atom)] = value
            if compared := dict(_known_from(b, bit.base, value)):
                known |= compared
                opened.add(bit.base)
    if {bit.base for bit in known}.isdisjoint(r.base for x in node.args for r in b.runs(x)):
        return
    b.origin = changes.graph.origins[at]
    operands = [b.wire(_value_of(bit, known) for bit in _bits(b, arg)) for arg in node.args]
    new, price = b.copy(node, operands), changes.context.model.of_node
    after = sum(price(b.nodes, each).area for each in sorted(changes.made([new])))
    before, gate = price(b.nodes, at).area, changes.context.model.area["gate"]
    if before - after > max(_MIN_SAVING * before, _MIN_GATES_SAVED * gate):
        changes.accept({at: Identity(new, frozenset(opened))})


def _known_from(b: Builder, test: int, holds: bool) -> Iterator[tuple[Run, int]]:
    """List the bits that follow from a comparison of a wide value with a constant."""
    op, _, args, _, _ = b.nodes[test]
    if op not in (Op.EQ, Op.ULT):
        return
    for position, arg in enumerate(args):
        if (number := b.constant(args[1 - position])) is None:
            continue
        known = {}
        if op is Op.EQ and holds:
            known = {k: number >> k & 1 for k in range(b.width(arg))}
        elif op is Op.ULT and holds == (position == 0):  # x < c holds, or c < x does not
            known = dict.fromkeys(range(max(0, number - holds).bit_length(), b.width(arg)), 0)
        for k, bit in enumerate(_bits(b, arg)):
            if k in known and bit.base != CONSTANT:
                yield bit._replace(inverted=False), known[k] ^ bit.inverted


def _bits(b: Builder, value: int) -> Iterator[Run]:
    return (run.cut(k, 1) for run in b.runs(value) for k in range(run.width))


def _value_of(bit: Run, known: dict[Run, int]) -> Run:
    value = known.get(bit._replace(inverted=False))
    return bit if value is None else Run(CONSTANT, value ^ bit.inverted, 1)
