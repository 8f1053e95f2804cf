"""Finds the one clock and the reset of an entity, adds those that it lacks, or refuses it."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.reset import named_reset
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Clock, Effect, Element, Instance, Latch, Port, Register, Reset
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Declaration, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import mask
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.state import state_variables
from xlsshare.ir.stepping import READY, VALID
from xlsshare.ir.types import bits
from xlsshare.ir.wiring import runs_of

# A name counts only as a whole word: `first` and `burst` are no resets.
_CLOCK_NAME = re.compile(r"(?i)(.*_)?[aph]?(clk|clock)(_i|_in)?")
_RESET_NAME = re.compile(
    r"(.*_|.*[a-z](?=R))?(?i:([nash]|p(?=.*n))?(rst|reset)(_?[nbl])?(_?i|_in)?)"
)
_PLAIN_RESETS = "rst", "reset", "rst_n", "rstn", "reset_n", "resetn", "rst_i", "rst_ni"
_ACTIVE_LOW_NAME = re.compile(r"(?i)(.*_)?n(rst|reset).*|.*(rst|reset)_?[nbl](_?i|_in)?")


class Clocked(NamedTuple):
    """An entity that has a clock and a reset. A proc has neither, since XLS gives it both."""

    entity: Entity
    clock: Pin | None = None
    rising: bool = True
    reset: ResetSignal | None = None
    is_asynchronous: bool = False
    is_reset_added: bool = False


def clocked(entity: Entity, reset_name: str | None) -> Clocked:
    """Make an entity ready to be stepped. Raises InputError with the first reason why not."""
    for element in entity.elements:
        if cause := _obstacle(entity, element):
            raise _refusal(cause, element)
    if loops(dependencies(entity)):
        raise InputError("cannot be stepped: a loop runs through its black boxes", entity.place)
    if entity.kind == "proc":
        variables = state_variables(entity)
        for read in (each for each in entity.each(Effect) if each.op == "state_read"):
            if read.operands or (read.result.width and read.pin("result") not in variables):
                raise _refusal(f"{read.label!r} reads its state only under a condition", read)
        return Clocked(entity)
    b, sinks, elements = Builder(entity.graph), dict(entity.graph.sinks), list(entity.elements)
    is_xls = entity.kind in ("fn", "block")

    def add_input(name: str, *, is_clock: bool = False) -> Pin:
        for element in (each for each in elements if each.name == name and each.kind != "effect"):
            raise _refusal(f"the name {name!r} is taken", element)
        elements.append(port := Port(name, "input", bits(1), is_clock=is_clock))
        return port.pin()

    clock, rising = _clock(entity)
    clock = clock or add_input("clk", is_clock=is_xls)
    found = _reset(entity, reset_name)
    reset = found or ResetSignal(add_input("rst"), 1)
    if entity.kind == "pyrtl":
        for number, element in enumerate(elements):
            edges = (sink.clock.pin for sink in element.sinks() if sink.clock)
            sinks |= dict.fromkeys(edges, b.source(clock, 1))
            if isinstance(element, Register) and not found:  # as in PyRTL's own Verilog
                elements[number] = element = replace(element, reset=Reset(element.initial.value))
                sinks[element.pin("reset")] = b.source(reset.pin, 1)
            if isinstance(element, Register):  # it starts at 0 unless it says otherwise
                initial = element.initial._replace(known=mask(element.type.width))
                elements[number] = replace(element, initial=initial)
    is_asynchronous = any(
        each.reset and each.reset.asynchronous for each in entity.each(Register)
    ) or "asynchronous=true" in _reset_attribute(entity).replace(" ", "")
    result = replace(
        entity,
        kind="block" if is_xls else "module",
        graph=b.finish(sinks),
        elements=tuple(elements),
        declarations=_block_declarations(entity, reset) if is_xls else entity.declarations,
    )
    return Clocked(result, clock, rising, reset, is_asynchronous and bool(found), not found)


def _refusal(cause: str, element: Element) -> InputError:
    return InputError(f"this design cannot be stepped: {cause}", element.place)


def _obstacle(entity: Entity, element: Element) -> str | None:
    """Why an element keeps its entity from being stepped, if it does."""
    name = f"the {element.kind} {element.name!r}"
    if isinstance(element, Latch):
        return f"{name} has no clock edge"
    if isinstance(element, Instance):
        if entity.kind == "block":
            return f"{name} of {element.module} may hold state"
        for sink in (sink for sink in element.sinks() if sink.frozen):
            if sink.pin in entity.graph.sinks:
                return f"the input {sink.pin.role!r} of {name} may be a clock"
    if element.name in (VALID.name, READY.name) and entity.kind != "proc":
        return f"the name {element.name!r} is taken"
    if isinstance(element, Port) and element.type.tokens:
        return f"{name} carries a token"
    return None


def _clock(entity: Entity) -> tuple[Pin | None, bool]:
    """The input that clocks everything, and whether on its rising edge."""
    graph, found = entity.graph, dict[tuple[Pin, bool], Element]()
    edges = set[Clock]()
    for element in entity.elements:
        for edge in (s.clock for s in element.sinks() if s.clock and s.clock.pin in graph.sinks):
            source = graph.nodes[graph.sinks[edge.pin]].pin
            if source is None or source.kind != "input":
                raise _refusal(f"the clock of {element.name!r} is not a plain input", element)
            edges.add(edge)
            found.setdefault((source, edge.rising), element)
            if len(found) > 1:
                clocks = " and ".join(f"{'pos' if up else 'neg'}edge {pin}" for pin, up in found)
                raise _refusal(f"it has several clocks, {clocks}", element)
    declared = [port.pin() for port in entity.each(Port) if port.is_clock]
    named = _unread_inputs(entity, _CLOCK_NAME) if entity.kind == "module" else []
    clock, rising = next(iter(found), (next(iter(declared + named), None), True))
    clock_sinks = {edge.pin for edge in edges}
    data = fan_in(graph.nodes, (at for pin, at in graph.sinks.items() if pin not in clock_sinks))
    if clock and graph.sources.get(clock) in data:
        cause = f"this design cannot be stepped: its clock {clock} is also data"
        raise InputError(cause, entity.place)
    return clock, rising


def _unread_inputs(entity: Entity, name: re.Pattern[str]) -> list[Pin]:
    return [pin for pin in _named_inputs(entity, name) if pin not in entity.graph.sources]


def _named_inputs(entity: Entity, name: re.Pattern[str]) -> list[Pin]:
    ports = entity.ports("input")
    return [port.pin() for port in ports if port.type.width == 1 and name.fullmatch(port.name)]


def _reset(entity: Entity, given: str | None) -> ResetSignal | None:
    """The input that is named as the reset, wired as one, or called one.

    A reset ends a step. So an input such as `clear` is none, whatever it does to the state.
    """
    graph = entity.graph
    if declared := re.search(r'port\s*=\s*"([^"]*)"', _reset_attribute(entity)):
        is_low = "active_low=true" in _reset_attribute(entity).replace(" ", "")
        return ResetSignal(Pin("input", declared[1]), int(not is_low))
    if given:
        return _given_reset(entity, given)
    for register in entity.each(Register):
        if register.reset:
            (run,) = runs_of(graph.nodes, graph.sinks[register.pin("reset")])
            source = graph.nodes[run.base]
            if source.pin and source.pin.kind == "input" and source.width == 1:
                return ResetSignal(source.pin, int(register.reset.active_low == run.inverted))
    named = _named_inputs(entity, _RESET_NAME)
    for pin in named:
        with suppress(InputError):  # it forces no register
            return named_reset(entity, pin.name)
    # Such an input may still guard a memory, or be there for a design that has no state yet.
    for pin in (pin for pin in named if pin not in graph.sources or pin.name in _PLAIN_RESETS):
        return _by_name(pin)
    return None


def _given_reset(entity: Entity, given: str) -> ResetSignal:
    """The input that `NAME` or `NAME=LEVEL` gives. It need force no register: it ends steps."""
    name, _, level = (part.strip() for part in given.partition("="))
    pins = [p.pin() for p in entity.ports("input") if p.name == name and p.type.width == 1]
    if not pins:
        cause = f"{entity.name} has no one-bit input named {name!r}, to take as its reset"
        raise InputError(cause, entity.place)
    if level in ("0", "1"):
        return ResetSignal(pins[0], int(level))
    try:
        return named_reset(entity, given)
    except InputError:
        if "=" in given:
            raise
    return _by_name(pins[0])


def _by_name(pin: Pin) -> ResetSignal:
    return ResetSignal(pin, int(not _ACTIVE_LOW_NAME.fullmatch(pin.name)))


def _reset_attribute(entity: Entity) -> str:
    """The text with which an XLS block declares its reset, if it does."""
    found = (d.text for d in entity.declarations if d.role == "body" and d.name == "reset")
    return next((text for text in found if text.startswith("#")), "")


def _block_declarations(entity: Entity, reset: ResetSignal) -> tuple[Declaration, ...]:
    """What a stepped block declares: its reset. Its instances were inlined."""
    level = "false" if reset.level else "true"
    text = f'#![reset(port="{reset.pin.name}", asynchronous=false, active_low={level})]'
    return (Declaration("body", "reset", _reset_attribute(entity) or text),)
