"""What it means for registers to have moved across logic."""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Condition, ResetSignal
from xlsshare.ir.graph import Graph, Pin


class StateMap(NamedTuple):
    """The state of one entity, as logic on the state of another."""

    logic: Graph  # its sinks are the sources of registers; one that is not among them is unmoved
    unread: Mapping[Pin, int]  # masks of the bits that nothing needs, and that may hold anything


class Retiming(NamedTuple):
    """An entity whose registers have moved, with the hints that its proof needs.

    `middle` has only the moves towards the inputs. So its state determines both the original's and
    the result's.
    """

    result: Entity
    middle: Entity
    original_state: StateMap
    result_state: StateMap
    reset: ResetSignal | None
    enable: Condition | None  # of the registers that moved, in `middle`
