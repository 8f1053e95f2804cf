"""Builds multiplexers that have one input for each distinct source, bit by bit."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns
from xlsshare.solvers.bdd import FALSE, Bdd, Diagrams

Column = dict[Run, Bdd]
"""The sources of some adjacent bits, each with a BDD for when it is wanted. No two are at once."""


def columns_of(bdd: Diagrams, arms: Sequence[tuple[Bdd, Sequence[Run]]]) -> list[Column]:
    """Split (condition, value) arms into columns of bits, and merge equal sources in each."""
    found = []
    for _, _, runs in columns([value for _, value in arms]):
        column: Column = {}
        for (when, _), run in zip(arms, runs, strict=True):
            if run:
                column[run] = bdd.or_(column.get(run, FALSE), when)
        wanted = {run: when for run, when in column.items() if when != FALSE}
        found.append(wanted or dict([column.popitem()]))  # if none is wanted, any will do
    return found


def repeats_one_bit(column: Iterable[Run]) -> bool:
    """Say whether every source is one bit, repeated, so that a one-bit multiplexer will do."""
    for run in column:
        is_uniform = run.start in (0, mask(run.width)) if run.base == CONSTANT else run.step == 0
        if run.width == 1 or not is_uniform:
            return False
    return True


def lanes(found: Iterable[Column]) -> list[list[Column]]:
    """Group adjacent columns that have the same conditions, so that one select serves them."""

    def key(numbered: tuple[int, Column]) -> object:
        number, column = numbered
        stands_alone = repeats_one_bit(column) and len(column) > 1
        return number if stands_alone else list(column.values())

    return [[column for _, column in lane] for _, lane in groupby(enumerate(found), key)]


def multiplex(
    b: Builder, conditions: Conditions, found: Iterable[Column], *, first_is_default: bool = False
) -> int:
    """Build multiplexers that give, in each column, the source whose condition holds.

    The default arm needs no test. With `first_is_default` it is the first source, and otherwise a
    zero, or else the source with the largest condition.
    """
    parts = []
    for lane in lanes(found):
        values = [b.wire(runs) for runs in zip(*lane, strict=True)]
        arms = list(zip(lane[0].values(), values, strict=True))
        if not first_is_default:
            arms.sort(key=lambda arm: (b.constant(arm[1]) != 0, -conditions.bdd.size(arm[0])))
        width = b.width(values[0])
        if len(lane) == 1 and repeats_one_bit(lane[0]):
            parts.append(b.repeat(_select(b, conditions, arms, 1), width))
        else:
            parts.append(_select(b, conditions, arms, width))
    return b.concat(*parts)


def _select(b: Builder, conditions: Conditions, arms: list[tuple[Bdd, int]], width: int) -> int:
    """Select among the low bits of (when, value) arms, of which the first is the default.

    A test must hold when its arm is wanted, and not when another is. In between it is free, which
    often makes it smaller.
    """
    bdd, ((default_when, default), *others) = conditions.bdd, arms
    wanted_later = [default_when]  # a stack: for each arm, when one after it is wanted
    for when, _ in reversed(others[1:]):
        wanted_later.append(bdd.or_(wanted_later[-1], when))
    taken, chosen = FALSE, []
    for when, value in others:
        test = conditions.separate(when, bdd.or_(wanted_later.pop(), taken))
        taken = bdd.or_(taken, test)
        chosen.append((conditions.build(b, test), b.slice(value, 0, width)))
    return b.select(chosen, b.slice(default, 0, width))
