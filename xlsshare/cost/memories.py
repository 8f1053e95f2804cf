"""The cost of an entity's memories and latches."""

from functools import cached_property, lru_cache
from math import log2

from xlsshare.cost.families import block_rams
from xlsshare.cost.features import Features, table
from xlsshare.cost.model import CostModel, Price
from xlsshare.ir.boundary import Latch, Memory
from xlsshare.ir.design import Entity
from xlsshare.ir.read_ports import used_ports
from xlsshare.ir.synchronous_reads import ReadRegisters

_MAX_WORDS_PRICED = 32  # for a further port of a macro, whose price would drown that of the logic
_MAX_FLIP_FLOP_MEMORY_BITS = 4096  # on cells, a larger RAM is taken for a macro, and has no area


class Memories:
    """Prices the memories of an entity, and gives each read its delay in `prices`."""

    def __init__(self, entity: Entity, model: CostModel, prices: list[Price]) -> None:
        self._entity, self._model = entity, model
        self.flip_flops = sum(latch.width for latch in entity.each(Latch))
        self.rams = 0  # the block RAMs of an FPGA
        self.read_area = 0.0  # which grows with the number of read ports
        self.port_areas: dict[str, float] = {}  # by memory, the mean of its read ports
        self._write_area = 0.0
        for memory in entity.each(Memory):
            if ports := used_ports(memory, entity.graph):
                before, delay = self.read_area, self._add(memory, len(ports))
                self.port_areas[memory.name] = (self.read_area - before) / len(ports)
                for port in ports:
                    prices[entity.graph.sources[memory.read_pin(port, "data")]] = Price(0, delay)

    @property
    def storage_area(self) -> float:
        return self.flip_flops * self._model.register_bit + self._write_area

    @cached_property
    def _registers(self) -> ReadRegisters:
        return ReadRegisters(self._entity)

    def _add(self, memory: Memory, reads: int) -> float:
        """Price one memory with so many read ports, and return the delay of a read."""
        model, family, bits = self._model, self._model.family, memory.size * memory.width
        is_filled = bool(memory.initial.known) or memory.sparse_words is not None
        is_rom = is_filled and not memory.writes
        rams = family and block_rams(family, memory.size, memory.width, is_rom=is_rom)
        if rams and memory.sparse_words is None and not self._registers.asynchronous_ports(memory):
            self.rams += rams * reads
            self.read_area += rams * reads * model.area["ram"]
            return 0
        if is_rom:
            lookup = model.price(_rom(memory))
            self.read_area += reads * lookup.area
            return lookup.delay
        depth = {"mux": 1, "mux_level": max(0, log2(memory.size) - 1), "fanout": log2(bits)}
        if family and family.has_lut_ram and len(memory.writes) < 2:
            self.read_area += reads * bits * model.area["lut_ram"]
            depth["mux_level"] = max(0, depth["mux_level"] - 3)
        elif family or bits <= _MAX_FLIP_FLOP_MEMORY_BITS:
            self.flip_flops += bits
            decoders = memory.size * len(memory.writes) * model.area["decode"]
            further_ports = bits * len(memory.writes[1:]) * model.area["mux"]
            self._write_area += bits * model.area["enable"] + decoders + further_ports
            self.read_area += reads * bits * model.area["arm"]
        else:
            words = min(memory.size, _MAX_WORDS_PRICED)
            self.read_area += (reads - 1) * words * memory.width * model.area["arm"]
        return model.price(Features({}, depth)).delay


@lru_cache(maxsize=64)
def _rom(memory: Memory) -> Features:
    """Count the features of one read port of a ROM."""
    if memory.sparse_words is not None:
        return table([word for _, word in memory.sparse_words] or [0], memory.width)
    digits, width = f"{memory.initial.value:0{memory.size * memory.width}b}", memory.width
    return table([int(digits[k - width : k], 2) for k in range(len(digits), 0, -width)], width)
