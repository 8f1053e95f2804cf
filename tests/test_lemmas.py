"""Proofs take `smt.LEMMAS` as known. Here each is proved over the integers, for every width.

A power of two is an unknown positive integer, so no width is left out.
"""

import itertools

import pytest
import z3

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.solvers.smt import LEMMAS, _Encoder, prove

a, b, c, d, m, n, i, j, q, r, s, t = z3.Ints("a b c d m n i j q r s t")
DIVIDES = z3.And(a == q * b + r, r >= 0, r < b, a >= 0)
STATEMENTS = [
    z3.Implies(z3.And(c == a + i * m, d == b + j * m), d * c - a * b == m * (a * j + i * d)),
    (a * m) * (b * n) == (a * b) * (m * n),
    # i and j are the signs. The last term is a multiple of m * n, and so above the product's bits.
    (a - i * m) * (b - j * n) == a * b - i * (b * m) - j * (a * n) + i * j * (m * n),
    z3.Implies(z3.And(DIVIDES, a == s * b + t, t >= 0, t < b), z3.And(q == s, r == t)),
    z3.Implies(DIVIDES, z3.And(q >= 0, q <= a, r <= a)),
    # One row, which brings down the bit i, keeps what the quotient and the remainder mean.
    z3.Implies(
        z3.And(DIVIDES, i >= 0, i <= 1, s == 2 * r + i, j == z3.If(s >= b, 1, 0)),
        z3.And(2 * a + i == (2 * q + j) * b + (s - j * b), s - j * b >= 0, s - j * b < b),
    ),
    z3.Implies(z3.And(a >= 0, b > 0), z3.And(a == a / b * b + a % b, a % b < b)),
    # a is divided by b, and its quotient q by c. The quotient and the remainder are unique.
    z3.Implies(
        z3.And(DIVIDES, q == s * c + t, t >= 0, t < c),
        z3.And(a == s * (b * c) + (t * b + r), t * b + r >= 0, t * b + r < b * c),
    ),
]


@pytest.mark.parametrize(
    ("lemma", "statement"), list(zip(LEMMAS, STATEMENTS, strict=True)), ids=str
)
def test_over_the_integers(lemma, statement):
    solver = z3.Solver()
    solver.add(z3.Not(statement))
    assert solver.check() == z3.unsat, lemma


def two_operators(ops, widths, zeros):
    """Two products or divisions, on inputs of their own. Some factors end in zeros."""
    build = Builder()
    for number, (op, (result, *sizes)) in enumerate(zip(ops, widths, strict=True)):
        x, y = (build.source(Pin("input", f"{number}.{k}"), size) for k, size in enumerate(sizes))
        build.make(op, result, (build.concat(build.const(0, 1), x) if zeros and number else x, y))
    return build.nodes


PRODUCT_WIDTHS = [(2, 3, 3), (4, 2, 3), (5, 3, 2), (7, 3, 3)]
SMALL = [
    *itertools.product(
        itertools.product((Op.UMUL, Op.SMUL), repeat=2),
        itertools.combinations_with_replacement(PRODUCT_WIDTHS, 2),
        (0, 1),
    ),
    *itertools.product(
        itertools.product((Op.UDIVMOD, Op.SDIVMOD), repeat=2),
        itertools.combinations_with_replacement([(2, 1, 1), (6, 3, 3), (8, 4, 4)], 2),
        (0,),
    ),
]


def by_constants(*divisions):
    """Divisions by constants, each of an input of its own width."""
    build = Builder()
    for number, (width, divisor) in enumerate(divisions):
        build.divide(build.source(Pin("input", str(number)), width), build.const(divisor, width))
    return build.nodes


CIRCUITS = [
    *(two_operators(*case) for case in SMALL),
    by_constants((6, 3), (5, 5), (6, 15)),
    by_constants((4, 2), (7, 6), (5, 12), (3, 7)),
]


@pytest.mark.parametrize("unsigned", [False, True])
def test_the_encoders_own_terms_hold_of_real_arithmetic_at_small_widths(unsigned):
    """With real products and quotients for its unknowns, every lemma holds, and every value."""
    for nodes in CIRCUITS:
        e = _Encoder(abstract=True, unsigned=unsigned)
        terms = e.encode_all(nodes)
        facts = []
        for factors, signed, value in e.products:
            wide = (e.resize(x, value.sort().bv_size(), signed) for x in factors)
            facts.append(e.apply("EQUAL", value, e.apply("BV_MUL", *wide)))
        for x, y, quotient, rest in e.quotients:
            zero = e.const(0, y.sort().bv_size())
            for unknown, kind in ((quotient, "BV_UDIV"), (rest, "BV_UREM")):
                real = e.choose(e.apply("BV_COMP", y, zero), zero, e.apply(kind, x, y))
                facts.append(e.apply("EQUAL", unknown, real))
        (solver := e.api.Bitwuzla(e.manager)).assert_formula(*facts)
        assert solver.check_sat() == e.api.Result.SAT
        solver, e.abstract = e.api.Bitwuzla(e.manager), False
        real = [
            e.apply("EQUAL", term, e.encode(nodes, node, [terms[arg] for arg in node.args]))
            for node, term in zip(nodes, terms, strict=True)
            if node.is_operator
        ]
        solver.assert_formula(*facts, e.apply("NOT", e.apply("AND", *real, *e.lemmas)))
        assert solver.check_sat() == e.api.Result.UNSAT, nodes


@pytest.mark.parametrize("sizes", [(1, 1), (5, 5), (6, 3), (3, 6)])
def test_the_encoders_long_division_is_division(sizes):
    build = Builder()
    x, y = (
        build.resize(build.source(Pin("input", n), w), 6) for n, w in zip("xy", sizes, strict=True)
    )
    division = build.make(Op.UDIVMOD, 12, (x, y))
    e = _Encoder(abstract=False, long_division=True)
    terms, node = e.encode_all(build.nodes), build.nodes[division]
    e.long_division = False
    real = e.encode(build.nodes, node, [terms[arg] for arg in node.args])
    (solver := e.api.Bitwuzla(e.manager)).assert_formula(e.apply("DISTINCT", terms[division], real))
    assert solver.check_sat() == e.api.Result.UNSAT


def claim(left, right):
    build = Builder()
    x, y = (build.source(Pin("input", name), 32) for name in "xy")
    build.verbatim(Node(Op.EQ, 1, (left(build, x, y), right(build, x, y))))
    return prove(build.nodes, 20_000)


def product(op, width, extended=32, signed=False):
    def build(b, *factors):
        factors = [b.resize(x, extended, signed=signed) for x in factors]
        return b.resize(b.make(op, width, factors), 64)

    return build


def test_a_proof_says_when_it_used_them():
    def quotient(width):
        return lambda b, *xs: b.resize(b.divide(*(b.resize(x, width) for x in xs))[0], 32)

    assert claim(quotient(32), quotient(40)) == (True, None, True)
    assert claim(product(Op.UMUL, 64), product(Op.SMUL, 64, 33)) == (True, None, False)
    assert claim(Builder.add, lambda b, x, y: b.sub(x, b.sub(b.const(0, 32), y))) == (
        True,
        None,
        False,
    )


@pytest.mark.parametrize(
    "other", [product(Op.SMUL, 64), product(Op.UMUL, 63), product(Op.UMUL, 64, 33, signed=True)]
)
def test_they_do_not_prove_unlike_products_equal(other):
    assert not claim(product(Op.UMUL, 64), other).holds
