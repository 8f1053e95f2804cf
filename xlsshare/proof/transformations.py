"""The ways in which an entity changes. A transformation carries what the checker needs to prove it.

Its *workspace* is the graph before it, followed by every node that it made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xlsshare.ir.boundary import Element, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.fields import Field, Fields, moved_fields, resized
from xlsshare.ir.graph import Graph, Node, Pin, Rebuilt


class Identity(NamedTuple):
    """A value that is always equal to some node, and the operators to look into to see why."""

    new: int
    opened: frozenset[int]


@dataclass(frozen=True)
class Rewrite:
    """Replaces nodes by equal values. Keys are positions in the graph before."""

    after: Graph
    workspace: tuple[Node, ...]
    copies: Mapping[int, int]  # for a node whose operands changed, its copy on the new ones
    identities: Mapping[int, Identity]  # for a node or its copy, what replaces it
    control: frozenset[int]  # the control logic that the identities look through


@dataclass(frozen=True)
class Substitution:
    """Replaces operators by values that equal them while they are visible.

    Unlike in a rewrite, the new values read the nodes of the graph before it, in any order.
    """

    after: Graph
    workspace: tuple[Node, ...]
    identities: Mapping[int, Identity]
    visible: Mapping[int, int]  # as in a merge
    control: frozenset[int]
    rebuilt: Rebuilt


class Replacement(NamedTuple):
    """Says that, while `node` is visible, `unit` reads `operands` and `result` equals `node`.

    An operand narrower than the unit's port says nothing of the port's upper bits.
    """

    node: int
    unit: int
    operands: tuple[int, ...]
    result: int


@dataclass(frozen=True)
class Merge:
    """A transformation that replaces nodes by shared units."""

    after: Graph
    workspace: tuple[Node, ...]
    replacements: tuple[Replacement, ...]
    visible: Mapping[int, int]  # for a node, a bit that is 1 whenever it matters; by default 1
    control: frozenset[int]  # the control logic that those bits look through
    rebuilt: Rebuilt


class SharedRead(NamedTuple):
    """Says that, while `visible` is 1, `shared_port` reads this port's word."""

    shared_port: int  # the source of that port's data
    visible: int


@dataclass(frozen=True)
class PortMerge:
    """Puts several reads of a memory on one of their ports. The others fall idle."""

    after: Graph
    workspace: tuple[Node, ...]
    reads: Mapping[int, SharedRead]  # by the source of a port's data, shared ports included
    addresses: Mapping[int, int]  # for each of those ports, its new address
    visible: Mapping[int, int]  # as in a merge
    control: frozenset[int]
    rebuilt: Rebuilt


class Location(NamedTuple):
    """Says that, while `live` is 1, a register's value is in these fields of physical registers."""

    fields: Fields
    live: int  # a bit that reads only registers which the transformation leaves alone


@dataclass(frozen=True)
class StateChange:
    """A transformation that merges or narrows registers, or changes what they hold unneeded."""

    after: Graph
    workspace: tuple[Node, ...]
    elements: tuple[Element, ...]  # the new boundary
    sinks: Mapping[Pin, int]  # of the new boundary, in the workspace
    locations: Mapping[str, Location]  # by register; one that stays holds itself, from bit 0
    replaced: Mapping[int, int]  # for the source of a register that goes or narrows, its new bits
    visible: Mapping[int, int]  # as in a merge
    control: frozenset[int]
    rebuilt: Rebuilt


class Assembly(NamedTuple):
    """Nodes that are made of the graphs of some regions."""

    nodes: Sequence[Node]
    images: Sequence[Sequence[int]]  # for each region, where each of its nodes is


@dataclass(frozen=True)
class Join:
    """Puts optimized regions in place of the graph's own. `Checker.certify_join` proves it."""

    after: Graph  # with the signals, since the steps that they were followed through are gone


Hiding = Substitution | Merge | PortMerge | StateChange  # these may change what is hidden
Transformation = Rewrite | Hiding | Join


def entity_after(entity: Entity, transformation: Transformation) -> Entity:
    """Apply a transformation to an entity, and return the result."""
    if isinstance(transformation, StateChange):
        return replace(entity, graph=transformation.after, elements=transformation.elements)
    return entity.with_graph(transformation.after)


def elements_after(
    entity: Entity, locations: Mapping[str, Location], sinks: Mapping[Pin, int]
) -> tuple[Element, ...]:
    """Give the boundary after a change of state that has these new sinks."""
    elements: list[Element] = []
    for each in entity.elements:
        if not isinstance(each, Register) or each.name not in locations:
            elements.append(each)
        elif (first := locations[each.name].fields[0]).register == each.name:
            elements.append(resized(each, first.width, has_enable=each.pin("enable") in sinks))
    return tuple(elements)


def fields_after(original: Entity, transformations: Sequence[Transformation]) -> dict[str, Fields]:
    """Follow each register that takes part in a change of state to its fields in the result."""
    widths = {register.name: register.type.width for register in original.each(Register)}
    found: dict[str, Fields] = {}
    for change in (each for each in transformations if isinstance(each, StateChange)):
        moves = {name: location.fields for name, location in change.locations.items()}
        for name in sorted(found.keys() | moves.keys()):
            fields = moved_fields(found.get(name, (Field(name, 0, widths[name]),)), moves)
            assert fields, "a register that holds another does not narrow"
            found[name] = fields
    return found
