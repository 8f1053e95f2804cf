"""Gives arithmetic the forms in which it can be spread over several phases.

Each form is a chain of like links. The first link keeps its operand of 0, which `Builder` would
simplify away, so that one unit can compute them all.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise
from math import ceil, gcd

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.binding.mappings.dividers import OnDivider
from xlsshare.binding.mappings.multipliers import SignedOnUnsigned
from xlsshare.cost.families import Family
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Pin, fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SUMS, Op, Shape, mask, to_signed
from xlsshare.transforms.arithmetic.terms import (
    Term,
    factors_of,
    is_exact,
    terms_of,
    total_of,
    value_of,
)
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Rule, Sweep

_MIN_DIGIT_BITS = 2
_MAX_UNSIGNED_BITS = 64  # a wider signed product is cut first, or the proof would not finish
_MIN_SHARE_OF_LARGEST = 0.25  # of its area; a smaller product is left whole


def forms(
    log: TransformLog, context: PassContext, phases: int, late: Collection[Pin] = ()
) -> Iterator[TransformLog]:
    """Yield the logic as it is, and then equal versions of it that may suit this many phases.

    In those, long sums become accumulations, divisions become rows of long division, and large
    products become a sum of products with slices (digits) of one factor. On an FPGA, a product is
    cut only if one multiplier block cannot serve them all, and into digits that fill one.
    """
    yield log
    if phases == 1 or context.blocklist.forms:
        return
    seen = [log.entity.graph]
    for is_alike in (False, True):
        accumulated = _accumulated(log, context, phases, late, is_alike=is_alike)
        if accumulated.entity.graph not in seen:
            seen.append(accumulated.entity.graph)
            yield accumulated
    nodes, protected = log.entity.graph.nodes, context.protected_nodes(log.entity)
    divisions = [at for at, n in enumerate(nodes) if n.op in DIVISIONS and at not in protected]
    if divisions and len(divisions) % phases:
        log = _in_rows(log, context)
        yield log
    if family := context.model.family:
        yield from _along_blocks(log, context, family)
    elif large := _large_products(log, context):
        # The digits of all products fill the phases, or else each phase equally.
        for digits in sorted({phases // len(large), phases // gcd(phases, len(large))} - {0, 1}):
            sizes = {at: ceil(_wider_factor(log, at) / digits) for at in large}
            in_digits = _in_digits(log, context, sizes)
            if in_digits is not log:
                yield in_digits


def _after_rule(sweep: Sweep, rule: Rule, remark: str) -> TransformLog:
    """Apply a rule and return the new log. It is not canonicalized, which would undo the form."""
    log, rewrite = sweep.log, sweep.apply(rule)
    if rewrite is None:
        return log
    return log.then(rewrite).rewriting((sweep.graph.origins[k] for k in rewrite.identities), remark)


def _accumulated(
    log: TransformLog, context: PassContext, phases: int, late: Collection[Pin], *, is_alike: bool
) -> TransformLog:
    """Regroup long sums, so that each phase adds as many terms to an accumulator.

    Before:  y = p0 + p1 + p2 + p3
    After:   y = (0 + (p0 + p1)) + (p2 + p3)

    Terms that read a `late` input come last. With `is_alike`, all products get one shape.
    """
    sweep = Sweep(log, context)
    b, graph, protected = sweep.b, sweep.graph, sweep.protected

    def may_open(at: int) -> bool:
        return at < len(graph.nodes) and len(graph.readers[at]) == 1 and at not in protected

    scratch, inner, counts = Builder.resume(graph.nodes), set[int](), dict[int, int]()
    for at in reversed(range(len(graph.nodes))):
        if graph.nodes[at].op in SUMS and at not in inner and at not in protected:
            terms, adders = terms_of(scratch, at, may_open)
            inner.update(adders)
            if len(terms) > 2 or any(scratch.nodes[t.value].op in PRODUCTS for t in terms):
                counts[at] = len(_start_and_addends(scratch, terms)[1])
    group = ceil(sum(counts.values()) / phases)

    def offer(node: int) -> int | None:
        if counts.get(sweep.old[node], 0) <= group:
            return None
        terms, adders = terms_of(b, node, sweep.is_read_once)
        for at in adders:
            b.look(at)
        width, (start, rest) = b.width(node), _start_and_addends(b, terms)
        if is_alike:
            rest = _of_one_shape(sweep, rest, width)
        if last := [term for term in (*start, *rest) if late and _reads_any(b, term.value, late)]:
            start, rest = ([term for term in each if term not in last] for each in (start, rest))
            rest += last
        total = value_of(b, total_of(b, start, width), width) if start else b.const(0, width)
        links = ceil(len(rest) / group)
        for low, high in pairwise(len(rest) * k // links for k in range(links + 1)):
            term = total_of(b, rest[low:high], width)
            op = Op.SUB if term.is_negated else Op.ADD
            total = b.unsimplified(Node(op, width, (total, term.at_width(b, width))))
        return total

    return _after_rule(sweep, offer, "its sum accumulates over several cycles")


def _of_one_shape(sweep: Sweep, terms: list[Term], width: int) -> list[Term]:
    """Widen the products among some terms alike, so that no multiplexer follows their multiplier.

    A constant factor takes over its term's shift and sign, and so becomes a word of a table.
    """
    b, factors = sweep.b, dict[int, tuple[Term, Term]]()
    for number, term in enumerate(terms):
        is_product = b.nodes[term.value].op in PRODUCTS and sweep.is_read_once(term.value)
        if is_product and is_exact(b, term, width):
            x, y = sorted(factors_of(b, term.value), key=lambda f: b.constant(f.value) is not None)
            if (value := b.constant(y.value)) is not None:
                value = to_signed(value, b.width(y.value)) if y.signed else value
                value = (-value if term.is_negated else value) << term.shift
                y = Term(b.const(value, max(value, ~value).bit_length() + (value < 0)), value < 0)
            elif term.shift or term.is_negated:
                continue
            factors[number] = x, y
    if len(factors) < 2:
        return terms
    signed = any(each.signed for pair in factors.values() for each in pair)
    sizes = [
        min(width, max(b.width(each.value) + (signed and not each.signed) for each in side))
        for side in zip(*factors.values(), strict=True)
    ]
    found = list(terms)
    for number, pair in factors.items():
        b.look(terms[number].value)
        operands = tuple(each.at_width(b, size) for each, size in zip(pair, sizes, strict=True))
        product = Node(Op.SMUL if signed else Op.UMUL, min(width, sum(sizes)), operands)
        origin, b.origin = b.origin, b.origins[terms[number].value]
        found[number], b.origin = Term(b.unsimplified(product), signed), origin
    return found


def _reads_any(b: Builder, value: int, pins: Collection[Pin]) -> bool:
    return any(b.nodes[at].pin in pins for at in fan_in(b.nodes, [value]))


def _start_and_addends(b: Builder, terms: list[Term]) -> tuple[list[Term], list[Term]]:
    """Split terms into those that an accumulator starts from, and those that it adds in turn.

    If at least half are products, it adds only those, so that every phase multiplies and adds.
    """
    is_product = [b.nodes[term.value].op in PRODUCTS for term in terms]
    if 2 * sum(is_product) < len(terms):
        return [], terms
    pairs = list(zip(terms, is_product, strict=True))
    return [term for term, flag in pairs if not flag], [term for term, flag in pairs if flag]


def _large_products(log: TransformLog, context: PassContext) -> set[int]:
    """Find the products of two variables that have at least a quarter of the largest's area."""
    nodes, protected = log.entity.graph.nodes, context.protected_nodes(log.entity)
    areas = {
        at: context.model.of_node(nodes, at).area
        for at, node in enumerate(nodes)
        if node.op in PRODUCTS
        and at not in protected
        and all(nodes[arg].op is not Op.CONST for arg in node.args)
    }
    least = _MIN_SHARE_OF_LARGEST * max(areas.values(), default=0)
    return {at for at, area in areas.items() if area >= least}


def _wider_factor(log: TransformLog, product: int) -> int:
    nodes = log.entity.graph.nodes
    return max(nodes[arg].width for arg in nodes[product].args)


def _along_blocks(
    log: TransformLog, context: PassContext, family: Family
) -> Iterator[TransformLog]:
    """Yield forms whose products are cut along the widths of a multiplier block.

    The first forms cut only the products that take several blocks. The last has only unsigned
    products of two digits, so that one block can compute them all, whatever they were.
    """
    if _fit_one_block(log, context):
        return
    cut = log
    for _ in ("one factor", "and the other"):
        several = [at for at, blocks in _on_blocks(cut, context).items() if blocks > 1]
        sizes = {at: _even_digit(cut, at, family) for at in several}
        if (in_digits := _in_digits(cut, context, sizes)) is not cut:
            yield (cut := in_digits)
    alike = log
    for _ in ("one factor", "the other", "and digits that were still signed"):
        alike = _unsigned(alike, context)
        wide = [
            k for k in _on_blocks(alike, context) if _wider_factor(alike, k) > family.digit_bits
        ]
        alike = _in_digits(alike, context, {at: _even_digit(alike, at, family) for at in wide})
    if alike.entity.graph != cut.entity.graph:
        yield alike


def _on_blocks(log: TransformLog, context: PassContext) -> dict[int, int]:
    """Count the multiplier blocks of each product that takes any, and that may be changed."""
    nodes, protected = log.entity.graph.nodes, context.protected_nodes(log.entity)
    products = [at for at, node in enumerate(nodes) if node.op in PRODUCTS and at not in protected]
    return {at: blocks for at in products if (blocks := context.model.of_node(nodes, at).dsps)}


def _fit_one_block(log: TransformLog, context: PassContext) -> bool:
    """Say whether the products on multiplier blocks could all take turns on one, as they are."""
    nodes = log.entity.graph.nodes
    products = [nodes[at] for at in _on_blocks(log, context)]
    if not products:
        return True
    op = Op.SMUL if any(each.op is Op.SMUL for each in products) else Op.UMUL
    sizes = [sorted(nodes[x].width + (each.op is not op) for x in each.args) for each in products]
    ports = tuple(map(max, zip(*sizes, strict=True)))
    return context.model.of_unit(Shape(op, max(each.width for each in products), ports)).dsps <= 1


def _even_digit(log: TransformLog, product: int, family: Family) -> int:
    """Return the size of the fewest digits of a product's wider factor that fit a block."""
    signed = log.entity.graph.nodes[product].op is Op.SMUL  # then each digit has a sign bit too
    bits = _wider_factor(log, product) - signed
    most = family.factor_bits[1] - 1 if signed else family.digit_bits
    return ceil(bits / ceil(bits / most))


def _unsigned(log: TransformLog, context: PassContext) -> TransformLog:
    """Build each signed product on multiplier blocks around an unsigned one."""
    sweep = Sweep(log, context)
    products = {k for k in _on_blocks(log, context) if _wider_factor(log, k) <= _MAX_UNSIGNED_BITS}

    def offer(node: int) -> int | None:
        is_wanted = sweep.old[node] in products and sweep.b.nodes[node].op is Op.SMUL
        return _mapped(sweep.b, node, SignedOnUnsigned()) if is_wanted else None

    return _after_rule(sweep, offer, "it is multiplied as unsigned, to share a multiplier block")


def _in_digits(log: TransformLog, context: PassContext, sizes: Mapping[int, int]) -> TransformLog:
    """Multiply by one digit of the wider factor at a time. `sizes` has its bits, by product.

    Before:  p = a * b
    After:   s0 = 0 + a * b[7:0];  s1 = (s0 >> 8) + a * b[15:8];  p = {s1, s0[7:0]}
    """
    sweep = Sweep(log, context)
    b = sweep.b

    def offer(node: int) -> int | None:
        size = sizes.get(sweep.old[node], 0)
        if size < _MIN_DIGIT_BITS:
            return None
        op, width, factors, _, _ = b.nodes[node]
        (x, y), signed = sorted(factors, key=b.width), op is Op.SMUL
        lows = range(0, min(b.width(y) - signed, width), size)
        parts, carried = [], b.const(0, 1)
        for low in lows:
            is_top = low + size + signed >= b.width(y)  # only the top digit has the factor's sign
            digit = b.slice(y, low, b.width(y) - low if is_top else size)
            digit = b.resize(digit, size + 1 if signed else size, signed=signed and is_top)
            # The sum never needs its top bit, but the proof knows only how wide each operand is.
            whole = b.width(x) + b.width(digit)
            room = min(whole + 1, width - low)
            product = b.make(op, min(whole, room), (b.resize(x, min(b.width(x), room)), digit))
            operands = tuple(b.resize(each, room, signed=signed) for each in (carried, product))
            total = b.unsimplified(Node(Op.ADD, room, operands))
            kept = room if low == lows[-1] else size
            parts.append(b.slice(total, 0, kept))
            carried = b.slice(total, kept, room - kept)
        return b.resize(b.concat(*parts), width, signed=signed)

    return _after_rule(sweep, offer, "it was cut into digits, which take turns on one multiplier")


def _in_rows(log: TransformLog, context: PassContext) -> TransformLog:
    """Spell out each division as rows of restoring division. A signed one first loses its signs."""
    for rule in (_without_signs, _long_division):
        sweep = Sweep(log, context)
        log = _after_rule(sweep, partial(rule, sweep.b), "it was cut into rows of long division")
    return log


def _without_signs(b: Builder, node: int) -> int | None:
    """Build a signed division around an unsigned one. Return None for any other node."""
    return _mapped(b, node, OnDivider()) if b.nodes[node].op is Op.SDIVMOD else None


def _mapped(b: Builder, node: int, mapping: EquivalenceMapping) -> int:
    """Build an operator around the least unit that a mapping needs for it."""
    shape = mapping.needs(b, node)
    assert shape
    unit = b.make(shape.op, shape.width, mapping.operands(b, node, shape))
    return mapping.result(b, node, shape, unit)


def _long_division(b: Builder, node: int) -> int | None:
    """Build an unsigned division row by row, exactly as the proof does. Skip any other node."""
    if b.nodes[node].op is not Op.UDIVMOD:
        return None
    dividend, divisor = b.nodes[node].args
    width = b.width(dividend)
    rows, size = (max(1, b.significant(each)) for each in (dividend, divisor))
    rest, digits = b.const(0, size), list[int]()
    subtrahend = b.resize(b.slice(divisor, 0, size), size + 2)
    for row in reversed(range(rows)):
        shifted = b.concat(b.bit(dividend, row), rest, b.const(0, 1))
        trial = b.sub(shifted, subtrahend)
        borrow = b.bit(trial, -1)
        rest = b.mux(borrow, b.slice(shifted, 0, size), b.slice(trial, 0, size))
        digits.insert(0, b.not_(borrow))
    is_zero = b.equals(divisor, 0)
    quotient = b.resize(b.concat(*digits), width)
    if rows < width:  # with a divisor of 0, every row gives a 1
        quotient = b.mux(is_zero, b.const(mask(width), width), quotient)
    return b.concat(quotient, b.resize(b.mux(is_zero, b.const(0, size), rest), width))
