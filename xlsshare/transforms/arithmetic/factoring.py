"""The pass that takes a common factor out of a sum of products."""

from functools import partial

from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import PRODUCTS, SUMS
from xlsshare.transforms.arithmetic.terms import (
    Term,
    factors_of,
    is_exact,
    multiplied,
    term_of,
    terms_of,
    total_of,
    value_of,
)
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep


class FactorProducts(Pass):
    """Puts products with a common factor on one multiplier.

    Before:  y = c * x0 + d * x1 + c * x2
    After:   y = c * (x0 + x2) + d * x1
    """

    name = "factor-products"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        if sum(node.op in PRODUCTS for node in log.entity.graph.nodes) < 2:
            return log
        sweep = Sweep(log, context)
        return sweep.run(partial(_factored, sweep), "a common factor was taken out of its sum")


def _factored(sweep: Sweep, root: int) -> int | None:
    """Rebuild a sum with common factors taken out, the commonest first, if that pays."""
    b, width = sweep.b, sweep.b.width(root)
    if b.nodes[root].op not in SUMS or _is_inner_sum(sweep, root):
        return None
    terms, removed = terms_of(b, root, sweep.is_read_once)
    if sum(b.nodes[term.value].op in PRODUCTS for term in terms) < 2:
        return None
    cofactors: dict[Term, dict[int, Term]] = {}  # by factor, and then by the number of a term
    for number, term in enumerate(terms):
        is_product = b.nodes[term.value].op in PRODUCTS
        if is_product and sweep.is_read_once(term.value) and is_exact(b, term, width):
            x, y = factors_of(b, term.value)
            for factor, other in ((x, y), (y, x)):
                cofactor = other._replace(shift=term.shift, is_negated=term.is_negated)
                cofactors.setdefault(factor, {})[number] = cofactor
    left, joined = dict(enumerate(terms)), []
    for factor, others in sorted(cofactors.items(), key=lambda item: -len(item[1])):
        numbers = [number for number in others if number in left]
        if len(numbers) > 1:
            removed += [left.pop(number).value for number in numbers]
            total = total_of(b, [others[number] for number in numbers], width)
            joined.append(multiplied(b, factor, total, width))
    if not joined:
        return None
    offer = value_of(b, total_of(b, [*joined, *left.values()], width), width)
    return offer if sweep.pays(offer, removed) else None


def _is_inner_sum(sweep: Sweep, node: int) -> bool:
    """Say whether a sum is read only by another, which will then take it apart."""
    reader, *others = sweep.graph.readers[sweep.old[node]]
    if others or reader == SINK or sweep.graph.nodes[reader].op not in SUMS:
        return False
    b, old = sweep.b, sweep.old[node]
    terms = (term_of(b, arg) for arg in b.nodes[reader].args)
    return any(t.value == old and is_exact(b, t, b.width(reader)) for t in terms)
