"""Draws the random values for every simulation. The same seed always gives the same values."""

import random
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.evaluate import Vectors, evaluate_nodes
from xlsshare.ir.facts import Facts, Promises, ResetSignal
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import mask
from xlsshare.solvers import decide

_RESET_RATE = 0.02  # of random cycles; with many more, a design would get nowhere
_MIN_VECTORS, _MAX_VECTORS = 16, 512
_MAX_EVALUATIONS = 200_000  # of nodes; this takes a fraction of a second
_EXAMPLE_BUDGET = 20_000  # the solver's steps, to find values that the assumptions allow


def vector_count(nodes: int) -> int:
    """Choose how many vectors to simulate on this many nodes, so that it stays quick."""
    return max(_MIN_VECTORS, min(_MAX_VECTORS, _MAX_EVALUATIONS // (nodes + 1)))


def source_widths(nodes: Iterable[Node]) -> dict[Pin, int]:
    """Return the width of each source among the nodes."""
    return {node.pin: node.width for node in nodes if node.pin}


def random_value(rng: random.Random, width: int) -> int:
    """Draw a value. Most are uniform; the rest are corner cases of signs, carries and shifts."""
    if width <= 4 or rng.random() < 0.6:
        return rng.getrandbits(width)
    sign, small = 1 << width - 1, rng.getrandbits(rng.randint(1, width))
    corners = (0, 1, mask(width), sign, sign - 1, small, small ^ mask(width))
    return rng.choice((*corners, 1 << rng.randrange(width)))


def random_vectors(widths: Mapping[Pin, int], count: int, seed: int = 0) -> dict[Pin, list[int]]:
    """Draw `count` values for each pin.

    Now and then a pin copies the previous pin of its width, so that equalities sometimes hold.
    """
    rng = random.Random(seed)
    vectors: dict[Pin, list[int]] = {}
    latest: dict[int, list[int]] = {}
    for pin, width in sorted(widths.items()):
        previous = latest.get(width) if width > 4 else None
        vectors[pin] = latest[width] = [
            previous[row] if previous and rng.random() < 0.1 else random_value(rng, width)
            for row in range(count)
        ]
    return vectors


def random_reset_levels(rng: random.Random, reset: ResetSignal, count: int) -> list[int]:
    """Draw `count` levels for a reset, which is seldom on."""
    return [reset.level ^ (rng.random() > _RESET_RATE) for _ in range(count)]


class Draw(NamedTuple):
    """A value for every source in each lane, and the lanes in which the assumptions hold."""

    vectors: Vectors
    allowed: list[int]

    def lane(self, number: int) -> dict[Pin, int]:
        """Return the value of each source in one lane."""
        return {pin: column[number] for pin, column in self.vectors.items()}


class Stimulus:
    """Draws values for the sources among some nodes, which keep the assumptions if they can.

    A *lane* is one of several independent simulations that run side by side.
    """

    def __init__(self, nodes: Iterable[Node], facts: Facts, lanes: int) -> None:
        """Collect the sources. Have the solver find values that keep the assumptions, if any."""
        self._reset, self._lanes = facts.reset, lanes
        self._seeds, self._reset_rng = count(), random.Random(0)
        self._assumed = Circuit()
        holds = self._assumed.all([self._assumed.paste(each.circuit) for each in facts.assumptions])
        self._widths = source_widths([*nodes, *self._assumed.nodes])
        self._examples: list[Mapping[Pin, int]] = []  # of values that keep the assumptions
        if facts.assumptions:
            never = Circuit(self._assumed.nodes)
            never.not_(holds)
            if example := decide(never.nodes, _EXAMPLE_BUDGET).counterexample:
                self._examples.append(example)

    def draw(self, fixed: Vectors) -> Draw:
        """Draw new values for all sources but the `fixed` ones.

        A lane that breaks an assumption takes the values of an earlier one that did not.
        """
        seed = next(self._seeds)
        vectors = random_vectors(self._widths, self._lanes, seed)
        allowed = self._allowed({**vectors, **fixed})
        if pins := self._assumed.sources:
            self._examples += ({pin: vectors[pin][lane] for pin in pins} for lane in allowed)
        if self._examples:
            rng = random.Random(seed)
            for lane in sorted(set(range(self._lanes)) - set(allowed)):
                for pin, value in rng.choice(self._examples).items():
                    vectors[pin][lane] = value
        values = {**vectors, **fixed}
        return Draw(values, self._allowed(values))

    def reset_cycle(self, state: Vectors) -> Draw:
        """Draw the inputs of a cycle from this state, with the reset on."""
        reset = {self._reset.pin: [self._reset.level] * self._lanes} if self._reset else {}
        return self.draw({**state, **reset})

    def next_cycle(self, state: Vectors) -> Draw:
        """Draw the inputs of a cycle from this state, with the reset seldom on."""
        if self._reset is None:
            return self.draw(state)
        levels = random_reset_levels(self._reset_rng, self._reset, self._lanes)
        return self.draw({self._reset.pin: levels, **state})

    def _allowed(self, vectors: Vectors) -> list[int]:
        holds = evaluate_nodes(self._assumed.nodes, vectors, self._lanes)[-1]
        return [lane for lane in range(self._lanes) if holds[lane]]


def keeping(promises: Promises, rows: Iterable[Mapping[str, int]]) -> Iterator[dict[str, int]]:
    """Change rows of inputs so that they keep some promises. A reset comes before the first."""
    reset, last = promises.reset, dict[str, int]()
    waits = {pin.name: cycles - 1 for pin, cycles in promises.spacings}
    for given in rows:
        row, in_reset = dict(given), reset and given.get(reset.pin.name) == reset.level
        if last and not in_reset:
            row |= {pin.name: last[pin.name] for pin in promises.steady}
        for (name, left), (_, cycles) in zip(list(waits.items()), promises.spacings, strict=True):
            row[name] &= not left
            waits[name] = cycles - 1 if row[name] or in_reset else max(0, left - 1)
        yield (last := row)
