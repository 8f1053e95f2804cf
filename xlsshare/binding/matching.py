"""Matches operators with units by votes, so that like logic meets on the same units.

Two operators whose neighbours share units need no multiplexer. So each match votes for matching
the neighbours, and the match with the most votes is always taken first.
"""

import heapq
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

MAX_CANDIDATES = 8  # units that one colour or edge votes for
_BITS_PER_VOTE, _MAX_VOTES = 8, 5  # a wider edge saves a larger multiplexer, up to a point


class Edge(NamedTuple):
    """A connection of an operator. Two operators that have the same `key` can share its wires."""

    neighbour: int | None  # the operator at its other end, if that is being matched too
    key: Hashable  # final once the neighbour is placed
    bits: float


class Matcher(ABC):
    """Places one set of operators after another on the units of the sets before.

    The sets exclude each other: they are the two sides of a condition, or the phases of a step.
    A subclass says how operators are wired, and which may join a unit.
    """

    def __init__(self, colours: Mapping[int, Sequence[int]]) -> None:
        """Take each operator's colours. Two can share a unit only if their first are equal."""
        self._colours = colours
        self._placed: set[int] = set()
        self._units_with: dict[Hashable, dict[int, None]] = {}  # by a colour or an edge's key
        self._votes: defaultdict[tuple[int, int], float] = defaultdict(float)
        self._queue: list[tuple[float, int, int]] = []

    @abstractmethod
    def edges(self, operator: int) -> Iterable[Edge]:
        """List an operator's inputs and outputs, as the operators are placed now."""

    @abstractmethod
    def join(self, operator: int, unit: int) -> bool:
        """Move an operator onto a unit if that is legal, and return whether it was."""

    def place_unmatched(self, operator: int) -> None:  # noqa: B027
        """Find a unit for an operator that has no votes left. By default it stays alone."""

    def match(self, operators: Sequence[int]) -> None:
        """Put the operators of one set on the units of earlier sets, the likeliest match first.

        An operator scores a unit (votes for it) for each colour or edge that they have in common.
        When no scored pair is left, the next operator in order goes to `place_unmatched`.
        """
        waiting = {operator for operator in operators if operator not in self._placed}
        self._votes.clear()
        for operator in sorted(waiting):
            for colour in self._colours[operator][1:]:
                self._vote(operator, colour, 1)
            for edge in self.edges(operator):
                if edge.neighbour is None or edge.neighbour in self._placed:
                    self._vote(operator, edge.key, _weight(edge))
        for unmatched in operators:
            while self._queue:
                _, operator, unit = heapq.heappop(self._queue)
                if operator in waiting and self.join(operator, unit):
                    self._place(operator, waiting)
            if unmatched in waiting:
                self.place_unmatched(unmatched)
                self._place(unmatched, waiting)

    def offer(self, operator: int, unit: int) -> None:
        """Record an operator's colours and edges, so that later sets can vote for its unit."""
        colours = self._colours[operator]
        for evidence in (*colours[1:], *(edge.key for edge in self.edges(operator))):
            self._units_with.setdefault((colours[0], evidence), {})[unit] = None

    def _vote(self, operator: int, evidence: Hashable, weight: float) -> None:
        """Divide a vote among the units that have this colour or edge."""
        units = self._units_with.get((self._colours[operator][0], evidence), {})
        for unit in islice(units, MAX_CANDIDATES):
            self._votes[operator, unit] += weight / len(units)
            heapq.heappush(self._queue, (-self._votes[operator, unit], operator, unit))

    def _place(self, operator: int, waiting: set[int]) -> None:
        """Mark an operator as placed, and score its waiting neighbours by their edges to it."""
        self._placed.add(operator)
        waiting.remove(operator)
        for neighbour in dict.fromkeys(edge.neighbour for edge in self.edges(operator)):
            if neighbour in waiting:
                for edge in self.edges(neighbour):
                    if edge.neighbour == operator:
                        self._vote(neighbour, edge.key, _weight(edge))


def _weight(edge: Edge) -> float:
    return min(1 + edge.bits / _BITS_PER_VOTE, _MAX_VOTES)


def line_up(count: int, wishes: Iterable[tuple[int, int]]) -> list[int]:
    """Assign commuting operands to ports, and return the number of the operand at each port.

    Each (port, operand) wish is granted if both are still free. The others keep their order.
    """
    port_of: dict[int, int] = {}
    free_ports = dict.fromkeys(range(count))
    for port, operand in wishes:
        if port in free_ports and operand not in port_of:
            port_of[operand] = port
            del free_ports[port]
    others = [operand for operand in range(count) if operand not in port_of]
    port_of.update(zip(others, free_ports, strict=True))
    return sorted(port_of, key=port_of.__getitem__)
