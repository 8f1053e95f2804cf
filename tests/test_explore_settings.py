"""What `explore` takes, and which points it keeps."""

import csv
import json
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import tools
from xlsshare.cost.model import Cost
from xlsshare.tools import synthesis

LATE = tools.ROOT / "tests" / "traps" / "late_selector.v"
DOT = """module dot #(parameter W = 6, K = 0) (input [W-1:0] a, b, c, d, output [2*W-1:0] y);
  assign y = a * b + c * d + K;
endmodule"""


def products(width=8, is_crossed=False):
    """Builds in the working block, as a PyRTL script does."""
    if width < 1:
        raise ValueError("too narrow")
    a, b, y = pyrtl.Input(width, "a"), pyrtl.Input(width, "b"), pyrtl.Output(name="y")
    y <<= pyrtl.select(pyrtl.Input(1, "s"), a * b, (b if is_crossed else a) * (a ^ b))


def block_of(width):
    with pyrtl.set_working_block(block := pyrtl.Block()):
        products(width)
    return block


def explore(designs, out, **settings):
    return xlsshare.explore(designs, out, **{"max_delays": [20], "jobs": 1} | settings)


def test_blocks_alone_in_a_list_and_by_name(tmp_path):
    narrow, wide = block_of(4), block_of(6)
    named = {"narrow": narrow, "../wide": wide, "file": LATE}
    for given, names in [
        (narrow, ["block"]),
        ([narrow, wide], ["block", "block (2)"]),
        (named, named),
    ]:
        points = explore(given, tmp_path).points
        assert list(dict.fromkeys(point.design for point in points)) == list(names)
    assert all(Path(point.verilog).parent.parent == Path("netlists") for point in points)
    xlsshare.assert_behaves_alike(wide, tmp_path / points[1].pyrtl, cycles=20)


def test_a_generator_over_a_grid(tmp_path):
    before = set(pyrtl.working_block().wirevector_set)
    found = explore(products, tmp_path, grid={"width": [4, 0], "is_crossed": [False, True]})
    wanted = [{"width": 4, "is_crossed": each} for each in (False, True)]
    assert [point.parameters for point in found.points] == wanted
    assert found.failures[0] == "products (width=0, is_crossed=False): ValueError: too narrow"
    stored = json.loads((tmp_path / "points.json").read_text())["points"]
    assert [point["parameters"] for point in stored] == wanted
    rows = csv.DictReader((tmp_path / "points.csv").read_text().splitlines())
    assert [row["parameters.is_crossed"] for row in rows] == ["False", "True"]
    assert pyrtl.working_block().wirevector_set == before


def test_a_grid_and_intervals_on_the_command_line(command):
    Path("dot.v").write_text(DOT)
    flags = "--grid", "W=6,8", "-P", "K=1", "--interval", "2-3", "--jobs", "1"
    out = command("explore", "dot.v", "-o", "out", *flags).out
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert {(p["parameters"]["W"], p["interval"]) for p in points} >= {(6, 1), (8, 1), (8, 2)}
    (point,) = (p for p in points if (p["parameters"]["W"], p["interval"]) == (8, 2))
    design = xlsshare.load("dot.v", parameters={"W": 8, "K": 1})
    assert point["fingerprint"] == xlsshare.optimize(design, interval=2).after.fingerprint
    assert point["throughput"] == pytest.approx(1e6 / (2 * point["delay"]), rel=1e-4)
    assert "M results/s" in out and "--interval 2" in out


def test_sequential_points_stand_beside_the_others(tmp_path):
    path = tools.NETLISTS / "sequential" / "power4.v"
    points = explore(path, tmp_path, sequential=True).points
    smallest = min(points, key=lambda point: point.area)
    assert smallest.sequential and not all(point.sequential for point in points)
    xlsshare.assert_behaves_alike(path, tmp_path / smallest.verilog, cycles=30, sequential=True)


def test_a_setting_that_a_design_refuses_leaves_its_other_points(tmp_path):
    found = explore(
        tools.ROOT / "tests" / "traps" / "two_clock_domains.v", tmp_path, intervals=[2, 3]
    )
    (failure,) = found.failures
    assert "with --interval" in failure and {point.interval for point in found.points} == {1}


def test_the_points_are_what_opt_gives(tmp_path):
    design = xlsshare.load(tools.NETLISTS / "bitmanip32.ir")
    points = explore(design, tmp_path, max_delays=[1]).points
    results = [xlsshare.optimize(design, max_delay=bound, verify="off") for bound in (1, None)]
    assert [point.fingerprint for point in points] == [each.after.fingerprint for each in results]


def test_a_missed_bound_is_marked(command):
    out = command("explore", LATE, "-o", "out", "--max-delay", "0.5", "--jobs", "1").out
    stored = json.loads(Path("out/points.json").read_text())
    assert [(p["max_delay"], p["meets_bound"]) for p in stored["points"]] == [
        ("0.5", False),
        (None, True),
    ]
    assert len(stored["missed_bounds"]) == 1 and "--max-delay 0.5, NOT met" in out


def test_with_synthesis_the_front_is_of_measured_figures(tmp_path, monkeypatch):
    def folding_is_worse(verilog, liberty):
        return Cost(200, 200) if "shared_" in verilog else Cost(100, 100)

    assert len(explore(LATE, tmp_path, max_delays=[1]).points) == 2
    monkeypatch.setattr(synthesis, "synthesize", folding_is_worse)
    liberty = tools.ROOT / "tests" / "designs" / "tiny.lib"
    (point,) = explore(LATE, tmp_path, max_delays=[1], synthesize=liberty).points
    assert (point.folds, point.measured_area, point.measured_original_area) == (0, 100, 100)


@pytest.mark.parametrize(
    ("designs", "settings", "cause"),
    [
        ({}, {}, "there is no design"),
        (products, {"grid": {"width": []}}, "no value for 'width'"),
        (products, {"grid": [8, 16]}, "a grid has the values"),
        (tools.NETLISTS / "rv32m_mul.ir", {"grid": {"W": [1]}}, "a grid needs a function"),
        (LATE, {"intervals": [0]}, "the interval must be"),
        (LATE, {"reset": "rst"}, "a reset is named only"),
    ],
)
def test_bad_settings(designs, settings, cause, tmp_path):
    with pytest.raises(xlsshare.InputError, match=cause):
        explore(designs, tmp_path, **settings)


@pytest.mark.parametrize("flags", ["--interval 4-2", "--interval x", "--grid W", "--grid W=1,"])
def test_bad_flags(command, flags):
    assert flags.split()[0] in command("explore", LATE, "-o", "out", *flags.split(), status=2).err


def test_a_bound_is_missed_as_measured(tmp_path):
    def folding_is_slow(verilog):
        return (50, 9e6) if "shared_" in verilog else (100, 100)

    found = explore(LATE, tmp_path, max_delays=[1, "1000ns"], synthesize=folding_is_slow)
    assert [(point.folds, point.meets_bound) for point in found.points] == [(0, True), (1, False)]
    assert "a measured 9,000,000 ps" in found.missed_bounds[0]
