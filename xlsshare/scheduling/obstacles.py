"""Refuses, by name, what cannot be stepped."""

from xlsshare.errors import InputError
from xlsshare.ir.boundary import (
    COMBINATIONAL,
    Effect,
    Element,
    Instance,
    Latch,
    Port,
    SetResetRegister,
)
from xlsshare.ir.clocks import asynchronous_registers, clock_edges
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import fan_in
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.state import state_variables
from xlsshare.proof.stepping import READY, STEP_RESET, VALID


def refusal(cause: str, where: Element | Entity) -> InputError:
    return InputError(f"this design cannot be stepped: {cause}", where.place)


def require_steppable(entity: Entity) -> None:
    """Raise InputError with the first reason why an entity cannot be stepped."""
    for element in entity.elements:
        if cause := _obstacle(entity, element):
            raise refusal(cause, element)
    if loops(dependencies(entity)):
        raise refusal("a loop runs through its black boxes", entity)
    edges = clock_edges(entity)
    for element in (element for edge, element in edges.items() if edge.pin is None):
        raise refusal(f"the clock of {element.name!r} is not a plain input", element)
    if len(edges) > 1:
        clocks = " and ".join(f"{'pos' if up else 'neg'}edge {pin}" for pin, up in list(edges)[:2])
        raise refusal(f"it has several clocks, {clocks}", list(edges.values())[1])
    graph, variables = entity.graph, state_variables(entity)
    for register in asynchronous_registers(entity):
        for at in sorted(fan_in(graph.nodes, [graph.sinks[register.pin("reset")]])):
            if (pin := graph.nodes[at].pin) and pin.kind != "input" and pin not in variables:
                cause = f"the asynchronous reset of {register.name!r} reads the {pin.kind}"
                raise refusal(f"{cause} {pin.name!r}", register)
    for read in (each for each in entity.each(Effect) if each.op == "state_read"):
        if read.operands or (read.result.width and read.pin("result") not in variables):
            raise refusal(f"{read.label!r} reads its state only under a condition", read)


def _obstacle(entity: Entity, element: Element) -> str | None:
    """Say why an element keeps its entity from being stepped, if it does."""
    name = f"the {element.kind} {element.name!r}"
    if isinstance(element, Latch):
        return f"{name} has no clock edge"
    if isinstance(element, SetResetRegister):
        return f"{name} can be changed in the middle of a step by either of its inputs"
    if isinstance(element, Instance) and not element.is_combinational:
        cause = f"{name} of {element.module} may hold state"
        advice = f"; if it holds none, mark it (* {COMBINATIONAL} *)"
        return cause + advice if entity.kind == "module" else cause
    if isinstance(element, Effect) and not element.has_handshake:
        channel = dict(element.attributes)["channel"]
        return (
            f"the channel {channel!r} carries a value in every cycle, and cannot wait for a step; "
            "make it kind=streaming with flow_control=ready_valid"
        )
    if element.name in (VALID.name, READY.name, STEP_RESET.name) and entity.kind != "proc":
        return f"the name {element.name!r} is taken"
    if isinstance(element, Port) and element.type.tokens:
        return f"{name} carries a token"
    return None
