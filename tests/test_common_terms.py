"""Hardware that is needed at the same time shares the parts that it has in common."""

from dataclasses import replace

import pytest

import xlsshare
from tests.support import designs, edits, tools
from xlsshare.ir.builder import Builder
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel.obligations import Kind
from xlsshare.proof.transformations import Identity, Substitution

MATRIX = """module m(input signed [7:0] a, b, input [7:0] c, output signed [19:0] x, y, z);
  wire signed [8:0] u = {1'b0, c};
  assign x = a * 77 + b * 150 + u * 29 + 128;
  assign y = a * -43 - b * 85 + (u <<< 7);
  assign z = a * 107 + b * 150 - u * 21;
endmodule"""
LOOP = """module m(input clk, rst, input [7:0] x, output reg [11:0] y);
  localparam [31:0] TAPS = {8'd91, 8'd183, 8'd45, 8'd213};
  reg [15:0] s [0:3];
  integer i;
  always @(posedge clk) begin
    for (i = 0; i < 4; i = i + 1) s[i] <= rst ? 16'd0 : x * TAPS[8*i +: 8] + (i ? s[i-1] : 16'd0);
    y <= s[3] >> 4;
  end
endmodule"""
CRC = """module m(input [15:0] c, d, output reg [15:0] y);
  integer i;
  always @* begin
    y = c;
    for (i = 0; i < 16; i = i + 1) y = {y[14:0], 1'b0} ^ (y[15] ^ d[i] ? 16'h8bb7 : 16'h0);
  end
endmodule"""
PARITIES = """module m(input [7:0] a, b, c, d, e, output [7:0] p, q, r);
  assign p = a ^ b ^ c ^ d;
  assign q = e ^ d ^ c ^ b;
  assign r = d ^ a ^ e ^ b ^ c;
endmodule"""
COMPLEX = """module m(input signed [11:0] a, b, c, d, output signed [24:0] re, im);
  assign re = a * c - b * d;
  assign im = a * d + b * c;
endmodule"""
NEIGHBOUR = """module m(input [11:0] a, b, output [24:0] p, q);
  assign p = a * b;
  assign q = (b + 25'd1) * a;
endmodule"""
DISTANCE = """module m(input [23:0] a, b, output [23:0] y, output less);
  assign less = a < b;
  assign y = less ? b - a : a - b;
endmodule"""
FLAGS = """module m(input [1:0] op, input [31:0] a, b, output reg [31:0] r, output reg z, p);
  always @* case (op)
    0: begin r = a & b; z = r == 0; p = ^r; end
    1: begin r = a + b; z = r == 0; p = ^r; end
    2: begin r = a | ~b; z = r == 0; p = ^r; end
    3: begin r = a >> 3; z = r == 0; p = ^r; end
  endcase
endmodule"""
SHORT_SHIFT = """module m(input [31:0] a, b, input [4:0] n, output [31:0] y);
  assign y = n < 4 ? a >> n : b;
endmodule"""
DIGITS = """module m(input [11:0] x, output [3:0] ones, tens, hundreds, thousands);
  assign ones = x % 10, tens = x / 10 % 10, hundreds = x / 100 % 10, thousands = x / 1000;
endmodule"""

SPELLED = """module m(input [31:0] a, b, output reg gt, eq, lt);
  integer i;
  always @* begin
    gt = 0; eq = 1; lt = 0;
    for (i = 0; i < 32; i = i + 1) if (a[i] != b[i]) begin gt = a[i]; eq = 0; lt = b[i]; end
  end
endmodule"""


def optimized(source, **settings):
    result = xlsshare.optimize(designs.from_verilog(source), jobs=1, **settings)
    assert (result.verdict, result.notes) == ("proved", ())
    is_clocked = "clk" in source
    tools.assert_drops_in(
        source, result.design, ["clk"] * is_clocked, {"rst": 1} if is_clocked else {}
    )
    return result


def nodes_of(result, *ops):
    return [node for node in result.design.main.graph.nodes if repr(node.op) in ops]


@pytest.mark.parametrize("source", [MATRIX, LOOP], ids=["matrix", "loop"])
def test_constant_products_become_one_graph_of_adders(source):
    result = optimized(source)
    assert designs.multipliers(result.design) == 0
    assert result.after.area < 0.85 * result.before.area


@pytest.mark.parametrize("source", [CRC, PARITIES], ids=["crc", "words"])
def test_xor_networks_share_partial_sums(source):
    result = optimized(source)
    assert result.after.area <= result.before.area
    if source is PARITIES:
        assert sum(x.width * (len(x.args) - 1) for x in nodes_of(result, "xor")) == 5 * 8


@pytest.mark.parametrize(("source", "multipliers"), [(COMPLEX, 3), (NEIGHBOUR, 1)])
def test_an_identity_saves_a_multiplier(source, multipliers):
    assert designs.multipliers(optimized(source).design) == multipliers


def test_opposite_differences_and_their_comparison_take_two_carry_chains():
    counts = designs.ops(optimized(DISTANCE).design)
    assert counts["add"] + counts["sub"] + counts["ult"] == 2


def test_flags_are_computed_once_after_the_select():
    result = optimized(FLAGS)
    nodes = result.design.main.graph.nodes
    wide = [x for x in nodes_of(result, "eq", "parity") if nodes[x.args[0]].width > 2]
    assert sorted(repr(node.op) for node in wide) == ["eq", "parity"]


def test_three_flags_that_were_spelled_bit_by_bit_take_two_comparisons():
    assert designs.ops(optimized(SPELLED).design) == {"eq": 1, "ult": 1, "or": 1}


def chain_of_gates(bits, top="a[15] & ~b[15]"):
    """A module that says whether a > b, or nearly: only these bits below the top one count."""
    rest = "1'b0"
    for k in bits:
        rest = f"(a[{k}] & ~b[{k}] | ~(a[{k}] ^ b[{k}]) & {rest})"
    flag = f"{top} | ~(a[15] ^ b[15]) & {rest}"
    return f"module m(input [15:0] a, b, output y); assign y = {flag}; endmodule"


@pytest.mark.parametrize(
    ("source", "comparisons"),
    [
        (chain_of_gates(range(15)), ["ult"]),
        (chain_of_gates(range(15), top="~a[15] & b[15]"), ["slt"]),
        (chain_of_gates(range(4, 15)), ["ult"]),
        (chain_of_gates([k for k in range(15) if k != 7]), []),
        (chain_of_gates(range(15), top="a[15] & ~b[15] | a == 4660 & b == 22136"), []),
    ],
    ids=["unsigned", "signed", "upper bits", "a bit left out", "one more case"],
)
def test_gates_become_a_comparison_only_if_they_are_one(source, comparisons):
    assert [repr(node.op) for node in nodes_of(optimized(source), "ult", "slt")] == comparisons


@pytest.mark.parametrize(("sign", "gates"), [(8, 0), (7, 2)])
def test_an_overflow_that_the_widths_rule_out_becomes_a_constant(sign, gates):
    source = f"""module m(input signed [7:0] a, b, output [7:0] y, output over);
      wire signed [8:0] sum = a + b;
      assign y = sum[7:0], over = ~a[7] & ~b[7] & sum[{sign}];
    endmodule"""
    assert designs.ops(optimized(source).design)["and"] == gates


def test_a_shift_has_only_the_stages_that_its_condition_allows():
    result = optimized(SHORT_SHIFT)
    (shift,) = nodes_of(result, "shr")
    assert result.design.main.graph.nodes[shift.args[1]].width == 2


def test_divisions_by_constants_never_become_a_general_divider():
    source = """module m(input s, input [15:0] a, output [15:0] y);
      assign y = s ? a / 10 : a / 7; endmodule"""
    for result in (optimized(source), optimized(DIGITS)):
        nodes = result.design.main.graph.nodes
        divisors = [nodes[each.args[1]] for each in nodes_of(result, "udivmod")]
        assert {repr(each.op) for each in divisors} == {"const"}


@pytest.mark.parametrize("source", [MATRIX, COMPLEX, FLAGS, SHORT_SHIFT, PARITIES, SPELLED])
def test_each_can_be_written_as_an_edit(source):
    _, text = edits.edited(source)
    assert text != source
    edits.assert_alike(source, text, first=0)


@pytest.mark.parametrize("source", [COMPLEX, DISTANCE])
def test_the_delay_bound_is_kept(source):
    assert optimized(source).after.delay > (result := optimized(source, max_delay=1.0)).before.delay
    assert result.meets_bound


def test_an_fpga_keeps_constant_products_that_fit_fewer_resources_that_way():
    result = optimized(MATRIX, target="xc7")
    assert result.after.area <= result.before.area


def test_xls_ir_gains_too():
    body = """
        k: bits[16] = literal(value=2731)
        n: bits[16] = literal(value=5463)
        p: bits[16] = umul(a, k)
        q: bits[16] = umul(a, n)
        r: bits[32] = concat(p, q)"""
    design = designs.function("a:16", body)
    result = xlsshare.optimize(design)
    assert (result.verdict, designs.multipliers(result.design)) == ("proved", 0)
    rows = tools.random_rows(design.main, 40)
    texts = (designs.text_of(each, ".ir") for each in (design, result.design))
    wanted, got = (tools.interpret(text, design.main, rows) for text in texts)
    assert got == wanted


def test_a_cached_result_is_proved_again_and_is_the_same(tmp_path):
    design = designs.from_verilog(MATRIX)
    first, second = (xlsshare.optimize(design, cache=tmp_path) for _ in range(2))
    assert (second.cached, second.verdict, second.design) == (1, "proved", first.design)


# With `--sequential`

UNPACKING = """module m(input clk, rst, input [15:0] d, output reg [15:0] y);
  reg [1:0] state; reg [15:0] word; reg [4:0] tag; reg [10:0] body;
  always @(posedge clk) begin
    case (state)
      0: begin word <= d; state <= 1; end
      1: begin tag <= word[15:11]; body <= word[10:0]; state <= 2; end
      2: begin if (body[10]) body <= body + tag; state <= 3; end
      3: begin y <= {body, tag}; state <= 0; end
    endcase
    if (rst) state <= 0;
  end
endmodule"""
EXTENDED = """module m(input clk, rst, s, t, input signed [7:0] a, b, input signed [23:0] c,
                     output signed [31:0] y);
  reg signed [23:0] r;
  always @(posedge clk) if (rst) r <= 0; else if (s) r <= a; else if (t) r <= b;
  assign y = r * c;
endmodule"""


def flip_flops(design):
    return sum(each.type.width for each in design.main.elements if each.kind == "register")


@pytest.mark.parametrize(("source", "most"), [(UNPACKING, 34), (EXTENDED, 8)])
def test_registers_merge_with_their_fields_and_lose_repeated_signs(source, most):
    result = optimized(source, sequential=True)
    assert flip_flops(result.design) <= most
    assert xlsshare.verify(designs.from_verilog(source), result.design, sequential=True)


def test_explain_accounts_for_every_register(command, tmp_path):
    (path := tmp_path / "m.v").write_text(UNPACKING)
    lines = command("explain", path, "--sequential").out.splitlines()
    assert {line.split()[0] for line in lines} >= {"state", "word", "tag", "body", "y"}


# The checker


def failures_of_a_substitution(new, visible=None):
    """Replace the sum in `s ? a + b : a` by `new`, which is said to equal it while `visible`."""
    source = (
        "module m(input s, input [7:0] a, b, output [7:0] y); assign y = s ? a + b : a; endmodule"
    )
    entity = designs.from_verilog(source).main
    b, graph = Builder(entity.graph), entity.graph
    inputs = {pin.name: at for pin, at in graph.sources.items()}
    (total,) = (at for at, node in enumerate(graph.nodes) if repr(node.op) == "add")
    value, hints = new(b, **inputs), {total: visible(b, inputs["s"])} if visible else {}
    after, rebuilt = substitute_checkably(b.nodes, b.origins, graph.sinks, {total: value})
    identities = {total: Identity(value, frozenset([total]))}
    change = Substitution(after, tuple(b.nodes), identities, hints, frozenset(), rebuilt)
    answer = Checker().certify(entity, [change], replace(entity, graph=after))
    return set() if isinstance(answer, Certificate) else {each.kind for each in answer}


def test_the_checker_refuses_wrong_substitutions():
    def gated(builder, s, a, b):
        return builder.add(a, builder.and_(b, builder.repeat(s, 8)))

    def inverted(builder, s, a, b):
        return gated(builder, builder.not_(s), a, b)

    assert failures_of_a_substitution(gated, lambda _, s: s) == set()
    assert failures_of_a_substitution(gated) == {Kind.IDENTITY}
    assert Kind.IDENTITY in failures_of_a_substitution(inverted, lambda _, s: s)
    assert Kind.OPERANDS in failures_of_a_substitution(inverted, lambda b, s: b.not_(s))


def test_bits_that_are_always_0_do_not_count_as_a_saving():
    source = EXTENDED.replace("r <= a;", "r <= 3;").replace("r <= b;", "r <= 5;")
    assert optimized(source, sequential=True).before.area < 0.5 * optimized(source).before.area
