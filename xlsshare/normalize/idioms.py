"""Operators that were spelled with several others: masks, rotates, and sums with a carry."""

from collections.abc import Sequence
from itertools import chain, permutations

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.wiring import CONSTANT, Run, bases_of, follow, known_bits

_AMOUNT_BITS = 10


def recognized(
    b: Builder, conditions: Conditions, at: int, readers: Sequence[Sequence[int]]
) -> int | None:
    node = b.nodes[at]
    if node.op in (Op.ADD, Op.SUB) and len(node.args) == 2:
        return _with_carry(b, node, readers)
    offer = _masked(b, node) if node.op in (Op.AND, Op.OR) else None
    if offer is None and node.op in (Op.OR, Op.XOR):
        offer = _rotated(b, node)
    return _one_hot(b, conditions, node) if offer is None and node.op is Op.OR else offer


def _masked(b: Builder, node: Node) -> int | None:
    """`{32{s}} & x` is `s ? x : 0`."""
    masks = [arg for arg in node.args if b.nodes[arg].op is Op.REPEAT]
    rest = [arg for arg in node.args if arg not in masks]
    if not masks or all(b.constant(arg) is not None for arg in rest):
        return None
    test = b.make(node.op, 1, [b.bit(arg, 0) for arg in masks])
    value, ones = b.make(node.op, node.width, rest), b.const(-1, node.width)
    return b.mux(test, value, b.not_(ones)) if node.op is Op.AND else b.mux(test, ones, value)


def _one_hot(b: Builder, conditions: Conditions, node: Node) -> int | None:
    """Masked values that are ORed together, no two of them at once, are one select."""
    arms, rest = list[tuple[int, int]](), []
    for arg in node.args:
        run, *others = b.runs(arg)
        inner = b.nodes[run.base] if run.base != CONSTANT and not others else None
        if inner and inner.op is Op.SELECT and b.constant(inner.args[-1]) == 0 and not run.inverted:
            b.look(run.base)
            values = (b.wire(follow(run, b.runs(value))) for value in inner.args[1::2])
            arms += zip(inner.args[:-1:2], values, strict=True)
        else:
            rest.append(arg)
    if len(node.args) - len(rest) < 2 or not conditions.are_exclusive([test for test, _ in arms]):
        return None
    return b.or_(b.select(arms, b.const(0, node.width)), *rest)


def _rotated(b: Builder, node: Node) -> int | None:
    """`hi << n | lo >> m`, where n + m is the width, is a window on `{hi, lo}`."""
    shifted = {}
    for arg in node.args:
        run, *others = b.runs(arg)
        if not others and run.base != CONSTANT and run.step == 1 and not run.inverted:
            shifted[b.nodes[run.base].op] = arg, run
    if Op.SHL not in shifted or Op.SHR not in shifted:
        return None
    (left, left_run), (right, run) = shifted[Op.SHL], shifted[Op.SHR]
    (high, n), (low, m) = b.look(left_run.base).args, b.look(run.base).args
    width = b.width(low)
    is_rotate = b.width(high) <= width and high == b.slice(low, 0, b.width(high))
    amounts = _amounts(b, n, m) or {pair[::-1] for pair in _amounts(b, m, n)}
    allowed = {(k, width - k) for k in range(width + 1)} if amounts else set()
    allowed |= {(0, 0)} if is_rotate and node.op is Op.OR else set()
    if not amounts or not amounts <= allowed or left_run.start != run.start:
        return None
    wraps = is_rotate and width.bit_count() == 1  # a turn by the whole width is then none
    m = b.resize(m, min(b.width(m), width.bit_length() - wraps))
    window = b.make(Op.SHR, run.last + 1, (b.concat(low, low if is_rotate else high), m))
    rest = (arg for arg in node.args if arg not in (left, right))
    return b.make(node.op, node.width, [b.slice(window, run.start, run.width), *rest])


def _amounts(b: Builder, given: int, derived: int) -> set[tuple[int, int]]:
    """Every pair of values, if `derived` is a constant less `given`, cut or extended."""
    size, runs = b.significant(given), b.runs(derived)
    bases = bases_of(b.nodes, derived)
    if size > _AMOUNT_BITS or len(bases) != 1:
        return set()
    op, width, args, _, _ = b.look(bases[0])
    subject, total = b.resize(given, width), None
    if op is Op.SUB and args[1] == subject:
        total = b.constant(args[0])
    elif op is Op.ADD and len(args) == 2 and b.not_(subject) in args:
        total = b.constant(args[1 - args.index(b.not_(subject))])
        total = None if total is None else total - 1

    def wired(difference: int) -> int:
        base = [Run(CONSTANT, difference & mask(width), width)]
        parts = ([run] if run.base == CONSTANT else follow(run, base) for run in runs)
        return known_bits(chain.from_iterable(parts))[1]

    return set() if total is None else {(k, wired(total - k)) for k in range(1 << size)}


def _with_carry(b: Builder, node: Node, readers: Sequence[Sequence[int]]) -> int | None:
    """`a + b + c` and `a - b - c`, with one bit in c, are one adder; so is `a + -b`."""
    for inner, other in permutations(node.args) if node.op is Op.ADD else [node.args]:
        op, _, args, _, _ = b.nodes[inner]
        if op not in (Op.ADD, Op.SUB) or len(args) > 2:
            continue
        if node.op is Op.ADD and op is Op.SUB and b.constant(args[0]) == 0:
            return b.sub(other, b.look(inner).args[1])
        # A sum that was rebuilt in this pass waits for the next, which knows its readers.
        if inner >= len(readers) or len(readers[inner]) > 1:
            continue
        terms = [(args[0], False), (args[1], op is Op.SUB), (other, node.op is Op.SUB)]
        for (x, x_minus), (y, y_minus), (bit, minus) in permutations(terms):
            is_bit = b.significant(bit) == 1 and b.constant(bit) is None
            if is_bit and not x_minus and y_minus == minus and node.width > 1:
                b.look(inner)
                rest = (y, b.bit(bit, 0))
                return b.add(x, *(map(b.not_, rest) if minus else rest))
    return None
