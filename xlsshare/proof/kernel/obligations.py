"""A proof obligation: a small circuit whose one output must always be 1."""

from collections.abc import Callable, Container, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from xlsshare.errors import InternalError
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import WIRING, Op

# Control logic is opened to this many nodes in series, wiring included. That is enough for the
# deepest decoder that the analysis of conditions looks through.
_MAX_CONTROL_DEPTH = 40
WHOLE = -1  # in place of a transformation or a node, where the optimization as a whole is to blame

Weaken = Callable[[tuple[Node, ...], Mapping[int, Pin]], tuple[Node, ...]]
"""Adds known facts to a circuit as premises, given the pins that its leaves stand for."""


class Kind(Enum):
    """What an obligation says."""

    IDENTITY = "a rewrite gives an equal value"
    SIMPLIFICATION = "a node that was rebuilt on new operands has the value that its op gives"
    MAPPING = "a unit and its adapters compute each member, for any operands"
    ROUTING = "while a member is visible, its unit reads that member's operands"
    OPERANDS = "a visible node does not depend on a hidden one"
    SINK = "a sink has its old value while its guard holds"
    STATE = "a register's physical register has its value whenever it is live"
    INVARIANT = "the invariants hold at the start, and every cycle keeps them"
    FIRST_RESET = "from any power-up state, the first reset leaves what it leaves in the original"
    RESET = "a reset ends a step at once, and does what the original's does"
    SPACING = "a value that takes several cycles is not read before it is ready"


class Obligation(NamedTuple):
    """A circuit whose output the solver must prove to be 1."""

    kind: Kind
    circuit: tuple[Node, ...]  # numbered on its own; the last node is the output
    node: int  # of the graph before the transformation: the one to blame if this does not hold


PROVED = (Node(Op.CONST, 1, (), 1),)  # the circuit of a claim that the kernel has decided


def require(holds: bool, fault: str) -> None:
    """Raise unless a transformation has some property that it needs to have obligations at all."""
    if not holds:
        raise InternalError(f"a transformation of the optimizer {fault}")


def circuit_of(
    nodes: Sequence[Node],
    output: int,
    is_open: Callable[[int], bool],
    control: Container[int] = (),
    weaken: Weaken | None = None,
) -> tuple[Node, ...]:
    """Cut out the logic behind `output`: wiring, `is_open` operators, and nearby `control`.

    Every other operator becomes a free input. That can only make the claim harder to prove, so
    it is sound whichever operators are open.
    """
    opened, seen, next_level = set(), {output}, [output]
    for _ in range(_MAX_CONTROL_DEPTH):
        pending, next_level = next_level, []
        while pending:
            at = pending.pop()
            is_free = nodes[at].op in WIRING or is_open(at)  # of the limit on depth
            if is_free or at in control:
                opened.add(at)
                unseen = [arg for arg in nodes[at].args if arg not in seen]
                seen.update(unseen)
                (pending if is_free else next_level).extend(unseen)
        if not next_level:
            break
    circuit, image = excerpt(nodes, [output], opened.__contains__)
    if weaken is None:
        return circuit
    return weaken(circuit, {new: pin for old, new in image.items() if (pin := nodes[old].pin)})
