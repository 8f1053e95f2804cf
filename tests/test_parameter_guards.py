"""A written module takes a parameter only with the value and the type that its logic is for."""

import re
import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.tools.yosys import YosysError, run_yosys

PORTS = "input s, input [7:0] a, b, c, output [15:0] y"
SOURCE = "module m #({}) (" + PORTS + ");\n{}\nassign y = (s ? a * b : a * c) + ({});\nendmodule\n"
PARENT = "module parent(" + PORTS + "); {} m #({}) u(s, a, b, c, y); endmodule\n"
REFUSAL = "netlist_is_for_another"


def netlist(source):
    design = xlsshare.optimize(designs.from_verilog(source, top="m"), jobs=1).design
    assert designs.multipliers(design) == 1
    return designs.text_of(design, ".sv")


def complaint(tool, text):
    """What a tool says against the design under `parent`; nothing if it elaborates."""
    Path("all.sv").write_text(text)
    if tool == "slang":
        try:
            xlsshare.load("all.sv", top="parent")
        except xlsshare.InputError as error:
            return str(error)
    elif tool == "pyosys":
        tools.need(tool)
        try:
            run_yosys(
                [f"read_verilog -sv {Path('all.sv').absolute()}", "hierarchy -check -top parent"]
            )
        except YosysError as error:
            return str(error)
    else:
        tools.need(tool)
        flags = "-g2012 -s parent" if tool == "iverilog" else "--lint-only -Wno-WIDTH --top parent"
        done = subprocess.run([tool, *flags.split(), "all.sv"], capture_output=True, text=True)
        return done.stderr if done.returncode else ""
    return ""


def assert_same_in_slang(source, text, parent):
    one, other = (designs.from_verilog(each + parent, top="parent") for each in (source, text))
    xlsshare.assert_behaves_alike(one, other, cycles=20)


# A declaration, a use, the values that must elaborate, and those that must not.
VALUES = [
    ("parameter P = 15", "&P", ["15"], ["4'd15", "5'sd15", "40'sd15", "32'd15", "15.0", "'bx"]),
    ("parameter P = 4'd9", "{P, 1'b1}", ["4'b1001"], ["9", "4'sb1001", "5'd9", "4'b1z01"]),
    ("parameter P = 1'b1", "{P, P}", ["1'b1"], ["1", "1'sb1", "2'd1"]),
    ("parameter signed P = 4'sd3", "{P, P}", ["4'sd3", "4'd3"], ["5'd19", "3"]),
    ("parameter P = 2.0", "$rtoi(3 / P * 4)", ["2.0"], ["2", "2.5"]),
    ('parameter P = "ab"', "{1'b1, P} >> 8", ['"ab"'], ["24'h6162", "16'sh6162", '"ac"']),
    ("parameter [3:0] P = 4", "P", ["4", "20"], ["4'b01zz", "4'b01x0"]),
    ("parameter integer P = 4", "P", ["3'd4", "4.0"], ["'bx"]),
    ("parameter P = 4'b1x0z", "P[3]", ["4'b1x0z"], ["4'b1z0z", "4'b1000"]),
    ("parameter P = 3, parameter Q = P", "&Q", ["3"], ["2'd3", "3, 2'd3"]),
]


@pytest.mark.parametrize(
    ("declaration", "use", "right", "wrong"), VALUES, ids=[v[0] for v in VALUES]
)
def test_only_the_value_and_the_type_that_were_proved(command, declaration, use, right, wrong):
    text = netlist(SOURCE.format(declaration, "", use))
    for tool in ("slang", "iverilog", "pyosys", "verilator"):
        most = 1 if tool in ("pyosys", "verilator") else len(right + wrong)  # these start slowly
        for value in right[:most]:
            assert complaint(tool, text + PARENT.format("", value)) == "", (tool, value)
        for value in wrong[: most + 1]:
            assert REFUSAL in complaint(tool, text + PARENT.format("", value)), (tool, value)


CHILD = (
    "module child #(parameter N = 1) (input [7:0] a, output [7:0] z); assign z = {}; endmodule\n"
)
STUB = "module child #(parameter N = 1) (input [N-1:0] a, output [7:0] z); endmodule\n"
ANY, WIDER, NONE = {"4'd6", "32'd6", "40'sd6"}, {"40'sd6"}, set()


@pytest.mark.parametrize(
    ("body", "child", "allowed"),
    [
        ("wire [P-1:0] z = {P{a[P/2]}} & b[P +: 2] << P;", "", ANY),
        ("localparam N = $clog2(P) + 1; wire [7:0] z = P > 4 ? N'(a) : b;", "", ANY),
        ("localparam [3:0] N = P; wire [7:0] z = {N, a == P - 1};", "", ANY),
        ("wire [7:0] z; child #(P + 1) k(a, z);", CHILD.format("a[N-1:0]"), ANY),
        (
            "wire [7:0] z = $signed(a[3:0]) == 0; wire signed [7:0] t = a; wire u = t < P;",
            "",
            WIDER,
        ),
        ("wire [7:0] z = a + P;", "", WIDER),
        ("wire [7:0] z = ((a - b) >> 30) + P;", "", NONE),
        ("wire [7:0] z = P - 7 < 0;", "", NONE),
        ("localparam N = P; wire [7:0] z = $bits(N);", "", NONE),
        ("localparam signed N = P; wire [7:0] z = N;", "", NONE),
        ("wire [7:0] z = a[(P * P) / P];", "", NONE),
        ("wire [7:0] z; child #(.N(P)) k(a, z);", CHILD.format("$bits(N)"), NONE),
        ("wire [7:0] z; child k(a, z);", CHILD.format("$bits(m.P)"), NONE),
        ("wire [7:0] z; child #(P) k(a[5:0], z);", STUB, NONE),
    ],
)
def test_another_width_or_sign_passes_where_the_logic_is_the_same(command, body, child, allowed):
    source = child + SOURCE.format("parameter P = 6", body, "z")
    text = netlist(source)
    for value in sorted(ANY):
        parent = PARENT.format("", value)
        assert (REFUSAL not in complaint("slang", text + parent)) == (value in allowed), value
        if value in allowed:
            assert_same_in_slang(source, text, parent)
    assert REFUSAL in complaint("slang", text + PARENT.format("", "6.0"))


def test_a_computed_value_in_icarus_which_gives_it_more_bits(command):
    body = "integer i; reg [P-1:0] z; always @* for (i = 0; i < P; i = i + 1) z[i] = a[i];"
    assert (
        complaint(
            "iverilog", netlist(SOURCE.format("P = 6", body, "z")) + PARENT.format("", "2 * 3")
        )
        == ""
    )


def test_the_same_bits_as_a_negative_number_do_not_pass(command):
    text = netlist(SOURCE.format("parameter P = 3'd6", "", "a[P]"))
    assert complaint("iverilog", text + PARENT.format("", "6")) == ""
    assert REFUSAL in complaint("iverilog", text + PARENT.format("", "3'sb110"))


def test_a_string_passes_for_a_literal_that_is_only_compared(command):
    text = netlist(SOURCE.format('parameter P = "ab"', "", 'P == "ab"'))
    for given, refusal in (("ab", ""), ("cd", REFUSAL)):
        found = complaint("slang", text + PARENT.format(f'localparam string S = "{given}";', "S"))
        assert refusal in found if refusal else not found


def test_an_element_of_an_array_that_is_x(command):
    text = netlist(SOURCE.format("parameter logic [3:0] P [2] = '{1, 2}", "", "P[1]"))
    assert complaint("slang", text + PARENT.format("", "'{1, 2}")) == ""
    assert REFUSAL in complaint("slang", text + PARENT.format("", "'{1, 4'b001x}"))


def test_the_guards_are_clean_for_verilator(command):
    tools.need("verilator")
    source = """module m #(P = 4'd3, Q = 5, R = 2.5) (output [7:0] y);
      assign y = {P, Q > 2, 3'd0}; endmodule"""
    Path("m.sv").write_text(designs.text_of(designs.from_verilog(source), ".sv"))
    subprocess.run(["verilator", "--lint-only", "m.sv"], check=True)


TYPES = """package p;
  typedef logic signed [3:0] nibble_t;
  typedef enum logic [7:0] { A, B } enum_t;
  typedef struct packed { logic [2:0] hi; logic signed [4:0] lo; } pair_t;
  typedef struct packed { logic signed [4:0] lo; logic [2:0] hi; } swapped_t;
  typedef struct packed { logic [2:0] hi; logic [4:0] lo; } plain_t;
  typedef struct packed { logic [3:0] hi; logic signed [3:0] lo; } even_t;
  typedef nibble_t [1:0] nibbles_t;
  typedef logic [1:0][3:0] rows_t;
endpackage
"""
VECTORS = (
    "logic signed [7:0]",
    "logic [0:7]",
    "logic [8:1]",
    "bit [7:0]",
    "logic [8:0]",
    "p::rows_t",
)


@pytest.mark.parametrize(
    ("built", "use", "wrong"),
    [
        ("logic [7:0]", "t[1]", VECTORS),
        ("byte", "t[1]", ["logic signed [7:0]", "bit [7:0]"]),
        ("logic", "t", ["bit", "logic signed", "logic [1:0]"]),
        ("logic [7:0]", "T'{default: 1}", ["p::pair_t"]),
        ("p::enum_t", "t", ["logic [8:0]"]),
        ("p::pair_t", "t.lo", ["p::swapped_t", "p::plain_t", "p::even_t"]),
        ("p::nibbles_t", "t[1]", ["p::rows_t", "logic [7:0]"]),
        ("p::rows_t", "t[1]", ["p::nibbles_t"]),
    ],
)
def test_a_type_parameter(command, built, use, wrong):
    source = TYPES + SOURCE.format(f"parameter type T = {built}", "T t; assign t = T'(a);", use)
    text = netlist(source)
    assert complaint("slang", text + PARENT.format("", "")) == ""
    assert_same_in_slang(source, TYPES + text, PARENT.format("", built))
    assert complaint("verilator", TYPES + text + PARENT.format("", built)) == ""
    for other in wrong:
        assert complaint("slang", TYPES + text + PARENT.format("", other)), other
    assert REFUSAL in complaint("slang", TYPES + text + PARENT.format("", wrong[0]))


def test_a_type_that_is_asked_for_its_members_cannot_be_replaced(command):
    source = TYPES + SOURCE.format(
        "parameter type T = p::enum_t", "T t; localparam T K = p::A;", "K.num()"
    )
    assert "the type T cannot be told from others" in designs.from_verilog(source).notes[0]
    assert not re.search(r"parameter type", netlist(source))


@pytest.mark.parametrize(
    ("declaration", "use", "value"),
    [
        ("parameter P = 15", "$rtoi(P / 2 * 2)", "15.0"),
        ("parameter P = 2.0", "$rtoi(3 / P * 4)", "2"),
        ("parameter [3:0] P = 4", "P === 4", "4'b01zz"),
        ("parameter P = 15", "&P", "4'd15"),
    ],
)
def test_in_a_tree_another_value_gets_the_original(command, declaration, use, value):
    Path("m.v").write_text(source := SOURCE.format(declaration, "", use))
    command("opt", "m.v", "-o", "out/")
    design, text = xlsshare.load("out/files.f", top="m"), Path("out/m.v").read_text()
    assert designs.multipliers(design) == 1
    rows = tools.random_rows(design.main, 10)
    old, new = (
        tools.icarus(t, design.main, rows, parameters=f"#({value})") for t in (source, text)
    )
    assert old == new != tools.icarus(source, design.main, rows)


@pytest.mark.parametrize("other", ["bit [7:0]", "p::pair_t", "p::rows_t"])
def test_in_a_tree_another_type_gets_the_original(command, other):
    Path("m.sv").write_text(SOURCE.format("parameter type T = logic [7:0]", "", "T'{default: 1}"))
    command("opt", "m.sv", "-o", "out/")
    text = TYPES + Path("out/m.sv").read_text()
    for type_, count in (("logic [7:0]", 1), (other, 2)):
        design = designs.from_verilog(text + PARENT.format("", type_), top="parent")
        assert designs.multipliers(design) == count


@pytest.mark.parametrize(("output", "written"), [("out.sv", "out.sv"), ("out/", "out/m.sv")])
def test_a_type_parameter_in_icarus(command, output, written):
    source = SOURCE.format("parameter type T = logic [7:0]", "T t; assign t = a;", "t[1]")
    same, other = (PARENT.format("", each) for each in ("logic [7:0]", "logic [0:7]"))
    if complaint("iverilog", source + same):
        pytest.skip("this Icarus has no type parameters")
    Path("m.sv").write_text(source)
    command("opt", "m.sv", "-o", output, "--jobs", "1")
    text = Path(written).read_text()
    assert complaint("iverilog", text + same) == ""
    assert (REFUSAL in complaint("iverilog", text + other)) == (output == written)
