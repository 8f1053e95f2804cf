"""What a group of operators would save on one unit: adapters, multiplexers and all."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from xlsshare.cost.model import Cost, CostModel
from xlsshare.equivalence.mapper import NodeEquivalenceMapper, Way
from xlsshare.errors import InputError
from xlsshare.folding.problem import Problem, Times, Waits
from xlsshare.ir.builder import WIDEST_CHOICE, Builder
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import Shape
from xlsshare.ir.wiring import CONSTANT, Run, columns, cut_runs, follow

_MARGIN = 0.03  # of the area removed: estimates are no better than this
_STEERING = 4  # gates for each further set of operands

Seat = tuple[int, int]  # a member, and the number of one of its ways


class Adapter(NamedTuple):
    operands: tuple[int, ...]
    unit: int  # a stand-in for the unit's value
    result: int
    logic: dict[int, float]  # each operator that it adds, and its area
    delays: tuple[float, float]  # before the unit, and after it
    outlets: Sequence[tuple[tuple[int, ...], int]]  # where the unit's bits meet a select, and which


class Group(NamedTuple):
    seats: tuple[Seat, ...]
    members: int  # as bits
    variant: Shape
    gain: float  # the area saved, less a margin for error
    saving: float
    delay: float  # from the last operand to the results, less what their select no longer takes

    def lateness(self, times: Times) -> float:
        ready = [times.ready[member] for member, _ in self.seats]
        ready += [time for pair, time in times.steered if self.members & pair == pair]
        return max(ready) + self.delay - min(times.due[member] for member, _ in self.seats)

    def is_timely(self, times: Times) -> bool:
        late = self.lateness(times)
        return late <= times.grace + 1e-6 or (
            times.rate is not None and self.gain >= late * times.rate
        )


def paid_lateness(chosen: Sequence[tuple[Group, Times]]) -> float:
    """Folds side by side lengthen the path only once, so they may pay for that together."""
    late = sorted((g.lateness(t), g.gain, t.rate, t.grace) for g, t in chosen if t.rate is not None)
    best = paid = total = 0.0
    for lateness, gain, rate, grace in late:
        total += gain if lateness > grace else 0
        if total - lateness * rate > best:
            best, paid = total - lateness * rate, lateness
    return paid


class Pricer:
    def __init__(self, problem: Problem, mapper: NodeEquivalenceMapper, model: CostModel) -> None:
        self.problem, self._mapper, self._model = problem, mapper, model
        self.b = b = Builder.resume(problem.nodes)
        self.own = [model.of_node(b.nodes, member.node) for member in problem.members]
        self.ways = [
            [way for way in mapper.ways(b, member.node) if way.mapping.name not in member.barred]
            for member in problem.members
        ]
        self.upstream = [0] * len(problem.members)  # for each member, those it depends on
        for _ in problem.members:
            self.upstream = [self._reach(member.waits) for member in problem.members]
        self._adapters: dict[tuple[Seat, Shape], Adapter] = {}
        self._ports: dict[tuple[frozenset[int], int, int], tuple[Cost, list[Run]]] = {}
        self._selects: dict[int, Cost] = {}

    def _reach(self, waits: Waits) -> int:
        found = 0
        for member, _ in waits:
            found |= 1 << member | self.upstream[member]
        return found

    def closes_loop(self, members: int) -> bool:
        """A unit's operands and steering cannot wait for the unit."""
        if any(members >> k & 1 and above & members for k, above in enumerate(self.upstream)):
            return True
        steering = self.problem.steering
        return any(members & pair == pair and self._reach(w) & members for pair, w in steering)

    def price(self, seats: Sequence[Seat]) -> Group | None:
        """None if no unit fits, or if members that are visible together want different operands."""
        variant = self._mapper.variant(self.ways[member][way] for member, way in seats)
        if not variant:
            return None
        adapters = [self.adapter(seat, variant) for seat in seats]
        members = sum(1 << member for member, _ in seats)
        for k, (member, _) in enumerate(seats):
            together = members & ~self.problem.members[member].apart & ~(1 << member)
            for other in range(k) if together else ():
                if together >> seats[other][0] & 1 and not self._agree(
                    adapters[k], adapters[other]
                ):
                    return None
        values = list(zip(*(adapter.operands for adapter in adapters), strict=True))
        ports = [
            self._port(frozenset(sources), width, values.index(sources))
            for sources, width in zip(values, variant.operands, strict=True)
        ]
        unit = self._model.of(variant.op, variant.width, [runs for _, runs in ports])
        logic = {at: area for adapter in adapters for at, area in adapter.logic.items()}
        removed = sum(self.own[member].area for member, _ in seats)
        spared = self._spared(adapters)
        added = unit.area + sum(logic.values()) + sum(cost.area for cost, _ in ports)
        saving = removed + spared.area - added
        delay = sum(map(max, zip(*(adapter.delays for adapter in adapters), strict=True)))
        delay += max(cost.delay for cost, _ in ports) + unit.delay - spared.delay
        steering = _STEERING * self._model.area["gate"] * (len({a.operands for a in adapters}) - 1)
        gain = saving - _MARGIN * max(0, removed - unit.area) - steering
        return Group(tuple(seats), members, variant, gain, saving, delay)

    def adapter(self, seat: Seat, variant: Shape) -> Adapter:
        if (seat, variant) not in self._adapters:
            self._adapters[seat, variant] = self._adapt(seat, variant)
        return self._adapters[seat, variant]

    def _adapt(self, seat: Seat, variant: Shape) -> Adapter:
        b, member, way = self.b, self.problem.members[seat[0]], self.ways[seat[0]][seat[1]]
        unit = b.source(Pin("unit", str(variant.width)), variant.width)
        operands = way.operands(b, member.node, variant)
        result = way.result(b, member.node, variant, unit)
        self._check(way, member.node, variant, operands, result)
        if self.problem.may_be_x:
            operands = tuple(map(b.resize, operands, variant.operands))
        logic, arrival = {}, dict[int, float]()
        for at in sorted(fan_in(b.nodes, (*operands, result))):
            cost = self._model.of_node(b.nodes, at)
            arrival[at] = cost.delay + max((arrival[arg] for arg in b.nodes[at].args), default=0)
            if cost.area:
                logic[at] = cost.area
        outlets = []
        for root, arms, low, wanted in member.outlets:
            for run in follow(wanted, b.runs(result)):
                if run.base == unit and run.step:
                    place = root, arms, low - run.start * run.step, run.step, int(run.inverted)
                    outlets.append((place, run.bits))
                low += run.width
        delays = max(arrival[operand] for operand in operands), arrival[result]
        return Adapter(operands, unit, result, logic, delays, outlets)

    def _check(
        self, way: Way, node: int, variant: Shape, operands: Sequence[int], result: int
    ) -> None:
        widths = tuple(map(self.b.width, operands))
        fits = len(widths) == len(variant.operands) and all(
            map(int.__le__, widths, variant.operands)
        )
        if not fits or self.b.width(result) != self.b.width(node):
            raise InputError(
                f"{way.mapping.name} gives operands of {widths} bits and a result of "
                f"{self.b.width(result)}, for {self.b.shape(node)} on {variant}"
            )

    def _agree(self, one: Adapter, other: Adapter) -> bool:
        b = self.b
        for x, y in zip(one.operands, other.operands, strict=True):
            width = min(b.width(x), b.width(y))
            if x != y and cut_runs(b.runs(x), 0, width) != cut_runs(b.runs(y), 0, width):
                return False
        return True

    def _port(self, values: frozenset[int], width: int, signal: int) -> tuple[Cost, list[Run]]:
        """The multiplexer's cost, and what the unit sees of it.

        Two ports carry one `signal` only if each member gives both the same value. `s ? a : b`
        times `s ? b : a` has the same sources twice, but is no square.
        """
        if (values, width, signal) not in self._ports:
            sources, seen = [self.b.runs(value) for value in sorted(values)], []
            fresh = len(self.b.nodes) + len(self._ports) << 20
            for low, span, column in columns(sources):
                runs = {run for run in column if run}
                is_flat = span > 1 and all(run.step == 0 or run.base == CONSTANT for run in runs)
                seen.append(
                    runs.pop() if len(runs) == 1 else Run(fresh, low, span, int(not is_flat))
                )
            if spare := width - sum(run.width for run in seen):
                seen.append(Run(CONSTANT, 0, spare))
            self._ports[values, width, signal] = self._model.of_choice(sources), seen
        return self._ports[values, width, signal]

    def _spared(self, adapters: Sequence[Adapter]) -> Cost:
        """Arms of a select that become one and the same arm."""
        places: dict[tuple[int, ...], list[int]] = {}
        for adapter in adapters:
            for place, bits in adapter.outlets:
                places.setdefault(place, []).append(bits)
        area = delay = 0.0
        for (_, arms, *_), masks in places.items():
            if len(masks) > 1:
                union = 0
                for bits in masks:
                    union |= bits
                before, after = self._select(arms), self._select(max(1, arms + 1 - len(masks)))
                doubled = sum(bits.bit_count() for bits in masks) - union.bit_count()
                area += (before.area - after.area) * doubled / (len(masks) - 1)
                if len(places) == 1 and len(masks) == len(adapters):
                    delay = before.delay - after.delay
        return Cost(area, delay)

    def _select(self, arms: int) -> Cost:
        """For one bit of a wide select. One with very many arms is a tree of smaller ones."""
        if arms > WIDEST_CHOICE:
            area, delay = self._select(WIDEST_CHOICE)
            return Cost(area * arms / WIDEST_CHOICE, delay * log(arms, WIDEST_CHOICE))
        if arms not in self._selects:
            area, delay = self._model.of_choice([[Run(k, 0, 16)] for k in range(arms)])
            self._selects[arms] = Cost(area / 16, delay)
        return self._selects[arms]
