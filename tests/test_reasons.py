"""What reports give as reasons, savings and counts is true of the netlists."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.flow import optimize as flow
from xlsshare.flow.alternatives import alternatives_to
from xlsshare.flow.options import options_for
from xlsshare.report.alternatives import Alternative, Alternatives
from xlsshare.report.explain import explain
from xlsshare.report.text import summary
from xlsshare.scheduling.problem import kind_of
from xlsshare.transforms.remarks import Refusal

ALU = tools.NETLISTS / "rv32i_alu.ir"
LATE = tools.ROOT / "tests" / "traps" / "late_selector.v"
QUICK = "--verify", "off"
PICK = """module m(input s, input [11:0] a, b, c, d, output [23:0] y);
  wire [23:0] p = a * b;
  wire [23:0] q = c * d;
  assign y = s ? p : q;
endmodule"""
# p and q can share only behind t. u and v are on a short path of their own.
LATE_AND_EARLY = """module m(input s, input [11:0] a, b, c, d, e, f, input [23:0] limit,
    input [5:0] g, h, i, j, output [23:0] y, output [11:0] z);
  wire [23:0] t = e * f, p = a * b, q = c * d;
  wire [11:0] u = g * h, v = i * j;
  assign y = t > limit ? p : q, z = s ? u : v;
endmodule"""
LOOP = """module m(input [31:0] a, b, output reg [17:0] y);
  integer i;
  always @* begin
    y = 0;
    for (i = 0; i < 4; i = i + 1) y = y + a[8*i +: 8] * b[8*i +: 8];
  end
endmodule"""


def outcome_of(design, **keywords):
    options = options_for(design, verify="off", **keywords)
    return flow.run(design, options), options


def reasons(outcome, others):
    return {each.operator.name: each for each in explain(outcome, others=others)}


def after(command, *arguments):
    command("opt", *arguments, *QUICK, "--report", "r.json")
    return json.loads(Path("r.json").read_text())["after"]


@pytest.mark.parametrize(("design", "flags"), [(ALU, ()), (LATE, ("--max-delay", "1"))])
def test_a_refused_fold_saves_what_the_option_to_try_saves(command, design, flags):
    out = command("explain", design, *QUICK, *flags).out
    claims = re.findall(r"too slow: .*--max-delay ([\d.]+).* ([\d,]+) um2, which is ([\d,]+) ", out)
    assert len(claims) == out.count("too slow") and (claims or design == ALU)
    own = after(command, design, *flags)["area"]
    for bound, *figures in set(claims):
        area, saving = (float(each.replace(",", "")) for each in figures)
        allowed = after(command, design, "--max-delay", bound)["area"]
        assert (area, saving) == pytest.approx((allowed, own - allowed), abs=1.1)
    assert "would save" not in out


def test_a_fold_is_not_too_slow_if_no_slower_result_is_smaller():
    design = xlsshare.load(LATE)
    outcome, options = outcome_of(design, max_delay=1)
    assert reasons(outcome, alternatives_to(outcome, design, options))["p"].outcome == "too slow"
    no_better = Alternatives(Alternative("--max-delay 20", "", outcome))
    assert reasons(outcome, no_better)["p"].outcome == "does not pay"
    assert not list(no_better.hints(outcome.result))


def test_only_a_fold_on_a_late_path_is_too_slow():
    design = designs.from_verilog(LATE_AND_EARLY)
    options = options_for(design, verify="off", max_delay=1)
    unfolded = flow.run(design, options, fold=False)
    found = reasons(unfolded, alternatives_to(unfolded, design, options))
    assert (found["p"].outcome, found["u"].outcome) == ("too slow", "not chosen")
    assert "with 1 other fold" in found["p"].detail


def test_a_fold_that_synthesis_turns_down_is_neither_slow_nor_untried():
    design = designs.from_verilog(PICK)
    outcome, options = outcome_of(design, synthesize=lambda text: (len(text), 100))
    found = reasons(outcome, alternatives_to(outcome, design, options))
    assert outcome.result.is_unchanged
    assert {found[name].outcome for name in "pq"} == {"not chosen"}


@pytest.mark.parametrize(
    ("path", "keywords"),
    [
        (ALU, {}),
        (tools.NETLISTS / "addsub32.v", {"keep_hierarchy": True}),
        (tools.NETLISTS / "cycles" / "butterfly.v", {"interval": 2, "effort": "low"}),
        (tools.NETLISTS / "cycles" / "horner6.v", {"interval": 3, "effort": "low"}),
    ],
)
def test_a_bound_that_the_unbounded_result_meets_costs_nothing(path, keywords):
    design = xlsshare.load(path)
    free = xlsshare.optimize(design, verify="off", **keywords)
    bound = f"{free.after.delay + 1}ps"
    bounded = xlsshare.optimize(design, verify="off", max_delay=bound, **keywords)
    assert bounded.meets_bound and bounded.after.area <= free.after.area


@pytest.mark.parametrize("keywords", [{"keep_hierarchy": True}, {"interval": 2}])
def test_the_unbounded_result_replaces_a_worse_one_and_is_proved(monkeypatch, keywords):
    scaled = flow.run_scaled

    def worse_under_a_bound(inner, options, **rest):
        outcome = scaled(inner, options, **rest)
        larger = replace(outcome.result.after, area=2 * outcome.result.after.area)
        worse = outcome._replace(result=replace(outcome.result, after=larger))
        return worse if options.bound else outcome

    monkeypatch.setattr(flow, "run_scaled", worse_under_a_bound)
    design = xlsshare.load(LATE)
    free = xlsshare.optimize(design, verify="off", **keywords)
    loose = xlsshare.optimize(design, max_delay=10, **keywords)
    assert (loose.after, loose.verdict) == (free.after, "proved")
    assert loose.bound == pytest.approx(10 * free.before.delay)
    tight = xlsshare.optimize(design, max_delay=f"{free.after.delay - 1}ps", **keywords)
    assert tight.after != free.after


def test_a_bound_holds_for_the_whole_design_and_not_for_its_fastest_entity():
    inputs = "a: bits[12], b: bits[12], c: bits[12], d: bits[12]"
    design = designs.from_ir(
        f"""package p
        fn slow(a: bits[64], b: bits[64]) -> bits[64] {{ ret q: bits[64] = udiv(a, b) }}
        fn fast({inputs}) -> bits[12] {{
          t: bits[12] = umul(a, d)
          s: bits[1] = ult(t, b)
          p: bits[12] = umul(a, b)
          q: bits[12] = umul(c, d)
          ret y: bits[12] = sel(s, cases=[p, q])
        }}"""
    )
    free, bounded = (xlsshare.optimize(design, verify="off", max_delay=e) for e in (None, 1))
    assert free.folds and bounded.meets_bound and bounded.after.area <= free.after.area


@pytest.mark.parametrize("name", ["ntt_butterfly.ir", "divrem16.ir", "rv32m_mul.ir"])
def test_the_units_of_a_schedule_are_those_of_its_netlist(name):
    design = xlsshare.load(tools.NETLISTS / name)
    result = xlsshare.optimize(design, interval=2, verify="off", effort="low")
    graph = result.design.main.graph
    data = (node for at, node in enumerate(graph.nodes) if graph.name(at) != "next_phase")
    in_netlist = Counter(kind for node in data if (kind := kind_of(node.op)))
    assert {each.kind: each.units for each in result.schedule.usage} == in_netlist
    for each in result.schedule.usage:
        assert each.least <= each.units <= each.operators <= 2 * each.units


def test_lookups_are_counted_as_lookups():
    words = "".join(f"{k}: rom = {k * k * 40503 % 65521};" for k in range(32))
    design = designs.from_verilog(
        "module m(input [1:0] s, input [4:0] a, b, c, d, output [15:0] y);\n"
        f"function [15:0] rom(input [4:0] at); case (at) {words} endcase endfunction\n"
        "assign y = s == 0 ? rom(a) : s == 1 ? rom(b) : s == 2 ? rom(c) : rom(d); endmodule"
    )
    assert next(summary(xlsshare.optimize(design, verify="off"))) == "m: 1 fold of 4 lookups"


def test_a_bound_says_by_which_figure_it_is_met(command):
    Path("m.v").write_text(PICK)
    out = command("opt", "m.v", *QUICK, "--max-delay", 2, "--report", "r.json").out
    assert re.search(r"bound .* ps, met by the estimate only", out)
    assert json.loads(Path("r.json").read_text())["bound"]["by"] == "estimate"
    measured = xlsshare.optimize(xlsshare.load("m.v"), max_delay=2, synthesize=lambda _: (1, 100))
    assert "bound    200 ps, met as measured by synthesis" in summary(measured)


def test_a_schedule_tells_the_copies_of_a_loop_by_their_operands():
    result = xlsshare.optimize(designs.from_verilog(LOOP), interval=4, verify="off")
    products = [m for fold in result.folds for m in fold.members if "mul" in m.op]
    slices = [f"[{8 * k + 7}:{8 * k}]" for k in range(4)]
    assert {frozenset(each.operands) for each in products} == {
        frozenset((f"a{bits}", f"b{bits}")) for bits in slices
    }
    labels = [m.label for fold in result.folds for m in fold.members]
    assert len(set(labels)) == len(labels)
    assert all(label in "\n".join(summary(result)) for label in labels)


def test_a_large_design_has_its_options_named_but_not_tried(monkeypatch):
    monkeypatch.setattr("xlsshare.flow.alternatives._MAX_NODES_TO_TRY", 0)
    design = xlsshare.load(tools.NETLISTS / "sequential" / "power4.v")
    outcome, options = outcome_of(design)
    hints = dict(alternatives_to(outcome, design, options).hints(outcome.result))
    assert hints["--sequential"].startswith("may find more: ")


@pytest.mark.parametrize("effort", ["low", "high"])
def test_more_effort_is_suggested_only_if_there_is_more(effort):
    design = xlsshare.load(LATE)
    outcome, options = outcome_of(design, effort=effort)
    (entity,) = outcome.entities
    cut_short = dict.fromkeys(entity.log.refusals, Refusal("out of budget", "it was cut short"))
    outcome = outcome._replace(
        entities=[replace(entity, log=entity.log.refusing(cut_short.items()))]
    )
    detail = reasons(outcome, alternatives_to(outcome, design, options))["t"].detail
    assert ("--effort high gives" in detail) == (effort == "low")
