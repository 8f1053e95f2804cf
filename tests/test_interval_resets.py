"""How a stepped design is reset: at once where that is exact, and otherwise with `step_rst`."""

import json
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import designs, random_resets, steps, tools
from xlsshare.simulation.pyrtl_simulator import Simulator

SUM = "acc + a * b + c * d"
PLAIN = f"always @(posedge clk) if (rst) acc <= 0; else acc <= {SUM};"
PIPELINE = """reg [11:0] p; always @(posedge clk) p <= a * b + c * d;
  always @(posedge clk) if (rst) acc <= 0; else acc <= acc + p;"""
# For each design: its inputs that look like resets, its body, and the contract that it must get.
DESIGNS = {
    "a product goes on loading": ("rst", PIPELINE, "step_rst"),
    "a valid bit hides the product": (
        "rst, clear",
        """reg [11:0] p, q; reg v, w;
        always @(posedge clk) begin if (clear) p <= a * b; q <= p * c; end
        always @(posedge clk) if (rst) {v, w, acc} <= 0;
          else begin v <= clear; w <= v; if (w) acc <= acc + q; end""",
        "direct",
    ),
    "the reset sets the valid bit": (
        "rst",
        """reg [11:0] p; reg v; always @(posedge clk) p <= a * b + c * d;
        always @(posedge clk) if (rst) begin v <= 1; acc <= 0; end
          else begin v <= a[0]; if (v) acc <= acc + p; end""",
        "step_rst",
    ),
    "a cheap register goes on loading": (
        "rst",
        """reg [5:0] p; always @(posedge clk) p <= a ^ b;
        always @(posedge clk) if (rst) acc <= 0; else acc <= acc + p * b + c * d;""",
        "direct",
    ),
    "a seed": ("rst", PLAIN.replace("<= 0", "<= a + 1'b1"), "direct"),
    "a costly seed": ("rst", PLAIN.replace("<= 0", "<= a * d"), "step_rst"),
    "a soft clear comes first": (
        "acc_rst, rst",
        PLAIN.replace("(rst)", "(rst | acc_rst)"),
        "direct",
    ),
    "two resets": ("reset, rst", PLAIN.replace("(rst)", "(rst | reset)"), "step_rst"),
    "an asynchronous clear": (
        "rst, clear",
        f"""reg seen;
        always @(posedge clk or posedge clear) if (clear) seen <= 0; else seen <= !rst;
        always @(posedge clk) if (rst) acc <= 0; else if (seen) acc <= {SUM};""",
        "step_rst",
    ),
    "a synchronizer": (
        "rst",
        f"""reg [1:0] sync; wire late = sync[1];
        always @(posedge clk or posedge rst) if (rst) sync <= 3; else sync <= sync << 1;
        always @(posedge clk or posedge late) if (late) acc <= 0; else acc <= {SUM};""",
        "step_rst",
    ),
    "a registered reset": (
        "rst",
        "reg late = 1; always @(posedge clk) late <= rst;" + PLAIN.replace("(rst)", "(late)"),
        "step_rst",
    ),
    "a pulse after the clock edge": (
        "rst, clear",
        f"""reg armed = 0; wire now = rst | armed & clear;
        always @(posedge clk) armed <= a[0];
        always @(posedge clk or posedge now) if (now) acc <= 0; else acc <= {SUM};""",
        "step_rst",
    ),
    "a memory is written during the reset": (
        "rst",
        """reg [11:0] t [0:1]; initial begin t[0] = 1; t[1] = 2; end
        always @(posedge clk) t[a[0]] <= a * b + c * d;
        always @(posedge clk) if (rst) acc <= 0; else acc <= acc + t[b[0]];""",
        "step_rst",
    ),
    "no reset": ("first", "initial acc = 3;" + PLAIN.replace("(rst)", "(first)"), "added"),
    "a register is called rst": (
        "first",
        "reg rst = 1; always @(posedge clk) rst <= first;" + PLAIN,
        "step_rst",
    ),
}


def mac(inputs, body):
    ports = f"input clk, {inputs}, input [5:0] a, b, c, d, output reg [11:0] acc"
    return f"module mac({ports});\n{body}\nendmodule\n"


def stepped(design, interval=2, **settings):
    result = xlsshare.optimize(design, interval=interval, effort="low", jobs=1, **settings)
    assert result.verdict == "proved"
    return result


def port_names(design):
    return [each.name for each in design.main.elements if each.kind == "port"]


@pytest.mark.parametrize("name", DESIGNS)
def test_each_step_is_the_originals_through_every_reset(name):
    inputs, body, contract = DESIGNS[name]
    source = mac(inputs, body)
    design = designs.from_verilog(source)
    result = stepped(design)
    added = ["rst"] * (contract == "added") + ["step_valid", "step_ready"]
    assert port_names(result.design) == port_names(design) + added + ["step_rst"] * (
        contract == "step_rst"
    )
    assert result.reset.contract == contract
    steps.assert_steps_like(source, design, designs.text_of(result.design, ".v"), result)
    xlsshare.assert_behaves_alike(design, result.design, cycles=20, sequential=True)


@pytest.mark.parametrize("seed", range(6))
def test_random_designs(seed):
    random_resets.check(seed)


def test_a_pulse_with_no_clock_edge_leaves_nothing_of_a_step():
    source = mac(
        "rst",
        """reg [11:0] p = 1, q = 2;
        always @(posedge clk) if (rst) {p, q} <= 0; else begin p <= a * b; q <= c * d; end
        always @(posedge clk or posedge rst) if (rst) acc <= 0; else acc <= p + q;""",
    )
    netlist = designs.text_of(stepped(designs.from_verilog(source)).design, ".v")
    bench = """module bench; reg clk = 0, rst = 0;
      mac dut(.clk(clk), .rst(rst), .a(6'd3), .b(6'd5), .c(6'd7), .d(6'd9), .step_valid(1'b1));
      initial begin #1 clk = 1; #1 rst = 1; #1 rst = 0; #1 $display(dut.p,, dut.q,, dut.phase); end
    endmodule"""
    assert tools.run_icarus(bench, netlist).split() == ["1", "2", "0"]


def test_sequential_stays_on_beside_a_register_with_no_reset():
    source = mac(
        "rst",
        """reg [1:0] s; reg [11:0] p, x, y;
        always @(posedge clk) begin
          s <= rst ? 1 : {s[0], s[1]};
          p <= a * d;
          if (s[0]) x <= a * b;
          if (s[1]) y <= c * d;
          if (rst) acc <= 0; else acc <= p ^ (s[1] ? x : y);
        end""",
    )
    design = designs.from_verilog(source)
    result = stepped(design, sequential=True)
    assert result.invariants and designs.multipliers(result.design) == 1
    steps.assert_steps_like(source, design, designs.text_of(result.design, ".v"), result)


def test_an_assumption_reads_a_register_as_its_asynchronous_reset_leaves_it():
    inputs, body, _ = DESIGNS["an asynchronous clear"]
    design = designs.from_verilog(mac(inputs, body))
    result = stepped(design, assume="!(clear && seen)")
    row = dict.fromkeys(("rst", "clear", "a", "b", "c", "d", "step_rst"), 0) | {"step_valid": 1}
    rows = [row | {"step_rst": 1}, row, row, row | {"clear": 1}, row | {"clear": 1}]
    netlist = designs.text_of(result.design, ".v").replace("$error", "$fatal(1); //")
    assert "$fatal" in netlist
    tools.icarus(netlist, result.design.main, rows, ["clk"])


def test_the_reports_name_the_reset_and_its_contract(command):
    for name, words in (
        ("a synchronizer", ["step_rst=1 was added", "the asynchronous reset of", "whole steps"]),
        ("a soft clear comes first", ["rst=1, found by its name", "acts at once"]),
        ("two resets", ["it may be reset or rst", "unclear which input is the reset"]),
        ("no reset", ["none was found", "rst=1 was added"]),
    ):
        inputs, body, contract = DESIGNS[name]
        Path("m.v").write_text(mac(inputs, body))
        flags = "--interval", 2, "--effort", "low", "--report", "r.json", "--report", "r.html"
        for text in command("opt", "m.v", *flags).out, Path("r.html").read_text():
            assert [each for each in words if each not in text] == []
        assert json.loads(Path("r.json").read_text())["reset"]["contract"] == contract


def test_naming_one_of_two_resets_lets_it_act_at_once():
    source = mac(*DESIGNS["two resets"][:2])
    design = designs.from_verilog(source)
    result = stepped(design, reset="reset")
    assert (result.reset.name, result.reset.contract) == ("reset", "direct")
    netlist = designs.text_of(result.design, ".v")
    steps.assert_steps_like(source, design, netlist, result, ("reset", 1))
    xlsshare.assert_behaves_alike(design, result.design, cycles=20)


@pytest.mark.parametrize(
    ("reset", "cause"),
    [
        ("clk", "its clock clk is also data"),
        ("a", "no one-bit input named 'a'"),
        ("rst=2", "0 or 1"),
    ],
)
def test_a_reset_that_cannot_be_one_is_refused(reset, cause):
    with pytest.raises(xlsshare.InputError, match=cause):
        stepped(designs.from_verilog(mac("rst", PLAIN)), reset=reset)


# The simulator, and the other formats


@pytest.fixture(scope="module")
def pipeline():
    """A design whose `rst` is active low, and its result, which has `step_rst`."""
    body = PIPELINE.replace("if (rst) acc <= 0", "if (!rst) acc <= 7")
    design = designs.from_verilog(mac("rst", body))
    return design, stepped(design, interval=3).design


@pytest.mark.parametrize("suffix", [".v", ".py", ".ir"])
def test_the_simulator_holds_the_designs_own_reset_for_a_step(pipeline, suffix, tmp_path):
    xlsshare.save(pipeline[1], path := tmp_path / f"mac{suffix}")
    row = {"a": 2, "b": 3, "c": 0, "d": 0}
    simulator = Simulator(xlsshare.load(path), sequential=True)
    rows = [row, row, row | {"step_rst": 1}, row, row | {"rst": 0}, row, row]
    assert [simulator.step(each)["acc"] for each in rows] == [7, 7, 13, 13, 19, 7, 13]
    xlsshare.assert_behaves_alike(pipeline[0], path, rows)


def test_random_rows_try_the_reset_of_a_stepped_design(pipeline):
    other = designs.from_verilog(mac("rst", PIPELINE.replace("(rst)", "(!rst)")))
    with pytest.raises(AssertionError, match="acc is"):
        xlsshare.assert_behaves_alike(other, pipeline[1])


def test_the_simulator_sees_a_pulse_after_the_clock_edge():
    source = mac(*DESIGNS["a pulse after the clock edge"][:2])
    design = designs.from_verilog(source)
    rows = tools.random_rows(design.main, 40, clocks=["clk"])
    rows = [row | {"rst": int(k == 0)} for k, row in enumerate(rows)]
    wanted = tools.numbers(tools.icarus(source, design.main, rows, ["clk"]))
    assert designs.simulated(design, rows) == wanted


@pytest.mark.parametrize("clock", ["clk", "sys_clk"])
def test_a_clock_and_a_reset_that_nothing_reads_yet_are_used(clock):
    source = mac("rst_n", "always @* acc = a * b + c * d;").replace("clk", clock)
    design = designs.from_verilog(source)
    result = stepped(design)
    assert port_names(result.design) == [*port_names(design), "step_valid", "step_ready"]
    assert (result.reset.clock, result.reset.name, result.reset.level) == (clock, "rst_n", 0)
    xlsshare.assert_behaves_alike(design, result.design, cycles=20)


def test_a_pyrtl_block_with_a_reset_of_its_own():
    with pyrtl.set_working_block(block := pyrtl.Block()):
        a, b, reset = pyrtl.Input(6, "a"), pyrtl.Input(6, "b"), pyrtl.Input(1, "reset")
        p, total = pyrtl.Register(13, "p", reset_value=9), pyrtl.Register(13, "total")
        p.next <<= a * b + a * a
        total.next <<= pyrtl.select(reset, 0, total + p)
        y = pyrtl.Output(13, "y")
        y <<= total
    result = stepped(xlsshare.load(block))
    assert (result.reset.name, result.reset.contract) == ("reset", "step_rst")
    xlsshare.assert_behaves_alike(block, xlsshare.to_pyrtl(result.design))


BLOCK = """package p
top block mac(clk: clock, rst_n: bits[1], a: bits[8], b: bits[8], y: bits[8]) {{
  #![reset(port="rst_n", asynchronous={asynchronous}, active_low=true)]
  reg p(bits[8]{value})
  reg acc(bits[8], reset_value=5)
  rst_n: bits[1] = input_port(name=rst_n)
  a: bits[8] = input_port(name=a)
  b: bits[8] = input_port(name=b)
  ab: bits[8] = umul(a, b)
  aab: bits[8] = umul(a, ab)
  p_q: bits[8] = register_read(register=p)
  acc_q: bits[8] = register_read(register=acc)
  sum: bits[8] = add(p_q, acc_q)
  p_d: () = register_write(aab, register=p{reset})
  acc_d: () = register_write(sum, register=acc, reset=rst_n)
  y: () = output_port(acc_q, name=y)
}}"""


@pytest.mark.parametrize("asynchronous", ["true", "false"])
@pytest.mark.parametrize(
    ("value", "reset", "contract"),
    [("", "", "step_rst"), (", reset_value=1", ", reset=rst_n", "direct")],
)
def test_an_xls_block(asynchronous, value, reset, contract):
    design = designs.from_ir(BLOCK.format(asynchronous=asynchronous, value=value, reset=reset))
    result = stepped(design)
    assert (result.reset.basis, result.reset.contract) == ("declared", contract)
    text = designs.text_of(result.design, ".ir")
    tools.xls_library().Package.parse_ir(text).verify()
    source, netlist = (designs.text_of(each, ".v") for each in (design, designs.from_ir(text)))
    steps.assert_steps_like(source, design, netlist, result, ("rst_n", 0))


# What cannot wait for a step

BOXED = """{} module box(input [1:0] control, input flip, input [11:0] d, output [11:0] q);
  {}
endmodule
module m(input [1:0] control, input [5:0] a, b, c, d, output [11:0] y);
  wire [11:0] q;
  wire [11:0] p = a * b + c * d;
  {} box u(.control(control), .flip(p[3]), .d(p), .q(q));
  assign y = q * a;
endmodule"""
LOGIC = "assign q = flip ? ~d : d + control;"
REGISTER = "reg [11:0] r; always @(posedge control[0]) r <= d; assign q = r;"


@pytest.mark.parametrize(
    ("on_module", "body", "on_instance"),
    [
        ("(* blackbox *)", "", ""),
        ("", "", ""),
        ("(* keep_hierarchy *)", REGISTER, ""),
        ("", LOGIC, "(* dont_touch *)"),
        ("(* blackbox, combinational = 0 *)", "", ""),
    ],
)
def test_a_box_that_may_hold_state_is_refused(on_module, body, on_instance):
    design = designs.from_verilog(BOXED.format(on_module, body, on_instance), top="m")
    with pytest.raises(xlsshare.InputError, match=r"'u' of box may hold state.*combinational"):
        stepped(design)


@pytest.mark.parametrize(
    "marks", [("(* keep_hierarchy, combinational *)", ""), ("", "(* dont_touch, combinational *)")]
)
def test_a_box_that_is_declared_combinational_is_stepped(marks):
    source = BOXED.format(marks[0], LOGIC, marks[1])
    design = designs.from_verilog(source, top="m")
    result = stepped(design, interval=3)
    assert result.folds
    steps.assert_steps_like(source, design, designs.text_of(result.design, ".v"), result)


def test_a_box_with_a_clock_edge_cannot_be_declared_combinational():
    with pytest.raises(xlsshare.InputError, match="waits for a clock edge"):
        designs.from_verilog(BOXED.format("(* dont_touch, combinational *)", REGISTER, ""), top="m")


PROC = """package p
{package}
top proc meter{interface}(last: bits[8], init={{0}}) {{
  {local}
  t: token = literal(value=token)
  r: (token, bits[8]) = receive(t, channel=x)
  v: bits[8] = tuple_index(r, index=1)
  odd: bits[1] = bit_slice(v, start=0, width=1)
  even: bits[1] = not(odd)
  p: bits[8] = umul(v, last)
  q: bits[8] = umul(v, v)
  sent: token = send(t, p, predicate=odd, channel=y)
  n: () = next_value(param=last, value=q, predicate=even)
}}"""
STREAM = "kind=streaming, flow_control=ready_valid"


def proc(x, y, *, is_scoped=False):
    if is_scoped:
        local = f"chan_interface x(direction=receive, {x})\n chan_interface y(direction=send, {y})"
        interface = "<x: bits[8] in, y: bits[8] out>"
        return designs.from_ir(PROC.format(package="", interface=interface, local=local))
    package = (
        f"chan x(bits[8], id=0, ops=receive_only, {x})\nchan y(bits[8], id=1, ops=send_only, {y})"
    )
    return designs.from_ir(PROC.format(package=package, interface="", local=""))


@pytest.mark.parametrize("is_scoped", [False, True])
@pytest.mark.parametrize("kind", ["kind=single_value", "kind=streaming, flow_control=none"])
def test_a_channel_that_cannot_stall_is_refused(kind, is_scoped):
    for name, kinds in ("x", (kind, STREAM)), ("y", (STREAM, kind)):
        with pytest.raises(xlsshare.InputError, match=f"the channel '{name}'"):
            stepped(proc(*kinds, is_scoped=is_scoped))


def test_a_single_value_channel_shows_its_data_whatever_its_predicate():
    for kind, multipliers in (STREAM, 1), ("kind=single_value", 2):
        result = xlsshare.optimize(proc(STREAM, kind), jobs=1)
        assert designs.multipliers(result.design) == multipliers
