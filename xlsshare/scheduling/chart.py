"""A schedule as users see it: what each unit and each register does in each cycle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from xlsshare.transforms.remarks import Operator

Contract = Literal["direct", "added", "step_rst", "proc"]  # what ends a step


@dataclass(frozen=True)
class Unit:
    """A unit, shared or not, and its operator in each cycle of a step in which it has one."""

    name: str
    op: str
    width: int
    is_arithmetic: bool
    operators: Mapping[int, Operator]


@dataclass(frozen=True)
class AddedRegister:
    """A register that stepping added, and the value that it holds in each cycle that needs it."""

    name: str
    width: int
    values: Mapping[int, str]


@dataclass(frozen=True)
class Usage:
    """How many units of one kind the netlist has, and the least that could do their operators.

    An operator counts as its unit's kind, and so do the adders that adapters put around units.
    """

    kind: str
    operators: int
    units: int
    least: int


@dataclass(frozen=True)
class Chart:
    """The schedule of one step. Cycles count from 0, and phases from the end of the waiting."""

    interval: int
    waiting: int  # cycles at the start in which nothing happens
    units: tuple[Unit, ...]
    registers: tuple[AddedRegister, ...]
    usage: tuple[Usage, ...]
    is_exact: bool  # whether CP-SAT solved its whole model to optimality
    counter: str  # the register that holds the phase
    counter_bits: int
    controller: Literal["steps", "streams", "idle cycles"] = "steps"  # what starts a step
    streams: tuple[str, ...] = ()  # the name of each one's `valid`
