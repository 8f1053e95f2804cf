"""Truth tables prove only what is true, and prove routing at any width."""

import random
from itertools import product

import pytest

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.ops import Op
from xlsshare.solvers.truth_tables import TruthTables

WIDTHS = {Pin("input", name): width for name, width in (("s", 2), ("t", 1), ("a", 3), ("b", 3))}
ROWS = list(product(*(range(1 << width) for width in WIDTHS.values())))
VECTORS = {pin: [row[k] for row in ROWS] for k, pin in enumerate(WIDTHS)}


def random_circuit(rng):
    """Values of up to three bits, from every op that the tables know, and one that they do not."""
    c = Circuit()
    by_width = {width: [c.const(rng.randrange(1 << width), width)] for width in (1, 2, 3)}
    for pin, width in WIDTHS.items():
        by_width[width].append(c.source(pin, width))

    def pick(width):
        return rng.choice(by_width[width])

    def make(w):
        part = rng.randint(1, 3)
        return rng.choice(
            [
                lambda: c.slice(pick(3), rng.randint(0, 3 - w), w),
                lambda: c.add(Op.CONCAT, w, pick(1), pick(w - 1)) if w > 1 else pick(1),
                lambda: c.add(Op.REPEAT, w, pick(1)),
                lambda: c.add(rng.choice([Op.NOT, Op.REVERSE, Op.TWO_STATE]), w, pick(w)),
                lambda: c.add(rng.choice([Op.AND, Op.OR, Op.XOR, Op.ADD]), w, pick(w), pick(w)),
                lambda: c.equal(pick(part), pick(part)) if w == 1 else pick(w),
                lambda: c.mux(pick(1), pick(w), pick(w)),
                lambda: c.add(Op.SELECT, w, pick(1), pick(w), pick(1), pick(w), pick(w)),
                lambda: c.add(Op.INDEX, w, pick(part), pick(w), pick(w), pick(w)),
            ]
        )()

    for _ in range(30):
        by_width[width := rng.randint(1, 3)].append(make(width))
    claims = []
    for _ in range(120):
        same = c.equal(pick(width := rng.randint(1, 3)), pick(width))
        claims.append(c.implies(c.all([pick(1), pick(1)]), rng.choice([same, c.not_(same)])))
    return c, claims


@pytest.mark.parametrize("seed", range(20))
def test_what_is_proved_is_true(seed):
    rng = random.Random(seed)
    circuit, claims = random_circuit(rng)
    verify_nodes(circuit.nodes)
    values = evaluate_nodes(circuit.nodes, VECTORS, len(ROWS))
    closed = set(rng.sample(range(40), seed % 4))
    tables = TruthTables(circuit.nodes, lambda at: at not in closed)
    proved = [claim for claim in claims if tables.prove(claim)]
    assert proved
    assert all(all(values[claim]) for claim in proved)


def test_routing_is_proved_at_any_width():
    c = Circuit()
    op, (a, b) = (
        c.source(Pin("input", "op"), 11),
        (c.source(Pin("input", n), 1 << 20) for n in "ab"),
    )
    is_seven = c.equal(op, c.const(7, 11))
    port = c.mux(c.slice(op, 0, 1), a, c.add(Op.NOT, 1 << 20, b))
    right, wrong = (c.implies(is_seven, c.equal(port, value)) for value in (a, b))
    tables = TruthTables(c.nodes, lambda _: True)
    assert (tables.prove(right), tables.prove(wrong)) == (True, False)


def test_two_wirings_of_one_value_are_called_equal_only_if_they_are():
    c = Circuit()
    a = c.source(Pin("input", "a"), 3)
    bits = [c.slice(a, k, 1) for k in range(3)]
    wide = [a, c.join([bits[0], c.slice(a, 1, 2)]), c.join([c.slice(a, 1, 2), bits[0]])]
    wide += [c.add(Op.REPEAT, 3, bit) for bit in bits]
    wide += [c.add(Op.REVERSE, 3, value) for value in wide]
    narrow = [c.slice(value, low, 2) for value in wide for low in (0, 1)]
    claims = [c.equal(*pair) for values in (wide, narrow) for pair in product(values, repeat=2)]
    values = evaluate_nodes(c.nodes, VECTORS, len(ROWS))
    proved = [claim for claim in claims if TruthTables(c.nodes, lambda _: True).prove(claim)]
    assert len(proved) > len(wide + narrow)
    assert all(all(values[claim]) for claim in proved)
