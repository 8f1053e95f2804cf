"""`--assume` and `--trust-assertions`."""

from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.graph import Pin
from xlsshare.readers.assumptions import read_assumption
from xlsshare.solvers.smt import prove

MASKED = "{24{pick[0]}} & a * b | {24{pick[1]}} & b * c | {24{pick[2]}} & c * a"


def module(extra="", body=f"always @(posedge clk) y <= {MASKED};"):
    ports = "input clk, slow, rst, input [2:0] pick, input [11:0] a, b, c, output reg [23:0] y"
    return f"module m({ports});\n{body}\n{extra}\nendmodule\n"


def one_hot_rows(design):
    rows = tools.random_rows(design.main, 80, clocks=["clk"])
    return [row | {"pick": 1 << row["pick"] % 4 & 7} for row in rows]


@pytest.mark.parametrize(
    ("text", "multipliers"),
    [
        ("$onehot0(pick)", 1),
        ("pick inside {0, 1, 2, 4}", 1),
        ("(pick & (pick - 3'd1)) == 3'b0", 1),
        ("!(pick[0] && pick[2])", 2),
        ("rst || $onehot0(pick)", 3),
        ("a != 0", 3),
    ],
)
def test_assume(text, multipliers):
    design = designs.from_verilog(module())
    result = xlsshare.optimize(design, assume=text)
    assert (designs.multipliers(result.design), result.verdict) == (multipliers, "proved")
    assert result.assumptions == (text,)
    texts = module(), designs.text_of(result.design, ".v")
    traces = (tools.icarus(each, design.main, one_hot_rows(design), ["clk"]) for each in texts)
    tools.assert_refines(*traces)
    assert xlsshare.verify(design, result.design, assume=text)
    assert bool(xlsshare.verify(design, result.design)) == (multipliers == 3)


@pytest.mark.parametrize(("pick", "errors"), [("3'b010", 0), ("3'b011", 1), ("3'bx", 0)])
@pytest.mark.parametrize(
    "body", [f"always @* y = {MASKED};", f"always @(posedge clk) y <= {MASKED};"]
)
def test_the_netlist_checks_it(body, pick, errors):
    result = xlsshare.optimize(designs.from_verilog(module(body=body)), assume="$onehot(pick)")
    bench = f"""module bench; reg clk = 0; reg [2:0] pick = 1; m dut(.clk(clk), .pick(pick));
        initial begin #1 pick = {pick}; #1 clk = 1; #1 $finish; end endmodule"""
    printed = tools.run_icarus(bench, designs.text_of(result.design, ".v"))
    assert printed.count("an assumption does not hold: $onehot(pick)") == errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["pick == 1", "--assume", "pick == 2"], "cannot hold together"),
        (["nothing"], "no port or register named 'nothing'"),
        (["signal0"], "no port or register named 'signal0'"),
        (["pick =="], "cannot assume"),
        (["1); initial $finish; wire w = (1"], "one Verilog expression"),
        (["!rst", "--sequential"], "cannot hold while rst=1"),
        (["y != 0", "--sequential"], "cannot hold right after the reset"),
    ],
)
def test_refused(command, options, message):
    Path("m.v").write_text(module(body=f"always @(posedge clk) y <= rst ? 0 : {MASKED};"))
    assert message in command("opt", "m.v", "--assume", *options, status=2).err


def test_the_verdict_names_it(command):
    Path("m.v").write_text(module())
    run = command("opt", "m.v", "--assume", "$onehot0(pick)", "-o", "m.py")
    assert "assuming $onehot0(pick)" in run.out and "does not check what was assumed" in run.err


@pytest.mark.parametrize(
    ("extra", "multipliers"),
    [
        ("always @* assert ($onehot0(pick));", 1),
        ("always @(posedge clk) assume ($onehot0(pick));", 1),
        ("assert property (@(posedge clk) $onehot0(pick));", 1),
        ("property p; @(posedge clk) $onehot0(pick); endproperty assert property (p);", 1),
        ("assert property (@(posedge clk) pick[0] |-> !pick[1]);", 2),
        ("always @* unique0 case (1'b1) pick[0]: ; pick[1]: ; pick[2]: ; endcase", 1),
        ("always @* (* parallel_case *) case (1'b1) pick[0]: ; pick[1]: ; endcase", 2),
        # None of these says that the picks exclude each other in every cycle.
        ("always @* if (slow) assert ($onehot0(pick));", 3),
        ("always @* if (slow) ; else assert ($onehot0(pick));", 3),
        ("always @* priority case (1'b1) pick[0]: ; pick[1]: ; pick[2]: ; endcase", 3),
        ("cover property (@(posedge clk) $onehot0(pick));", 3),
        ("assert property (@(posedge slow) $onehot0(pick));", 3),
        ("assert property (@(negedge clk) $onehot0(pick));", 3),
        ("assert property (@(posedge clk iff slow) $onehot0(pick));", 3),
        ("assert property (@(posedge clk) pick[0] |=> !pick[1]);", 3),
        ("assert property (@(posedge clk) disable iff (rst) $onehot0(pick));", 3),
        ("default disable iff (rst); assert property (@(posedge clk) $onehot0(pick));", 3),
    ],
)
def test_trust_assertions(extra, multipliers):
    design = designs.from_verilog(module(extra))
    assert designs.multipliers(xlsshare.optimize(design).design) == 3
    result = xlsshare.optimize(design, trust_assertions=True)
    assert (designs.multipliers(result.design), result.verdict) == (multipliers, "proved")
    assert result.assumptions or multipliers == 3


PRODUCTS = "assign y = pick[0] ? a * b : 0, z = pick[1] ? b * c : 0;"
APART = "assert (!(pick[0] && pick[1]));"
STATE = "always @(posedge clk) q <= a;"


@pytest.mark.parametrize(
    ("text", "multipliers"),
    [
        (f"always @* {APART}", 1),
        (f"always @(pick) {APART}", 1),
        (f"{STATE} always @(posedge clk) {APART}", 1),
        (f"always @(posedge clk) {APART}", 2),
        ("assert property (@(posedge clk) !(pick[0] && pick[1]));", 2),
        (f"always @(clk) {APART}", 2),
        (f"always @(pick[0]) {APART}", 2),
        (f"initial {APART}", 2),
        (f"{STATE} always @(posedge clk) #1 {APART}", 2),
        (f"always_latch if (clk) q = a; always @(posedge clk) {APART}", 2),
        (f"{STATE} box u(y); always @(posedge clk) {APART}", 2),
        (f"always @* {APART} initial $assertoff;", 2),
        (f"always @* {APART}\n`ifndef SYNTHESIS\ninitial $assertoff;\n`endif\n", 2),
        (f"wire w = a ? 1'b1 : 1'bx; always @* if (w) {APART}", 2),
        ("logic w; always_comb begin assert (!(w && pick[1])); w = pick[0]; end", 2),
        (f"{STATE} always @(posedge clk) begin : k assert #0 (!(&pick)); disable k; end", 2),
        (f"{STATE} generate default disable iff (a[0]); endgenerate "
         "assert property (@(posedge clk) !(&pick));", 2),
        (f"always @* {APART[:-1]} else q = a;", 2),
        (f"{STATE} always @(negedge clk) assert property (@(posedge clk) !(&pick));", 2),
        (f"{STATE} reg [1:0] t; always @(posedge clk) begin t = pick; "
         "assert property (@(posedge clk) !(&t)); end", 2),
    ],
)  # fmt: skip
def test_an_assertion_is_trusted_only_when_the_source_checks_it(text, multipliers):
    ports = "input clk, input [1:0] pick, input [11:0] a, b, c, output [23:0] y, z"
    source = f"""module m({ports}, output logic [11:0] q = 0); {PRODUCTS} {text} endmodule
        (* blackbox *) module box(input [23:0] i); endmodule"""
    result = xlsshare.optimize(designs.from_verilog(source), trust_assertions=True)
    assert designs.multipliers(result.design) == multipliers


TYPED = """
package p;
  typedef enum logic [1:0] {IDLE, RUN, STOP} state_e;
  typedef logic signed [3:0] nibble;
  typedef struct packed { logic valid; nibble [1:0] data; } beat;
endpackage
module part(input clk, input [3:0] d, output reg [4:7] r); always @(posedge clk) r <= d; endmodule
module m import p::*; #(parameter LIMIT = 4'sd3) (
  input clk, input [1:0][1:0] op, input [0:3] up, input [3:0] list [2], input beat link,
  input state_e state, input signed [1:0][1:0] wide, output [3:0] y, output holds);
  reg signed [3:0] count; reg [5:2] high; reg [3:0] bank [2];
  always @(posedge clk) begin count <= up; high <= op; bank[0] <= wide; bank[1] <= bank[0]; end
  wire [3:0] r; part u(clk, up, r);
  assign y = count ^ high ^ r ^ bank[1];
  assign holds = |(TEXT);
endmodule
"""


@pytest.mark.parametrize(
    "text",
    [
        "op[0] == 0 || op[1] == 0",
        "op[up[0]][1]",
        "up[0] && up[2:3] != 2",
        "list[0] < list[1]",
        "link.valid && link.data[1] < 0",
        "link.data[op[0][0]] > link.data[0]",
        "state == RUN || state == p::STOP",
        "count < 0",
        "count > LIMIT",
        "wide < 0 && wide[0] > 1",
        "high[2] && !high[5]",
        "u.r[4] && !u.r[7]",
        "bank[1][3] != bank[0][0]",
        "signed'(up) < -4'sh 2",
    ],
)
def test_an_assumption_means_what_the_same_text_does_in_the_source(text):
    design = designs.from_verilog(TYPED.replace("TEXT", text), top="m")
    graph, assumed = design.main.graph, read_assumption(text, design.main).circuit
    circuit = Circuit(graph.nodes)
    circuit.equal(graph.sinks[Pin("output", "holds")], circuit.paste(assumed))
    assert prove(circuit.nodes, 100_000).holds


def test_a_variable_of_a_block_does_not_take_the_name_of_a_register():
    extra = """reg [2:0] held;
        always @(posedge clk) begin reg [2:0] held; y[0] <= held; held = a; end
        always @(posedge clk) held <= pick;"""
    body = f"always @(posedge clk) y[23:1] <= {MASKED.replace('pick', 'held')};"
    design = designs.from_verilog(module(body, extra))
    assert designs.multipliers(xlsshare.optimize(design, assume="$onehot0(held)").design) == 1


def test_an_xls_assert():
    body = """start: token = literal(value=token)
        apart: bits[1] = nand(s, t)
        checked: token = assert(start, apart, message="both")
        ab: bits[12] = umul(a, b)
        aa: bits[12] = umul(a, a)
        p: bits[12] = sel(s, cases=[a, ab])
        q: bits[12] = sel(t, cases=[b, aa])
        y: bits[24] = concat(p, q)"""
    result = xlsshare.optimize(designs.function("s:1 t:1 a:12 b:12", body), trust_assertions=True)
    assert designs.multipliers(result.design) == 1
    assert designs.ops(designs.from_ir(designs.text_of(result.design, ".ir")))["and"] >= 1
