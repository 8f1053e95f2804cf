"""Each mapping is run on every input at small widths, and proved at large ones."""

import itertools

import pytest

import xlsshare
from tests.support import designs
from xlsshare import EquivalenceMapping, Op, Shape
from xlsshare.ir.builder import Builder
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import is_well_formed
from xlsshare.solvers.smt import prove

MAPPINGS = xlsshare.default_mapper().mappings
WIRINGS = {
    "plain": lambda b, x: x,
    "zero-extended": lambda b, x: b.resize(b.slice(x, 0, b.width(x) - 1), b.width(x)),
    "sign-extended": lambda b, x: b.resize(b.slice(x, 0, b.width(x) - 1), b.width(x), signed=True),
    "shifted": lambda b, x: b.resize(b.slice(x, 1, b.width(x) - 1), b.width(x)),
}


def variants(needs):
    """The least unit, and some that a wider partner would ask for."""
    for more, *ports in itertools.product((0, 1, 2), *[(0, 1)] * len(needs.operands)):
        operands = tuple(map(int.__add__, needs.operands, ports))
        if is_well_formed(variant := Shape(needs.op, needs.width + more, operands)):
            yield variant


def claims(mapping, shapes):
    """Graphs whose last node says that the unit, with anything on its spare bits, is right."""
    for shape, wiring in itertools.product(filter(is_well_formed, shapes), WIRINGS.values()):
        b = Builder()
        inputs = [b.source(Pin("input", str(k)), w) for k, w in enumerate(shape.operands)]
        args = tuple(wiring(b, x) if b.width(x) > 1 else x for x in inputs)
        original = b.verbatim(Node(shape.op, shape.width, args))
        for option in xlsshare.NodeEquivalenceMapper(mapping).options(b, original):
            for variant in variants(option.needs):
                own = Builder.resume(b.nodes)
                operands, stand_in, result = option.adapter(own, original, variant)
                wanted = zip(operands, variant.operands, strict=True)
                ports = tuple(
                    own.concat(x, own.source(Pin("spare", str(k)), width - own.width(x)))
                    for k, (x, width) in enumerate(wanted)
                )
                unit = own.verbatim(Node(variant.op, variant.width, ports))
                own.verbatim(Node(Op.EQ, 1, (original, result)))
                circuit = Circuit(own.nodes)
                same = circuit.paste(own.nodes, onto={own.nodes[stand_in].pin: unit})
                yield logic_behind(circuit.nodes, same)


def shapes_of(mapping, widths, operands):
    for op, width, pair, carry in itertools.product(mapping.ops, widths, operands, ((), (1,))):
        yield Shape(op, width, (*pair, *carry))


@pytest.mark.parametrize("mapping", MAPPINGS, ids=lambda mapping: mapping.name)
def test_on_every_input_at_small_widths(mapping):
    shapes = shapes_of(mapping, (1, 2, 3, 6), ((1, 1), (2, 2), (3, 3), (3, 2), (2, 3), (3, 1)))
    found = set(claims(mapping, shapes))
    assert found
    for nodes in found:
        sources = [node for node in nodes if node.pin]
        rows = list(itertools.product(*(range(1 << node.width) for node in sources)))
        vectors = dict(zip((node.pin for node in sources), zip(*rows, strict=True), strict=True))
        assert all(evaluate_nodes(nodes, vectors, len(rows))[-1]), nodes


@pytest.mark.parametrize("mapping", MAPPINGS, ids=lambda mapping: mapping.name)
def test_proved_at_large_widths(mapping):
    found = list(claims(mapping, shapes_of(mapping, (1, 32, 64), ((32, 32), (32, 5)))))
    assert found
    for nodes in found[:: 1 + len(found) // 24]:
        assert prove(nodes, 200_000).holds, nodes


class ParityOfAnyWidth(EquivalenceMapping):
    ops = (Op.PARITY,)

    def needs(self, b, original):
        return b.shape(original)

    def operands(self, b, original, variant):
        return [b.resize(b.nodes[original].args[0], variant.operands[0])]

    def result(self, b, original, variant, unit):
        return unit


class SignExtendedParity(ParityOfAnyWidth):
    def operands(self, b, original, variant):
        return [b.resize(b.nodes[original].args[0], variant.operands[0], signed=True)]


class MisfitParity(ParityOfAnyWidth):
    def result(self, b, original, variant, unit):
        return b.resize(unit, 2)


PARITIES = """
    p: bits[1] = xor_reduce(x)
    q: bits[1] = xor_reduce(y)
    u: bits[16] = umul(a, b)
    v: bits[16] = umul(a, c)
    first: bits[17] = concat(p, u)
    second: bits[17] = concat(q, v)
    r: bits[17] = sel(s, cases=[first, second])
"""


def with_mapping(mapping):
    mapper = xlsshare.default_mapper()
    mapper.register(mapping)
    design = designs.function("s:1 x:32 y:31 a:8 b:8 c:8", PARITIES)
    return design, designs.forced(design, mapper=mapper)


def test_a_mapping_from_outside_is_used_and_proved():
    design, result = with_mapping(ParityOfAnyWidth())
    assert (result.verdict, designs.ops(result.design)["parity"]) == ("proved", 1)
    assert "ParityOfAnyWidth" in {m.mapping for fold in result.folds for m in fold.members}
    assert designs.ops(designs.forced(design).design)["parity"] == 2
    xlsshare.assert_behaves_alike(design, result.design)


def test_a_wrong_mapping_is_dropped_and_the_other_folds_stay():
    design, result = with_mapping(SignExtendedParity())
    assert result.notes == ("dropped a fold of q (SignExtendedParity): the solver found it wrong",)
    assert (designs.ops(result.design)["parity"], designs.multipliers(result.design)) == (2, 1)
    xlsshare.assert_behaves_alike(design, result.design)


def test_a_mapping_that_gives_the_wrong_width_is_named():
    with pytest.raises(xlsshare.InputError, match=r"MisfitParity gives .* a result of 2"):
        with_mapping(MisfitParity())
