"""Finds the input that resets an entity."""

import re

from xlsshare.errors import InputError
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.ir.state import state_variables
from xlsshare.ir.ternary import state_after_reset
from xlsshare.ir.wiring import bases_of

_RESET_NAME = re.compile(r"(?i)reset|rst|(^|_)res(_?n)?($|_)")
_MAX_TRIED = 16  # inputs; each takes a pass over the graph


def find_reset(entity: Entity) -> ResetSignal | None:
    """The input that, at one level, forces the most register bits to constants.

    An input that is neither named like a reset nor wired as one must force a register that feeds
    itself. Otherwise a `valid`, which clears the first stage of a pipeline, would count.
    """
    graph, variables = entity.graph, state_variables(entity).values()
    inputs = [port.pin() for port in entity.ports("input") if port.type.width == 1]
    inputs = [pin for pin in inputs if pin in graph.sources]
    signals = (graph.sinks[each.reset_pin] for each in variables if each.reset)
    wired = {graph.nodes[base].pin for signal in signals for base in bases_of(graph.nodes, signal)}
    likely = [pin for pin in inputs if pin in wired or _RESET_NAME.search(pin.name)]
    if best := _forcing_most(entity, likely):
        return best
    inputs.sort(key=lambda pin: -len(graph.users[graph.sources[pin]]))
    best = _forcing_most(entity, inputs)
    return best if best and _forces_feedback(entity, best) else None


def named_reset(entity: Entity, given: str) -> ResetSignal:
    """The reset that `NAME` or `NAME=LEVEL` gives. Raises InputError if it resets nothing."""
    name, equals, level = (part.strip() for part in given.partition("="))
    if equals and level not in ("0", "1"):
        raise InputError(f"the level of a reset must be 0 or 1, not {level!r}")
    pins = [pin for pin, at in entity.graph.sources.items() if entity.graph.nodes[at].width == 1]
    pins = [pin for pin in pins if pin.name == name and pin.kind in ("input", "register")]
    if not pins:
        raise InputError(
            f"{entity.name} reads no one-bit input named {name!r}, to take as its reset",
            entity.place,
        )
    best = _forcing_most(entity, pins, (int(level),) if equals else (1, 0))
    if best is None:
        raise InputError(f"the reset {given} forces no register to a constant", entity.place)
    return best


def _forcing_most(
    entity: Entity, pins: list[Pin], levels: tuple[int, ...] = (1, 0)
) -> ResetSignal | None:
    def forced_bits(reset: ResetSignal) -> int:
        return sum(each.bits.bit_count() for each in state_after_reset(entity, reset).values())

    always = forced_bits(ResetSignal(Pin("input", ""), 1)) if pins else 0
    tried = [ResetSignal(pin, level) for pin in pins[:_MAX_TRIED] for level in levels]
    counts = {reset: forced_bits(reset) for reset in tried}
    return max((r for r in tried if counts[r] > always), key=counts.__getitem__, default=None)


def _forces_feedback(entity: Entity, reset: ResetSignal) -> bool:
    """Whether the registers that a reset forces include a loop."""
    import networkx  # slow to import

    graph, variables = entity.graph, state_variables(entity)
    forced = (pin for pin, each in state_after_reset(entity, reset).items() if each.bits)
    reads = networkx.DiGraph((at, arg) for at, node in enumerate(graph.nodes) for arg in node.args)
    for pin in filter(graph.sources.__contains__, forced):
        sinks = (sink for write in variables[pin].writes for sink in write if sink)
        reads.add_edges_from((graph.sources[pin], graph.sinks[sink]) for sink in sinks)
    return not networkx.is_directed_acyclic_graph(reads)
