"""Decides whether two values are always equal, with no hint of how they came to differ."""

from collections import Counter
from collections.abc import Callable, Sequence

from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Graph, Node, Pin, fan_in
from xlsshare.ir.ops import CHOICES, DIVISIONS, PRODUCTS, SHIFTS, SUMS, Op
from xlsshare.simulation.stimulus import random_vectors, source_widths
from xlsshare.solvers import decide
from xlsshare.solvers.smt import Answer
from xlsshare.solvers.windows import differing_nodes, equality_claim, is_a_gate

LEFT, RIGHT = Pin("side", "left"), Pin("side", "right")
_QUICK_BUDGET = 3000  # the solver's steps, for an attempt that has another behind it
_MAX_SPLIT_BITS = 6  # an input that is no wider may be split on
_MAX_CASES = 256  # in all, so that splitting ends in seconds
_MAX_PRODUCTS = 48  # there is a lemma for each pair, so more would swamp the solver
_SIGNATURE_VECTORS = 256  # enough that unequal values seldom simulate alike
_ARITHMETIC = PRODUCTS | DIVISIONS | SHIFTS | SUMS
# For each window: how many nodes it opens at most, and which of those that both sides read.
_WINDOWS: tuple[tuple[int, Callable[[Node], bool]], ...] = (
    (12, is_a_gate),
    (600, lambda node: node.width == 1 and node.op not in _ARITHMETIC),
    (2000, lambda node: node.op not in _ARITHMETIC),
)

Pair = tuple[int, int]


def decide_equality(graph: Graph, budget: int) -> Answer:
    """Say whether the sinks LEFT and RIGHT are always equal. If not, give a counterexample.

    It uses SAT sweeping and case splitting. A multiplexer in front of a multiplier stalls a solver,
    so where a quick try fails, each value of the input that steers most becomes a case of its own.
    """
    pending: list[tuple[Graph, dict[Pin, int]]] = [(graph, {})]
    cases, holds = 1, True
    while pending:
        case, fixed = pending.pop()
        answer = _ask_solver(case, _QUICK_BUDGET)
        if answer.holds is None:
            answer = _ask_solver(case := _swept(case), _QUICK_BUDGET)
        if answer.holds is None:
            pin, width = _input_to_split_on(case)
            if pin and (cases := cases + (1 << width)) <= _MAX_CASES:
                for value in range(1 << width):
                    pending.append((_with_constant(case, pin, value), fixed | {pin: value}))
                continue
            answer = _ask_solver(case, budget)
        if answer.counterexample is not None:
            return Answer(False, {**answer.counterexample, **fixed})
        holds &= bool(answer.holds)
    return Answer(holds or None)


def _ask_solver(graph: Graph, budget: int) -> Answer:
    """Put the whole comparison to the solver, unless it has too many products to try."""
    sides = graph.sinks[LEFT], graph.sinks[RIGHT]
    hard = sum(node.op in PRODUCTS or node.op in DIVISIONS for node in graph.nodes)
    if sides[0] == sides[1]:
        return Answer(True)
    if hard > _MAX_PRODUCTS:
        return Answer(None)
    return decide((*graph.nodes, Node(Op.EQ, 1, sides)), budget)


def _swept(graph: Graph) -> Graph:
    b, ((left, right),) = swept(graph.nodes, [(graph.sinks[LEFT], graph.sinks[RIGHT])])
    return b.finish({LEFT: left, RIGHT: right})


def swept(nodes: Sequence[Node], pairs: Sequence[Pair]) -> tuple[Builder, list[Pair]]:
    """Copy the logic of some pairs, merging inner values that prove equal (SAT sweeping).

    Only values that agree on random vectors are tried. Return the copy, and the pairs in it.
    """
    vectors = random_vectors(source_widths(nodes), _SIGNATURE_VECTORS)
    values = evaluate_nodes(nodes, vectors, _SIGNATURE_VECTORS)
    b, image, first = Builder(), dict[int, int](), dict[tuple[int, ...], int]()
    left, right = (fan_in(nodes, side) for side in zip(*pairs, strict=True))
    for at in sorted(left | right, key=lambda at: (at not in left, at)):
        node = nodes[at]
        image[at] = made = b.copy(node, [image[arg] for arg in node.args])
        alike = first.setdefault((node.width, *values[at]), made)
        if at not in left and equal_nearby(b.nodes, made, alike, _QUICK_BUDGET):
            image[at] = alike
    return b, [(image[one], image[other]) for one, other in pairs]


def equal_nearby(nodes: Sequence[Node], one: int, other: int, budget: int) -> bool:
    """Try to prove two values equal from the logic near them, in ever larger windows."""
    if one == other:
        return True
    for most, is_wanted in _WINDOWS:
        opened = differing_nodes(nodes, one, other, most, is_wanted)
        if (holds := decide(equality_claim(nodes, one, other, opened), budget).holds) is not False:
            return bool(holds)
    return False


def _input_to_split_on(graph: Graph) -> tuple[Pin | None, int]:
    """Find the narrow input that steers the most bits. Return it and its width."""
    nodes, weights = graph.nodes, Counter[int]()
    for at in reversed(range(len(nodes))):
        op, width, args, _, _ = nodes[at]
        tests = nodes[at].tests if op in CHOICES else ()
        weights.update(dict.fromkeys(tests, width))
        if weights[at] or op is Op.REPEAT:  # a repeated bit steers too, as a mask
            for arg in args:
                weights[arg] = max(weights[arg], weights[at], width)
    narrow = [
        at for at in graph.sources.values() if nodes[at].width <= _MAX_SPLIT_BITS and weights[at]
    ]
    best = max(narrow, key=weights.__getitem__, default=None)
    return (None, 0) if best is None else (nodes[best].pin, nodes[best].width)


def _with_constant(graph: Graph, pin: Pin, value: int) -> Graph:
    """Rebuild the graph with a constant in place of one source."""
    b, image = Builder(), list[int]()
    for node in graph.nodes:
        is_fixed = node.pin == pin
        image.append(
            b.const(value, node.width) if is_fixed else b.copy(node, [image[a] for a in node.args])
        )
    return b.finish({side: image[at] for side, at in graph.sinks.items()})
