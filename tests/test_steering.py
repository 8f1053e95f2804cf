"""The steering of a shared unit in a flat netlist reads as a person would write it."""

import re

import xlsshare
from tests.support import designs, edits, tools


def netlist(name):
    source = (tools.NETLISTS / name).read_text()
    design = xlsshare.optimize(designs.from_verilog(source), jobs=1).design
    return source, design, designs.text_of(design, ".v")


def test_conditions_compare_the_whole_state():
    source, design, text = netlist("diffeq_fsm.v")
    assert "state == 3'd2" in text
    assert not re.search(r"state\[\d\]", text)
    tools.assert_drops_in(source, design, ["clk"], {"rst": 1})


def test_each_port_has_one_multiplexer():
    source = """module m(input [1:0] op, input [15:0] a, b, c, output reg [15:0] y);
      always @* case (op)
        0: y = {a[15:8], b[7:0]} * c;
        1: y = {a[15:8], c[7:0]} * b;
        default: y = {b[15:8], c[7:0]} * a;
      endcase
    endmodule"""
    design = xlsshare.optimize(designs.from_verilog(source), jobs=1).design
    assert designs.ops(design)["select"] == 2
    tools.assert_drops_in(source, design)
    edits.assert_no_new_warning(source, designs.text_of(design, ".v"))
