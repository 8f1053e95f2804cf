"""Workers that are killed, programs that must end with the run, and want of memory."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.sources import PICK, TINY
from xlsshare.errors import InputError
from xlsshare.flow import verify as comparison
from xlsshare.support import memory, workers
from xlsshare.support.programs import map_in_threads, run_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux")
# Stands for Yosys: it leaves a file in TMPDIR, starts a child as Yosys starts ABC, and waits.
ENDLESS = """#!/bin/sh
[ "$1" = -V ] && exec echo Yosys 0.69
cp cells0.lib "$TMPDIR/copy.lib"
sleep 600 &
echo $$ $! >"$PIDS.part"; mv "$PIDS.part" "$PIDS"
wait
"""
LIBRARY_CALL = f"import xlsshare as x; x.optimize(x.load('m.v'), jobs=1, synthesize={str(TINY)!r})"


@pytest.fixture(autouse=True)
def _fork_at_once(monkeypatch):
    monkeypatch.setattr(workers, "_MIN_SECONDS_TO_FORK", 0)
    monkeypatch.setattr(workers, "can_fork", lambda: True)


def square_or_die(number, parent):
    if number % 7 == 3 and os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return number * number


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.02)
    return False


@pytest.mark.parametrize("count", [8, 200], ids=["one is killed", "all are killed"])
def test_the_work_of_a_killed_worker_is_done_again(count):
    parent = os.getpid()
    found = workers.Workers(2).map(lambda n: square_or_die(n, parent), range(count), "")
    assert found == [n * n for n in range(count)]


def test_workers_do_the_work_and_errors_come_through():
    assert len(set(workers.Workers(2).map(lambda _: os.getpid(), range(9), ""))) == 3
    with pytest.raises(ZeroDivisionError):
        workers.Workers(2).map(lambda n: 1 // (n - 5), range(9), "")


def test_a_killed_background_call_gives_none():
    parent = os.getpid()
    calls = [workers.Background(lambda n=n: square_or_die(n, parent)) for n in (2, 3)]
    assert [call.result() for call in calls] == [4, None]
    for call in calls:
        call.close()


def test_an_executor_goes_on_while_it_has_a_worker():
    with workers.local_executor(2) as executor:
        for number, square in ((3, None), (4, 16), (5, 25), (10, None), (4, None)):
            future = executor.submit(square_or_die, number, os.getpid())
            if square:
                assert future.result() == square
            else:
                with pytest.raises(InputError, match="a worker was killed"):
                    future.result()


def test_an_error_ends_the_programs_of_other_threads(tmp_path):
    def work(is_failing):
        if not is_failing:
            run_program(["sh", "-c", "sleep 600 & echo $! >p; mv p pid; wait"], folder=tmp_path)
        assert eventually((tmp_path / "pid").exists)
        raise KeyError

    with pytest.raises(KeyError):
        map_in_threads(work, [True, False], 2, "")
    assert eventually(lambda: not is_running(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    ("is_command", "victim", "stop", "message"),
    [
        (True, "run", signal.SIGTERM, ""),
        (True, "run", signal.SIGKILL, ""),
        (True, "child", signal.SIGKILL, "error: the run was killed"),
        (True, "yosys", signal.SIGKILL, "error: Yosys was killed"),
        (False, "run", signal.SIGTERM, ""),
        (False, "run", signal.SIGINT, "Traceback"),
    ],
)
def test_yosys_and_its_files_end_with_the_run(tmp_path, is_command, victim, stop, message):
    (tmp_path / "m.v").write_text("module m(input a, output y); assign y = a; endmodule")
    (tmp_path / "yosys").write_text(ENDLESS)
    (tmp_path / "yosys").chmod(0o755)
    (scratch := tmp_path / "tmp").mkdir()
    pids = tmp_path / "pids"
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": scratch, "PIDS": pids}
    arguments = ["-m", "xlsshare", "opt", "m.v", "--synthesize", TINY]
    run = subprocess.Popen(
        [sys.executable, *(arguments if is_command else ["-c", LIBRARY_CALL])],
        cwd=tmp_path,
        env=os.environ | variables,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert eventually(pids.exists)
    assert list(scratch.rglob("copy.lib"))
    started = [int(pid) for pid in pids.read_text().split()]
    if victim == "child":
        os.kill(int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()), stop)
    else:
        os.kill(run.pid if victim == "run" else started[0], stop)
    assert run.communicate()[1].strip().startswith(message)
    assert eventually(lambda: not any(map(is_running, started)))
    assert eventually(lambda: not list(scratch.iterdir()))


@pytest.mark.parametrize(
    "error", [MemoryError(), ImportError("libslang.so: failed to map segment from shared object")]
)
def test_too_little_memory(command, monkeypatch, error):
    def fail(*_, **__):
        raise error

    Path("m.v").write_text(PICK)
    monkeypatch.setattr(comparison, "verify", fail)
    assert "too little memory" in command("verify", "m.v", "m.v", status=2).err


@pytest.mark.parametrize(("limit", "status"), [(1 << 28, 2), (None, 70)])
def test_a_failure_in_c_is_for_want_of_memory_only_under_a_limit(
    command, monkeypatch, limit, status
):
    def fail(*_, **__):
        raise SystemError("error return without exception set")

    Path("m.v").write_text(PICK)
    monkeypatch.setattr(comparison, "verify", fail)
    monkeypatch.setattr(memory, "memory_limit", lambda: limit)
    command("verify", "m.v", "m.v", status=status)


def test_a_library_that_exits_is_not_taken_for_a_verdict(tmp_path):
    (tmp_path / "m.py").write_text("import os; os._exit(1)")
    command = [sys.executable, "-m", "xlsshare", "verify", tmp_path / "m.py", tmp_path / "m.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "ended early" in done.stderr) == (70, True)
