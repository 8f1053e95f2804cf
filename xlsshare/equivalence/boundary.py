"""Compares the header and the state of a netlist that was read back with what was meant."""

from collections.abc import Mapping
from itertools import zip_longest

from xlsshare.errors import InternalError
from xlsshare.ir.boundary import (
    Effect,
    Element,
    Instance,
    KeptWire,
    Latch,
    Memory,
    Port,
    Register,
    SetResetRegister,
)
from xlsshare.ir.design import Entity


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise InternalError(fault)


def paired_elements(
    expected: Entity, found: Entity, names: Mapping[tuple[str, str], str]
) -> list[tuple[Element, Element]]:
    """Pair each element of `expected` with the one in `found`, the netlist as read back.

    `names` has their names in the netlist. Raises InternalError if the boundaries differ.
    """
    is_verilog, was_verilog = found.kind == "module", expected.kind == "module"
    require(expected.name == found.name, f"its name is {found.name}")
    ours = [element for element in expected.elements if _is_written(element, expected)]
    theirs = {e.pin()[:2]: e for e in found.elements if _is_written(e, found)}
    # PyRTL numbers its assertions itself.
    assertions = iter([key for key, e in theirs.items() if isinstance(e, Port) and e.failure])
    pairs = []
    for mine in ours:
        key = mine.pin().kind, names[mine.pin()[:2]]
        if isinstance(mine, Port) and mine.failure and not is_verilog:
            key = next(assertions, key)
        require(key in theirs, f"the {key[0]} {key[1]} is missing")
        other = theirs.pop(key)
        describe = _as_verilog if is_verilog else _as_pyrtl
        require(describe(mine) == describe(other), f"the {key[0]} {key[1]} is declared otherwise")
        if is_verilog and was_verilog:
            require({*mine.attributes} <= {*other.attributes}, f"{key[1]} lost an attribute")
        pairs.append((mine, other))
    for kind, name in theirs:
        raise InternalError(f"it has a further {kind}, {name}")
    if is_verilog:
        order = [port.name for port in ours if isinstance(port, Port)]
        require(order == [port.name for port in found.each(Port)], "its ports are out of order")
    if is_verilog and was_verilog:
        require(expected.attributes == found.attributes, "its attributes differ")
        for mine_, other_ in zip_longest(_parameters(expected), _parameters(found)):
            require(mine_ == other_, f"the parameter {(mine_ or other_)[0]} is declared otherwise")
    return pairs


def _is_written(element: Element, entity: Entity) -> bool:
    """Say whether a netlist declares an element: not one of no bits, an unread ROM or an effect."""
    if isinstance(element, Port | Register):
        return element.type.width > 0
    if isinstance(element, Memory) and not element.writes:
        data = (element.read_pin(port, "data") for port in range(element.reads))
        return any(pin in entity.graph.sources for pin in data)
    return not isinstance(element, Effect)


def _parameters(entity: Entity) -> list[tuple[str, ...]]:
    typed = [(d.name, d.text) for d in entity.declarations if d.role.startswith("parameter")]
    return [*entity.parameters, *typed]


def _as_verilog(element: Element) -> object:
    """Return all that a Verilog declaration says of an element, for comparing two."""
    match element:
        case Port(verilog_type=exact):
            array = exact._replace(enum="") if exact and exact.dimensions else None
            declared = element.type.width, element.signed, element.bounds, array, element.default
            return declared, element.floating
        case Register(reset=reset):
            asynchronous = reset if reset and reset.asynchronous else None
            return element.type.width, element.rising, asynchronous, element.initial
        case SetResetRegister():
            return element.width, element.rising, element.overrides, element.initial
        case Latch():
            return element.width, element.initial
        case KeptWire():
            return element.width
        case Memory():
            return element.width, element.size, element.offset, element.initial
    assert isinstance(element, Instance)
    return element.module, element.ports, element.carried, element.parameters, element.floating


def _as_pyrtl(element: Element) -> object:
    """Return all that a PyRTL declaration says of an element, where unknown contents are 0."""
    if isinstance(element, Memory):
        address_bits = max(1, (element.offset + element.size - 1).bit_length())
        return element.width, address_bits, element.initial.value << element.offset * element.width
    assert isinstance(element, Port | Register)
    return element.type.width, element.initial.value if isinstance(element, Register) else None
