"""Turns a ROM with few words and a huge address space into a small ROM and an address decoder."""

from collections.abc import Sequence
from dataclasses import replace

from xlsshare import limits
from xlsshare.ir.boundary import Initial, Memory
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import mask
from xlsshare.ir.substitution import substitute


def with_dense_roms(entity: Entity) -> Entity:
    """Pack each sparse ROM of an entity, since no netlist can declare 2^32 words.

    The address space is cut into pages, and only those that hold a word are stored. The high bits
    of an address choose among them. Any other page reads as 0.
    """
    if all(memory.sparse_words is None for memory in entity.each(Memory)):
        return entity
    graph, elements = entity.graph, list(entity.elements)
    b, sinks, replaced = Builder(graph), dict(graph.sinks), dict[int, int]()
    for number, rom in enumerate(elements):
        if not isinstance(rom, Memory) or rom.sparse_words is None:
            continue
        b.origin = Origin(f"{rom.name}_decoder", rom.place)
        page_bits = _page_bits(rom, rom.sparse_words)
        pages = sorted({address >> page_bits for address, _ in rom.sparse_words}) or [0]
        elements[number] = _packed(rom, dict(rom.sparse_words), pages, page_bits)
        for port in range(rom.reads):
            address, data = rom.read_pin(port, "address"), rom.read_pin(port, "data")
            sinks[address], is_stored = _decode(b, sinks[address], pages, page_bits)
            if data in graph.sources:
                word, zero = b.source(data, rom.width), b.const(0, rom.width)
                replaced[graph.sources[data]] = b.mux(is_stored, word, zero)
    graph = substitute(b.nodes, b.origins, sinks, replaced)
    return replace(entity, graph=graph, elements=tuple(elements))


def _page_bits(rom: Memory, words: Sequence[tuple[int, int]]) -> int:
    """Choose the page size, in address bits, that needs the least ROM and decoder."""
    address_bits = (rom.size - 1).bit_length()

    def cost(page_bits: int) -> int:
        pages = {address >> page_bits for address, _ in words}
        stored_bits, compared_bits = rom.width << page_bits, address_bits - page_bits
        return max(1, len(pages)) * (stored_bits + compared_bits)

    return min(range(1, address_bits + 1), key=cost)


def _packed(rom: Memory, words: dict[int, int], pages: Sequence[int], page_bits: int) -> Memory:
    """Make a ROM that holds these pages, one after the other."""
    size = len(pages) << page_bits
    limits.require(size * rom.width, limits.VALUE_BITS, f"the size of {rom.name} in bits")
    addresses = [page << page_bits | low for page in pages for low in range(1 << page_bits)]
    digits = "".join(f"{words.get(address, 0):0{rom.width}b}" for address in reversed(addresses))
    contents = Initial(int(digits, 2), mask(size * rom.width))
    return replace(rom, size=size, initial=contents, sparse_words=None)


def _decode(b: Builder, address: int, pages: Sequence[int], page_bits: int) -> tuple[int, int]:
    """Build the address in the packed ROM, and a bit that says whether the page is stored."""
    low = b.slice(address, 0, page_bits)
    high = b.slice(address, page_bits, b.width(address) - page_bits)
    matches = [b.equals(high, page) for page in pages]
    positions = [b.const(k, (len(pages) - 1).bit_length()) for k in range(len(pages))]
    position = b.select(zip(matches[1:], positions[1:], strict=True), positions[0])
    return b.concat(low, position), b.or_(*matches)
