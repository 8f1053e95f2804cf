"""Fronts, the cache, and executors."""

import csv
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import xlsshare
from tests.support import tools
from tests.test_mappings import ParityOfAnyWidth

LATE = tools.ROOT / "tests" / "traps" / "late_selector.v"
MUL = tools.NETLISTS / "rv32m_mul.ir"
PAIR = """package p
top fn {0}(s: bits[1], a: bits[12], b: bits[12], c: bits[12]) -> bits[12] {{
  {1}
  {2}
  ret {0}_r: bits[12] = sel(s, cases=[{0}_p, {0}_q])
}}"""


def pair(folder, name, order=1):
    lines = (
        f"{name}_p: bits[12] = umul(a, b)",
        f"{name}_q: bits[12] = umul({', '.join('ac'[::order])})",
    )
    (path := folder / f"{name}.ir").write_text(PAIR.format(name, *lines[::order]))
    return path


def test_a_front(command):
    design = tools.NETLISTS / "bitmanip32.ir"
    command("explore", design, "-o", "out")
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert len({point["fingerprint"] for point in points}) == len(points) >= 3
    assert all(a["delay"] < b["delay"] and a["area"] > b["area"] for a, b in pairwise(points))
    rows = csv.DictReader(Path("out/points.csv").read_text().splitlines())
    assert [row["verilog"] for row in rows] == [point["verilog"] for point in points]
    page = Path("out/index.html").read_text()
    for point in points:
        assert page.count(f'href="{point["verilog"]}"') == 2  # its dot and its row
        xlsshare.assert_behaves_alike(design, Path("out", point["pyrtl"]), cycles=30)
    assert "0 solved in this run" in command("explore", design, "-o", "out").out
    assert json.loads(Path("out/points.json").read_text())["points"] == points


def test_a_renamed_copy_is_not_solved_again(tmp_path):
    first, second = pair(tmp_path, "alpha"), pair(tmp_path, "beta")
    both = xlsshare.explore([first, second], tmp_path / "out", max_delays=[2])
    alpha, beta = both.points
    assert (both.solved, alpha.fingerprint, alpha.folds) == (2, beta.fingerprint, 1)
    text = (tmp_path / "out" / beta.verilog).read_text()
    assert ("module beta" in text, "alpha" in text) == (True, False)


def test_whatever_can_change_a_result_is_in_the_key(tmp_path):
    design, mapper = pair(tmp_path, "d"), xlsshare.default_mapper()
    mapper.register(ParityOfAnyWidth())
    changes = [{}, {"targets": ["fpga"]}, {"keep": ["d_p"]}]
    for change in (*changes, {"effort": "low"}, {"mapper": mapper}):
        settings = {"max_delays": [2], "jobs": 1} | change
        runs = [xlsshare.explore(design, tmp_path / "out", **settings) for _ in range(2)]
        assert [run.solved for run in runs] == [2, 0], change
    assert xlsshare.explore(design, tmp_path / "out", max_delays=[3], jobs=1).solved == 1
    reordered = pair(tmp_path, "d", -1)
    assert xlsshare.explore(reordered, tmp_path / "out", max_delays=[3], jobs=1).solved == 2


def test_a_damaged_or_missing_entry_is_redone(tmp_path):
    settings = {"max_delays": [1, 2, 3], "cache": tmp_path / "cache", "jobs": 1}
    first = xlsshare.explore(design := pair(tmp_path, "d"), tmp_path / "one", **settings)
    cut, changed, lost, _ = (tmp_path / "cache").iterdir()
    cut.write_bytes(cut.read_bytes()[:-20])
    changed.write_text(changed.read_text().replace(",12,", ",11,"))
    lost.unlink()
    assert xlsshare.explore(design, tmp_path / "two", **settings) == replace(first, solved=3)


def test_two_sweeps_at_once(tmp_path):
    command = [sys.executable, "-m", "xlsshare", "explore", MUL, "-o", tmp_path, "--jobs", "1"]
    runs = [subprocess.Popen([*command, "--max-delay", "1", "--max-delay", "2"]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert xlsshare.explore(MUL, tmp_path, max_delays=[1, 2]).solved == 0


def test_one_bad_design_does_not_stop_the_rest(command):
    (folder := Path("variants")).mkdir()
    pair(folder, "good")
    (folder / "bad.ir").write_text("package p\nfn")
    run = command("explore", folder, "-o", "out", "--max-delay", "2", status=2)
    assert run.err.startswith("error: variants/bad.ir:2:3: expected")
    stored = json.loads(Path("out/points.json").read_text())
    assert ([p["design"] for p in stored["points"]], len(stored["failures"])) == (
        ["variants/good.ir"],
        1,
    )


def test_measured_figures_stand_beside_the_estimates(tmp_path):
    liberty = tools.ROOT / "tests" / "designs" / "tiny.lib"
    found = xlsshare.explore(pair(tmp_path, "d"), tmp_path, max_delays=[1, 2], synthesize=liberty)
    assert found.points
    assert all(point.measured_area > 0 and point.measured_delay > 0 for point in found.points)
    assert "Measured area" in (tmp_path / "index.html").read_text()


def test_any_executor(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        found = xlsshare.explore(LATE, tmp_path / "threads", max_delays=[1, 2], executor=threads)
    assert found == xlsshare.explore(LATE, tmp_path / "local", max_delays=[1, 2])


class DiesOnce(ParityOfAnyWidth):
    """Ends the first worker that uses it, in the middle of a point."""

    ops = (xlsshare.Op.UMUL,)

    def __init__(self, fuse):
        self.fuse = fuse

    def needs(self, b, original):
        try:
            self.fuse.unlink()
        except FileNotFoundError:
            return
        os._exit(1)


def test_dask_gives_the_same_points_with_a_worker_lost_midway(command, tmp_path):
    tools.need("distributed")
    from distributed import LocalCluster

    from xlsshare.exploration.executors import on_dask

    (fuse := tmp_path / "fuse").touch()
    mapper = xlsshare.default_mapper()
    mapper.register(DiesOnce(fuse))
    local = xlsshare.explore(LATE, "local", max_delays=[1, 2])
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster:
        with on_dask(cluster.scheduler_address) as executor:
            found = xlsshare.explore(
                LATE, "lost", max_delays=[1, 2], mapper=mapper, executor=executor
            )
        bounds = "--max-delay", "1", "--max-delay", "2"
        command("explore", LATE, "-o", "dask", *bounds, "--scheduler", cluster.scheduler_address)
    assert (found, fuse.exists(), len(found.points)) == (local, False, 2)
    assert Path("dask/points.json").read_bytes() == Path("local/points.json").read_bytes()


def test_the_script_for_users_to_copy(tmp_path):
    command = [sys.executable, tools.ROOT / "scripts" / "explore_variants.py", tmp_path, MUL]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"10% more delay saves an estimated \d+%: netlists/", out)
