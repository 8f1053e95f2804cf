"""Verilog in and out: the netlist drops in for the original, state and all."""

import re

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.boundary import Latch, Memory, Register

OPERATORS = """
module m(input [2:0] op, input [7:0] a, b, input signed [7:0] c, input signed [4:0] d,
         input [0:7] up, input [11:4] high, output reg [15:0] y, output [63:0] all);
  always @* case (op)
    0: y = a * b;
    1: y = c * d;
    2: y = c / d;
    3: y = a % b;
    4: y = c >>> b[3:0];
    5: y = a << d[3:0];
    6: y = a ** 2;
    default: y = -c;
  endcase
  assign all = {a < b, c <= d, c > a, &a, ~|b, ^a, a && b, !d, a ~^ b, up[op], high[op + 4],
                a[op[1:0] +: 3], a == d, c != d, c % d, 8'd2 ** op, ~d + c};
endmodule
"""
STATE = """
module m(input clk, slow, rst_n, rst, s, input [11:0] a, b, c, output reg [23:0] y, z, w,
         output [23:0] v);
  (* keep, ASYNC_REG = "TRUE" *) reg [23:0] sync = 24'h5a5a5a;
  always @(posedge clk or negedge rst_n) if (!rst_n) y <= 7; else if (s) y <= a * b;
  always @(posedge clk) if (!s) sync <= a * c;
  always @(negedge clk) if (!s) z <= b * c;
  always @(posedge slow or posedge rst) if (rst) w <= 9; else if (!s) w <= (a ^ b) * c;
  assign v = sync;
endmodule
"""
MEMORY = """
module m(input clk, s, input [1:0] lanes, input [2:0] i, j, input [7:0] a, b, c,
         output [15:0] y, output reg [15:0] held);
  (* ram_style = "block" *) reg [15:0] store [0:7];
  integer k;
  initial for (k = 0; k < 8; k = k + 1) store[k] = k * 257;
  wire [15:0] p = a * b;
  always @(posedge clk) begin
    if (s && lanes[0]) store[i][7:0] <= p[7:0];
    if (s && lanes[1]) store[i][15:8] <= p[15:8];
    if (!s) store[j] <= a * c;
    held <= store[i];
  end
  assign y = store[j];
endmodule
"""
LATCH = """
module m(input open, s, input [11:0] a, b, c, output reg [23:0] y);
  always @* if (open) y = s ? a * b : a * c;
endmodule
"""
BOXED = """
module m(input s, input [11:0] a, b, c, output [23:0] y);
  wire [11:0] back;
  box #(.GAIN(3)) inner(.x(s ? a : a * b), .y(back));
  assign y = s ? back * c : back;
endmodule
"""
BOX = "module box #(parameter GAIN = 1) (input [11:0] x, output [11:0] y); {} endmodule\n"
STRUCTS = """
package types;
  typedef struct packed { logic [7:0] a, b; } pair_t;
endpackage
module m import types::*; (input logic s, input pair_t p, q, output logic [15:0] y);
  function automatic logic [15:0] product(pair_t x);
    return x.a * x.b;
  endfunction
  pair_t both [2];
  assign both = '{p, q};
  always_comb y = s inside {1'b1} ? product(both[0]) : product(both[1]);
endmodule
"""


def optimized(source, **options):
    return xlsshare.optimize(designs.from_verilog(source, **options)).design


def test_operators_signs_and_bounds():
    design = designs.from_verilog(OPERATORS)
    result = designs.forced(design).design
    assert designs.multipliers(result) == 1
    for each in (design, result):
        tools.assert_drops_in(OPERATORS, each, count=600)


def test_clocks_edges_resets_and_start_values_are_kept():
    design = optimized(STATE)
    assert designs.multipliers(design) == 3
    tools.assert_drops_in(STATE, design, ["clk", "slow"], {"rst_n": 0, "rst": 1})
    again = designs.from_verilog(text := designs.text_of(design, ".v"))
    assert list(again.main.each(Register)) == list(design.main.each(Register))
    assert '(* ASYNC_REG = "TRUE", keep = 1 *) reg [23:0] sync;' in text


def test_a_memory_stays_a_memory():
    design = optimized(MEMORY)
    assert designs.multipliers(design) == 1
    tools.assert_drops_in(MEMORY, design, ["clk"])
    (memory,) = designs.from_verilog(designs.text_of(design, ".v")).main.each(Memory)
    assert (memory.name, memory.size, memory.attributes) == (
        "store",
        8,
        (("ram_style", '"block"'),),
    )


def test_a_latch_stays_a_latch():
    design = optimized(LATCH)
    assert designs.multipliers(design) == 1
    again = designs.from_verilog(designs.text_of(design, ".v"))
    assert [latch.name for latch in again.main.each(Latch)] == ["y"]
    assert xlsshare.verify(designs.from_verilog(LATCH), again)


def test_no_fold_closes_a_loop_through_a_black_box():
    design = designs.forced(designs.from_verilog(f"{BOXED}(* blackbox *) {BOX.format('')}")).design
    assert designs.multipliers(design) == 2
    netlist, _, stub = designs.text_of(design, ".v").partition("(* blackbox *)")
    assert "module box" in stub
    rows, model = tools.random_rows(design.main, 50), BOX.format("assign y = x * GAIN;")
    tools.assert_refines(*(tools.icarus(t + model, design.main, rows) for t in (BOXED, netlist)))


def test_logic_that_drives_a_clock_is_left_alone():
    source = """module m(input clk, s, d, input [11:0] a, b, c, output reg q);
      wire gated = clk & ^(s ? a * b : a * c);
      always @(posedge gated) q <= d;
    endmodule"""
    design = designs.from_verilog(source)
    assert xlsshare.fingerprint(designs.forced(design).design) == xlsshare.fingerprint(design)


def test_packages_structs_and_functions():
    design = optimized(STRUCTS)
    rows = [{"s": s, "p": 0x0305, "q": 0x0709} for s in (1, 0)]
    assert designs.multipliers(design) == 1
    assert designs.simulated(design, rows) == [{"y": 15}, {"y": 63}]


def test_x_reads_as_zero_and_an_arm_of_all_x_is_dropped():
    design = designs.from_verilog("""module m(input s, input [3:0] a, output [3:0] y, z, w);
      assign y = s ? a : 4'bx, z = {a[1:0], 2'bx1}, w = a == 4'bx ? 4'd1 : 4'd2;
    endmodule""")
    assert designs.simulated(design, [{"s": 0, "a": 7}]) == [{"y": 7, "z": 13, "w": 2}]
    assert designs.simulated(design, [{"s": 1, "a": 0}]) == [{"y": 0, "z": 1, "w": 2}]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "my files; é").mkdir()
    (folder / "inc").mkdir()
    (folder / "inc" / "sizes.vh").write_text("`define EXTRA 1\n")
    (folder / "unit.V").write_bytes(
        "\ufeff// größe\r\n"
        "module unit #(parameter W = 2) (input [W-1:0] a, b, output [W-1:0] y);\r\n"
        "assign y = a * b;\r\nendmodule\r\n".encode()
    )
    (folder / "top.sv").write_text("""`include "sizes.vh"
    module top #(parameter W = 4) (input s, input [W-1:0] a, b, c, output [W-1:0] y);
      wire [W-1:0] p, q;
      unit #(W) one(a, b, p), two(a, c, q);
      assign y = (s ? p : q) + `EXTRA + `MORE;
    endmodule""")
    (folder / "all.f").write_text("+incdir+inc\n+define+MORE=2\ntop.sv unit.V // both\n")
    return folder


def test_several_files_includes_defines_and_parameters(project):
    files = project / "top.sv", project / "unit.V"
    options = {"includes": [project / "inc"], "defines": {"MORE": 2}, "parameters": {"W": 12}}
    design = xlsshare.load(*files, **options)
    listed = xlsshare.load(project / "all.f", parameters={"W": 12})
    assert xlsshare.fingerprint(design) == xlsshare.fingerprint(listed)
    result = xlsshare.optimize(design).design
    assert designs.multipliers(result) == 1
    rows, text = [{"s": 0, "a": 30, "b": 5, "c": 70}], designs.text_of(result, ".v")
    trace = tools.icarus(text, result.main, rows, parameters="#(.W(12))")
    assert tools.numbers(trace) == [{"y": 2103}]
    with pytest.raises(AssertionError, match="netlist_is_for_another_W"):
        tools.icarus(text, result.main, rows, parameters="#(.W(4))")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("assign y = s ? a : 4'bz;", "three-state"),
        ("assign y = a ** a;", r"\*\* needs a power of 2"),
        ("assign y = a + y;", "a combinational loop runs through y"),
        ("assign y = a + 1; assign y = a - 1;", "y has more than one driver"),
        ("assign y = a +;", "syntax error"),
        ("assign y = a + misspelt;", "undeclared identifier 'misspelt'"),
        ("logic [3:0] once = a; assign y = once;", "initial value of once is not constant"),
        ("assign y = $random;", r"\$random has no form in hardware"),
        ("reg [3:0] r; always @* begin r = 0; while (r != a * a) r++; end assign y = r;", "loop"),
        ("reg r; always @(posedge c) begin @(posedge c) r <= s; end assign y = r;", "waits"),
        ("reg r; always @(posedge c, posedge s) r <= a[0]; assign y = r;", "every event but one"),
        ("reg [3:0] r; always @* force r = a; assign y = r;", "`force` statement"),
        ("nmos g(y[0], c, s);", "the primitive nmos"),
        ("missing inner(a, y);", "missing.* is not part of the design"),
        (
            "reg [3:0] r; always @(posedge c, posedge s) if (s) r <= a; else r <= r + 1; "
            "assign y = r;",
            "an asynchronous load of a variable",
        ),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name_and_line(body, cause):
    with pytest.raises(xlsshare.InputError, match=cause) as raised:
        designs.from_verilog(
            f"module m(input c, s, input [3:0] a, output [3:0] y);\n{body}\nendmodule"
        )
    assert raised.value.place.path.endswith("design.v")
    assert raised.value.place.line == 2


def test_what_is_dropped_is_reported():
    design = designs.from_verilog("""module m(input clk, input [3:0] a, output [3:0] y);
      always @(posedge clk) $display("%d", a);
      assign y = a;
    endmodule""")
    assert re.fullmatch(r".*design\.v:2:\d+: a \$display is left out", *design.notes)


@pytest.mark.parametrize(
    "name", ["addsub32", "biquad_fsm", "diffeq_fsm", "pixel_blend", "simd_addsub"]
)
def test_examples(name):
    source = (tools.NETLISTS / f"{name}.v").read_text()
    result = xlsshare.optimize(designs.from_verilog(source))
    assert (result.verdict, result.after.area < result.before.area) == ("proved", True)
    inputs = {port.name for port in result.design.main.ports("input")}
    resets = {name: level for name, level in (("rst", 1), ("rst_n", 0)) if name in inputs}
    tools.assert_drops_in(source, result.design, sorted(inputs & {"clk"}), resets)
