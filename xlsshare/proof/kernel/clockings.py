"""Checks that adding a clock and a reset to an entity changes none of its cycles.

The two entities are simulated symbolically, and must agree node for node. That takes no solver.
"""

from collections.abc import Mapping
from dataclasses import replace

from xlsshare.ir.boundary import UNKNOWN, Element, Instance, Port, Register
from xlsshare.ir.clocks import clock_edges
from xlsshare.ir.cycle import cycle_of
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin, fan_in, verify_nodes
from xlsshare.ir.state import state_variables
from xlsshare.ir.types import bits
from xlsshare.proof.kernel.obligations import require
from xlsshare.proof.kernel.symbolic import Bits, Symbols, constant
from xlsshare.proof.stepping import STEP_RESET, memory_writes

_CLOCKED_KINDS = {"fn": "block", "block": "block", "module": "module", "pyrtl": "module"}


def check_clocking(original: Entity, result: Entity, clock: Pin, reset: ResetSignal) -> bool:
    """Raise InternalError unless `result` is `original` with at most these two inputs added.

    While an added reset is off, every cycle is the original's. While it is on, no state changes,
    except that `rst` gives PyRTL's registers their start values. Return True if the reset is a new
    input, and False if the original has it too.
    """
    verify_nodes(result.graph.nodes)
    added = _added_inputs(original, result)
    require(added <= {clock, reset.pin}, "adds an input that is neither the clock nor the reset")
    require(all(edge.pin == clock for edge in clock_edges(result)), "has another clock")
    graph, old, new = original.graph, state_variables(original), state_variables(result)
    require(all(new[pin].initial == old[pin].initial for pin in old), "changes an initial value")
    signals = (
        graph.sinks[each.reset_pin] for each in old.values() if each.asynchronous_reset(graph.sinks)
    )
    read = (graph.nodes[at].pin for at in fan_in(graph.nodes, signals))
    is_known = all(pin.kind == "input" or pin in old for pin in read if pin)
    require(is_known, "has an asynchronous reset that reads a memory or a black box")
    symbols, is_added = Symbols(), reset.pin in added
    wanted = _values(original, symbols, {})
    found = _values(result, symbols, {reset.pin: (reset.level ^ 1,)} if is_added else {})
    for pin in wanted:
        require(found.get(pin) == wanted[pin], f"changes {pin} as it adds a clock and a reset")
    require(all(pin.role.endswith("clock") for pin in found.keys() - wanted), "adds a sink")
    if is_added:
        found = _values(result, symbols, {reset.pin: (reset.level,)})
        restarts = original.kind == "pyrtl" and reset.pin != STEP_RESET
        for pin, each in old.items():
            start = constant(each.initial.value, each.width)
            present = symbols.named(pin, each.width)
            require(found[pin] == (start if restarts else present), f"changes {pin} in a reset")
        masks = (found[write.mask] for write in memory_writes(result))
        require(not any(map(any, masks)), "writes a memory in a reset")
    return is_added


def _added_inputs(original: Entity, result: Entity) -> set[Pin]:
    """Return the one-bit inputs that `result` adds. Raises if its boundary differs otherwise."""
    count = len(original.elements)
    kept, added = result.elements[:count], result.elements[count:]
    require(list(map(_bare, kept)) == list(map(_bare, original.elements)), "changes the boundary")
    taken = {element.pin() for element in original.elements}
    for port in added:
        is_input = isinstance(port, Port) and (port.direction, port.type) == ("input", bits(1))
        require(is_input and port.pin() not in taken, f"adds {port.name}")
    rest = replace(
        original, graph=result.graph, elements=result.elements, assumptions=result.assumptions
    )
    rest = replace(rest, kind=result.kind)
    if result.kind == "block":  # its declaration of the reset is text, for the writer
        rest = replace(rest, declarations=result.declarations)
    require(rest == result and result.kind == _CLOCKED_KINDS[original.kind], "changes the header")
    return {port.pin() for port in added}


def _bare(element: Element) -> Element:
    """Strip an element of the fields that clocking may change. Their effect is simulated."""
    if isinstance(element, Register):
        return replace(element, has_enable=False, reset=None, initial=UNKNOWN)
    if isinstance(element, Instance):  # only a box that holds no state can be stepped
        return replace(element, may_take_clocks=False)
    return element


def _values(entity: Entity, symbols: Symbols, given: Mapping[Pin, Bits]) -> dict[Pin, Bits]:
    """Simulate one cycle symbolically, with the `given` sources fixed, for comparing entities.

    Return the bits of each next state, each assumption, and each sink but a register's data, enable
    and reset, which the next state sums up.
    """
    cycle = cycle_of(entity)
    roots = {p: at for p, at in cycle.sinks.items() if p.kind != Register.kind or p.role == "clock"}
    roots |= cycle.next_state
    for number, (each, at) in enumerate(zip(entity.assumptions, cycle.assumptions, strict=True)):
        roots[Pin("assumption", each.text, str(number))] = at
    values = symbols.evaluate(
        cycle.circuit.nodes, lambda pin, width: given.get(pin) or symbols.named(pin, width)
    )
    return {pin: values[at] for pin, at in roots.items()}
