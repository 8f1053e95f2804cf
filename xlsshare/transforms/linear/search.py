"""Searches for a small graph of adders that multiplies some inputs by a matrix of constants.

The first graph adds the signed digits of each row, with common pairs added once. Then, again and
again, a few adders are taken out with all that only they need. Their vectors are built anew from
those that are left, and the change stays unless the graph grows.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from random import Random
from typing import NamedTuple

from xlsshare.support.collect import reachable
from xlsshare.support.deadline import check_time
from xlsshare.transforms.linear.pairs import Pairing, Sum
from xlsshare.transforms.linear.vectors import (
    Addend,
    Input,
    Integers,
    Parities,
    Row,
    Vector,
    Vectors,
)

_MAX_TAKEN_OUT = 3  # at once
_WORK_PER_TRY = 60_000  # vectors looked at; so a large graph gets fewer tries, as each takes longer
_WORK_PER_SUM = 8  # what going over one sum of the graph counts for
_MAX_ADDERS_TO_IMPROVE = 1000
_HOPELESS = 1.2  # a first graph that costs so much more than the present logic is not improved


class Matrix(NamedTuple):
    """Sums to build. Equal matrices get equal graphs."""

    rows: tuple[Row, ...]
    inputs: tuple[Input, ...]
    # For each row, a mask of the inputs that its logic may read. One that it does not read today
    # could bring in an x, a late path or a loop, even if it cancels.
    readable: tuple[int, ...]
    width: int  # of the widest row's value. With 1, adders are XOR gates.
    present: int  # about how many adder bits the logic has that gives these sums today


class Operand(NamedTuple):
    """An input or an adder, shifted left and perhaps negated. Adders count on from the inputs."""

    source: int
    shift: int
    sign: int


class AdderGraph(NamedTuple):
    """Adders, each after those that it reads, and the value of each row. None is 0."""

    adders: list[tuple[Operand, Operand]]
    rows: list[Operand | None]


def adder_graph(matrix: Matrix, slack: int, tries: int) -> AdderGraph:
    """Find a small graph that is at most `slack` adders deeper than the matrix needs.

    It makes up to `tries` changes for each adder.
    """
    search = _Search(matrix, slack)
    graph = best = search.first_graph()
    size = len(graph.sums)
    may_improve = size <= _MAX_ADDERS_TO_IMPROVE and graph.cost <= _HOPELESS * matrix.present
    for _ in range(tries * size if may_improve else 0):
        if search.work > tries * _WORK_PER_TRY:
            break
        check_time()
        changed = search.changed(graph)
        if changed and changed.cost <= graph.cost:
            graph = changed
            best = min(best, graph, key=lambda each: (each.cost, each.depth))
    return search.numbered(best)


Sums = dict[Vector, tuple[Addend, ...]]  # for each vector, two addends or one


class _Graph(NamedTuple):
    """A graph with its figures. Only the sums that a row needs are in it, operands first."""

    sums: Sums
    depths: dict[Vector, int]
    reads: dict[Vector, int]  # a mask of the inputs behind each vector
    cost: int
    depth: int


class _Search:
    """Makes graphs for one matrix."""

    def __init__(self, matrix: Matrix, slack: int) -> None:
        """Pack the rows, and work out how deep a graph may be."""
        rows, inputs, readable, width, _ = matrix
        vectors: Vectors = Parities(inputs) if width == 1 else Integers(rows, inputs, width)
        self._vectors, self._random = vectors, Random(0)
        self._rows = [vectors.pack(row) for row in rows]
        self._readable: dict[Vector, int] = {}
        for vector, mask in zip(map(abs, self._rows), readable, strict=True):
            if vector:
                self._readable[vector] = self._readable.get(vector, mask) & mask
        depths = {vector: each.depth for vector, each in zip(vectors.inputs, inputs, strict=True)}
        reads = {vector: 1 << k for k, vector in enumerate(vectors.inputs)}
        self._empty = _Graph({}, depths, reads, 0, 0)
        weights = (
            sum(1 << depths[each.vector] for each in vectors.digits(row)) for row in self._readable
        )
        self._most_depth = (max(weights, default=1) - 1).bit_length() + slack
        self._multiples: dict[Vector, dict[Vector, Addend]] = {}
        self.work = 0

    def first_graph(self) -> _Graph:
        rows = {row: self._vectors.digits(row) for row in self._readable}
        room = dict.fromkeys(rows, self._most_depth)
        graph = self._measured(self._built(rows, room, self._empty, self._empty.depths))
        assert graph, "the digits of a row are its own inputs, and never cancel"
        return graph

    def changed(self, graph: _Graph) -> _Graph | None:
        """Take a few sums out, and build them anew. Give None if that breaks a limit."""
        count = min(len(graph.sums), self._random.randint(1, _MAX_TAKEN_OUT))
        taken = self._random.sample(list(graph.sums), count)
        later, self.work = set(taken), self.work + _WORK_PER_SUM * len(graph.sums)
        for vector, addends in graph.sums.items():
            if any(each.vector in later for each in addends):
                later.add(vector)

        def operands(vector: Vector) -> Iterable[Vector]:
            return () if vector in taken else (each.vector for each in graph.sums.get(vector, ()))

        needed = reachable(self._readable, operands)
        usable = {
            vector: depth
            for vector, depth in graph.depths.items()
            if vector not in graph.sums or (vector in needed and vector not in later)
        }
        room, readable = self._limits(graph)
        rows = {}
        for vector in (each for each in taken if each in needed):
            fitting = (each for each, depth in usable.items() if depth < room[vector])
            pool = [each for each in fitting if not graph.reads[each] & ~readable[vector]]
            rows[vector] = self._from_pool(vector, pool)
        changed = self._measured(graph.sums | self._built(rows, room, graph, usable))
        return changed if changed and changed.depth <= max(self._most_depth, graph.depth) else None

    def _limits(self, graph: _Graph) -> tuple[dict[Vector, int], dict[Vector, int]]:
        """Give, for each vector, the depth that it may have and the inputs that it may read."""
        room, readable = dict.fromkeys(self._readable, self._most_depth), dict(self._readable)
        for vector, addends in reversed(graph.sums.items()):
            left = max(0, room[vector] - (len(addends) - 1))
            for operand, _, _ in addends:
                room[operand] = min(left, room.get(operand, left))
                readable[operand] = readable.get(operand, -1) & readable[vector]
        return room, readable

    def _from_pool(self, vector: Vector, pool: Iterable[Vector]) -> list[Addend]:
        """Write a vector as a short sum of others, each of which leaves the fewest digits."""
        vectors, at_hand = self._vectors, dict[Vector, Addend]()
        for each in pool:
            if each not in self._multiples:
                self._multiples[each] = dict(vectors.multiples(each))
            at_hand |= self._multiples[each]
        values, addends = list(at_hand), list[Addend]()
        while vector not in at_hand:
            rests, self.work = vectors.remainders(vector, values), self.work + len(values)
            best = [k for k, rest in enumerate(rests) if rest in at_hand]
            if not best:
                counts = vectors.digit_counts(rests)
                least = min(counts, default=0)
                if not counts or least >= vectors.digit_counts([vector])[0]:
                    return addends + vectors.digits(vector)
                best = [k for k, count in enumerate(counts) if count == least]
            chosen = self._random.choice(best)
            addends.append(at_hand[values[chosen]])
            vector = rests[chosen]
        return [*addends, at_hand[vector]]

    def _built(
        self,
        rows: Mapping[Vector, list[Addend]],
        room: Mapping[Vector, int],
        graph: _Graph,
        usable: Mapping[Vector, int],
    ) -> Sums:
        """Make the adders for some lists of addends. `usable` has the depth of those at hand."""
        vectors, sums, depths = self._vectors, Sums(), dict(usable)

        def add(one: Addend, other: Addend) -> Addend:
            total = vectors.add(one, other)
            if total.vector not in depths:
                sums[total.vector] = tuple(
                    Addend(vector, shift - total.shift, sign * total.sign)
                    for vector, shift, sign in (one, other)
                )
                depths[total.vector] = 1 + max(depths[one.vector], depths[other.vector])
            return total

        def top(addend: Addend) -> int:
            return vectors.bits(addend.vector) + addend.shift

        left: Sequence[list[Addend]] = list(rows.values())
        if sum(map(len, left)) > 3:
            wanted = [Sum(addends, room[row]) for row, addends in rows.items()]
            left = Pairing(wanted, add, depths.__getitem__, vectors.bits).addends()
        for row, addends in zip(rows, left, strict=True):
            if graph.sums:
                self._random.shuffle(addends)
            total = _tree(addends, room[row], add, depths.__getitem__, top)
            if row not in depths:
                sums[row], depths[row] = (total,), depths[total.vector]
        return sums

    def _measured(self, sums: Sums) -> _Graph | None:
        """Make a graph of the sums that the rows need. None if one reads what it must not."""
        depths, reads, cost = dict(self._empty.depths), dict(self._empty.reads), 0
        needed, pending = Sums(), list(self._readable)
        while pending:
            if (vector := pending[-1]) in depths:
                pending.pop()
            elif missing := [each.vector for each in sums[vector] if each.vector not in depths]:
                pending += missing
            else:
                first, last = sums[vector][0], sums[vector][-1]
                is_adder = len(sums[vector]) - 1
                needed[vector] = sums[vector]
                depths[vector] = is_adder + max(depths[first.vector], depths[last.vector])
                reads[vector] = reads[first.vector] | reads[last.vector]
                cost += is_adder and self._vectors.cost(vector, first, last)
        if 0 in needed or any(reads[row] & ~mask for row, mask in self._readable.items()):
            return None
        return _Graph(needed, depths, reads, cost, max(map(depths.__getitem__, self._readable)))

    def numbered(self, graph: _Graph) -> AdderGraph:
        """Give the adders numbers in place of their vectors."""
        found = {vector: Operand(k, 0, 1) for k, vector in enumerate(self._vectors.inputs)}

        def operand(addend: Addend) -> Operand:
            source, shift, sign = found[addend.vector]
            return Operand(source, shift + addend.shift, sign * addend.sign)

        adders: list[tuple[Operand, Operand]] = []
        for vector, addends in graph.sums.items():
            if len(addends) == 1:
                found[vector] = operand(addends[0])
            else:
                found[vector] = Operand(len(self._vectors.inputs) + len(adders), 0, 1)
                adders.append((operand(addends[0]), operand(addends[1])))
        rows = [operand(Addend(abs(r), 0, 1 if r > 0 else -1)) if r else None for r in self._rows]
        return AdderGraph(adders, rows)


def _tree(
    addends: list[Addend],
    room: int,
    add: Callable[[Addend, Addend], Addend],
    depth_of: Callable[[Vector], int],
    top_of: Callable[[Addend], int],
) -> Addend:
    """Add up some addends: the narrowest first, or the earliest where the depth has no room."""
    spare = (1 << room) - sum(1 << depth_of(each.vector) for each in addends)
    queue = [(0, top_of(each), k, each) for k, each in enumerate(addends)]
    heapify(queue)
    is_by_depth = False
    while len(queue) > 1:
        (*_, k, one), (*_, other) = first, second = heappop(queue), heappop(queue)
        depths = depth_of(one.vector), depth_of(other.vector)
        spare -= (2 << max(depths)) - sum(1 << depth for depth in depths)
        if spare < 0 and not is_by_depth:
            is_by_depth = True
            queue = [(depth_of(e[-1].vector), *e[1:]) for e in (first, second, *queue)]
            heapify(queue)
            continue
        total = add(one, other)
        heappush(queue, (is_by_depth * depth_of(total.vector), top_of(total), k, total))
    return queue[0][-1]
