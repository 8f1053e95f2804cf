"""The pass that recognizes barrel shifters which were written as stages of multiplexers."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import Op
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep

_MIN_STAGES = 3
_OWN_SIGN, _WRAPPED = "sign", "wrapped"  # besides one bit, these can fill what a shift frees


class _Stage(NamedTuple):
    """A select between a value and that value moved by 2 to the `power`."""

    value: int
    test: int  # it moves if this is 1
    power: int
    is_left: bool
    fill: Hashable


class RecognizeShifts(Pass):
    """Makes one shift of a chain of multiplexers, which can then fold with other shifts.

    Before:  x1 = n[0] ? x << 1 : x;  x2 = n[1] ? x1 << 2 : x1;  y = n[2] ? x2 << 4 : x2
    After:   y = x << n
    """

    name = "recognize-shifts"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Replace the chains, unless a quick count shows too few selects that look like stages."""
        nodes = log.entity.graph.nodes
        selects = {
            at for at, node in enumerate(nodes) if node.op is Op.SELECT and len(node.args) == 3
        }
        staged = (at for at in selects if any(nodes[x].op is Op.CONCAT for x in nodes[at].choices))
        if sum(not selects.isdisjoint(nodes[at].choices) for at in staged) < _MIN_STAGES - 1:
            return log
        sweep = Sweep(log, context)
        return sweep.run(partial(_as_shift, sweep), "it is a stage of a shifter, which became one")


def _as_shift(sweep: Sweep, last: int) -> int | None:
    """Replace a chain of shifter stages by one shift, if the select `last` ends the chain."""
    b, old = sweep.b, sweep.old[last]
    reader = sweep.graph.readers[old][0]
    for stage in _stages(b, last):
        chain = _chain(sweep, stage)
        powers = {each.power for each in chain}
        later = _stages(b, reader) if reader != SINK and sweep.is_read_once(last) else ()
        goes_on = any(
            s.value == old
            and (s.is_left, s.fill) == (stage.is_left, stage.fill)
            and s.power not in powers
            for s in later
        )
        if len(chain) >= _MIN_STAGES and not goes_on:
            for each in chain[:-1]:
                b.look(each.value)
            return _shift(b, chain)
    return None


def _chain(sweep: Sweep, last: _Stage) -> list[_Stage]:
    """Collect a stage and the like stages that feed it, each of another distance, last first."""
    chain = [last]
    while sweep.is_read_once(chain[-1].value):
        powers = {stage.power for stage in chain}
        alike = (s for s in _stages(sweep.b, chain[-1].value) if s.power not in powers)
        earlier = next((s for s in alike if (s.is_left, s.fill) == (last.is_left, last.fill)), None)
        if earlier is None:
            break
        chain.append(earlier)
    return chain


def _stages(b: Builder, at: int) -> Iterator[_Stage]:
    """List the ways to read a node as a shifter stage: `test ? value << 2**power : value`."""
    op, width, args, _, _ = b.nodes[at]
    if op is not Op.SELECT or len(args) != 3:
        return
    for test, moved, value in (args, (b.not_(args[0]), args[2], args[1])):
        if b.nodes[moved].op is not Op.CONCAT:
            continue
        for power in range((width - 1).bit_length()):
            distance, rest = 1 << power, width - (1 << power)
            for is_left in (False, True):
                # The low bit of: what `moved` keeps, what it fills in, and what `value` loses.
                kept, freed, lost = (distance, 0, rest) if is_left else (0, rest, 0)
                if b.slice(moved, kept, rest) != b.slice(value, distance - kept, rest):
                    continue
                filled, bit = b.slice(moved, freed, distance), b.bit(moved, freed)
                if filled == b.slice(value, lost, distance):
                    yield _Stage(value, test, power, is_left, _WRAPPED)
                if filled == b.repeat(bit, distance):
                    if not is_left and bit == b.bit(value, -1):
                        yield _Stage(value, test, power, is_left, _OWN_SIGN)
                    yield _Stage(value, test, power, is_left, bit)


def _shift(b: Builder, chain: list[_Stage]) -> int:
    """Build one shift that does what the stages do. An x in a test counts as 0, as in `if`."""
    value, _, _, is_left, fill = chain[-1]
    tests, width = {stage.power: stage.test for stage in chain}, b.width(value)
    amount = b.concat(*(tests.get(power, b.const(0, 1)) for power in range(max(tests) + 1)))
    amount = b.two_state(amount)
    if fill == b.const(0, 1):
        return b.shift(Op.SHL if is_left else Op.SHR, value, amount)
    value = b.reverse(value) if is_left else value
    if fill == _WRAPPED:
        copies = 3 if (1 << b.width(amount)) > width else 2  # a rotate is a shift of copies
        turns = b.concat(*[value] * copies)
        shifted = b.make(Op.SHR, width, (turns, amount))
    else:
        extended = b.concat(value, fill) if isinstance(fill, int) else value
        shifted = b.slice(b.shift(Op.SRA, extended, amount), 0, width)
    return b.reverse(shifted) if is_left else shifted
