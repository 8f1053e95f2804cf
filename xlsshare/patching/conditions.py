"""Lets new logic take a condition that is x as false, as the source's `if` and `case` do."""

from collections.abc import Iterable, Iterator

from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import runs_of
from xlsshare.patching.images import Images
from xlsshare.patching.source import SourceModule
from xlsshare.support.collect import grouped, reachable

Levels = dict[tuple[int, int], bool]  # by a node of the result and one of its bits


class Conditions:
    """The conditions of the source's `if` and `case` statements that may be x."""

    def __init__(self, module: SourceModule, images: Images) -> None:
        graph, self._images = images.original, images
        self._nodes = graph.nodes
        has_a_parent = module.entity.has_a_parent
        self._may_be_x = [has_a_parent or each for each in may_be_x_nodes(module.entity)]
        self._branches = {
            at
            for at, node in enumerate(graph.nodes)
            if node.op is Op.SELECT
            and graph.place(at) in module.entity.branches
            and any(self._may_be_x[test] for test in node.tests)
        }
        defaults = (graph.nodes[at].args[-1] for at in self._branches)
        fallbacks = reachable(defaults, self._used_while_x) & images.folded
        self._needed_while_x = fallbacks | self._branches

    def levels_for(self, written: Iterable[int]) -> Levels:
        """Give the level that each tested bit stands for while it is x, in the logic of some nodes.

        That logic needs none unless it does the work of such a statement, or of an operator under
        an `else` or a `default`. A bit that the source tests both ways has none, since no one level
        suits both tests.
        """
        if all(self._needed_while_x.isdisjoint(self._images.owners.get(at, ())) for at in written):
            return {}
        found = grouped(self._tested_bits())
        return {bit: levels[0] for bit, levels in found.items() if len(set(levels)) == 1}

    def _used_while_x(self, at: int) -> Iterable[int]:
        node = self._nodes[at]
        if at not in self._branches:
            return node.args
        return (*(value for test, value in node.arms if not self._may_be_x[test]), node.args[-1])

    def _tested_bits(self) -> Iterator[tuple[tuple[int, int], bool]]:
        """Yield each bit of the result that the source tests, with the level that fails it."""
        tests = {test for at in self._branches for test in self._nodes[at].tests}
        known = (runs_of(self._nodes, each)[0] for each in tests if self._may_be_x[each])
        for bit in reachable(known, self._parts_of):
            (run,) = self._images.of([bit])
            yield (run.base, run.start), run.inverted

    def _parts_of(self, test: Run) -> Iterator[Run]:
        """Yield the bits that a gate or a comparison with a constant joins, and that may be x.

        The test holds only if all of them are 1, or only if one of them is.
        """
        node = self._nodes[test.base] if test.base > CONSTANT else None
        if node is None or node.width > 1 or node.op not in (Op.AND, Op.OR, Op.EQ):
            return
        sides = [
            [run.cut(k, 1) for run in runs_of(self._nodes, arg) for k in range(run.width)]
            for arg in node.args
        ]
        if node.op is Op.EQ:
            pairs = (sorted(pair) for pair in zip(*sides, strict=True))
            bits = [
                bit if one.start else bit.invert() for one, bit in pairs if one.base == CONSTANT
            ]
        else:
            bits = [bit for (bit,) in sides]
        for bit in (each for each in bits if each.base > CONSTANT and self._may_be_x[each.base]):
            yield bit.invert() if test.inverted else bit
