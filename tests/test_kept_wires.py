"""A wire that is marked to be kept is in the netlist, with its value."""

import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.boundary import KeptWire, Register

HEADER = "module m(input clk, rst, s, input [7:0] a, b, c, output reg [15:0] y);"


def module(declaration):
    return (
        f"{HEADER}\n{declaration}\nalways @(posedge clk) y <= rst ? 0 : s ? p : a * c;\nendmodule"
    )


@pytest.mark.parametrize(
    ("declaration", "multipliers"),
    [
        ("wire [15:0] p = a * b;", 1),
        ('(* keep = "false" *) wire [15:0] p = a * b;', 1),
        ("wire [15:0] p = a * b /* for synthesis, keep this simple */;", 1),
        ("(* keep *) wire [15:0] p = a * b;", 2),
        ('(* DONT_TOUCH = "true" *) wire [15:0] p; assign p = a * b;', 2),
        ('(* mark_debug = "true" *) reg [0:15] p; always @* p = a * b;', 2),
        ("wire [15:0] p /* synthesis syn_keep=1 */; assign p = a * b;", 2),
        ("wire [15:0] p /* synthesis keep */ = a * b;", 2),
    ],
)
def test_it_has_its_value_while_nothing_reads_it(declaration, multipliers):
    design = designs.from_verilog(module(declaration))
    result = xlsshare.optimize(design)
    assert designs.multipliers(result.design) == multipliers
    assert xlsshare.verify(design, result.design)
    if multipliers == 2:
        netlist = designs.text_of(xlsshare.optimize(design).design, ".sv")
        assert re.search(r"\(\* \w+ = \S+ \*\) wire \S+ p =", netlist)
        bench = """module bench; m dut(.s(1'b0), .a(8'd6), .b(8'd7), .c(8'd1));
            initial #1 $display("%0d", dut.p); endmodule"""
        assert tools.run_icarus(bench, netlist).strip() == "42"


def test_wires_that_cancel_and_wires_that_nothing_reads():
    text = """module part(input a); (* keep *) wire spare = !a; endmodule
        module m(input a, output y); part u(a);
        (* keep *) wire first = ~a, second = ~first; assign y = second; endmodule"""
    netlist = designs.text_of(designs.from_verilog(text), ".v")
    kept = designs.from_verilog(netlist).main.each(KeptWire)
    assert [wire.name for wire in kept] == ["first", "second", "u.spare"]


def test_one_that_has_no_value_is_left_out_with_a_note():
    design = designs.from_verilog(module("wire [15:0] p = b; (* keep *) wire w = $random;"))
    assert "the wire w is not kept" in design.notes[0]


def test_a_comment_keeps_a_register():
    text = module("wire [15:0] p = b; reg q /* synthesis noprune */; always @(posedge clk) q <= s;")
    assert [each.name for each in designs.from_verilog(text).main.each(Register)] == ["q", "y"]


@pytest.mark.parametrize("options", [[], ["--interval", "2"], ["--sequential"]])
def test_every_flow_takes_it(command, options):
    more = "(* keep *) wire [7:0] sum = a + b; wire [15:0] p = sum * b;"
    Path("m.v").write_text(module(more))
    outputs = ["-o", "out.v", "-o", "out.py", "-o", "out.ir", "-o", "tree/"]
    run = command("opt", "m.v", *options, *outputs)
    assert "proved" in run.out and "out.py leaves out the wire sum" in run.err
    for path in ("out.v", "tree/m.v"):
        assert re.search(r"\(\* keep( = 1)? \*\) wire \[7:0\] sum =", Path(path).read_text())
        assert designs.multipliers(xlsshare.load(path)) == 1
    for path in ("out.v", "out.py"):
        xlsshare.assert_behaves_alike("m.v", path, cycles=30, sequential="--sequential" in options)
