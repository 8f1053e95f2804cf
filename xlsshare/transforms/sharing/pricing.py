"""Estimates what a group of operators would save on one unit, after adapters and multiplexers."""

from collections.abc import Sequence
from itertools import combinations, count
from math import log
from typing import NamedTuple

from xlsshare.binding.mapper import MappingOption, NodeEquivalenceMapper
from xlsshare.cost.model import Cost, CostModel, Price
from xlsshare.ir.builder import WIDEST_CHOICE, Builder
from xlsshare.ir.graph import fan_in
from xlsshare.ir.ops import DIVISIONS, Shape
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, cut_runs, follow
from xlsshare.support.collect import grouped
from xlsshare.transforms.sharing.problem import Paths, Problem, Timing

_ESTIMATE_ERROR = 0.03  # of the area removed: a fold must save more than this to count
_STEERING_GATES = 4  # for each set of operands after the first
_SAMPLE_WIDTH = 16  # bits of the select from which the price of one bit is taken
_SLACK_TOLERANCE = 1e-6  # picoseconds

_Ports = tuple[tuple[frozenset[int], int], ...]  # for each port, its values and its signal


class Binding(NamedTuple):
    """A member, and which of its mapping options puts it on the unit."""

    member: int
    option: int


class ArmPosition(NamedTuple):
    """Where the bits of a unit enter a select. Two members with one position need one arm."""

    select: int
    arms: int
    offset: int
    step: int
    inverted: bool


class PricedAdapter(NamedTuple):
    """An `Adapter` of one member, with what it costs. Values are in `Pricer.b`."""

    operands: tuple[int, ...]
    unit: int
    result: int
    areas: dict[int, float]  # of each operator that it adds
    delay_before: float
    delay_after: float
    arms: Sequence[tuple[ArmPosition, int]]  # each with a mask of the unit's bits that enter there


class Group(NamedTuple):
    """A candidate fold: members that could share one unit, and what that would bring."""

    bindings: tuple[Binding, ...]
    members: int
    unit: Shape
    gain: float  # the saving, less steering and a margin for error
    saving: float
    delay: float  # from the last operand to the results, less what their select no longer takes

    def negative_slack(self, timing: Timing) -> float:
        """Return by how much the unit's result would be late."""
        arrivals = [timing.arrival[member] for member, _ in self.bindings]
        arrivals += [time for pair, time in timing.steering_arrival if self.members & pair == pair]
        required = min(timing.required[member] for member, _ in self.bindings)
        return max(arrivals) + self.delay - required

    def is_fast_enough(self, timing: Timing) -> bool:
        """Say whether the group is in time, or else saves enough area to pay for being late."""
        late = self.negative_slack(timing)
        if late <= timing.free_delay + _SLACK_TOLERANCE:
            return True
        return timing.area_per_ps is not None and self.gain >= late * timing.area_per_ps


def jointly_affordable_delay(chosen: Sequence[tuple[Group, Timing]]) -> float:
    """Return the added delay at which these folds' total gain most exceeds that delay's price.

    Folds side by side lengthen the longest path only once, so together they may pay for a delay
    that none pays for alone.
    """
    by_slack = sorted(
        (group.negative_slack(timing), group.gain, timing.area_per_ps, timing.free_delay)
        for group, timing in chosen
        if timing.area_per_ps is not None
    )
    best_profit = best_delay = gains = 0.0
    for late, gain, area_per_ps, free_delay in by_slack:
        if late > free_delay:
            gains += gain
        if gains - late * area_per_ps > best_profit:
            best_profit, best_delay = gains - late * area_per_ps, late
    return best_delay


class Pricer:
    """Prices the groups of one problem. It builds each adapter, and adds up what it built."""

    def __init__(self, problem: Problem, mapper: NodeEquivalenceMapper, model: CostModel) -> None:
        """Work out each member's own cost, its mapping options, and the members that feed it."""
        self.problem, self._mapper, self.model = problem, mapper, model
        self.b = b = Builder.resume(problem.nodes)
        self.own_costs = [model.of_node(b.nodes, member.node) for member in problem.members]
        self.options: list[list[MappingOption]] = []  # for each member
        for member in problem.members:
            options = mapper.options(b, member.node)
            self.options.append([o for o in options if o.mapping.name not in member.blocked])
        self.upstream = [0] * len(problem.members)  # for each member, those that it depends on
        for _ in problem.members:  # a path has at most this many members on it
            self.upstream = [self._members_behind(member.paths) for member in problem.members]
        self._adapters: dict[tuple[Binding, Shape], PricedAdapter] = {}
        self._ports: dict[tuple[frozenset[int], int, int], tuple[Price, list[Run]]] = {}
        self._units: dict[tuple[Shape, _Ports], tuple[Price, Cost]] = {}
        self._groups: dict[tuple[Binding, ...], Group | None] = {}
        self._select_costs: dict[int, Cost] = {}
        self._unbuilt_nodes = count(1 << 40)  # positions for multiplexers that are only priced

    def _members_behind(self, paths: Paths) -> int:
        """Return a mask of the members at which these paths start, and of all that feed those."""
        found = 0
        for member, _ in paths:
            found |= 1 << member | self.upstream[member]
        return found

    def closes_loop(self, members: int) -> bool:
        """Say whether a unit's operands or steering would depend on that same unit."""
        for member, upstream in enumerate(self.upstream):
            if members >> member & 1 and upstream & members:
                return True
        return any(
            members & pair == pair and self._members_behind(paths) & members
            for pair, paths in self.problem.steering_paths
        )

    def price(self, bindings: Sequence[Binding]) -> Group | None:
        """Price these members on one unit. Return None if none fits, or if they conflict."""
        key = tuple(bindings)
        if key not in self._groups:
            self._groups[key] = self._priced(key)
        return self._groups[key]

    def _priced(self, bindings: tuple[Binding, ...]) -> Group | None:
        shape = self._mapper.variant(self.options[member][option] for member, option in bindings)
        if not shape:
            return None
        adapters = [self.adapter(binding, shape) for binding in bindings]
        if self._has_conflict(bindings, adapters):
            return None
        sources = list(zip(*(adapter.operands for adapter in adapters), strict=True))
        if shape.op in DIVISIONS and self._are_unlike_constants(sources[1]):
            return None  # synthesis makes far less of each than of a divider for any divisor
        ports = tuple([(frozenset(values), sources.index(values)) for values in sources])
        unit, multiplexers = self._unit(shape, ports)
        adapter_areas = {at: area for adapter in adapters for at, area in adapter.areas.items()}
        merged_arms = self._merged_arms(adapters)

        removed = sum(self.own_costs[member].area for member, _ in bindings)
        added = unit.area + sum(adapter_areas.values()) + multiplexers.area
        saving = removed + merged_arms.area - added
        operand_sets = len({adapter.operands for adapter in adapters})
        steering = _STEERING_GATES * self.model.area["gate"] * (operand_sets - 1)
        gain = saving - _ESTIMATE_ERROR * max(0, removed - unit.area) - steering

        delay = max(a.delay_before for a in adapters) + max(a.delay_after for a in adapters)
        delay += multiplexers.delay + unit.delay - merged_arms.delay
        members = sum(1 << member for member, _ in bindings)
        return Group(bindings, members, shape, gain, saving, delay)

    def _are_unlike_constants(self, values: Sequence[int]) -> bool:
        constants = set(map(self.b.constant, values))
        return None not in constants and len(constants) > 1

    def _has_conflict(self, bindings: Sequence[Binding], adapters: Sequence[PricedAdapter]) -> bool:
        """Say whether two members may be visible together, but want different operands."""
        members = self.problem.members
        group = sum(1 << member for member, _ in bindings)
        if all(group & ~members[member].excludes == 1 << member for member, _ in bindings):
            return False
        for i, j in combinations(range(len(bindings)), 2):
            excludes = members[bindings[i].member].excludes >> bindings[j].member & 1
            if not excludes and not self._same_operands(adapters[i], adapters[j]):
                return True
        return False

    def _same_operands(self, one: PricedAdapter, other: PricedAdapter) -> bool:
        """Say whether two adapters give each port the same bits, as far as both give any."""
        b = self.b
        for x, y in zip(one.operands, other.operands, strict=True):
            width = min(b.width(x), b.width(y))
            if x != y and cut_runs(b.runs(x), 0, width) != cut_runs(b.runs(y), 0, width):
                return False
        return True

    # Adapters

    def adapter(self, binding: Binding, unit: Shape) -> PricedAdapter:
        if (binding, unit) not in self._adapters:
            self._adapters[binding, unit] = self._build_adapter(binding, unit)
        return self._adapters[binding, unit]

    def _build_adapter(self, binding: Binding, shape: Shape) -> PricedAdapter:
        """Build a member's adapter for a unit of this shape, with its area and its delays.

        It also notes where the unit's bits enter later selects, since members may share an arm.
        """
        b, member = self.b, self.problem.members[binding.member]
        option = self.options[binding.member][binding.option]
        operands, unit, result = option.adapter(b, member.node, shape)
        if self.problem.may_be_x:
            operands = tuple(map(b.resize, operands, shape.operands))

        areas, arrival = {}, dict[int, float]()
        for at in sorted(fan_in(b.nodes, (*operands, result))):
            cost = self.model.of_node(b.nodes, at)
            arrival[at] = cost.delay + max((arrival[arg] for arg in b.nodes[at].args), default=0)
            if cost.area:
                areas[at] = cost.area
        arms = []
        for select, arm_count, low, used in member.mux_uses:
            for run in follow(used, b.runs(result)):
                if run.base == unit and run.step:
                    offset = low - run.start * run.step
                    position = ArmPosition(select, arm_count, offset, run.step, run.inverted)
                    arms.append((position, run.bits))
                low += run.width
        before = max(arrival[operand] for operand in operands)
        return PricedAdapter(operands, unit, result, areas, before, arrival[result], arms)

    # Multiplexers

    def _unit(self, shape: Shape, ports: _Ports) -> tuple[Price, Cost]:
        """Price a unit on what its ports select, and all their multiplexers."""
        if (shape, ports) not in self._units:
            sized = zip(ports, shape.operands, strict=True)
            priced = [self._port(values, width, signal) for (values, signal), width in sized]
            unit = self.model.of(shape.op, shape.width, [runs for _, runs in priced])
            area, delay = sum(mux.area for mux, _ in priced), max(mux.delay for mux, _ in priced)
            self._units[shape, ports] = unit, Cost(area, delay)
        return self._units[shape, ports]

    def _port(self, values: frozenset[int], width: int, signal: int) -> tuple[Price, list[Run]]:
        """Return the cost of the multiplexer at a port, and the bits that the unit then sees.

        Two ports carry one `signal` only if each member gives both the same value. `s ? a : b`
        times `s ? b : a` has the same sources twice, but is no square.
        """
        key = values, width, signal
        if key not in self._ports:
            sources = [self.b.runs(value) for value in sorted(values)]
            multiplexer, seen = next(self._unbuilt_nodes), []
            for low, span, column in columns(sources):
                distinct = {run for run in column if run}
                if len(distinct) == 1:
                    seen.append(distinct.pop())
                    continue
                is_one_bit = span > 1 and all(r.step == 0 or r.base == CONSTANT for r in distinct)
                seen.append(Run(multiplexer, low, span, 0 if is_one_bit else 1))
            if spare := width - sum(run.width for run in seen):
                seen.append(Run(CONSTANT, 0, spare))
            self._ports[key] = self.model.of_choice(sources), seen
        return self._ports[key]

    def _merged_arms(self, adapters: Sequence[PricedAdapter]) -> Cost:
        """Estimate what the selects after the members save, as several arms become one."""
        masks_at = grouped(arm for adapter in adapters for arm in adapter.arms)
        area = delay = 0.0
        for position, masks in masks_at.items():
            if len(masks) < 2:
                continue
            union = 0
            for bits in masks:
                union |= bits
            repeated_bits = sum(bits.bit_count() for bits in masks) - union.bit_count()
            before = self._select_cost(position.arms)
            after = self._select_cost(max(1, position.arms + 1 - len(masks)))
            area += (before.area - after.area) * repeated_bits / (len(masks) - 1)
            if len(masks_at) == 1 and len(masks) == len(adapters):
                delay = before.delay - after.delay
        return Cost(area, delay)

    def _select_cost(self, arms: int) -> Cost:
        """Estimate one bit of a wide select. One with very many arms is a tree of selects."""
        if arms > WIDEST_CHOICE:
            area, delay = self._select_cost(WIDEST_CHOICE)
            return Cost(area * arms / WIDEST_CHOICE, delay * log(arms, WIDEST_CHOICE))
        if arms not in self._select_costs:
            price = self.model.of_multiplexer(arms, _SAMPLE_WIDTH)
            self._select_costs[arms] = Cost(price.area / _SAMPLE_WIDTH, price.delay)
        return self._select_costs[arms]
