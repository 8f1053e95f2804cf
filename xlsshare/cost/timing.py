"""An entity's estimated area, and when each of its values arrives."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from math import log2

from xlsshare.cost.common_operands import overlaps
from xlsshare.cost.memories import Memories
from xlsshare.cost.merged_arms import merged_arms
from xlsshare.cost.model import FREE, Cost, CostModel, Price
from xlsshare.cost.neighbours import Neighbours
from xlsshare.cost.parities import network_shares
from xlsshare.cost.registers import Registers
from xlsshare.ir.design import Entity
from xlsshare.ir.ops import CHOICES, GATES, PRODUCTS, SUMS, WIRING, Op, Shape
from xlsshare.ir.paths import components, dependencies, is_in_order
from xlsshare.support.collect import inverted

_NO_COST = Cost(0.0, 0.0)
_BIT_BY_BIT = GATES | {Op.NOT, Op.TWO_STATE}
_CARRYING = SUMS | PRODUCTS


class Estimate:
    """The estimated area and timing of an entity's logic, and its registers if the model says so.

    Lists are indexed by the vertices of `paths.dependencies`, which start with the nodes. A value
    has arrived when its last bit has. The delay in `costs` is how much later that is than the
    arrival of its operands. It is negative for a slice of the early bits of a sum.
    """

    def __init__(self, entity: Entity, model: CostModel) -> None:
        """Price each node and the state, and work out when each value arrives."""
        self._graph, self._nodes, self._model = entity.graph, entity.graph.nodes, model
        self.before = dependencies(entity)
        prices = [model.of_node(self._nodes, at) for at in range(len(self._nodes))]
        neighbours = Neighbours(entity.graph, model, prices)
        self._overlaps = overlaps(self._nodes)
        self.dsps = Counter({at: price.dsps for at, price in enumerate(prices) if price.dsps})
        self._merged_arms = merged_arms(entity.graph, model, prices, neighbours.trees)
        self._registers = Registers(entity, model, prices, neighbours.blocks)
        self._memories = Memories(entity, model, prices)
        self.gross_area = sum(price.area for price in prices)  # with no discount
        self.read_port_area, self.port_areas = self._memories.read_area, self._memories.port_areas
        self.register_area = self._registers.area if model.counts_registers else 0.0
        # The state that no pass changes. Only the figures for the whole design include it.
        self.fixed_area = self._registers.area - self.register_area + self._memories.storage_area
        self.flip_flops = self._registers.flip_flops + self._memories.flip_flops
        self.rams = self._memories.rams
        self.order: list[int] = []
        self.looped: set[int] = set()  # on a loop through a black box, which may be a false one
        if is_in_order(self.before):
            self.order += range(len(self.before))
        else:
            for part in components(self.before):
                self.order += part
                if len(part) > 1:
                    self.looped.update(part)
        self.costs = [_NO_COST] * len(self.before)
        self.arrival = [0.0] * len(self.before)
        self._time(prices + [FREE] * (len(self.before) - len(prices)))
        setups = (self.arrival[at] + delay for at, delay in self._registers.setup.items())
        self.delay = max(max(self.arrival, default=0.0), max(setups, default=0.0))

    def _time(self, prices: list[Price]) -> None:
        """Fill in `arrival` and `costs`.

        The low bits of a sum arrive before its top bit. So the carry chain of the next sum starts
        early, and the two overlap. `lowest` has the arrival of each value's lowest bit.
        """
        nodes, readers, arrival = self._nodes, self._graph.readers, self.arrival
        lowest = [0.0] * len(arrival)
        load, overlap = self._model.delay["load"], self._model.overlap
        for at in self.order:
            if not (waits := self.before[at]):
                continue
            area, delay, fanout, carry, _ = prices[at]
            start = max([arrival[arg] for arg in waits])
            op = nodes[at].op if at < len(nodes) else Op.SOURCE
            end = low = start + delay
            if op in _BIT_BY_BIT:
                if delay and op is not Op.XOR:
                    end = self._through_gates(at, start, delay)
                low = min(end, max([lowest[arg] for arg in waits]) + delay)
            elif op in WIRING:
                end, low = self._through_wiring(at, start, lowest)
            elif op in CHOICES:
                chosen = max([arrival[test] for test in nodes[at].tests]) + fanout
                end = max(start, chosen) + delay - fanout
                low = max(chosen, *[lowest[arg] for arg in nodes[at].choices]) + delay - fanout
            elif op in _CARRYING or carry:
                first = max([lowest[arg] for arg in waits])
                end -= overlap * min(start - first, carry)
                low = first + delay - carry if op in _CARRYING else end
            if area and len(readers[at]) > 1:
                buffers = load * log2(len(readers[at]))
                end, low = end + buffers, low + buffers
            arrival[at], lowest[at] = end, low
            if area or end != start:
                self.costs[at] = Cost(area, end - start)

    def _through_gates(self, at: int, start: float, delay: float) -> float:
        """Return when an AND or an OR arrives. Synthesis gives a late input a short path."""
        args, arrival = self._nodes[at].args, self.arrival
        # In the best tree of two-input gates, each level doubles the inputs that are in time.
        level = delay / log2(len(args))
        return start + level * log2(sum([2 ** ((arrival[arg] - start) / level) for arg in args]))

    def _through_wiring(self, at: int, start: float, lowest: list[float]) -> tuple[float, float]:
        """Return when the last bit and the lowest bit of some wiring arrive."""
        op, width, args, offset, _ = self._nodes[at]
        if op is Op.SLICE:
            low, whole = lowest[args[0]], self._nodes[args[0]].width
            if low >= start:
                return start, start
            # Within a carry chain, the bits arrive between evenly and as in a tree.
            top = offset + width
            reach = (top / whole + log2(top + 1) / log2(whole + 1)) / 2
            return low + (start - low) * reach, low + (start - low) * min(
                reach, offset / max(1, whole - 1)
            )
        if op is Op.CONCAT:  # a late upper part misses only the rest of the next carry chain
            chain = self._model.of_unit(Shape(Op.ADD, width, (width, width))).carry if start else 0
            low, below = 0.0, 0
            for arg in args:
                low = max(low, lowest[arg] - chain * below / width)
                below += self._nodes[arg].width
            return start, low
        end = start + self._model.delay["load"] * log2(width) if op is Op.REPEAT else start
        return end, end

    @cached_property
    def areas(self) -> list[float]:
        """The area of each node, less the discounts for common operands and for XOR networks."""
        areas = [cost.area for cost in self.costs]
        for at, share in network_shares(self._graph).items():
            areas[at] *= share
        for each in self._overlaps:
            if each.node not in self.dsps:
                areas[each.node] *= each.factor(self._model.common_operand_share[each.kind])
        return areas

    @property
    def saved_by_merging(self) -> dict[int, float]:
        """By operator, the area that Yosys saves as it merges arms. `areas` still includes it."""
        return {at: part * self.areas[at] for at, part in self._merged_arms.items()}

    @property
    def area(self) -> float:
        return sum(self.areas) + self.register_area + self.read_port_area

    @property
    def total_area(self) -> float:
        """The area with all the state, whether passes may change that or not."""
        return self.area + self.fixed_area

    @cached_property
    def rank(self) -> dict[int, int]:
        """The position of each vertex in topological order."""
        return {at: rank for rank, at in enumerate(self.order)}

    @cached_property
    def remaining(self) -> list[float]:
        """The longest delay from each vertex to a sink."""
        remaining = [self._registers.setup.get(at, 0.0) for at in range(len(self.before))]
        for at in reversed(self.order):
            through = remaining[at] + self.costs[at].delay
            for arg in self.before[at]:
                if through > remaining[arg]:
                    remaining[arg] = through
        return remaining

    @cached_property
    def after(self) -> list[tuple[int, ...]]:
        """For each vertex, those that wait for it."""
        return list(map(tuple, inverted(self.before)))  # which take half the room

    def between(self, starts: Collection[int], ends: Iterable[int], most: int) -> list[int]:
        """List, in order, up to `most` vertices that follow `starts` and may precede `ends`."""
        horizon = max(self.arrival[at] for at in ends)
        found, pending = set(starts), list(starts)
        while pending and len(found) < most:
            for at in self.after[pending.pop()]:
                if at not in found and self.arrival[at] <= horizon:
                    found.add(at)
                    pending.append(at)
        return sorted(found, key=self.rank.__getitem__)

    def longest_path(self) -> list[int]:
        """List the vertices of the critical path, from its start to its end."""
        setup = self._registers.setup
        ends = {at: self.arrival[at] + setup.get(at, 0.0) for at in self.order}
        path = [max(ends, key=ends.__getitem__)] if ends else []
        while path and (
            earlier := [a for a in self.before[path[-1]] if self.rank[a] < self.rank[path[-1]]]
        ):
            path.append(max(earlier, key=self.arrival.__getitem__))
        return path[::-1]
