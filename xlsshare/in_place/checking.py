"""Reads a block back after its logic was replaced, and checks it."""

from dataclasses import replace
from typing import Any

from xlsshare.equivalence.read_back import Coverage, check_read_back
from xlsshare.errors import InternalError
from xlsshare.in_place.grafting import Graft
from xlsshare.in_place.named_wires import WirePlan
from xlsshare.ir.boundary import Port
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.graph import Pin
from xlsshare.readers.pyrtl import Reading, read_with_objects
from xlsshare.simulation.differences import first_difference


def check_block(block: Any, graft: Graft, before: Reading, plan: WirePlan) -> Coverage:
    """Raise InternalError unless a block holds the optimized design, on the original's objects.

    `before` is the original, with the wires that must keep their values as outputs. Each is
    either a proved value, which is read back, or keeps its original nets. Random vectors then
    guard against a slip in copying those nets.
    """
    name = graft.entity.name
    found = read_with_objects(block, name, cut_wires=graft.wires, shown=plan.taps)
    titles = {id(held): title for (_, title), held in found.objects.items()}
    # A name that is missing here is reported by the check.
    names = {key: titles.get(id(held), "") for key, held in graft.objects.items()}
    coverage = check_read_back(graft.entity, _with_plain_outputs(found.entity), graft.wires, names)
    after = _renamed_as(read_with_objects(block, name, shown=plan.exact), before)
    if difference := first_difference(before.entity, after, Facts(graft.entity.assumptions)):
        raise InternalError(str(difference))
    return coverage


def _with_plain_outputs(entity: Entity) -> Entity:
    """Turn assertions into plain outputs, so that they are paired by object, not by order."""
    elements = (replace(e, failure=None) if isinstance(e, Port) else e for e in entity.elements)
    return replace(entity, elements=tuple(elements))


def _renamed_as(reading: Reading, model: Reading) -> Entity:
    """Give each element the name that the same PyRTL object has in the reading `model`.

    The reader numbers what is unnamed, so a memory that is no longer read shifts the others' names.
    """
    titles = {id(held): title for (_, title), held in model.objects.items()}
    names = {key: titles[id(held)] for key, held in reading.objects.items()}

    def renamed(pin: Pin) -> Pin:
        return pin._replace(name=names[pin[:2]])

    entity = reading.entity
    elements = tuple(replace(each, name=renamed(each.pin()).name) for each in entity.elements)
    return replace(entity, graph=entity.graph.with_pins(renamed), elements=elements)
