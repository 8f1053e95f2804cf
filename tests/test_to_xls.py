"""Verilog and PyRTL designs as XLS IR, judged by XLS's own parser, interpreter and generator."""

import pyrtl
import pytest

import xlsshare
from tests.support import designs, tools


def generated(design):
    """The design's IR, and the Verilog that XLS generates from that."""
    text = designs.text_of(design, ".ir")
    package = tools.xls_library().Package.parse_ir(text)
    package.verify()
    return text, package.schedule_and_codegen(use_system_verilog=False).get_verilog_text()


def test_a_combinational_module_is_a_function_of_a_tuple():
    design = designs.from_verilog("""module m(input s, (* keep *) input [11:0] a, b, out,
        output [23:0] y, output [11:0] z, output [7:0] w);
      reg [7:0] rom [2:5];
      initial begin rom[2] = 9; rom[3] = 8; rom[4] = 7; rom[5] = 6; end
      assign y = s ? a * b : a * out, z = $signed(a) >>> b[3:0], w = rom[a[1:0] + 3'd2];
    endmodule""")
    text, _ = generated(xlsshare.optimize(design, jobs=1).design)
    assert text.count("umul(") == 1 and "// The result is 'y', 'z', 'w'." in text
    rows = tools.random_rows(design.main, 40)
    expected = [
        row["y"] << 20 | row["z"] << 8 | row["w"] for row in designs.simulated(design, rows)
    ]
    renamed = [row | {"out_1": row["out"]} for row in rows]
    found = tools.interpret(text, designs.from_ir(text).main, renamed)
    assert [row["out"] for row in found] == expected


def test_names_that_xls_does_not_take():
    design = designs.from_verilog(r"""module top(input clock, input [3:0] next, \a.b , a_b,
        output reg [3:0] y); always @(posedge clock) y <= next - \a.b ^ a_b; endmodule""")
    text, _ = generated(design)
    assert "// The port 'next' is named next_1 here." in text
    rows = [{"next_1": 9, "a_b_1": 2, "a_b": 1}] * 2
    assert designs.simulated(designs.from_ir(text), rows)[1] == {"y": 6}


STATEFUL = {
    "enables and a synchronous reset": """reg [7:0] r;
      always @(posedge clk) if (rst) r <= 3; else if (s) r <= r * a; else if (a[0]) r <= a * b;
      assign y = r;""",
    "an asynchronous reset": """reg [7:0] r, t; wire rst_n = ~rst;
      always @(posedge clk, posedge rst) if (rst) r <= 5; else if (s) r <= r + a;
      always @(posedge clk, negedge rst_n) if (!rst_n) t <= 1; else t <= t ^ b;
      assign y = r - t;""",
    "a memory with lanes and colliding writes": """reg [7:0] words [1:3];
      always @(posedge clk) begin
        words[a[1:0]] <= b;
        if (s) words[b[1:0]][3:0] <= a[7:4];
      end
      assign y = words[a[3:2]];""",
    "a memory with one port": """reg [7:0] words [0:3];
      always @(posedge clk) if (s) words[a[1:0]] <= b;
      assign y = words[b[1:0]];""",
}


def module(body):
    return f"module m(input clk, rst, s, input [7:0] a, b, output [7:0] y);\n{body}\nendmodule"


@pytest.mark.parametrize("name", STATEFUL)
def test_xls_generates_verilog_that_behaves_as_the_source(name):
    source = module(STATEFUL[name])
    design = xlsshare.optimize(designs.from_verilog(source), jobs=1).design
    rows = tools.random_rows(design.main, 80, clocks=["clk"])
    rows = [row | {"rst": int(step % 20 == 0)} for step, row in enumerate(rows)]
    texts = source, generated(design)[1]
    tools.assert_refines(*(tools.icarus(text, design.main, rows, ["clk"]) for text in texts))


def test_a_pyrtl_design_gets_a_clock_and_a_reset():
    original = xlsshare.load(tools.NETLISTS / "held_out" / "envelope.py")
    text, verilog = generated(xlsshare.optimize(original, jobs=1).design)
    rows = tools.random_rows(original.main, 60)
    driven = [rows[0] | {"rst": 1}, *(row | {"rst": 0} for row in rows)]
    for row in driven:
        row["release_1"] = row.pop("release")  # a keyword of Verilog
    trace = tools.icarus(verilog, designs.from_ir(text).main, driven, ["clk"])
    assert tools.numbers(trace[1:]) == designs.simulated(original, rows)


def test_verify_proves_a_block_equal_to_its_source():
    design = designs.from_verilog(module(STATEFUL["enables and a synchronous reset"]))
    assert xlsshare.verify(design, designs.from_ir(designs.text_of(design, ".ir")))


def test_a_pyrtl_design_with_its_own_rst_gets_another():
    with pyrtl.set_working_block(block := pyrtl.Block()):
        count, y = pyrtl.Register(4, "count", reset_value=6), pyrtl.Output(4, "y")
        count.next <<= pyrtl.select(pyrtl.Input(1, "rst"), 0, count + 1)
        y <<= count
    written = designs.from_ir(generated(xlsshare.load(block))[0])
    rows = [{"rst": rst, "rst_1": added} for rst, added in ((0, 1), (0, 0), (1, 0), (0, 0))]
    assert [row["y"] for row in designs.simulated(written, rows)[1:]] == [6, 7, 0]


@pytest.mark.parametrize("source", ["Verilog", "PyRTL"])
def test_a_stepped_design(source):
    design = designs.from_verilog(module("assign y = a * b * b;"))
    if source == "PyRTL":
        body = "reg [7:0] r = 3; always @(posedge clk) r <= r * a * b + 1; assign y = r;"
        text = module(body).replace("rst, ", "")
        design = xlsshare.load(xlsshare.to_pyrtl(designs.from_verilog(text)))
    stepped = xlsshare.optimize(design, interval=2, jobs=1).design
    written = designs.from_ir(generated(stepped)[0])
    xlsshare.assert_behaves_alike(stepped, written, cycles=20, sequential=True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("always @(negedge clk) r <= a;", "'r' takes the falling edge"),
        ("always @(posedge a[0]) r <= a;", "the clock of 'r' is not a plain input"),
        ("always @(posedge clk) r <= t; always @(posedge s) t <= a;", "different clocks"),
        ("always @(posedge clk) t <= a; always @* r = t + clk;", "the clock clk is also data"),
        ("always @* if (s) r = a;", "no form for the latch 'r'"),
        ("initial r = 1; always @(posedge clk) r <= a;", "'r' has an initial value"),
        (
            "wire x = s & rst; always @(posedge clk, posedge x) if (x) r <= 0; else r <= a;",
            "the asynchronous reset of 'r' is not a plain input",
        ),
        (
            """always @(posedge clk, posedge s) if (s) r <= 0; else r <= t;
            always @(posedge clk, posedge rst) if (rst) t <= 0; else t <= a;""",
            "different asynchronous resets",
        ),
        ("reg [7:0] w [0:3]; always @* r = w[a];", "'w' is never written"),
        (
            """reg [7:0] w [0:3]; initial w[0] = 1;
            always @(posedge clk) w[a] <= b; always @* r = w[b];""",
            "has initial contents",
        ),
        (
            "reg [7:0] w [0:8191]; always @(posedge clk) w[a] <= b; always @* r = w[b];",
            "would become 8,192 registers",
        ),
    ],
)
def test_what_xls_cannot_express_points_to_verilog(body, cause):
    design = designs.from_verilog(module(f"reg [7:0] r, t; assign y = r;\n{body}"))
    with pytest.raises(xlsshare.InputError, match=rf"design\.v:\d+.*{cause}.*; write \.v"):
        designs.text_of(design, ".ir")
