"""What the passes decided about each operator. A pass records a remark when it decides."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.ops import DIVISIONS

Reason = Literal[
    "no mapping",
    "other clock",
    "visible together",
    "does not pay",
    "would close a loop",
    "too slow",
    "out of budget",
]
RegisterReason = Literal["shared", "pinned", "always live", "live together", "does not pay"]
_MAX_NAMED_IN_A_COMMENT = 4  # under one condition; a cone has hundreds


@dataclass(frozen=True)
class Operator:
    """An operator, by the source's name for it."""

    name: str
    op: str
    width: int
    place: Place | None = None
    mapping: str = ""  # how its unit computes it
    condition: str = ""  # when its unit works for it, in the source's terms


@dataclass(frozen=True)
class Fold:
    """A fold that was applied: one shared unit, or one cone of them. `saving` is an estimate."""

    name: str
    unit: str
    width: int
    members: tuple[Operator, ...]
    saving: float
    entity: str


class Refusal(NamedTuple):
    """Why an operator was not folded, for the partner with which it came closest."""

    reason: Reason
    detail: str
    missed: float = 0  # the area that the fold would have saved
    partner: Origin | None = None


class RegisterRemark(NamedTuple):
    """Where the value of a register now lives, or why it has the register to itself."""

    register: Operator
    home: str | None  # the register in whose low bits it is, while it is live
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


def comment_on(fold: Fold) -> tuple[str, ...]:
    """The lines that tell a netlist's reader what a shared unit does, and when."""
    lines = [f"{fold.name}: one {fold.width}-bit {fold.unit} for {len(fold.members)} operators"]
    by_condition: dict[str, list[Operator]] = {}
    for member in fold.members:
        by_condition.setdefault(member.condition, []).append(member)
    for condition, members in by_condition.items():
        listed = ", ".join(map(_with_line, members[:_MAX_NAMED_IN_A_COMMENT]))
        if (more := len(members) - _MAX_NAMED_IN_A_COMMENT) > 0:
            listed += f" and {more} more"
        lines.append(f"  when {condition}: {listed}" if condition else f"  {listed}")
    return tuple(lines)


def _with_line(operator: Operator) -> str:
    """An operator with its file's name alone, so that a netlist is the same in any folder."""
    place = operator.place
    line = f", {PurePath(place.path).name}:{place.line}" if place and place.line else ""
    return f"{operator.name} ({operator.op}{line})"
