"""What the passes decided about each operator. A pass records a remark when it decides."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath
from typing import Literal, NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.design import Entity, InlinedCall
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.ops import DIVISIONS
from xlsshare.support.collect import grouped

Reason = Literal[
    "no mapping",
    "other clock",
    "visible together",
    "does not pay",
    "would close a loop",
    "too slow",
    "out of budget",
    "not chosen",
]
RegisterReason = Literal[
    "shared", "narrowed", "pinned", "control", "always live", "live together", "does not pay"
]
LOOKUP = "lookup"  # the name of a part that reads a table
_MAX_NAMED_IN_A_COMMENT = 4  # under one condition


@dataclass(frozen=True)
class Operator:
    """An operator, by the source's name for it."""

    name: str
    op: str
    width: int
    place: Place | None = None
    mapping: str = ""  # how its unit computes it
    condition: str = ""  # when its unit works for it, in the source's terms
    brief_condition: str = field(default="", repr=False)  # to show if that is too long
    # In a schedule, these tell apart the copies that a loop makes of one operator.
    copy: int | None = None  # counts from 0
    operands: tuple[str, ...] = ()
    # `report.account` fills in the rest.
    adapted: str = ""  # how it gets its value from its unit, in words
    call: InlinedCall | None = None  # the outermost that it is in
    merged_into: str | None = None  # the name of an equal operator, which does its work too

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.place)

    @property
    def short_name(self) -> str:
        """Its name within its own function, without the calls that lead there."""
        return self.name.rpartition("/")[2] if self.call else self.name

    @property
    def label(self) -> str:
        """Its short name, and for a copy its number and operands, such as `sum#2 of a, b[7:0]`."""
        name = copy_name(self.short_name, self.copy)
        return f"{name} of {', '.join(self.operands)}" if self.operands else name

    @property
    def where(self) -> str:
        """Its file and line, and those of the call that it is in."""
        own = file_and_line(self.place)
        if self.call is None:
            return own
        return f"{own}, in {self.call.function} at {file_and_line(self.call.place)}"

    @property
    def details(self) -> str:
        """Its op, width and place, such as `add32, alu.v:7`."""
        return ", ".join(filter(None, (self.op and f"{self.op}{self.width}", self.where)))

    def __str__(self) -> str:
        return f"{self.label} ({self.details})" if self.details else self.label


@dataclass(frozen=True)
class Part:
    """One of the copies that a cone merged: a call, an instance, a lookup, or just some logic."""

    name: str
    place: Place | None
    last_line: int  # 0 for a call
    condition: str
    operators: int  # how many of the cone's members are its own

    @property
    def where(self) -> str:
        """Its file and lines, such as `alu.v:7-12`."""
        is_range = self.place and self.last_line > self.place.line
        return file_and_line(self.place) + (f"-{self.last_line}" if is_range else "")

    def __str__(self) -> str:
        return f"{self.name} ({self.where})" if self.where else self.name


@dataclass(frozen=True)
class Fold:
    """A fold that was applied: one shared unit, or one cone of them. `saving` is an estimate."""

    name: str
    unit: str
    width: int
    members: tuple[Operator, ...]
    saving: float
    entity: str
    copies: int = 1  # how many a cone merged. As a pass lists the members, they take turns.
    # For a cone, `report.account` fills in the rest.
    headline: str = ""  # such as "two calls of float32::add, at lines 8 and 9, became one"
    parts: tuple[Part, ...] = ()

    @property
    def is_of_lookups(self) -> bool:
        """Whether its parts are lookups. Its members are then the selects and tests in those."""
        return bool(self.parts) and all(part.name == LOOKUP for part in self.parts)


class Change(NamedTuple):
    """What became of an operator that changed in another way than by a fold."""

    operator: Operator
    outcome: Literal["merged", "rewritten", "removed"]
    detail: str


class Refusal(NamedTuple):
    """Why an operator was not folded, for the partner with which it came closest."""

    reason: Reason
    detail: str
    missed: float = 0  # the price of that fold alone; it orders refusals, and is never shown
    partner: Origin | None = None


class RegisterRemark(NamedTuple):
    """Where the value of a register now lives, or why it has the register to itself."""

    register: Operator
    physical: (
        str | None
    )  # the register in whose low bits it is while it is live, or else its fields
    reason: RegisterReason
    detail: str


def operator_at(graph: Graph, at: int, mapping: str = "", condition: str = "") -> Operator:
    """Describe a node. Its width is that of its operands if it compares or divides."""
    node, width = graph.nodes[at], graph.nodes[at].width
    if width == 1:
        width = max(graph.nodes[arg].width for arg in node.args)
    elif node.op in DIVISIONS:
        width //= 2
    return Operator(graph.name(at), repr(node.op), width, graph.place(at), mapping, condition)


def copy_name(name: str, copy: int | None) -> str:
    return name if copy is None else f"{name}#{copy}"


def with_call(operator: Operator, entity: Entity) -> Operator:
    """The operator, knowing the outermost of the entity's inlined calls that it is in."""
    call = entity.calls.get(operator.name.partition("/")[0] + "/")
    return replace(operator, call=call) if call else operator


def file_and_line(place: Place | None) -> str:
    """A place as `alu.v:7`. It has no folder, so that a netlist is the same in any."""
    if place is None:
        return ""
    return _file_name(place.path) + (f":{place.line}" if place.line else "")


@cache
def _file_name(path: str) -> str:
    return PurePath(path).name


def when(condition: str) -> str:
    """A condition as a clause."""
    return condition if condition in ("always", "never") else f"when {condition}"


def comment_on(fold: Fold, own_file: str) -> tuple[str, ...]:
    """The lines that tell a netlist's reader what a shared unit does, and when.

    The design's own file is not named, so that renaming it changes no netlist.
    """
    own = re.compile(rf"(?<=[ (]){re.escape(_file_name(own_file))}:")
    return tuple(own.sub("line ", line) for line in _comment(fold))


def _comment(fold: Fold) -> tuple[str, ...]:
    if fold.parts:
        parts = (f"  {when(part.condition)}: {part}" for part in fold.parts)
        return (f"{fold.name}: {fold.headline}", *parts)
    lines = [f"{fold.name}: one {fold.width}-bit {fold.unit} for {len(fold.members)} operators"]
    for condition, members in grouped((each.condition, each) for each in fold.members).items():
        listed = ", ".join(map(_in_a_comment, members[:_MAX_NAMED_IN_A_COMMENT]))
        if (more := len(members) - _MAX_NAMED_IN_A_COMMENT) > 0:
            listed += f" and {more} more"
        lines.append(f"  {when(condition)}: {listed}" if condition else f"  {listed}")
    return tuple(lines)


def _in_a_comment(operator: Operator) -> str:
    where = f", {operator.where}" if operator.where else ""
    return f"{operator.short_name} ({operator.op}{where})"
