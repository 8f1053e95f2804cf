"""The pass that multiplies out a factor which is another product's factor plus a constant."""

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK, Graph
from xlsshare.ir.ops import PRODUCTS, SUMS, Op
from xlsshare.ir.wiring import bases_of
from xlsshare.solvers.polynomials import ONE, Algebra, centred
from xlsshare.support.collect import grouped
from xlsshare.transforms.arithmetic.factoring import FactorProducts
from xlsshare.transforms.arithmetic.terms import (
    Term,
    factors_of,
    multiplied,
    total_of,
    value_of,
)
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import Sweep

_MAX_PARTNERS = 8  # products that are compared with one


class DistributeProducts(Pass):
    """Multiplies out, so that one multiplier can do the work of two.

    Before:  p = a * b;  q = a * (b + 1);  y = f * w + g * (255 - w)
    After:   p = a * b;  q = p + a;        y = (f - g) * w + g * 255
    """

    name = "distribute-products"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        graph = log.entity.graph
        products = [
            at
            for at, node in enumerate(graph.nodes)
            if node.op in PRODUCTS and all(graph.nodes[x].op is not Op.CONST for x in node.args)
        ]
        if len(products) < 2:
            return log
        sweep = Sweep(log, context)
        factors = ((at, arg) for at in products for arg in graph.nodes[at].args)
        readers = grouped((base, at) for at, x in factors for base in bases_of(graph.nodes, x)[:1])
        new = sweep.run(lambda node: _distributed(sweep, node, readers), "it was multiplied out")
        return log if new is log else FactorProducts().run(new, context)


def _distributed(sweep: Sweep, node: int, readers: dict[int, list[int]]) -> int | None:
    """Build `g * (x + k)` as `g * x + g * k`, if a related product has the factor `x`."""
    b, graph, width = sweep.b, sweep.graph, sweep.b.width(node)
    if b.nodes[node].op not in PRODUCTS:
        return None
    old, factors = sweep.old[node], factors_of(b, node)
    for factor, other in (factors, factors[::-1]):
        adders = [at for at in bases_of(b.nodes, factor.value) if b.nodes[at].op in SUMS]
        values = [factor.value, *(arg for at in adders for arg in b.nodes[at].args)]
        bases = dict.fromkeys(base for value in values for base in bases_of(b.nodes, value))
        partners = [at for base in bases for at in readers.get(base, ()) if at != old]
        for partner in partners[:_MAX_PARTNERS] if adders or _is_inverted(b, factor) else ():
            theirs = factors_of(b, partner)
            for x, beside in (theirs, theirs[::-1]):
                is_related = beside == other or _are_added(graph, old, partner)
                if is_related and (parts := _offset(b, factor, x, adders, width)):
                    for at in adders:
                        b.look(at)
                    terms = [multiplied(b, other, each, width) for each in parts]
                    return value_of(b, total_of(b, terms, width), width)
    return None


def _is_inverted(b: Builder, factor: Term) -> bool:
    return b.runs(factor.value)[0].inverted


def _are_added(graph: Graph, one: int, other: int) -> bool:
    """Say whether two products may be terms of one sum: only adders read them, one each."""
    readers = [*graph.readers[one], *graph.readers[other]]
    return len(readers) == 2 and all(at != SINK and graph.nodes[at].op in SUMS for at in readers)


def _offset(b: Builder, factor: Term, x: Term, adders: list[int], width: int) -> list[Term]:
    """Write a factor as `x + k` or `-x + k`, in `width` bits. Give no terms if it is neither."""
    algebra = Algebra(b.nodes, adders)
    ours, _ = algebra.expanded(algebra.literals(factor.at_width(b, width)))
    theirs, _ = algebra.expanded(algebra.literals(x.at_width(b, width)))
    for sign in (1, -1) if factor != x else ():
        rest = {k: (ours.get(k, 0) - sign * theirs.get(k, 0)) % (1 << width) for k in ours | theirs}
        constant = rest.pop(ONE, 0)
        if not any(rest.values()):
            k = centred(constant, 1 << width)
            size = Term(b.const(abs(k), k.bit_length() or 1), is_negated=k < 0)
            return [x._replace(is_negated=sign < 0), size]
    return []
