"""The pass that spells out which selects need no priority."""

from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.ir.ops import Op
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep

_MIN_TESTS = 3  # with fewer, a chain of multiplexers is as small


class LowerParallelSelects(Pass):
    """Turns a select into AND-OR logic, where only the facts make its tests exclusive.

    Before:  y = s[0] ? a : s[1] ? b : s[2] ? c : 0
    After:   y = {8{s[0]}} & a | {8{s[1]}} & b | {8{s[2]}} & c

    Neither a writer nor synthesis knows the facts, so both would keep the priority.
    """

    name = "lower-parallel-selects"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        if not context.facts:
            return log
        sweep = Sweep(log, context)
        sweep.protected |= context.logic_behind_facts(log.entity)
        b, graph, may_be_x = sweep.b, sweep.graph, may_be_x_nodes(log.entity)
        plain = Conditions(b.nodes, context.manager.bdd)
        informed = Conditions(b.nodes, context.manager.bdd, context.facts)

        def lowered(at: int) -> int | None:
            """Build a select as AND-OR logic, if its tests are exclusive only given the facts."""
            node, old = b.nodes[at], sweep.old[at]
            if node.op is not Op.SELECT or len(node.tests) < _MIN_TESTS:
                return None
            if plain.are_exclusive(node.tests) or not informed.are_exclusive(node.tests):
                return None
            tests = list(node.tests)
            if any(may_be_x[test] for test in graph.nodes[old].tests):  # `if` takes x as false
                tests = [b.two_state(test) for test in tests]
            arms = zip([*tests, b.not_(b.or_(*tests))], node.choices, strict=True)
            return b.or_(*(b.and_(b.repeat(test, node.width), value) for test, value in arms))

        transformation = sweep.apply(lowered, informed.decoded)
        return log.then(transformation) if transformation else log
