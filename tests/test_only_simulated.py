"""What reading back could only simulate is said so, in every flow and in every report."""

import json
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from xlsshare.equivalence import read_back as logic

PRODUCTS = """module m(input s, input [7:0] a, b, c, output [15:0] y);
  assign y = s ? a * b : a * c;
endmodule"""
QUOTIENTS = PRODUCTS.replace("*", "/").replace("[7:0]", "[11:0]")


@pytest.fixture
def all_simulated(monkeypatch):
    """Has reading back count each value as one that the solver could not finish."""
    original = logic._Prover.require_equal

    def require_equal(self, *arguments):
        original(self, *arguments)
        self.proved, self.simulated = 0, self.proved + self.simulated

    monkeypatch.setattr(logic._Prover, "require_equal", require_equal)


def reported(command, *outputs):
    run = command("opt", "m.v", *outputs, "--report", "r.json", "--report", "r.html")
    return run.out, json.loads(Path("r.json").read_text())["outputs"], Path("r.html").read_text()


def test_a_wide_divider_in_gates(command):
    Path("m.v").write_text(QUOTIENTS)
    summary, outputs, page = reported(command, "-o", "m.py", "-o", "m.sv", "-o", "m.ir")
    gates, verilog, ir = (each["read_back"] for each in outputs)
    assert gates["simulated"] == 1 and verilog["simulated"] == 0 and ir is None
    for text in (summary, page):
        assert text.count("which were simulated") == text.count("not read back") == 1
        assert "the reader is trusted" in text
    result = xlsshare.optimize(xlsshare.load("m.v"))
    assert xlsshare.save(result.design, "again.py").simulated == 1
    assert xlsshare.save(result.design, "again.py", verify=False) is None


def test_a_stepped_tree(command, all_simulated):
    Path("m.v").write_text(PRODUCTS)
    summary, (tree,), page = reported(command, "-o", "tree/", "--interval", "2")
    assert tree["path"] == "tree/" and tree["read_back"]["simulated"] > 0
    assert "which were simulated" in summary and "which were simulated" in page
    result = xlsshare.optimize(xlsshare.load("m.v"), keep_hierarchy=True, interval=2)
    assert result.read_back.simulated == tree["read_back"]["simulated"]


def test_a_tree_that_was_not_checked(command):
    Path("m.v").write_text(PRODUCTS)
    summary, (tree,), _ = reported(command, "-o", "tree/", "--verify", "off")
    assert tree["read_back"] is None and "not read back" in summary


def test_in_place(all_simulated):
    with pyrtl.set_working_block(block := pyrtl.Block()):
        a, b, c = (pyrtl.Input(8, name) for name in "abc")
        y = pyrtl.Output(16, "y")
        y <<= pyrtl.select(pyrtl.Input(1, "s"), a * b, a * c)
    assert xlsshare.optimize_in_place(block, jobs=1).read_back.simulated > 0


def test_explore(command):
    Path("m.v").write_text(QUOTIENTS)
    summary = command("explore", "m.v", "-o", "out", "--max-delay", "2", "--jobs", "1").out
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert all(
        point["simulated_in_pyrtl"] and not point["simulated_in_verilog"] for point in points
    )
    for text in (summary, Path("out/index.html").read_text()):
        assert f"{points[0]['pyrtl']}: on reading back, 1 value could only be simulated" in text


def test_explore_names_the_reset(command):
    Path("m.v").write_text("""module m(input clk, rst_n, input [7:0] a, b, c, output reg [16:0] y);
        always @(posedge clk) y <= rst_n ? a * b + b * c * y[7:0] : 0; endmodule""")
    summary = command("explore", "m.v", "-o", "out", "--interval", "3", "--jobs", "1").out
    stepped = json.loads(Path("out/points.json").read_text())["points"][-1]
    assert (stepped["reset"], stepped["contract"]) == ("rst_n=0", "direct")
    assert "the reset is rst_n=0" in summary
