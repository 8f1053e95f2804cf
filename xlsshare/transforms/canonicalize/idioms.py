"""Recognizes operators that were spelled with several others: masks, rotates and carries."""

from collections.abc import Sequence
from itertools import chain, permutations

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import SUMS, Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, follow, known_bits

_MAX_AMOUNT_BITS = 10  # every value of a rotate's amount is tried


def mask_to_select(b: Builder, at: int) -> int | None:
    """Turn `{32{s}} & x` into `s ? x : 0`, and `{32{s}} | x` into `s ? '1 : x`."""
    node = b.nodes[at]
    masks = [arg for arg in node.args if b.nodes[arg].op is Op.REPEAT]
    rest = [arg for arg in node.args if arg not in masks]
    if not masks or all(b.constant(arg) is not None for arg in rest):
        return None
    test = b.make(node.op, 1, [b.bit(arg, 0) for arg in masks])
    value, ones = b.make(node.op, node.width, rest), b.const(-1, node.width)
    if node.op is Op.AND:
        return b.mux(test, value, b.not_(ones))
    return b.mux(test, ones, value)


def one_hot_to_select(b: Builder, at: int, conditions: Conditions) -> int | None:
    """Turn `(s ? x : 0) | (t ? y : 0)` into one select, if `s` and `t` never hold at once."""
    node, arms, rest = b.nodes[at], list[tuple[int, int]](), []
    for arg in node.args:
        run, *others = b.runs(arg)
        inner = b.nodes[run.base] if run.base != CONSTANT and not others else None
        if inner and inner.op is Op.SELECT and b.constant(inner.args[-1]) == 0 and not run.inverted:
            b.look(run.base)
            values = (b.wire(follow(run, b.runs(value))) for value in inner.choices[:-1])
            arms += zip(inner.tests, values, strict=True)
        else:
            rest.append(arg)
    selects = len(node.args) - len(rest)
    if selects < 2 or not conditions.are_exclusive([test for test, _ in arms]):
        return None
    return b.or_(b.select(arms, b.const(0, node.width)), *rest)


def shifts_to_rotate(b: Builder, at: int) -> int | None:
    """Turn `high << n | low >> m` into `{high, low} >> m`, if n + m is always the width."""
    node, by_op = b.nodes[at], {}
    for arg in node.args:
        run, *others = b.runs(arg)
        if not others and run.base != CONSTANT and run.step == 1 and not run.inverted:
            by_op[b.nodes[run.base].op] = arg, run
    if Op.SHL not in by_op or Op.SHR not in by_op:
        return None
    (left, left_run), (right, right_run) = by_op[Op.SHL], by_op[Op.SHR]
    high, left_amount = b.look(left_run.base).args
    low, right_amount = b.look(right_run.base).args
    width = b.width(low)
    is_rotate = b.width(high) <= width and high == b.slice(low, 0, b.width(high))

    pairs = _amount_pairs(b, left_amount, right_amount)
    pairs = pairs or {(n, m) for m, n in _amount_pairs(b, right_amount, left_amount)}
    if not pairs or left_run.start != right_run.start:
        return None
    allowed = {(n, width - n) for n in range(width + 1)}
    if is_rotate and node.op is Op.OR:
        allowed.add((0, 0))  # x | x is x
    if not pairs <= allowed:
        return None

    wraps = is_rotate and width.bit_count() == 1  # a turn by the whole width is then none
    amount_bits = width.bit_length() - 1 if wraps else width.bit_length()
    amount = b.resize(right_amount, min(b.width(right_amount), amount_bits))
    both = b.concat(low, low if is_rotate else high)
    window = b.make(Op.SHR, right_run.last + 1, (both, amount))
    rest = (arg for arg in node.args if arg not in (left, right))
    return b.make(node.op, node.width, [b.slice(window, right_run.start, right_run.width), *rest])


def _amount_pairs(b: Builder, given: int, derived: int) -> set[tuple[int, int]]:
    """List every pair of values that two shift amounts take, if `derived` is `K - given`.

    Otherwise give none. The difference may be cut or extended on its way, as in `(32 - n) & 31`.
    """
    size, runs = b.significant(given), b.runs(derived)
    bases = bases_of(b.nodes, derived)
    if size > _MAX_AMOUNT_BITS or len(bases) != 1:
        return set()
    op, width, args, _, _ = b.look(bases[0])
    subtrahend, total = b.resize(given, width), None
    if op is Op.SUB and args[1] == subtrahend:
        total = b.constant(args[0])
    elif op is Op.ADD and len(args) == 2 and b.not_(subtrahend) in args:  # K - n is ~n + (K + 1)
        addend = b.constant(args[1 - args.index(b.not_(subtrahend))])
        total = None if addend is None else addend - 1
    if total is None:
        return set()

    pairs = set()
    for amount in range(1 << size):
        difference = [Run(CONSTANT, (total - amount) & mask(width), width)]
        parts = ([run] if run.base == CONSTANT else follow(run, difference) for run in runs)
        _, value = known_bits(chain.from_iterable(parts))
        pairs.add((amount, value))
    return pairs


def add_with_carry(b: Builder, at: int, readers: Sequence[Sequence[int]]) -> int | None:
    """Make one adder of `a + b + c` or `a - b - c`, where c is one bit; and of `a + -b`."""
    node = b.nodes[at]
    if len(node.args) > 2:
        return None
    for inner, other in permutations(node.args) if node.op is Op.ADD else [node.args]:
        op, _, args, _, _ = b.nodes[inner]
        if op not in SUMS or len(args) > 2:
            continue
        if node.op is Op.ADD and op is Op.SUB and b.constant(args[0]) == 0:
            return b.sub(other, b.look(inner).args[1])
        # A sum that was rebuilt in this sweep waits for the next, which knows its readers.
        if inner >= len(readers) or len(readers[inner]) > 1:
            continue
        terms = [(args[0], False), (args[1], op is Op.SUB), (other, node.op is Op.SUB)]
        for (x, x_is_negated), (y, y_is_negated), (bit, is_borrow) in permutations(terms):
            is_bit = b.significant(bit) == 1 and b.constant(bit) is None
            if is_bit and not x_is_negated and y_is_negated == is_borrow and node.width > 1:
                b.look(inner)
                carry = b.bit(bit, 0)
                if is_borrow:  # x - y - c is x + ~y + ~c
                    return b.add(x, b.not_(y), b.not_(carry))
                return b.add(x, y, carry)
    return None
