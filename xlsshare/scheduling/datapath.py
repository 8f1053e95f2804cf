"""A schedule that is being improved, with a quick estimate of its area."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import inf
from operator import or_
from typing import NamedTuple

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.ir.ops import Shape, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.scheduling.problem import Binding, Piece, Problem, Schedule, Slot, kind_of, taken_by
from xlsshare.support.collect import grouped, reachable

_MIN_GAIN = 1e-3  # sums of floats differ in their last digits


class _Multiplexer(NamedTuple):
    """Some bits in front of a port. Ports that choose among the same sources share them."""

    sources: Hashable
    bits: int  # a mask, of the first source
    area_per_bit: float


class _Price(NamedTuple):
    """What a unit adds to the datapath."""

    area: float  # of the unit, its adapters and the registers behind it
    multiplexers: Sequence[_Multiplexer] = ()


_FREE = _Price(0)
_IMPOSSIBLE = 1e9  # the area of a unit that does not exist; a sum can still take it off again


class Datapath:
    """The slot of each task. No change that it accepts leaves a loop or misses the delay limit."""

    def __init__(self, problem: Problem, schedule: Schedule) -> None:
        """Start from a slot for each task. Units are priced when `cost` is first asked for."""
        self.problem, self.tasks, self.slots = problem, problem.tasks, list(schedule)
        self.members = grouped((slot.unit, task) for task, slot in enumerate(schedule))  # by unit
        self.counts = Counter[str]()  # of the kinds that the user limits
        self._count(self.members, 1)
        # A unit too many outweighs any area.
        self.penalty = 10 * sum(task.area for task in self.tasks) + 1e6
        self._prices: dict[int, _Price] = {}  # by unit
        self._stale = set(self.members)  # units whose prices must be worked out again
        self._multiplexers: dict[Hashable, list[int]] = {}  # the bits that each of its ports reads
        self._area = 0.0
        self.attempts = 0  # at changes, so far
        self._delays: dict[int, float] = {}
        self._next_unit = max(self.members, default=0)

    def new_unit(self) -> int:
        self._next_unit += 1
        return self._next_unit

    def binding(self, task: int) -> Binding:
        return self.tasks[task].bindings[self.slots[task].binding]

    def occupant(self, unit: int, phase: int) -> int | None:
        return next((k for k in self.members.get(unit, ()) if self.slots[k].phase == phase), None)

    def phase_range(self, task: int) -> range:
        """Return the phases that a task can move to while the others stay."""
        last = self.problem.phases - 1
        if self.tasks[task].subject is None:
            return range(last, last + 1)
        first = max((self.slots[k].phase for k in self.tasks[task].predecessors), default=0)
        last = min((self.slots[k].phase for k in self.problem.successors[task]), default=last)
        return range(first, last + 1)

    def cost(self) -> float:
        """Return the estimated area, plus a penalty for each unit beyond the user's limits."""
        for unit in sorted(self._stale):
            self._update_total(unit, self._price(unit))
        self._stale.clear()
        limits = self.problem.unit_limits.items()
        return self._area + self.penalty * sum(max(0, self.counts[kind] - n) for kind, n in limits)

    # Changes

    def attempt(self, moves: Mapping[int, Slot], *, must_pay: bool = True) -> bool:
        """Move some tasks to new slots, and say whether the move was kept.

        It is undone if it is illegal or, with `must_pay`, does not lower the cost. Only the units
        of the moved tasks and of their neighbours are priced again.
        """
        self.attempts += 1
        touched = {slot.unit for slot in moves.values()}
        for task in moves:
            nearby = task, *self.tasks[task].reads, *self.problem.readers[task]
            touched.update(self.slots[k].unit for k in nearby)
        before = self.cost() if must_pay else inf
        prices = {unit: self._prices.get(unit, _FREE) for unit in sorted(touched)}
        undo = self._move(moves)
        self._stale |= touched
        is_good = all(map(self._is_in_order, moves))
        is_good = is_good and (not must_pay or self.cost() < before - _MIN_GAIN)
        if is_good and all(map(self._is_legal, sorted({slot.unit for slot in moves.values()}))):
            return True
        self._move(undo)
        if must_pay:
            for unit, price in prices.items():
                self._update_total(unit, price)
            self._stale.clear()
        return False

    def _move(self, moves: Mapping[int, Slot]) -> dict[int, Slot]:
        """Put tasks in new slots, and give their old ones."""
        undo = {task: self.slots[task] for task in moves}
        units = {slot.unit for slot in (*moves.values(), *undo.values())}
        self._count(units, -1)
        for task, slot in moves.items():
            self.members[undo[task].unit].remove(task)
            self.members.setdefault(slot.unit, []).append(task)
            self.slots[task] = slot
        for unit in units:
            self._delays.pop(unit, None)
            self.members[unit].sort()
            if not self.members[unit]:
                del self.members[unit]
        self._count(units, 1)
        return undo

    def _count(self, units: Iterable[int], sign: int) -> None:
        for kind in self.problem.unit_limits:
            taken = (self.takes(unit).get(kind, 0) for unit in units if unit in self.members)
            self.counts[kind] += sign * sum(taken)

    def takes(self, unit: int) -> dict[str, int]:
        """Say how much a unit takes of each kind that a user can limit."""
        members = self.members[unit]
        dsps = max(self.tasks[task].dsps for task in members)
        is_mixed = len(members) > 1 and len({self.binding(k).pattern for k in members}) > 1
        if is_mixed and (shape := self.shape(members)):
            dsps = self.problem.model.of_unit(shape).dsps
        return taken_by(self.kind(unit), dsps)

    def kind(self, unit: int) -> str | None:
        """Return the key in `UNIT_KINDS` under which a unit counts towards the user's limits."""
        first, *others = self.members[unit]
        shape = self.binding(first).option.needs if others else self.tasks[first].shape
        return kind_of(shape.op) if shape else None

    def _is_in_order(self, task: int) -> bool:
        """Say whether a task has its unit to itself in its phase, and keeps its dependencies."""
        phase, unit, _ = self.slots[task]
        is_alone = sum(self.slots[k].phase == phase for k in self.members[unit]) == 1
        return is_alone and phase in self.phase_range(task)

    # Area

    def area(self, unit: int) -> float:
        """Estimate the area of a unit, its multiplexers, and the registers for its results."""
        area, multiplexers = self._price(unit)
        return area + sum(each.bits.bit_count() * each.area_per_bit for each in multiplexers)

    def _price(self, unit: int) -> _Price:
        """Price a unit with its registers, and list its multiplexers, which units may share."""
        members = self.members.get(unit)
        if not members:
            return _FREE
        if len(members) == 1:
            return _Price(self.tasks[members[0]].area + self._register_area(members))
        area = self._unit_area(members) + self._register_area(members)
        return _Price(area, list(self._multiplexers_of(members)))

    def _update_total(self, unit: int, price: _Price) -> None:
        """Put a unit's price in the total area, in place of its old one.

        Units may share a multiplexer, so each of its bits counts once however many read it.
        """
        old = self._prices.pop(unit, _FREE)
        if price is not _FREE:
            self._prices[unit] = price
        self._area += price.area - old.area
        for change, multiplexers in (
            (list.remove, old.multiplexers),
            (list.append, price.multiplexers),
        ):
            for sources, bits, area_per_bit in multiplexers:
                masks = self._multiplexers.setdefault(sources, [])
                before = reduce(or_, masks, 0).bit_count()
                change(masks, bits)
                self._area += (reduce(or_, masks, 0).bit_count() - before) * area_per_bit
                if not masks:
                    del self._multiplexers[sources]

    def shape(self, members: Sequence[int]) -> Shape | None:
        return NodeEquivalenceMapper.variant(self.binding(task).option for task in members)

    def _unit_area(self, members: Sequence[int]) -> float:
        """Estimate a shared unit with its adapters. Constant bits help only if all agree."""
        bindings = list(map(self.binding, members))
        if len({binding.pattern for binding in bindings}) == 1:
            return max(self.tasks[task].area for task in members)
        shape = self.shape(members)
        if shape is None:
            return _IMPOSSIBLE
        adapters = sum(binding.adapter_area for binding in bindings)
        return self.problem.model.of_unit(shape).area + adapters

    def source(self, task: int, piece: Piece) -> tuple[int | None, int, Run]:
        """Say where some operand bits come from: (unit, cycles ago, run) or (None, node, run)."""
        if piece.producer is None:
            return None, piece.run.base, piece.run
        phase, unit, _ = self.slots[piece.producer]
        age = 0 if self._needs_no_register(piece.producer) else self.slots[task].phase - phase
        return unit, age, piece.run

    def _multiplexers_of(self, members: Sequence[int]) -> Iterator[_Multiplexer]:
        """List the multiplexers at a shared unit's ports. A source common to all needs none."""
        ports: dict[tuple[int, int], dict[Hashable, list[tuple[int, Piece]]]] = {}
        for task in members:
            for piece in self.binding(task).pieces:
                arms = ports.setdefault((piece.port, piece.offset), {})
                arms.setdefault(self.source(task, piece), []).append((task, piece))
        for arms in ports.values():
            varying = [uses for uses in arms.values() if len(uses) < len(members)]
            if varying:
                yield from map(self._multiplexer, self._by_multiplexer(varying))

    def _by_multiplexer(
        self, arms: list[list[tuple[int, Piece]]]
    ) -> Iterable[list[tuple[int, Piece]]]:
        """Group the (task, piece) arms at one port by the multiplexer that they go into.

        All operands of a gate are listed under port 0. So if a task occurs twice, the nth piece of
        each width, from each task, goes into one multiplexer.
        """
        pieces = [use for uses in arms for use in uses]
        if len({task for task, _ in pieces}) == len(pieces):
            return [pieces]
        seen, ports = Counter[Hashable](), dict[Hashable, list[tuple[int, Piece]]]()
        for task, piece in pieces:
            seen[task, piece.run.width] += 1
            key = piece.run.width, seen[task, piece.run.width]
            ports.setdefault(key, []).append((task, piece))
        return ports.values()

    def _multiplexer(self, pieces: list[tuple[int, Piece]]) -> _Multiplexer:
        """Price the multiplexer for some pieces, with a key that equal multiplexers share."""
        first = next((piece.run for _, piece in pieces if piece.run.base != CONSTANT), None)
        low, span = (first.start, first.bits) if first else (0, mask(pieces[0][1].run.width))
        arms, sources = {}, []
        for task, piece in pieces:
            source, run = self.source(task, piece), piece.run
            arms[source] = piece.bits
            start = run.start if run.base == CONSTANT else run.start - low
            sources.append((self.slots[task].phase, source[:2], start))
        inputs = sum(arms.values()) / span.bit_count()
        area_per_bit = inputs * self.problem.model.area["arm"]
        return _Multiplexer((frozenset(sources), inputs), span, area_per_bit)

    def _needs_no_register(self, task: int) -> bool:
        return self.tasks[task].is_steady and len(self.members[self.slots[task].unit]) == 1

    def _register_area(self, members: Sequence[int]) -> float:
        """Estimate the registers that keep a unit's results for later phases.

        It is the cheaper of a shift register, which needs a stage for each phase of waiting, and
        registers with enables, which need only the most bits that are live at once.
        """
        by_age, live = dict[int, int](), Counter[int]()
        for task in (task for task in members if not self._needs_no_register(task)):
            phase, later = self.slots[task].phase, 0
            readers = self.problem.readers[task]
            reads = [(self.slots[k].phase, self.tasks[k].reads[task]) for k in readers]
            for when, bits in sorted(reads, reverse=True):
                if when > phase and (fresh := (bits & ~later).bit_count()):
                    by_age[when - phase] = by_age.get(when - phase, 0) | bits
                    live[phase] += fresh
                    live[when] -= fresh
                    later |= bits
        shifted = older = 0
        for age in sorted(by_age, reverse=True):
            shifted += age * (by_age[age] & ~older).bit_count()
            older |= by_age[age]
        held = max(accumulate(live[phase] for phase in sorted(live)), default=0)
        model = self.problem.model
        return min(shifted * model.register_bit, held * (model.register_bit + model.area["enable"]))

    # Loops and delay. Both count false paths, as timing analysis does.

    def _is_legal(self, unit: int) -> bool:
        """Say whether a unit serves all its members, is on no loop, and meets the delay limit."""
        members, limit = self.members[unit], self.problem.delay_limit
        if len(members) > 1 and self.shape(members) is None:
            return False
        if limit is None:
            return unit not in reachable(self._drivers(unit), self._drivers)
        before, after = (self._longest_delay(unit, each) for each in (self._drivers, self._loads))
        return before + after - self.delay(unit) <= limit

    def _drivers(self, unit: int) -> Iterator[int]:
        """Yield the units from which a combinational path leads directly into this one."""
        slots = self.slots
        for task in self.members[unit]:
            phase = slots[task].phase
            yield from (slots[k].unit for k in self.tasks[task].reads if slots[k].phase == phase)
            yield from (slots[k].unit for k in self.tasks[task].follows)

    def _loads(self, unit: int) -> Iterator[int]:
        """Yield the units into which a combinational path leads directly from this one."""
        slots, tasks = self.slots, self.tasks
        for task in self.members[unit]:
            for k in self.problem.successors[task]:
                is_chained = slots[k].phase == slots[task].phase and task in tasks[k].reads
                if is_chained or task in tasks[k].follows:
                    yield slots[k].unit

    def _longest_delay(self, start: int, neighbours: Callable[[int], Iterator[int]]) -> float:
        """Return the longest delay from `start` along `neighbours`, with its own; inf on a loop.

        The search is depth first. `path` is its stack, with each unit's unvisited neighbours.
        """
        length, path = dict[int, float](), {start: neighbours(start)}
        while path:
            unit = next(reversed(path))
            following = next((k for k in path[unit] if k not in length), None)
            if following in path:
                return inf
            if following is not None:
                path[following] = neighbours(following)
                continue
            del path[unit]
            length[unit] = self.delay(unit) + max((length[k] for k in neighbours(unit)), default=0)
        return length[start]

    def delay(self, unit: int) -> float:
        """Estimate the delay of a unit, with its adapters and its multiplexers."""
        if unit not in self._delays:
            members = self.members[unit]
            delay = max(self.tasks[task].delay for task in members)
            if len(members) > 1 and (shape := self.shape(members)):
                bindings = list(map(self.binding, members))
                if len({binding.pattern for binding in bindings}) > 1:
                    delay = self.problem.model.of_unit(shape).delay
                    delay += max(binding.adapter_delay for binding in bindings)
                # A source that all members read needs no multiplexer, and state in a ring neither.
                held = Counter(p for each in bindings for p in each.pieces if p.producer is None)
                may_move = self.problem.may_move
                if any(n < len(members) and p.pin not in may_move for p, n in held.items()):
                    delay += self.problem.multiplexer_delay(len(members))
            self._delays[unit] = delay
        return self._delays[unit]
