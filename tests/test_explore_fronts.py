"""Which points beat which, what comes from XLS, and what the terminal and the page say."""

import html
import json
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.test_explore import pair
from tests.test_explore_settings import DOT
from tests.test_explore_workers import Elsewhere, Nowhere
from tests.test_pages import OFFLINE
from xlsshare.cost.model import Cost
from xlsshare.tools import synthesis

POWER = tools.NETLISTS / "sequential" / "power4.v"
LIBERTY = tools.ROOT / "tests" / "designs" / "tiny.lib"
TAPS = """proc taps<W: u32 = {u32:8}> {
    i: chan<uN[W][4]> in; o: chan<uN[W]> out;
    config(i: chan<uN[W][4]> in, o: chan<uN[W]> out) { (i, o) }
    init {}
    next(s: ()) { let (t, x) = recv(join(), i); send(t, o, x[0] * x[1] + x[2] * x[3]); }
}
"""
# The cells of a table that reach past it or past their own edges, and the width of the page.
CUT_OFF = """() => [
  [...document.querySelectorAll(".scroll, td, th")]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText),
  document.documentElement.scrollWidth,
]"""


@pytest.fixture
def dot(tmp_path):
    (path := tmp_path / "dot.v").write_text(DOT)
    return path


def stepped_costs(area, delay):
    """Make a synthesis in which a stepped design has these figures, and any other 100 and 100."""
    return lambda verilog: (area, delay) if "step_ready" in verilog else (100, 100)


@pytest.mark.parametrize(
    ("stepped", "intervals"),
    [((101, 60), [1]), ((100, 50), [1]), ((99, 60), [1, 2]), ((101, 49), [2, 1]), ((99, 49), [2])],
    ids=["larger and slower", "equal", "smaller", "faster", "better"],
)
def test_the_time_for_a_result_is_interval_times_delay(dot, tmp_path, stepped, intervals):
    found = xlsshare.explore(
        dot, tmp_path, intervals=[2], synthesize=stepped_costs(*stepped), jobs=1, effort="low"
    )
    assert [point.interval for point in found.points] == intervals


def test_the_original_takes_the_place_of_the_points_that_it_beats(tmp_path):
    def folding_is_worse(verilog):
        return (110, 110) if "shared_" in verilog else (100, 100)

    path = pair(tmp_path, "d")
    found = xlsshare.explore(path, tmp_path, max_delays=[2], synthesize=folding_is_worse, jobs=1)
    (point,) = found.points
    assert (point.is_original, point.folds, point.figures) == (True, 0, (100, 100))
    for netlist in (point.verilog, point.ir):
        assert xlsshare.fingerprint(xlsshare.load(path)) == point.fingerprint
        assert xlsshare.verify(xlsshare.load(path), xlsshare.load(tmp_path / netlist))


def test_a_function_gets_the_ir_that_opt_writes(tmp_path):
    path = pair(tmp_path, "d")
    point = xlsshare.explore(path, tmp_path, max_delays=[2], jobs=1).points[-1]
    xlsshare.save(xlsshare.optimize(xlsshare.load(path), max_delay=2).design, tmp_path / "opt.ir")
    assert point.folds and point.verilog
    assert (tmp_path / point.ir).read_text() == (tmp_path / "opt.ir").read_text()


def test_a_proc_over_a_grid(command):
    library = tools.xls_library()
    Path("taps.x").write_text(TAPS)
    flags = "--grid", "W=12,16", "--interval", "2", "--max-delay", "2", "--jobs", "1"
    out = command("explore", "taps.x", "-o", "out", *flags).out
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert {(p["parameters"]["W"], p["interval"]) for p in points} >= {(12, 2), (16, 2)}
    for point in points:
        text = Path("out", point["ir"]).read_text()
        library.Package.parse_ir(text).verify()
        assert f"(bits[{point['parameters']['W']}]," in text
        assert (point["verilog"], point["pyrtl"], point["ir"] in out) == (None, None, True)
        assert f'href="{point["ir"]}"' in Path("out/index.html").read_text()
    assert "activations of a proc" in out and "reset" not in out


def test_a_proc_cannot_be_measured_and_stops_nothing_else(tmp_path):
    tools.need("xls")
    (proc := tmp_path / "taps.x").write_text(TAPS)
    designs = [proc, pair(tmp_path, "d")]
    found = xlsshare.explore(designs, tmp_path, synthesize=lambda _: (1, 1), jobs=1)
    (failure,) = found.failures
    assert "--synthesize needs Verilog; 'taps' is a proc" in failure and found.points


def test_every_kind_of_point_is_cached(tmp_path, monkeypatch):
    measured = []

    def synthesize(verilog, *_):
        measured.append(verilog)
        return Cost(len(verilog), 100)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(synthesis, "synthesize", synthesize)
    settings = {"intervals": [2], "sequential": True, "max_delays": [2], "synthesize": LIBERTY}
    first = xlsshare.explore(POWER, tmp_path / "out", executor=Elsewhere(0), **settings)
    assert (first.solved, bool(measured)) == (8, True)
    measured.clear()
    for where in ({"executor": Nowhere()}, {"jobs": 1}):
        again = xlsshare.explore(POWER, tmp_path / "out", **where, **settings)
        assert (again, measured) == (replace(first, solved=0), [])


def test_the_terminal_and_the_page_say_the_same(command, dot):
    flags = "--interval", "2", "--max-delay", "2", "--jobs", "1"
    run = command("explore", dot, POWER, "-o", "out", *flags)
    stored = json.loads(Path("out/points.json").read_text())
    page = html.unescape(Path("out/index.html").read_text())
    for line in (*stored["limits"], *stored["hints"], *stored["notes"]):
        assert line in run.out + run.err and line in page
    for wanted in ("the reader is trusted", "holds step_valid", "--sequential may find more"):
        assert wanted in run.out
    assert len(re.findall(r"(?m)results/s \(1\.00\) .*the original$", run.out)) == 2
    assert len(re.findall(r'"Options">the original', page)) == 2
    for point in stored["points"]:
        rate = f"({point['original_delay'] / (point['interval'] * point['delay']):.2f})"
        assert f"results/s {rate}  {point['verilog']}" in run.out
        assert re.search(rf'"M results/s">[\d,.]+ {re.escape(rate)}', page)
    own = [point for point in stored["points"] if point["design"] == str(dot)]
    for one, other in pairwise(own):
        assert one["throughput"] > other["throughput"] and one["area"] > other["area"]


def test_nothing_is_cut_off(tmp_path):
    tools.need("chromium")
    tools.need("playwright")
    from playwright.sync_api import sync_playwright

    def large_figures(verilog):
        return (1_234_567, 123_456) if "step_ready" in verilog else (7_654_321, 234_567)

    settings = {"intervals": [2], "sequential": True, "max_delays": ["1234.5ps"], "jobs": 1}
    xlsshare.explore({"a_long_name_" * 8: POWER}, tmp_path, synthesize=large_figures, **settings)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        for width in (320, 720):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(CUT_OFF) == [[], width]
