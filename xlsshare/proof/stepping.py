"""What it means for an entity to do one cycle of another in several cycles of its own.

Those cycles are the *phases* of one *step*.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from xlsshare.ir.boundary import Effect, Instance, Memory
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Assumption, Facts, ResetSignal
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.state import state_variables

VALID, READY = Pin("input", "step_valid"), Pin("output", "step_ready")
STEP_RESET = Pin("input", "step_rst")  # resets only the counter of phases
# For each effect that acts: the operand that switches it off, and the value that does so.
_SWITCHES = {
    "send": ("predicate", 0),
    "receive": ("predicate", 0),
    "next_value": ("predicate", 0),
    "trace": ("condition", 0),
    "cover": ("condition", 0),
    "assert": ("condition", 1),
}


@dataclass(frozen=True)
class Stepping:
    """An entity that works in steps, with the hints that its proof needs."""

    entity: Entity
    interval: int
    reset: ResetSignal | None  # that ends a step; a proc has none
    counter: Pin  # the state that counts the phases
    start: int  # its value between steps
    phases: Mapping[Pin, int]  # in which each access happens
    ports: Mapping[Pin, Pin] = field(default_factory=dict)  # for a read, the one whose port it uses
    late: frozenset[Pin] = frozenset()  # the inputs that need their values only in the last phase

    def count_in(self, cycle: int) -> int:
        """Give the counter's value in a cycle of a step."""
        return (self.start + cycle) % (1 << state_variables(self.entity)[self.counter].width)


class Access(NamedTuple):
    """A use of the boundary that takes one phase: a memory read, a black box or an effect."""

    name: Pin
    sinks: tuple[Pin, ...]
    sources: tuple[Pin, ...]
    switch: Pin | None = None  # with no such sink in the graph, it acts in every cycle
    off: int = 0


def accesses(entity: Entity) -> list[Access]:
    """List an entity's memory reads, instances and effects, but for writes of proc state."""
    graph, variables = entity.graph, state_variables(entity).values()
    writes = {write.value[:2] for variable in variables for write in variable.writes}
    found = []
    for element in entity.elements:
        sinks = tuple(sink.pin for sink in element.sinks() if sink.pin in graph.sinks)
        if isinstance(element, Memory):
            for port in range(element.reads):
                data = element.read_pin(port, "data")
                found.append(Access(data, (element.read_pin(port, "address"),), (data,)))
        elif isinstance(element, Instance):
            outputs = (element.pin(name) for name, way, _ in element.ports if way == "output")
            found.append(Access(element.pin(), sinks, tuple(outputs)))
        elif (
            isinstance(element, Effect)
            and element.op in _SWITCHES
            and element.pin()[:2] not in writes
        ):
            role, off = _SWITCHES[element.op]
            result = element.pin("result")
            found.append(Access(element.pin(), sinks, (result,), element.pin(role), off))
    return found


def contents_of(memory: Memory) -> Hashable:
    """Give a key that is equal for memories which always hold the same words, as ROMs may."""
    if memory.writes or memory.initial.known.bit_count() < memory.size * memory.width:
        return memory.name
    return memory.width, memory.size, memory.offset, memory.initial.value


class MemoryWrite(NamedTuple):
    """The sinks of one write port."""

    mask: Pin
    address: Pin
    data: Pin


def memory_writes(entity: Entity) -> Iterator[MemoryWrite]:
    """List the write ports of all memories."""
    for memory in entity.each(Memory):
        for port in range(len(memory.writes)):
            yield MemoryWrite(
                memory.write_pin(port, "mask"),
                memory.write_pin(port, "address"),
                memory.write_pin(port, "data"),
            )


def while_running(entity: Entity, reset: ResetSignal | None) -> Facts:
    """Return what holds in every step: the entity's assumptions, and that the reset is off."""
    if reset is None:
        return Facts(entity.assumptions)
    source = Node(Op.SOURCE, 1, pin=reset.pin)
    is_off = (source, Node(Op.NOT, 1, (0,))) if reset.level else (source,)
    return Facts((*entity.assumptions, Assumption(f"not {reset}", is_off)))
