"""Sharing across clock cycles: each step does what a cycle did, on fewer units."""

import json
import re
from itertools import pairwise
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import designs, random_intervals, steps, tools
from xlsshare import EquivalenceMapping, Op
from xlsshare.cost.model import load_model

CYCLES = tools.NETLISTS / "cycles"
DOT = """module dot(input [9:0] a, b, c, d, e, f, output [21:0] y);
  assign y = a * b + c * d + e * f + a * f;
endmodule"""
FILTER = """module filter(input clk, {reset}, input [9:0] x, j, k, output reg [19:0] y);
  reg [9:0] z;
  always @({events}) if ({active}) begin z <= 3; y <= 0; end
    else begin z <= x; y <= x * j + z * k + y[19:10] * z; end
endmodule"""
SYNCHRONOUS = FILTER.format(reset="rst", events="posedge clk", active="rst")


def stepped(source, signal=("rst", 1), **settings):
    """Optimize some Verilog, and hold the netlist against it under Icarus."""
    original = designs.from_verilog(source)
    result = xlsshare.optimize(original, jobs=1, **settings)
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note]
    assert result.reset.contract in ("direct", "added") and steps.step_ender(result) == signal
    steps.assert_steps_like(source, original, designs.text_of(result.design, ".v"), result, signal)
    return result


def refusal(source, **settings):
    with pytest.raises(xlsshare.InputError) as caught:
        xlsshare.optimize(designs.from_verilog(source), **{"interval": 2} | settings)
    return caught.value.cause


@pytest.mark.parametrize(
    ("name", "interval", "multipliers"),
    [("fir16", 4, 4), ("matvec4", 4, 4), ("butterfly", 4, 1), ("horner6", 6, 1), ("iir3", 3, 5)],
)
def test_kernels_reach_the_least_number_of_multipliers(name, interval, multipliers):
    result = stepped((CYCLES / f"{name}.v").read_text(), interval=interval)
    assert designs.multipliers(result.design) == multipliers
    assert result.after.area < 0.5 * result.before.area


def test_the_ports_are_the_originals_and_then_the_handshake():
    ports = stepped(DOT, interval=4).design.main.elements
    names = [port.name for port in ports if port.kind == "port"]
    assert names == [*"abcdefy", "clk", "rst", "step_valid", "step_ready"]


@pytest.mark.parametrize("sign", ["", "signed"])
@pytest.mark.parametrize(("width", "interval"), [(32, 4), (16, 4), (24, 3)])
def test_one_product_is_cut_into_digits(sign, width, interval):
    ports = f"input {sign} [15:0] a, b, output [{width - 1}:0] y"
    result = stepped(f"module m({ports}); assign y = a * b; endmodule", interval=interval)
    assert designs.multipliers(result.design) == 1
    assert result.after.area < 0.8 * result.before.area


def test_a_last_digit_of_one_bit_proves():
    stepped("module m(input [15:0] a, b, output [15:0] y); assign y = a * b; endmodule", interval=6)


@pytest.mark.parametrize(("sign", "bound"), [("", None), ("signed", 0.6)])
def test_one_division_is_cut_into_rows(sign, bound):
    source = f"""module m(input {sign} [11:0] a, b, output [11:0] q, r);
      assign q = a / b, r = a % b; endmodule"""
    result = stepped(source, interval=4, effort="low", max_delay=bound)
    assert not {"udivmod", "sdivmod"} & designs.ops(result.design).keys()
    assert result.meets_bound


def test_rounds_roll_up():
    source = """module m(input [63:0] s, input [127:0] k, output reg [63:0] y);
      integer i; reg [31:0] t;
      always @* begin
        y = s;
        for (i = 0; i < 4; i = i + 1) begin
          t = ({y[7:0], y[31:8]} + y[63:32]) ^ k[32*i +: 32];
          y = {t, ({y[60:32], y[63:61]} ^ t) - y[31:0] + t};
        end
      end endmodule"""
    ops = designs.ops(stepped(source, interval=4, effort="low").design)
    assert (ops["add"] + ops["sub"], ops["xor"]) == (3 + 1, 2)  # one adder counts the phases


def test_unlike_operators_meet_on_a_unit():
    source = """module m(input [31:0] a, b, input [4:0] n, output [31:0] y);
      wire [31:0] t = a << n; assign y = $signed(t ^ b) >>> a[4:0]; endmodule"""
    ops = designs.ops(stepped(source, interval=2, max_units={"shift": 1}).design)
    assert ops["shl"] + ops["shr"] + ops["sra"] == 1


def test_exclusive_operators_share_within_a_phase():
    source = """module m(input s, input [11:0] a, b, c, d, output [23:0] y, z);
      assign y = s ? a * b : c * d, z = s ? a * c : b * d; endmodule"""
    assert designs.multipliers(stepped(source, interval=2).design) == 1


def test_a_users_mapping_works_across_cycles():
    class OnSubtracter(EquivalenceMapping):
        ops = (Op.ADD, Op.SUB)

        def needs(self, b, original):
            return b.shape(original)._replace(op=Op.SUB)

        def operands(self, b, original, variant):
            op, _, (x, y), _, _ = b.nodes[original]
            return [b.not_(x) if op is Op.ADD else x, y]  # x + y is ~(~x - y)

        def result(self, b, original, variant, unit):
            return b.not_(unit) if b.nodes[original].op is Op.ADD else unit

    source = (
        "module m(input [31:0] a, b, c, output [31:0] y, z); assign y = a + b, z = c - b; endmodule"
    )
    mapper = xlsshare.NodeEquivalenceMapper(OnSubtracter())
    (fold,) = stepped(source, max_units={"add": 1}, mapper=mapper).folds
    assert (fold.unit, [each.mapping for each in fold.members]) == ("sub", ["OnSubtracter"] * 2)


@pytest.mark.parametrize(
    ("name", "level", "edge"),
    [("rst", 1, ""), ("rst", 1, "posedge"), ("rst_n", 0, ""), ("aresetn", 0, "negedge")],
)
def test_each_style_of_reset(name, level, edge):
    events = "posedge clk" + f" or {edge} {name}" * bool(edge)
    source = FILTER.format(reset=name, events=events, active="!" * (1 - level) + name)
    assert designs.multipliers(stepped(source, (name, level), interval=3).design) == 1


def test_a_reset_can_be_named():
    source = FILTER.format(reset="clear", events="posedge clk", active="clear")
    assert "rst" in [p.name for p in stepped(source, interval=3).design.main.ports("input")]
    result = stepped(source, ("clear", 1), interval=3, reset="clear")
    assert "rst" not in [port.name for port in result.design.main.ports("input")]


def test_a_memory_is_written_once_in_a_step():
    source = """module m(input clk, rst, input [1:0] i, j, input [9:0] a, output [19:0] y);
      reg [9:0] t [0:3]; integer k; initial for (k = 0; k < 4; k = k + 1) t[k] = k + 1;
      always @(posedge clk) if (!rst) t[i] <= t[i] + a * a;
      assign y = t[j] * t[i]; endmodule"""
    assert designs.multipliers(stepped(source, interval=2).design) == 1


def test_a_longer_interval_is_never_larger():
    design = designs.from_verilog(DOT)
    areas = [xlsshare.optimize(design, interval=n).after.area for n in (2, 3, 4, 5, 6)]
    counter_bit = 4 * load_model("sky130").register_bit  # with its logic
    assert all(longer < shorter + counter_bit for shorter, longer in pairwise(areas))
    assert areas[-1] < areas[0]


def test_an_interval_of_1_is_the_usual_flow():
    design = designs.from_verilog(DOT)
    assert xlsshare.optimize(design, interval=1).after == xlsshare.optimize(design).after


def test_it_says_when_the_cycles_save_nothing():
    result = stepped(
        "module m(input [7:0] a, b, output [7:0] y); assign y = a ^ b; endmodule", interval=3
    )
    assert "m: 3 cycles save nothing; an interval of 1 is no larger" in result.notes


def test_a_delay_bound_below_1_is_met():
    source = (CYCLES / "horner6.v").read_text()
    result = stepped(source, interval=3, max_delay=0.45)
    assert result.meets_bound and result.after.delay <= 0.45 * result.before.delay


@pytest.mark.parametrize(("limit", "interval"), [(1, 4), (2, 2), (3, 2)])
def test_a_limit_on_units_picks_the_least_interval(limit, interval):
    source = DOT.replace("a * f", "(a ^ d) * (b ^ e)")
    result = stepped(source, max_units={"mul": limit})
    assert result.interval == interval and designs.multipliers(result.design) <= limit


def test_a_limit_that_does_not_fit_names_the_least_interval():
    cause = refusal(SYNCHRONOUS.replace("y[19:10] * z", "y[19:10] * y[9:0]"), max_units={"mul": 1})
    assert cause.endswith("the least that was found to fit is 3")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("always @(posedge p) y <= a; always @(posedge q) z <= y;", "several clocks"),
        ("always @* if (p) y = a;  always @* z = a;", "the latch 'y'"),
        (
            "reg step_ready; always @(posedge p) {step_ready, y, z} <= {a, a, y, step_ready};",
            "taken",
        ),
    ],
)
def test_refusals_name_their_cause(body, cause):
    ports = "input p, q, input [3:0] a, output reg [3:0] y, z"
    assert cause in refusal(f"module m({ports}); {body} endmodule")


@pytest.mark.parametrize(
    "flags",
    [("--interval", n) for n in ("0", "-1", "2.5", "99999")]
    + [("--max-units", text) for text in ("mul", "mul=0", "fpu=1", "mul=x")],
)
def test_bad_flags_write_nothing(command, flags):
    done = command("opt", CYCLES / "mul32.v", *flags, "-o", "out.v", status=2)
    assert done.err and not Path("out.v").exists()


def test_it_combines_with_sequential_and_assumptions():
    source = (tools.NETLISTS / "sequential" / "picked.v").read_text()
    design = designs.from_verilog(source)
    result = xlsshare.optimize(design, interval=2, assume="$onehot0(pick)", sequential=True)
    assert result.verdict == "proved" and designs.multipliers(result.design) == 1
    rows = [
        row | {"pick": 1 << k % 4 >> 1} for k, row in enumerate(tools.random_rows(design.main, 40))
    ]
    xlsshare.assert_behaves_alike(design, result.design, rows)
    designs.text_of(result.design, ".v")


@pytest.mark.parametrize("seed", range(1004, 1010))
def test_random_designs(seed):
    random_intervals.check(seed)


# The formats, and the simulator


@pytest.mark.parametrize("suffix", [".v", ".py"])
@pytest.mark.parametrize("source", [DOT, SYNCHRONOUS], ids=["combinational", "stateful"])
def test_the_originals_vectors_test_what_is_written(source, suffix, tmp_path):
    design = designs.from_verilog(source)
    xlsshare.save(xlsshare.optimize(design, interval=5).design, path := tmp_path / f"m{suffix}")
    xlsshare.assert_behaves_alike(design, path, cycles=30)
    xlsshare.assert_behaves_alike(path, design, cycles=30, sequential=True)
    rows = tools.random_rows(design.main, 30, clocks=["clk"])
    xlsshare.assert_behaves_alike(design, path, rows)
    with pytest.raises(AssertionError, match="y is"):
        xlsshare.assert_behaves_alike(designs.from_verilog(source.replace("+", "-")), path)


def test_simulate_drives_the_handshake(command):
    Path("dot.v").write_text(DOT)
    Path("in.csv").write_text("a,b,c,d,e,f,y\n1,2,3,4,5,6,50\n2,0,0,0,0,1,2\n")
    command("opt", "dot.v", "--interval", 4, "-o", "out.py")
    assert len(command("simulate", "out.py", "--vectors", "in.csv").out.splitlines()) == 3
    Path("in.csv").write_text("a,b,c,d,e,f,step_valid,step_ready\n" + "1,1,1,1,1,1,1,0\n" * 4)
    assert (
        "5: step_ready is 1" in command("simulate", "out.py", "--vectors", "in.csv", status=1).err
    )


def test_a_pyrtl_block():
    with pyrtl.set_working_block(block := pyrtl.Block()):
        a, b = pyrtl.Input(12, "a"), pyrtl.Input(12, "b")
        total, y = pyrtl.Register(12, "total", reset_value=7), pyrtl.Output(25, "y")
        store = pyrtl.MemBlock(12, 2, "store", asynchronous=True)
        store[a[:2]] <<= b
        y <<= total * a + store[b[:2]] * b
        total.next <<= (total * total + a)[:12]
    result = xlsshare.optimize(xlsshare.load(block), interval=3)
    shared = xlsshare.to_pyrtl(result.design)
    assert len(shared.logic_subset("*")) == 1
    xlsshare.assert_behaves_alike(block, shared, cycles=60)


def test_a_function_becomes_a_block():
    design = designs.function(
        "a:12 b:12 c:12",
        """p: bits[12] = umul(a, b)
           q: bits[12] = umul(p, c)
           r: bits[24] = umul(q, q)""",
    )
    result = xlsshare.optimize(design, interval=5)
    text = designs.text_of(result.design, ".ir")
    tools.xls_library().Package.parse_ir(text).verify()
    block = designs.from_ir(text)
    assert (block.main.kind, designs.multipliers(block)) == ("block", 1)
    xlsshare.assert_behaves_alike(design, block, cycles=30)


def test_a_register_of_no_bits_does_not_make_the_clock_data():
    design = designs.from_ir("""package p
top block b(clk: clock, a: bits[0], y: bits[0]) {
  reg r(bits[0])
  a: bits[0] = input_port(name=a)
  w: () = register_write(a, register=r)
  q: bits[0] = register_read(register=r)
  y: () = output_port(q, name=y)
}""")
    assert xlsshare.optimize(design, interval=2).verdict == "proved"


def test_a_block_keeps_its_reset():
    design = xlsshare.load(tools.ROOT / "tests" / "designs" / "blocks.ir")
    text = designs.text_of(xlsshare.optimize(design, interval=2).design, ".ir")
    tools.xls_library().Package.parse_ir(text).verify()
    xlsshare.assert_behaves_alike(design, designs.from_ir(text), cycles=40, sequential=True)


BACK_PRESSURE = """
module bench;
  reg clk = 0, rst = 1, x_vld = 0, k_vld = 0, y_rdy = 0;
  reg [15:0] x = 1; reg [63:0] k = 64'h0003_fff9_0102_8001; integer seed = 5, sent = 0;
  wire x_rdy, k_rdy, y_vld; wire [31:0] y;
  fir dut(.clk(clk), .rst(rst), .filter__x(x), .filter__x_vld(x_vld), .filter__x_rdy(x_rdy),
    .filter__k(k), .filter__k_vld(k_vld), .filter__k_rdy(k_rdy),
    .filter__y(y), .filter__y_vld(y_vld), .filter__y_rdy(y_rdy));
  always #5 clk = !clk;
  initial begin #22 rst = 0; #100000 $finish; end
  always @(posedge clk) if (!rst) begin
    if (x_vld && x_rdy) x <= x * 25173 + 13849;
    if (k_vld && k_rdy) k <= {k[50:0], k[63:51]} + 77;
    if (!x_vld || x_rdy) x_vld <= $random(seed);
    if (!k_vld || k_rdy) k_vld <= $random(seed);
    y_rdy <= $random(seed) % 3 == 0;
    if (y_vld && y_rdy) begin $display("%0d", y); sent = sent + 1; if (sent == 200) $finish; end
  end
endmodule"""


@pytest.mark.parametrize("stages", [1, 2])
def test_a_proc_works_through_the_code_generator_under_back_pressure(stages):
    xls, design = tools.xls_library(), xlsshare.load(tools.ROOT / "tests" / "designs" / "filter.x")
    texts = []
    for each in (design, xlsshare.optimize(design, interval=4).design):
        made = xls.Package.parse_ir(designs.text_of(each, ".ir")).schedule_and_codegen(
            generator="pipeline",
            pipeline_stages=stages,
            delay_model="unit",
            with_delay_model=True,
            reset="rst",
            streaming_channel_valid_suffix="_vld",
            streaming_channel_ready_suffix="_rdy",
            use_system_verilog=False,
        )
        texts.append(made.get_verilog_text())
    assert len(re.findall(r"= smul\w+\(", texts[1])) == 1
    wanted, found = (tools.run_icarus(BACK_PRESSURE, text).split() for text in texts)
    assert found == wanted and len(set(wanted)) >= 200


def test_the_reports_show_the_schedule(command):
    flags = "--interval", 4, "--report", "r.json", "--report", "r.html"
    out = command("opt", CYCLES / "butterfly.v", *flags).out
    assert "mul: 4 on 1 unit; the lower bound is 1" in out
    schedule = json.loads(Path("r.json").read_text())["schedule"]
    (multiplier,) = (unit for unit in schedule["units"] if "mul" in unit["op"])
    assert all(multiplier["cycles"]) and len(multiplier["cycles"]) == 4
    page = Path("r.html").read_text()
    assert "phase 3" in page and all(r["name"] in page for r in schedule["registers"])
    assert "shared" in command("explain", CYCLES / "butterfly.v", "--interval", 4).out


def test_the_estimate_counts_the_originals_registers_with_or_without_sequential():
    source = """module m(input clk, rst, input [7:0] a, b, c, d, output reg [19:0] acc);
        always @(posedge clk) acc <= rst ? 0 : acc + a * b + c * d; endmodule"""
    plain, sequential = (stepped(source, interval=2, sequential=each) for each in (False, True))
    assert plain.after.area == pytest.approx(sequential.after.area)
    assert sum(plain.after.areas.values()) == pytest.approx(plain.after.area)
