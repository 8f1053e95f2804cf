"""Narrows each operator to its true width: no bits that nothing reads, and no mere extension."""

from itertools import pairwise
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.demand import BITWISE, CARRYING
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import (
    CHOICES,
    COMPARISONS,
    DIVISIONS,
    GATES,
    PRODUCTS,
    SHIFTS,
    SUMS,
    Op,
    Shape,
    mask,
)
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import columns, low_zeros

_MAY_BE_AN_EXTENSION = frozenset({Op.CONST, Op.CONCAT, Op.REPEAT})
_MAX_GATE_PIECES = 64  # more pieces would slow every later pass, and synthesis finds them anyway


def without_unread_bits(b: Builder, at: int, demand: int) -> int | None:
    """Compute only the bits that are set in `demand`: `(a + b)[7:0]` needs an 8-bit adder.

    A rewrite must give an equal value, so the offer is `{old[31:8], new}`. But nothing reads the
    upper bits, so the old operator is dead and goes when the graph is finished.
    """
    op, width, args, _, _ = b.nodes[at]
    if demand == mask(width):
        return None
    high = demand.bit_length()
    low = _lowest_set_bit(demand) if op in BITWISE else 0
    can_narrow = op in BITWISE or op in CARRYING or op is Op.SHR
    if not demand or high - low == width or not can_narrow:
        return None
    operands = []
    for position, arg in enumerate(args):
        if _is_needed_whole(b.nodes[at], position):
            operands.append(arg)
        else:
            operands.append(b.slice(arg, low, min(high, b.width(arg)) - low))
    narrow = b.make(op, high - low, operands)
    return b.concat(b.slice(at, 0, low), narrow, b.slice(at, high, width - high))


def without_zero_results(b: Builder, at: int, demand: int) -> int | None:
    """Give zeros for the top bits of a quotient and a remainder by a constant, if they are read."""
    dividend, divisor = b.nodes[at].args
    if not (number := b.constant(divisor)):
        return None
    half = b.width(dividend)
    quotient = (mask(b.significant(dividend)) // number).bit_length()
    remainder = (number - 1).bit_length()
    if not demand & ~(mask(remainder) << half | mask(quotient)):
        return None
    parts = b.slice(at, 0, quotient), b.slice(at, half, remainder)
    return b.concat(*(b.resize(part, half) for part in parts))


def _lowest_set_bit(number: int) -> int:
    return (number & -number).bit_length() - 1


def _is_needed_whole(node: Node, position: int) -> bool:
    """Say whether every bit of an operand can reach every bit of the result."""
    if node.op in CHOICES:
        return node.is_test(position)
    return node.op is Op.SHR or (node.op is Op.SHL and position == 1)


def without_extension(b: Builder, at: int, model: CostModel) -> int | None:
    """Extend the result in place of the operands: `zext(a) + zext(b)` is `zext(a + b)`."""
    node = b.nodes[at]
    is_candidate = not _MAY_BE_AN_EXTENSION.isdisjoint([b.nodes[arg].op for arg in node.args])
    if node.op in PRODUCTS:  # it extends and cuts its factors by itself
        widths = [b.width(arg) for arg in node.args]
        is_candidate |= node.op is Op.SMUL or not max(widths) <= node.width <= sum(widths)
        return _narrow_product(b, node, model) if is_candidate else None
    if is_candidate:
        for ops, narrow in _BY_OPS:
            if node.op in ops:
                return narrow(b, node)
    return None


class _Extension(NamedTuple):
    """Values that are all extended from their low `size` bits."""

    size: int
    signed: bool


def _common_size(b: Builder, values: tuple[int, ...], *, signed: bool) -> int:
    return max(b.significant(value, signed=signed) for value in values)


def _narrowest(b: Builder, values: tuple[int, ...]) -> _Extension:
    """Find the fewest bits from which all these values are extended. Unsigned wins a tie."""
    for value in values:
        if b.nodes[value].op not in _MAY_BE_AN_EXTENSION:
            return _Extension(b.width(value), signed=False)
    return min(_Extension(_common_size(b, values, signed=s), s) for s in (False, True))


class _Piece(NamedTuple):
    """Adjacent bits of a gate that one smaller gate can compute."""

    low: int
    high: int
    constants: list[int | None]  # for each operand, the bit that it has throughout
    is_repeated: bool  # every operand repeats one bit, so a one-bit gate will do


def _narrow_gate(b: Builder, node: Node) -> int | None:
    """Cut a gate where its operands turn constant: `x & 8'h0f` is `{4'b0, x[3:0]}`."""
    pieces = _gate_pieces(b, node)
    if pieces is None:
        return None
    parts = []
    for low, high, _, is_repeated in pieces:
        width = 1 if is_repeated else high - low
        gate = b.make(node.op, width, [b.slice(arg, low, width) for arg in node.args])
        parts.append(gate if width > 1 else b.repeat(gate, high - low))
    return b.concat(*parts)


def _gate_pieces(b: Builder, node: Node) -> list[_Piece] | None:
    """Cut a gate's bits wherever an operand turns constant. None if there are too many pieces."""
    pieces: list[_Piece] = []
    for low, width, column in columns([b.runs(arg) for arg in node.args]):
        runs = [run for run in column if run]
        edges = {0, width}
        for constant in (run.start for run in runs if run.base == CONSTANT):
            changes = (constant ^ constant >> 1) & mask(width - 1)
            if changes.bit_count() > _MAX_GATE_PIECES:
                return None
            while changes:
                edges.add(_lowest_set_bit(changes) + 1)
                changes &= changes - 1
        is_repeated = width > 1 and all(run.step == 0 or run.base == CONSTANT for run in runs)
        for start, end in pairwise(sorted(edges)):
            constants = [run.start >> start & 1 if run.base == CONSTANT else None for run in runs]
            may_join = pieces and not is_repeated and not pieces[-1].is_repeated
            if may_join and pieces[-1].constants == constants:
                pieces[-1] = pieces[-1]._replace(high=low + end)
            else:
                pieces.append(_Piece(low + start, low + end, constants, is_repeated))
        if len(pieces) > _MAX_GATE_PIECES:
            return None
    return pieces


def without_low_zeros(b: Builder, node: Node) -> int | None:
    """Pass one operand of a sum through, below the other's lowest 1: `x + {y, 00}`."""
    op, width, (x, y, *carry), _, _ = node
    x_zeros = low_zeros(b.runs(x)) if op is Op.ADD else 0
    if carry or not (low := max(x_zeros, low_zeros(b.runs(y)))):
        return None
    upper = [b.slice(arg, low, width - low) for arg in (x, y)]
    passed_through = y if x_zeros == low else x
    return b.concat(b.slice(passed_through, 0, low), b.make(op, width - low, upper))


def is_in_a_tree(b: Builder, node: Node) -> bool:
    """Say whether a sum reads another. Synthesis makes one fast tree of them, unless one is cut."""
    firsts = (b.runs(arg)[0] for arg in node.args[:2])
    return any(r.is_plain and not r.start and b.nodes[r.base].op in SUMS for r in firsts)


def _narrow_sum(b: Builder, node: Node) -> int | None:
    """Narrow an adder, since a sum is one bit wider than its operands."""
    op, width, (x, y, *carry), _, _ = node
    if width == 1:
        return b.xor(*node.args)
    operands = _narrowest(b, (x, y))  # zext(a) + zext(b) needs one bit more than a and b have
    size = operands.size + 1
    if size >= width:
        return None
    total = b.make(op, size, [b.slice(x, 0, size), b.slice(y, 0, size), *carry])
    return b.resize(total, width, signed=operands.signed or op is Op.SUB)


def _narrow_comparison(b: Builder, node: Node) -> int | None:
    """Compare only the significant bits. `x < 0` is just the sign of `x`."""
    op, (x, y), width = node.op, node.args, b.width(node.args[0])
    if op is Op.SLT and b.constant(y) == 0:
        return b.bit(x, -1)
    if op is Op.SLT and b.constant(x) == mask(width):
        return b.not_(b.bit(y, -1))
    size, signed = _narrowest(b, node.args)
    if size >= width:
        return None
    if op is Op.SLT and not signed:
        op = Op.ULT
    return b.make(op, 1, [b.slice(x, 0, size), b.slice(y, 0, size)])


def _narrow_product(b: Builder, node: Node, model: CostModel) -> int | None:
    """Take low zeros and extension off both factors, under the sign that leaves them smallest."""
    width, was_signed = node.width, node.op is Op.SMUL
    reach = min(width, sum(map(b.width, node.args)) + 1)  # beyond the factors, all is extension
    factors = [b.resize(arg, reach, signed=was_signed) for arg in node.args]
    zeros = [low_zeros(b.runs(factor)) for factor in factors]
    shift = sum(zeros)
    if shift >= reach:
        return b.const(0, width)
    size = reach - shift
    factors = [b.slice(factor, low, size) for factor, low in zip(factors, zeros, strict=True)]
    forms = []
    for signed in (False, True):
        x_size, y_size = (b.significant(factor, signed=signed) for factor in factors)
        # The sign may change only if the product is cut to the factors' width anyway, or if both
        # factors have a bit to spare.
        if reach == width or signed == was_signed or max(x_size, y_size) < size:
            forms.append((x_size * y_size, signed, x_size, y_size))
    if model.family:  # a block may have room for a signed factor, and not for an unsigned one
        blocks = {signed: _blocks(model, signed, width - shift, x, y) for _, signed, x, y in forms}
        forms = [form for form in forms if blocks[form[1]] <= blocks[was_signed]]
    _, signed, x_size, y_size = min(forms)
    short = [b.slice(factors[0], 0, x_size), b.slice(factors[1], 0, y_size)]
    constants = [b.constant(factor) for factor in factors]
    if 1 in constants:
        product, signed = factors[1 - constants.index(1)], was_signed
    else:
        product_width = min(width - shift, x_size + y_size)
        product = b.make(Op.SMUL if signed else Op.UMUL, product_width, short)
    return b.resize(b.concat(b.const(0, shift), product), width, signed=signed)


def _blocks(model: CostModel, signed: bool, width: int, *factors: int) -> int:
    """Count the multiplier blocks of a product, from its width and those of its factors."""
    shape = Shape(Op.SMUL if signed else Op.UMUL, min(width, sum(factors)), factors)
    return model.of_unit(shape).dsps


def _narrow_division(b: Builder, node: Node) -> int | None:
    """Divide only the significant bits, or slice if an unsigned divisor is a power of two.

    Division by zero must still give the extreme value of the wide quotient, not of the narrow one.
    """
    (x, y), width = node.args, node.width // 2
    divisor, is_by_zero = b.constant(y), b.equals(y, 0)
    if node.op is Op.UDIVMOD and divisor and divisor.bit_count() == 1:
        shift = divisor.bit_length() - 1
        quotient, remainder = b.slice(x, shift, width - shift), b.slice(x, 0, shift)
        return b.concat(b.resize(quotient, width), b.resize(remainder, width))
    if (size := _common_size(b, node.args, signed=False)) < width:
        quotient, remainder = b.divide(b.slice(x, 0, size), b.slice(y, 0, size))
        sign_bits = 1 if node.op is Op.SDIVMOD else 0
        top = b.repeat(is_by_zero, width - size - sign_bits)
        return b.concat(b.resize(b.concat(quotient, top), width), b.resize(remainder, width))
    size = _common_size(b, node.args, signed=True) + 1  # the most negative number over -1 needs it
    if node.op is Op.SDIVMOD and size < width:
        short = b.divide(b.slice(x, 0, size), b.slice(y, 0, size), signed=True)
        quotient, remainder = (b.resize(part, width, signed=True) for part in short)
        limit = b.concat(b.repeat(b.not_(b.bit(x, -1)), width - 1), b.bit(x, -1))
        return b.concat(b.mux(is_by_zero, limit, quotient), remainder)
    return None


def _narrow_shift(b: Builder, node: Node) -> int | None:
    """Shift only the bits that the largest amount can bring into the result."""
    op, width, (value, amount), _, _ = node
    amount = b.slice(amount, 0, b.significant(amount))
    farthest, size = mask(min(b.width(amount), 32)), b.width(value)
    if op is Op.SHL:
        size = min(width, b.significant(value) + farthest)
        return b.resize(b.shift(op, b.slice(value, 0, size), amount), width)
    unsigned, signed = b.significant(value), b.significant(value, signed=True)
    reach = width + farthest
    if unsigned < size or (op is Op.SHR and signed + 1 >= min(size, reach)):
        size = min(unsigned, reach)
        return b.resize(b.make(Op.SHR, min(width, size), (b.slice(value, 0, size), amount)), width)
    if op is Op.SRA or (reach <= size and signed <= width + 1):
        return b.resize(b.shift(Op.SRA, b.slice(value, 0, signed), amount), width, signed=True)
    return b.make(op, width, (value, amount))


def _narrow_choice(b: Builder, node: Node) -> int | None:
    """Select among narrow values and extend the result, if all arms are extended alike."""
    if any(b.nodes[value].op not in _MAY_BE_AN_EXTENSION for value in node.choices):
        return None
    # One full-width arm of each kind is enough, and a table soon has those.
    if all(
        any(b.significant(v, signed=s) == node.width for v in node.choices) for s in (False, True)
    ):
        return None
    size, signed = _narrowest(b, node.choices)
    if size == node.width:
        return None
    args = [
        arg if _is_needed_whole(node, position) else b.slice(arg, 0, size)
        for position, arg in enumerate(node.args)
    ]
    return b.resize(b.make(node.op, size, args), node.width, signed=signed)


_BY_OPS = (
    (GATES, _narrow_gate),
    (SUMS, _narrow_sum),
    (COMPARISONS, _narrow_comparison),
    (DIVISIONS, _narrow_division),
    (SHIFTS, _narrow_shift),
    (CHOICES, _narrow_choice),
)
