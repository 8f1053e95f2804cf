"""A sparse map from the bits of a signal to what was assigned to them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Span(NamedTuple):
    """The bits from `low` up to, but not including, `high`."""

    low: int
    high: int

    @property
    def width(self) -> int:
        return self.high - self.low


class Segments(Generic[T]):
    """Disjoint spans in order, each with an item. A span that is cut keeps its item."""

    def __init__(self) -> None:
        self._lows: list[int] = []
        self._entries: list[tuple[Span, T]] = []

    def __iter__(self) -> Iterator[tuple[Span, T]]:
        return iter(self._entries)

    def put(self, span: Span, item: T) -> None:
        """Give these bits to `item`, whoever had them."""
        if not self._entries:
            self._lows, self._entries = [span.low], [(span, item)]
            return
        first, last = self._overlapping(span)
        entries = [(span, item)]
        if first < last:
            (below, lowest), (above, highest) = self._entries[first], self._entries[last - 1]
            if below.low < span.low:
                entries.insert(0, (Span(below.low, span.low), lowest))
            if above.high > span.high:
                entries.append((Span(span.high, above.high), highest))
        self._entries[first:last] = entries
        self._lows[first:last] = [part.low for part, _ in entries]

    def get(self, span: Span) -> list[tuple[Span, T | None]]:
        """Split a span into pieces with their items, from the bottom up. A gap has None."""
        if len(self._entries) == 1 and self._entries[0][0] == span:  # most signals are one piece
            return [self._entries[0]]
        first, last = self._overlapping(span)
        pieces: list[tuple[Span, T | None]] = []
        reached = span.low
        for (low, high), item in self._entries[first:last]:
            if low > reached:
                pieces.append((Span(reached, low), None))
            pieces.append((Span(max(low, reached), min(high, span.high)), item))
            reached = min(high, span.high)
        if reached < span.high:
            pieces.append((Span(reached, span.high), None))
        return pieces

    def _overlapping(self, span: Span) -> tuple[int, int]:
        """Give the slice of `_entries` that overlaps a span, as its start and its end."""
        first = bisect_right(self._lows, span.low)
        if first and self._entries[first - 1][0].high > span.low:
            first -= 1
        return first, bisect_left(self._lows, span.high)


def common_refinement(spans: Iterable[Span]) -> list[Span]:
    """Cut the union of some spans wherever one of them starts or ends."""
    depth_change: dict[int, int] = {}
    for low, high in spans:
        depth_change[low] = depth_change.get(low, 0) + 1
        depth_change[high] = depth_change.get(high, 0) - 1
    pieces, depth = [], 0
    for low, high in pairwise(sorted(depth_change)):
        depth += depth_change[low]
        if depth:
            pieces.append(Span(low, high))
    return pieces
