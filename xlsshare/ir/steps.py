"""The two ways in which a graph changes. A step carries what the checker needs to prove it.

A step's *workspace* is the graph before it, followed by every node that the step made.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xlsshare.ir.graph import Graph, Node


class Identity(NamedTuple):
    """A value that is always equal to some node, and the operators to look into to see why."""

    new: int
    opened: frozenset[int]


@dataclass(frozen=True)
class Rewrite:
    """A step that replaces nodes by equal values. Keys are positions in the graph before."""

    after: Graph
    workspace: tuple[Node, ...]
    copies: Mapping[int, int]  # for a node whose operands changed, its copy on the new ones
    identities: Mapping[int, Identity]  # for a node or its copy, what replaces it
    control: frozenset[int]  # the control logic that the identities look through


class Replacement(NamedTuple):
    """Says that, while `node` is visible, `unit` reads `operands` and `result` equals `node`.

    An operand narrower than the unit's port says nothing of the port's upper bits.
    """

    node: int
    unit: int
    operands: tuple[int, ...]
    result: int


class Rebuilt(NamedTuple):
    """A workspace, built again in topological order after some of its nodes were replaced."""

    nodes: tuple[Node, ...]
    image: Mapping[int, int]  # where each node of the workspace went


@dataclass(frozen=True)
class Merge:
    """A step that replaces nodes by shared units."""

    after: Graph
    workspace: tuple[Node, ...]
    replacements: tuple[Replacement, ...]
    visible: Mapping[int, int]  # for a node, a bit that is 1 whenever it matters; by default 1
    control: frozenset[int]  # the control logic that those bits look through
    rebuilt: Rebuilt


Step = Rewrite | Merge
