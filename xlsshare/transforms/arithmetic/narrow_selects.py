"""The pass that selects an operator's narrow operand, in place of its wide result."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import CHOICES, SHIFTS, SUMS, Op
from xlsshare.ir.wiring import bases_of
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep


class _Operation(NamedTuple):
    """An arm of a select as `base op operand`. An operand of 0 gives the base itself."""

    op: Op
    base: int
    operand: int
    operator: int  # the node that computes it now


class SelectOperands(Pass):
    """Moves a select in front of a sum or a shift, where the other operand is common.

    Before:  y = up ? n + 1 : n - 4;     z = s ? x + small : x
    After:   y = n + (up ? 1 : -4);      z = x + (s ? small : 0)
    """

    name = "select-operands"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        sweep = Sweep(log, context)
        rule = partial(_with_operand_selected, sweep, may_be_x_nodes(log.entity))
        return sweep.run(rule, "its narrow operand is selected, in place of its result")


def _with_operand_selected(sweep: Sweep, may_be_x: list[bool], at: int) -> int | None:
    """Replace the largest group of arms `base op x` by one `base op (selected x)`, if it pays."""
    b, node = sweep.b, sweep.b.nodes[at]
    if node.op not in CHOICES:
        return None
    groups: dict[tuple[Op, int], dict[int, _Operation]] = {}
    for arm in node.choices:
        for each in _as_operations(sweep, arm):
            groups.setdefault((each.op, each.base), {})[arm] = each
    if not groups:
        return None
    # An arm that is the base itself counts towards its group, as `base op 0`.
    (op, base), group = max(
        groups.items(), key=lambda item: len(item[1]) + (item[0][1] in node.choices)
    )
    width = max(b.width(each.operand) for each in group.values())
    operands = {arm: b.resize(each.operand, width) for arm, each in group.items()}
    # A register that holds keeps its enable, and one x bit in a value must not spoil the rest.
    pins = (b.nodes[source].pin for source in bases_of(b.nodes, base))
    is_state = any(pin and pin.kind == Register.kind for pin in pins)
    arms_before = sweep.graph.nodes[sweep.old[at]].choices
    if base in node.choices and not is_state and not any(may_be_x[arm] for arm in arms_before):
        operands[base] = b.const(0, width)
    if len(operands) < 2:
        return None
    any_will_do = next(iter(operands.values()))
    values = [operands.get(arm, any_will_do) for arm in node.choices]
    size = max(1, *map(b.significant, values))
    selected = _with_choices(b, at, [b.slice(value, 0, size) for value in values])
    shared = b.make(op, node.width, (base, b.resize(selected, width)))
    offer = _with_choices(b, at, [shared if arm in operands else arm for arm in node.choices])
    return offer if sweep.pays(offer, [at, *(each.operator for each in group.values())]) else None


def _with_choices(b: Builder, at: int, values: list[int]) -> int:
    """Build a select or an index with the tests of `at`, and these values."""
    node = b.nodes[at]
    if node.op is Op.INDEX:
        return b.index(node.args[0], values)
    return b.select(zip(node.tests, values[:-1], strict=True), values[-1])


def _as_operations(sweep: Sweep, arm: int) -> Iterator[_Operation]:
    """List the ways to read an arm as `base + operand`, or as a shift of `base`."""
    b = sweep.b
    top = b.runs(arm)[-1]
    if not top.is_plain or top.width != b.width(top.base) or not sweep.is_read_once(top.base):
        return
    op, _, args, _, _ = b.nodes[top.base]
    below = b.slice(arm, 0, b.width(arm) - top.width)
    if op in SHIFTS and arm == top.base and b.width(args[0]) == top.width:
        yield _Operation(op, args[0], args[1], top.base)
    elif op in SUMS and len(args) == 2:
        for base, operand in (args, args[::-1]) if op is Op.ADD else (args,):
            if op is Op.SUB and (constant := b.constant(operand)) is not None:
                operand = b.const(-constant, top.width)
            elif op is Op.SUB or b.constant(base) is not None:
                continue
            moved = b.concat(b.const(0, b.width(below)), operand)
            yield _Operation(Op.ADD, b.concat(below, base), moved, top.base)
