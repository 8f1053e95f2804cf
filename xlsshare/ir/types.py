"""The types of a boundary. Inside the graph every value is a flat vector of bits.

As in XLS's Verilog, element 0 of a tuple is most significant, and element 0 of an array least.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from xlsshare import limits


@dataclass(frozen=True)
class Type:
    """An XLS type: bits, a token, a tuple or an array.

    An array is one element type and a count. `text` is the XLS spelling, and the identity.
    """

    text: str
    kind: Literal["bits", "token", "tuple", "array"] = field(compare=False)
    width: int = field(compare=False)
    tokens: int = field(default=0, compare=False)  # how many token leaves it holds
    elements: tuple["Type", ...] = field(default=(), compare=False)
    count: int = field(default=0, compare=False)
    depth: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        limits.require(self.width, limits.VALUE_BITS, "a type's width in bits")
        limits.require(self.count, limits.VALUE_BITS, "an array's length")
        limits.require(self.tokens, limits.ARITHMETIC_BITS, "the number of tokens in a type")
        limits.require(self.depth, limits.NESTING, "a type's depth of nesting")

    def __str__(self) -> str:
        return self.text

    def element(self, index: int) -> tuple["Type", int, int]:
        """Give an element's type, its lowest bit, and the number of its first token."""
        if self.kind == "array":
            (element,) = self.elements
            return element, index * element.width, index * element.tokens
        return self._fields[index]

    @cached_property
    def _fields(self) -> list[tuple["Type", int, int]]:
        """What `element` gives for each element of a tuple."""
        fields, low, token = [], self.width, 0
        for element in self.elements:
            low -= element.width
            fields.append((element, low, token))
            token += element.tokens
        return fields


TOKEN = Type("token", "token", 0, tokens=1)


@lru_cache(maxsize=4096)
def bits(width: int) -> Type:
    return Type(f"bits[{width}]", "bits", width)


@lru_cache(maxsize=4096)
def tuple_of(*elements: Type) -> Type:
    text = f"({', '.join(element.text for element in elements)})"
    width, tokens = sum(e.width for e in elements), sum(e.tokens for e in elements)
    depth = 1 + max((e.depth for e in elements), default=0)
    return Type(text, "tuple", width, tokens, elements, len(elements), depth)


@lru_cache(maxsize=4096)
def array_of(element: Type, count: int) -> Type:
    width, tokens = element.width * count, element.tokens * count
    return Type(f"{element}[{count}]", "array", width, tokens, (element,), count, element.depth + 1)
