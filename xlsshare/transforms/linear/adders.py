"""Builds an adder graph, with each adder just as wide as its values need."""

from collections.abc import Sequence

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import Op
from xlsshare.transforms.arithmetic.terms import Term
from xlsshare.transforms.linear.search import AdderGraph, Operand


def built_rows(
    b: Builder,
    graph: AdderGraph,
    inputs: Sequence[Term],
    origins: Sequence[Origin | None],
    width: int,
) -> list[Term | None]:
    """Build the adders, at most `width` bits wide, and give each row. `origins` are by row."""
    terms = list(inputs)
    weights = [{k: 1} for k in range(len(inputs))]  # of the inputs, in the bits of each term
    ranges = [_range_of(b, term) for term in inputs]
    signs, owners = _wanted_signs(graph, len(inputs)), _first_rows(graph, len(inputs))

    def term_for(operand: Operand) -> Term:
        term = terms[operand.source]
        is_negated = term.is_negated != (operand.sign < 0)
        return term._replace(shift=term.shift + operand.shift, is_negated=is_negated)

    for number, operands in enumerate(graph.adders, len(inputs)):
        # A difference can go either way round. Subtracting the shifted operand is cheaper.
        pairs = sorted(((term_for(e), e.source) for e in operands), key=lambda each: each[0].shift)
        is_difference = pairs[0][0].is_negated != pairs[1][0].is_negated
        if is_difference and signs.get(number) == (1 if pairs[0][0].is_negated else -1):
            pairs.reverse()
        total: dict[int, int] = {}
        for sign, (term, source) in zip((1, -1 if is_difference else 1), pairs, strict=True):
            for k, weight in weights[source].items():
                total[k] = total.get(k, 0) + sign * (weight << term.shift)
        products = [[weight * end for end in ranges[k]] for k, weight in total.items()]
        least, most = sum(map(min, products)), sum(map(max, products))
        (x, _), (y, _) = pairs
        b.origin = origins[owners[number]]
        size = min(width, max(_bits_for(least, most), _operand_bits(b, x, y)))
        args = x.at_width(b, size), y.at_width(b, size)
        value = b.make(Op.SUB if is_difference else Op.ADD, size, args)
        terms.append(Term(value, signed=least < 0, is_negated=x.is_negated))
        weights.append(total)
    return [row and term_for(row) for row in graph.rows]


def _range_of(b: Builder, term: Term) -> tuple[int, int]:
    size = 1 << b.width(term.value)
    return (-size // 2, size // 2 - 1) if term.signed else (0, size - 1)


def _bits_for(least: int, most: int) -> int:
    """Count the bits that hold a range of numbers."""
    return most.bit_length() if least >= 0 else 1 + max(most, ~least).bit_length()


def _operand_bits(b: Builder, x: Term, y: Term) -> int:
    """Count the bits that hold both operands. The proof cannot follow one that is cut short."""
    any_signed = x.signed or y.signed
    return max(t.shift + b.width(t.value) + (any_signed and not t.signed) for t in (x, y))


def _wanted_signs(graph: AdderGraph, inputs: int) -> dict[int, int]:
    """Say which adders should give their value (1) or its negative (-1), to spare negations."""
    wanted: dict[int, int] = {}
    for row in filter(None, graph.rows):
        wanted.setdefault(row.source, row.sign)
    for number in reversed(range(inputs, inputs + len(graph.adders))):
        if number in wanted:  # it can give that if one operand comes with the sign that it needs
            needs = [(e.source, e.sign * wanted[number]) for e in graph.adders[number - inputs]]
            if not any(sign == (1 if k < inputs else wanted.get(k)) for k, sign in needs):
                free = [(k, sign) for k, sign in needs if k >= inputs and k not in wanted]
                wanted.update(free[-1:])
    return wanted


def _first_rows(graph: AdderGraph, inputs: int) -> dict[int, int]:
    """Give, for each adder, the first row that needs it."""
    found: dict[int, int] = {}
    for row, operand in enumerate(graph.rows):
        pending = [operand.source] if operand else []
        while pending:
            if (source := pending.pop()) >= inputs and source not in found:
                found[source] = row
                pending += (each.source for each in graph.adders[source - inputs])
    return found
