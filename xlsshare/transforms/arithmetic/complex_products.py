"""The pass that computes a complex product on three multipliers."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import PRODUCTS, SUMS, Op
from xlsshare.proof.transformations import Identity
from xlsshare.support.collect import grouped, linked_by_keys
from xlsshare.transforms.arithmetic.terms import (
    Term,
    added,
    factors_of,
    is_exact,
    multiplied,
    terms_of,
    total_of,
    value_of,
)
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter

_MAX_PARTNERS = 32  # products with a common factor that are tried, for one product


class _Product(NamedTuple):
    """A term of a sum, as the product of two factors in this order."""

    root: int
    term: Term
    left: Term
    right: Term


# a * c and b * d in one sum, and a * d and b * c in another.
_Square = tuple[_Product, _Product, _Product, _Product]


class ShareComplexProducts(Pass):
    """Takes one multiplier out of two sums that have all four products of two pairs of values.

    Before:  re = a * c - b * d;  im = a * d + b * c
    After:   k = c * (a + b);  re = k - b * (c + d);  im = k + a * (d - c)
    """

    name = "share-complex-products"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer the sums that have some such products in common together."""
        if sum(node.op in PRODUCTS for node in log.entity.graph.nodes) < 4:
            return log
        changes = Substituter(log, context)
        b, sums = changes.b, dict(_sums(changes))
        squares = list(_squares(changes, {root: terms for root, (terms, _) in sums.items()}))
        for group in linked_by_keys(enumerate((ac.root, ad.root) for ac, _, ad, _ in squares)):
            own = [squares[number] for number in group]
            gone = grouped((each.root, each.term) for square in own for each in square)
            new = grouped(pair for square in own for pair in _three_products(changes, square))
            offers = {}
            for root, products in gone.items():
                (terms, adders), b.origin = sums[root], changes.graph.origins[root]
                left = [*new[root], *(term for term in terms if term not in products)]
                value = value_of(b, total_of(b, left, b.width(root)), b.width(root))
                offers[root] = Identity(value, frozenset([*adders, *(e.value for e in products)]))
            changes.offer(offers)
        return changes.applied("it is part of a complex product, which takes three multipliers")


def _goes_with_its_reader(changes: Substituter, at: int) -> bool:
    is_old = at < len(changes.graph.nodes)
    return is_old and len(changes.graph.readers[at]) == 1 and changes.may_change(at)


def _sums(changes: Substituter) -> Iterator[tuple[int, tuple[list[Term], list[int]]]]:
    """Yield the root of each tree of adders, with its terms and its adders."""
    inner = set[int]()
    for at in reversed(range(len(changes.graph.nodes))):
        if changes.graph.nodes[at].op in SUMS and at not in inner and changes.may_change(at):
            terms, adders = terms_of(changes.b, at, lambda k: _goes_with_its_reader(changes, k))
            inner.update(adders)
            yield at, (terms, adders)


def _products(changes: Substituter, root: int, terms: list[Term]) -> Iterator[_Product]:
    """Yield each product of two variables that only this term reads, in both orders."""
    b = changes.b
    for term in terms:
        op, _, args, _, _ = b.nodes[term.value]
        if op not in PRODUCTS or any(b.nodes[arg].op is Op.CONST for arg in args):
            continue
        is_once = sum(each.value == term.value for each in terms) == 1
        if is_once and _goes_with_its_reader(changes, term.value):
            x, y = factors_of(b, term.value)
            if x != y and is_exact(b, term, b.width(root)):
                yield from (_Product(root, term, x, y), _Product(root, term, y, x))


def _squares(changes: Substituter, sums: dict[int, list[Term]]) -> Iterator[_Square]:
    """Find sets of four products. No product is in two."""
    products = [each for root in sorted(sums) for each in _products(changes, root, sums[root])]
    by_left = grouped((each.left, each) for each in products)
    in_sum = grouped(((each.root, each.left), each) for each in products)
    used = set[int]()
    for ac in products:
        for ad in (each for each in by_left[ac.left][:_MAX_PARTNERS] if each.root != ac.root):
            ends = in_sum.get((ac.root, ad.right), ()), in_sum.get((ad.root, ac.right), ())
            for db, cb in product(*ends):
                nodes = {each.term.value for each in (ac, db, ad, cb)}
                are_aligned = ac.term.shift == db.term.shift and ad.term.shift == cb.term.shift
                if db.right == cb.right and are_aligned and len(nodes - used) == 4:
                    used |= nodes
                    yield ac, db, ad, cb


def _three_products(changes: Substituter, square: _Square) -> Iterator[tuple[int, Term]]:
    """Build the terms that replace four products, and yield each after the root of its sum."""
    builder, (ac, db, ad, cb) = changes.b, square
    a, c, d, b = ac.left, ac.right, db.left, db.right
    width = max(builder.width(ac.root), builder.width(ad.root))
    builder.origin = changes.graph.origins[ac.term.value]
    # Taken with the signs of a * c and a * d, the sums are a*c + s*b*d and a*d + t*b*c.
    s, t = db.term.is_negated != ac.term.is_negated, cb.term.is_negated != ad.term.is_negated
    common = _times_a_sum(builder, c, a, _negated_if(t, b), width)
    builder.origin = changes.graph.origins[db.term.value]
    first = _times_a_sum(builder, b, _negated_if(s, d), _negated_if(not t, c), width)
    builder.origin = changes.graph.origins[ad.term.value]
    second = _times_a_sum(builder, a, d, _negated_if(True, c), width)
    for (root, like, _, _), own in ((ac, first), (ad, second)):
        for term in (common, own):
            yield root, _negated_if(like.is_negated, term)._replace(shift=like.shift)


def _negated_if(condition: bool, term: Term) -> Term:
    return term._replace(is_negated=term.is_negated != condition)


def _times_a_sum(b: Builder, factor: Term, x: Term, y: Term, width: int) -> Term:
    return multiplied(b, factor, added(b, x, y, width), width)
