"""Diagrams against truth tables."""

from hypothesis import given
from hypothesis import strategies as st

from xlsshare.solvers.bdd import Diagrams

ALL = 0xFFFF
TABLES = st.sampled_from([0, ALL, 0xFF00, 0x8000]) | st.integers(0, ALL)


def built(bdd, table, count=4):
    if not count:
        return table & 1
    low, high = (built(bdd, table >> shift, count - 1) for shift in (0, 1 << count - 1))
    return bdd.ite(bdd.variable(count - 1), high, low)


@given(TABLES, TABLES)
def test_relations(one, other):
    bdd = Diagrams()
    for a, b in ((one, other), (one & other, other), (one & ~other, other), (one, one)):
        f, g = built(bdd, a), built(bdd, b)
        assert (bdd.disjoint(f, g), bdd.implies(f, g)) == (not a & b, not a & ~b)
        assert bdd.xor(f, g) == built(bdd, a ^ b)


@given(TABLES, TABLES)
def test_a_cover_lies_between_its_bounds(on, spare):
    bdd = Diagrams()
    cubes, function = bdd.cover(built(bdd, on), built(bdd, on | spare), 16)
    rows = (r for r in range(16) if any(all(r >> k & 1 == bit for k, bit in c) for c in cubes))
    table = sum(1 << row for row in rows)
    assert (built(bdd, table), on & ~table, table & ~(on | spare)) == (function, 0, 0)
