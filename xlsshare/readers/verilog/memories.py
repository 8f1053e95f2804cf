"""Arrays that are memories: the address of a word, and the ports that one process writes."""

from collections.abc import Sequence
from typing import NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog.draft import Draft, Edge, MemoryWrite, Signal
from xlsshare.readers.verilog.operators import Operand
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.store import Store
from xlsshare.readers.verilog.windows import distance, fixed_bits


def first_address(memory: Signal) -> int:
    """Give the address of a memory's first word.

    A plain array keeps its own addresses. Any other is numbered from 0, row by row.
    """
    return max(0, min(memory.dimensions[0])) if len(memory.dimensions) == 1 else 0


def address_of(b: Builder, memory: Signal, indices: Sequence[Operand]) -> int:
    """Build the address of a word. It is past the end if any index is out of range."""
    if len(indices) == 1:
        (bounds,) = memory.dimensions
        return distance(b, indices[0], min(0, *bounds), max(bounds) + 1)
    width = (memory.width // memory.word_width).bit_length()
    address, is_inside = b.const(0, width), b.const(1, 1)
    for index, bounds in zip(indices, memory.dimensions, strict=True):
        count = max(bounds) - min(bounds) + 1
        position = distance(b, index, min(bounds), max(bounds) + 1)
        if count >> b.significant(position) == 0:
            is_inside = b.and_(is_inside, b.less(position, b.const(count, b.width(position))))
        if count.bit_count() == 1:
            low = b.resize(position, count.bit_length() - 1)
            address = b.resize(b.concat(low, address), width)
        else:
            row = b.make(Op.UMUL, width, (address, b.const(count, width)))
            address = b.add(row, b.resize(position, width))
    return b.concat(address, b.not_(is_inside))


def word_spans(array: Signal) -> list[tuple[tuple[int, ...], Span]]:
    """List each word's indices and its bits in the flat array, in the order of addresses."""
    words: list[tuple[tuple[int, ...], int]] = [((), 0)]
    for left, right in array.dimensions:
        count = abs(left - right) + 1
        words = [
            ((*indices, index), position * count + abs(index - right))
            for indices, position in words
            for index in range(min(left, right), max(left, right) + 1)
        ]
    size = array.word_width
    return [(indices, Span(at * size, (at + 1) * size)) for indices, at in words]


class _Port(NamedTuple):
    """One assignment to a memory word, of `data` to its bits from `low` up."""

    memory: Signal
    address: int
    low: int
    data: int
    enable: Signal  # a local flag that the assignment sets, so the store finds its condition
    is_blocking: bool


class MemoryPorts:
    """The memory accesses of one process, in the order in which it makes them."""

    def __init__(self, draft: Draft, store: Store) -> None:
        self._draft, self._b, self._store = draft, draft.b, store
        self._ports: list[_Port] = []
        self.used: dict[Signal, None] = {}
        self.addresses_read: dict[Signal, set[int]] = {}

    def write(
        self,
        word: tuple[Signal, int],
        low: int,
        data: int,
        test: int,
        place: Place | None,
        *,
        is_blocking: bool,
    ) -> None:
        """Write `data` from bit `low` of a (memory, address) up, if `test` holds.

        The write sets a flag in the store, so merging the branches around it yields its enable.
        """
        memory, address = word
        self.used[memory] = None
        enable = Signal("enable", 1, is_two_state=True, is_local=True)
        self._store.write_if(test, enable, 0, self._draft.one, place)
        self._ports.append(_Port(memory, address, low, data, enable, is_blocking))

    def read(self, memory: Signal, address: int) -> int:
        """Build a read of one word, which sees the blocking writes so far."""
        b = self._b
        self.used[memory] = None
        self.addresses_read.setdefault(memory, set()).add(address)
        word = self._draft.read_memory(memory, address)
        for port in self._ports:
            if port.memory is memory and port.is_blocking:
                size = max(b.width(address), b.width(port.address))
                is_hit = b.eq(b.resize(address, size), b.resize(port.address, size))
                high = port.low + b.width(port.data)
                above = b.slice(word, high, memory.word_width - high)
                written = b.concat(b.slice(word, 0, port.low), port.data, above)
                is_written = b.and_(self._enable(port), is_hit)
                word = self._draft.branch(is_written, written, word, memory.place)
        return word

    def writes(self, clock: Edge, place: Place | None) -> list[MemoryWrite]:
        """Make a write port for each assignment. Of two that collide, the later one wins."""
        b, zero, writes = self._b, self._draft.zero, []
        for port in sorted(self._ports, key=lambda port: not port.is_blocking):
            if (enable := self._enable(port)) != zero:
                lanes = b.repeat(enable, b.width(port.data))
                data = fixed_bits(b, port.data, -port.low, port.memory.word_width, zero)
                mask = fixed_bits(b, lanes, -port.low, port.memory.word_width, zero)
                write = MemoryWrite(port.memory, clock, port.address, data, mask, place)
                writes.append(write._replace(is_blocking=port.is_blocking))
        return writes

    def _enable(self, port: _Port) -> int:
        """Give the condition under which a write happens, with `test ? 1 : 0` reduced to `test`."""
        enable = self._store.read(port.enable, Span(0, 1))
        node = self._b.nodes[enable]
        if node.op is Op.SELECT and len(node.args) == 3:
            return self._store.select_bit([(node.args[0], node.args[1])], node.args[2])
        return enable
