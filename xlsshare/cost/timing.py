"""An entity's estimated area, and when each of its values arrives."""

from collections.abc import Collection, Iterable
from functools import cached_property

from xlsshare.cost.common_operands import discounts
from xlsshare.cost.model import FREE, CostModel
from xlsshare.ir.boundary import Latch, Memory, Register, SetResetRegister, State
from xlsshare.ir.design import Entity
from xlsshare.ir.paths import components, dependencies, is_in_order
from xlsshare.ir.read_ports import used_ports
from xlsshare.support.collect import inverted

_MAX_WORDS_PRICED = 32  # a larger memory is a RAM, whose price would drown that of the logic
_MAX_FLIP_FLOP_MEMORY_BITS = 4096  # a larger memory is taken for a macro, and has no area here


def _register_area(entity: Entity, model: CostModel) -> float:
    bits = sum(each.type.width for each in entity.elements if isinstance(each, Register | State))
    bits += sum(each.width for each in entity.each(SetResetRegister))
    enabled = sum(each.type.width for each in entity.each(Register) if each.has_enable)
    return bits * model.register_bit + enabled * model.area["mux"]


def memory_area(entity: Entity, model: CostModel) -> float:
    """Estimate the area of the latches, and of small memories with their writes and first read."""
    area = sum(latch.width for latch in entity.each(Latch)) * model.register_bit
    for memory in entity.each(Memory):
        if memory.writes and (bits := memory.size * memory.width) <= _MAX_FLIP_FLOP_MEMORY_BITS:
            area += bits * (model.register_bit + model.area["mux"] + model.area["arm"])
    return area


class Estimate:
    """The estimated area and timing of an entity's logic, and its registers if the model says so.

    Lists are indexed by the vertices of `paths.dependencies`, which start with the nodes.
    """

    def __init__(self, entity: Entity, model: CostModel) -> None:
        """Price each node and the state, and work out when each value arrives."""
        nodes = entity.graph.nodes
        self.before = dependencies(entity)
        self.costs = [model.of_node(nodes, at) for at in range(len(nodes))]
        self.costs += [FREE] * (len(self.before) - len(nodes))
        self.gross_area = sum(cost.area for cost in self.costs)  # with each operator priced alone
        self._nodes, self._model = nodes, model
        # Each read port of a memory after its first is a select of all its words.
        self.read_port_area = 0.0
        for memory in entity.each(Memory):
            further = max(0, len(used_ports(memory, entity.graph)) - 1)
            stored = memory.size if memory.sparse_words is None else len(memory.sparse_words)
            words = min(stored, _MAX_WORDS_PRICED)
            self.read_port_area += further * words * memory.width * model.area["arm"]
        registers = _register_area(entity, model)
        self.register_area = registers if model.counts_registers else 0.0
        # The state that no pass changes. Only the figures for the whole design include it.
        self.fixed_area = registers - self.register_area + memory_area(entity, model)
        self.order: list[int] = []
        self.looped: set[int] = set()  # on a loop through a black box, which may be a false one
        if is_in_order(self.before):
            self.order += range(len(self.before))
        else:
            for part in components(self.before):
                self.order += part
                if len(part) > 1:
                    self.looped.update(part)
        self.arrival = arrival = [0.0] * len(self.before)
        for at in self.order:
            if waits := self.before[at]:
                arrival[at] = max([arrival[arg] for arg in waits]) + self.costs[at].delay
        self.delay = max(arrival, default=0.0)

    @cached_property
    def areas(self) -> list[float]:
        """The area of each node, less the discount for common operands."""
        areas = [cost.area for cost in self.costs]
        for at, factor in discounts(self._nodes, self._model.common_operand_share):
            areas[at] *= factor
        return areas

    @property
    def area(self) -> float:
        return sum(self.areas) + self.register_area + self.read_port_area

    @cached_property
    def rank(self) -> dict[int, int]:
        """The position of each vertex in topological order."""
        return {at: rank for rank, at in enumerate(self.order)}

    @cached_property
    def remaining(self) -> list[float]:
        """The longest delay from each vertex to a sink."""
        remaining = [0.0] * len(self.before)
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
        path = [max(self.order, key=self.arrival.__getitem__)] if self.order else []
        while path and (
            earlier := [a for a in self.before[path[-1]] if self.rank[a] < self.rank[path[-1]]]
        ):
            path.append(max(earlier, key=self.arrival.__getitem__))
        return path[::-1]
