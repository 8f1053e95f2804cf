"""The scheduling problem and its solutions, as plain data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xlsshare.binding.mapper import MappingOption
from xlsshare.cost.model import CostModel
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SHIFTS, SUMS, Op, Shape
from xlsshare.ir.runs import Run
from xlsshare.support.collect import grouped, inverted

UNIT_KINDS = {"mul": PRODUCTS, "div": DIVISIONS, "add": SUMS, "shift": SHIFTS}
"""The kinds of unit whose number a user can limit."""

DSP = "dsp"  # the multiplier blocks of an FPGA can be limited too; a product may take several

_WORD_BITS = 32

UnitType = tuple[Op, int]  # an op, and how many operands it has


def kind_of(op: Op) -> str | None:
    return next((kind for kind, ops in UNIT_KINDS.items() if op in ops), None)


def taken_by(kind: str | None, dsps: int) -> dict[str, int]:
    """Count one unit towards the user's limits."""
    return ({kind: 1} if kind else {}) | ({DSP: dsps} if dsps else {})


class Piece(NamedTuple):
    """Adjacent bits that a port of a unit reads from one place."""

    port: int  # 0 for every operand of a gate, since those may come in any order
    offset: int
    producer: int | None  # a task; with none, the bits are there in every phase
    run: Run  # its base is a node, or 0 if there is a producer
    pin: Pin | None = None  # of that node

    @property
    def bits(self) -> float:
        """How many inputs of a multiplexer it takes. A constant takes few, and 0 none."""
        if self.run.base < 0:
            return self.run.width / 4 if self.run.start else 0
        return self.run.width if self.run.step else 1


class Binding(NamedTuple):
    """One way to compute an operator on a shared unit."""

    option: MappingOption
    pieces: tuple[Piece, ...]
    adapter_area: float
    adapter_delay: float
    pattern: int  # equal for bindings that need the same unit, constant operand bits included

    @property
    def unit_type(self) -> UnitType:
        return self.option.needs.op, len(self.option.needs.operands)


class StateWrite(NamedTuple):
    """Some bits of a state variable, which may be written before the last phase."""

    pin: Pin
    bits: int


@dataclass(frozen=True)
class Task:
    """Something that happens in one phase: an operator, an access, or the use of a result."""

    subject: int | Pin | StateWrite | None  # a node, an access, a write, or else the last phase's
    reads: Mapping[int, int]  # for each task that it reads, a mask of the bits
    shape: Shape | None = None  # of an operator
    area: float = 0  # on a unit of its own
    delay: float = 0
    bindings: tuple[Binding, ...] = ()  # the preferred first; with none, it shares no unit
    after: tuple[int, ...] = ()  # tasks that must not be in a later phase
    follows: tuple[int, ...] = ()  # by token: in any phase, a path leads from those to this
    is_steady: bool = False  # on a unit of its own, its value is there in every phase
    dsps: int = 0

    @property
    def unit_type(self) -> UnitType | None:
        return self.bindings[0].unit_type if self.bindings else None

    @property
    def kind(self) -> str | None:
        """The key in `UNIT_KINDS` of its own op, if that has one."""
        return kind_of(self.shape.op) if self.shape else None

    @cached_property
    def takes(self) -> dict[str, int]:
        """How much it takes, on a unit of its own, of each kind that a user can limit."""
        return taken_by(self.kind, self.dsps)

    @property
    def predecessors(self) -> tuple[int, ...]:
        return (*self.reads, *self.after, *self.follows)


@dataclass(frozen=True)
class Problem:
    """Tasks in topological order, to be given phases and units at the least estimated area."""

    tasks: Sequence[Task]
    phases: int
    model: CostModel
    delay_limit: float | None
    unit_limits: Mapping[str, int]
    may_move: frozenset[Pin] = frozenset()  # the state that may be interleaved, as `rings` says

    @cached_property
    def readers(self) -> list[list[int]]:
        return inverted([task.reads for task in self.tasks])

    @cached_property
    def successors(self) -> list[list[int]]:
        return inverted([set(task.predecessors) for task in self.tasks])

    @cached_property
    def result_bits(self) -> list[int]:
        """For each task, how many of its bits are read."""
        masks = [0] * len(self.tasks)
        for task in self.tasks:
            for producer, bits in task.reads.items():
                masks[producer] |= bits
        return [bits.bit_count() for bits in masks]

    @cached_property
    def areas_by_type(self) -> dict[UnitType, list[float]]:
        """The areas of the operators that prefer each type of unit, the costliest type first."""
        found = grouped((task.unit_type, task.area) for task in self.tasks if task.unit_type)
        return dict(sorted(found.items(), key=lambda item: -sum(item[1])))

    @cached_property
    def operators_by_kind(self) -> Counter[str | None]:
        return Counter(task.kind for task in self.tasks if task.shape)

    def last_reads(self, task: int, times: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Yield (time, number of bits) for the bits of a task's result that are last read then.

        `times` says when each task runs. A register must keep those bits until that time.
        """
        later = 0
        for reader in sorted(self.readers[task], key=times.__getitem__, reverse=True):
            bits = self.tasks[reader].reads[task] & ~later
            if bits:
                yield times[reader], bits.bit_count()
                later |= bits

    def multiplexer_delay(self, sources: int) -> float:
        """Estimate the delay of a multiplexer of whole words in front of a unit."""
        return self.model.of_multiplexer(sources, _WORD_BITS).delay

    @property
    def least_area(self) -> float:
        """A lower bound on any schedule's area: each unit busy in every phase, and nothing else."""
        by_kind = grouped((task.kind, task.area) for task in self.tasks)
        others = sum(by_kind.pop(None, [])) / self.phases
        largest = (sorted(areas, reverse=True)[:: self.phases] for areas in by_kind.values())
        return others + sum(map(sum, largest))


class Slot(NamedTuple):
    """Where one task runs. A task that is alone on its unit needs no binding."""

    phase: int
    unit: int
    binding: int = 0


Schedule = Sequence[Slot]  # by task
