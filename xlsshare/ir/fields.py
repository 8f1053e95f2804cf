"""Where the bits of a register are kept, once registers share flip-flops."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from xlsshare.ir.boundary import Initial, Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op, mask, to_signed
from xlsshare.ir.types import bits


class Field(NamedTuple):
    """Adjacent bits of a register."""

    register: str
    low: int
    width: int


# The fields that hold a value, the least significant first. Any further bits repeat its sign.
Fields = tuple[Field, ...]


def register_pin(name: str) -> Pin:
    return Pin(Register.kind, name, "q")


def size_of(fields: Fields) -> int:
    return sum(field.width for field in fields)


def placed(fields: Fields) -> Iterator[tuple[int, Field]]:
    """Pair each field with the bit of the value at which it starts."""
    start = 0
    for field in fields:
        yield start, field
        start += field.width


def cut_fields(fields: Fields, low: int, width: int) -> Fields:
    """Give the fields that hold some bits of a value, as far as there are any."""
    spans = ((f, max(low - at, 0), min(low + width - at, f.width)) for at, f in placed(fields))
    return tuple(Field(f.register, f.low + a, z - a) for f, a, z in spans if a < z)


def moved_fields(fields: Fields, moves: Mapping[str, Fields]) -> Fields | None:
    """Give where a value is after some registers moved. None if a part became a mere sign."""
    found: list[Field] = []
    for number, field in enumerate(fields, 1):
        is_moved = field.register in moves
        own = cut_fields(moves[field.register], field.low, field.width) if is_moved else (field,)
        if not own or (size_of(own) < field.width and number < len(fields)):
            return None
        found += own
    return tuple(found)


def number_in(fields: Fields, width: int, contents: Callable[[str], int]) -> int:
    """Read a number of `width` bits from registers whose contents are known."""
    parts = ((contents(f.register) >> f.low & mask(f.width)) << at for at, f in placed(fields))
    return to_signed(sum(parts), size_of(fields)) & mask(width)


def value_in(circuit: Circuit, fields: Fields, width: int, contents: Callable[[str], int]) -> int:
    """Build the value that some fields hold, given the node of each register."""
    value = circuit.join([circuit.slice(contents(f.register), f.low, f.width) for f in fields])
    return sign_extended(circuit, value, size_of(fields), width)


def sign_extended(circuit: Circuit, value: int, size: int, width: int) -> int:
    """Build `width` bits from the low `size` bits of a value, and copies of the last of those."""
    parts = [circuit.slice(value, 0, size)]
    if size < width:
        parts.append(circuit.add(Op.REPEAT, width - size, circuit.slice(value, size - 1, 1)))
    return circuit.join(parts)


def store(circuit: Circuit, fields: Fields, value: int, when: int, held: dict[str, int]) -> None:
    """Change `held`, the node of each register, so that fields have a value while a bit is 1."""
    for start, (register, low, width) in placed(fields):
        old, high = held[register], low + width
        new = circuit.mux(when, circuit.slice(value, start, width), circuit.slice(old, low, width))
        below = [circuit.slice(old, 0, low)] if low else []
        above = [circuit.slice(old, high, rest)] if (rest := circuit.width(old) - high) else []
        held[register] = circuit.join([*below, new, *above])


def resized(register: Register, width: int, *, has_enable: bool) -> Register:
    """Give a register as a change of state leaves it: with only its low bits, or with all."""
    if width == register.type.width:
        return replace(register, has_enable=has_enable)
    reset = register.reset and register.reset._replace(value=register.reset.value & mask(width))
    initial = Initial(*(part & mask(width) for part in register.initial))
    narrow = replace(register, type=bits(width), reset=reset, initial=initial, bounds=None)
    return replace(narrow, has_enable=has_enable)


def spelled(fields: Fields, widths: Mapping[str, int]) -> str:
    """Write fields as Verilog does, but count each register's bits from 0."""

    def select(field: Field) -> str:
        name, low, width = field
        if width == widths[name]:
            return name
        return f"{name}[{low}]" if width == 1 else f"{name}[{low + width - 1}:{low}]"

    texts = [select(field) for field in reversed(fields)]
    return texts[0] if len(texts) == 1 else f"{{{', '.join(texts)}}}"
