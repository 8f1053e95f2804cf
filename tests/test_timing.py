"""Pipelines, valid/ready streams and sample strobes."""

import json
from functools import cache

import pytest

import xlsshare
from tests.support import beats, designs, random_timing, steps, tools
from xlsshare.errors import InputError
from xlsshare.flow.pipeline import VARIANTS
from xlsshare.ir.boundary import Memory, Port, Register
from xlsshare.ir.read_ports import used_ports
from xlsshare.report.text import summary

EXAMPLES = tools.NETLISTS / "streams"
STREAMS = {"interval": 4, "stream": ["s_*", "m_*"]}
PROMISES = {"spacing": {"sample": 6}, "steady": ["taps"]}
OPTIONS = {
    "four_channels": {"interval": 4, "sequential": True, "max_delay": 1.1},
    "pipe_rotator": {"interval": 4, "sequential": True},
    "transposed_fir": {"interval": 8, "sequential": True},
    "four_lookups": {"interval": 4},
    "stream_dot": STREAMS,
    "stream_rotator": STREAMS | {"interval": 8},
    "strobed_dot": {"sequential": True},
    "spaced_filter": PROMISES,
}


def text(name):
    return (EXAMPLES / f"{name}.v").read_text()


def optimized(source, **options):
    """The design, its result, and the result's Verilog."""
    design = designs.from_verilog(source)
    result = xlsshare.optimize(design, jobs=1, effort="low", **options)
    assert result.verdict == "proved"
    return design, result, designs.text_of(result.design, ".v")


@cache
def example(name):
    return optimized(text(name), **OPTIONS[name])


def flip_flops(design):
    return sum(each.type.width for each in design.main.each(Register))


def ports(design):
    return list(design.main.each(Port))


@pytest.mark.parametrize("seed", range(9))
def test_random_designs_match_their_sources(seed):
    assert random_timing.check(seed + 30).startswith(("pipelines", "streams", "strobed"))


# Pipelines


@pytest.mark.parametrize(("name", "most"), [("pipe_rotator", 230), ("transposed_fir", 240)])
def test_registers_move_to_the_narrowest_cut(name, most):
    design, result, netlist = example(name)
    assert result.is_retimed
    assert flip_flops(result.design) <= most < flip_flops(design)
    steps.assert_steps_like(text(name), design, netlist, result)


def test_like_channels_are_interleaved_on_one_pipeline_at_the_same_clock():
    design, result, netlist = example("four_channels")
    assert (designs.multipliers(result.design), result.meets_bound) == (4, True)
    steps.assert_steps_like(text("four_channels"), design, netlist, result)


PIPELINE = """module m(input clk, rst, input [7:0] a, b, output [7:0] y);
  ATTRIBUTE reg [7:0] p, q; reg [7:0] s;
  always @(posedge clk)
    if (RESET) {p, q, s} <= 0; else begin p <= a * b; q <= a * a; s <= p + q; end
  assign y = s;
endmodule"""


def pipeline(attribute="", reset="rst"):
    return PIPELINE.replace("ATTRIBUTE", attribute).replace("RESET", reset)


def test_registers_move_only_if_the_user_asks_and_they_are_not_kept():
    for source, sequential in ((pipeline(), False), (pipeline("(* keep *)"), True)):
        _, result, _ = optimized(source, interval=2, sequential=sequential)
        assert {"p", "q"} <= {each.name for each in result.design.main.each(Register)}
        assert any("--sequential" in hint for hint in result.hints) != sequential


def test_the_verdict_says_if_registers_with_no_reset_have_moved():
    for reset, needs_filling in (("rst", False), ("0", True)):
        _, result, _ = optimized(pipeline(reset=reset), interval=2, sequential=True)
        assert (result.is_retimed, result.needs_filling) == (True, needs_filling)


def test_reads_of_a_table_take_turns_on_one_port():
    design, result, netlist = example("four_lookups")
    (table,) = result.design.main.each(Memory)
    assert len(used_ports(table, result.design.main.graph)) == 1
    steps.assert_steps_like(text("four_lookups"), design, netlist, result)


def test_signed_constant_products_share_a_signed_multiplier(monkeypatch):
    monkeypatch.setitem(VARIANTS, "common-terms", [])
    taps = (-1367, 1445, -1718, 1363, 1706, -1371, 1450, -1621)
    inputs = ", ".join(f"x{k}" for k in range(len(taps)))
    total = " + ".join(f"x{k} * {tap}" for k, tap in enumerate(taps))
    source = f"""module m(input signed [11:0] {inputs}, output signed [26:0] y);
      assign y = {total}; endmodule"""
    design, result, netlist = optimized(source, interval=8)
    assert (designs.ops(result.design)["smul"], designs.ops(result.design)["umul"]) == (1, 0)
    steps.assert_steps_like(source, design, netlist, result)


def test_a_result_that_is_no_smaller_says_so_first():
    assert "NOT smaller" not in next(summary(example("four_lookups")[1]))
    _, result, _ = optimized(
        "module m(input [7:0] a, b, output [7:0] y); assign y = a & b; endmodule", interval=2
    )
    assert "NOT smaller" in next(summary(result))


# Streams


@pytest.mark.parametrize(("name", "most"), [("stream_dot", 21), ("stream_rotator", 42)])
def test_streams_keep_their_ports_and_their_beats(name, most):
    design, result, netlist = example(name)
    assert ports(result.design) == ports(design)
    assert flip_flops(result.design) <= most
    assert result.after.area < 0.45 * result.before.area
    beats.assert_same_beats(text(name), netlist, design.main, result.interval)


def test_a_stream_with_initial_values_needs_no_reset():
    source = (
        text("stream_dot").replace("clk, rst", "clk").replace("if (rst) m_valid <= 0; else", "")
    )
    source = source.replace("output reg m_valid", "output reg m_valid = 0")
    design, result, netlist = optimized(source, **STREAMS)
    assert ports(result.design) == ports(design)
    beats.assert_same_beats(source, netlist, design.main, 4, reset=None)


@pytest.mark.parametrize(
    ("edits", "options", "message"),
    [
        ([], {"stream": ["s_*", "out_*"]}, r"--stream 'out_\*' matches no port"),
        ([], {"stream": ["s_*"]}, "no stream has the outputs m_valid and m_data"),
        ([], {"stream": ["s_*", "m_[vd]*"]}, "named like ready"),
        ([], {"stream": ["s_*", "*_data", "m_*"]}, "both --stream"),
        ([], {"interval": None}, "needs an --interval"),
        ([("clk, rst", "clk, rst, mode")], {}, "inputs mode; .* --steady"),
        (
            [
                ("clk, rst", "clk, rst, cke"),
                ("if (s_ready) m_valid", "if (cke && s_ready) m_valid"),
            ],
            {"steady": ["cke"]},
            "the handshake depends on cke",
        ),
        ([("if (rst) m_valid <= 0; else", ""), (", rst", "")], {}, "neither a reset nor initial"),
        (
            [
                (
                    "  assign s_ready",
                    "reg [7:0] age; always @(posedge clk) age <= rst ? 0 : age + 1; assign s_ready",
                ),
                ("m_data <= s_data[7:0]", "m_data <= age"),
            ],
            {},
            "age can change in a cycle with no handshake",
        ),
    ],
)
def test_what_fits_no_stream_is_refused_with_its_cause(edits, options, message):
    source = text("stream_dot")
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    with pytest.raises(InputError, match=message):
        optimized(source, **STREAMS | options)


def test_an_interval_alone_hints_at_the_streams():
    _, result, _ = optimized(text("stream_dot"), interval=4)
    assert result.hints[0].startswith("--stream 's_*' --stream 'm_*' would keep")


def test_beats_are_compared_under_stalls():
    design, result, _ = example("stream_dot")
    xlsshare.assert_behaves_alike(design, result.design, cycles=20, stream=STREAMS["stream"])
    edits = {"+ s_data[23:16]": "- s_data[23:16]", "if (s_ready) m_data": "m_data"}
    for (old, new), message in zip(
        edits.items(), ("beat 0 of m_valid is", "withdrawn"), strict=True
    ):
        wrong = designs.from_verilog(text("stream_dot").replace(old, new))
        with pytest.raises(AssertionError, match=message):
            xlsshare.assert_behaves_alike(design, wrong, cycles=20, stream=STREAMS["stream"])


def test_simulate_takes_a_beat_from_each_row(command, tmp_path):
    (netlist := tmp_path / "m.v").write_text(example("stream_dot")[2])
    (vectors := tmp_path / "beats.csv").write_text("s_data,m_data\n0x0302,6\n0x05040302,26\n")
    arguments = "simulate", netlist, "--vectors", vectors, "--stream", "s_*", "--stream", "m_*"
    assert command(*arguments).out.splitlines() == ["s_data,m_data", "770,6", "84148994,26"]


def test_explore_keeps_the_streams(tmp_path):
    found = xlsshare.explore(
        EXAMPLES / "stream_dot.v",
        tmp_path,
        intervals=[4],
        stream=STREAMS["stream"],
        effort="low",
        jobs=1,
        max_delays=[3],
    )
    (point,) = (each for each in found.points if each.interval == 4)
    assert "step_valid" not in (tmp_path / point.verilog).read_text()
    stored = json.loads((tmp_path / "points.json").read_text())["points"]
    assert "--stream 's_*' --stream 'm_*'" in [each["port_options"] for each in stored]


# Strobes


@pytest.mark.parametrize("name", ["strobed_dot", "spaced_filter"])
def test_idle_cycles_keep_every_output_in_every_cycle(name):
    design, result, netlist = example(name)
    assert (ports(result.design), result.interval) == (ports(design), 1)
    assert designs.multipliers(result.design) == 1
    rows = random_timing.rows_for(design.main, ("rst", 1), OPTIONS[name], seed=0)
    wanted, got = (tools.icarus(each, design.main, rows, ["clk"]) for each in (text(name), netlist))
    tools.assert_refines(wanted[1:], got[1:])
    xlsshare.assert_behaves_alike(design, result.design, cycles=60, **OPTIONS[name])


@pytest.mark.parametrize(
    ("cycles", "breach"),
    [
        ("repeat (5) `TICK sample = 1; `TICK sample = 0; repeat (5) `TICK sample = 1; `TICK", None),
        ("repeat (4) `TICK sample = 1; `TICK", "sample is high at most once in any 6"),
        (
            "repeat (5) `TICK sample = 1; `TICK sample = 0; repeat (4) `TICK sample = 1; `TICK",
            "sample is",
        ),
        ("`TICK taps = 1; `TICK", "taps changes only while the reset is on"),
    ],
)
def test_the_verdict_lists_the_promises_and_the_netlist_checks_them(cycles, breach):
    _, result, netlist = example("spaced_filter")
    bench = f"""`define TICK begin #1 clk = 1; #1 clk = 0; end
      module bench; reg clk = 0, rst = 1, sample = 0; reg [59:0] taps = 0;
        spaced_filter dut(clk, rst, sample, 10'd0, taps, );
        initial begin `TICK rst = 0; {cycles} end
      endmodule"""
    printed = tools.run_icarus(bench, netlist)
    assert breach in printed if breach else "does not hold" not in printed
    assert len(result.assumptions) == 2


def test_hints_name_the_flags_that_unlock_idle_cycles():
    assert optimized(text("strobed_dot"))[1].hints[0].startswith("--sequential would let")
    (hint,) = optimized(text("spaced_filter"), sequential=True)[1].hints
    assert hint.startswith("--spacing sample=N --steady taps would let")


def test_a_promise_that_gains_nothing_gets_a_message():
    with pytest.raises(InputError, match="leaves sample no idle cycle"):
        optimized(text("spaced_filter"), spacing={"sample": 1})
    with pytest.raises(InputError, match="'x' is none; there are sample"):
        optimized(text("spaced_filter"), spacing={"x": 6})
    _, result, _ = optimized(text("spaced_filter"), spacing={"sample": 6})
    assert result.schedule is None
    assert "gain nothing" in result.notes[-1]
    assert result.hints[0].startswith("--steady taps")


# XLS

PROCS = """package p
chan a(bits[64], id=0, kind=streaming, ops=receive_only, flow_control=ready_valid)
chan t(bits[64], id=1, kind=streaming, ops=send_receive, flow_control=ready_valid)
chan y(bits[32], id=2, kind=streaming, ops=send_only, flow_control=ready_valid)
proc child() {
  k: token = literal(value=token)
  r: (token, bits[64]) = receive(k, channel=t)
  after: token = tuple_index(r, index=0)
  v: bits[64] = tuple_index(r, index=1)
  v0: bits[16] = bit_slice(v, start=0, width=16)
  v1: bits[16] = bit_slice(v, start=16, width=16)
  v2: bits[16] = bit_slice(v, start=32, width=16)
  v3: bits[16] = bit_slice(v, start=48, width=16)
  p: bits[32] = umul(v0, v1)
  q: bits[32] = umul(v2, v3)
  s: bits[32] = add(p, q)
  sent: token = send(after, s, channel=y)
}
top proc parent() {
  k: token = literal(value=token)
  r: (token, bits[64]) = receive(k, channel=a)
  after: token = tuple_index(r, index=0)
  v: bits[64] = tuple_index(r, index=1)
  sent: token = send(after, v, channel=t)
}"""


def test_procs_under_the_top_are_stepped_too():
    result = xlsshare.optimize(designs.from_ir(PROCS), interval=2, effort="low", jobs=1)
    assert (result.verdict, designs.multipliers(result.design)) == ("proved", 1)
