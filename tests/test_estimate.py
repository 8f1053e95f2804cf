"""The estimate: it is of the design as it is written, and models what synthesis makes of that."""

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.graph import Pin
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import chosen_runs

WORDS = "input clk, rst, s, input [15:0] a, b, c, d"
ECHO = f"""module m({WORDS}, output [15:0] y);
  reg [15:0] line [0:11];
  always @(posedge clk) begin
    line[0] <= a[7:0] * b[7:0] + c[7:0] * d[7:0];
    for (integer i = 1; i < 12; i = i + 1) line[i] <= line[i-1];
  end
  assign y = line[11];
endmodule"""


def figures(body, outputs="output reg [15:0] y", **settings):
    design = designs.from_verilog(f"module m({WORDS}, {outputs});\n{body}\nendmodule")
    return xlsshare.optimize(design, verify="off", **settings).before


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("addsub32.v", {}),
        ("simd_addsub.v", {}),
        ("rv32i_alu.ir", {}),
        ("diffeq_fsm.v", {"sequential": True}),
        ("held_out/envelope.py", {}),
        ("cycles/fir16.v", {"interval": 4}),
        ("cycles/mul32.v", {"interval": 4}),
        ("cycles/mul32.v", {"interval": 2, "target": "xc7"}),
        ("cycles/butterfly.v", {"interval": 4, "target": "xc7"}),
        ("biquad_fsm.v", {"target": "ice40up"}),
        (ECHO, {"interval": 2}),
    ],
    ids=lambda each: "echo" if each == ECHO else None,
)
def test_after_is_the_estimate_of_the_netlist_read_back(name, settings):
    design = designs.from_verilog(name) if name == ECHO else xlsshare.load(tools.NETLISTS / name)
    result = xlsshare.optimize(design, verify="off", **settings)
    netlist = designs.from_verilog(designs.text_of(result.design, ".v"))
    read = xlsshare.optimize(netlist, verify="off", target=result.target).before
    assert not result.is_unchanged
    assert result.after.area == pytest.approx(read.area, rel=0.05 if read.resources else 0.03)
    assert result.after.delay == pytest.approx(read.delay, rel=0.12)
    if read.resources:
        assert result.after.resources[1:] == read.resources[1:]


@pytest.mark.parametrize("name", ["addsub32.v", "diffeq_fsm.v", "pixel_blend.v"])
def test_a_tree_and_a_flat_netlist_agree(name):
    design = xlsshare.load(tools.NETLISTS / name)
    flat, tree = (xlsshare.optimize(design, keep_hierarchy=each) for each in (False, True))
    assert tree.before.area == pytest.approx(flat.before.area, rel=0.001)
    assert tree.after.area / tree.before.area == pytest.approx(
        flat.after.area / flat.before.area, abs=0.03
    )


def test_a_sum_of_many_terms_is_a_tree():
    terms = [f"{x} ^ {y}" for x in "abcd" for y in ("a >> 1", "b >> 2", "c >> 3", "d >> 4")]
    two, sixteen = (figures(f"assign y = ({') + ('.join(terms[:n])});").delay for n in (2, 16))
    assert two < sixteen < 2.5 * two


def test_a_sum_that_is_also_read_elsewhere_keeps_its_carry_chain():
    outputs = "output [15:0] y, z"
    inner = figures("assign y = a + b + c, z = d;", outputs).delay
    assert figures("assign y = z + c, z = a + b;", outputs).delay > inner


def test_a_carry_needs_no_row_of_its_own():
    assert figures("assign y = a + b + s;").delay == pytest.approx(
        figures("assign y = a + b;").delay
    )


def test_carry_chains_in_series_overlap_unless_the_bits_are_mirrored():
    one = figures("assign y = a + b;").delay
    series = figures("assign y = ((a + b) ^ c) + d;").delay
    mirrored = figures("wire [15:0] t = (a + b) ^ c, u = {<<{t}}; assign y = u + d;").delay
    assert one < series < 1.8 * one < mirrored


def test_a_chain_of_gates_is_a_balanced_tree():
    chain = "always @* begin y = 0; for (integer i = 0; i < 16; i++) y[0] = y[0] | a[i] & b[i]; end"
    assert figures(chain).delay < 7 * figures("assign y = a & b;").delay


def test_a_quotient_by_a_constant_is_no_general_divider():
    shift, tenth, general = (
        figures(f"assign y = $signed(a) / {by};") for by in ("16", "10", "$signed(b)")
    )
    assert 0 < 5 * shift.area < tenth.area < general.area / 3
    assert 0 < 5 * shift.delay < tenth.delay < general.delay


def test_a_table_costs_by_what_it_holds():
    def rom(word):
        filled = f"initial for (integer i = 0; i < 64; i++) t[i] = {word};"
        return figures(f"reg [15:0] t [0:63]; {filled} assign y = t[a[5:0]];")

    assert rom("i").area == 0
    assert 0 < rom("i * i").area < rom("(i * i * i * 40503 + 977) >> 7").area
    assert rom("i * i").delay > 0


def test_an_enable_and_a_reset_are_free_only_on_an_fpga():
    plain = "always @(posedge clk) y <= a;"
    gated = "always @(posedge clk) if (rst) y <= 0; else if (s) y <= a;"
    assert figures(gated).area > 1.25 * figures(plain).area
    assert figures(gated, target="ecp5").resources.luts <= 2


def test_what_plain_synthesis_shares_is_no_saving():
    def ratio(body):
        design = designs.from_verilog(
            f"module m({WORDS}, output reg [15:0] y, z); {body} endmodule"
        )
        result = xlsshare.optimize(design)
        assert len(result.folds) == 1
        return result.after.area / result.before.area

    assert ratio("assign y = s ? a / b : c / d, z = 0;") == pytest.approx(1, abs=0.02)
    # Yosys sees neither through enables, nor that a quotient and a remainder have one divider.
    assert ratio("always @(posedge clk) if (s) y <= a / b; else z <= c / d;") < 0.65
    assert ratio("assign y = s ? a / b : c % d, z = 0;") < 0.65


def test_sums_that_synthesis_merges_behind_a_select_cost_one_adder():
    one = figures("assign y = a + (s ? b : c);").area
    assert figures("assign y = s ? a + b : a + c;").area == pytest.approx(one, rel=0.01)
    assert 1.2 * one < figures("assign y = s ? a + b : a - c;").area < 1.6 * one
    assert figures("assign y = s ? a + b : d + c;").area > 1.6 * one


@pytest.mark.parametrize(
    ("arms", "merged"),
    [
        ("s ? a - b : a - c", "a - (s ? b : c)"),
        ("s ? a - b : c - b", "(s ? a : c) - b"),
        ("s ? a == b : a == c", "a == (s ? b : c)"),
        ("s ? a + 16'd77 : b + 16'd77", "(s ? a : b) + 16'd77"),
        ("s ? (a + b) ^ d : (a + c) ^ d", "(a + (s ? b : c)) ^ d"),
        ("s ? a + b : rst ? a + c : a + d", "a + (s ? b : rst ? c : d)"),
    ],
)
def test_no_saving_is_claimed_for_arms_that_synthesis_merges(arms, merged):
    written, wanted = (figures(f"assign y = {each};").area for each in (arms, merged))
    assert written == pytest.approx(wanted, rel=0.03)


@pytest.mark.parametrize(
    ("arms", "merged"),
    [
        ("s ? a + b + d : a + c + d", "a + (s ? b : c) + d"),
        ("s ? a + b : rst ? a + c : d", "s || rst ? a + (s ? b : c) : d"),
    ],
)
def test_synthesis_merges_no_tree_of_sums_and_no_arms_of_two_selects(arms, merged):
    written, wanted = (figures(f"assign y = {each};").area for each in (arms, merged))
    assert written > 1.4 * wanted


@pytest.mark.parametrize(
    ("second", "is_part"),
    [("a < b", True), ("b < a", True), ("a ^ b", True), ("b - a", False), ("a + b", False)],
)
def test_only_what_a_subtracter_computes_anyway_is_cheap_beside_it(second, is_part):
    def area(y, z):
        return figures(f"assign y = {y}, z = {z};", "output [15:0] y, z").area

    extra = (area("a - b", second) - area("a - b", "0")) / area("0", second)
    assert extra < 0.2 if is_part else extra == pytest.approx(1)


STATE = """integer state;
  always @(posedge clk) begin
    if (rst) state <= 0;
    if (s) state <= 1;
    else case (state) 1: state <= a[0] ? 2 : 4; 2: if (a[1]) state <= 4; 4: state <= 0; endcase
  end
  assign y = state == 2 ? a * b : c * d;"""


def test_bits_of_a_register_that_never_change_take_no_flip_flop():
    assert figures(STATE, target="xc7").resources.flip_flops == 3
    starts_high = STATE.replace("integer state", "integer state = 8")
    assert figures(starts_high, target="xc7").resources.flip_flops == 4


def test_a_next_state_is_not_cut_into_fields():
    """Yosys could then no longer recode it."""
    design = designs.from_verilog(f"module m({WORDS}, output [15:0] y); {STATE} endmodule")
    result = xlsshare.optimize(design)
    assert len(result.folds) == 1
    graph = result.design.main.graph
    d = graph.sinks[Pin("register", "state", "d")]
    assert [run for _, run in chosen_runs(graph.nodes, d) if run.base != CONSTANT] == [
        Run(graph.sources[Pin("register", "state", "q")], 0, 32)
    ]


def test_a_register_of_small_constants_is_not_merged_with_data():
    design = designs.from_verilog(f"""module m({WORDS}, output reg [15:0] y);
      reg [1:0] phase; reg [15:0] code, data;
      always @(posedge clk) begin
        phase <= rst ? 0 : phase + 1;
        if (phase == 0) begin if (s) code <= 1; else code <= 0; end
        if (phase == 1) y <= code ^ a;
        if (phase == 2) data <= c;
        if (phase == 3) y <= data + d;
      end endmodule""")
    assert not xlsshare.optimize(design, sequential=True).registers
