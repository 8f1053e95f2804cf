"""Methods of enums and arrays, queries about arrays, and `iff` in event controls."""

import pytest

import xlsshare
from tests.support import designs, tools

HEAD = "module m(input [2:0] a, input [7:0] b, c, output logic [31:0] y);"
MEMBERS = [5, 0, 6, 2, 3]
ENUM = "typedef enum {base} {{P = 5, Q = 0, R = 6, S = 2, T = 3}} e_t; e_t e; assign e = e_t'(a);"
ARRAY = """logic [7:0] v [3:1]; logic signed [7:0] s [3]; logic [7:0] grid [2][3];
  logic [7:0] one [1];
  assign v = '{b, c, {5'd0, a}}; assign s = '{b, c, {5'd0, a}}; assign grid = '{v, '{1, 2, 3}};"""


def _check(body, expected):
    design = designs.from_verilog(f"{HEAD}{body} endmodule")
    rows = tools.random_rows(design.main, 80)
    assert [row["y"] for row in designs.simulated(design, rows)] == [
        expected(**row) % 2**32 for row in rows
    ]


def _stepped(a, steps):
    return MEMBERS[(MEMBERS.index(a) + steps) % 5] if a in MEMBERS else 0


def _signed(x):
    return x - 256 * (x > 127)


@pytest.mark.parametrize("base", ["logic [2:0]", "int"])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("e.next", lambda a, b, c: _stepped(a, 1)),
        ("e.prev()", lambda a, b, c: _stepped(a, -1)),
        ("e.next(7)", lambda a, b, c: _stepped(a, 7)),
        ("e.next(0)", lambda a, b, c: _stepped(a, 0)),
        ("e.prev(b)", lambda a, b, c: _stepped(a, -b)),
        ("e.next(b[1:0])", lambda a, b, c: _stepped(a, b % 4)),
        ("e.first() + 8 * e.last() + 64 * e.num()", lambda a, b, c: 5 + 8 * 3 + 64 * 5),
    ],
)
def test_enum_methods(base, call, expected):
    _check(f"{ENUM.format(base=base)} assign y = {call};", expected)


def test_a_state_machine_that_steps_through_its_enum():
    source = """module m(input clk, rst, up, output [1:0] y);
      enum logic [1:0] {A = 2, B = 0, C = 1} state; assign y = state;
      always @(posedge clk) if (rst) state <= state.first();
        else if (up) state <= state.next(); else state <= state.prev(2);
    endmodule"""
    tools.assert_drops_in(source, designs.from_verilog(source), ["clk"], {"rst": 1})


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("v.sum()", lambda a, b, c: (a + b + c) % 256),
        ("s.sum", lambda a, b, c: _signed((a + b + c) % 256)),
        ("v.product()", lambda a, b, c: a * b * c % 256),
        (
            "{v.and(), v.or(), v.xor()}",
            lambda a, b, c: (a & b & c) << 16 | (a | b | c) << 8 | a ^ b ^ c,
        ),
        ("v.sum() with (int'(item))", lambda a, b, c: a + b + c),
        ("v.sum(x) with (x > c)", lambda a, b, c: ((a > c) + (b > c)) % 2),
        ("v.sum() with (item[3:0] * item.index)", lambda a, b, c: 3 * (b % 16) + 2 * (c % 16) + a),
        ("grid.sum(row) with (row.sum() with (32'(item)))", lambda a, b, c: a + b + c + 6),
        ("unsigned'(byte'(v.max()))", lambda a, b, c: max(a, b, c)),
        ("byte'(s.min())", lambda a, b, c: min(a, _signed(b), _signed(c))),
        (
            "one[0]; assign one = v.max() with (item[0])",
            lambda a, b, c: max(b, c, a, key=lambda x: x % 2),
        ),
        (
            "$size(grid, 1 + a[0]) + 16 * $left(v, 2 - a[1])",
            lambda a, b, c: 2 + a % 2 + 16 * (3 if a & 2 else 7),
        ),
        ("$unpacked_dimensions(grid) + $high(v) + $increment(s) + $size(s)", lambda a, b, c: 7),
    ],
)
def test_array_methods(call, expected):
    _check(f"{ARRAY} assign y = {call};", expected)


def test_a_with_clause_that_calls_its_own_function():
    function = """function automatic [7:0] f(int depth);
      return v.sum() with ((depth > 0 ? f(depth - 1) : 8'd0) + item); endfunction"""
    _check(f"{ARRAY} {function} always_comb y = f(1);", lambda a, b, c: 4 * (a + b + c) % 256)


def test_a_with_clause_outside_procedural_code():
    text = f"""{HEAD}{ARRAY}
      for (genvar k = 0; k < 2; k++) begin
        wire [15:0] total = v.sum() with (16'(item >> k)); assign y[16 * k +: 16] = total;
      end
      (* keep_hierarchy *) kept u(b);
    endmodule
    module kept(input [7:0] b); wire [7:0] v [2]; wire [7:0] w = v.or() with (item); endmodule"""
    design = designs.from_verilog(text)
    assert design.notes == ()
    assert "wire [7:0] w = v.or() with (item); endmodule" in designs.text_of(design, ".sv")
    alone = designs.from_verilog(text.replace("(* keep_hierarchy *)", ""))
    assert designs.simulated(alone, [{"a": 2, "b": 200, "c": 100}]) == [{"y": 151 << 16 | 302}]


@pytest.mark.parametrize(
    ("events", "enable"),
    [("posedge clk iff en", "en"), ("posedge clk iff d[1:0] or negedge rst_n", "d[1:0] || !rst_n")],
)
def test_iff_enables_a_clock(events, enable):
    module = """module m(input clk, rst_n, en, input [3:0] d, output logic [3:0] q, r, w);
      logic [3:0] ram [4]; assign w = ram[d[3:2]];
      always @({}) {} begin
        if (!rst_n) q <= 0; else begin q <= q + d; ram[q[1:0]] <= d; r <= q; end
      end
    endmodule"""
    design = designs.from_verilog(module.format(events, ""))
    plain = module.format(
        events.replace(" iff en", "").replace(" iff d[1:0]", ""), f"if ({enable})"
    )
    tools.assert_drops_in(plain, design, ["clk"], {"rst_n": 0})


@pytest.mark.parametrize("events", ["a iff b", "posedge b[0] or posedge a[0] iff c"])
def test_iff_that_no_flip_flop_has(events):
    with pytest.raises(xlsshare.InputError, match=r":2:\d+: .*`iff`"):
        designs.from_verilog(f"{HEAD}\nalways @({events}) y <= a[0] ? 0 : c; endmodule")
