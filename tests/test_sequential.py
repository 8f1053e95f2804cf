"""`--sequential`: invariants, visibility through registers, and shared registers."""

import json
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import designs, large, random_sequential, tools
from tests.test_traps import generated
from xlsshare.ir.boundary import Register

PORTS = "input clk, rst, go, en, input [2:0] op, input [11:0] a, b, c, output reg [23:0] y"
RING = "reg [3:0] s; always @(posedge clk) s <= rst ? {} : {{s[2:0], s[3]}};"
STEPS = """reg [23:0] t1, t2;
    always @(posedge clk) if (s[0]) t1 <= a * b;
    always @(posedge clk) if (s[1]) t2 <= t1[23:12] * c;
    always @(posedge clk) if (s[2]) y <= t2[23:12] * t2[11:0];"""
LATE = """reg op1; reg [23:0] p, q;
    always @(posedge clk) if (en) begin op1 <= op[0]; p <= a * b; y <= op1 ? p : q; end
    always @(posedge clk) {} q <= b * c;"""
ASYNCHRONOUS = """reg [3:0] s;
    always @(posedge clk or posedge rst) if (rst) s <= {}; else s <= {{s[2:0], s[3]}};"""
TOKENS = """reg busy; reg [2:1] v; wire [2:0] s = {{v, go && !busy}};
    always @(posedge clk) if (rst) {{busy, v}} <= 0; else {{busy, v}} <= {{{}, s[1:0]}};"""
DECODES = """reg p, q; always @(posedge clk) {} {{p, q}} <= {{op == 1, op == 2}};
    always @* y = {{24{{p}}}} & a * b | {{24{{q}}}} & b * c;"""
STROBES = """reg [3:0] n; reg [2:0] s;
    always @(posedge clk) if (rst) {{n, s}} <= 0; else begin
      n <= n + 1; s <= {{n == {}, s[0], n == 3}}; end"""


def module(*parts):
    return f"module m({PORTS});\n{' '.join(parts)}\nendmodule\n"


def optimized(source, **settings):
    result = xlsshare.optimize(designs.from_verilog(source), sequential=True, jobs=1, **settings)
    assert (result.verdict, result.notes) == ("proved", ())
    return result


def names(design):
    return {register.name for register in design.main.each(Register)}


@pytest.mark.parametrize(
    ("parts", "multipliers", "shared"),
    [
        pytest.param([RING.format(1), STEPS], 1, 2, id="ring"),
        pytest.param([ASYNCHRONOUS.format(1), STEPS], 1, 2, id="asynchronous reset"),
        pytest.param([TOKENS.format("s[0] | s[1]"), STEPS], 1, 2, id="token"),
        pytest.param([STROBES.format(9), STEPS], 1, 2, id="strobes"),
        pytest.param([DECODES.format("")], 1, 0, id="decodes"),
        pytest.param([LATE.format("if (en)")], 1, 2, id="late select with a stall"),
        pytest.param([LATE.format("")], 1, 2, id="one register does not stall"),
        # Traps
        pytest.param([RING.format(7), STEPS], 3, 0, id="three tokens from reset"),
        pytest.param([TOKENS.format("s[0]"), STEPS], 2, 2, id="a second token gets in"),
        pytest.param([STROBES.format(3), STEPS], 2, 2, id="two strobes meet"),
        pytest.param([DECODES.format("if (en)")], 2, 0, id="flags may hold what they woke up with"),
    ],
)
def test_what_shares(parts, multipliers, shared):
    source = module(*parts)
    result = optimized(source)
    assert (designs.multipliers(result.design), len(result.registers)) == (multipliers, shared)
    random_sequential.assert_same_from_reset(source, result.design)
    written = designs.from_verilog(designs.text_of(result.design, ".v"))
    assert xlsshare.verify(designs.from_verilog(source), written, sequential=True)
    xlsshare.assert_behaves_alike(designs.from_verilog(source), written, sequential=True)


def test_an_invariant_that_fails_once_in_a_million_cycles():
    tokens = """reg [19:0] n; reg [2:0] s; always @(posedge clk) if (rst) {n, s} <= 0;
        else begin n <= n + 1; s <= {s[1:0], go && (s == 0 || &n)}; end"""
    assert designs.multipliers(optimized(module(tokens, STEPS)).design) == 3


@pytest.mark.parametrize("controller", [RING, ASYNCHRONOUS], ids=["synchronous", "asynchronous"])
def test_a_register_that_a_reset_in_mid_flight_makes_live(controller):
    """The reset leads to the state that reads t1, so t1 must never hold anything else."""
    source = module(controller.format(2), STEPS)
    result = optimized(source)
    assert {"t1", "t2"} <= names(result.design)
    random_sequential.assert_same_from_reset(source, result.design, 600)


def test_a_register_that_is_read_before_it_is_written():
    source = module(RING.format(1), STEPS.replace("a * b", "a * t2[11:0]"))
    source = source.replace("t1, t2;", "t1 = 1, t2 = 24'habcdef;").replace("] s;", "] s = 1;")
    result = optimized(source)
    assert {"t1", "t2"} <= names(result.design)
    random_sequential.assert_same_from_reset(source, result.design)


def test_initial_values_that_break_what_the_reset_gives():
    ring = RING.format(1).replace("s;", "s = 7;", 1)
    assert designs.multipliers(optimized(module(ring, STEPS)).design) == 3


def test_marked_and_kept_registers_stay():
    source = module(RING.format(1), STEPS)
    assert "t2" not in names(optimized(source).design)
    assert "t2" in names(optimized(source, keep="t2").design)
    assert "t2" in names(
        optimized(source.replace("reg [23:0] t1", "(* keep *) reg [23:0] t1")).design
    )


def test_a_register_that_another_clock_reads_stays():
    source = module(RING.format(1), STEPS.replace("clk) if (s[2])", "go) if (s[2])"))
    result = xlsshare.optimize(designs.from_verilog(source), sequential=True, jobs=1)
    assert (result.verdict, result.registers) == ("proved", {})


def test_without_the_flag_state_is_untouched_and_there_is_a_hint(command):
    Path("m.v").write_text(module(RING.format(1), STEPS))
    assert "hint     --sequential" in command("opt", "m.v", "-o", "out.v").out
    command("verify", "m.v", "out.v")
    assert "hint" not in command("opt", tools.NETLISTS / "biquad_fsm.v").out


def test_the_command_line(command):
    Path("m.v").write_text(module(RING.format(1), STEPS))
    reports = "--report", "r.json", "--report", "r.html"
    out = command("opt", "m.v", "--sequential", "-o", "out.v", "-o", "out.py", *reports).out
    assert "the same from the first reset (rst=1) on" in out and "t1 (register) <- t1, t2" in out
    report = json.loads(Path("r.json").read_text())
    assert report["registers"] == {"t1": "t1", "t2": "t1"}
    assert report["after"]["areas"]["register"] < report["before"]["areas"]["register"]
    out = command("explain", "m.v", "--sequential").out
    assert "shared: it lives in t1" in out and "invariant: at most one of s[" in out
    assert "try --sequential" in command("verify", "m.v", "out.v", status=2).err
    assert "proved" in command("verify", "m.v", "out.v", "--sequential").out
    runs = [command("simulate", name, "--sequential").out for name in ("m.v", "out.v")]
    assert runs[0] == runs[1]
    for reset in ("nothing", "rst=2", "rst=0"):
        command("opt", "m.v", "--sequential", "--reset", reset, status=2)
    command("opt", "m.v", "--reset", "rst", status=2)


def test_an_input_that_only_acts_like_a_reset_must_be_named():
    source = module(RING.format(1), STEPS).replace("rst ?", "!en ?")
    assert optimized(source).start == "power-up"
    assert optimized(source, reset="en").start == "the first reset (en=0)"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("* c", "* b", "different"), ("* c", "* (a == 77 && b == 1234 ? 0 : c)", "undecided")],
)
def test_verify_does_not_prove_a_wrong_result(old, new, verdict):
    source = module(RING.format(1), STEPS)
    wrong = optimized(source.replace(old, new)).design
    assert xlsshare.verify(designs.from_verilog(source), wrong, sequential=True).verdict == verdict


def test_pyrtl():
    block = pyrtl.Block()
    with pyrtl.set_working_block(block):
        a, b = pyrtl.Input(12, "a"), pyrtl.Input(12, "b")
        s = pyrtl.Register(3, "s", reset_value=1)
        s.next <<= pyrtl.concat(s[:2], s[2])
        value = a
        for k in range(3):
            held = pyrtl.Register(12, f"t{k}")
            held.next <<= pyrtl.select(s[k], (value * b)[6:18], held)
            value = held
        y = pyrtl.Output(12, "y")
        y <<= value
    result = xlsshare.optimize(xlsshare.load(block), sequential=True)
    assert (designs.multipliers(result.design), result.start) == (1, "power-up")
    assert result.registers == {"t0": "t0", "t1": "t0"}
    xlsshare.assert_behaves_alike(block, xlsshare.to_pyrtl(result.design))
    assert "s <= " in designs.text_of(result.design, ".v")


PROC = """package p
chan x(bits[12], id=0, kind=streaming, ops=receive_only, flow_control=ready_valid)
chan y(bits[12], id=1, kind=streaming, ops=send_only, flow_control=ready_valid)
top proc turns(p: bits[1], q: bits[1], u: bits[12], v: bits[12], init={1, 0, 3, 5}) {
  start: token = literal(value=token)
  got: (token, bits[12]) = receive(start, channel=x)
  after: token = tuple_index(got, index=0)
  data: bits[12] = tuple_index(got, index=1)
  uv: bits[12] = umul(v, data)
  vu: bits[12] = umul(u, u)
  both: bits[12] = xor(u, v)
  sent: token = send(after, both, channel=y)
  next_p: () = next_value(param=p, value=q)
  next_q: () = next_value(param=q, value=p)
  next_u: () = next_value(param=u, value=uv, predicate=p)
  next_v: () = next_value(param=v, value=vu, predicate=q)
}
"""


def test_a_proc():
    result = xlsshare.optimize(designs.from_ir(PROC), sequential=True)
    assert (designs.multipliers(result.design), result.verdict) == (1, "proved")
    made = designs.from_verilog(generated(designs.text_of(result.design, ".ir"), "turns"))
    tools.assert_drops_in(generated(PROC, "turns"), made, ["clk"], {"rst": 1})


BLOCK = """package p
top block late(clk: clock, s: bits[1], en: bits[1], a: bits[12], b: bits[12], y: bits[12]) {
  reg s1(bits[1])
  reg p(bits[12])
  reg q(bits[12])
  s: bits[1] = input_port(name=s)
  en: bits[1] = input_port(name=en)
  a: bits[12] = input_port(name=a)
  b: bits[12] = input_port(name=b)
  ab: bits[12] = umul(a, b)
  aa: bits[12] = umul(a, a)
  ws: () = register_write(s, register=s1, load_enable=en)
  wp: () = register_write(ab, register=p, load_enable=en)
  wq: () = register_write(aa, register=q, load_enable=en)
  rs: bits[1] = register_read(register=s1)
  rp: bits[12] = register_read(register=p)
  rq: bits[12] = register_read(register=q)
  picked: bits[12] = sel(rs, cases=[rp, rq])
  y: () = output_port(picked, name=y)
}
"""


def test_a_block():
    design = designs.from_ir(BLOCK)
    result = xlsshare.optimize(design, sequential=True)
    written = designs.from_ir(text := designs.text_of(result.design, ".ir"))
    tools.xls_library().Package.parse_ir(text).verify()
    assert (designs.multipliers(written), names(written)) == (1, {"s1", "p"})
    xlsshare.assert_behaves_alike(design, written, sequential=True)


def test_a_controller_with_more_states_than_pairs_are_tried_for():
    result = xlsshare.optimize(
        designs.from_verilog(large.one_hot(140).verilog), sequential=True, keep="t*", jobs=1
    )
    assert (designs.multipliers(result.design), result.verdict) == (1, "proved")


def test_a_vivado_controller_starts_by_delays_of_zero():
    ring = RING.format(1) + "initial begin #0 s = 1; end"
    assert optimized(module(ring, STEPS)).start == "power-up"


def test_an_x_spreads_through_registers_that_have_initial_values():
    source = module(
        """reg [1:0] op0, op1 = 0; reg [7:0] p = 1, q = 1; initial y = 0;
        always @(posedge clk) begin op0 <= op; op1 <= op0; p <= a * b; q <= b * c;
          case (op1) 0: y <= p; 1: y <= q; 2: y <= q; endcase end"""
    )
    design = designs.forced(designs.from_verilog(source), sequential=True).design
    tools.assert_drops_in(source, design, ["clk"])


@pytest.mark.parametrize("seed", range(24))
def test_random_designs(seed):
    random_sequential.check(seed)
