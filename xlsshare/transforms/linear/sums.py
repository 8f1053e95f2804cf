"""The pass that builds sums of values times constants on one graph of adders."""

from collections.abc import Mapping, Sequence
from functools import partial

from xlsshare.analysis.may_be_x import ALL_X_OR_NONE, may_be_partly_x
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK, Graph, Node, Origin
from xlsshare.ir.ops import CHOICES, PRODUCTS, SUMS, Op, Shape
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import bases_of, low_zeros, offsets, runs_of
from xlsshare.proof.transformations import Identity
from xlsshare.support.collect import grouped, linked_by_keys
from xlsshare.transforms.arithmetic.terms import Term
from xlsshare.transforms.linear.adders import built_rows
from xlsshare.transforms.linear.forms import (
    Form,
    FormReader,
    Word,
    reads_from_outside,
    row_of,
    words_of,
)
from xlsshare.transforms.linear.search import Matrix
from xlsshare.transforms.linear.shared import LinearPass, Searcher
from xlsshare.transforms.linear.vectors import Input, Row
from xlsshare.transforms.substituting import Substituter

_BYTE_ADDER = Shape(Op.ADD, 8, (8, 8))
_MAX_DEPTH_OF_AN_INPUT = 8  # adders; it is as late as matters


class ShareSums(LinearPass):
    """Builds constant products and sums from shifts and adders, with common parts only once.

    Before:  p = x * 37;  q = x * 149
    After:   t = x + (x << 2);  p = t + (x << 5);  q = (p << 2) + x
    """

    name = "share-sums"
    remark = "it was built anew, on a graph of adders that other sums may share"

    def is_linear(self, nodes: Sequence[Node], at: int) -> bool:
        op, _, args, _, _ = nodes[at]
        return op in SUMS or (op in PRODUCTS and any(nodes[x].op is Op.CONST for x in args))

    def may_gain(self, graph: Graph, network: list[int]) -> bool:
        """Say whether a network has more than adders on unlike pairs of values."""
        nodes, inside = graph.nodes, set(network)
        read = [{k for x in nodes[at].args for k in bases_of(nodes, x)} for at in network]
        pairs = [frozenset(bases) for bases in read if len(bases) > 1]
        has_product = any(nodes[at].op in PRODUCTS for at in network)
        return has_product or len(set(pairs)) < len(pairs) or any(map(inside.intersection, read))

    def offer(self, changes: Substituter, networks: list[list[int]], search: Searcher) -> None:
        """Read the forms of each network, and build those with common inputs on one graph."""
        outside = reads_from_outside(changes.graph, {at for each in networks for at in each})
        zeros = _zeros_by_origin(changes.context.original.graph)
        for network in networks:
            reader = FormReader(changes.graph, set(network), partial(_may_join, changes, zeros))
            forms, given_by = reader.forms(outside)
            words = words_of(forms)
            numbers = {word[:2]: number for number, word in enumerate(words)}
            rows = [tuple(sorted(row_of(form, numbers))) for form in forms]
            given = grouped((form.root, at) for at, form in given_by.items())
            keys = (
                [*form.opened, *(words[k] for k, _ in row)]
                for form, row in zip(forms, rows, strict=True)
            )
            for group in linked_by_keys(enumerate(keys)):
                own = [forms[k] for k in group]
                totals = _built(changes, own, [rows[k] for k in group], words, search)
                _offer_by_sharing(changes, own, totals, given)


def _zeros_by_origin(graph: Graph) -> dict[Origin | None, int]:
    """Count the low bits that narrowing can cut off each sum: those that are 0 in an operand."""
    nodes, zeros, found = graph.nodes, list[int](), dict[Origin | None, int]()

    def zeros_of(value: int) -> int:
        count = 0
        for run in runs_of(nodes, value):
            if run.base == CONSTANT:
                own = low_zeros([run])
            else:
                own = min(max(0, zeros[run.base] - run.start), run.width) if run.is_plain else 0
            count += own
            if own < run.width:
                break
        return count

    for node, origin in zip(nodes, graph.origins, strict=True):
        if node.op in PRODUCTS:
            zeros.append(sum(map(zeros_of, node.args)))
        elif node.op in SUMS:
            zeros.append(min(map(zeros_of, node.args)))
            found[origin] = max(found.get(origin, 0), *map(zeros_of, node.args[:2]))
        else:
            zeros.append(min(map(zeros_of, node.choices)) if node.op in CHOICES else 0)
    return found


def _may_join(
    changes: Substituter, zeros: Mapping[Origin | None, int], root: int, below: int
) -> bool:
    """Say whether an x in a sum cannot now reach bits below it that the source kept apart."""
    graph, analyses = changes.graph, changes.analyses
    if zeros.get(graph.origins[root], 0) >= below:  # it was one sum, until it was narrowed
        return True
    # An input may be x too, which shows if a reader can take the low bits alone.
    readers = {graph.nodes[at].op for at in graph.readers[root] if at != SINK}
    is_parted = analyses.entity.kind == "module" and not readers <= ALL_X_OR_NONE
    return not is_parted and not analyses.may_be_x[root]


def _built(
    changes: Substituter,
    forms: Sequence[Form],
    rows: Sequence[Row],
    words: Sequence[Word],
    search: Searcher,
) -> list[int]:
    """Build some forms on one adder graph, and give their values."""
    b, used = changes.b, sorted({k for row in rows for k, _ in row})
    numbers, own = {k: number for number, k in enumerate(used)}, [words[k] for k in used]
    rows = [tuple((numbers[k], coefficient) for k, coefficient in row) for row in rows]
    width, origins = (
        max(2, *(e.width for e in forms)),
        [changes.graph.origins[e.root] for e in forms],
    )
    terms: Sequence[Term | None] = [None] * len(forms)
    if used:
        readable = tuple(sum(1 << k for k, _ in row) for row in rows)
        present = _adder_bits(changes, {at for form in forms for at in form.opened})
        graph = search.graph_for(
            Matrix(tuple(rows), _inputs(changes, own), readable, width, present)
        )
        cut = {
            k for form, row in zip(forms, rows, strict=True) for k, _ in row if _cuts(form, own[k])
        }
        b.origin = origins[0]
        inputs = [_term_of(changes, word, is_cut=k in cut) for k, word in enumerate(own)]
        terms = built_rows(b, graph, inputs, origins, width)
    totals = []
    for form, term, origin in zip(forms, terms, origins, strict=True):
        b.origin = origin
        totals.append(_with_constant(b, term, b.const(form.constant, form.width)))
    return totals


def _adder_bits(changes: Substituter, operators: set[int]) -> int:
    """Say how many bits of adders would take the area of some operators."""
    area = sum(changes.analyses.estimate.areas[at] for at in sorted(operators))
    return round(_BYTE_ADDER.width * area / (changes.context.model.of_unit(_BYTE_ADDER).area or 1))


def _inputs(changes: Substituter, words: Sequence[Word]) -> tuple[Input, ...]:
    """Describe the words for the search, each with how many adders it is later than the first."""
    arrival = [changes.analyses.estimate.arrival[word.base] for word in words]
    adder, first = changes.context.model.of_unit(_BYTE_ADDER).delay, min(arrival)
    depths = (min(_MAX_DEPTH_OF_AN_INPUT, int((time - first) / (adder or 1))) for time in arrival)
    return tuple(Input(word.width, depth) for word, depth in zip(words, depths, strict=True))


def _cuts(form: Form, word: Word) -> bool:
    return word.low + word.width - 1 not in form.coefficients[word.base]


def _term_of(changes: Substituter, word: Word, *, is_cut: bool) -> Term:
    """Make a term of a word. If a form reads only a part of it, an x elsewhere must not count."""
    b, value = changes.b, changes.b.slice(word.base, word.low, word.width)
    is_exposed = changes.analyses.may_be_x[word.base] or may_be_partly_x(b.nodes[word.base])
    return Term(b.two_state(value) if is_cut and is_exposed else value, word.signed)


def _with_constant(b: Builder, term: Term | None, constant: int) -> int:
    if term is None:
        return constant
    value = term.at_width(b, b.width(constant))
    return b.sub(constant, value) if term.is_negated else b.add(value, constant)


def _offer_by_sharing(
    changes: Substituter,
    forms: Sequence[Form],
    totals: Sequence[int],
    given: Mapping[int, list[int]],
) -> None:
    """Offer the forms that share an old or a new adder together, and all others apart.

    `given` has, by root, the operators whose bits a form gives.
    """
    b = changes.b
    made = ((at for at in changes.made([total]) if b.nodes[at].is_operator) for total in totals)
    keys = ([*form.opened, *own] for form, own in zip(forms, made, strict=True))
    for group in linked_by_keys(enumerate(keys)):
        offers = {}
        for form, total in ((forms[k], totals[k]) for k in group):
            for low, run in offsets(form.parts):
                if run.base in given[form.root]:
                    new = changes.with_low_bits(run.base, b.slice(total, low, run.width))
                    offers[run.base] = Identity(new, form.opened)
        changes.offer(offers)
