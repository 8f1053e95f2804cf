"""Describes what the flip-flops of a register must hold, so that other registers can move in."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import cut_runs, offsets, varying_bits
from xlsshare.solvers.bdd import FALSE, Bdd, Diagrams

_GATES_PER_ARM = 2  # for its test

Value = tuple[Run, ...]
HOLD: Value = ()  # in place of a value: the flip-flops keep the one that they have


class Part(NamedTuple):
    """Adjacent flip-flops that are all written under the same conditions."""

    low: int
    width: int
    writes: Mapping[Value, Bdd]
    own: frozenset[Value]  # the bits of the registers that are kept here; to load one is to hold
    live: Bdd  # when any of those is


def part_of(
    bdd: Diagrams, low: int, own: frozenset[Value], writes: Iterable[tuple[Value, Bdd]], live: Bdd
) -> Part:
    """Make a part, with each value once among its writes."""
    joined: dict[Value, Bdd] = {}
    for value, when in writes:
        if when != FALSE:
            key = HOLD if value in own else value
            joined[key] = bdd.or_(joined.get(key, FALSE), when)
    return Part(low, sum(run.width for run in min(own)), joined, own, live)


def cut_at(bdd: Diagrams, parts: Sequence[Part], edges: Iterable[int]) -> list[Part]:
    """Cut some parts so that none reaches across one of these bits."""
    edges, found = sorted(set(edges)), []
    for part in parts:
        inside = [edge - part.low for edge in edges if 0 < edge - part.low < part.width]
        for start, end in pairwise([0, *inside, part.width]) if inside else ():
            own = frozenset(tuple(cut_runs(value, start, end - start)) for value in part.own)
            writes = ((tuple(cut_runs(v, start, end - start)), w) for v, w in part.writes.items())
            found.append(part_of(bdd, part.low + start, own, writes, part.live))
        if not inside:
            found.append(part)
    return found


def moved(bdd: Diagrams, parts: Sequence[Part], low: int, width: int, to: int) -> list[Part]:
    """Take `width` bits of a register from bit `low` up, and number them from `to`."""
    inside = (e for e in cut_at(bdd, parts, (low, low + width)) if low <= e.low < low + width)
    return [each._replace(low=each.low - low + to) for each in inside]


def overlaid(bdd: Diagrams, host: Sequence[Part], guest: Sequence[Part]) -> list[Part] | None:
    """Describe flip-flops that serve both. None if some are live, or written, for both at once."""
    edges = [edge for each in (*host, *guest) for edge in (each.low, each.low + each.width)]
    guests, found = {each.low: each for each in cut_at(bdd, guest, edges)}, []
    for part in cut_at(bdd, host, edges):
        if other := guests.get(part.low):
            are_written = (bdd.any(each.writes.values()) for each in (part, other))
            if not (bdd.disjoint(part.live, other.live) and bdd.disjoint(*are_written)):
                return None
            writes, live = (*part.writes.items(), *other.writes.items()), part.live
            found.append(
                part_of(bdd, part.low, part.own | other.own, writes, bdd.or_(live, other.live))
            )
        else:
            found.append(part)
    return found


def area_of(parts: Sequence[Part], model: CostModel) -> float:
    """Estimate some flip-flops, their enables, and the multiplexers before them."""
    area = 0.0
    for part in parts:
        values = [value for value in part.writes if value != HOLD]
        each_bit = model.register_bit + (model.area["enable"] if HOLD in part.writes else 0)
        loads = (load for value in values for load in offsets(value))
        area += varying_bits(loads, part.width).bit_count() * each_bit
        area += model.of_choice(values).area if values else 0
    arms = max((len(part.writes) for part in parts), default=0)
    return area + _GATES_PER_ARM * model.area["gate"] * max(0, arms - 1)
