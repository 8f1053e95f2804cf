"""Faults that were found in the sharing of common terms, and in narrowed registers."""

from unittest.mock import Mock

import pytest

import xlsshare
from tests.support import designs, edits, tools
from xlsshare.analysis import regions
from xlsshare.transforms.arithmetic import spelled_comparisons

X = None


def assert_no_new_x(source, output, **given):
    """Assert that an output of the netlist is as defined as it is in the source."""
    result = xlsshare.optimize(designs.from_verilog(source), jobs=1)
    entity = result.design.main
    rows = [row | given for row in tools.random_rows(entity, 20)]
    expected, found = (
        [row[output] for row in tools.icarus(text, entity, rows)]
        for text in (source, designs.text_of(result.design, ".v"))
    )
    assert not any("x" in value for value in expected)
    assert found == expected


@pytest.mark.parametrize("value", ["a ^ {b, c}", "a[0] ? {b, c} : a"])
def test_an_x_input_in_the_upper_bits_of_a_factor_stays_out_of_a_narrow_product(value):
    source = f"""module m(input [15:0] a, input [7:0] b, c, output [7:0] p, output [15:0] q, r);
      wire [15:0] m = {value};
      assign p = m[7:0] * 8'd45, q = m * 16'd45, r = m * 16'd173;
    endmodule"""
    assert_no_new_x(source, "p", b=X)


@pytest.mark.parametrize("width", [3, 16])
@pytest.mark.parametrize("addend", ["b", "held"])
def test_an_x_in_a_sum_stays_out_of_the_bits_that_the_source_put_below_it(addend, width):
    source = f"""module m(input clk, s, input [15:0] a, input [12:0] b,
      output [2:0] p, output [{width - 1}:0] whole, output [15:0] q);
      reg [12:0] held;
      always @(posedge clk) held <= b;
      wire [15:0] t = a * 16'd45;
      wire [12:0] high = t[15:3] + {addend} * 13'd5;
      assign whole = {{high, t[2:0]}} >> {{s, s}}, p = whole[2:0];
      assign q = a * 173 + {addend} * 40;
    endmodule"""
    assert_no_new_x(source, "p", s=0, b=X)


@pytest.mark.parametrize("is_cut", [False, True], ids=["whole", "regions"])
@pytest.mark.parametrize("value", ["c ^ {high, low}", "s ? {high, low} : c"])
def test_an_x_input_in_low_bits_stays_out_of_a_comparison_that_high_bits_decide(
    value, is_cut, monkeypatch
):
    if is_cut:
        monkeypatch.setattr(regions, "MIN_OPERATORS_TO_CUT", 1)
    source = f"""module m(input s, input [7:0] high, low, input [15:0] b, c, output reg y);
      wire [15:0] a = {value};
      integer i;
      always @* begin
        y = 0;
        for (i = 0; i < 16; i++) y = a[i] & ~b[i] | ~(a[i] ^ b[i]) & y;
      end
    endmodule"""
    assert_no_new_x(source, "y", s=1, high=128, low=X, b=0, c=0)


# Before the first edge `held` is x, and each `if` takes its `else`.
BEHIND_A_REGISTER = """module m(input clk, input [31:0] a, b, output [31:0] y);
  reg [31:0] held;
  always @(posedge clk) held <= a;
  child u(held, b, y);
endmodule
module child(input [31:0] d, c, output reg [31:0] y);
  integer i;
  always @* begin
    {}
  end
endmodule"""
CRC = "y = c; for (i = 0; i < 32; i++) if (y[0] ^ d[i]) y = y >> 1 ^ 32'hedb88320; else y = y >> 1;"
ORDER = "y = 0; for (i = 0; i < 32; i++) if (d[i] != c[i]) y[0] = d[i];"


@pytest.mark.parametrize("flow", ["netlist", "cache", "regions", "edit"])
@pytest.mark.parametrize("body", [CRC, ORDER], ids=["crc", "comparison"])
def test_an_if_on_an_x_still_takes_its_else(body, flow, tmp_path, monkeypatch):
    source = BEHIND_A_REGISTER.format(body)
    if flow == "regions":
        monkeypatch.setattr(regions, "MIN_OPERATORS_TO_CUT", 1)
    if flow == "edit":
        _, text = edits.edited(source)
    else:
        cache = tmp_path if flow == "cache" else None
        result = xlsshare.optimize(designs.from_verilog(source), jobs=1, cache=cache)
        text = designs.text_of(result.design, ".v")
    edits.assert_alike(source, text, count=4, first=0)


def test_an_if_that_an_edit_repeats_in_a_wire_still_takes_its_else_on_an_x():
    source = BEHIND_A_REGISTER.format("""if (d[0]) y[15:0] = c[15:0]; else y[15:0] = c[31:16];
        if (d[0]) y[31:16] = c[15:0] * 16'd77; else y[31:16] = c[31:16] * 16'd77;""")
    _, text = edits.edited(source)
    assert text != source
    edits.assert_alike(source, text, count=4, first=0)


@pytest.mark.parametrize("block", ["always @*", "always_comb"])
def test_an_edit_leaves_no_block_that_never_runs(block):
    source = f"""module m(input signed [7:0] a, b, output [8:0] y, output reg over);
      assign y = a + b;
      {block} over = ~a[7] & ~b[7] & y[8] | a[7] & b[7] & ~y[8];
    endmodule"""
    result, text = edits.edited(source)
    assert any("never run" in note for note in result.notes) == (block == "always @*")
    edits.assert_alike(source, text, count=4)


def test_gates_that_one_value_decides_stay_defined_while_the_other_is_x():
    source = """module m(input [31:0] a, b, output reg p);
      integer i;
      always @* begin
        p = 0;
        for (i = 0; i < 32; i++) p = a[i] & ~b[i] | (a[i] | ~b[i]) & p;
      end
    endmodule"""
    assert designs.ops(xlsshare.optimize(designs.from_verilog(source)).design)["ult"] == 1
    assert_no_new_x(source, "p", a=X, b=2**32 - 1)


@pytest.mark.parametrize("block", ["always @*", "always_comb"])
def test_a_constant_does_not_wait_for_a_new_wire_that_is_x(block):
    source = f"""module m(input s, input [31:0] a, b, d, output reg [31:0] y, output reg ok);
      {block} begin y = s ? d * a : d * b; ok = 1; end
    endmodule"""
    result, text = edits.edited(source)
    assert (text == source) == (block == "always @*")
    rows = [{"s": 1, "a": 2, "b": 3, "d": X}]
    assert tools.icarus(text, result.design.main, rows)[0]["ok"] == "1"


def test_a_chain_whose_every_stage_is_read_costs_no_proof_for_each(monkeypatch):
    source = """module m(input [511:0] a, b, output reg [511:0] y);
      integer i;
      always @* begin
        y[0] = a[0] & ~b[0];
        for (i = 1; i < 512; i++) y[i] = a[i] & ~b[i] | ~(a[i] ^ b[i]) & y[i - 1];
      end
    endmodule"""
    decide = Mock(wraps=spelled_comparisons.decide)
    monkeypatch.setattr(spelled_comparisons, "decide", decide)
    designs.after_pass(spelled_comparisons.RecognizeComparisons(), designs.from_verilog(source))
    assert decide.call_count < 4


def test_a_chain_is_followed_only_as_far_as_a_comparison_may_be_wide():
    source = """module m(input [129:0] a, b, output reg y);
      integer i;
      always @* begin
        y = 0;
        for (i = 0; i < 130; i++) y = a[i] & ~b[i] | ~(a[i] ^ b[i]) & y;
      end
    endmodule"""
    result = xlsshare.optimize(designs.from_verilog(source), jobs=1)
    assert designs.ops(result.design) == {"two_state": 2, "ult": 1, "and": 4, "xor": 2, "or": 2}


def test_verify_follows_a_narrowed_register_that_was_an_output_port():
    source = designs.from_verilog(
        """module m(input clk, input [1:0] s, input signed [7:0] a, b, output reg [15:0] y);
          always @(posedge clk) if (s == 0) y <= a; else if (s == 1) y <= b;
        endmodule"""
    )
    text = designs.text_of(xlsshare.optimize(source, sequential=True, jobs=1).design, ".v")
    assert "reg [7:0] y_1;" in text
    assert xlsshare.verify(source, designs.from_verilog(text), sequential=True)
