"""Constructs that a reader can misread without a word: each has its value, a note, or a refusal."""

import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.boundary import Latch, Register

HEADER = "module m(input clk, s, input [1:0] op, input [7:0] a, b, output logic [15:0] y);"
ENUM = "enum logic [1:0] {A = 0, B = 2, C = 3} e;"
COUNTER = "function automatic int f(); static int n = 3; n += 2; return n; endfunction"
PAIR = "typedef struct { int p; int q = 5; } pair;"


def source_of(text):
    """What stands before ` --- ` is outside the module, on line 1. The body is on line 2."""
    outside, _, body = " ".join(text.split()).rpartition(" --- ")
    return f"{outside} {HEADER}\n{body}\nendmodule\n"


def outputs(design, *rows):
    rows = [{"s": 1, "op": 2, "a": 0xB4, "b": 0x0F} | row for row in rows]
    trace = tools.icarus(designs.text_of(design, ".v"), design.main, rows, ["clk"])
    return [None if "x" in row["y"] else int(row["y"], 2) for row in trace]


# Each of these is simulated in Icarus beside its netlist.
FOR_ICARUS = {
    "a long decimal": "localparam [39:0] T = 6000000000; assign y = T[39:24] + a;",
    "the most negative integer": "wire signed [63:0] w = -2147483648; assign y = w[39:24];",
    "the width of a long decimal": "localparam P = 4_294_967_295; assign y = $bits(P);",
    "a parameter that is x": "localparam [7:0] P = 'bx; assign y = ^P === 1'bx ? a : P;",
    "operators on x": """localparam [7:0] P = 8'b1x; assign y = {(P & 8'h1) === 8'b0x, P !== 8'b1x,
        |P === 1'b1, &P === 1'b0, (P == 2) === 1'bx};""",
    "a condition that is x": "localparam [7:0] P = 8'b0x; always @* if (P != 0) y = a; else y = b;",
    "an x through a wire": "wire [7:0] p = 8'bx; assign y = p === 8'bx ? a : b;",
    "a parameter that is z": "localparam P = 1'bz; assign y = P === 1'bz ? a : b;",
    "one wildcard through a wire": """wire p = 1'bx;
        always @* casex (s) p: y = a; default: y = b; endcase""",
    "an index in a target": """reg [1:0] at;
        always @* begin y = 0; at = op; {at, y[at]} = {a[1:0], 1'b1}; end""",
    "a window below bit 0": "wire [15:0] v = {a, b}; always @* y = v[op - 2 +: 4];",
    "an index below 0": "wire [3:-4] v = a; assign y = v[op - 2];",
    "an initial step": "int k = 1; initial k++; assign y = k;",
    "a strong driver": "wire t; assign (strong1, strong0) t = s; assign y = t;",
    "prose about a pragma": """always @* case (op) /* for synthesis, never say full_case */
        0: y = a; 1: y = b; endcase""",
    "prose that starts like one": """always @* case (op) /* synthesis must not see full_case */
        0: y = a; 1: y = b; endcase""",
    "a pragma that is off": "always @* (* full_case = 0 *) case (op) 0: y = a; 1: y = b; endcase",
    "a default by = and items by <=": """always @* begin y = 9;
        (* full_case *) case (op) 0: y <= a; 1: y <= b; endcase end""",
    "items by <= and then =": """always @* begin
        (* full_case *) case (op) 0: y <= a; 1: y <= b; endcase y = 9; end""",
    "two words at one address": """reg [7:0] r [0:3];
        always @(posedge clk) {r[op], r[b[1:0]]} <= {a, b}; assign y = r[a[1:0]];""",
    "a driver in the declaration of an inout": """module c(p, d); inout [7:0] p; input [7:0] d;
        wire [7:0] p = d; endmodule --- wor [7:0] w = b; c u(w, a); assign y = w;""",
    "an output that is read on a wired net": """module c(input i, output o, p); assign o = i, p = o;
        endmodule --- wor w = a[0]; wire p; c u(s, w, p); assign y = p;""",
    "an output to two wired nets": """module c(input [1:0] i, output [1:0] o); assign o = ~i;
        endmodule --- wor p = a[0]; wand q = b[0]; c u(op, {p, q}); assign y = {p, q};""",
    "a register with the name of a word": r"""reg [7:0] r [0:1]; reg [7:0] \r[0] ;
        always @(posedge clk) begin r[0] <= a; \r[0] <= b; end assign y = {r[0], \r[0] };""",
    "the size of a variable": """integer k;
        always @(a) for (k = 0; k < $bits(y); k++) y[k] = a[k / 2];""",
    "a window that its guard keeps in range": """always @(posedge clk)
        if (op != 0) y[op - 1 +: 4] <= a; else y <= 0;""",
    "case items with effects": """int n; function automatic bit f(bit v); n++; return v; endfunction
        always @(posedge clk) begin n = 0; case (1'b1) f(s): ; f(a[0]): ; f(b[0]): ; endcase
        y <= n; end""",
    "a variable of a task that is read first": """task t; reg [7:0] p; begin y <= p; p = a; end
        endtask always @(posedge clk) t;""",
    "a read that its guard makes safe": """reg [7:0] t;
        always @* begin y = 0; if (s) t = a; if (s) y = t; t = b; end""",
    "a latch that reads itself": "reg [7:0] q; always @* begin q = s ? a : q; y = q; end",
    "an event list with a word": """reg [7:0] r [0:3]; always @(posedge clk) r[b[1:0]] <= a;
        always @(r[op] or op) y = r[op];""",
    "an event list of parts": "always @(a or b[3:0] or s) y = s ? a : b[1:0];",
}


@pytest.mark.parametrize("name", FOR_ICARUS)
def test_against_icarus(name):
    source = source_of(FOR_ICARUS[name])
    design = designs.from_verilog(source)
    assert design.notes == ()
    tools.assert_drops_in(source, design, ["clk"], count=60)


# Icarus 11 lacks these, so each gives the value of y for s = 1, op = 2, a = 0xB4 and b = 0x0F.
BY_VALUE = [
    ("package p; const int K = 100; endpackage --- assign y = b + p::K;", 115),
    ("const logic [7:0] K = 'h5a; int v = 9; --- assign y = (b ^ K) + v;", 0x55 + 9),
    ("package p; const logic [7:0] T [4] = '{11, 22, 33, 44}; endpackage --- "
     "assign y = p::T[op];", 33),
    ("package p; const int A = 3, B = A * 5; function automatic int f(int v); return v + B; "
     "endfunction endpackage --- assign y = p::f(b);", 30),
    (f"{PAIR} always_comb begin automatic pair v; v.p = b; y = v.p + v.q; end", 20),
    ("struct { int p = 5; logic [3:0] q = 3; } u; assign y = u.p + u.q;", 8),
    ("struct { logic p; int q; } u; assign u.p = s; assign y = u.q + 1;", 1),
    (f"{PAIR} pair u [2]; always_comb begin u[0].q = 1; u[1].q = a; end assign y = u[op].q;", 5),
    ("struct packed { logic [3:0] p; bit [3:0] q; } u; always @(posedge clk) u <= a; "
     "assign y = u.q;", 0),
    ("logic [3:0][3:0] v; logic [1:0] n; always_comb begin v = 0; n = 0; v[n++] += b; y = v; end",
     0xF),
    ("logic [3:0][3:0] v; logic [1:0] n; always_comb begin v = 0; n = op; v[n++]++; y = v; end",
     0x100),
    ("task automatic t(inout logic [3:0] p); p += 3; endtask logic [3:0][3:0] v; logic [1:0] n; "
     "always_comb begin v = 0; n = op; t(v[n++]); y = v + n; end", 0x303),
    ("function automatic void f(ref logic [15:0] p, q); p += 1; q += 2; endfunction "
     "always_comb begin y = b; f(y, y); end", 18),
    ("logic [7:0] g; function automatic void f(ref logic [7:0] p); p += 1; g *= 2; p += g; "
     "endfunction always_comb begin g = b; f(g); y = g; end", 64),
    ("logic [3:0] v [4]; function automatic void swap(ref logic [3:0] p, q); p ^= q; q ^= p; "
     "p ^= q; endfunction always_comb begin v = '{1, 2, 3, 4}; swap(v[op], v[2]); "
     "swap(v[0], v[s]); y = {v[0], v[1], v[2], v[3]}; end", 0x2104),
    ("function automatic int sum(const ref logic [7:0] v [2], input int n); "
     "return n < 0 ? 0 : v[n] + sum(v, n - 1); endfunction "
     "logic [7:0] u [2]; always_comb begin u = '{a, b}; y = sum(u, 1); end", 0xC3),
    (f"{ENUM} always_comb begin e = C; void'($cast(e, s)); y = e; end", 3),
    (f"{ENUM} always_comb begin e = C; $cast(e, a); y = e; end", 3),
    (f"{ENUM} always_comb begin e = C; y = $cast(e, op) ? 10 + e : 0; end", 12),
    ("always_comb begin y = 0; if (s) y = 9; unique case (op) 0: y = a; 1: y = b; endcase end", 9),
    (f"{COUNTER} reg [7:0] r [4]; initial for (int k = 0; k < 4; k++) r[k] = f(); "
     "assign y = r[op];", 9),
    ("function integer f(input integer n); integer k = (5); f = k + n; endfunction "
     "localparam P = f(1); assign y = P;", 6),
    ("localparam logic [1:0] T [2] = '{2'b1x, 2'b00}; assign y = op inside {T};", 1),
    ("localparam [3:0] P = 4'b1x0x; assign y = {$isunknown(P), 4'($countbits(P, 'x))};", 0x12),
    ("module c(input [3:0] i, output o); assign o = $isunknown(i); endmodule --- "
     "wire o; c u(4'b10x0, o); assign y = o;", 1),
    ("`unconnected_drive pull1 module c(input bit i, output o); assign o = i; endmodule "
     "`nounconnected_drive --- wire o; c u(.i(), .o(o)); assign y = o;", 1),
    ("int n; always_comb begin n = 0; y = !s -> n++; y = n; end", 0),
    ("wire [7:0] t = a; if (1) begin : g function [7:0] f(input [7:0] t); f = t; endfunction "
     "wire [7:0] t = f(b); assign y = t; end", 0x0F),
    ("localparam int W [2] = '{1, 2}; logic [7:0] v [3]; "
     "always_comb begin v = {b, W}; y = {v[0], v[1]}; end", 0x0F01),
    ("logic signed [3:0] w [1]; byte v [2]; always_comb begin w[0] = b; v = {w, a}; "
     "y = {v[0], v[1]}; end", 0xFFB4),
    ("logic [7:0] p, q; always_comb begin {>>{p, {<<{q}}}} = {a, b}; y = {p, q}; end", 0xB4F0),
    ('localparam string S = "ab"; assign y = S inside {"a", "ab"};', 1),
    ("enum int unsigned {A = 4294967295} e; assign #3000000000 e = A; assign y = A[31:16];",
     0xFFFF),
    ("typedef logic [7:0] t; function automatic t f(input t t); return t; endfunction "
     "assign y = f(b);", 0x0F),
    ("integer i; if (1) begin : g logic [7:0] v [2]; always_comb foreach (v[i]) v[i] = b + i; "
     "integer i; assign y = v[s]; end", 0x10),
    # What nothing needs may have no form in hardware.
    ("int n; assert property (@(posedge clk) a < 200) else n++; assign y = b;", 0x0F),
    ('reg [15:0] t; always @* begin $swrite(t, "%d", op); y = b; end', 0x0F),
    ("int n; initial forever @(posedge clk) n++; assign y = b;", 0x0F),
    ("function automatic bit f(const ref logic [15:0] v); return v != 0; endfunction "
     "always_comb y = b; assert property (@(posedge clk) f(y));", 0x0F),
    ("package p; int seed = $urandom; endpackage --- assign y = b;", 0x0F),
    ("module unused; initial $vendor_task; endmodule --- assign y = b;", 0x0F),
]  # fmt: skip


@pytest.mark.parametrize(("text", "value"), BY_VALUE)
def test_by_value(text, value):
    assert outputs(designs.from_verilog(source_of(text), top="m"), {}) == [value]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"{COUNTER} always_ff @(posedge clk) y <= f();", [None, 5, 7]),
        (f"package p; {COUNTER} endpackage --- always @(posedge clk) y <= p::f();", [None, 5, 7]),
        ("always @(posedge clk) begin y <= 0; assert (a < 9) else y <= 1; end", [None, 1, 0]),
        ("task t; y <= 5; endtask always @(posedge clk) assert (a < 9) y <= 0; else t;",
         [None, 5, 0]),
        ("always_latch priority case (op) 0: y = a; 2: y = b; endcase", [15, 15, 15]),
        ("always_latch unique if (op == 0) y = a; else if (op == 2) y = b;", [15, 15, 15]),
        ("always_latch (* full_case *) case (op) 2: y = b; 0: y = a; endcase", [15, 15, 15]),
        ("module c(input k, d, e, output reg q); always @(posedge k) q <= d & e; endmodule --- "
         "wire q; c u(clk, clk, a[0], q); assign y = q;", [None, 0, 1]),
    ],
)  # fmt: skip
def test_by_cycle(text, values):
    design = designs.from_verilog(source_of(text))
    assert outputs(design, {}, {"op": 1, "a": 3, "b": 4}, {"op": 3}) == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("logic [7:0] v [2]; always_comb begin v = '{a, b}; v.sort(); y = v[0]; end", "sort has"),
        ("logic [7:0] v [2]; always_comb begin v = '{a, b}; v.reverse; y = v[0]; end", "reverse"),
        ("int v [2] = '{2, 1}; initial v.rsort(); assign y = v[0];", "rsort has no form"),
        ('always @* begin y = a; $swrite(y, "%d", op); end', "swrite has no form"),
        ('int k = 3; initial if ($value$plusargs("k=%d", k)); assign y = k;', "plusargs has no"),
        ("int k = 1, r; always @(posedge clk) r = $random(k); assign y = k;", "random has no"),
        ("always @(posedge clk) begin y <= a; $deposit(y, 1); end", "deposit has no form"),
        ("int k; initial begin $vendor_task; k = 3; end assign y = k;", "unknown system name"),
        ("initial begin y = 1; y <= #100 0; end", "an assignment that waits"),
        ("tri0 t; assign (highz1, strong0) t = s; assign y = t;", r"strength \(highz1, strong0\)"),
        ("tri1 (weak0, weak1) t = s; assign y = t;", "strength"),
        ("tri1 t; buf (strong0, highz1) g(t, s); assign y = t;", "strength"),
        ("supply0 t; assign t = s; assign y = t;", "t is a supply"),
        ("function automatic logic f(input logic d []); return 1; endfunction "
         "nettype logic net with f; --- net n; assign n = s; assign y = n;", "resolution function"),
        ("int n; assert property (@(posedge clk) s) else n++; assign y = n;", "assigns n"),
        ("int n; task t; n = 1; endtask assert final (s) else t; assign y = n;", "assigns n"),
        ("int n; always begin #5 n = n + 1; assert (n); end assign y = n;", "assigns n"),
        ("checker c(input logic i, output bit o); assign o = i; endchecker --- "
         "bit t; c u(s, t); assign y = t;", "a checker assigns t"),
        ("class C; static const int K = 5; endclass assign y = C::K;", "a class"),
        ("class C; task t; y = 1; endtask endclass C c; always_comb c.t();",
         "method of an object"),
        ("function int f(int v); int t; t = v; return t; endfunction assign y = f(a) + f.t;",
         "or a call"),
        ("bit t; assign t = s; clocking cb @(posedge clk); input t; endclocking assign y = cb.t;",
         "a clocking block"),
        ("c u(s); assign y = u.t; endmodule (* keep_hierarchy *) module c(input i); bit t; "
         "assign t = i;", "u.t is in a kept instance"),
        ("c u(); assign y = p::v; endmodule package p; int v; endpackage "
         "(* keep_hierarchy *) module c; initial p::v = 1;", "v changes, and instances"),
        (f"{COUNTER} always @(posedge clk) y[7:0] <= f(); always @(posedge clk) y[15:8] <= f();",
         "more than one driver"),
        ("function automatic int f(); static int n = 3; return n; endfunction "
         "localparam P = f(); assign y = P;", "initializer in a constant call"),
        ("task t; reg [7:0] p; begin y = p; p = a; end endtask always @* t;", "p is read before"),
        ("localparam S = 1; if (1) begin : g assign y = a << S; localparam S = 3; end",
         "S is used here before it is declared anew"),
        ("localparam W = 4; if (1) begin : g wire [W-1:0] t = a; localparam W = 8; "
         "assign y = t; end", "W is used here before"),
        ("package p; localparam S = 1; endpackage import p::*; --- "
         "assign y = a << S; localparam S = 3;", "S is used here before"),
        ("module c(output [15:0] o); parameter P = 1; assign o = P; endmodule --- "
         "c u(y); defparam u.P = 2; defparam u.P = 3;", "two defparams"),
        ("(* blackbox *) module c(output [15:0] o); endmodule --- c #(.P(2)) u(y);",
         "c has no such parameter"),
        ("union { logic [7:0] p; logic [3:0] q; } u; always_comb begin u.p = a; y = u.q; end",
         "no form in hardware"),
        ("initial #5 y = 1;", "an initial block that waits assigns y"),
        ("always_comb begin y = 0; for (logic [1:0] k = 0; k < 4; k++) y += a[k]; end",
         "never ends"),
        ("module c(p); inout p; supply1 p; wire t = p; endmodule --- "
         "tri0 w; c u(w); assign y = w;",
         "nets of different types"),
        ("assign y = a[0:3];", "is reversed"),
    ],
)  # fmt: skip
def test_refused_at_its_line(text, cause):
    with pytest.raises(xlsshare.InputError, match=cause) as refusal:
        designs.from_verilog(source_of(text), top="m")
    assert refusal.value.place.line == 2


PASS = "module c(input [15:0] i, output [15:0] o); assign o = i; endmodule ---"


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"{PASS} c u(~a, y);", "computed at the width of the port i"),
        (f"{PASS} c u(-a, y);", "computed at the width"),
        (f"{PASS} c u((a ~^ b) & a, y);", "computed at the width"),
        (f"{PASS} c u($signed(a) >> 1, y);", "computed at the width"),
        ("always @* begin y = 0; y[op - 2 +: 4] = a; end", "can wrap below 0"),
        ("reg [7:0] t; always @* begin if (s) t = a; y = t; t = b; end", "reads t before"),
        ("reg [7:0] t; always @* begin if (s) t = a; y = t; if (op) t = b; end", "reads t before"),
        ("task t(output [7:0] r); reg [7:0] v = a + 3; r = v; endtask always_comb t(y);",
         "v is static.* starts anew"),
        ("function [7:0] f(input [7:0] v); reg [7:0] sum = 0; sum += v; f = sum; endfunction "
         "always @(posedge clk) y <= f(a);", "sum is static.* starts anew"),
        ("task t; reg [7:0] p; begin if (s) p = a; y <= p; end endtask always @(posedge clk) t;",
         "p is static.* holds it in a register"),
        ("function [7:0] f(input [1:0] n); f = n ? a + f(n - 1) : 0; endfunction "
         "always_comb y = f(2);", "calls itself but is not automatic"),
        ("function [7:0] f(input [7:0] v); f = v + b; endfunction assign y = f(a);", "lacks b"),
        ("function [7:0] f(input [7:0] v); f = v + b; endfunction always @* y = f(a);", "lacks b"),
        ("always @(a[0]) y = a;", "lacks a"),
        ("reg [7:0] r [4]; always @(posedge clk) r[b[1:0]] <= a; always @(r[0] or op) y = r[op];",
         "lacks r"),
        ("always @(a & b) y = a;", "lacks a"),
        ("assign y = a[0] !== 1'bz;", "no signal is x or z"),
        ("assign y = $isunknown(a);", "no signal is x or z"),
        ("bit [7:0] t; always @* t = s ? 8'bx : a; assign y = t;", "can reach a two-state value"),
        ("wire t = s ? 1'bx : a[0]; always @* if (t) y = a; else y = b;", "can reach a condition"),
        ("reg [7:0] r [4]; always @(posedge clk) r[s ? op : 2'bx] <= a; assign y = r[b[1:0]];",
         "can reach the address of a write"),
        ("wire t = s ? 1'bx : a[0]; always @* if (t) y = a;", "can reach a condition"),
        ("reg [7:0] r [4]; always @(posedge clk) if (s ? 1'bx : a[0]) r[op] <= a; "
         "assign y = r[b[1:0]];", "can reach a condition"),
        ("reg [7:0] r [4]; always @(posedge clk) r[op] <= a; always @(posedge clk) r[s] <= b; "
         "assign y = r[a[1:0]];", "another block writes r"),
        ("function [7:0] f(input v); if (v) f = 1; endfunction "
         "always @(posedge clk or posedge s) begin y <= f(a); if (s) y <= 0; end", "starts anew"),
        ("int n; always_comb begin n = a; y = n++ + n; end", "both changes and uses n"),
        ("reg [7:0] t; initial t = 1; initial t = 2; assign y = t;", "an earlier initial block"),
        ("wire k = clk; always @(posedge clk) y <= a + k;", "y samples its own clock"),
        ("reg [7:0] r [4]; always @(posedge clk) r[op] = a; always @(posedge clk) y <= r[b[1:0]];",
         "a race: y samples r"),
        ("always @(posedge clk) assert (s) else y <= a;", "this assertion assigns a variable"),
        (f"{PASS} c #(.P(2)) u(a, y);", "does not exist.* left out"),
        ("localparam P = '1; localparam [3:0] Q = '1; assign y = P + Q;", "P has no type"),
        ("module c #(P = 0) (output [15:0] o); assign o = P; endmodule --- c #('1) u(y);",
         "P has no type"),
        ("localparam logic [1:0] T [2] = '{2'b1x, 2'b00}; assign y = op ==? T[s];", "a wildcard"),
        ("reg [1:0] t [2]; initial t = '{2'b1x, 2'b00}; assign y = op ==? t[s];", "a wildcard"),
        ("int p = q, q = 5; assign y = p;", "order of the source"),
    ],
)  # fmt: skip
def test_where_tools_differ_a_note_gives_the_line(text, note):
    (given,) = designs.from_verilog(source_of(text)).notes
    assert re.search(rf"design\.v:2:\d+: .*{note}", given)


def test_an_argument_of_a_message_has_its_effect():
    design = designs.from_verilog(source_of("always_comb begin y = b; $display(y++); end"))
    assert outputs(design, {}) == [16]
    assert any("changes a variable through its argument" in note for note in design.notes)


def test_temporaries_of_static_functions_are_no_state():
    text = """function [7:0] f(input [1:0] v); reg [7:0] t; begin
        case (v) 0: t = 1; 1: t = a; 2: t = b; 3: t = 4; endcase f = t; end endfunction
        always @(posedge clk) y <= f(op);"""
    design = designs.from_verilog(source_of(text))
    assert [each.name for each in design.main.each(Register)] == ["y"]
    assert not design.notes and not list(design.main.each(Latch))


def test_a_pulled_input_of_the_top_is_refused():
    with pytest.raises(xlsshare.InputError, match="'e' is a pulled or a wired net"):
        designs.from_verilog("module m(input tri1 e, output y); assign y = e; endmodule")


PORTS = "input clk, s, input [1:0] op, p, input [7:0] a, b, output reg [15:0] y"
OTHER = "(a ^ 8'h35) * (b + 8'd1)"


@pytest.mark.parametrize(
    "text",
    [
        f"""module c({PORTS}); always @* casex (op) p: y = a * b; default: y = {OTHER}; endcase
        endmodule --- c u(clk, s, op, 2'b1x, a, b, y);""",
        f"""module c({PORTS}); always @(posedge clk) casex (op) p: y <= a; default: y <= 0; endcase
        endmodule --- wire [15:0] t; c u(clk, s, op, 2'b1x, a, b, t);
        assign y = s ? t[7:0] * b : {OTHER};""",
        f"""module c({PORTS}); always @(posedge clk) y <= s & op[0] ? a * b : {OTHER};
        endmodule --- c u(clk, clk, op, op, a, b, y);""",
        f"""module c #(parameter N = 1, localparam K = f(N)) ({PORTS});
        function integer f(input integer n); integer k = 5; f = k + n; endfunction
        always @* y = s ? a * K[7:0] * b : {OTHER}; endmodule --- c u(clk, s, op, op, a, b, y);""",
    ],
    ids=["wildcard in", "wildcard past a changed parent", "own clock", "constant function"],
)
def test_a_tree_keeps_what_a_module_means_in_its_parent(command, text):
    Path("m.sv").write_text(source := source_of(text))
    run = command("opt", "m.sv", "-o", "tree/")
    assert "edited: " in run.out or "u(clk, clk" in text  # a register stays in its own module
    tree, entity = Path("tree/m.sv").read_text(), xlsshare.load("m.sv").main
    assert "automatic" not in tree
    if "function" not in source:  # which Icarus 11 does not call from a header
        rows = tools.random_rows(entity, 60, clocks=["clk"])
        tools.assert_refines(
            *(tools.icarus(each, entity, rows, ["clk"]) for each in (source, tree))
        )


def test_encrypted_code_is_refused():
    envelope = """assign y = a;
        `pragma protect begin_protected
        `pragma protect encoding=(enctype="raw", bytes=4)
        `pragma protect data_block\nabcd
        `pragma protect end_protected"""
    with pytest.raises(xlsshare.InputError, match="encrypted code"):
        designs.from_verilog(f"{HEADER}\n{envelope}\nendmodule")


def test_long_decimals_in_macros_headers_and_options(command):
    Path("big.vh").write_bytes("\ufeff// größe\r\n`define BIG 6_000_000_000\r\n".encode())
    body = "wire [39:0] w = `BIG + `MORE + 3000000000; assign y = w[39:24] + (s ? a * b : a * op);"
    tail = "module after; endmodule\n"
    Path("m.v").write_text(f'`include "big.vh"\n{HEADER}\n{body}\nendmodule\n{tail}')
    command("opt", "m.v", "--top", "m", "-D", "MORE=5000000000", "-o", "out/")
    assert Path("out/m.v").read_text().endswith(f"endmodule\n{tail}")
    design = xlsshare.load("out/files.f", top="m")
    assert outputs(design, {"a": 0}) == [14_000_000_000 >> 24]


def test_a_define_in_the_source_replaces_one_of_the_options():
    source = f"`define K 2\n{HEADER} assign y = `K; endmodule"
    design = designs.from_verilog(source, defines={"K": 1})
    assert outputs(design, {}) == [2]
    assert re.search(r":1:\d+: macro 'K' redefined", design.notes[0])


def test_a_table_in_the_current_folder_comes_first(command):
    Path("rtl").mkdir()
    Path("rtl/m.v").write_text(
        source_of('reg [7:0] t [4]; initial $readmemh("t.hex", t); assign y = t[op];')
    )
    Path("rtl/t.hex").write_text("1 2 3 4")
    assert outputs(xlsshare.load("rtl/m.v"), {}) == [3]
    Path("t.hex").write_text("5 6 7 8")
    design = xlsshare.load("rtl/m.v")
    assert outputs(design, {}) == [7] and "from the current folder" in design.notes[0]


def test_addresses_in_a_table_of_several_dimensions_are_refused(command):
    text = 'reg [7:0] t [2][2]; initial $readmemh("t.hex", t); assign y = t[s][op[0]];'
    Path("m.v").write_text(source_of(text))
    Path("t.hex").write_text("@1 3 4")
    assert "several dimensions" in command("opt", "m.v", status=2).err
