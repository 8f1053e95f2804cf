"""Turns graphs, transformations and remarks into JSON values and back, by their declared types."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from operator import index
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op

Decoders = Mapping[Any, Callable[[Any], Any]]  # by type


def to_json(value: Any) -> Any:
    """Return a value as JSON can hold it. Equal values give the same, whatever a set's order."""
    match value:
        case Node(op, width, args, constant, pin):
            return [op.value, width, args, hex(constant), pin]
        case None | str() | bool() | float():
            return value
        case int():  # Python limits the length of a decimal number
            return value if value.bit_length() < 64 else hex(value)
        case tuple() | list():
            return [to_json(each) for each in value]
        case set() | frozenset():
            return sorted((to_json(each) for each in value), key=repr)
        case Mapping():
            return [to_json(pair) for pair in value.items()]
    own = {each.name: to_json(getattr(value, each.name)) for each in fields(value) if each.init}
    return {"class": type(value).__name__, **own}


def from_json(kind: Any, stored: Any, decoders: Decoders) -> Any:
    """Return the value of type `kind` that `to_json` stored. Raises if it is of another type.

    A type that is in `decoders` is read by its function.
    """

    def read(kind: Any, stored: Any) -> Any:
        if kind in decoders:
            return decoders[kind](stored)
        if kind in _PLAIN:
            return _PLAIN[kind](stored)
        container, parts = get_origin(kind), get_args(kind)
        if container in (Union, UnionType):
            return read(_alternative(parts, stored), stored)
        if container is Literal:
            return parts[parts.index(stored)]
        if container is Mapping:
            return {read(parts[0], key): read(parts[1], value) for key, value in stored}
        if container:  # a tuple, list or set, whose items have one type
            return container([read(parts[0], each) for each in stored])
        types = _field_types(kind)
        values = [stored[name] for name in types] if is_dataclass(kind) else stored
        return kind(*(read(*pair) for pair in zip(types.values(), values, strict=True)))

    return read(kind, stored)


def _alternative(alternatives: tuple[Any, ...], stored: Any) -> Any:
    """Pick the type of a stored value, from `X | None` or from a union of dataclasses."""
    if NoneType in alternatives:
        return NoneType if stored is None else alternatives[0]
    return {each.__name__: each for each in alternatives}[stored["class"]]


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _node(stored: Any) -> Node:
    op, width, args, constant, pin = stored
    own_pin = None if pin is None else Pin(*map(str, pin))
    return Node(Op(op), index(width), tuple(map(index, args)), int(constant, 16), own_pin)


def _integer(stored: Any) -> int:
    return int(stored, 16) if isinstance(stored, str) else index(stored)


def _figure(stored: Any) -> float:
    if not math.isfinite(stored):
        raise ValueError(f"{stored} is no figure")
    return float(stored)


_PLAIN: Decoders = {
    Node: _node,
    int: _integer,
    float: _figure,
    bool: bool,
    NoneType: lambda _: None,
}
