"""What a reviewer, a linter and the next tool make of a netlist."""

import re
import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, random_verilog, shareable, tools
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.ops import mask
from xlsshare.ir.runs import CONSTANT
from xlsshare.simulation.stimulus import random_vectors
from xlsshare.tools.yosys import quoted, run_yosys

MACHINE = """
module m(input clk, rst, go, input [15:0] a, b, output reg [15:0] acc, output [7:0] up_out);
  localparam IDLE = 0, MUL = 1, SQUARE = 2;
  reg [1:0] state;
  reg [0:7] up;
  wire [15:0] mixed = a ^ b;
  wire [15:0] product = mixed * b;
  wire [15:0] biased = product + 16'd77;
  always @(posedge clk) up <= {up[1:7], go};
  always @(posedge clk)
    if (rst) state <= IDLE;
    else if (go) state <= state == SQUARE ? IDLE : state + 1'b1;
  always @(posedge clk) case (state) MUL: acc <= biased; SQUARE: acc <= acc * a; endcase
  assign up_out = up;
endmodule
"""
EXAMPLES = sorted([*tools.NETLISTS.glob("*.v"), *tools.NETLISTS.glob("*.ir")])


def shared(source, suffix=".v"):
    return designs.text_of(xlsshare.optimize(designs.from_verilog(source)).design, suffix)


def cells(text, passes, tmp_path):
    tools.need("pyosys")
    (path := tmp_path / "netlist.v").write_text(text)
    log = run_yosys([f"read_verilog -sv {quoted(path)}", *passes, "stat -width"])
    return {name: int(count) for count, name in re.findall(r"(?m)^ +(\d+) +(\S+)$", log)}


@pytest.mark.parametrize("suffix", [".v", ".py"])
def test_a_unit_has_a_comment_with_lines_and_conditions(suffix):
    text = shared(MACHINE, suffix)
    assert re.search(r"when state == MUL: product \(umul, .*7\)", text)
    assert re.search(r"when state == SQUARE: \w+ \(umul, .*13\)", text)


def test_a_source_name_means_the_sources_value():
    text = shared(MACHINE)
    assert "wire [15:0] mixed = a ^ b;" in text
    assert "biased_if_used" in text
    assert not re.search(r"\] (biased|product)\b", text)


@pytest.mark.parametrize("seed", range(8))
def test_signals_that_are_called_exact_are(seed):
    before = designs.from_verilog(
        random_verilog.as_verilog(shareable.recipe(seed, with_state=True))
    )
    graphs = before.main.graph, designs.forced(before).design.main.graph
    vectors = random_vectors({n.pin: n.width for g in graphs for n in g.nodes if n.pin}, 40)
    values = [evaluate_nodes(graph.nodes, vectors, 40) for graph in graphs]

    def bits(side, name):
        for base, start, width, step, is_inverted in graphs[side].signals[name].runs:
            for k in range(width):
                column = [start] * 40 if base == CONSTANT else values[side][base]
                at = k if base == CONSTANT else start + k * step
                yield [value >> at & mask(1) ^ is_inverted for value in column]

    exact = [name for name, signal in graphs[1].signals.items() if signal.is_exact]
    assert exact
    assert [name for name in exact if list(bits(0, name)) != list(bits(1, name))] == []


def test_enables_resets_and_ranges_are_kept(tmp_path):
    text = shared(MACHINE)
    assert "reg [0:7] up;" in text
    found = cells(text, ["proc", "opt -full"], tmp_path)
    assert {name: count for name, count in found.items() if "dff" in name} == {
        "$dffe_16": 1,
        "$sdffe_2": 1,
        "$dff_8": 1,
    }
    tools.assert_drops_in(MACHINE, designs.from_verilog(text), ["clk"], {"rst": 1})


def test_a_table_beside_a_fold_stays_a_rom(tmp_path):
    items = " ".join(f"{k}: word <= 16'd{k * k * 40503 % 65521};" for k in range(256))
    text = shared(f"""
        module m(input clk, s, input [7:0] at, input [15:0] a, b, c, output reg [15:0] word, y);
          always @(posedge clk) case (at) {items} endcase
          always @* y = s ? a * b : a * c;
        endmodule""")
    assert text.count(" * ") == 1
    assert "case (at)" in text
    assert cells(text, ["proc", "memory_collect"], tmp_path)["$mem_v2"] == 1


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_verilator_has_no_warning(path, tmp_path):
    tools.need("verilator")
    result = xlsshare.optimize(xlsshare.load(path), verify="off", effort="low")
    text = designs.text_of(result.design, ".v")
    assert not re.search(r"\{~\w+\}|\? 1'[bd]1 : 1'[bd]0|wire .*\bmux_\d+\w* =", text)
    (netlist := tmp_path / "netlist.v").write_text(text)
    done = subprocess.run(["verilator", "--lint-only", netlist], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_module_with_nothing_to_gain_is_its_own_text(command):
    source = "module m(input [7:0] a, output [7:0] y);\n  assign y = a + 1;  // next\nendmodule\n"
    Path("m.v").write_text(source)
    assert "the source's own text" in command("opt", "m.v", "-o", "out.v").out
    assert Path("out.v").read_text().endswith(source)


ARRAYS = """package p
file_number 0 "p.x"
top fn f(regs: bits[16][32], i: bits[5], s: bits[1], b: bits[16], c: bits[16]) -> bits[16] {
  word: bits[16] = array_index(regs, indices=[i], pos=[(0,4,2)])
  one: bits[16] = umul(word, b)
  two: bits[16] = %s(word, c)
  ret r: bits[16] = sel(s, cases=[one, two])
}
"""


def test_xls_keeps_array_reads_and_positions():
    result = xlsshare.optimize(designs.from_ir(ARRAYS % "umul"))
    text = designs.text_of(result.design, ".ir")
    assert text.count("umul(") == 1
    assert "word: bits[16] = array_index(regs, indices=[i], pos=[(0,4,2)])" in text
    rows = tools.random_rows(result.design.main, 30)
    old, new = (tools.interpret(each, result.design.main, rows) for each in (ARRAYS % "umul", text))
    assert old == new


def test_an_xls_entity_with_nothing_gained_is_returned_as_it_came():
    source = ARRAYS % "xor"
    text = designs.text_of(xlsshare.optimize(designs.from_ir(source)).design, ".ir")
    assert text.endswith(source[source.index("top fn") :])
