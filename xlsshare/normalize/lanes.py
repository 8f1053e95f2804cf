"""Cuts wide sums where narrow ones end, so that narrow ones side by side can share their pieces."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from xlsshare.analysis.domains import frozen_nodes
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.ir.rewrite import Rewrite, rewrite
from xlsshare.ir.wiring import CONSTANT, Run, columns, follow, runs_of

_SUMS = (Op.ADD, Op.SUB)
_NARROWEST = 4
_MOST_SOURCES = 64
Cut = tuple[int, int]  # a sum, and the bit at which a new piece starts


def split_sums(entity: Entity, barred: Collection[Origin | None]) -> Rewrite | None:
    """This costs a little area, and pays only if the pieces then fold."""
    graph, frozen = entity.graph, frozen_nodes(entity)
    cuts: dict[int, set[int]] = {}
    for at, bit in (*_by_operands(graph), *_by_results(graph)):
        is_free = at not in frozen and graph.origins[at] not in barred
        if is_free and _NARROWEST <= bit <= graph.nodes[at].width - _NARROWEST:
            cuts.setdefault(at, set()).add(bit)
    if not cuts:
        return None
    b = Builder.resume(graph.nodes, graph.origins)

    def rule(at: int, copy: int) -> int | None:
        if at not in cuts:
            return None
        op, width, (x, y, *carry), _, _ = b.nodes[copy]
        y, carry = (b.not_(y), [b.const(1, 1)]) if op is Op.SUB else (y, carry)
        parts = []
        for low, high in pairwise([0, *sorted(cuts[at]), width]):
            size = high - low + (high < width)
            total = b.add(*(b.resize(b.slice(v, low, high - low), size) for v in (x, y)), *carry)
            parts.append(b.slice(total, 0, high - low))
            carry = [b.bit(total, -1)]
        return b.concat(*parts)

    return rewrite(graph, b, rule)


def _by_operands(graph: Graph) -> Iterator[Cut]:
    """Where one sum's operand ends and another's begins, inside the operand of a third."""
    reads: dict[int, list[tuple[int, Run]]] = {}
    for at, node in enumerate(graph.nodes):
        for arg in node.args[:2] if node.op in _SUMS else ():
            run = runs_of(graph.nodes, arg)[0]
            if (
                run.base != CONSTANT
                and run.step == 1
                and run.width >= max(_NARROWEST, node.width - 1)
            ):
                reads.setdefault(run.base, []).append((at, run))
    for sums in reads.values():
        joints = {run.start for _, run in sums} & {run.last + 1 for _, run in sums}
        for at, run in sums if len(joints) <= _MOST_SOURCES else ():
            yield from ((at, joint - run.start) for joint in joints)


def _by_results(graph: Graph) -> Iterator[Cut]:
    """Where one sum ends and another begins in an arm, across from the middle of a third."""
    nodes, arms = graph.nodes, dict[int, list[list[Run]]]()
    for at, node in enumerate(nodes):
        if node.op not in CHOICES:
            continue
        arms[at] = []
        for value in (*node.args[1::2], node.args[-1]) if node.op is Op.SELECT else node.args[1:]:
            runs = runs_of(nodes, value)
            options = [
                [follow(run, inner) for inner in arms[run.base]] if run.base in arms else [[run]]
                for run in runs[:_MOST_SOURCES]
            ]
            for k in range(max(map(len, options))):
                arms[at].append([run for option in options for run in option[k % len(option)]])
        arms[at] = arms[at][:_MOST_SOURCES]
        if all(len(runs) == 1 for runs in arms[at]):
            continue
        sums = [
            [
                run
                if run and run.step == 1 and run.base >= 0 and nodes[run.base].op in _SUMS
                else None
                for run in column
            ]
            for _, _, column in columns(arms[at])
        ]
        for below, above in pairwise(sums):
            if any(x and y and x.base != y.base for x, y in zip(below, above, strict=True)):
                yield from ((run.base, run.start) for run in above if run)
