"""Puts stepped logic in the place of idle logic. Each load starts a step, which then waits."""

from dataclasses import replace

from xlsshare.ir.boundary import UNKNOWN, Initial, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import reset_at
from xlsshare.proof.pacing import IdleLogic
from xlsshare.proof.stepping import VALID, Stepping
from xlsshare.scheduling.registers import NewEntity
from xlsshare.scheduling.unfolding import Unfolder


def in_idle_cycles(original: Entity, idle: IdleLogic, stepping: Stepping) -> Entity:
    """Build the entity that has the original's ports and registers, and the stepped logic."""
    unfolder, inner, reset = Unfolder(), stepping.entity, idle.promises.reset
    b, symbols, graph = unfolder.b, unfolder.symbols, original.graph
    sources = {n.pin: unfolder.source(n.pin, n.width) for n in graph.nodes if n.pin}
    given = {pin: unfolder.source(pin, each.width) for pin, each in state_variables(inner).items()}
    given |= {pin: sources[own] for pin, own in idle.inputs.items()}
    given |= {VALID: (1,)} | reset_at(stepping.reset, is_on=False)
    stepped = unfolder.copy(inner.graph.nodes, inner.graph.origins, symbols.supply(given))
    inner_sinks = {pin: stepped[at] for pin, at in inner.graph.sinks.items()}

    nodes = list(graph.nodes)
    for pin, at in idle.outputs.items():
        cut = Pin("idle logic", pin.name)
        nodes[at], sources[cut] = Node(Op.SOURCE, nodes[at].width, pin=cut), inner_sinks[pin]
    values = unfolder.copy(nodes, graph.origins, symbols.supply(sources))
    new = NewEntity(original, b, reset)
    new.elements += original.elements
    new.sinks |= {pin: unfolder.value(values[at]) for pin, at in graph.sinks.items()}

    loads = unfolder.value(values[idle.loads.node])
    loads, b.origin = loads if idle.loads.level else b.not_(loads), Origin("is_busy")
    is_busy = b.not_(
        b.equals(unfolder.value(given[stepping.counter]), stepping.count_in(stepping.interval - 1))
    )
    for register in inner.each(Register):
        name, width, b.origin = register.name, register.type.width, Origin(f"{register.name}_next")
        value = unfolder.value(inner_sinks[register.pin("d")])
        enable = b.and_(is_busy, unfolder.value(inner_sinks.get(register.pin("enable"), (1,))))
        if register.pin("q") != stepping.counter:
            new.add_register(name, value, enable)
            continue
        has_initials = any(each.initial.known for each in state_variables(original).values())
        new.add_register(
            name,
            b.mux(loads, b.const(stepping.start, width), value),
            b.or_(loads, enable),
            on_reset=stepping.start,
            initial=Initial(stepping.start, mask(width)) if has_initials else UNKNOWN,
            like=new.asynchronous_like(),
        )
    return replace(new.finish(), promises=idle.promises)
