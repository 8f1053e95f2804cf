"""Proves claims about routing without a solver, in a time that does not depend on the data's width.

Most obligations say that data takes the right way through some multiplexers. Only a few control
bits decide that, so each condition is a truth table over those, kept in one integer. Data is not
computed: for each range of bits, the tables say when it comes from which node.

The method is incomplete. Where a table does not say what a value is, it may be anything, and the
claim is left to the solver.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, GATES, WIRING, Op, mask, reverse_bits

_SIZES = (6, 13)  # control bits; the short tables are quicker, and are tried first
_CONSTANT = -1

# Bit k of a term is bit `start + k * step` of a node, which is inverted if the last item is 1.
# For `_CONSTANT`, `start` is the value.
_Term = tuple[int, int, int, int]  # node, start, step, inverted
# Some adjacent bits: how many, and for each term the rows in which they equal it.
_Range = tuple[int, dict[_Term, int]]
# The rows in which a bit is known to be 1, and those in which it is known to be 0.
_Bit = tuple[int, int]


class _TooManyBitsError(Exception):
    """A claim reads more control bits than a truth table has room for."""


class TruthTables:
    """Decides claims about a list of nodes, which may grow. Claims share what was worked out."""

    def __init__(self, nodes: Sequence[Node], is_open: Callable[[int], bool]) -> None:
        """Take each operator for which `is_open` is false as an unknown value."""
        self._nodes, self._is_open = nodes, is_open
        self._restart(_SIZES[0])

    def _restart(self, size: int) -> None:
        """Drop all tables, and make room for `size` control bits."""
        self._size, self._all = size, mask(1 << size)
        self._variables: dict[tuple[int, int], int] = {}
        self._words: dict[int, list[_Range]] = {}
        self._bits: dict[tuple[int, int], _Bit] = {}

    def prove(self, claim: int) -> bool:
        """Try to prove that the one-bit node `claim` is always 1. False means only not proved."""
        # If earlier claims have used up variables, a fresh start at the same size may do.
        least = self._size if self._variables else self._size + 1
        sizes_to_try = [size for size in _SIZES if size >= least]
        while True:
            try:
                ones, _ = self._bit(claim, 0)
                return ones == self._all
            except RecursionError:
                return False
            except _TooManyBitsError:  # perhaps only with those of earlier claims
                if not sizes_to_try:
                    self._restart(_SIZES[0])
                    return False
                self._restart(sizes_to_try.pop(0))

    # Control

    def _bit(self, at: int, index: int) -> _Bit:
        """Return the rows in which one bit of a node is known to be 1, and known to be 0."""
        if (found := self._bits.get((at, index))) is None:
            found = self._bits[at, index] = self._compute_bit(at, index)
        return found

    def _compute_bit(self, at: int, index: int) -> _Bit:
        """Work out a bit's rows of 1 and of 0 from its operands, or else make it a new variable."""
        op, _, args, _, _ = node = self._nodes[at]
        if op in WIRING:
            return self._wired_bit(node, index)
        if args and self._is_open(at):
            if op in GATES:
                return self._gate(op, args, index)
            if op in CHOICES:
                ones = zeros = 0
                for rows, arm in self._arms(node):
                    one, zero = self._bit(arm, index)
                    ones, zeros = ones | rows & one, zeros | rows & zero
                return ones, zeros
            if op is Op.EQ:
                return self._equal(*args)
            if op is Op.TWO_STATE:
                return self._bit(args[0], index)
        if len(self._variables) == self._size:
            raise _TooManyBitsError
        ones = self._variables[at, index] = _variable(len(self._variables), self._size)
        return ones, self._all ^ ones

    def _wired_bit(self, node: Node, index: int) -> _Bit:
        """Follow one bit of a wiring node to its operand, and return its rows of 1 and of 0."""
        op, width, args, value, _ = node
        if not args:
            return (self._all, 0) if value >> index & 1 else (0, self._all)
        if op is Op.NOT:
            ones, zeros = self._bit(args[0], index)
            return zeros, ones
        if op is Op.SLICE:
            return self._bit(args[0], value + index)
        if op is Op.CONCAT:
            for arg in args:
                if index < self._nodes[arg].width:
                    break
                index -= self._nodes[arg].width
            return self._bit(arg, index)
        return self._bit(args[0], 0 if op is Op.REPEAT else width - 1 - index)

    def _gate(self, op: Op, args: Sequence[int], index: int) -> _Bit:
        """Return the rows in which one bit of an AND, OR or XOR is known to be 1, and to be 0."""
        (ones, zeros), *others = [self._bit(arg, index) for arg in args]
        if op is Op.AND:
            for one, zero in others:
                ones, zeros = ones & one, zeros | zero
        elif op is Op.OR:
            for one, zero in others:
                ones, zeros = ones | one, zeros & zero
        else:
            for one, zero in others:
                ones, zeros = ones & zero | zeros & one, ones & one | zeros & zero
        return ones, zeros

    def _arms(self, node: Node) -> Iterator[tuple[int, int]]:
        """Yield (rows, value) for each value of a select or an index: the rows that choose it."""
        untaken, is_select, args = self._all, node.op is Op.SELECT, node.args
        for number, arm in enumerate(args[1::2] if is_select else args[1:-1]):
            if is_select:
                holds, fails = self._bit(args[2 * number], 0)
            else:
                holds, fails = self._has_value(args[0], number)
            if rows := untaken & holds:
                yield rows, arm
            untaken &= fails
        if untaken:
            yield untaken, args[-1]

    def _has_value(self, at: int, value: int) -> _Bit:
        """Return the rows in which a node has this value, and those in which it has another."""
        width = self._nodes[at].width
        if value >> width:
            return 0, self._all
        same, differs = self._all, 0
        for index in range(width):
            ones, zeros = self._bit(at, index)
            right, wrong = (ones, zeros) if value >> index & 1 else (zeros, ones)
            same, differs = same & right, differs | wrong
        return same, differs

    def _equal(self, one: int, other: int) -> _Bit:
        """Return the rows in which two values are known to be equal, and known to differ.

        A narrow value is compared with a constant bit by bit. Other values are equal where they
        have the same terms, and are never known to differ.
        """
        for value, constant in ((one, self._nodes[other]), (other, self._nodes[one])):
            if constant.op is Op.CONST and constant.width <= _SIZES[-1]:
                return self._has_value(value, constant.value)
        same = self._all
        for width, (ours, theirs) in _aligned([self._word(one), self._word(other)]):
            rows = 0
            for term, own in ours.items():
                rows |= own & theirs.get(term, 0)
            if rows != self._all and width == 1:
                rows |= self._same_control(ours, theirs)
            same &= rows
        return same, 0

    def _same_control(self, ours: dict[_Term, int], theirs: dict[_Term, int]) -> int:
        """Return the rows in which two single bits are equal, as constants and gates show."""
        sides = []
        for terms in (ours, theirs):
            ones = zeros = 0
            for (at, start, _, inverted), rows in terms.items():
                if at == _CONSTANT:
                    one, zero = (rows, 0) if start else (0, rows)
                elif (at, start) in self._bits or (
                    self._nodes[at].width == 1 and self._is_open(at)
                ):
                    one, zero = self._bit(at, start)
                else:
                    continue
                if inverted:
                    one, zero = zero, one
                ones, zeros = ones | rows & one, zeros | rows & zero
            sides.append((ones, zeros))
        (our_ones, our_zeros), (their_ones, their_zeros) = sides
        return our_ones & their_ones | our_zeros & their_zeros

    # Data

    def _word(self, at: int) -> list[_Range]:
        """Return a value as ranges of bits, the least significant first."""
        if (found := self._words.get(at)) is None:
            found = self._words[at] = self._compute_word(at)
        return found

    def _compute_word(self, at: int) -> list[_Range]:
        """Work out where a value's bits come from. Unless it only routes data, that is itself."""
        op, width, args, _, _ = node = self._nodes[at]
        if op in WIRING:
            return self._wired_word(node)
        if args and self._is_open(at):
            if op in CHOICES and (arms := list(self._arms(node))):
                return self._chosen_word(arms)
            if op is Op.TWO_STATE:
                return self._word(args[0])
        return [(width, {(at, 0, 1, 0): self._all})]

    def _wired_word(self, node: Node) -> list[_Range]:
        """Work out where a wiring node's bits come from, by rearranging its operands' ranges."""
        op, width, args, value, _ = node
        if not args:
            return [(width, {(_CONSTANT, value, 1, 0): self._all})]
        if op is Op.SLICE:
            return _cut(self._word(args[0]), value, width)
        if op is Op.CONCAT:
            return [each for arg in args for each in self._word(arg)]
        ranges = self._word(args[0])[:: -1 if op is Op.REVERSE else 1]
        if op is Op.REPEAT:
            ranges = [(width, terms) for _, terms in ranges]
        return [(w, {_wired(op, t, w): rows for t, rows in terms.items()}) for w, terms in ranges]

    def _chosen_word(self, arms: list[tuple[int, int]]) -> list[_Range]:
        """Work out where a select's bits come from: each arm's terms, in the rows that take it."""
        chosen = []
        for size, parts in _aligned([self._word(arm) for _, arm in arms]):
            merged: dict[_Term, int] = {}
            for (taken, _), terms in zip(arms, parts, strict=True):
                for term, rows in terms.items():
                    if both := taken & rows:
                        merged[term] = merged.get(term, 0) | both
            chosen.append((size, merged))
        return chosen


@cache
def _variable(number: int, size: int) -> int:
    """Return the truth table of one of `size` variables."""
    rows = 1 << number
    return int(("1" * rows + "0" * rows) * (1 << size - number - 1), 2)


def _wired(op: Op, term: _Term, width: int) -> _Term:
    """Invert, mirror or repeat a term. The result has `width` bits."""
    at, start, step, inverted = term
    if at == _CONSTANT:
        if op is Op.NOT:
            return at, start ^ mask(width), 1, 0
        return at, start * mask(width) if op is Op.REPEAT else reverse_bits(start, width), 1, 0
    if op is Op.NOT:
        return at, start, step, 1 - inverted
    if width == 1:
        return term
    return (
        (at, start, 0, inverted)
        if op is Op.REPEAT
        else (at, start + (width - 1) * step, -step, inverted)
    )


def _part(whole: _Range, low: int, width: int) -> dict[_Term, int]:
    """Return the terms of some bits of a range. Terms that agree in those bits are merged."""
    if width == whole[0]:
        return whole[1]
    found: dict[_Term, int] = {}
    for (at, start, step, inverted), rows in whole[1].items():
        if at == _CONSTANT:
            term = at, start >> low & mask(width), 1, 0
        else:
            term = at, start + low * step, step if width > 1 else 1, inverted
        found[term] = found.get(term, 0) | rows
    return found


def _cut(word: list[_Range], low: int, width: int) -> list[_Range]:
    """Take `width` bits of a value from bit `low` up, as ranges."""
    found = []
    for each in word:
        if low < each[0] and width > 0:
            taken = min(width, each[0] - low)
            found.append((taken, _part(each, low, taken)))
            width -= taken
        low = max(0, low - each[0])
    return found


def _aligned(words: list[list[_Range]]) -> Iterator[tuple[int, list[dict[_Term, int]]]]:
    """Cut values of one width at the same bits. Yield each width, with each value's terms there."""
    if sum(map(len, words)) == len(words):  # each is one range, as most are
        yield words[0][0][0], [word[0][1] for word in words]
        return
    positions, used = [0] * len(words), [0] * len(words)
    while positions[0] < len(words[0]):
        ranges = [word[position] for word, position in zip(words, positions, strict=True)]
        width = min([each[0] - low for each, low in zip(ranges, used, strict=True)])
        yield width, [_part(each, low, width) for each, low in zip(ranges, used, strict=True)]
        for number, each in enumerate(ranges):
            used[number] += width
            if used[number] == each[0]:
                positions[number], used[number] = positions[number] + 1, 0
