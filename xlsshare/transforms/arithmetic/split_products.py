"""The passes that match wide products with the narrow ones of other modes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import fan_in
from xlsshare.ir.ops import PRODUCTS, Op
from xlsshare.solvers.bdd import TRUE
from xlsshare.transforms.arithmetic.terms import Term, multiplied, total_of, value_of
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sharing.clusters import clusters
from xlsshare.transforms.sweep import Sweep

_MIN_FACTOR_BITS = 4
_MAX_DIGITS = 4  # of one factor
_MAX_CLUSTER = 64  # products; pairs of them are compared


class SplitProducts(Pass):
    """Cuts a wide product into narrow ones, which can then fold with those of another mode.

    Before:  y = wide ? a * b : {p3, p2, p1, p0}          one 24-bit multiplier, four of 12 bits
    After:   a * b is (ah*bh << 24) + (ah*bl + al*bh << 12) + al*bl
    """

    name = "split-products"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Cut each wide product into digits of the width that most narrow products' area has."""
        analyses, digits = context.analyses(log), {}
        for wide, narrow in _wide_with_narrow(analyses):
            sizes = Counter(max(_factor_widths(analyses, at)) for at in narrow)
            size = max(sizes, key=lambda size: sizes[size] * size * size)
            fits_a_block = analyses.estimate.dsps[wide] == 1
            if max(_factor_widths(analyses, wide)) <= _MAX_DIGITS * size + 1 and not fits_a_block:
                digits[wide] = size
        if not digits:
            return log
        sweep = Sweep(log, context)

        def split(node: int) -> int | None:
            size = digits.get(sweep.old[node])
            return None if size is None else in_digits(sweep.b, node, size, size)

        return sweep.run(split, "it was cut into narrower products")


class PackProducts(Pass):
    """Joins two narrow unsigned products into one, which can then fold with a wide one.

    Before:  p = a * b;  q = c * d                         8 bits each, beside a 32-bit multiplier
    After:   {q, _, p} = {c, 9'b0, a} * {d, 9'b0, b}
    """

    name = "pack-products"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Choose at most one pair of narrow products for each wide one, and pack each pair."""
        analyses, nodes = context.analyses(log), log.entity.graph.nodes
        pairs: dict[int, tuple[int, int]] = {}
        for wide, narrow in _wide_with_narrow(analyses):
            for pair in combinations((at for at in narrow if nodes[at].op is Op.UMUL), 2):
                if pairs.keys().isdisjoint(pair) and _can_pack(analyses, pair, wide):
                    pairs |= dict.fromkeys(pair, pair)
                    break
        if not pairs:
            return log
        behind = fan_in(nodes, (arg for at in pairs for arg in nodes[at].args))
        sweep = Sweep(log, context)

        def packed(node: int) -> int | None:
            pair = pairs.get(sweep.old[node])
            if pair is None or not behind.isdisjoint(pairs):  # both must keep their operands
                return None
            return _packed(sweep.b, pair)[pair.index(sweep.old[node])]

        return sweep.run(packed, "it was packed with another product into a wider one")


def _factor_widths(analyses: Analyses, product: int) -> list[int]:
    nodes = analyses.graph.nodes
    return sorted(nodes[arg].width for arg in nodes[product].args)


def _wide_with_narrow(analyses: Analyses) -> Iterator[tuple[int, list[int]]]:
    """Pair each wide product with the narrower ones that are never visible together with it.

    Some of those must be visible together with each other. Otherwise plain folding already puts
    them all on the wide multiplier.
    """
    nodes, bdd = analyses.graph.nodes, analyses.bdd
    products = [
        at
        for at in analyses.movable
        if nodes[at].op in PRODUCTS
        and all(
            nodes[x].op is not Op.CONST and nodes[x].width >= _MIN_FACTOR_BITS
            for x in nodes[at].args
        )
    ]
    if len({max(_factor_widths(analyses, at)) for at in products}) < 2:
        return
    when = {at: analyses.visibility.steerable(at) for at in products}
    for cluster in clusters(analyses, [at for at in products if when[at] != TRUE]):
        if len(cluster) > _MAX_CLUSTER:
            continue
        for wide in cluster:
            size = max(_factor_widths(analyses, wide))
            narrow = [at for at in cluster if 3 * max(_factor_widths(analyses, at)) <= 2 * size]
            narrow = [at for at in narrow if bdd.disjoint(when[at], when[wide])]
            if any(not bdd.disjoint(when[p], when[q]) for p, q in combinations(narrow, 2)):
                yield wide, narrow


def digits_of(b: Builder, value: int, size: int, *, signed: bool) -> list[Term]:
    """Cut a factor into digits of `size` bits. The top one has the sign, and may be a bit wider."""
    edges = [*range(0, max(1, b.width(value) - 1), size), b.width(value)]
    return [
        Term(b.slice(value, low, high - low), signed and high == edges[-1], low)
        for low, high in pairwise(edges)
    ]


def in_digits(b: Builder, product: int, x_size: int, y_size: int) -> int:
    """Build a product as the sum of the partial products of its factors' digits."""
    op, width, (x, y), _, _ = b.nodes[product]
    parts = [
        multiplied(b, left, right, width)
        for left in digits_of(b, x, x_size, signed=op is Op.SMUL)
        for right in digits_of(b, y, y_size, signed=op is Op.SMUL)
        if left.shift + right.shift < width
    ]
    return value_of(b, total_of(b, _side_by_side(b, parts), width), width)


def _side_by_side(b: Builder, terms: Sequence[Term]) -> list[Term]:
    """Join terms whose bits do not overlap, which needs no adder. The narrowest come first."""
    rows: list[Term] = []
    for term in sorted(terms, key=lambda term: term.shift):
        for number, row in enumerate(rows):
            if not row.signed and row.shift + b.width(row.value) <= term.shift:
                below = b.resize(row.value, term.shift - row.shift)
                rows[number] = Term(b.concat(below, term.value), term.signed, row.shift)
                break
        else:
            rows.append(term)
    return sorted(rows, key=lambda row: b.width(row.value))


def _can_pack(analyses: Analyses, pair: tuple[int, int], wide: int) -> bool:
    """Say whether two products are needed together, and packed as one would fit on `wide`."""
    visible, b = analyses.visibility.of, Builder(analyses.graph)
    if visible[pair[0]] != visible[pair[1]]:
        return False
    factors, _ = _packed_factors(b, pair)
    sign_bits = 1 if b.nodes[wide].op is Op.SMUL else 0
    sizes = zip(sorted(map(b.width, factors)), _factor_widths(analyses, wide), strict=True)
    return all(needed + sign_bits <= room for needed, room in sizes)


def _packed_factors(b: Builder, pair: tuple[int, int]) -> tuple[list[int], int]:
    """Build two factors whose product holds both products; give the second's lowest bit too."""
    (p, q), (r, s) = (b.nodes[at].args for at in pair)
    for common, own in ((p, q), (q, p)):
        if common in (r, s):
            low = b.width(p) + b.width(q)
            return [common, b.concat(b.resize(own, low), s if common == r else r)], low
    # The two products that nobody wants lie in between, and their sum has one bit more.
    gap = max(b.width(p), b.width(r)) + max(b.width(q), b.width(s)) + 1
    return [b.concat(b.resize(p, gap), r), b.concat(b.resize(q, gap), s)], 2 * gap


def _packed(b: Builder, pair: tuple[int, int]) -> list[int]:
    """Compute both products on one multiplier. An x in one must not spread to the other."""
    factors, low = _packed_factors(b, pair)
    whole = b.make(Op.UMUL, sum(map(b.width, factors)), [b.two_state(each) for each in factors])
    return [b.slice(whole, start, b.width(at)) for start, at in zip((0, low), pair, strict=True)]
