"""Signals that nothing drives, and three-state buses, mean what they mean to a simulator."""

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.errors import InputError

HEADER = "module m(input clk, rst, s, t, input [3:0] a, b, output logic [3:0] y);"
CHILD = """module child(input [3:0] i, input e, output [3:0] o, spare);
  assign o = e ? i : 4'bz; endmodule
  module pad(input [3:0] i, input e, inout [3:0] io, output [3:0] seen);
  assign io = e ? i : 4'bz; assign seen = io; endmodule
  module out(input [3:0] i, input e, output [3:0] o, seen);
  assign o = e ? i : 4'bz; assign seen = ~o; endmodule
  module outer(input [3:0] i, input e, output [3:0] o, seen); out c(i, e, o, seen); endmodule
  module coerced(input [3:0] back, i); assign back = i; endmodule
  module pulled(input tri1 i, inout tri1 io, output o); assign o = i; endmodule"""


def source_of(body):
    return f"{HEADER}\nwire u; wire [3:0] w; reg v;\n{body}\nendmodule\n{CHILD}\n"


def load(body):
    return designs.from_verilog(source_of(body), top="m")


def branch(condition):
    return f"always @* if ({condition}) y = a; else y = b;"


DEFINED = {
    "if": branch("u"),
    "if not": branch("!u"),
    "a variable": branch("!v"),
    "gates": branch("~(u & s) ^ t"),
    "or": branch("!(u || s)"),
    "not equal": branch("{u, s} != 0"),
    "less": branch("!(w < a)"),
    "through a select": f"wire k = s ? u : t; {branch('!k')}",
    "through an index": f"wire [3:0] k = {{u, a[2:0]}}; {branch('!k[b[1:0]]')}",
    "through a shift": f"wire [3:0] k = {{u, a[2:0]}} >> b[1:0]; {branch('~k[0]')}",
    "a blend": f"wire k = u ? s : t; {branch('!k')}",
    "is z": "assign y = {u === 1'bz, u === 1'bx, v === 1'bx, w !== 'z};",
    "is z at times": "wire k = s ? u : t; assign y = {k === 1'bz, k !== 1'b0, $isunknown(k)};",
    "two alike": "wire k = s ? u : t; assign y = {k === w[0], k === v, k !== t};",
    "casez": "always @* casez ({u, s}) 2'b10: y = a; 2'b01: y = b; default: y = 0; endcase",
    "casez, first wins": "always @* begin y = a; casez (w) 1: y[0] = s; 2: y[1] = t; endcase end",
    "casez of x": "always @* casez ({v, s}) 2'b00: y = a; 2'b?1: y = b; default: y = 0; endcase",
    "casex": "wire k = s ? u : t; always @* casex (k) 1'b1: y = a; default: y = b; endcase",
    "case z": "always @* case ({u, s}) 2'b00: y = 1; 2'bx1: y = 2; 2'bz1: y = a; default: y = b;"
    " endcase",
    "wildcard equality": branch("!({u, s} ==? 2'b01)"),
    "two-state": "bit k; assign k = ~(s ? u : t); assign y = k;",
    "a latch": "always @* begin if (rst) y = 0; else if (!(u & s)) y = a; end",
    "a clock": "initial y = 5; always @(negedge u) y <= a;",
    "a clock, and a reset": "always @(negedge u or posedge rst) if (rst) y <= 3; else y <= a;",
    "a reset": "always @(posedge clk or negedge u) if (!u) y <= 3; else y <= a;",
    "a reset in the else": "always @(posedge clk or negedge u) if (u) y <= a; else y <= 3;",
    "a set before a reset": """always @(posedge clk or posedge rst or negedge u)
      if (u) begin if (rst) y <= 2; else y <= a; end else y <= 1;""",
    "a set that never acts": """always @(posedge clk or posedge rst or negedge u)
      if (!u) y <= 1; else if (rst) y <= 2; else y <= a;""",
    "a word that is read back": """reg [3:0] r [0:3]; always @(posedge clk) begin
      r[a[1:0]] = 0; if (u) r[a[1:0]] = b; if (r[a[1:0]] == 0) y <= a; else y <= b; end""",
    "a latch that is read back": """always @* begin if (rst) v = 0; else if (u) v = 1;
      y = a + b; if (!v) y = a; end""",
    "two inverters": f"wire k = ~u; tri1 n = ~k; {branch('n')}",
    "a function of an x": branch("$clog2({u, a}) == 0"),
    "a memory's address": """reg [3:0] r [0:3]; assign y = r[b[1:0]];
      always @(posedge clk) r[{s ? u : t, a[0]}] <= a;""",
    "a chain that yields": "wire [3:0] k = w; wire [3:0] n = k; assign n = a; assign y = n;",
    "a port that yields": "wire [3:0] n = a; child c(.i(b), .e(s), .spare(n)); assign y = n;",
    "an open input": "wire [3:0] n = a; child c(.i(), .e(1'b1), .o(n)); assign y = n;",
    "a pull": "tri1 [3:0] n = s ? a : w; assign y = n;",
    "a bus": "assign w = s ? a : 4'bz; assign w = t ? b : 4'bz; assign y = w + 1;",
    "a bus as a condition": f"assign u = s ? a[0] : 1'bz, u = t ? b[0] : 1'bz; {branch('!u')}",
    "a bus of parts": """assign w = s ? {a[3:2], 2'bz} : {2'bz, a[1:0]};
      assign w[2:1] = t ? b[1:0] : 2'bz; assign y = w & b;""",
    "a bus from blocks": """reg [3:0] p, q; assign w = p, w = q; assign y = w;
      always @* if (s) p = a; else p = 'z; always @* case (s) 0: q = b; default: q = 'z; endcase""",
    "a registered bus": "assign w = s ? a : 'z, w = t ? b : 'z; always @(posedge clk) y <= w;",
    "gates on a bus": """bufif1 (w[0], a[0], s); bufif0 (w[0], b[0], s); notif1 (w[1], a[1], s);
      notif0 (w[2], a[2], t); pullup (w[1]); pulldown (w[2]);
      pullup (weak1) (w[3]); assign y = w;""",
    "arrays of gates": "bufif1 g[3:0] (w, a, s); pullup p[3:0] (w); assign y = w;",
    "a buffer makes a z an x": f"tri1 n; buf (n, s ? u : t); {branch('n')}",
    "a three-state gate does too": f"tri1 n; bufif1 (n, u, s); {branch('n')}",
    "an undriven enable": "tri1 n; tri0 k; bufif1 (n, s, u); notif0 (k, s, u); assign y = {n, k};",
    "open drain": "tri1 n; assign n = s ? 1'b0 : 1'bz, n = t ? 1'b0 : 1'bz; assign y = n;",
    "wired": """wand [1:0] n; wor [1:0] k; assign y = ~{n, k};
      assign n = s ? a[1:0] : 'z, n = t ? b[1:0] : 'z, k = s ? a[1:0] : 'z, k = b[1:0];""",
    "outputs on a bus": "child c(a, s, w, ), d(b, !s, w, ); assign y = w;",
    "an output that is read inside": "out c(a, s, w, y); assign w = t ? b : 'z;",
    "two levels of outputs": "outer c(a, s, w, y); assign w = t ? b : 'z;",
    "an input that is driven inside": "coerced c(w, a); assign y = w;",
    "an input that is pulled inside": "pulled c(u, , y[0]); assign y[1] = u;",
    "an inout that is pulled inside": "assign u = s ? t : 1'bz; pulled c(, u, ); assign y = u;",
    "a pulled input that is driven": "wire k = s; pulled c(k, , y[0]);",
    "two unset registers": """reg [3:0] p, q; assign y = {p === q, p !== q};
      always @(posedge clk) if (s && t && !a[1:0]) begin p <= q === p ? 0 : b; q <= p; end""",
    "a sliding write": "always @* begin y = b; y[{s ? u : t} +: 2] = a[1:0]; end",
    "inouts on a bus": "tri0 [3:0] n; pad c(a, s, n, y), d(b, t, n, );",
}


@pytest.mark.parametrize("name", DEFINED)
def test_the_netlist_gives_what_the_source_defines(name):
    design = xlsshare.optimize(load(DEFINED[name]), jobs=1).design
    tools.assert_drops_in(source_of(DEFINED[name]), design, ["clk"], {"rst": 1}, count=60)


def test_the_driven_bits_of_a_sum_count_as_they_do_in_hardware():
    design = load("wire [4:0] sum = {u, a} + b; assign y = sum[3:0];")
    row = {"rst": 0, "s": 0, "t": 0, "clk": 0, "a": 5, "b": 7}
    assert designs.simulated(design, [row]) == [{"y": 12}]


def test_one_note_lists_all_that_is_needed_and_undriven():
    design = load("""wire idle; wire [7:4] part; assign part[5] = s; wire [3:0] k [2];
      assign k[0] = a; child c(.i(), .e(t), .o(w)); assign y = (w | part | k[s]) & {u, v};""")
    (note,) = design.notes
    assert "nothing drives c.i, k[1], part[7:6], part[4:4], u, v; they read as x" in note


def test_an_output_and_the_input_of_a_box_keep_floating():
    box = "module box(input [1:0] p, q, output r); assign r = p === 2'bz && q === 2'bz1; endmodule"
    source = f"""(* keep_hierarchy *) {box} module m(input a, output [0:3] y, output n, r);
      wire [1:0] u; assign y[1] = a; box k(u, {{1'bz, a}}, r); endmodule"""
    netlist = designs.text_of(xlsshare.optimize(designs.from_verilog(source)).design, ".v")
    bench = """module bench; wire [3:0] y; wire n = 1'b1; m dut(1'b1, y, n, r);
      initial #1 $display("%b %b %b", y, n, r); endmodule"""
    assert tools.run_icarus(bench, netlist).strip() == "z1zz 1 1"


def skipped(code):
    return f"assign y = w;\n// synthesis translate_off\n{code}\n// synthesis translate_on\n"


REFUSED = [
    (skipped("assign w = a;"), "w is driven only by code that synthesis skips"),
    (skipped("assign {w[1], u} = a;"), "w is driven only by"),
    (skipped("child c(a, s, w, );"), "w is driven only by"),
    (skipped("child c(.o(w));"), "w is driven only by"),
    ("assign y = v;\n`ifndef SYNTHESIS\nalways @(posedge clk) v <= s;\n`endif\n", "v is driven"),
    ("assign y = v;\n`ifdef SYNTHESIS\n`else\ninitial v = 1;\n`endif\n", "v is driven only by"),
    ("assign y = w; endmodule module tb; m dut(); assign dut.w = 1;", "the module tb"),
    ("assign y = w; initial #5 force w = 1;", "assigns w"),
    ("wire k = u & clk; always @(posedge k) y <= a;", "is x or z at times"),
    ("assign w = s ? a : 'z, w = t ? b : 'z; assign y = w;", "leaves through the output y"),
    ("always @(posedge clk) y <= s ? a : 'z;", "y stores a three-state value"),
    ("assign w = a, w = s ? b : 'z; assign y = w;", "more than one driver"),
    ("(* dont_touch *) coerced c(w, a); assign y = w;", "w is driven only by c"),
    ("initial y = 'z; always @(posedge clk) y <= a;", "the initial value of y has a z"),
    (
        "reg [3:0] r [0:1]; initial begin r[0] = 4'b1???; r[1] = 0; end"
        " always @* casez (a) r[s]: y = 1; default: y = 0; endcase",
        "the initial value of r has a z",
    ),
    ("assign a = b;", "the input 'a' is also driven"),
    ("trireg k = s ? t : 1'bz; assign y = k & s;", "trireg"),
    ("pullup (u); pulldown (u); assign y = u;", "both up and down"),
    ("pullup (strong1) (u); assign y = u;", "strength"),
    ("tri1 k; box i(k); assign y = k; endmodule module box(output o);", "may leave it floating"),
    ("always @(posedge clk) v <= u; tri1 k = v; assign y = k;", "v stores a net that may float"),
]


@pytest.mark.parametrize(("body", "cause"), REFUSED)
def test_what_no_netlist_can_do_is_refused(body, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(body)
    assert refusal.value.place.line


@pytest.mark.parametrize(
    "body",
    [
        skipped('always @(posedge clk) if (w <= 3 && w == a) $display("w = %d", w); // w = 1'),
        "assign y = w;\n`ifdef OPTION\nassign w = a;\n`endif\n",
    ],
)
def test_code_that_only_reads_or_that_an_option_switches_off_is_no_driver(body):
    assert "nothing drives w" in load(body).notes[0]


SAMPLED = "assign u = s ? t : 'z; always @(posedge clk) v <= u;"
RAM = "reg [3:0] r [0:15]; always @(posedge clk) r[a] <= b;"


@pytest.mark.parametrize(
    ("body", "note"),
    [
        (f"{SAMPLED} {branch('!v')}", "through v;"),
        (f"{SAMPLED} reg q; always @(posedge clk) q <= v; {branch('!q')}", "through v;"),
        (f"{SAMPLED} always @* if (v) y = a;", "through v;"),
        (f"{SAMPLED} assign y = v;", None),
        (f"assign u = s ? t : 'z; always @(posedge clk) if (s) v <= u; {branch('v')}", None),
        ("always @(a[b[1:0]]) y = a;", "the event list lacks a;"),
        ("always @(a[b[1:0]]) y = a[b[1:0]] + b;", "the event list lacks b;"),
        ("always @(a[b[1:0]]) y = a[b[1:0]];", None),
        (f"{RAM} always @(r[b]) y = r[b] + b;", "the event list lacks b;"),
        (f"{RAM} always @(r[b] or r[0]) y = r[b] + r[0];", None),
        ("always @* y = 3;", "never runs it"),
        ("always @* for (int k = 0; k < 4; k++) y[k] = k > 1;", "never runs it"),
        ("always @* if (0) y = a; else y = 3;", None),
        ("always_comb y = 3;", None),
    ],
)
def test_a_simulation_that_differs_from_hardware_is_noted(body, note):
    notes = load(body).notes
    assert any(note in each for each in notes) if note else notes == ()
