"""Computes with linked values of which some bits are x or z.

There are two kinds of x. One that the source writes is a value that does not matter, and is a
source node, `x`. The other comes from a z or from a signal that nothing drives. Its author did not
choose it, so a condition must treat it as a simulator does. A value that may have such bits is a
`FourState`, in which logic says when each bit is x or z. That logic stays only if it is needed.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import GATES, SHIFTS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import follow
from xlsshare.readers.verilog.draft import UNKNOWN, always_holds


class WrittenZ(NamedTuple):
    """Where the source writes a z. Unlike that of an undriven net, such a z must not be lost."""

    place: Place | None = None
    is_on_net: bool = False  # it has reached a net, so whatever stores it reads a bus


class FourState(NamedTuple):
    """A value, with two one-bit nodes for each of its bits, the least significant first."""

    runs: list[Run]  # the value, wherever it is 0 or 1
    unknown: list[int]  # 1 while the bit is x or z
    floating: list[int]  # 1 while the bit is z
    written: WrittenZ | None = None


class FourStateLogic:
    """Makes operators on linked runs.

    Each `FourState` is packed into a source node of its own, so that wiring carries it unchanged.
    """

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.x = b.source(UNKNOWN, 1)
        self._packed: dict[int, FourState] = {}

    @property
    def zero(self) -> int:
        return self.b.const(0, 1)

    @property
    def one(self) -> int:
        return self.b.const(1, 1)

    # Forms

    def all_x(self, width: int) -> list[Run]:
        return [Run(self.x, start=0, width=width, step=0 if width > 1 else 1)]

    def undriven(self, width: int, *, floats: bool, written: WrittenZ | None = None) -> list[Run]:
        """Make a value that is all z, or else all x."""
        floating = [self.one if floats else self.zero] * width
        return self.pack(FourState(self.all_x(width), [self.one] * width, floating, written))

    def is_packed(self, runs: Iterable[Run]) -> bool:
        return bool(self._packed) and any(run.base in self._packed for run in runs)

    def has_x(self, runs: Iterable[Run]) -> bool:
        return self.x in [run.base for run in runs]

    def _is_all_x(self, runs: Iterable[Run]) -> bool:
        return all(run.base == self.x for run in runs)

    def pack(self, value: FourState) -> list[Run]:
        """Wrap a value in a source node of its own, unless none of its bits can be x or z."""
        if set(value.unknown) <= {self.zero}:
            return value.runs
        if set(value.floating) == {self.zero}:
            value = value._replace(written=None)
        node = self.b.source(Pin("four-state", str(len(self._packed))), len(value.unknown))
        self._packed[node] = value
        return self.b.runs(node)

    def unpack(self, runs: list[Run]) -> FourState:
        """Recover, for each bit of some runs, its value and when it is x or z."""
        unknown: list[int] = []
        floating: list[int] = []
        written = []
        for run in runs:
            value, zeros = self._packed.get(run.base), [self.zero] * run.width
            if value is None:
                unknown += zeros
                floating += zeros
                continue
            bits = [run.start + k * run.step for k in range(run.width)]
            own = zeros if run.inverted else [value.floating[k] for k in bits]
            unknown += (value.unknown[k] for k in bits)
            floating += own
            if own != zeros:
                written.append(value.written)
        return FourState(self.value_bits(runs), unknown, floating, first_written(written))

    def value_bits(self, runs: list[Run]) -> list[Run]:
        """Give the 0s and 1s of some runs, without the record of when they are x or z."""
        if not self.is_packed(runs):
            return runs
        plain: list[Run] = []
        for run in runs:
            packed = self._packed.get(run.base)
            plain += follow(run, packed.runs) if packed else [run]
        return plain

    def without_z(self, runs: list[Run]) -> list[Run]:
        """Give the same bits with each z made an x, as a gate does."""
        value = self.unpack(runs)
        return self.pack(value._replace(floating=[self.zero] * len(value.floating)))

    def node(self, runs: list[Run]) -> int:
        """Make one node of some runs. An x reads as 0."""
        if len(runs) == 1 and runs[0].base != self.x and not self._packed:
            return self.b.wire(runs)
        return self.b.wire(
            Run(CONSTANT, 0, run.width) if run.base == self.x else run
            for run in self.value_bits(runs)
        )

    def with_z_place(
        self, runs: list[Run], place: Place | None, *, is_net: bool = False
    ) -> list[Run]:
        """Record where each z of the source is written, and if it is on a net, for errors."""
        if not self.is_packed(runs):
            return runs
        located = []
        for run in runs:
            value = self.unpack([run])
            if (old := value.written) is None:
                located.append(run)
                continue
            new = WrittenZ(old.place or place, old.is_on_net or is_net)
            located += [run] if new == old else self.pack(value._replace(written=new))
        return located

    def is_never(self, bit: int) -> bool:
        """Say whether a bit is 0 for all values of the signals."""
        return bit == self.zero or always_holds(self.b, self.b.not_(bit))

    def known_ones(self, value: FourState) -> int:
        """Make the value that has 0 for each x and z, which is how an `if` reads a condition."""
        b, plain = self.b, self.node(value.runs)
        if set(value.unknown) == {self.zero}:
            return plain
        return b.and_(plain, b.not_(b.concat(*value.unknown)))

    def choose(self, tests: Sequence[int], bits: Sequence[int]) -> int:
        """Make a select of single bits. The last is the default."""
        if len(tests) == 1 and set(bits) == {self.zero, self.one}:
            return tests[0] if bits[0] == self.one else self.b.not_(tests[0])
        return self.b.select(zip(tests, bits, strict=False), bits[-1])

    # Operators

    def make(self, op: Op, width: int, operands: list[list[Run]], *, is_branch: bool) -> list[Run]:
        """Make an operator, with the logic that says when its bits are x or z in a simulator.

        `is_branch` says that a select is an `if` or a `case`, not a `?:`.
        """
        if not any(map(self.is_packed, operands)):
            return self._with_x(op, width, operands)
        b, sides = self.b, [self.unpack(runs) for runs in operands]
        if op is Op.TWO_STATE:
            return b.runs(b.two_state(self.known_ones(sides[0])))
        if op is Op.SELECT:
            return self.pack(self._select(width, sides, is_branch=is_branch))
        values = [side.runs for side in sides]
        keeps_x = op in GATES or op in SHIFTS or op in (Op.INDEX, Op.EQ)
        if not keeps_x and not any(map(self._is_all_x, values)):
            # A simulator makes a whole sum x, but in hardware the driven bits still count.
            values = [b.runs(self.node(runs)) for runs in values]
        runs = self._with_x(op, width, values)
        if op is Op.INDEX or op in SHIFTS:
            return self.pack(self._shift_or_index(op, runs, sides))
        if op in GATES:
            unknown = self.unknown_after_gate(op, sides)
        else:
            is_unknown = b.or_(*dict.fromkeys(bit for side in sides for bit in side.unknown))
            if op is Op.EQ and is_unknown != self.zero:
                is_unknown = b.and_(is_unknown, self._may_be_equal(*sides))
            unknown = [is_unknown] * width
        return self.pack(FourState(runs, unknown, [self.zero] * width))

    def _select(self, width: int, sides: list[FourState], *, is_branch: bool) -> FourState:
        """Make a select, and find when each of its bits is x or z.

        `sides` are test, arm, test, arm, ..., default. An `if` takes an unknown test as false. A
        `?:` then gives x for each bit in which its two arms differ.
        """
        b, conditions, arms = self.b, sides[:-1:2], [*sides[1::2], sides[-1]]
        tests = [self.known_ones(condition) for condition in conditions]
        operands = [side.runs for side in sides]
        operands[:-1:2] = map(b.runs, tests)
        pick = partial(self.choose, tests)
        unknown = _by_column(pick, [arm.unknown for arm in arms])
        floating = _by_column(pick, [arm.floating for arm in arms])
        (is_blended,) = conditions[0].unknown
        if not is_branch and len(tests) == 1 and is_blended != self.zero:
            one, other = arms
            differing = b.xor(self.node(one.runs), self.node(other.runs))
            for k in range(width):
                is_x = b.or_(one.unknown[k], other.unknown[k], b.bit(differing, k))
                is_z = b.and_(one.floating[k], other.floating[k])
                unknown[k] = self.choose([is_blended], [is_x, unknown[k]])
                floating[k] = self.choose([is_blended], [is_z, floating[k]])
        elif not is_branch and len(tests) > 1:  # a function such as `$clog2`, which is x of an x
            is_lost = b.or_(*(condition.unknown[0] for condition in conditions))
            unknown = [b.or_(bit, is_lost) for bit in unknown]
        written = first_written(arm.written for arm in arms)
        return FourState(self._with_x(Op.SELECT, width, operands), unknown, floating, written)

    def _shift_or_index(self, op: Op, runs: list[Run], sides: list[FourState]) -> FourState:
        """Find when the bits `runs` of a shift or an index are x or z.

        The flags of the data move as the data does. If the amount is unknown, every bit is x.
        """
        b = self.b
        control, *data = sides if op is Op.INDEX else sides[::-1]
        by, width = self.node(control.runs), sum(run.width for run in runs)

        def move(flags: list[list[int]]) -> list[int]:
            if op is Op.INDEX:
                return _by_column(partial(b.index, by), flags)
            if set(flags[0]) == {self.zero}:
                return [self.zero] * width
            moved = b.make(op, width, [b.concat(*flags[0]), by])
            return [b.bit(moved, k) for k in range(width)]

        is_lost = b.or_(*dict.fromkeys(control.unknown))
        unknown = [b.or_(bit, is_lost) for bit in move([each.unknown for each in data])]
        floating = [b.and_(bit, b.not_(is_lost)) for bit in move([each.floating for each in data])]
        return FourState(runs, unknown, floating, first_written(each.written for each in data))

    def unknown_after_gate(self, op: Op, sides: Sequence[FourState]) -> list[int]:
        """Say when each bit of a gate is x: some operand is, and no other decides the result."""
        b, unknown = self.b, []
        values = [self.node(side.runs) for side in sides]
        for k, flags in enumerate(zip(*(side.unknown for side in sides), strict=True)):
            is_unknown = b.or_(*flags)
            if op is not Op.XOR and is_unknown != self.zero:
                for value, flag in zip(values, flags, strict=True):
                    is_neutral = b.bit(value if op is Op.AND else b.not_(value), k)
                    if flag != is_unknown:
                        is_unknown = b.and_(is_unknown, b.or_(is_neutral, flag))
            unknown.append(is_unknown)
        return unknown

    def _may_be_equal(self, left: FourState, right: FourState) -> int:
        """Make the bit that says that two values agree wherever both are known."""
        b = self.b
        flags = list(map(b.or_, left.unknown, right.unknown))
        compared = [k for k, flag in enumerate(flags) if flag != self.one]
        if not compared:
            return self.one
        known = b.not_(b.concat(*(flags[k] for k in compared)))
        sides = []
        for side in (self.node(left.runs), self.node(right.runs)):
            sides.append(b.and_(b.concat(*(b.bit(side, k) for k in compared)), known))
        return b.eq(*sides)

    def _with_x(self, op: Op, width: int, operands: list[list[Run]]) -> list[Run]:
        """Make an operator on operands of which some bits may be the node `x`.

        A select drops the arms that are all x, gates and shifted values take an x bit as 0, and
        arithmetic on one is all x.
        """
        b, values = self.b, [self.node(runs) for runs in operands]
        if not self.has_x(chain.from_iterable(operands)) or op is Op.TWO_STATE:
            return b.runs(b.make(op, width, values))
        all_x, has_x = self.all_x(width), [self.has_x(runs) for runs in operands]
        is_x = [self._is_all_x(runs) for runs in operands]
        if op is Op.SELECT:
            tests = [*values[:-1:2], b.const(1, 1)]
            positions = [*range(1, len(values), 2), len(values) - 1]
            reachable = []
            for test, position in zip(tests, positions, strict=True):
                if b.constant(test) != 0:
                    reachable.append((test, position))
                if b.constant(test) == 1:
                    break
            arms = [(test, position) for test, position in reachable if not is_x[position]]
            if len(arms) <= 1:
                return operands[arms[0][1]] if arms else all_x
            return b.runs(b.select([(t, values[at]) for t, at in arms[:-1]], values[arms[-1][1]]))
        if op is Op.INDEX:
            if (index := b.constant(values[0])) is not None and not has_x[0]:
                return operands[min(1 + index, len(operands) - 1)]
            selector, *cases = values
            while cases and is_x[len(cases)]:  # the last case
                cases.pop()
            return b.runs(b.index(selector, cases)) if cases and not has_x[0] else all_x
        if op in GATES or (op in SHIFTS and not has_x[1]):
            return all_x if all(is_x) else b.runs(b.make(op, width, values))
        if op is Op.EQ and not any(is_x):
            return [Run(CONSTANT, 0, 1)]  # it is 0 or x, and never 1
        return all_x

    # Tests that see x and z

    def with_written_x(self, runs: list[Run]) -> FourState:
        """Unpack a value, and count as unknown the x bits that the source wrote too."""
        value = self.unpack(runs)
        is_x = [run.base == self.x for run in value.runs for _ in range(run.width)]
        unknown = [self.one if x else flag for x, flag in zip(is_x, value.unknown, strict=True)]
        return value._replace(unknown=unknown)

    def identical(self, left: list[Run], right: list[Run]) -> int:
        """Make `left === right` so that it also holds if the netlist simulates both as x.

        It tests that the sides have their ones in the same places, and their zeros too. In hardware
        those two tests are the same.
        """
        b, sides = self.b, (self.node(left), self.node(right))
        ones = b.eq(*(b.two_state(side) for side in sides))
        zeros = b.eq(*(b.two_state(b.not_(side)) for side in sides))
        return b.and_(ones, zeros)

    def compare(
        self, left: list[Run], right: list[Run], wildcards: tuple[str, str]
    ) -> tuple[int, int]:
        """Compare two values digit by digit. `wildcards` has each side's: "", "z" or "xz".

        Gives whether they are equal where both are 0 or 1, and whether they differ elsewhere.
        """
        b, ours, theirs = self.b, self.with_written_x(left), self.with_written_x(right)
        wild = [
            side.unknown if "x" in digits else side.floating
            for side, digits in zip((ours, theirs), wildcards, strict=True)
            if digits
        ]
        differences = []
        for k in range(len(ours.unknown)):
            differs = b.or_(
                b.xor(ours.unknown[k], theirs.unknown[k]),
                b.xor(ours.floating[k], theirs.floating[k]),
            )
            differences.append(b.and_(differs, *(b.not_(flags[k]) for flags in wild)))
        return self._may_be_equal(ours, theirs), b.or_(*dict.fromkeys(differences))


def first_written(candidates: Iterable[WrittenZ | None]) -> WrittenZ | None:
    """Pick the z to report. One that has reached no net is lost in more places, so it is first."""
    return min(filter(None, candidates), key=lambda each: each.is_on_net, default=None)


def _by_column(make: Callable[[tuple[int, ...]], int], rows: Iterable[list[int]]) -> list[int]:
    """Apply `make` to the k-th nodes of all rows, for each k. Most columns of a word are equal."""
    return list(map(cache(make), zip(*rows, strict=True)))
