"""Finds what the logic of a subtree means to the parts of a design that cannot be seen into.

Those are black boxes and unread modules. Any input of one may reach any of its outputs, and a
one-bit input may be a clock.
"""

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from xlsshare.analysis.bit_paths import bits_behind
from xlsshare.analysis.domains import frozen_nodes
from xlsshare.errors import Place
from xlsshare.ir.boundary import Direction, Instance, Latch, Port
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.paths import loops
from xlsshare.proof.kernel.structure import count_crossings

_PARENT = ""  # the name of the box that stands for an unread parent
_OPPOSITE: dict[Direction, Direction] = {"input": "output", "output": "input"}


class Surroundings(NamedTuple):
    """The paths of a subtree that a change of its modules must not add to."""

    crossings: int  # how many pairs of clocks have a path between them
    # For an output of a box and an input of one that may feed it, the pairs of their bits that
    # logic joins, as a mask.
    paths: dict[tuple[Pin, Pin], int]

    def fault_of(self, changed: "Surroundings") -> str | None:
        """Say what is worse in the changed subtree, if anything is."""
        if changed.crossings > self.crossings:
            return "it would open a path from one clock domain to another"
        for (start, end), pairs in changed.paths.items():
            if pairs & ~self.paths.get((start, end), 0):
                box = end.name or "a parent that is not read"
                return f"a new path from {start.role} to {end.role} may close a loop through {box}"
        return None


def surroundings_of(entity: Entity, *, has_unread_parent: bool) -> Surroundings:
    entity = _with_parent(entity) if has_unread_parent else entity
    # A latch's enable is written in another form, so it would count as another clock.
    kept = tuple(each for each in entity.elements if not isinstance(each, Latch))
    return Surroundings(count_crossings(replace(entity, elements=kept)), _paths_on_loops(entity))


def clock_logic(entity: Entity, clock_outputs: frozenset[str] | None) -> set[Place | None]:
    """Find where the operators stand that may drive a clock, a reset or a latch's enable.

    If the parent is unread, `clock_outputs` names the wider outputs that it may take for clocks.
    """
    if clock_outputs is not None:
        entity = _with_parent(entity, clock_outputs)
    graph = entity.graph
    return {graph.place(at) for at in frozen_nodes(entity) if graph.nodes[at].is_operator}


def _with_parent(entity: Entity, clock_outputs: frozenset[str] = frozenset()) -> Entity:
    """Join the ports of an entity to a black box."""
    ports = list(entity.each(Port))
    clocks = clock_outputs | {port.name for port in ports if port.type.width == 1}
    connections = tuple((port.name, _OPPOSITE[port.direction], port.type) for port in ports)
    box = Instance(_PARENT, _PARENT, connections, may_take_clocks=True, clock_ports=clocks)
    pins = {port.pin(): box.pin(port.name) for port in ports}
    graph = entity.graph
    nodes = tuple(n._replace(pin=pins[n.pin]) if n.pin in pins else n for n in graph.nodes)
    sinks = {pins.get(pin, pin): at for pin, at in graph.sinks.items()}
    others = (each for each in entity.elements if not isinstance(each, Port))
    return replace(entity, graph=replace(graph, nodes=nodes, sinks=sinks), elements=(box, *others))


def _paths_on_loops(entity: Entity) -> dict[tuple[Pin, Pin], int]:
    """Find the paths from one box to another that the boxes may join into a loop."""
    graph, boxes = entity.graph, list(entity.each(Instance))
    if not boxes:
        return {}
    # The boxes that share nets with the outside are joined in ways that the graph does not show.
    groups = {box.name: 0 if _is_outside(box) else 1 + k for k, box in enumerate(boxes)}
    first_bits, total = {}, 0
    for pin in (pin for pin in graph.sources if pin.kind == Instance.kind):
        first_bits[pin] = total
        total += graph.nodes[graph.sources[pin]].width
    inside = tuple(each for each in entity.elements if not isinstance(each, Instance))
    behind = bits_behind(replace(entity, elements=inside), first_bits)
    paths, feeding = {}, [set[int]() for _ in range(1 + len(boxes))]
    for end in (pin for pin in behind if pin.kind == Instance.kind):
        any_bit = reduce(or_, behind[end])
        for start, first in first_bits.items():
            width = graph.nodes[graph.sources[start]].width
            if any_bit >> first & (own := (1 << width) - 1):
                rows = ((bits >> first & own) << k * width for k, bits in enumerate(behind[end]))
                paths[start, end] = sum(rows)
                feeding[groups[end.name]].add(groups[start.name])
    loop_of = {at: k for k, loop in enumerate(loops(list(map(sorted, feeding)))) for at in loop}
    return {
        (start, end): pairs
        for (start, end), pairs in paths.items()
        if loop_of.get(groups[start.name], -1) == loop_of.get(groups[end.name])
    }


def _is_outside(box: Instance) -> bool:
    return box.name == _PARENT or box.is_net or bool(box.carried)
