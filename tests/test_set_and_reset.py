"""Flip-flops with several asynchronous inputs, and registers that a reset covers in part."""

import random

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.errors import InputError
from xlsshare.ir.boundary import SetResetRegister
from xlsshare.tools.yosys import run_yosys

HEADER = "module m(input clk, r, s, t, input [3:0] a, output [3:0] y); reg [3:0] q; assign y = q;"
BOTH = "always @(posedge clk or posedge r or posedge s)"
ONE = "always @(posedge clk or posedge r)"
SEVERAL = {
    "reset first": f"{BOTH} if (r) q <= 0; else if (s) q <= 15; else q <= a;",
    "set first, both low": """always @(negedge r or negedge clk or negedge s)
      if (!s) q <= 15; else if (!r) q <= 0; else if (t) q <= q + a;""",
    "the last assignment wins": f"{BOTH} begin q <= a; if (r) q <= 3; if (s) q <= 5; end",
    "one test of both": f"{BOTH} if (r || s) q <= {{4{{s}}}}; else q <= a;",
    "three": """always @(posedge clk or posedge r or posedge s or negedge t)
      q <= r ? 4'd1 : s ? 4'd6 : !t ? 4'd1 : a;""",
    "bit by bit": """wire [3:0] set = a & {4{s}}; for (genvar k = 0; k < 4; k++)
      always @(posedge clk or posedge r or posedge set[k])
      if (r) q[k] <= 0; else if (set[k]) q[k] <= 1; else q[k] <= t;""",
    "each in part": f"{BOTH} if (r) q[1:0] <= 0; else if (s) q[2:1] <= 3; else q <= a;",
}
IN_PART = {
    "a slice": f"{ONE} if (r) q[2:1] <= 2; else q <= a;",
    "a concatenation": f"{ONE} if (r) q <= {{q[3:2], 2'b01}}; else q <= q + a;",
    "masks": f"{ONE} if (r) q <= q & 4'b1010 | 4'b0001; else q <= a;",
    "by a tied wire": f"""wire on = 0; {ONE}
      if (r) begin q[0] <= 1; if (on) q[3:1] <= 0; end else q <= a;""",
    "a set that is tied off": """wire off = 0; always @(posedge clk or posedge r or posedge off)
      if (off) q <= 15; else if (r) q[1:0] <= 0; else q <= a;""",
    "a field": f"""struct packed {{ logic [1:0] u, v; }} p; always @* q = p;
      {ONE} if (r) p.u <= 1; else p <= a;""",
}


def source_of(body):
    return f"{HEADER}\n{body}\nendmodule\n"


def trace(text):
    """Change one input at a time, so that the resets overlap and end in every order."""
    chance, steps = random.Random(1), []
    for _ in range(400):
        name = chance.choice(["clk", "clk", "r", "s", "t", "a"])
        value = chance.randrange(16) if name == "a" else f"!{name}"
        steps.append(f'{name} = {value}; #1 $display("%b", y);')
    bench = f"""module bench; reg clk = 0, r = 0, s = 0, t = 0; reg [3:0] a = 0; wire [3:0] y;
      m dut(clk, r, s, t, a, y); initial begin #1 {" ".join(steps)} end endmodule"""
    return [{"y": line} for line in tools.run_icarus(bench, text).split()][40:]


@pytest.mark.parametrize("name", SEVERAL | IN_PART)
def test_the_netlist_follows_every_event_as_the_source_does(name, tmp_path):
    source = source_of((SEVERAL | IN_PART)[name])
    design = designs.from_verilog(source)
    assert any(design.main.each(SetResetRegister)) == (name in SEVERAL)
    xlsshare.save(design, tmp_path / "out.v")
    tools.assert_refines(trace(source), trace((tmp_path / "out.v").read_text()))
    assert xlsshare.verify(design, xlsshare.load(tmp_path / "out.v"))


def test_yosys_finds_its_cell(tmp_path):
    tools.need("pyosys")
    design = designs.from_verilog(source_of(SEVERAL["reset first"]))
    xlsshare.save(design, tmp_path / "out.v")
    assert "1 objects" in run_yosys(
        [f"read_verilog {tmp_path}/out.v", "prep", "select -count t:$dffsr"]
    )


SHARING = f"{BOTH} if (r) q <= 0; else if (s) q <= 15; else q <= t ? a * q : (a ^ 5) * (q + 1);"


@pytest.mark.parametrize("sequential", [False, True])
def test_the_logic_before_it_is_shared(sequential):
    source = source_of(SHARING)
    result = designs.forced(designs.from_verilog(source), sequential=sequential)
    netlist = designs.text_of(result.design, ".v")
    assert "shared_" in netlist
    tools.assert_refines(trace(source), trace(netlist))


def test_priority_and_values_count():
    bodies = [
        SEVERAL["reset first"],
        f"{BOTH} if (s) q <= 15; else if (r) q <= 0; else q <= a;",
        f"{BOTH} if (s) q <= 0; else if (r) q <= 15; else q <= a;",
    ]
    read = [designs.from_verilog(source_of(body)) for body in bodies]
    assert len(set(map(xlsshare.fingerprint, read))) == 3
    assert not xlsshare.verify(read[0], read[2])
    with pytest.raises(InputError, match="is not the same in both"):
        xlsshare.verify(read[0], read[1])


def test_iff_would_put_off_the_set_that_follows_a_reset():
    with pytest.raises(InputError, match="`iff` cannot be carried"):
        designs.from_verilog(source_of(SEVERAL["reset first"].replace("clk", "clk iff t")))


def test_what_cannot_hold_one_refuses_it():
    design = designs.from_verilog(source_of(SHARING))
    for suffix in (".py", ".ir"):
        with pytest.raises(InputError, match="no form for the set-reset register 'q'"):
            designs.text_of(design, suffix)
    with pytest.raises(InputError, match="set-reset register 'q'"):
        xlsshare.optimize(design, interval=2, jobs=1)
