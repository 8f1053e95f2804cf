"""Wiring as runs of bits, so that however it was written it has one form.

Slices, concatenations, extensions, mirrors, inversions and constants only say where each bit
comes from. Any such value is a list of runs, least significant first.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import WIRING, Op, mask
from xlsshare.ir.runs import CONSTANT, Run, run_from

# An enum's members are slow to look up.
_CONST, _SLICE, _CONCAT, _NOT = Op.CONST, Op.SLICE, Op.CONCAT, Op.NOT


def runs_of(nodes: Sequence[Node], at: int) -> list[Run]:
    """Split a value into runs of bits, the least significant first, by looking through its wiring.

    Wiring that a Builder made nests at most four deep, so the recursion is bounded.
    """
    op, width, args, value, _ = nodes[at]
    if op not in WIRING:
        return [run_from((at, 0, width, 1, False))]
    if op is _SLICE and nodes[args[0]].op not in WIRING:
        return [run_from((args[0], value, width, 1, False))]
    if op is _CONST:
        return [run_from((CONSTANT, value, width, 1, False))] if width else []
    if op is _CONCAT:
        return [run for arg in args for run in runs_of(nodes, arg)]
    (run,) = runs_of(nodes, args[0])
    if op is _SLICE:
        return [run.cut(value, width)]
    if op is _NOT:
        return [run.invert()]
    return [run._replace(width=width, step=0) if op is Op.REPEAT else run.mirror()]


def bit_of(nodes: Sequence[Node], at: int, index: int) -> Run:
    """Trace one bit of a value through its wiring, and give it as a run."""
    if nodes[at].op not in WIRING:
        return run_from((at, index, 1, 1, False))
    runs = runs_of(nodes, at)
    if len(runs) > 1:
        return cut_runs(runs, index, 1)[0]
    return runs[0] if runs[0].width == 1 else runs[0].cut(index, 1)


def bases_of(nodes: Sequence[Node], at: int) -> list[int]:
    """Give the nodes that drive a value, seen through its wiring."""
    if nodes[at].op not in WIRING:
        return [at]
    return list(dict.fromkeys(run.base for run in runs_of(nodes, at) if run.base != CONSTANT))


def coalesce(runs: Iterable[Run]) -> list[Run]:
    """Join adjacent runs, from the bottom up, wherever one continues the other."""
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        if last is None or last.base != run.base or last.inverted != run.inverted:
            joined.append(run)
        elif run.base == CONSTANT:
            joined[-1] = Run(CONSTANT, run.start << last.width | last.start, last.width + run.width)
        elif (step := run.start - last.last) in ((-1, 0, 1) if last.width == 1 else (last.step,)):
            taken = run.width if run.step == step else 1
            joined[-1] = Run(last.base, last.start, last.width + taken, step, last.inverted)
            if taken < run.width:
                joined.append(run.cut(1, run.width - 1))
        else:
            joined.append(run)
    return joined


def cut_runs(runs: Iterable[Run], low: int, width: int) -> list[Run]:
    """Take `width` bits from bit `low` up, or as many of them as there are."""
    pieces = []
    for run in runs:
        if width <= 0:
            break
        if low < run.width:
            pieces.append(run.cut(low, min(width, run.width - low)))
            width -= pieces[-1].width
        low = max(0, low - run.width)
    return pieces


def follow(run: Run, base: Sequence[Run]) -> list[Run]:
    """Replace a run's base by the runs `base`, and give the bits that the run then reads."""
    pieces = cut_runs(base, min(run.start, run.last), run.width if run.step else 1)
    if run.step < 0:
        pieces = [piece.mirror() for piece in reversed(pieces)]
    elif run.step == 0 and pieces[0].base == CONSTANT:
        pieces = [Run(CONSTANT, pieces[0].start * mask(run.width), run.width)]
    elif run.step == 0:
        pieces = [pieces[0]._replace(width=run.width, step=0)]
    return [piece.invert() for piece in pieces] if run.inverted else pieces


def offsets(runs: Iterable[Run]) -> Iterator[tuple[int, Run]]:
    """Pair each run of a value with the bit at which it starts."""
    low = 0
    for run in runs:
        yield low, run
        low += run.width


def chosen_runs(nodes: Sequence[Node], at: int) -> Iterator[tuple[int, Run]]:
    """Yield what the selects behind a value choose among, each with the bit at which it lands."""
    pending, seen = list(offsets(runs_of(nodes, at))), set[tuple[int, Run]]()
    while pending:
        if (found := pending.pop()) in seen:
            continue
        seen.add(found)
        low, run = found
        if run.base == CONSTANT or nodes[run.base].op is not Op.SELECT:
            yield found
            continue
        for arm in nodes[run.base].choices:
            pieces = offsets(follow(run, runs_of(nodes, arm)))
            pending += ((low + offset, piece) for offset, piece in pieces)


def varying_bits(
    loads: Iterable[tuple[int, Run]], width: int, ones: int = 0, zeros: int = 0
) -> int:
    """Mask the bits of a value that can be both 0 and 1, given its runs and where each lands.

    `ones` and `zeros` mask the bits that are already known to take those values.
    """
    for low, run in loads:
        may_be_one = run.start if run.base == CONSTANT else mask(run.width)
        may_be_zero = mask(run.width) & ~run.start if run.base == CONSTANT else mask(run.width)
        ones, zeros = ones | may_be_one << low, zeros | may_be_zero << low
        if ones & zeros == mask(width):
            break
    return ones & zeros


def columns(values: Sequence[Sequence[Run]]) -> Iterator[tuple[int, int, list[Run | None]]]:
    """Cut several values at the same bits: wherever any of them starts a new run.

    Yield the low bit and the width of each column, and each value's run there. A value that is too
    short for the column gives None.
    """
    if {*map(len, values)} == {1} and len({runs[0].width for runs in values}) == 1:
        yield 0, values[0][0].width, [runs[0] for runs in values]
        return
    edges = {edge for runs in values for edge in accumulate(run.width for run in runs)}
    cursors = [[0, 0] for _ in values]  # the run in hand, and the bit at which it starts
    for low, high in pairwise([0, *sorted(edges)]):
        column: list[Run | None] = []
        for runs, cursor in zip(values, cursors, strict=True):
            index, start = cursor
            if index == len(runs):
                column.append(None)
                continue
            run = runs[index]
            column.append(run if run.width == high - low else run.cut(low - start, high - low))
            if high == start + run.width:
                cursor[:] = index + 1, high
        yield low, high - low, column


def known_bits(runs: Iterable[Run]) -> tuple[int, int]:
    """Give a mask of the bits that are constant, and their values."""
    known = value = low = 0
    for run in runs:
        if run.base == CONSTANT:
            known |= mask(run.width) << low
            value |= run.start << low
        low += run.width
    return known, value


def low_zeros(runs: Sequence[Run]) -> int:
    """Count the low bits of a value that are constant 0."""
    first = runs[0]
    if first.base != CONSTANT:
        return 0
    return (first.start & -first.start).bit_length() - 1 if first.start else first.width


def significant_bits(runs: Sequence[Run], *, signed: bool) -> int:
    """Count the low bits that are left once zero extension, or sign extension, is taken off."""
    width = sum(run.width for run in runs)
    if not runs:
        return 0
    top = runs[-1].cut(runs[-1].width - 1, 1) if signed else Run(CONSTANT, 0, 1)
    for run in reversed(runs):
        if run.base == top.base == CONSTANT:
            differing = (run.invert() if top.start else run).start.bit_length()
        elif run.cut(run.width - 1, 1) == top:
            differing = 0 if run.step == 0 else run.width - 1
        else:
            differing = run.width
        width -= run.width - differing
        if differing:
            break
    return width + 1 if signed else width  # one copy of the sign stays
