"""An edit reads as if the module's author had written it, and leaves no debris behind."""

import re

import pytest

from tests.support.edits import assert_alike, assert_no_new_warning, edited
from xlsshare.patching.lines import wrapped

PORTS = "input clk, rst, s, input [7:0] op, input [15:0] a, b, c, d, output reg [15:0] y, z"
WIDE = "module m #(parameter W = 16) (input s, input [W-1:0] a, b, c, d, output reg [W-1:0] y, z);"


def edit_of(body, header=f"module m({PORTS});", name="m.sv", **settings):
    """The edited text of a module, which behaves as its source does."""
    source = f"{header}\n{body}\nendmodule\n"
    _, text = edited(source, name, **settings)
    assert text != source
    assert_alike(source, text)
    assert_no_new_warning(source, text)
    return text


def test_comments_and_empty_lines_go_with_the_code_that_they_are_on():
    text = edit_of("""
  //---------
  // Registers
  //---------
  reg [15:0] t;  // for the second product

  //---------
  // times: a product
  //---------
  function [15:0] times(input [15:0] x, w); times = x * w; endfunction

  always @* begin
    // Scramble it first.
    t = c ^ d;

    // Choose.
    y = s ? times(a, b) : t * d;
  end""")
    comments = [line.strip() for line in text.splitlines() if "//" in line and "---" not in line]
    assert comments == [
        "// Registers",
        "// One multiplier for times(a, b) and t * d.",
        "// Choose.",
    ]
    assert "begin\n    // Choose." in text
    assert "\n\n\n" not in text


def test_a_comment_stays_if_it_is_an_order_or_on_code_that_stays():
    text = edit_of("""
  reg [15:0] t, u;
  always @* begin
    // Both operands.
    t = c ^ d;
    z = c;

    // {{{
    u = a | b;  // verilator coverage_off

    y = s ? u * b : t * d;
    // }}}
  end""")
    assert all(each in text for each in ("Both operands", "{{{", "coverage_off"))


def test_a_list_of_events_gets_the_unit_itself():
    text = edit_of("always @(s or a or b or c or d) if (s) y = a * b; else y = ~(c * d);")
    assert "or d or shared_mul) if" in text
    assert "assign" not in text


def test_a_list_of_events_gets_a_wire_for_a_value_that_reads_other_signals():
    text = edit_of("""
  wire [15:0] even = {c[14:0], 1'b0}, other = {d[14:0], 1'b0};
  always @(s, a, b, even, other) begin
    y = a * b;
    if (s) y = b + even * other;
  end""")
    assert text.count("*") == text.count("* ") and "other, shared_" in text


def test_guarded_wires_are_named_for_what_they_replace_and_share_one_block():
    text = edit_of(
        """
  always @* begin
    if (s) y = a * b; else y = ~(c * d);
    if (s) z = a / b; else z = {{W - 1{1'b0}}, $unsigned(c / d) == 1};
  end""",
        WIDE,
    )
    assert text.count("generate if") == 1
    assert "$unsigned(SHARING ? shared_div" in text or "$unsigned(SHARING ? shared_quotient" in text
    assert "_out" not in text


def test_bits_that_are_tested_together_are_compared_as_one_field():
    text = edit_of("assign y = (op & 8'h7f) == 8'h6f ? a * b : c * d;")
    assert "op[6:0] == 7'b1101111" in text


def test_a_condition_reads_the_signal_that_the_source_tests():
    text = edit_of("""
  wire [2:0] funct = op[6:4];
  assign y = funct == 2 ? a * b : funct == 5 ? ~(c * d) : a;""")
    assert "op[" not in text.partition("One multiplier")[2]


def test_new_lines_are_indented_as_most_of_the_module_is():
    text = edit_of("""
    always @* begin
        z = a
\t\t^ b;
        y = op == 1 ? a * b : op == 2 ? (a ^ b ^ c ^ d ^ z) * c : op == 3 ? (a | b | c | d) * d
            : (a & b & c & d) * (a ^ 16'h1234 ^ b ^ c ^ d);
    end""")
    assert text.count("\t") == 2
    assert set(re.findall(r"=\n( *)", text)) == {" " * 8}


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("(a && b) | {c, d} | (e || f)", ["(a && b) | {c, d}", "  | (e || f)"]),
        ("a || b || c ? {d, e, f} :", ["a || b || c ?", "  {d, e, f} :"]),
        ("\\a(  + {b, c} + {d, e, f}", ["\\a(  + {b, c}", "  + {d, e, f}"]),
    ],
)
def test_a_long_line_breaks_at_its_outermost_operators(code, lines):
    assert wrapped(code, "  ", 20) == lines


def test_two_negations_become_one_negation():
    text = edit_of(
        "assign y = s ? -a : a;\nassign z = s ? b : -b;",
        "module m(input s, input [63:0] a, b, output [63:0] y, z);",
    )
    assert "s ? a : b" in text
    assert "~" not in text and "+" not in text


def test_a_step_up_or_down_chooses_between_whole_constants():
    text = edit_of(
        "assign y = t ? b + c : s ? a + 32'd1 : a - 32'd1;",
        "module m(input s, t, input [31:0] a, b, c, output [31:0] y);",
    )
    assert "? 32'd1 : t ? c : 32'hffffffff;" in text


def test_a_long_condition_and_a_long_value_are_written_once():
    text = edit_of(
        "assign y = is_a_comparison || wants_a_difference ? a - b : a + b;\n"
        "assign {z, w} = is_a_comparison ? {33'(a) - b, c ^ (33'(a) - b)} : 0;",
        "module m(input is_a_comparison, wants_a_difference, input [31:0] a, b, input [32:0] c,\n"
        "  output [31:0] y, output [32:0] z, w);",
    )
    assert text.count("wants_a_difference") == 2


def test_a_comment_explains_an_inverted_sum():
    text = edit_of(
        "assign y = s ? a - b : b - a;", "module m(input s, input [31:0] a, b, output [31:0] y);"
    )
    assert "~shared_add" in text
    assert "p - q == ~(~p + q)" in text


def test_an_iteration_that_folds_in_its_own_way_gets_the_text_of_the_others():
    source = """module m #(parameter W = 16) (
  input [7:0] s, input [8*W-1:0] a, b, output [8*W-1:0] y, z);
  for (genvar i = 0; i < 8; i++) begin : stage
    wire signed [W-1:0] p = a[i*W +: W], q = b[i*W +: W];
    wire [W-1:0] p_small = p >>> i, q_small = q >>> i;
    assign y[i*W +: W] = s[i] ? p + q_small : p - q_small;
    assign z[i*W +: W] = s[i] ? q - p_small : q + p_small;
  end
endmodule
"""
    _, text = edited(source)
    assert text.count("One adder") == 2
    assert "i ==" not in text
    assert "[W-1:0] shared_" in text
    assert_alike(source, text)
    assert_alike(source, text, {"W": 12})
    assert_no_new_warning(source, text)


def test_an_iteration_keeps_its_own_text_if_that_of_the_others_is_wrong_for_it():
    text = edit_of(
        """
  for (genvar i = 0; i < 3; i++) begin : lane
    wire [7:0] p = a[i], q = b[i], r = c[i];
    wire first = s[i], second = i == 0 ? t : !s[i];
    assign y[i] = first ? p * q : 8'd0;
    assign z[i] = second ? p * r : 8'd0;
  end""",
        "module m(input t, input [2:0] s, input [2:0][7:0] a, b, c, output [2:0][7:0] y, z);",
    )
    assert text.count("One multiplier") == 2
    assert "i == 1" in text


def test_a_parameter_that_is_passed_down_gets_a_plain_test():
    source = """module part #(parameter MODE = 1) (input clk, d, output reg q);
  always @(posedge clk) q <= MODE == 1 ? d : !d;
endmodule
module m #(parameter MODE = 1) (
  input clk, d, input [15:0] a, b, c,
`ifdef PROBE
  output probe,
`endif
  output [15:0] y);
  wire s;
  part #(.MODE(MODE)) first (.clk(clk), .d(d), .q(s));
  assign y = s ? a * b : a * c;
endmodule
"""
    _, text = edited(source, "m.v")
    assert "    MODE == 1;\n" in text
    assert "`ifndef" not in text
    assert_alike(source, text, {"MODE": 2}, first=2)


def test_sequential_states_no_condition_that_the_edit_does_not_need():
    text = edit_of("always @(posedge clk) y <= rst ? 0 : s ? a * b : c * d;", sequential=True)
    assert "shared_mul" in text
    assert "states" not in text


@pytest.mark.parametrize("around", ["{}", "if (W > 1) begin : wide\n{}\nend"])
def test_an_edit_in_a_branch_of_an_ifdef_adds_no_warning_to_the_other_branch(around):
    branches = """
`ifdef VERILATOR
  always @* {y, z} = {a * b, s ? c : d};
`else
  always @* y = s ? a * b : c * d;
  always @* z = a;
`endif"""
    assert "shared_mul" in edit_of(around.replace("{}", branches), WIDE)


def test_new_lines_stay_out_of_the_editor_fold_above_them():
    text = edit_of("""
  // {{{
  always @* z = a ^ b;
  // }}}
  // The product
  always @* y = s ? a * b : c * d;""")
    assert text.index("}}}") < text.index("One multiplier") < text.index("The product")


@pytest.mark.parametrize(("subject", "is_plain"), [("op", True), ("op + op", False)])
def test_a_parameter_that_only_labels_a_case_is_tested_by_its_value(subject, is_plain):
    source = f"""module m(input [1:0] op, input [15:0] a, b, c, output reg [15:0] y);
  parameter FIRST = 2'd2;
  always @* case ({subject})
    FIRST: y = a * b;
    default: y = a * c;
  endcase
endmodule
"""
    _, text = edited(source, "m.v")
    assert "shared_mul" in text
    assert ("localparam SHARING = FIRST == 2;" in text) == is_plain
    for value in ("2'd2", "5'd2", "2", "2'sb10"):
        assert_alike(source, text, {"FIRST": value})
    assert_no_new_warning(source, text)
