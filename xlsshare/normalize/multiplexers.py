"""Multiplexers with one input for each distinct source, bit by bit."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from xlsshare.analysis.bdd import FALSE, Diagrams
from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import mask
from xlsshare.ir.wiring import CONSTANT, Run, columns

Column = dict[Run, int]
"""The sources of some adjacent bits, and when each is wanted. No two are wanted at once."""


def columns_of(bdd: Diagrams, arms: Sequence[tuple[int, Sequence[Run]]]) -> list[Column]:
    """From (when, value) arms. A value that is narrower than others wants nothing up there."""
    found = []
    for _, _, runs in columns([value for _, value in arms]):
        column: Column = {}
        for (when, _), run in zip(arms, runs, strict=True):
            if run:
                column[run] = bdd.or_(column.get(run, FALSE), when)
        found.append(
            {run: f for run, f in column.items() if f != FALSE} or dict([column.popitem()])
        )
    return found


def is_flat(column: Iterable[Run]) -> bool:
    """Whether every source is one bit, repeated."""
    return all(
        run.width > 1
        and (run.start in (0, mask(run.width)) if run.base == CONSTANT else not run.step)
        for run in column
    )


def lanes(found: Iterable[Column]) -> list[list[Column]]:
    """Adjacent columns that one select can serve."""
    kinds = groupby(found, lambda c: (list(c.values()), is_flat(c) and len(c) > 1 and id(c)))
    return [list(lane) for _, lane in kinds]


def multiplex(
    b: Builder, conditions: Conditions, found: Iterable[Column], *, ordered: bool = False
) -> int:
    """No two conditions of a select hold at once. If `ordered`, the first source is the default."""
    bdd, parts = conditions.bdd, []
    for lane in lanes(found):
        values = [b.wire(runs) for runs in zip(*lane, strict=True)]
        width, span = b.width(values[0]), 1 if is_flat(lane[0]) and len(lane) == 1 else 0
        arms = list(zip(lane[0].values(), values, strict=True))
        if not ordered:
            arms.sort(key=lambda arm: (b.constant(arm[1]) != 0, -bdd.size(arm[0])))
        later, taken, chosen = [arms[0][0]], FALSE, []
        for when, _ in arms[:1:-1]:
            later.append(bdd.or_(later[-1], when))
        for when, value in arms[1:]:
            test = conditions.separate(when, bdd.or_(later.pop(), taken))
            taken = bdd.or_(taken, test)
            chosen.append((conditions.build(b, test), b.slice(value, 0, span or width)))
        value = b.select(chosen, b.slice(arms[0][1], 0, span or width))
        parts.append(b.repeat(value, width) if span else value)
    return b.concat(*parts)
