"""`-o DIR/`: the source tree, with only the modules that gained edited."""

import json
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from tests.support.sources import PICK, write
from xlsshare.flow.tree import editing

MAC = """// A multiplier with two modes.
module mac #(parameter W = 8)(input clk, rst, s, input [W-1:0] a, b, c, output reg [W-1:0] q = 0);
  reg [W-1:0] last;
  wire [3:0] n;
  ticks #(.STEP(3)) timer(clk, rst, n);
  always @(posedge clk) last <= rst ? 0 : a ^ n;
  always @(posedge clk) if (!rst) q <= s ? last * b : last * c;
endmodule : mac
"""
TICKS = """module ticks #(parameter STEP = 1)(input clk, clear, output reg [3:0] n);
  always @(posedge clk) n <= clear ? 0 : n + STEP;  // wraps, naïvely
endmodule
"""
TOP = """module top(input clk, rst, s, input [15:0] a, b, c, output [15:0] y, z, output [3:0] w);
  mac #(16) one(clk, rst, s, a, b, c, y), two(clk, rst, !s, b, a, c, z);
  mac #(4) little(clk, rst, s, a[3:0], b[3:0], c[3:0], w);
endmodule
"""


def optimized(command, files, *flags):
    """Optimizes files into `out/`, and gives the report and the tree read back."""
    command("opt", *write(files), "-o", "out/", "--report", "r.json", *flags)
    report = json.loads(Path("r.json").read_text())
    return report, xlsshare.load("out/files.f", top=report["design"])


def assert_alike(sources, design, clocks=()):
    """The tree against the sources, in Icarus. A design with a clock is reset first."""
    rows = tools.random_rows(design.main, 60, clocks=clocks)
    rows = [row | {"rst": int(k < 2)} for k, row in enumerate(rows)] if clocks else rows
    listed = (line.strip('"') for line in Path("out/files.f").read_text().splitlines())
    written = [Path("out", name).read_text("utf-8-sig") for name in listed if name[0] != "+"]
    old, new = (tools.icarus("".join(t), design.main, rows, clocks) for t in (sources, written))
    assert tools.numbers(old[3:]) == tools.numbers(new[3:])


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_one_module_changes_for_all_its_instances(command, ending):
    files = {"my rtl/top.v": TOP, "my rtl/a/mac.sv": MAC, "my rtl/a/ticks.v": TICKS}
    files = {name: "\ufeff" + text.replace("\n", ending) for name, text in files.items()}
    report, design = optimized(command, files)
    assert (report["verdict"], report["modules"], len(report["folds"])) == ("proved", ["mac"], 2)
    for name in ("top.v", "a/ticks.v"):
        assert Path("out", name).read_bytes() == Path("my rtl", name).read_bytes()
    assert designs.multipliers(design) == 3  # each width has its own unit
    assert_alike([TOP, MAC, TICKS], design, ["clk"])
    names = {element.name for element in design.main.elements}
    assert {"one.last", "one.timer.n", "two.timer.n"} <= names
    text = Path("out/a/mac.sv").read_text()
    assert text.startswith("\ufeff// A multiplier with two modes.")
    assert "module mac #(parameter W = 8)(input clk, rst, s, input [W-1:0] a, b, c," in text


def test_a_module_is_judged_by_the_prices_of_its_folds(command):
    source = """module m(input clk, v, t, s, input [31:0] a, b, c, output reg [31:0] q);
      always @(posedge clk) if (v && t) q <= s ? a + b : a - b; else if (v) q <= c;
    endmodule"""
    report, design = optimized(command, {"m.v": source})
    assert (report["modules"], designs.ops(design).get("sub")) == (["m"], None)


def test_a_header_in_the_old_style(command):
    old = """module pick(s, a, b, c, y);
      localparam ONE = 1;
      parameter W = 16;
      input s;
      input [W-ONE:0] a, b, c;
      output [W-ONE:0] y;
      reg [W-ONE:0] y;
      always @* if (s) y = a * b; else y = a * c;
    endmodule
    """
    _, design = optimized(command, {"pick.v": old})
    assert designs.multipliers(design) == 1
    assert_alike([old], design)
    assert designs.multipliers(xlsshare.load("out/files.f", top="pick", parameters={"W": 9})) == 2


def test_a_fold_across_instances_replaces_only_those(command):
    top = """module top(input clk, rst, s, input [15:0] a, b, c, output [15:0] y, output [3:0] n);
      wire [15:0] p, q;
      times one(a ^ n, b, p);
      times other(a, c, q);
      ticks timer(clk, rst | y[0] & y[1], n);
      assign y = s ? p : q;
    endmodule
    module times(input [15:0] a, b, output [15:0] y); assign y = a * b; endmodule
    """
    report, design = optimized(command, {"top.v": top, "ticks.v": TICKS})
    assert (report["modules"], designs.multipliers(design)) == (["top"], 1)
    text = Path("out/top.v").read_text()
    assert "ticks timer(clk, rst | y[0] & y[1], n);" in text
    assert "times one" not in text
    assert_alike([top, TICKS], design, ["clk"])


def test_includes_macros_and_libraries_come_along(command):
    files = {
        "rtl/top.v": '`include "w.vh"\nmodule top(input s, input [`W:0] a, b, output [`W:0] y);\n'
        "  pick u(s, a, b, a + `K, y);\nendmodule\n",
        "inc/w.vh": "`define W 15\n",
        "rtl/all.f": "+incdir+../inc\n-y lib\ntop.v\n",
    }
    write(files | {"rtl/lib/pick.v": PICK})
    command("opt", "rtl/all.f", "-D", "K=3", "-o", "out/")
    Path("out").rename("moved")
    Path("inc/w.vh").unlink()
    assert designs.multipliers(xlsshare.load("moved/files.f")) == 1
    assert Path("moved/top.v").read_text() == files["rtl/top.v"]


def test_nothing_to_gain_gives_the_same_bytes(command):
    report, _ = optimized(command, {"ticks.v": TICKS})
    assert report["unchanged"]
    assert Path("out/ticks.v").read_bytes() == TICKS.encode()


def test_a_fold_that_would_close_a_loop_in_the_parent_is_not_made(command):
    both = """module both(input s, input [15:0] a, b, c, output [15:0] y, z);
      assign y = s ? a * b : 0;
      assign z = s ? 0 : c * b;
    endmodule
    module top(input s, input [15:0] a, b, d, output [15:0] w, x, z);
      wire [15:0] y;
      both chained(s, a, b, y ^ d, y, z);
      both apart(s, b, d, a, w, x);
    endmodule
    """
    _, design = optimized(command, {"both.v": both})
    assert_alike([both], design)
    assert "module both(input s" in Path("out/both.v").read_text()


def test_logic_that_a_parent_takes_for_a_clock_is_left_alone(command):
    top = """module top(input s, d, input [15:0] a, b, c, output reg q, output [15:0] z);
      wire [15:0] y;
      pick clocking_one(s, a, b, c, y), other(s, c, b, a, z);
      always @(posedge y[15]) q <= d;
    endmodule
    """
    optimized(command, {"top.v": top, "pick.v": PICK})
    assert Path("out/pick.v").read_text() == PICK


def test_a_module_that_is_written_into_by_name_is_left_alone(command):
    inner = PICK.replace("assign y = s", "reg t = 0;\n assign y = s ^ t")
    top = """module top(input clk, rst, s, input [15:0] a, b, c, output [15:0] y);
      pick u(s, a, b, c, y);
      always @(posedge clk) u.t <= a[0];
    endmodule
    """
    _, design = optimized(command, {"top.v": top, "pick.v": inner})
    assert Path("out/pick.v").read_text() == inner
    assert_alike([top, inner], design, ["clk"])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("a * shared", "a + shared"),
        ("s ? b : c", "s ? b : c ^ (a == 16'd4711)"),
        ("= shared_mul;", "=;"),
    ],
)
def test_a_faulty_edit_is_not_written(command, monkeypatch, right, wrong):
    files_with = editing.files_with

    def faulty(*arguments):
        files = files_with(*arguments)
        assert right.encode() in files["pick.v"]
        return files | {"pick.v": files["pick.v"].replace(right.encode(), wrong.encode())}

    monkeypatch.setattr(editing, "files_with", faulty)
    report, _ = optimized(command, {"pick.v": PICK})
    assert Path("out/pick.v").read_text() == PICK
    assert any("left as" in note for note in report["notes"])


def test_from_python(command):
    design = xlsshare.load(write({"rtl/pick.v": PICK}))
    result = xlsshare.optimize(design, keep_hierarchy=True)
    xlsshare.save(result.design, "out/")
    assert "// One multiplier for a * b and a * c." in Path("out/pick.v").read_text()
    assert xlsshare.verify(design, xlsshare.load("out/files.f"))
    with pytest.raises(xlsshare.InputError, match="keep_hierarchy=True"):
        xlsshare.save(xlsshare.optimize(design).design, "out/")


def test_refusals(command):
    write({"rtl/pick.v": PICK})
    assert "would overwrite" in command("opt", "rtl/pick.v", "-o", "rtl/", status=2).err
    assert Path("rtl/pick.v").read_text() == PICK
    alu = tools.NETLISTS / "rv32i_alu.ir"
    assert "only a Verilog design" in command("opt", alu, "-o", "out/", status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("value", "multipliers"), [("4'sd3", 1), ("4'd3", 2), ("5'sd3", 2), ("3'sd3", 2)]
)
def test_a_parameter_of_another_width_or_sign_gets_the_original(command, value, multipliers):
    source = PICK.replace("pick(", "pick #(parameter P = 4'sd3)(").replace("a * c", "a * c + &P")
    optimized(command, {"pick.v": source})
    design = xlsshare.load("out/files.f", top="pick", parameters={"P": value})
    assert designs.multipliers(design) == multipliers
    rows, written = tools.random_rows(design.main, 20), Path("out/pick.v").read_text()
    old, new = (
        tools.icarus(t, design.main, rows, parameters=f"#({value})") for t in (source, written)
    )
    assert old == new


@pytest.mark.parametrize(
    ("type_", "multipliers"), [("logic [15:0]", 1), ("logic signed [15:0]", 2), ("logic [0:15]", 2)]
)
def test_another_type_gets_the_original(command, type_, multipliers):
    source = PICK.replace("pick(", "pick #(type T = logic [15:0])(").replace("[15:0] a,", "T a,")
    optimized(command, {"pick.sv": source})
    Path("top.sv").write_text(
        "module top(input s, input [15:0] a, b, c, output [15:0] y);"
        f"pick #({type_}) u(s, a, b, c, y); endmodule"
    )
    assert designs.multipliers(xlsshare.load("top.sv", "out/pick.sv")) == multipliers


def test_a_port_keeps_what_its_second_declaration_adds(command):
    old = """module pick(s, a, b, c, y);
      parameter W = 16;
      input s;
      input [W-1:0] a, b, c;
      wire signed [W-1:0] a;
      output [W-1:0] y;
      (* keep *) reg signed [W-1:0] unused, y;
      always @* y = s ? a * b : a * c;
    endmodule
    """
    _, design = optimized(command, {"pick.v": old})
    assert [port.name for port in design.main.elements if port.signed] == ["a", "y"]
    assert designs.multipliers(design) == 1
    assert_alike([old], design)


def test_arithmetic_on_a_wider_port_has_a_note(command):
    top = "module top(input s, input [7:0] a, b, output [15:0] y);"
    top += " pick u(s, a + b, a, b, y); endmodule"
    report, _ = optimized(command, {"top.v": top, "pick.v": PICK})
    assert sum("width of the port a" in note for note in report["notes"]) == 1
    assert not any("width of the port b" in note for note in report["notes"])
