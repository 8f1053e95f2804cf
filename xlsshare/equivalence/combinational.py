"""Decides whether two entities with the same boundary are equivalent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from xlsshare.equivalence.miter import Miter, different_start
from xlsshare.equivalence.sweeping import LEFT, RIGHT, decide_equality, equal_nearby, swept
from xlsshare.errors import InternalError
from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import Vectors, evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Graph
from xlsshare.simulation.stimulus import random_vectors, source_widths, vector_count
from xlsshare.solvers import decide
from xlsshare.solvers.windows import equality_claim
from xlsshare.support.progress import tracked


@dataclass(frozen=True)
class Comparison:
    """What `verify` found. It is true only if the designs were proved equal.

    A counterexample names inputs, registers and `memory[address]`.
    """

    verdict: Literal["proved", "different", "undecided"]
    detail: str = ""
    counterexample: Mapping[str, int] | None = None
    signal: str | None = None  # the one that differs, or the first that is not proved

    def __bool__(self) -> bool:
        return self.verdict == "proved"


def worst(found: Iterable[Comparison]) -> Comparison:
    """Pick the worst outcome: a difference, or else an undecided one."""
    return min(found, key=lambda c: ("different", "undecided", "proved").index(c.verdict))


def compare(one: Entity, other: Entity, budget: int) -> Comparison:
    """Compare the outputs, next states and effects of two entities, for every input and state."""
    if name := different_start(one, other):
        return Comparison("different", f"{name} starts with different contents", {}, name)
    return compare_sides(Miter(one, other), one, budget)


def compare_alike(one: Entity, other: Entity, budget: int) -> Comparison:
    """Compare two entities that have most of their logic in common, by SAT sweeping.

    It gives up sooner than `compare`. Only simulation can show a difference.
    """
    if name := different_start(one, other):
        return Comparison("different", f"{name} starts with different contents", {}, name)
    miter = Miter(one, other)
    pairs = {name: (left, right) for name, (left, right) in miter.pairs.items() if left != right}
    if not pairs:
        return Comparison("proved")
    count = vector_count(len(miter.b.nodes))
    vectors = random_vectors(source_widths(miter.b.nodes), count)
    if (found := _difference(miter, one, vectors, count)) is not None:
        return found
    b, merged = swept(miter.b.nodes, list(pairs.values()))
    for name, (left, right) in zip(pairs, merged, strict=True):
        whole = range(len(b.nodes))
        if not (
            equal_nearby(b.nodes, left, right, budget)
            or decide(equality_claim(b.nodes, left, right, whole), budget).holds
        ):
            return Comparison("undecided", f"no proof was found for {name}", signal=name)
    return Comparison("proved")


def compare_sides(miter: Miter, one: Entity, budget: int) -> Comparison:
    """Compare the two sides of a miter: on random vectors, and then by the solver."""
    nodes = miter.b.nodes
    widths = source_widths(nodes)
    count = vector_count(len(nodes))
    if (found := _difference(miter, one, random_vectors(widths, count), count)) is not None:
        return found
    unproved = []
    for name, (left, right) in tracked(miter.pairs.items(), "comparing"):
        if left == right:
            continue
        piece, image = excerpt(nodes, (left, right), lambda _: True)
        sides = {LEFT: image[left], RIGHT: image[right]}
        answer = decide_equality(Graph(piece, sides, (None,) * len(piece)), budget)
        if (inputs := answer.counterexample) is not None:
            leaves = {nodes[old].pin: piece[new].pin for old, new in image.items()}
            vector = {pin: [inputs.get(leaves.get(pin) or pin, 0)] for pin in widths}
            if (found := _difference(miter, one, vector, 1)) is None:
                raise InternalError(f"the solver's counterexample for {name} does not replay")
            return found
        if answer.holds is None:
            unproved.append(name)
    if unproved:
        names = ", ".join(unproved)
        return Comparison(
            "undecided", f"no difference was found, and no proof, for {names}", signal=unproved[0]
        )
    return Comparison("proved")


def _difference(miter: Miter, entity: Entity, vectors: Vectors, count: int) -> Comparison | None:
    """Simulate the miter, and describe the first vector on which its two sides differ."""
    values = evaluate_nodes(miter.b.nodes, vectors, count)
    for name, (left, right) in miter.pairs.items():
        for row in (row for row in range(count) if values[left][row] != values[right][row]):
            inputs = dict.fromkeys((port.name for port in entity.ports("input")), 0)
            for pin, column in vectors.items():
                if pin.kind != Memory.kind:
                    inputs[pin.name if pin.role in ("", "q") else str(pin)] = column[row]
            for memory, address, data in miter.words:
                inputs[f"{memory}[{values[address][row]}]"] = values[data][row]
            ours, theirs = values[left][row], values[right][row]
            detail = f"{name} is {ours} in the first design and {theirs} in the second"
            return Comparison("different", detail, inputs, name)
    return None
