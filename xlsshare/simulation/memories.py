"""Initial contents of writable memories. PyRTL takes them from a simulation, not from a block."""

from dataclasses import replace

from xlsshare.ir.boundary import UNKNOWN, Memory
from xlsshare.ir.design import Entity


def without_first_words(entity: Entity) -> Entity:
    """The entity with no initial contents in the memories that it writes."""
    elements = (
        replace(each, initial=UNKNOWN) if isinstance(each, Memory) and each.writes else each
        for each in entity.elements
    )
    return replace(entity, elements=tuple(elements))


def first_words(memory: Memory) -> dict[int, int]:
    """The initial contents by address, up to the last word that is not 0."""
    digits = f"{memory.initial.value:b}"
    ends = range(len(digits), 0, -memory.width)
    words = (int(digits[max(0, end - memory.width) : end], 2) for end in ends)
    return dict(enumerate(words, memory.offset))
