"""Memory ports as PyRTL has them: whole words, a power-of-two depth, and no order among writes."""

from dataclasses import replace

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Element, Memory
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin


def address_bits(memory: Memory) -> int:
    return max(1, (memory.offset + memory.size - 1).bit_length())


def with_plain_ports(entity: Entity) -> Entity:
    """Rewrite the memory ports so that PyRTL can express them: each write's mask is one bit."""
    if not any(entity.each(Memory)):
        return entity
    b, sinks, elements = Builder(entity.graph), dict(entity.graph.sinks), list[Element]()
    for element in entity.elements:
        if isinstance(element, Memory):
            if element.writes and element.initial.value:
                cause = f"PyRTL cannot give the memory {element.name!r} initial contents; write .v"
                raise InputError(cause, element.place)
            element = _rewire(b, sinks, element, ordered=entity.kind != "pyrtl")
        elements.append(element)
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))


def _rewire(b: Builder, sinks: dict[Pin, int], memory: Memory, *, ordered: bool) -> Memory:
    """Rewrite one memory's ports in `sinks`, and return it with any read ports that this adds.

    Addresses are resized to PyRTL's width, and a write beyond that is disabled. A write to part of
    a word becomes a read-modify-write. With `ordered`, the later of two writes to a word wins.
    """
    size, reads = address_bits(memory), memory.reads
    for pin in (memory.read_pin(port, "address") for port in range(reads)):
        sinks[pin] = b.resize(sinks[pin], size)
    writes = []
    for port in range(len(memory.writes)):
        address = sinks[memory.write_pin(port, "address")]
        data = sinks[memory.write_pin(port, "data")]
        lanes = sinks[memory.write_pin(port, "mask")]
        excess_bits = b.slice(b.resize(address, size + b.width(address)), size, b.width(address))
        inside = b.equals(excess_bits, 0)
        is_whole = b.runs(lanes) == b.runs(b.repeat(b.bit(lanes, 0), memory.width))
        enable = b.and_(b.bit(lanes, 0), inside) if is_whole else None
        lanes = b.and_(lanes, b.repeat(inside, memory.width))
        writes.append((b.resize(address, size), data, lanes, enable))
    for port, (address, word, lanes, enable) in enumerate(writes):
        # Writes that collide all store the word that their order would have left.
        others = writes[port + 1 :] if ordered else []
        if enable is None:
            sinks[memory.read_pin(reads, "address")] = address
            word, others = b.source(memory.read_pin(reads, "data"), memory.width), writes
            reads += 1
        for other, data, taken, _ in others:
            taken = b.and_(taken, b.repeat(b.eq(other, address), memory.width))
            word = b.or_(b.and_(taken, data), b.and_(b.not_(taken), word))
        sinks[memory.write_pin(port, "address")] = address
        sinks[memory.write_pin(port, "data")] = word
        sinks[memory.write_pin(port, "mask")] = b.any(lanes) if enable is None else enable
    return replace(memory, reads=reads)
