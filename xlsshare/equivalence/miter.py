"""Two designs in one graph, reading the same inputs and state."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import (
    UNKNOWN,
    Effect,
    Element,
    Initial,
    Instance,
    Latch,
    Memory,
    Port,
    Register,
    SetResetRegister,
    State,
)
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.lowering.clocking import is_pyrtl_name, on_explicit_clock, on_implicit_clock
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.ir.lowering.kept_wires import without_kept_wires
from xlsshare.ir.lowering.sparse_roms import with_dense_roms
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.paths import components, dependencies
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import variable_of

_COUNT_BITS = 32


class Word(NamedTuple):
    """One read of a memory."""

    memory: str
    address: int
    data: int


class Write(NamedTuple):
    """One write port of a memory."""

    address: int
    data: int
    mask: int

    @classmethod
    def of(cls, memory: Memory, port: int, sinks: Mapping[Pin, int]) -> "Write":
        return cls(
            sinks[memory.write_pin(port, "address")],
            sinks[memory.write_pin(port, "data")],
            sinks[memory.write_pin(port, "mask")],
        )


def word_after_writes(b: Builder, address: int, word: int, writes: Iterable[Write]) -> int:
    """Build what `word`, at `address`, becomes after some writes. The later of two wins."""
    for write in writes:
        is_hit = _same_address(b, address, write.address)
        taken = b.and_(write.mask, b.repeat(is_hit, b.width(word)))
        word = b.or_(b.and_(taken, write.data), b.and_(b.not_(taken), word))
    return word


def _same_address(b: Builder, x: int, y: int) -> int:
    width = max(b.width(x), b.width(y))
    return b.eq(b.resize(x, width), b.resize(y, width))


def counterparts(one: Design, other: Design) -> list[tuple[Entity, Entity]]:
    """Pair up the entities of two designs that must be compared.

    Designs with the same several entities are paired by name. Otherwise the tops are compared, and
    across formats each is first made flat hardware on one implicit clock.
    """
    kinds = {entity.kind for design in (one, other) for entity in design.entities}
    named = [{entity.name: entity for entity in design.entities} for design in (one, other)]
    if len(named[0]) > 1 and named[0].keys() == named[1].keys():
        return [(entity, named[1][name]) for name, entity in named[0].items()]
    if "proc" in kinds and any(
        sum(entity.kind == "proc" for entity in design.entities) > 1 for design in (one, other)
    ):
        odd = min(named[0].keys() ^ named[1].keys())
        raise InputError(f"the designs cannot be compared: {odd!r} is in only one of them")
    if len(kinds) == 1 and "block" not in kinds:
        first, second = (with_dense_roms(without_kept_wires(each.main)) for each in (one, other))
        return [(first, second)]
    pair = [hardware_of(design) for design in (one, other)]
    has_reset = any(map(has_rst, pair))
    clocked = (_as_in_verilog(e) if e.kind == "pyrtl" and has_reset else e for e in pair)
    first, second = map(on_implicit_clock, clocked)
    if "pyrtl" in kinds:
        return [(_with_pyrtl_names(first), _with_pyrtl_names(second))]
    return [(first, second)]


def has_rst(entity: Entity) -> bool:
    """Say whether an entity has the port that PyRTL's Verilog adds."""
    return any(port.name == "rst" for port in entity.each(Port))


def _as_in_verilog(entity: Entity) -> Entity:
    """Give a PyRTL design its Verilog's ports. An added `rst` leaves the registers' starts open."""
    clocked = on_explicit_clock(entity)
    return clocked if has_rst(clocked) == has_rst(entity) else replace(clocked, kind="module")


def _with_pyrtl_names(entity: Entity) -> Entity:
    """Rename state `y` to `y_reg` if a port or PyRTL has that name, as the PyRTL writer does."""
    ports = {port.name for port in entity.each(Port)}

    def renamed(pin: Pin) -> Pin:
        is_state = pin.kind in (Register.kind, Memory.kind)
        clashes = is_state and (pin.name in ports or is_pyrtl_name(pin.name))
        return pin._replace(name=f"{pin.name}_reg") if clashes else pin

    elements = tuple(replace(e, name=renamed(e.pin()).name) for e in entity.elements)
    return replace(entity, graph=entity.graph.with_pins(renamed), elements=elements)


def _interface(element: Element) -> object:
    """Return what must be equal in two elements for their entities to be comparable."""
    match element:
        case Port():
            return element.type.width
        case Register():
            return element.type.width, element.rising, element.has_enable, element.reset
        case Latch():
            return element.width, element.active_low
        case SetResetRegister():
            return element.width, element.rising, element.overrides
        case Memory():
            return element.width, set(element.writes)
        case Instance():
            return element.module, element.ports, element.parameters
        case Effect():
            return replace(element, name="")
        case State():
            return element.type.width
    return None


def _has_the_words(entity: Entity, own: Element, wanted: Element) -> bool:
    """Say whether the memory `own` has the addresses of `wanted`. In PyRTL it may have more."""
    if not isinstance(own, Memory) or not isinstance(wanted, Memory):
        return True
    if entity.kind == "pyrtl":
        return own.size >= wanted.offset + wanted.size
    return (own.offset, own.size) == (wanted.offset, wanted.size)


def _observable(entity: Entity) -> dict[Pin, Element]:
    return {e.pin(): e for e in entity.elements if not isinstance(e, Port) or e.type.width}


def shared_elements(one: Entity, other: Entity) -> list[tuple[Element, Element]]:
    """Pair up the elements of two entities.

    Raises unless the boundaries agree, but for state that only one has and never reads.
    """
    ours, theirs = _observable(one), _observable(other)
    for entity, own, rest in ((one, ours, theirs), (other, theirs, ours)):
        read = {pin[:2] for pin in entity.graph.sources}
        for pin, element in own.items():
            is_state = isinstance(element, Register | SetResetRegister | Latch | Memory)
            is_idle = is_state and pin[:2] not in read
            fault = "is in only one of them" if pin not in rest and not is_idle else ""
            if pin in rest and _interface(element) != _interface(rest[pin]):
                fault = "is not the same in both"
            if pin in rest and not _has_the_words(other, theirs[pin], ours[pin]):
                fault = "does not have the same addresses in both"
            if fault:
                cause = f"the designs cannot be compared: the {pin.kind} {pin.name!r} {fault}"
                if isinstance(element, Register):
                    cause += "; try --sequential"
                raise InputError(cause, element.place or entity.place)
    return [(element, theirs[pin]) for pin, element in ours.items() if pin in theirs]


def different_start(one: Entity, other: Entity) -> str | None:
    """Find state that starts with different values, or with a value in only one of the entities.

    PyRTL cannot leave a start open. So it may give a value to what the first entity leaves open.
    """
    for ours, theirs in shared_elements(one, other):
        (value, known), (other_value, other_known) = _start(one, ours), _start(other, theirs)
        compared = known if other.kind == "pyrtl" else known | other_known
        if ((value ^ other_value) | (known ^ other_known)) & compared:
            return ours.name
    return None


def _start(entity: Entity, element: Element) -> Initial:
    """Give the starting contents of an element. Those of a memory count from address 0."""
    match element:
        case State():
            return Initial(element.initial, mask(element.type.width))
        case Register():
            return variable_of(element, entity).initial
        case Latch() | SetResetRegister():
            return element.initial
        case Memory():
            first = element.offset * element.width
            return Initial(element.initial.value << first, element.initial.known << first)
    return UNKNOWN


class Miter:
    """Copies two entities into one builder, on the same sources.

    `pairs` holds, for everything that can be observed, the two values that must be equal.
    """

    def __init__(self, one: Entity, other: Entity) -> None:
        self.b, self.words = Builder(), list[Word]()
        self.pairs: dict[str, tuple[int, int]] = {}
        self.given: dict[Pin, int] = {}  # values in place of sources
        self._pair_up(one, other)
        if one.assumptions:
            self._only_where(self.b.and_(*(self.paste(each.circuit) for each in one.assumptions)))

    def paste(self, nodes: Sequence[Node]) -> int:
        image: list[int] = []
        for node in nodes:
            image.append(self.b.copy(node, [image[arg] for arg in node.args]))
        return image[-1]

    def _only_where(self, condition: int) -> None:
        """Make each pair count only while `condition` holds, by forcing both values to 0 else."""
        for name, (left, right) in self.pairs.items():
            zero = self.b.const(0, self.b.width(left))
            self.pairs[name] = self.b.mux(condition, left, zero), self.b.mux(condition, right, zero)

    def _pair_up(self, one: Entity, other: Entity) -> None:
        self._pair_elements(one, other, [self._add(one), self._add(other)])

    def _pair_elements(self, one: Entity, other: Entity, sinks: list[dict[Pin, int]]) -> None:
        """Add to `pairs` the values that each element reads. `sinks` has each entity's."""
        for elements in shared_elements(one, other):
            ours, theirs = (
                dict(self._observed(*side)) for side in zip(elements, sinks, strict=True)
            )
            for name in (name for name in ours if name in theirs):
                # An escaped name may be spelled like the pin of another element.
                unique = f"{name} ({len(self.pairs)})" if name in self.pairs else name
                self.pairs[unique] = ours[name], theirs[name]

    def _add(self, entity: Entity) -> dict[Pin, int]:
        """Copy one entity in, and give the value of each of its sinks."""
        graph, image = entity.graph, dict[int, int]()
        memories = {memory.name: memory for memory in entity.each(Memory)}
        only_memories = replace(entity, elements=tuple(memories.values()))
        for (at,) in components(dependencies(only_memories)):
            if at >= len(graph.nodes):
                continue
            node = graph.nodes[at]
            if node.pin and node.pin.kind == Memory.kind:
                address = address_pin(node.pin)
                image[at] = self._read(memories[node.pin.name], image[graph.sinks[address]])
            elif node.pin and node.pin in self.given:
                image[at] = self.given[node.pin]
            elif node.op is Op.TWO_STATE:
                image[at] = image[node.args[0]]
            else:
                image[at] = self.b.copy(node, [image[arg] for arg in node.args])
        return {pin: image[at] for pin, at in graph.sinks.items()}

    def _read(self, memory: Memory, address: int) -> int:
        """Build a read of a memory: any word, but the same at equal addresses; or a ROM's word."""
        b, earlier = self.b, [word for word in self.words if word.memory == memory.name]
        if not memory.writes and memory.initial.known:
            contents = b.const(memory.initial.value, memory.size * memory.width)
            words = [b.slice(contents, k * memory.width, memory.width) for k in range(memory.size)]
            zero = b.const(0, memory.width)
            return b.index(address, [*[zero] * memory.offset, *words, zero])
        fresh = b.source(memory.pin(f"word{len(earlier)}"), memory.width)
        data = b.select([(_same_address(b, address, w.address), w.data) for w in earlier], fresh)
        if all(word.address != address for word in earlier):
            self.words.append(Word(memory.name, address, data))
            return data
        return next(word.data for word in earlier if word.address == address)

    def _observed(self, element: Element, sinks: dict[Pin, int]) -> Iterator[tuple[str, int]]:
        """Yield a name and a value for each input of an element. It is 0 while its guard is."""
        b = self.b
        if isinstance(element, Memory):
            if element.writes:
                yield from self._writes(element, sinks)
            return
        for sink in element.sinks():
            if sink.pin in sinks:
                value = sinks[sink.pin]
                guard = b.any(sinks[sink.guard]) if sink.guard else b.const(1, 1)
                yield str(sink.pin), b.mux(guard, value, b.const(0, b.width(value)))

    def _writes(self, memory: Memory, sinks: dict[Pin, int]) -> Iterator[tuple[str, int]]:
        """Yield named values that sum up a memory's writes, whatever ports they are made by.

        For each clock they are its edge, its signal, and the next word at a free address, `probe`.
        """
        b, ports = self.b, dict[tuple[int | None, bool], list[int]]()
        for port, is_rising in enumerate(memory.writes):
            clock = sinks.get(memory.write_pin(port, "clock"))
            ports.setdefault((clock, is_rising), []).append(port)
        probe = b.source(
            memory.pin("probe"), max(1, (memory.offset + memory.size - 1).bit_length())
        )
        yield f"the number of clocks of {memory.name}", b.const(len(ports), _COUNT_BITS)
        for number, ((clock, is_rising), clocked) in enumerate(ports.items()):
            name = f"{memory.name} on its clock {number + 1}" if number else memory.name
            writes = [Write.of(memory, port, sinks) for port in clocked]
            word = word_after_writes(b, probe, self._read(memory, probe), writes)
            yield f"the next contents of {name}", word
            yield f"the edge of {name}", b.const(is_rising, 1)
            if clock is not None:
                yield f"the clock of {name}", clock
