"""The builder's canonical forms, and the solver's view of each op, against the op table."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlsshare.errors import InternalError
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Node, Pin, verify_nodes
from xlsshare.ir.ops import Op, Shape, is_well_formed, mask, meaning
from xlsshare.solvers.smt import prove

SHAPES = [
    shape
    for op in Op
    for width in (1, 2, 3, 4, 6)
    for count in (1, 2, 3)
    for operands in itertools.product((1, 2, 3), repeat=count)
    if op is not Op.SOURCE and is_well_formed(shape := Shape(op, width, operands))
]


def test_equal_things_exist_once():
    b = Builder()
    x, y = (b.source(Pin("input", name), 8) for name in "xy")
    assert b.add(x, y) == b.add(y, x) != b.sub(x, y) != b.sub(y, x)
    assert b.concat(b.slice(x, 0, 3), b.slice(x, 3, 5)) == b.not_(b.not_(x)) == x
    assert b.concat(*(b.bit(x, 7 - k) for k in range(8))) == b.reverse(x)
    assert b.concat(x, b.bit(x, 7), b.bit(x, 7)) == b.resize(x, 10, signed=True)


@pytest.mark.parametrize("op", [op for op in Op if op not in (Op.SOURCE, Op.CONST)], ids=repr)
@given(data=st.data())
def test_the_builder_keeps_the_meaning_of_what_it_simplifies(op, data):
    shape = data.draw(st.sampled_from([shape for shape in SHAPES if shape.op is op]))
    b, pin = Builder(), Pin("input", "x")
    x, args = b.source(pin, 5), []
    singles = [
        b.const(0, 1),
        b.const(1, 1),
        *(b.bit(v, k) for v in (x, b.not_(x)) for k in range(5)),
    ]
    for width in shape.operands:
        alike = [arg for arg in args if b.width(arg) == width]
        wired = st.lists(st.sampled_from(singles), min_size=width, max_size=width)
        plain = [b.const(0, width), b.const(-1, width), b.slice(x, 0, width), *alike]
        args.append(data.draw(st.sampled_from(plain) | wired.map(lambda bits: b.concat(*bits))))
    made = b.make(op, shape.width, args)
    verify_nodes(b.nodes)
    values = evaluate_nodes(b.nodes, {pin: range(32)}, 32)
    assert list(values[made]) == list(map(meaning(shape), *(values[arg] for arg in args)))


@pytest.mark.parametrize("op", sorted({shape.op for shape in SHAPES}, key=repr), ids=repr)
def test_the_solver_gives_each_op_the_table_s_meaning(op):
    """The op on unknown inputs must equal a look-up in its own truth table, and no other table."""
    for shape in [s for s in SHAPES if s.op is op and sum(s.operands) <= 6][-6:]:
        b = Builder()
        inputs = [b.source(Pin("input", str(k)), w) for k, w in enumerate(shape.operands)]
        rows = itertools.product(*(range(1 << width) for width in shape.operands))
        table = [meaning(shape)(*row) for row in rows]
        computed = b.verbatim(Node(op, shape.width, tuple(inputs)))
        for last, holds in ((table[-1], True), (table[-1] ^ 1, False)):
            cases = [b.const(value, shape.width) for value in (*table[:-1], last)]
            b.verbatim(Node(Op.EQ, 1, (computed, b.index(b.concat(*inputs[::-1]), cases))))
            assert prove(b.nodes, 10**6).holds is holds, shape


def test_a_very_wide_choice_becomes_a_tree_with_the_same_meaning():
    b, pin = Builder(), Pin("input", "i")
    index, cases = b.source(pin, 9), [b.const(k * 7, 12) for k in range(300)]
    arms = [(b.less(index, b.const(k + 1, 9)), case) for k, case in enumerate(cases)]
    made = b.index(index, cases), b.select(arms, cases[-1])
    values = evaluate_nodes(b.nodes, {pin: range(512)}, 512)
    assert max(len(node.args) for node in b.nodes) < 300
    assert values[made[0]] == values[made[1]] == [min(k, 299) * 7 for k in range(512)]


@pytest.mark.parametrize(
    "node",
    [
        Node(Op.ADD, 4, (0, 1)),
        Node(Op.NOT, 4, (2,)),
        Node(Op.SLICE, 3, (0,), 2),
        Node(Op.CONST, 2, (), mask(3)),
        Node(Op.SOURCE, 4),
    ],
)
def test_the_verifier_refuses_ill_formed_nodes(node):
    sources = [Node(Op.SOURCE, w, pin=Pin("input", str(w))) for w in (4, 5)]
    verify_nodes(sources)
    with pytest.raises(InternalError, match="%2"):
        verify_nodes([*sources, node])
