"""A changed module in a tree is right under other macros, and follows an edited table."""

import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

MODULE = """module m(input s, input [7:0] a, b, c, output [15:0] y);
  wire [15:0] p = s ? a * b : a * c;
{}
endmodule
"""
EITHER = "`ifdef {}\n assign y = p + 1;\n`else\n assign y = p;\n`endif"
ROWS = [{"s": k % 2, "a": 3 + k, "b": 5, "c": 6 + k // 2} for k in range(4)]


def written(command, source, *flags):
    Path("m.v").write_text(source)
    command("opt", "m.v", "--top", "m", "-o", "out/", "--jobs", "1", *flags)
    assert designs.multipliers(xlsshare.load("out/files.f", top="m")) == 1
    return Path("out/m.v").read_text()


def simulated(text, defines=""):
    return tools.icarus(
        defines + text, designs.from_verilog(MODULE.format("assign y = p;")).main, ROWS
    )


def products(text, defines=""):
    """How many are left after Icarus's preprocessor, which does not define SYNTHESIS."""
    tools.need("iverilog")
    Path("in.v").write_text(defines + text)
    subprocess.run(["iverilog", "-E", "-o", "plain.v", "in.v"], check=True)
    return designs.multipliers(xlsshare.load("plain.v", top="m"))


SOURCES = {
    "in the module": MODULE.format(EITHER.format("X")),
    "in a later branch": MODULE.format(
        "`ifdef W\n assign y = 0;\n" + EITHER.format("X").replace("ifdef", "elsif")
    ),
    "through another macro": "`ifdef X\n`define K 1\n`else\n`define K 0\n`endif\n"
    + MODULE.format("assign y = p + `K;"),
    "in a package": "package k;\n`ifdef X\nlocalparam K = 1;\n`else\nlocalparam K = 0;\n`endif\n"
    "endpackage\n" + MODULE.format("assign y = p + k::K;"),
    "through another module": "module n;\n`ifdef X\n`define Y\n`endif\nwire w = 0; endmodule\n"
    + MODULE.format(EITHER.format("Y")),
    "inlined": "module times(input [7:0] a, b, output [15:0] y); wire [15:0] p = a * b;\n"
    + EITHER.format("X")
    + """\nendmodule\nmodule m(input s, input [7:0] a, b, c, output [15:0] y); wire [15:0] p, q;
      times one(a, b, p), other(a, c, q); assign y = s ? p : q; endmodule\n""",
    "only in simulation": MODULE.format(
        "`ifdef SYNTHESIS\n assign y = p;\n`else\n" + EITHER.format("X") + "\n`endif"
    ),
    "with a parameter": MODULE.format(EITHER.format("X")).replace("m(", "m #(parameter N = 1)("),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_another_macro_gets_the_original(command, source):
    text, other = written(command, source), "`define X\n"
    assert (
        simulated(text) == simulated(source) != simulated(source, other) == simulated(text, other)
    )
    assert (products(text), products(text, other)) == (1, 2)


def test_a_macro_that_was_given_and_is_missing(command):
    source = MODULE.format(EITHER.format("X"))
    text = written(command, source, "-D", "X")
    assert simulated(text) == simulated(source)
    assert (products(text), products(text, "`define X\n")) == (2, 1)


def test_synthesis_counts_only_if_the_logic_depends_on_it(command):
    checked = 'assign y = p;\n`ifndef SYNTHESIS\n always @* if (p == 1) $display("one");\n`endif'
    text = written(command, MODULE.format(checked))
    assert "`ifndef" not in text
    assert products(text) == 1
    source = MODULE.format(EITHER.format("SYNTHESIS"))
    assert simulated(written(command, source)) == simulated(source)


def test_the_macros_of_other_modules_and_include_guards_do_not_count(command):
    header = "`ifndef ONCE\n`define ONCE\n`define K 1\n`endif\n"
    other = "module n(output y);\n`ifdef X\n assign y = 1;\n`endif\nendmodule\n"
    text = written(command, header + other + MODULE.format("assign y = p + `K;"))
    assert products(text, "`define X\n") == 1


@pytest.mark.parametrize(
    ("header", "flags", "as_built"),
    [
        ("", ["-D", "K=9"], "`define K 9\n"),
        ("`ifndef K\n`define K 9 // nine\n`endif\n", [], ""),
        ("`ifdef K\n`else\n`define K 9\n`endif\n", [], ""),
        ("`ifndef K\n`ifdef X\n`define K 1\n`else\n`define K 9\n`endif\n`endif\n", [], ""),
    ],
    ids=["given", "default", "under else", "nested"],
)
def test_another_value_of_a_macro_does_not_elaborate(command, header, flags, as_built):
    source = header + MODULE.format("assign y = p + `K * 2;")
    text = written(command, source, *flags)
    assert simulated(text, as_built) == simulated(source, as_built)
    for other in ("8", "4 + 5", "4'd9", "32'd9"):
        with pytest.raises(AssertionError, match="netlist_is_for_another_macro_K"):
            simulated(text, f"`define K {other}\n")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("`ifndef OP\n`define OP +\n`endif\n" + MODULE.format("assign y = p `OP 1;"), "macro OP"),
        (MODULE.format(EITHER.format("X")) + "`define X\nmodule n; endmodule", "macro X"),
        (MODULE.format("`ifndef K\n`define K 3\nassign y = p;\n`endif"), "macro K"),
        (
            "`ifndef K\n`define K 3\n`define X\n`endif\n" + MODULE.format(EITHER.format("X")),
            "macro X",
        ),
    ],
)
def test_a_module_whose_macros_cannot_be_tested_stays(command, source, cause):
    Path("m.v").write_text(source)
    run = command("opt", "m.v", "--top", "m", "-o", "out/")
    assert f"m is left as it was: the {cause}" in run.out + run.err
    assert Path("out/m.v").read_text() == source


def test_a_module_that_loads_a_table_stays_and_the_others_change(command):
    table = MODULE.format('reg [7:0] t [0:1]; initial $readmemh("t.hex", t); assign y = p + t[s];')
    parent = MODULE.format("wire [15:0] q; table_of k(s, c, b, a, q); assign y = p + q;")
    Path("t.hex").write_text("01\n02\n")
    Path("table.v").write_text(table := table.replace("module m", "module table_of"))
    Path("m.v").write_text(parent)
    run = command("opt", "m.v", "table.v", "-o", "out/")
    assert "table_of is left as it was: it loads a table" in run.out + run.err
    assert Path("out/table.v").read_text() == table
    assert designs.multipliers(xlsshare.load("out/files.f")) == 1 + 2


def test_a_macro_that_is_defined_along_with_a_default_is_tested_too(command):
    header = "`ifndef K\n`define K 9\n`define J 1\n`endif\n"
    source = header + MODULE.format("assign y = p + `J;")
    text = written(command, source)
    assert simulated(text) == simulated(source)
    with pytest.raises(AssertionError, match="netlist_is_for_another_macro_J"):
        simulated(text, "`define K 9\n`define J 2\n")
