"""Proofs take `smt.LEMMAS` as known. Here each is proved over the integers, for every width.

A power of two is an unknown positive integer, so no width is left out.
"""

import pytest
import z3

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.smt import LEMMAS, prove

a, b, c, d, m, n, i, j, q, r, s, t = z3.Ints("a b c d m n i j q r s t")
DIVIDES = z3.And(a == q * b + r, r >= 0, r < b, a >= 0)
STATEMENTS = [
    z3.Implies(z3.And(c == a + i * m, d == b + j * m), d * c - a * b == m * (a * j + i * d)),
    (a * m) * (b * n) == (a * b) * (m * n),
    # i and j are the signs. The last term is a multiple of m * n, and so above the product's bits.
    (a - i * m) * (b - j * n) == a * b - i * (b * m) - j * (a * n) + i * j * (m * n),
    z3.Implies(z3.And(DIVIDES, a == s * b + t, t >= 0, t < b), z3.And(q == s, r == t)),
    z3.Implies(DIVIDES, z3.And(q >= 0, q <= a, r <= a)),
]


@pytest.mark.parametrize(
    ("lemma", "statement"), list(zip(LEMMAS, STATEMENTS, strict=True)), ids=str
)
def test_over_the_integers(lemma, statement):
    solver = z3.Solver()
    solver.add(z3.Not(statement))
    assert solver.check() == z3.unsat, lemma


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
    assert claim(product(Op.UMUL, 64), product(Op.SMUL, 64, 33)) == (True, None, True)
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
