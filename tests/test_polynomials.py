"""Algebra calls two values equal only if they are: on identities, and on what nearly is one."""

import random
from itertools import combinations, product

import pytest

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.ops import Op
from xlsshare.solvers.parities import have_equal_parities
from xlsshare.solvers.polynomials import are_equal

PINS = [Pin("input", name) for name in "abc"]
ROWS = list(product(range(4), repeat=len(PINS)))
VECTORS = {pin: [row[k] for row in ROWS] for k, pin in enumerate(PINS)}
WIDTH = 6
SHAPES = [
    (op, left, right)
    for op in (Op.ADD, Op.SUB, Op.UMUL, Op.SMUL)
    for left, right in [("a", "b"), ((Op.ADD, "a", "b"), "c"), ("a", (Op.SUB, "b", "c"))]
]


class Variants:
    """Builds one expression in many ways: with other widths, signs, carries and wiring."""

    def __init__(self, seed):
        self.c, self.rng = Circuit(), random.Random(seed)

    def resized(self, value, width):
        c, own = self.c, self.c.width(value)
        if width <= own:
            return c.slice(value, 0, width)
        sign = c.add(Op.REPEAT, width - own, c.slice(value, own - 1, 1))
        return c.join([value, self.rng.choice([sign, c.const(0, width - own)])])

    def rewired(self, value):
        c, width, chance = self.c, self.c.width(value), self.rng.random()
        if chance < 0.1:
            return c.add(self.rng.choice([Op.NOT, Op.REVERSE]), width, value)
        return c.slice(value, 1, width - 1) if chance < 0.2 and width > 1 else value

    def build(self, shape):
        c, rng = self.c, self.rng
        if isinstance(shape, str):
            return self.rewired(c.source(Pin("input", shape), 2))
        op, *operands = shape
        width, values = rng.randint(2, WIDTH), [self.build(each) for each in operands]
        if op in (Op.ADD, Op.SUB):
            values = [self.resized(value, width) for value in values]
        if op is Op.ADD and rng.random() < 0.1:
            values.append(c.const(1, 1))
        return self.rewired(c.add(op, width, *values))


def proved(c, pairs):
    """The pairs that algebra calls equal. Each is checked on every input."""
    verify_nodes(c.nodes)
    values = evaluate_nodes(c.nodes, VECTORS, len(ROWS))
    found = [pair for pair in pairs if are_equal(c.nodes, *pair)]
    assert [pair for pair in found if values[pair[0]] != values[pair[1]]] == []
    return found


@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_what_is_proved_is_true(seed):
    v = Variants(seed)
    values = [v.resized(v.build(SHAPES[seed]), WIDTH) for _ in range(30)]
    # A sum with 0 is the same value, which only algebra can show.
    values += [v.c.add(Op.ADD, WIDTH, each, v.c.const(0, WIDTH)) for each in values[:5]]
    assert proved(v.c, combinations(values, 2))


class Example:
    """A circuit over three inputs of two bits."""

    def __init__(self):
        self.c = Circuit()
        self.inputs = [self.c.source(pin, 2) for pin in PINS]

    def wide(self, value, width, *, signed=False):
        c, own = self.c, self.c.width(value)
        if width == own:
            return value
        sign = c.add(Op.REPEAT, width - own, c.slice(value, own - 1, 1))
        return c.join([value, sign if signed else c.const(0, width - own)])

    def sum(self, op, width, *values, signed=False):
        return self.c.add(op, width, *(self.wide(each, width, signed=signed) for each in values))

    def assert_not_proved(self, one, other):
        values = evaluate_nodes(self.c.nodes, VECTORS, len(ROWS))
        assert values[one] != values[other]
        assert not are_equal(self.c.nodes, one, other)


def test_a_product_distributes():
    e = Example()
    a, b, c = e.inputs
    factored = e.c.add(Op.UMUL, 5, a, e.sum(Op.ADD, 3, b, c))
    products = (e.c.add(Op.UMUL, 5, a, each) for each in (b, c))
    assert proved(e.c, [(factored, e.sum(Op.ADD, 5, *products))])


def test_unlike_operators_on_the_same_operands():
    e = Example()
    a, b, _ = e.inputs
    total, difference = (e.sum(op, 4, a, b) for op in (Op.ADD, Op.SUB))
    carried = e.c.add(Op.ADD, 4, *e.c.nodes[total].args, e.c.const(1, 1))
    products = (e.c.add(op, 4, a, b) for op in (Op.UMUL, Op.SMUL))
    for pair in combinations([total, difference, carried, *products], 2):
        e.assert_not_proved(*pair)


def test_only_the_top_bit_differs():
    e = Example()
    a, b, _ = e.inputs
    e.assert_not_proved(e.sum(Op.ADD, 3, a, b), e.wide(e.sum(Op.ADD, 2, a, b), 3))
    e.assert_not_proved(e.wide(a, 3, signed=True), e.wide(a, 3))


def test_only_one_lane_differs():
    e = Example()
    a, b, c = e.inputs
    lanes = [e.sum(Op.ADD, 2, *pair) for pair in ((a, b), (b, a), (a, c))]
    assert proved(e.c, [(e.c.join([lanes[0], lanes[2]]), e.c.join([lanes[1], lanes[2]]))])
    e.assert_not_proved(e.c.join([lanes[0], lanes[2]]), e.c.join([lanes[1], lanes[0]]))


@pytest.mark.parametrize("constant", [1, 3], ids=["overflow", "underflow"])
def test_a_signed_sum_that_does_not_fit(constant):
    e = Example()
    operands = e.inputs[0], e.c.const(constant, 2)
    narrow, wide = (e.sum(Op.ADD, width, *operands, signed=True) for width in (2, 4))
    e.assert_not_proved(e.wide(narrow, 4, signed=True), wide)


def test_a_square_of_a_sum():
    e = Example()
    a, b, _ = e.inputs
    bit = e.c.slice(e.sum(Op.ADD, 2, a, b), 0, 1)
    carry = e.c.slice(e.c.nodes[bit].args[0], 1, 1)
    both = e.c.add(Op.UMUL, 1, bit, carry)
    for other in (bit, carry, e.c.const(0, 1)):
        e.assert_not_proved(both, other)


def test_upper_bits_that_the_lower_ones_carry_into_or_borrow_from():
    e = Example()
    a, b, _ = e.inputs
    low_a, low_b, high_a, high_b = (e.c.slice(each, k, 1) for k in (0, 1) for each in (a, b))
    e.assert_not_proved(e.c.slice(e.sum(Op.ADD, 3, a, b), 1, 2), e.sum(Op.ADD, 2, high_a, high_b))
    two = e.c.join([low_a, e.c.const(1, 1)])  # 2 + a[0], which b[0] may borrow from
    upper = e.c.slice(e.sum(Op.SUB, 3, two, low_b), 1, 2)
    e.assert_not_proved(upper, e.c.const(1, 2))


def test_a_signed_product_is_bounded_by_all_four_corners():
    e = Example()
    a, b, _ = e.inputs
    narrow, wide = (e.c.add(Op.SMUL, width, a, b) for width in (3, 5))
    e.assert_not_proved(e.wide(narrow, 5, signed=True), wide)
    e.assert_not_proved(e.wide(narrow, 5), wide)


def test_one_upper_bit_of_a_sum_that_was_cut_below_it():
    """Modulo 2, a coefficient of -1 is also 1, but half of it is not."""
    e = Example()
    a, b, c = e.inputs
    inner = e.sum(Op.ADD, 3, a, b)
    upper = e.sum(Op.ADD, 3, e.c.slice(inner, 1, 2), c)
    whole = e.sum(Op.ADD, 4, e.sum(Op.ADD, 4, a, e.c.join([e.c.const(0, 1), c])), b)
    assert proved(e.c, [(e.c.slice(upper, 0, 1), e.c.slice(whole, 1, 1))])


@pytest.mark.parametrize("seed", range(4))
def test_xor_networks_are_called_equal_only_if_they_are(seed):
    e, rng = Example(), random.Random(seed)
    c, bits = e.c, [e.c.slice(each, k, 1) for each in e.inputs[:2] for k in (0, 1)]
    for _ in range(60):
        x, y, z = rng.choices(bits, k=3)
        makers = [
            (Op.XOR, x, y),
            (Op.NOT, x),
            (Op.PARITY, c.join([x, y, z])),
            (Op.SELECT, x, y, c.not_(y)),
            (Op.SELECT, x, y, z),
        ]
        op, *args = rng.choice(makers)
        bits.append(c.add(op, 1, *args))
    values = evaluate_nodes(c.nodes, VECTORS, len(ROWS))
    found = [pair for pair in combinations(bits, 2) if have_equal_parities(c.nodes, *pair)]
    assert found
    assert all(values[one] == values[other] for one, other in found)
