"""`--assume` and `--trust-assertions`."""

from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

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
