"""Reads an entity's clocks and resets off its wiring and its declarations.

Nothing here is a guess, so the proof may use it. The guesses are in `analysis/`.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from xlsshare.ir.boundary import Element, Register, Reset
from xlsshare.ir.design import Declaration, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Graph, Node, Pin, fan_in
from xlsshare.ir.ops import Op


class Edge(NamedTuple):
    """The edge of a clock on which some state changes."""

    pin: Pin | None  # None if the clock is not a plain input
    rising: bool


def clock_edges(entity: Entity) -> dict[Edge, Element]:
    """Find each edge that clocks some state, with the first element that it clocks."""
    graph, found = entity.graph, dict[Edge, Element]()
    for element in entity.elements:
        for clock in (sink.clock for sink in element.sinks()):
            if clock and clock.pin in graph.sinks:
                pin = _plain_input(graph.nodes[graph.sinks[clock.pin]])
                found.setdefault(Edge(pin, clock.rising), element)
    return found


def clock_pins(entity: Entity) -> list[Pin]:
    """List the sinks through which the state takes its clocks, connected or not."""
    sinks = (sink for element in entity.elements for sink in element.sinks())
    return list(dict.fromkeys(sink.clock.pin for sink in sinks if sink.clock))


def is_also_data(entity: Entity, clock: Pin) -> bool:
    """Say whether anything but the clock pins of the state reads an input."""
    graph = entity.graph
    clock_sinks = set(clock_pins(entity))
    data = (at for pin, at in graph.sinks.items() if pin not in clock_sinks)
    return graph.sources.get(clock) in fan_in(graph.nodes, data)


def wired_reset(register: Register, graph: Graph) -> ResetSignal | None:
    """Find the input that drives a register's reset pin, directly or through an inverter."""
    if register.reset is None or register.pin("reset") not in graph.sinks:
        return None
    node = graph.nodes[graph.sinks[register.pin("reset")]]
    is_inverted = node.op is Op.NOT
    pin = _plain_input(graph.nodes[node.args[0]] if is_inverted else node)
    return ResetSignal(pin, int(register.reset.active_low == is_inverted)) if pin else None


def declared_reset(entity: Entity) -> tuple[ResetSignal, Reset] | None:
    """Read the reset that an XLS block declares: its port, and the style of its registers."""
    for role, name, text in entity.declarations:
        is_reset = role == "body" and name == "reset" and text.startswith("#")
        if is_reset and (port := re.search(r'port\s*=\s*"([^"]*)"', text)):
            flags = re.findall(r"(\w+)\s*=\s*true", text)
            style = Reset(0, "asynchronous" in flags, "active_low" in flags)
            return ResetSignal(Pin("input", port[1]), int(not style.active_low)), style
    return None


def reset_declaration(signal: ResetSignal, *, asynchronous: bool) -> Declaration:
    """Write the attribute by which an XLS block declares its reset."""
    style = f"asynchronous={asynchronous}, active_low={not signal.level}".lower()
    return Declaration("body", "reset", f'#![reset(port="{signal.pin.name}", {style})]')


def asynchronous_registers(entity: Entity) -> list[Register]:
    """List the registers that have an asynchronous reset."""
    registers = (each for each in entity.each(Register) if each.type.width)
    return [each for each in registers if each.reset and each.reset.asynchronous]


def _plain_input(node: Node) -> Pin | None:
    return node.pin if node.pin and node.pin.kind == "input" else None


def with_synchronous_resets(entity: Entity) -> Entity:
    """Make every asynchronous reset synchronous, which lets passes change the logic behind it."""
    elements = tuple(
        replace(each, reset=each.reset._replace(asynchronous=False))
        if isinstance(each, Register) and each.reset
        else each
        for each in entity.elements
    )
    return replace(entity, elements=elements)
