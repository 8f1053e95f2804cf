"""Each kind of fold, twice: the behaviour is unchanged, and the operators are gone."""

import pytest

import xlsshare
from tests.support import designs, large, tools

SUMS, ORDERS, SHIFTS = ("add", "sub"), ("ult", "slt"), ("shl", "shr", "sra")
PRODUCTS, DIVISIONS = ("umul", "smul"), ("udivmod", "sdivmod")
PORTS = "input [1:0] s, input [31:0] a, b, c, d, input [4:0] n, input k, output [31:0] y"
SIGNED = "wire signed [31:0] sa = a, sb = b; wire signed [15:0] ha = a, hb = b;"
KINDS = {
    "add with sub": ("y = s[0] ? a - b : c + d", SUMS, 1),
    "negation": ("y = s[0] ? -a : c + d", SUMS, 1),
    "carry in": ("y = s[0] ? a + b + k : c - d", SUMS, 1),
    "orderings": (
        "y = s == 0 ? a - b : s == 1 ? a < b : s == 2 ? sa < sb : a + b",
        SUMS + ORDERS,
        1,
    ),
    "no exclusion": ("y = s[0] ? {a < b, 31'd0} ^ (a - b) : c + d", SUMS + ORDERS, 1),
    "comparators": ("y = s[0] ? a >= c : a < d", SUMS + ORDERS, 1),
    "shifts": ("y = s == 0 ? a << n : s == 1 ? a >> n : $unsigned(sa >>> n)", SHIFTS, 1),
    "rotate": ("y = s[0] ? a << n | a >> 32 - n : b >> n", SHIFTS, 1),
    "rotate right": ("y = s[0] ? a >> n | a << 32 - n : b >> n", SHIFTS, 1),
    "rotate by a negation": ("y = s[0] ? a << n | a >> (-n & 31) : b >> n", SHIFTS, 1),
    "funnel": ("y = s[0] ? a << n | c >> 32 - n : b >> n", SHIFTS, 1),
    "rotate of 24 bits": (
        "y = s[0] ? {a[23:0] << n[3:0] | a[23:0] >> 24 - n[3:0]} : b >> n",
        SHIFTS,
        1,
    ),
    "rotate of a sum": ("y = a + b << n | a + b >> 32 - n", SHIFTS, 1),
    "dynamic slice": ("y = s[0] ? a[n[3:0] +: 16] : b << n", SHIFTS, 1),
    "signs": ("y = s[0] ? $unsigned(32'sd0 + ha * hb) : c[15:0] * d[15:0]", PRODUCTS, 1),
    "extended by hand": (
        "y = s[0] ? {{16{a[15]}}, a[15:0]} * {16'd0, b[15:0]} : c * d",
        PRODUCTS,
        1,
    ),
    "masks": ("y = {32{s == 1}} & a * b | {32{s == 2}} & c * d", PRODUCTS, 1),
    "compared": ("y = (a < b ? a * c : 0) ^ (b < a ? b * d : 0)", PRODUCTS, 1),
    "divisions": (
        "y = s == 0 ? {ha / hb} : s == 1 ? {ha % hb} : "
        "s == 2 ? a[15:0] / b[15:0] : c[15:0] % d[15:0]",
        DIVISIONS,
        1,
    ),
    "visible together": ("y = (s[0] ? a * b : 0) ^ (s[1] ? c * d : 0)", PRODUCTS, 2),
    "constant factors": ("y = s[0] ? a * 5 : b * 129", PRODUCTS, 2),
}


def left(design, kinds):
    return sum(designs.ops(design)[kind] for kind in kinds)


@pytest.mark.parametrize(("statement", "kinds", "count"), KINDS.values(), ids=KINDS)
def test_kind(statement, kinds, count):
    source = f"module m({PORTS}); {SIGNED} assign {statement}; endmodule"
    result = xlsshare.optimize(design := designs.from_verilog(source))
    assert left(design, kinds) > 1
    assert (left(result.design, kinds), result.verdict, result.notes) == (count, "proved", ())
    assert result.after.area <= result.before.area
    tools.assert_drops_in(source, result.design)


def test_narrow_sums_side_by_side_need_no_more_than_the_wide_one():
    result = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "simd_addsub.v"))
    sums = [node.width for node in result.design.main.graph.nodes if repr(node.op) in SUMS]
    assert 32 <= sum(sums) <= 32 + len(sums)


def cone(name, x, y, constant):
    """Cheap gates in series: none of them pays for a multiplexer alone."""
    lines, value = [f"{name}k: bits[32] = literal(value={constant})"], x
    for k, op in enumerate(("xor", "add", "and", "xor", "or", "xor", "add", "xor")):
        lines.append(f"{name}r{k}: bits[32] = reverse({value})")
        lines.append(f"{name}{k}: bits[32] = {op}({name}r{k}, {f'{name}k' if k == 2 else y})")
        value = f"{name}{k}"
    return "\n".join(lines)


@pytest.mark.parametrize("constant", ["0xffffffff", "0xffff7fff"], ids=["equal", "nearly equal"])
def test_whole_cones(constant):
    body = f"{cone('p', 'a', 'b', '0xffffffff')}\n{cone('q', 'c', 'd', constant)}"
    body += "\nr: bits[32] = sel(s, cases=[p7, q7])"
    design = designs.function("s:1 a:32 b:32 c:32 d:32", body)
    result = xlsshare.optimize(design)
    assert "cone" in [fold.unit for fold in result.folds]
    assert left(result.design, SUMS) == 2
    assert result.after.area < 0.7 * result.before.area
    xlsshare.assert_behaves_alike(design, result.design)


def test_two_floating_point_adders_become_one():
    design = xlsshare.load(tools.shared("bench/designs/fpu32.ir"))
    result = xlsshare.optimize(design)
    assert (result.verdict, result.notes) == ("proved", ())
    assert result.after.area < 0.8 * result.before.area
    xlsshare.assert_behaves_alike(design, result.design, cycles=40)


def test_a_stray_twin_does_not_block_the_third_of_three_cones():
    tools.need("xls")
    design = xlsshare.load(tools.NETLISTS / "fpu32.x")
    result = xlsshare.optimize(design)
    assert (left(design, SHIFTS), left(result.design, SHIFTS), result.verdict) == (12, 5, "proved")
    xlsshare.assert_behaves_alike(design, result.design, cycles=40)


def test_where_nothing_pays_the_design_is_left_as_it_is():
    design = designs.function(
        "s:1 a:4 b:4 c:4 d:4",
        "p: bits[4] = add(a, b)\nq: bits[4] = add(c, d)\nr: bits[4] = sel(s, cases=[p, q])",
    )
    assert xlsshare.optimize(design, target="fpga").design == design


def test_keep():
    design = xlsshare.load(tools.NETLISTS / "rv32m_mul.ir")
    result = xlsshare.optimize(design, keep=["smul.54*"])
    assert designs.multipliers(result.design) == 2
    assert "smul.54" not in [member.name for fold in result.folds for member in fold.members]
    with pytest.raises(xlsshare.InputError, match="no operator is named 'typo'"):
        xlsshare.optimize(design, keep="typo")


@pytest.mark.parametrize("name", ["dsp_modes", "rv32i_alu", "ntt_butterfly"])
def test_a_bound_is_met(name):
    design = xlsshare.load(tools.NETLISTS / f"{name}.ir")
    tight, loose = (xlsshare.optimize(design, max_delay=bound) for bound in (1.0, 3.0))
    assert tight.after.delay <= tight.before.delay + 1e-6
    assert (tight.meets_bound, tight.bound) == (True, tight.before.delay)
    assert loose.after.area <= tight.after.area <= tight.before.area


def test_a_bound_below_the_original_is_reported_as_missed():
    result = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "rv32m_mul.ir"), max_delay="10ps")
    assert (result.bound, result.meets_bound) == (10, False)
    assert result.after.delay <= result.before.delay + 1e-6


@pytest.mark.parametrize("effort", ["low", "high"])
def test_effort(effort):
    result = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "rv32m_mul.ir"), effort=effort)
    assert (designs.multipliers(result.design), result.verdict) == (1, "proved")


@pytest.mark.parametrize(("shape", "size", "count"), [("lanes", 40, 40), ("states", 150, 1)])
def test_large_shapes_end_the_same_on_any_number_of_cores(shape, size, count):
    design = designs.from_ir(large.SHAPES[shape](size).ir)
    one, two = (xlsshare.optimize(design, jobs=jobs) for jobs in (1, 2))
    assert (designs.multipliers(one.design), one.verdict) == (count, "proved")
    assert designs.text_of(one.design, ".v") == designs.text_of(two.design, ".v")
    assert any("piece by piece" in note for note in one.notes) == (shape == "states")
    xlsshare.assert_behaves_alike(design, one.design, cycles=4)


def test_a_chain_deeper_than_pythons_stack():
    text = large.chain(1100).ir
    design = xlsshare.optimize(designs.from_ir(text)).design
    assert left(design, SUMS) == 1100
    rows = tools.random_rows(design.main, 2)
    expected = tools.interpret(text, design.main, rows)
    assert tools.interpret(designs.text_of(design, ".ir"), design.main, rows) == expected
    assert designs.simulated(design, rows) == expected


def test_products_of_the_same_factors_need_no_multiplexer():
    """With the factors of some members swapped, both ports would select between a and b."""
    result = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "rv32m_mul.ir"))
    nodes = result.design.main.graph.nodes
    (unit,) = (node for node in nodes if repr(node.op) == "umul")
    assert sorted(nodes[arg].pin.name for arg in unit.args) == ["a", "b"]
