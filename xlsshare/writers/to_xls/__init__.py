"""Turns a Verilog or PyRTL design into an XLS function or block, which `xls.py` can write."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from xlsshare.ir.boundary import Element, Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import reset_declaration, wired_reset
from xlsshare.ir.design import Declaration, Design, Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.ir.lowering.kept_wires import without_kept_wires
from xlsshare.ir.substitution import without_two_state
from xlsshare.ir.types import bits, tuple_of
from xlsshare.writers.names import Names
from xlsshare.writers.to_xls.clocking import on_one_clock, require_expressible, with_clock_and_reset
from xlsshare.writers.to_xls.memories import without_memories
from xlsshare.writers.verilog.words import KEYWORDS as VERILOG_KEYWORDS

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def as_xls_design(design: Design, keywords: Collection[str]) -> Design:
    """Convert a design to a function, or to a block if it has state. `keywords` are avoided.

    Raises InputError for what XLS cannot express.
    """
    entity = without_kept_wires(hardware_of(design))
    require_expressible(entity)
    if entity.kind == "pyrtl":
        entity = with_clock_and_reset(entity)
    entity = without_memories(entity.with_graph(without_two_state(entity.graph)))
    has_state, comments = any(entity.each(Register)), list[str]()
    if has_state:
        entity = on_one_clock(entity)
    else:
        outputs = ", ".join(ascii(port.name) for port in entity.ports("output"))
        comments.append(f"// The result is {outputs or 'empty'}.")
        entity = _as_function(entity)
    # XLS's generator refuses a port whose name is a Verilog keyword.
    entity, renamings = _with_xls_names(entity, {*keywords, *VERILOG_KEYWORDS})
    comments += renamings
    if has_state:
        entity = replace(entity, kind="block", declarations=tuple(_reset_of(entity)))
    declarations = [Declaration("file", "", "\n".join(comments))] if comments else []
    declarations.append(Declaration("lowered", entity.name, ""))
    return Design(entity.name, (entity,), entity.name, tuple(declarations), path=design.path)


def _with_xls_names(entity: Entity, keywords: Collection[str]) -> tuple[Entity, list[str]]:
    """Rename what XLS would refuse. Give the entity, and a comment for each renamed port."""
    elements = [*entity.each(Port), *entity.each(Register)]
    fresh, titles = Names([*keywords, *(each.name for each in elements)]), dict[Pin, str]()
    taken, comments = set(keywords), []
    # Outputs choose first, since XLS's generator calls the result of every function `out`.
    for element in sorted(elements, key=lambda each: each.pin().kind != "output"):
        name = element.name
        if name in taken or not _IDENTIFIER.fullmatch(name):
            name = fresh.fresh(f"{name}_reg" if isinstance(element, Register) else name)
            if isinstance(element, Port):
                comments.append(f"// The port {element.name!a} is named {name} here.")
        taken.add(name)
        titles[element.pin()] = name

    def renamed(pin: Pin) -> Pin:
        return pin._replace(name=titles[pin._replace(role="")])

    graph = entity.graph.with_pins(renamed)
    plain = tuple(_plain(element, titles[element.pin()]) for element in elements)
    is_legal = entity.name not in keywords and _IDENTIFIER.fullmatch(entity.name)
    name = entity.name if is_legal else Names(keywords).fresh(entity.name)
    bare = Entity(name, entity.kind, graph, plain, place=entity.place, comments=entity.comments)
    return bare, comments


def _plain(element: Element, name: str) -> Element:
    """Copy a port or a register under a new name, with only the fields that XLS has."""
    if isinstance(element, Port):
        return Port(name, element.direction, bits(element.type.width), is_clock=element.is_clock)
    assert isinstance(element, Register)
    return Register(name, element.type, has_enable=element.has_enable, reset=element.reset)


def _reset_of(block: Entity) -> Iterator[Declaration]:
    """Declare a block's reset port, if any register has a reset."""
    for register in block.each(Register):
        if register.reset and (signal := wired_reset(register, block.graph)):
            yield reset_declaration(signal, asynchronous=register.reset.asynchronous)
            return


def _as_function(entity: Entity) -> Entity:
    """Make a function whose result is the one output, or a tuple of the outputs in order."""
    b, outputs = Builder(entity.graph), entity.ports("output")
    types = [port.type for port in outputs]
    result = Port("out", "output", types[0] if len(types) == 1 else tuple_of(*types))
    # The first element of a tuple is the most significant.
    value = b.concat(*(entity.graph.sinks[port.pin()] for port in reversed(outputs)))
    graph = b.finish({result.pin(): value} if outputs else {})
    return replace(entity, kind="fn", graph=graph, elements=(*entity.ports("input"), result))
