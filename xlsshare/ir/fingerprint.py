"""Fingerprints: xxh3-128 of what a design computes and how it meets the world.

A node's digest depends only on its op and its operands' digests, so neither names nor order
count. The boundary is then streamed through a small buffer in one generic encoding.
"""

import struct
from collections.abc import Iterable
from dataclasses import fields

from xxhash import xxh3_128, xxh3_128_digest

from xlsshare.ir.boundary import Effect, Element, Instance, Port, State
from xlsshare.ir.design import Declaration, Design, Entity
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import COMMUTATIVE, Op, commuting
from xlsshare.ir.substitution import without_two_state
from xlsshare.ir.types import Type

SCHEME = 1  # the version of the encoding, with which every fingerprint starts
_BUFFER_BYTES = 4096  # items are small, so they are hashed in batches
_HEADER = struct.Struct("<BI").pack
_CODES = {op: op.value for op in Op}


class _Stream:
    """Hashes nested tuples of text, bytes and numbers. Each item is tagged and sized."""

    def __init__(self) -> None:
        self._hash = xxh3_128()
        self._buffer = bytearray()

    def feed(self, item: object) -> None:
        """Add one item to the hash. A tuple or a list adds its length, and then its parts."""
        match item:
            case tuple() | list():
                self._buffer += _HEADER(0, len(item))
                for part in item:
                    self.feed(part)
            case None:
                self._put(1, b"")
            case int():
                self._put(2, item.to_bytes(item.bit_length() // 8 + 1, "little", signed=True))
            case str() | Type():
                self._put(3, str(item).encode(errors="surrogateescape"))
            case bytes():
                self._put(4, item)
            case _:
                raise TypeError(f"no generic form for {item!r}")

    def _put(self, tag: int, data: bytes) -> None:
        self._buffer += _HEADER(tag, len(data))
        self._buffer += data
        if len(self._buffer) >= _BUFFER_BYTES:
            self._hash.update(self._buffer)
            self._buffer.clear()

    def digest(self) -> bytes:
        self._hash.update(self._buffer)
        self._buffer.clear()
        return self._hash.digest()


def digest_of(*items: object) -> bytes:
    """Hash some items to 16 bytes: text, bytes, integers, types, None, and tuples of those."""
    stream = _Stream()
    stream.feed(items)
    return stream.digest()


def node_digests(graph: Graph) -> list[bytes]:
    """Hash each node with all that feeds it. Operands that commute count in any order."""
    digests: list[bytes] = []
    for op, width, args, value, pin in graph.nodes:
        parts = [digests[arg] for arg in args]
        if op in COMMUTATIVE:
            free = commuting(op, len(parts))
            parts[:free] = sorted(parts[:free])
        elif pin:
            parts.append(digest_of(*pin))
        elif value:
            parts.append(value.to_bytes(value.bit_length() // 8 + 1, "little"))
        digests.append(xxh3_128_digest(_HEADER(_CODES[op], width) + b"".join(parts)))
    return digests


def _element_form(element: Element, graph: Graph, digests: list[bytes]) -> tuple[object, ...]:
    """Give what is hashed of an element: its kind, its fields, and the digests of what it reads."""
    # A field at its default is left out, so that adding one changes no stored fingerprint.
    form = {
        field.name: getattr(element, field.name)
        for field in fields(element)
        if field.compare and getattr(element, field.name) != field.default
    }
    if isinstance(element, Effect) and not element.result.tokens + element.result.width:
        del form["name"]  # nothing refers to it, and its number only records the order of lines
    pins = [sink.pin for sink in element.sinks() if sink.pin in graph.sinks]
    reads = [(pin.role, digests[graph.sinks[pin]]) for pin in pins]
    return element.kind, sorted(form.items()), reads


def _declaration_texts(declarations: Iterable[Declaration], roles: tuple[str, ...]) -> list[str]:
    return sorted(text for role, _, text in declarations if role in roles)


def _entity_digest(entity: Entity) -> bytes:
    """Hash an entity's boundary and logic, without its name."""
    if entity.kind != "module":  # only Verilog can tell a two-state value from another
        entity = entity.with_graph(without_two_state(entity.graph))
    digests = node_digests(entity.graph)
    stream, unordered = _Stream(), []
    for element in entity.elements:
        form = _element_form(element, entity.graph, digests)
        if isinstance(element, Port | State):  # callers depend on the order of these
            stream.feed(form)
        else:
            unordered.append(digest_of(form))
    carried = _declaration_texts(entity.declarations, ("attribute", "interface", "body", "init"))
    parameters = sorted(entity.parameters)
    stream.feed((entity.kind, sorted(unordered), carried, parameters, entity.attributes))
    return stream.digest()


def fingerprint(design: Design) -> str:
    """Hash a design, and give the scheme's version and 32 hex digits, as in "v1-5f0c…"."""
    if SCHEME not in design.fingerprints:
        design.fingerprints[SCHEME] = f"v{SCHEME}-{_design_digest(design).hex()}"
    return design.fingerprints[SCHEME]


def _design_digest(design: Design) -> bytes:
    """Hash the entities in any order, with the channels and foreign code that they use.

    The top's name does not count. The others' do, since calls and instances refer to them.
    """
    alone = len(design.entities) == 1
    entities = sorted(
        (_entity_digest(entity), "" if alone or entity.name == design.top else entity.name)
        for entity in design.entities
    )
    referenced = {box.module for entity in design.entities for box in entity.each(Instance)}
    referenced |= {
        dict(effect.attributes).get("to_apply", "")
        for entity in design.entities
        for effect in entity.each(Effect)
    }
    foreign = [d for d in design.declarations if d.role != "entity" or d.name in referenced]
    return digest_of(entities, _declaration_texts(foreign, ("channel", "entity")))
