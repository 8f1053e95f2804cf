"""State that PyRTL has no form for, but that `simulate` runs: judged by Icarus Verilog."""

import pytest

from tests.support import designs, tools

BODIES = {
    "a loaded memory": """reg [7:0] words [4:7];
      initial begin words[4] = 1; words[5] = 0; words[6] = 200; words[7] = 3; end
      always @(posedge clk) if (a[7:5] == 0) words[{1'b1, a[1:0]}][3:0] <= a[5:2];
      assign y = words[{1'b1, a[3:2]}];""",
    "an asynchronous reset with an enable": """reg [7:0] r = 0;
      always @(posedge clk, negedge rst_n) if (!rst_n) r <= 9; else if (a[0]) r <= r + a;
      assign y = r;""",
    "a counter that clears itself": """reg [7:0] r = 0; wire clear = r == 5 || !rst_n;
      always @(posedge clk, posedge clear) if (clear) r <= 0; else if (a[0]) r <= r + 1;
      assign y = r;""",
    "a reset that causes another": """reg [3:0] r = 0, t = 0; reg flag = 0; wire full = r == 3;
      always @(posedge clk, posedge flag) if (flag) r <= 0; else r <= r + 1;
      always @(posedge clk, posedge full) if (full) flag <= 1; else flag <= 0;
      always @(posedge clk, posedge flag) if (flag) t <= 7; else t <= t + a[3:0];
      assign y = {r, t};""",
}


def module(body):
    return f"module m(input clk, rst_n, input [7:0] a, output [7:0] y);\n{body}\nendmodule"


@pytest.mark.parametrize("name", BODIES)
def test_the_trace_is_that_of_icarus(name):
    design = designs.from_verilog(source := module(BODIES[name]))
    rows = tools.random_rows(design.main, 80, clocks=["clk"])
    rows = [row | {"rst_n": int(step % 30 > 0)} for step, row in enumerate(rows)]
    expected = tools.numbers(tools.icarus(source, design.main, rows, ["clk"]))
    assert designs.simulated(design, rows) == expected


def test_the_first_row_overrides_single_words_of_a_loaded_memory():
    design = designs.from_verilog(module(BODIES["a loaded memory"]))
    rows = [{"rst_n": 1, "a": 0x80, "words[4]": 50}, {"rst_n": 1, "a": 0x88}]
    assert designs.simulated(design, rows) == [{"y": 50}, {"y": 200}]
