"""What the passes decided about each operator. A pass records a remark when it decides."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Operator:
    """An operator, by the source's name for it."""

    name: str
    op: str
    width: int
    place: Place | None = None
    mapping: str = ""  # how its unit computes it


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


def operator_at(graph: Graph, at: int, mapping: str = "") -> Operator:
    """Describe a node. Its width is that of its operands if it compares or divides."""
    node, width = graph.nodes[at], graph.nodes[at].width
    if width == 1:
        width = max(graph.nodes[arg].width for arg in node.args)
    elif node.op in DIVISIONS:
        width //= 2
    return Operator(graph.name(at), repr(node.op), width, graph.place(at), mapping)
