"""Each operator at its true width: without bits that nothing reads, or that are only extension."""

from itertools import pairwise

from xlsshare.analysis.demand import BITWISE, CARRYING
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import COMPARISONS, DIVISIONS, GATES, PRODUCTS, SHIFTS, Op, mask
from xlsshare.ir.wiring import CONSTANT, columns, low_zeros

_EXTENDING = frozenset({Op.CONST, Op.CONCAT, Op.REPEAT})
_PIECES = 64  # a gate is cut into no more than this


def narrowed(b: Builder, at: int, demand: int) -> int | None:
    """The old node still supplies the bits that nothing reads, so the value is the same."""
    op, width, args, _, _ = b.nodes[at]
    high = demand.bit_length()
    low = (demand & -demand).bit_length() - 1 if op in BITWISE else 0
    if not demand or high - low == width or not (op in BITWISE or op in CARRYING or op is Op.SHR):
        return None

    def cut(place: int, arg: int) -> int:
        is_control = {
            Op.SELECT: place % 2 == 0 and place < len(args) - 1,
            Op.INDEX: place == 0,
            Op.SHL: place == 1,
            Op.SHR: True,
        }.get(op, False)
        return arg if is_control else b.slice(arg, low, min(high, b.width(arg)) - low)

    core = b.make(op, high - low, [cut(*operand) for operand in enumerate(args)])
    return b.concat(b.slice(at, 0, low), core, b.slice(at, high, width - high))


def stripped(b: Builder, at: int) -> int | None:
    node = b.nodes[at]
    widths = list(map(b.width, node.args)) if node.op in PRODUCTS else []
    is_odd = widths and (node.op is Op.SMUL or not max(widths) <= node.width <= sum(widths))
    if is_odd or any(b.nodes[arg].op in _EXTENDING for arg in node.args):
        return next((rule(b, node) for ops, rule in _RULES if node.op in ops), None)
    return None


def _gate(b: Builder, node: Node) -> int | None:
    """Columns with a constant, or with nothing but repeated bits, get gates of their own."""
    pieces: list[tuple[object, int, int]] = []
    for low, width, column in columns([b.runs(arg) for arg in node.args]):
        runs = [run for run in column if run]
        constants = [run.start for run in runs if run.base == CONSTANT]
        edges = {0, width}
        for value in constants:
            changes = (value ^ value >> 1) & mask(width - 1)
            if changes.bit_count() > _PIECES:
                return None
            while changes:
                edges.add((changes & -changes).bit_length())
                changes &= changes - 1
        is_flat = width > 1 and all(run.step == 0 or run.base == CONSTANT for run in runs)
        for start, end in pairwise(sorted(edges)):
            known = [run.start >> start & 1 if run.base == CONSTANT else None for run in runs]
            kind = (low + start,) if is_flat else known
            if pieces and pieces[-1][0] == kind:
                pieces[-1] = kind, pieces[-1][1], low + end
            else:
                pieces.append((kind, low + start, low + end))
        if len(pieces) > _PIECES:
            return None
    parts = []
    for kind_, low, high in pieces:
        span = 1 if isinstance(kind_, tuple) else high - low
        gate = b.make(node.op, span, [b.slice(arg, low, span) for arg in node.args])
        parts.append(gate if span > 1 else b.repeat(gate, high - low))
    return b.concat(*parts)


def _sum(b: Builder, node: Node) -> int | None:
    op, width, (x, y, *carry), _, _ = node
    if not carry:
        zeros = [low_zeros(b.runs(x)) if op is Op.ADD else 0, low_zeros(b.runs(y))]
        if low := max(zeros):
            upper = [b.slice(arg, low, width - low) for arg in (x, y)]
            kept = y if zeros[0] == low else x
            return b.concat(b.slice(kept, 0, low), b.make(op, width - low, upper))
    if width == 1:
        return b.xor(*node.args)
    size, signed = min(
        (max(b.significant(arg, signed=signed) for arg in (x, y)) + 1, signed)
        for signed in (False, True)
    )
    if size >= width:
        return None
    total = b.make(op, size, [b.slice(x, 0, size), b.slice(y, 0, size), *carry])
    return b.resize(total, width, signed=signed or op is Op.SUB)


def _comparison(b: Builder, node: Node) -> int | None:
    op, width = node.op, b.width(node.args[0])
    unsigned, signed = (
        max(b.significant(arg, signed=s) for arg in node.args) for s in (False, True)
    )
    if op is Op.SLT and b.constant(node.args[1]) == 0:
        return b.bit(node.args[0], -1)
    if op is Op.SLT and b.constant(node.args[0]) == mask(width):
        return b.not_(b.bit(node.args[1], -1))
    size = min(unsigned, signed)
    op = Op.ULT if op is Op.SLT and unsigned == size < width else op
    return b.make(op, 1, [b.slice(arg, 0, size) for arg in node.args]) if size < width else None


def _product(b: Builder, node: Node) -> int | None:
    width, was_signed = node.width, node.op is Op.SMUL
    reach = min(width, sum(map(b.width, node.args)) + 1)  # beyond the factors, all is extension
    factors = [b.resize(arg, reach, signed=was_signed) for arg in node.args]
    zeros = [low_zeros(b.runs(factor)) for factor in factors]
    if sum(zeros) >= reach:
        return b.const(0, width)
    size = reach - sum(zeros)
    factors = [b.slice(factor, low, size) for factor, low in zip(factors, zeros, strict=True)]
    forms = []
    for signed in (False, True):
        x, y = (b.significant(factor, signed=signed) for factor in factors)
        # A factor that is cut short is the same under either sign. One that is not, is not.
        if reach == width or signed == was_signed or max(x, y) < size:
            forms.append((x * y, signed, x, y))
    _, signed, x, y = min(forms)
    short = [b.slice(factors[0], 0, x), b.slice(factors[1], 0, y)]
    known = [b.constant(factor) for factor in factors]
    if 1 in known:
        product, signed = factors[1 - known.index(1)], was_signed
    else:
        product = b.make(Op.SMUL if signed else Op.UMUL, min(width - sum(zeros), x + y), short)
    return b.resize(b.concat(b.const(0, sum(zeros)), product), width, signed=signed)


def _division(b: Builder, node: Node) -> int | None:
    (x, y), width = node.args, node.width // 2
    unsigned, signed = (max(b.significant(arg, signed=s) for arg in (x, y)) for s in (False, True))
    divisor, zero = b.constant(y), b.equals(y, 0)
    if node.op is Op.UDIVMOD and divisor and divisor.bit_count() == 1:
        shift = divisor.bit_length() - 1
        parts = b.slice(x, shift, width - shift), b.slice(x, 0, shift)
        return b.concat(*(b.resize(part, width) for part in parts))
    if unsigned < width:
        quotient, rest = b.divide(b.slice(x, 0, unsigned), b.slice(y, 0, unsigned))
        top = b.repeat(zero, width - unsigned - (node.op is Op.SDIVMOD))
        return b.concat(b.resize(b.concat(quotient, top), width), b.resize(rest, width))
    if node.op is Op.SDIVMOD and (size := signed + 1) < width:
        short = b.divide(b.slice(x, 0, size), b.slice(y, 0, size), signed=True)
        quotient, rest = (b.resize(part, width, signed=True) for part in short)
        limit = b.concat(b.repeat(b.not_(b.bit(x, -1)), width - 1), b.bit(x, -1))
        return b.concat(b.mux(zero, limit, quotient), rest)
    return None


def _shift(b: Builder, node: Node) -> int | None:
    op, width, (value, amount), _, _ = node
    amount = b.slice(amount, 0, b.significant(amount))
    farthest, size = mask(min(b.width(amount), 32)), b.width(value)
    if op is Op.SHL:
        size = min(width, b.significant(value) + farthest)
        return b.resize(b.shift(op, b.slice(value, 0, size), amount), width)
    unsigned, signed = b.significant(value), b.significant(value, signed=True)
    if unsigned < size or (op is Op.SHR and signed + 1 >= min(size, width + farthest)):
        size = min(unsigned, width + farthest)
        return b.resize(b.make(Op.SHR, min(width, size), (b.slice(value, 0, size), amount)), width)
    if op is Op.SRA or (width + farthest <= size and signed <= width + 1):
        return b.resize(b.shift(Op.SRA, b.slice(value, 0, signed), amount), width, signed=True)
    return b.make(op, width, (value, amount))


def _choice(b: Builder, node: Node) -> int | None:
    """Extension that every value has moves behind the choice."""
    places = range(1, len(node.args), 2 if node.op is Op.SELECT else 1)
    values = {place: node.args[place] for place in (*places, len(node.args) - 1)}
    size, signed = min(
        (max(b.significant(value, signed=signed) for value in values.values()), signed)
        for signed in (False, True)
    )
    if size == node.width:
        return None
    args = [b.slice(arg, 0, size) if k in values else arg for k, arg in enumerate(node.args)]
    return b.resize(b.make(node.op, size, args), node.width, signed=signed)


_RULES = (
    (GATES, _gate),
    ({Op.ADD, Op.SUB}, _sum),
    (COMPARISONS, _comparison),
    (PRODUCTS, _product),
    (DIVISIONS, _division),
    (SHIFTS, _shift),
    ({Op.SELECT, Op.INDEX}, _choice),
)
