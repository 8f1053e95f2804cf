"""Memories as XLS can have them: a ROM as a table, and any other as a register for each word."""

from dataclasses import replace

from xlsshare import limits
from xlsshare.ir.boundary import Element, Memory, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.read_ports import used_ports
from xlsshare.ir.substitution import substitute
from xlsshare.ir.types import bits
from xlsshare.writers.names import Names
from xlsshare.writers.to_xls.clocking import refusal


def without_memories(entity: Entity) -> Entity:
    """Replace each memory by logic and registers."""
    graph, names = entity.graph, Names(element.name for element in entity.elements)
    b, sinks, replaced = Builder(graph), dict(graph.sinks), dict[int, int]()
    elements: list[Element] = [each for each in entity.elements if not isinstance(each, Memory)]
    for memory in entity.each(Memory):
        for sink in memory.sinks():
            del sinks[sink.pin]
        if not memory.writes and not used_ports(memory, graph):
            continue
        _require_expressible(memory, entity)
        b.origin = Origin(memory.name, memory.place)
        if memory.writes:
            registers = [_register(memory, k, names) for k in range(memory.size)]
            words = [b.source(register.pin("q"), memory.width) for register in registers]
            for address, register in enumerate(registers, memory.offset):
                sinks |= _write(b, entity, memory, address, register)
            elements += registers
        else:
            digits = f"{memory.initial.value:0{memory.size * memory.width}b}"
            ends = range(len(digits), 0, -memory.width)
            words = [b.const(int(digits[e - memory.width : e], 2), memory.width) for e in ends]
        for port in used_ports(memory, graph):
            address = graph.sinks[memory.read_pin(port, "address")]
            data = graph.sources[memory.read_pin(port, "data")]
            replaced[data] = b.index(_from_first_word(b, address, memory), words)
    graph = substitute(b.nodes, b.origins, sinks, replaced)
    return replace(entity, graph=graph, elements=tuple(elements))


def _require_expressible(memory: Memory, entity: Entity) -> None:
    """Raise InputError unless a table or registers can stand for a memory."""
    clocks = {
        (entity.graph.sinks[memory.write_pin(port, "clock")], rising)
        for port, rising in enumerate(memory.writes)
    }
    cause = ""
    if memory.writes and memory.initial.known:
        cause = "is written, and has initial contents"
    elif not memory.writes and not memory.initial.known:
        cause = "is never written, and has no contents"
    elif len(clocks) > 1:
        cause = "is written on different clocks"
    elif memory.writes and memory.size > limits.XLS_MEMORY_WORDS:
        cause = f"would become {memory.size:,} registers; the limit is {limits.XLS_MEMORY_WORDS:,}"
    if cause:
        raise refusal(f"the memory {memory.name!r} {cause}", memory.place or entity.place)


def _register(memory: Memory, word: int, names: Names) -> Register:
    name = names.fresh(f"{memory.name}_{memory.offset + word}")
    return Register(name, bits(memory.width), memory.writes[0], has_enable=True, place=memory.place)


def _write(
    b: Builder, entity: Entity, memory: Memory, address: int, register: Register
) -> dict[Pin, int]:
    """Build the clock, enable and next value of one word's register. The later write wins."""
    sinks, enables = entity.graph.sinks, list[int]()
    word = b.source(register.pin("q"), memory.width)
    for port in range(len(memory.writes)):
        data, lanes = sinks[memory.write_pin(port, "data")], sinks[memory.write_pin(port, "mask")]
        is_here = b.equals(sinks[memory.write_pin(port, "address")], address)
        first_lane = b.bit(lanes, 0)
        if b.runs(lanes) == b.runs(b.repeat(first_lane, memory.width)):
            enables.append(b.and_(is_here, first_lane))
            # With only one port, the register's enable is all that is needed to hold the word.
            word = data if len(memory.writes) == 1 else b.mux(enables[-1], data, word)
        else:
            enables.append(b.and_(is_here, b.any(lanes)))
            taken = b.and_(lanes, b.repeat(is_here, memory.width))
            word = b.or_(b.and_(taken, data), b.and_(b.not_(taken), word))
    return {
        register.pin("clock"): sinks[memory.write_pin(0, "clock")],
        register.pin("enable"): b.or_(*enables),
        register.pin("d"): word,
    }


def _from_first_word(b: Builder, address: int, memory: Memory) -> int:
    """Subtract the first word's address. Out of range, Verilog reads x, so any value will do."""
    width = max(b.width(address), memory.offset.bit_length())
    return b.sub(b.resize(address, width), b.const(memory.offset, width))
