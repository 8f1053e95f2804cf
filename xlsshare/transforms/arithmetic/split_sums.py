"""Cuts wide sums where narrow ones end, so that narrow ones side by side can share the pieces."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import CHOICES, SUMS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, follow, runs_of
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep

_MIN_PIECE_BITS = 4  # a narrower adder cannot pay for a multiplexer
_MAX_SOURCES = 64  # arms, runs or cuts that are followed for one value, which keeps this linear

Cut = tuple[int, int]  # a sum, and the bit at which a new piece starts


class SplitSums(Pass):
    """Splits a sum into pieces that are chained by their carries.

    Before:  y = wide ? a + b : {a[15:8] + b[15:8], a[7:0] + b[7:0]}
    After:   the wide sum is two 8-bit adders too, so each can later fold with a narrow one

    This costs a little area, and pays only if the pieces then fold.
    """

    name = "split-sums"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        graph, cuts = log.entity.graph, dict[int, set[int]]()
        for at, bit in (*_cuts_by_operands(graph), *_cuts_by_results(graph)):
            if _MIN_PIECE_BITS <= bit <= graph.nodes[at].width - _MIN_PIECE_BITS:
                cuts.setdefault(at, set()).add(bit)
        if not cuts:
            return log
        sweep = Sweep(log, context)
        return sweep.run(lambda node: _split(sweep.b, node, cuts.get(sweep.old[node], set())))


def _split(b: Builder, node: int, cuts: set[int]) -> int | None:
    """Build a sum as a chain of narrower sums, one from each cut to the next."""
    if not cuts:
        return None
    op, width, (x, y, *carry), _, _ = b.nodes[node]
    if op is Op.SUB:
        y, carry = b.not_(y), [b.const(1, 1)]
    pieces = []
    for low, high in pairwise([0, *sorted(cuts), width]):
        size = high - low
        with_carry_out = size if high == width else size + 1
        terms = [b.resize(b.slice(value, low, size), with_carry_out) for value in (x, y)]
        total = b.add(*terms, *carry)
        pieces.append(b.slice(total, 0, size))
        carry = [b.bit(total, -1)]
    return b.concat(*pieces)


def _cuts_by_operands(graph: Graph) -> Iterator[Cut]:
    """Find where to cut sums that read one value: where one's bits end and another's begin."""
    readers: dict[int, list[tuple[int, Run]]] = {}  # of each value: sums, and the bits they read
    for at, node in enumerate(graph.nodes):
        if node.op not in SUMS:
            continue
        for operand in node.args[:2]:
            run = runs_of(graph.nodes, operand)[0]
            is_most_of_it = run.width >= max(_MIN_PIECE_BITS, node.width - 1)
            if run.base != CONSTANT and run.step == 1 and is_most_of_it:
                readers.setdefault(run.base, []).append((at, run))
    for sums in readers.values():
        joints = {run.start for _, run in sums} & {run.last + 1 for _, run in sums}
        if len(joints) <= _MAX_SOURCES:
            yield from ((at, joint - run.start) for at, run in sums for joint in joints)


def _cuts_by_results(graph: Graph) -> Iterator[Cut]:
    """Cut a sum in one arm of a select where, in another arm, one sum ends and another begins."""
    nodes = graph.nodes
    arms_of: dict[int, list[list[Run]]] = {}
    for at, node in enumerate(nodes):
        if node.op not in CHOICES:
            continue
        arms = arms_of[at] = _flat_arms(nodes, node, arms_of)
        if all(len(runs) == 1 for runs in arms):
            continue
        sums = [[_if_sum(nodes, run) for run in column] for _, _, column in columns(arms)]
        for below, above in pairwise(sums):
            if any(x and y and x.base != y.base for x, y in zip(below, above, strict=True)):
                yield from ((run.base, run.start) for run in above if run)


def _flat_arms(
    nodes: Sequence[Node], select: Node, arms_of: dict[int, list[list[Run]]]
) -> list[list[Run]]:
    """List the arms of a select as runs, with each inner select replaced by its own arms.

    Inner selects that lie side by side in one arm give their nth arms together, not every
    combination. The result only suggests cuts, so it need not be complete.
    """
    arms = []
    for value in select.choices:
        options = [
            [follow(run, inner) for inner in arms_of[run.base]] if run.base in arms_of else [[run]]
            for run in runs_of(nodes, value)[:_MAX_SOURCES]
        ]
        for turn in range(max(map(len, options))):
            arms.append([run for option in options for run in option[turn % len(option)]])
    return arms[:_MAX_SOURCES]


def _if_sum(nodes: Sequence[Node], run: Run | None) -> Run | None:
    is_sum = run and run.step == 1 and run.base != CONSTANT and nodes[run.base].op in SUMS
    return run if is_sum else None
