"""`explore` with workers that are late, absent, killed or of another version."""

import json
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future
from dataclasses import replace
from types import SimpleNamespace

import pyrtl
import pytest

import xlsshare
from tests.support import tools
from tests.test_explore import pair
from tests.test_mappings import ParityOfAnyWidth
from xlsshare.exploration import executors
from xlsshare.support import deadline
from xlsshare.support.workers import can_fork


class Elsewhere(Executor):
    """Runs each task at once, on a clock that is `offset` seconds from this one."""

    def __init__(self, offset):
        self.offset = offset

    def submit(self, function, *arguments):
        now, future = deadline.time.monotonic, Future()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: now() + self.offset))
            future.set_result(function(*arguments))
        return future


class Nowhere(Executor):
    def submit(self, function, *arguments):
        return Future()


@pytest.mark.parametrize(("offset", "limit", "folds"), [(1e6, 1e5, 1), (-1e6, 1e-9, 0)])
def test_a_time_limit_holds_on_another_clock(tmp_path, offset, limit, folds):
    settings = {"max_delays": [2], "time_limit": limit, "executor": Elsewhere(offset)}
    found = xlsshare.explore(pair(tmp_path, "d"), tmp_path / "out", **settings)
    assert (found.points[-1].folds, found.reached_time_limit) == (folds, not folds)


def test_a_task_that_waited_gets_no_more_time(monkeypatch):
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=iter([100, 150]).__next__))
    assert [deadline.Countdown("waited", 60).deadline() for _ in range(2)] == [160, 160]


def test_a_time_limit_holds_with_no_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_GRACE_SECONDS", 0)
    found = xlsshare.explore(pair(tmp_path, "d"), tmp_path, time_limit=0.01, executor=Nowhere())
    assert [(point.folds, point.verdict) for point in found.points] == [(0, "proved")]
    assert (found.unanswered, found.reached_time_limit) == (1, True)
    assert json.loads((tmp_path / "points.json").read_text())["reached_time_limit"]
    assert "the time limit was reached" in (tmp_path / "index.html").read_text()
    assert not list(tmp_path.glob("cache/*"))


ON_A_CLUSTER = """
import subprocess, sys
from distributed import Client, LocalCluster

def explore(out):
    command = "-m", "xlsshare", "explore", "d.ir", "-o", out, "--max-delay", "2", "--scheduler"
    print(subprocess.call([sys.executable, *command, cluster.scheduler_address], stdout=2))

if __name__ == "__main__":
    sys.modules["xlsshare"] = None  # the scheduler runs in this process
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
        explore("same")
        client.run(exec, "import xlsshare; xlsshare.__version__ = '0.1.0'")
        explore("other")
"""


def test_only_the_workers_need_xlsshare_and_in_this_version(tmp_path):
    tools.need("distributed")
    pair(tmp_path, "d")
    (tmp_path / "cluster.py").write_text(ON_A_CLUSTER)
    paths = {**os.environ, "PYTHONPATH": str(tools.ROOT)}
    run = subprocess.run(
        [sys.executable, "cluster.py"], cwd=tmp_path, env=paths, capture_output=True, text=True
    )
    assert run.stdout.split() == ["0", "2"], run.stderr
    assert f"has xlsshare 0.1.0; each needs xlsshare {xlsshare.__version__}" in run.stderr
    assert (tmp_path / "same/points.json").exists() and not (tmp_path / "other").exists()


@pytest.mark.parametrize("base", [Exception, UnicodeDecodeError])
def test_an_assertion_with_its_own_exception_class(tmp_path, base):
    class TooLargeError(base):
        def __init__(self, *, limit):
            self.limit = limit

        def __str__(self):
            return f"a is over {self.limit}"

    def checked():
        a, y = pyrtl.Input(8, "a"), pyrtl.Output(8, "y")
        y <<= a + 1
        pyrtl.rtl_assert(a != 255, TooLargeError(limit=254))

    found = xlsshare.explore(checked, tmp_path, jobs=2)
    assert found.failures == ()
    block = runpy.run_path(tmp_path / found.points[0].pyrtl)["build"]()
    simulation = pyrtl.Simulation(pyrtl.SimulationTrace(block=block), block=block)
    with pytest.raises(Exception, match="a is over 254"):
        simulation.step({"a": 255})


def test_a_mapping_that_no_other_process_could_load(tmp_path):
    class Local(ParityOfAnyWidth):
        pass

    mapper = xlsshare.default_mapper()
    mapper.register(Local())
    found = xlsshare.explore(pair(tmp_path, "d"), tmp_path, max_delays=[2], mapper=mapper, jobs=2)
    assert (found.failures, found.points[-1].folds) == ((), 1)


class Killer(ParityOfAnyWidth):
    ops = (xlsshare.Op.UMUL,)

    def needs(self, b, original):
        assert multiprocessing.parent_process()
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_fails_only_its_design(tmp_path):
    if not can_fork():
        pytest.skip("the points would be solved in this process")
    mapper = xlsshare.default_mapper()
    mapper.register(Killer())
    (wire := tmp_path / "w.v").write_text("module w(input a, output y); assign y = a; endmodule")
    settings = {"mapper": mapper, "jobs": 2}
    found = xlsshare.explore([pair(tmp_path, "d"), wire], tmp_path / "out", **settings)
    (failure,) = found.failures
    assert "d.ir: a worker" in failure and "kill" in failure.lower()
    assert [point.design for point in found.points] == [str(wire)]


def test_a_worker_elsewhere_needs_no_shared_folder(tmp_path):
    copies = [pair(tmp_path, "alpha"), pair(tmp_path, "beta")]
    first = xlsshare.explore(copies, tmp_path / "out", max_delays=[2], executor=Elsewhere(0))
    again = xlsshare.explore(copies, tmp_path / "out", max_delays=[2], executor=Nowhere())
    assert (first.solved, again) == (2, replace(first, solved=0))
