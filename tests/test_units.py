"""A cost model's units are honoured, and change no solve."""

import json
import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs
from tests.test_cost_scaling import rescaled

TWO_PRODUCTS = """module m(input s, input [7:0] a, b, c, output [15:0] y);
  assign y = s ? a * b : a * c;
endmodule"""
BUTTERFLY = """module m(input [15:0] a, b, c, d, e, f, output [15:0] x, y);
  wire [15:0] p = a * c - b * d, q = a * d + b * c;
  assign x = (e + p) ^ (f - q), y = (e - p) ^ (f + q);
endmodule"""


def saved(**keywords):
    Path("m.v").write_text(TWO_PRODUCTS)
    return rescaled(Path("model.json"), **keywords)


@pytest.mark.parametrize("base", ["sky130", "fpga"])
def test_a_schedule_is_the_same_in_any_unit(tmp_path, base):
    design, settings = designs.from_verilog(BUTTERFLY), {"interval": 2, "max_delay": 1.2, "jobs": 1}
    model = rescaled(tmp_path / "m.json", base, area=("mm2", 1e-6), delay=("FO4", 1 / 77))
    usual, found = (xlsshare.optimize(design, target=each, **settings) for each in (base, model))
    assert found.after.fingerprint == usual.after.fingerprint
    assert found.schedule.is_exact == usual.schedule.is_exact
    assert found.after.area == pytest.approx(usual.after.area * 1e-6)
    assert found.folds[0].saving == pytest.approx(usual.folds[0].saving * 1e-6)
    assert (found.after.delay, found.bound) == pytest.approx(
        (usual.after.delay / 77, usual.bound / 77)
    )


@pytest.mark.parametrize("delay", [("ns", 1e-3), ("us", 1e-6)])
def test_a_bound_is_a_time_in_any_unit(command, delay):
    model = saved(delay=delay)
    for bound, verdict in (("1ns", "1,000 ps, NOT met"), ("9ns", "9,000 ps, met")):
        text = command("opt", "m.v", "--target", model, "--max-delay", bound).out
        assert verdict in text
        assert text == command("opt", "m.v", "--max-delay", bound).out


def test_a_bound_applies_to_a_faster_library(command):
    saved(delay=("ps", 0.01))
    design = xlsshare.load("m.v")
    longest = xlsshare.optimize(design, target="model.json").after.delay
    for share, folds in ((1.001, 1), (0.5, 0)):
        result = xlsshare.optimize(design, target="model.json", max_delay=f"{share * longest}ps")
        assert result.meets_bound == bool(folds)
        assert result.bound == pytest.approx(share * longest)


def test_delays_that_are_not_times(command):
    model = saved(delay=("levels", 0.01))
    for verb in (["opt"], ["explore", "-o", "out"]):
        run = command(*verb, "m.v", "--target", model, "--max-delay", "1ns", status=2)
        assert run.err.startswith("error: model.json: the delays of the cost model")
    run = command("opt", "m.v", "--target", model, "--max-delay", "2", "--report", "r.html")
    assert re.search(r"bound +\d+ levels, met", run.out)
    run = command("explore", "m.v", "--target", model, "--interval", "2", "-o", "out", "--jobs", 1)
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert {(point["throughput"], point["delay_unit"]) for point in points} == {(None, "levels")}
    for text in (run.out, Path("r.html").read_text(), Path("out/index.html").read_text()):
        assert not re.search(r"\bps\b", text)


def test_small_figures_are_not_rounded_away(command):
    model = saved(area=("mm2", 1e-6))
    area = xlsshare.optimize(xlsshare.load("m.v")).after.area * 1e-6
    run = command("opt", "m.v", "--target", model, "--report", "r.json", "--report", "r.html")
    assert f"-> {area:.3g} mm2" in run.out
    assert f">{area:.3g}<" in Path("r.html").read_text()
    assert json.loads(Path("r.json").read_text())["after"]["area"] == pytest.approx(area, rel=1e-3)
    usual = xlsshare.explore("m.v", "usual", jobs=1).points
    points = xlsshare.explore("m.v", "out", targets=[model], jobs=1).points
    assert [point.fingerprint for point in points] == [point.fingerprint for point in usual]
    assert [point.area for point in points] == pytest.approx([p.area * 1e-6 for p in usual])
    assert f"{area:.3g} mm2" in Path("out/index.html").read_text()
