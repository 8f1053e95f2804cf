"""What it means for an entity to carry another's beats on the same valid/ready streams."""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin


class Stream(NamedTuple):
    """The ports of one stream. A beat passes in each cycle in which `valid` and `ready` are 1."""

    valid: Pin
    ready: Pin
    data: tuple[Pin, ...]

    @property
    def is_input(self) -> bool:
        return self.valid.kind == "input"


class Core(NamedTuple):
    """An entity whose one cycle is a *transaction* of another, with the hints for its proof.

    In a transaction the other gets one beat on each input stream, and runs with no stall until it
    is at rest again. It gives at most one beat on each output stream. The core has the data ports,
    the `valid` of each output that does not always give one, and the state that later beats
    need.
    """

    entity: Entity
    streams: tuple[Stream, ...]
    reset: ResetSignal | None
    cycles: int  # that a transaction takes at most, and the way from a reset to rest
    at_rest: Mapping[Pin, Mapping[int, int]]  # by register and bit, the value between transactions
    kept: Mapping[Pin, int]  # masks of the bits that the core has too
