"""The pass that puts a sum and a difference of the same operands on one adder."""

from functools import partial

from xlsshare.ir.ops import Op
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep


class AddOrSubtract(Pass):
    """Gives each stage of a CORDIC the same operators, so that a schedule rolls them up.

    Before:  y = s ? a - b : a + b
    After:   y = a + (b ^ {n{s}}) + s
    """

    name = "add-or-subtract"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        sweep = Sweep(log, context)
        rule = partial(_on_one_adder, sweep, context.analyses(log).may_be_x)
        return sweep.run(rule, "its sum and its difference are on one adder")


def _on_one_adder(sweep: Sweep, may_be_x: list[bool], node: int) -> int | None:
    b = sweep.b
    op, width, args, _, _ = b.nodes[node]
    if op is not Op.SELECT or len(args) != 3:
        return None
    test, *arms = args
    by_op = {b.nodes[arm].op: b.look(arm).args for arm in arms}
    if by_op.keys() != {Op.ADD, Op.SUB} or sorted(by_op[Op.ADD]) != sorted(by_op[Op.SUB]):
        return None
    if may_be_x[sweep.graph.nodes[sweep.old[node]].args[0]]:
        test = b.two_state(test)
    (x, y), subtracts = by_op[Op.SUB], test if b.nodes[arms[0]].op is Op.SUB else b.not_(test)
    return b.add(x, b.xor(y, b.repeat(subtracts, width)), subtracts)
