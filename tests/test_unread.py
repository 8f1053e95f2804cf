"""Trees with modules that cannot be read, and with interface or inout ports."""

import json
import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.support.sources import PICK, write

BENCH = """module bench; reg clk = 0, s; reg [15:0] a, b, c; wire [15:0] y; integer seed = 1;
  top dut(.*);
  initial repeat (60) begin
    {s, a, b, c} = {$random(seed), $random(seed)}; #1 clk = 1; #1 clk = 0; $display("%b", y);
  end
endmodule"""
TOP = "module top(input clk, s, input [15:0] a, b, c, output [15:0] y);"
CELL = "module CELL(input [15:0] I, output [15:0] O); assign O = ~I; endmodule"


def products_in(path):
    return re.sub("//.*", "", Path(path).read_text()).count(" * ")


def tree_of(command, files, *flags):
    """Write the tree, and give its report and the text of all its files."""
    run = command("opt", *write(files), "--top", "top", "-o", "out/", "--report", "r.json", *flags)
    text = "\n".join(Path("out", name).read_text() for name in files)
    return json.loads(Path("r.json").read_text()), text, run.out


def assert_alike(files, text, *models):
    wanted = tools.run_icarus(BENCH, *files.values(), *models)
    assert len(set(wanted.split())) > 10
    assert tools.run_icarus(BENCH, text, *models) == wanted


UNREADABLE = {
    "no file defines the module CELL": "CELL u(.I(i), .O(o));",
    "the primitive inverter": "assign o[15:1] = i; inverter g(o[0], s); endmodule primitive "
    "inverter(output q, input d); table 0 : 1; 1 : 0; endtable endprimitive module other;",
    "a combinational loop": "wire [15:0] q = i[0] ? i : o; assign o = i[1] ? q : ~i;",
    "`force`": "reg [15:0] q; assign o = q; always @(i) force q = i;",
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_the_modules_above_and_below_an_unread_one_are_optimized(command, cause):
    files = {
        "top.v": f"""{TOP} wire [15:0] p, q; odd u(s, a, b, c, p, q);
          assign y = (a[0] ? q * b : q * c) ^ p; endmodule""",
        "odd.v": f"""module odd(input s, input [15:0] i, b, c, output [15:0] o, y);
          pick below(s, i, b, c, y); {UNREADABLE[cause]} endmodule""",
        "pick.v": PICK,
    }
    report, text, printed = tree_of(command, files)
    (unread,) = report["unread"]
    assert unread["module"] == "odd" and cause in unread["cause"] and "odd.v" in unread["place"]
    assert "1 module left unchanged" in printed
    assert sorted(report["modules"]) == ["pick", "top"]
    assert Path("out/odd.v").read_text() == files["odd.v"]
    assert_alike(files, text, CELL)
    command("opt", *files, "--top", "top", "-o", "flat.v", status=2)


def test_nothing_is_estimated_if_no_logic_was_read(command):
    files = {"top.v": f"{TOP} CELL v(s ? a * b : a * c, y); endmodule"}
    _, _, printed = tree_of(command, files, "--report", "r.html")
    assert "0 -> 0" not in printed and "not estimated" in printed
    page = Path("r.html").read_text()
    assert "Estimated for" not in page and "not estimated" in page


def test_an_unread_top(command):
    top = f"{TOP} wire [15:0] p; pick u(s, a, b, c, p); CELL v(p, y); endmodule"
    files = {"top.v": top, "pick.v": PICK}
    report, text, _ = tree_of(command, files, "--report", "r.html")
    assert (report["modules"], report["unread"][0]["module"]) == (["pick"], "top")
    assert report["after"]["area"] < 0.7 * report["before"]["area"]
    assert "no file defines the module CELL" in Path("r.html").read_text()
    assert_alike(files, text, CELL)
    assert "need the top" in command("opt", *files, "-o", "t/", "--sequential", status=2).err


BOTH = """module both(input s, input [15:0] a, b, c, output [15:0] y, z);
  assign y = s ? a * b : 0;
  assign z = s ? 0 : c * b;
endmodule"""


@pytest.mark.parametrize(
    "between",
    [
        "CELL u(p, q);",
        "pad u(p, q); endmodule module pad(input [15:0] i, output [15:0] o); CELL u(i, o);",
    ],
    ids=["in the parent", "beside it"],
)
def test_no_loop_is_closed_through_what_is_unread(command, between):
    top = f"{TOP} wire [15:0] p, q; both m(s, a, b, q, p, y); {between} endmodule"
    report, _, _ = tree_of(command, {"top.v": top, "both.v": BOTH})
    assert report["modules"] == []
    assert any("loop" in note for note in report["notes"])


@pytest.mark.parametrize(
    "user",
    ["FLOP u(.C(p[3]), .D(a), .Q(y));", "CELL u(a, y); reg q; always @(posedge p[3]) q <= s;"],
)
def test_logic_that_an_unread_parent_may_take_for_a_clock_stays(command, user):
    top = f"{TOP} wire [15:0] p; pick m(s, a, b, c, p); {user} endmodule"
    assert tree_of(command, {"top.v": top, "pick.v": PICK})[0]["modules"] == []


def test_a_module_with_an_inout_port(command):
    files = {
        "top.v": f"""{TOP} wire [15:0] bus = a[0] ? 16'bz : b;
          unit u(clk, a[0], s, a, b, c, bus, y); endmodule""",
        "unit.v": """module unit(input clk, on, s, input [15:0] a, b, c, inout [15:0] bus,
            output reg [15:0] y);
          assign bus = on ? (s ? a * b : a * c) : 16'bz;
          always @(posedge clk) y <= bus;
        endmodule""",
    }
    report, text, _ = tree_of(command, files)
    assert (report["modules"], report["unread"]) == (["unit"], [])
    assert products_in("out/unit.v") == 1
    assert_alike(files, text)


def test_a_module_with_an_interface_port(command):
    files = {
        "bus.sv": """interface bus #(W = 16); logic s; logic [W-1:0] a, b, c, y;
          modport unit(input s, a, b, c, output y); endinterface""",
        "unit.sv": """module unit(bus.unit io);
          assign io.y = io.s ? io.a * io.b : io.a * io.c;
        endmodule""",
        "top.sv": f"""{TOP} bus io(); bus #(5) small_io(); unit u(io), v(small_io);
          assign {{io.s, io.a, io.b, io.c}} = {{s, a, b, c}};
          assign {{small_io.s, small_io.a, small_io.b, small_io.c}} = a;
          assign y = io.y ^ small_io.y; endmodule""",
    }
    report, text, _ = tree_of(command, files)
    assert (report["modules"], report["unread"]) == (["unit"], [])
    source, written = tools.through_read_slang(["\n".join(files.values()), text], "top")
    assert written.count(" * ") < source.count(" * ")
    assert_alike({"source": source}, written)


def _row(count):
    return f"""{TOP} wire [15:0] w [0:{count}]; assign w[0] = a, y = w[{count}];
      for (genvar k = 0; k < {count}; k = k + 1) begin : g
        pick u(s ^ b[k], w[k] | 16'd1, b | 16'd1, c | 16'd1, w[k + 1]);
      end endmodule"""


def test_a_repeated_module_is_optimized_once_and_counted_each_time(command):
    files = {"top.v": _row(6), "pick.v": PICK}
    report, text, _ = tree_of(command, files)
    assert (report["modules"], len(report["folds"])) == (["pick"], 1)
    assert_alike(files, text)
    for side, paths in (("before", list(files)), ("after", ["out/files.f"])):
        flat = xlsshare.load(paths, top="top")
        area = xlsshare.optimize(flat, keep=["*"], jobs=1).before.area
        assert report[side]["area"] == pytest.approx(area, rel=0.05)


def test_a_run_after_one_edit_redoes_one_module(command):
    other = PICK.replace("pick", "other")
    top = f"""{TOP} wire [15:0] p, q; assign y = p ^ q;
      pick u(s, a, b, c, p); other v(a[0], b, c, a, q); endmodule"""
    files = {"top.v": top, "pick.v": PICK, "other.v": other.replace("a * c", "b * c")}
    first, text, _ = tree_of(command, files, "--cache", "cache")
    again, same, _ = tree_of(command, files, "--cache", "cache")
    assert (first["cached"], again["cached"], same) == (0, 3, text)
    files["other.v"] = other.replace("a * c", "c * c")
    edited, text, _ = tree_of(command, files, "--cache", "cache")
    assert edited["cached"] == 2
    assert_alike(files, text)


def test_from_python(command):
    files = write({"top.v": f"{TOP} pick u(s, a, b, c, y); CELL v(a, ); endmodule", "pick.v": PICK})
    design = xlsshare.load(files, keep_hierarchy=True)
    result = xlsshare.optimize(design, keep_hierarchy=True)
    assert [each.module for each in result.unread] == ["top"]
    xlsshare.save(result.design, "out/")
    assert products_in("out/pick.v") == 1
    for misuse in (
        lambda: xlsshare.optimize(design),
        lambda: xlsshare.save(design, "flat.v"),
        lambda: xlsshare.save(result.design, "flat.ir"),
        lambda: xlsshare.verify(design, result.design),
    ):
        with pytest.raises(xlsshare.InputError, match="keep_hierarchy"):
            misuse()
