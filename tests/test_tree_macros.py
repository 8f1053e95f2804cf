"""A changed module in a tree is right under other macros, and follows an edited table."""

import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

# The products can share only while `t` is the opposite of `s`.
MODULE = """module m(input s, input [7:0] a, b, c, output [15:0] y);
  wire t;
{}
  assign y = (s ? a * b : 16'd0) ^ (t ? a * c : 16'd0);
endmodule
"""
EITHER = "`ifdef {}\n assign t = 1;\n`else\n assign t = !s;\n`endif"
UNLESS = EITHER.replace("ifdef", "ifndef")
ROWS = [{"s": k % 2, "a": 3 + k, "b": 5, "c": 6 + k // 2} for k in range(4)]


def written(command, source, *flags):
    Path("m.v").write_text(source)
    command("opt", "m.v", "--top", "m", "-o", "out/", "--jobs", "1", *flags)
    assert designs.multipliers(xlsshare.load("out/files.f", top="m")) == 1
    return Path("out/m.v").read_text()


def simulated(text, defines=""):
    return tools.icarus(
        defines + text, designs.from_verilog(MODULE.format("assign t = !s;")).main, ROWS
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
        "`ifdef W\n assign t = 0;\n" + EITHER.format("X").replace("ifdef", "elsif")
    ),
    "through another macro": "`ifdef X\n`define K 1\n`else\n`define K 0\n`endif\n"
    + MODULE.format("assign t = !s || `K == 1;"),
    "in a package": "package k;\n`ifdef X\nlocalparam K = 1;\n`else\nlocalparam K = 0;\n`endif\n"
    "endpackage\n" + MODULE.format("assign t = !s || k::K == 1;"),
    "through another module": "module n;\n`ifdef X\n`define Y\n`endif\nwire w = 0; endmodule\n"
    + MODULE.format(EITHER.format("Y")),
    "inlined": "module opposite(input s, output t);\n"
    + EITHER.format("X")
    + "\nendmodule\n"
    + MODULE.format("opposite u(s, t);"),
    "only in simulation": MODULE.format(
        "`ifdef SYNTHESIS\n assign t = !s;\n`else\n" + EITHER.format("X") + "\n`endif"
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
    source = MODULE.format(UNLESS.format("X"))
    text = written(command, source, "-D", "X")
    assert simulated(text) == simulated(source)
    assert (products(text), products(text, "`define X\n")) == (2, 1)


def test_synthesis_counts_only_if_the_logic_depends_on_it(command):
    checked = 'assign t = !s;\n`ifndef SYNTHESIS\n always @* if (y == 1) $display("1");\n`endif'
    text = written(command, MODULE.format(checked))
    assert "SHARING" not in text
    assert products(text) == 1
    source = MODULE.format(UNLESS.format("SYNTHESIS"))
    assert simulated(written(command, source)) == simulated(source)


def test_the_macros_of_other_modules_and_include_guards_do_not_count(command):
    header = "`ifndef ONCE\n`define ONCE\n`define K 0\n`endif\n"
    other = "module n(output y);\n`ifdef X\n assign y = 1;\n`endif\nendmodule\n"
    text = written(command, header + other + MODULE.format("assign t = !s || `K == 1;"))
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
def test_another_value_of_a_macro_gets_the_original(command, header, flags, as_built):
    source = header + MODULE.format("assign t = !s || `K * 2 != 18;")
    text = written(command, source, *flags)
    assert simulated(text, as_built) == simulated(source, as_built)
    for other in (f"`define K {value}\n" for value in ("8", "4 + 5", "4'd9")):
        assert simulated(text, other) == simulated(source, other)
        assert products(text, other) == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "`ifndef OP\n`define OP ^\n`endif\n" + MODULE.format("assign t = s `OP 1'b1;"),
            "macro OP",
        ),
        (MODULE.format(EITHER.format("X")) + "`define X\nmodule n; endmodule", "macro X"),
        (MODULE.format("`ifndef K\n`define K 3\nassign t = !s;\n`endif"), "macro K"),
        (
            "`ifndef K\n`define K 3\n`define X\n`endif\n" + MODULE.format(UNLESS.format("X")),
            "macro X",
        ),
    ],
)
def test_a_module_whose_macros_cannot_be_tested_stays(command, source, cause):
    Path("m.v").write_text(source)
    run = command("opt", "m.v", "--top", "m", "-o", "out/")
    assert f"m is left as it was: the {cause}" in run.out + run.err
    assert Path("out/m.v").read_text() == source


def test_a_macro_that_the_edit_does_not_rest_on_needs_no_guard(command):
    source = MODULE.format("assign t = !s; wire u;\n" + EITHER.format("X").replace(" t ", " u "))
    text = written(command, source)
    assert "SHARING" not in text
    assert products(text, "`define X\n") == 1


def test_an_edited_table_file_is_followed(command):
    table = 'reg [7:0] w [0:1]; initial $readmemh("t.hex", w); assign t = !s;'
    source = MODULE.format(table).replace("a * c", "a * w[c[0]]")
    Path("t.hex").write_text("51\n72\n")
    Path("m.v").write_text(source)
    command("opt", "m.v", "-o", "out/")
    for name in ("t.hex", "out/t.hex"):
        Path(name).write_text("f3\n04\n")
    assert xlsshare.verify(xlsshare.load("m.v"), xlsshare.load("out/files.f"))


def test_no_edit_rests_on_the_contents_of_a_table(command):
    source = MODULE.format('reg w [0:1]; initial $readmemb("t.bin", w); assign t = w[s];')
    Path("t.bin").write_text("1\n0\n")
    Path("m.v").write_text(source)
    command("opt", "m.v", "-o", "out/")
    assert Path("out/m.v").read_text() == source


def test_a_macro_that_is_defined_along_with_a_default_is_tested_too(command):
    header = "`ifndef K\n`define K 9\n`define J 1\n`endif\n"
    source = header + MODULE.format("assign t = !s || `J == 2;")
    text, other = written(command, source), "`define K 9\n`define J 2\n"
    assert simulated(text) == simulated(source) != simulated(source, other)
    assert simulated(text, other) == simulated(source, other)
