"""An error in a definition that the top does not use stops nothing."""

import pytest

import xlsshare
from tests.support import designs

TOP = "module top(input [3:0] a, output [3:0] y); assign y = a + 4'd3; endmodule\n"


def _adds_three(text, **options):
    assert designs.simulated(designs.from_verilog(text, **options), [{"a": 1}]) == [{"y": 4}]


@pytest.mark.parametrize(
    "spare",
    [
        "module spare; initial show(1); endmodule",
        "module spare; wire w; wire w; endmodule",
        "module spare(input a); assign = = a; always begin endmodule",
        "module spare(input a; assign b = `UNKNOWN(a); endmodule",
        "module spare; import nowhere::*; `ifdef X `endif word_t w; endmodule",
        "interface spare; modport m(input missing); endinterface",
        "program spare; initial x = ; endprogram",
        "checker spare(a); assert property (missing); endchecker",
        "module spare;" + "".join(f"initial f{k}();" for k in range(99)) + "endmodule",
    ],
)
def test_an_error_in_an_unused_definition(spare):
    _adds_three(f"{spare}\n{TOP}", top="top")
    _adds_three(f"{TOP}{spare}\n", top="top")
    with pytest.raises(xlsshare.InputError, match="undeclared identifier 'b'"):
        designs.from_verilog(f"{spare}\n{TOP.replace('= a', '= b')}", top="top")


@pytest.mark.parametrize(
    ("spare", "message"),
    [
        ("module spare; wire w;", "expected 'endmodule'"),
        ('module spare; `include "settings.vh"\nendmodule', "settings.vh"),
        ("module spare; /* endmodule", "block comment"),
        ("module spare; endmodule end", "syntax error"),
    ],
)
def test_an_error_that_may_reach_further(spare, message):
    with pytest.raises(xlsshare.InputError, match=message):
        designs.from_verilog(f"{spare}\n{TOP}", top="top")


def test_an_error_in_a_used_definition():
    parent = "module parent(input a); if (`USES) spare u(); endmodule\n"
    text = f"{parent}module spare; assign = 1; endmodule"
    assert designs.from_verilog(text, defines={"USES": 0}).name == "parent"
    with pytest.raises(xlsshare.InputError, match=r":2:\d+: syntax error"):
        designs.from_verilog(text, defines={"USES": 1})


def test_an_error_in_a_used_definition_that_one_macro_gives_with_an_unused_one():
    broken = TOP.replace("+ ", "")
    with pytest.raises(xlsshare.InputError, match="syntax error"):
        designs.from_verilog(f"`define BOTH module spare; endmodule {broken}`BOTH", top="top")


def test_a_module_that_only_a_simulator_instantiates_is_not_the_top():
    logger = "module logger #(W = 1)(input a); initial show(a); endmodule\n"
    skipped = "\n`ifndef SYNTHESIS\n{} u(a);\n`endif\nendmodule\n"
    _adds_three(logger + TOP.replace("endmodule", skipped.format("logger")))
    for other in (logger, "module bench;" + skipped.format("top")):
        with pytest.raises(xlsshare.InputError, match="no top is set"):
            designs.from_verilog(other + TOP)
