"""Finds the pairs of addends that several sums have in common, and adds each pair only once.

This is common subexpression elimination as Hartley (1996) gave it for constant products, and Paar
(1997) for XOR networks: the pair that saves most goes first, and its sum is an addend from then on.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations
from typing import NamedTuple

from xlsshare.support.deadline import check_time
from xlsshare.transforms.linear.vectors import Addend, Vector

_MAX_ADDENDS = 256  # pairs are looked for within this many, so a long sum takes linear time

_Place = tuple[int, int]  # the number of a vector, and a shift
# Two vectors by their numbers, how much further the second is shifted, and 1 if their signs agree.
_Pair = tuple[int, int, int, int]


class Sum(NamedTuple):
    """Some addends, and how many adders in series their sum may take."""

    addends: list[Addend]
    depth: int


class Pairing:
    """Replaces common pairs. `add` makes an adder, and the other functions measure a vector."""

    def __init__(
        self,
        sums: Sequence[Sum],
        add: Callable[[Addend, Addend], Addend],
        depth_of: Callable[[Vector], int],
        bits_of: Callable[[Vector], int],
    ) -> None:
        """Cut the sums into parts, and count the pairs in each."""
        self._add, self._depth_of, self._bits_of = add, depth_of, bits_of
        self._vectors: list[Vector] = []
        self._numbers: dict[Vector, int] = {}
        self._depths: list[int] = []
        self._bits: list[int] = []
        self._parts_with: list[set[int]] = []  # by vector
        self._parts: list[dict[_Place, int]] = []  # each has the sign of its addends
        self._owners: list[int] = []  # by part, its sum
        self._repeated: list[list[Addend]] = [[] for _ in sums]  # those whose place was taken
        # Addends fit a tree of depth d if and only if their 2^depth add up to at most 2^d.
        self._room = [1 << each.depth for each in sums]
        for owner, (addends, _) in enumerate(sums):
            for count, (vector, shift, sign) in enumerate(sorted(addends)):
                if count % _MAX_ADDENDS == 0:
                    self._parts.append({})
                    self._owners.append(owner)
                self._put(len(self._parts) - 1, (self._number(vector), shift), sign)
        self._counts = Counter(
            _pair(*one, *other)
            for part in self._parts
            for one, other in combinations(part.items(), 2)
        )
        self._queue = [self._entry(pair) for pair, count in self._counts.items() if count > 1]
        heapify(self._queue)

    def addends(self) -> list[list[Addend]]:
        """Replace all pairs that occur more than once, and give what is left of each sum."""
        while self._queue:
            entry = heappop(self._queue)
            if self._counts[pair := entry[-1]] < 2:
                continue
            if entry != self._entry(pair):  # it has become rarer
                heappush(self._queue, self._entry(pair))
            elif len(found := list(self._occurrences(pair))) > 1:
                check_time()
                self._replace(found)
            else:
                del self._counts[pair]
        left = self._repeated
        for owner, part in zip(self._owners, self._parts, strict=True):
            left[owner] += [Addend(self._vectors[k], at, sign) for (k, at), sign in part.items()]
        return left

    def _number(self, vector: Vector) -> int:
        if vector not in self._numbers:
            self._numbers[vector] = len(self._vectors)
            self._vectors.append(vector)
            self._depths.append(self._depth_of(vector))
            self._bits.append(self._bits_of(vector))
            self._parts_with.append(set())
        return self._numbers[vector]

    def _entry(self, pair: _Pair) -> tuple[int, int, _Pair]:
        """Rank a pair by the adder bits that it saves: those in which its two addends overlap."""
        first, second, shift, _ = pair
        overlap = min(self._bits[first], self._bits[second] + shift) - max(0, shift)
        depth = max(self._depths[first], self._depths[second])
        return -(self._counts[pair] - 1) * overlap, depth, pair

    def _occurrences(self, pair: _Pair) -> Iterator[tuple[int, _Place, _Place]]:
        """List where a pair stands, as far as the depth allows. No addend is used twice."""
        first, second, distance, signs = pair
        depths = self._depths[first], self._depths[second]
        deeper = (2 << max(depths)) - sum(1 << depth for depth in depths)
        spent = Counter[int]()
        for number in sorted(self._parts_with[first] & self._parts_with[second]):
            part, owner, taken = self._parts[number], self._owners[number], set[_Place]()
            for one in sorted(place for place in part if place[0] == first):
                other = second, one[1] + distance
                fits = not deeper or spent[owner] + deeper <= self._room[owner]
                if fits and part.get(other) == signs * part[one] and taken.isdisjoint((one, other)):
                    taken.update((one, other))
                    spent[owner] += deeper
                    yield number, one, other

    def _replace(self, occurrences: list[tuple[int, _Place, _Place]]) -> None:
        """Put the sum of a pair in its place, and bring the counts up to date."""
        counts, grown = self._counts, set[_Pair]()
        for number, *places in occurrences:
            part, addends = self._parts[number], []
            for place in places:
                sign = part.pop(place)
                self._room[self._owners[number]] += 1 << self._depths[place[0]]
                addends.append(Addend(self._vectors[place[0]], place[1], sign))
                for other, its_sign in part.items():
                    counts[_pair(place, sign, other, its_sign)] -= 1
            vector, shift, sign = self._add(*addends)
            place = self._number(vector), shift
            if place not in part:
                pairs = [_pair(place, sign, *other) for other in part.items()]
                counts.update(pairs)
                grown.update(pairs)
            self._put(number, place, sign)
        for pair in grown:
            if counts[pair] > 1:
                heappush(self._queue, self._entry(pair))

    def _put(self, number: int, place: _Place, sign: int) -> None:
        """Add an addend to a part."""
        part, owner = self._parts[number], self._owners[number]
        self._room[owner] -= 1 << self._depths[place[0]]
        if place in part:
            self._repeated[owner].append(Addend(self._vectors[place[0]], place[1], sign))
        else:
            part[place] = sign
            self._parts_with[place[0]].add(number)


def _pair(one: _Place, sign: int, other: _Place, its_sign: int) -> _Pair:
    """Describe two addends in a way that a common shift or negation does not change."""
    if one > other:
        one, other = other, one
    return one[0], other[0], other[1] - one[1], sign * its_sign
