"""An edit reads as if the module's author had written it, and leaves no debris behind."""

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
    assert "=\n        op == " in text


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
