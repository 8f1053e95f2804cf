"""The commands, as users meet them."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import xlsshare
from tests.support import large, tools
from xlsshare.flow import entity
from xlsshare.flow import verify as comparison

MUL, TRAPS = tools.NETLISTS / "rv32m_mul.ir", tools.ROOT / "tests" / "traps"
XLSSHARE = [sys.executable, "-m", "xlsshare"]


def test_opt_writes_every_format_and_says_what_it_did(command):
    run = command("opt", MUL, "-o", "new/m.py", "-o", "m.V", "-o", "m.ir", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert (report["version"], report["verdict"]) == (1, "proved")
    assert report["after"]["area"] < 0.55 * report["before"]["area"]
    saved = report["before"]["area"] - report["after"]["area"]
    assert 0 < sum(fold["saving"] for fold in report["folds"]) <= saved + 1
    assert {"read", "choose", "verify", "write"} <= report["seconds"].keys()
    for name in ("umul.6", "smul.54", "smul.56", "umul.59"):
        assert f"{name} (" in run.out
    assert re.search(r"area +[\d,]+ -> [\d,]+ um2 \(0\.\d\d\), estimated", run.out)
    assert Path("m.V").read_text().count(" * ") == 1
    assert command("fingerprint", "m.ir").out == f"{report['after']['fingerprint']}  m.ir\n"


def test_with_no_output_nothing_is_written(command):
    assert "proved" in command("opt", MUL).out
    assert not list(Path().iterdir())


def test_no_fold(command):
    command("opt", MUL, "--no-fold", "-o", "m.ir")
    marks = {line.split()[0] for line in command("fingerprint", MUL, "m.ir").out.splitlines()}
    assert len(marks) == 1


@pytest.mark.parametrize(("check", "verdict"), [("simulate", "tested"), ("off", "unchecked")])
def test_the_verdict_says_what_was_done(command, check, verdict):
    assert f"verdict  {verdict}:" in command("opt", MUL, "--verify", check).out


def test_a_file_as_people_save_it(command):
    text = f"\ufeff{MUL.read_text()}// größe\n".replace("\n", "\r\n")
    Path("my design.IR").write_bytes(text.encode())
    command("opt", "my design.IR", "-o", "odd.v")
    command("opt", MUL, "-o", "clean.v")
    assert Path("odd.v").read_bytes() == Path("clean.v").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.ir"], "missing.ir: cannot read: No such file"),
        (["m.txt"], "m.txt: the suffix must be one of"),
        ([MUL, MUL], "only a Verilog design can span several files"),
        ([MUL, "-o", "m.vhdl"], "m.vhdl: the suffix must be one of"),
        ([MUL, "-o", MUL], "already an input or an output"),
        ([MUL, "-o", "folder.py"], "folder.py: cannot write: it is a folder"),
        ([MUL, "--report", "r.txt"], "r.txt: a report's suffix must be"),
        ([MUL, "--max-delay", "2500"], "write 2500ps for a time"),
        ([MUL, "--max-delay", "nan"], "must be a ratio (1.1) or a time (2500ps)"),
        (
            [MUL, "--target", "asic"],
            "the target must be ecp5, fpga, ice40up, sky130, xc7 or a .json file",
        ),
        ([MUL, "--top", "other"], "there is no 'other'"),
        ([MUL, "-P", "W"], "-P needs NAME=VALUE"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(command, arguments, message):
    Path("folder.py").mkdir()
    Path("old.v").write_text("kept")
    run = command("opt", "-o", "old.v", *arguments, status=2)
    assert (message in run.err, run.err.count("\n"), run.out) == (True, 1, ""), run
    assert sorted(path.name for path in Path().iterdir()) == ["folder.py", "old.v"]
    assert Path("old.v").read_text() == "kept"


def test_a_result_that_differs_is_never_written(command, monkeypatch):
    monkeypatch.setattr(entity, "first_difference", lambda *_: "y is 1 and 2")
    assert "Nothing was written" in command("opt", MUL, "-o", "m.v", status=70).err
    assert not Path("m.v").exists()


def test_any_fault_exits_70_and_never_1(command, monkeypatch):
    monkeypatch.setattr(comparison, "verify", lambda *_, **__: {}["key"])
    error = command("verify", MUL, MUL, status=70).err
    assert (error.count("\n"), "internal error: KeyError" in error) == (1, True)


@pytest.mark.parametrize(
    ("design", "options", "line"),
    [
        (MUL, [], r"umul\.59 .*: shared: on shared_\w+, with"),
        (MUL, ["--keep", "umul.59", "--node", "umul.59"], r"umul\.59 .*: pinned: it is to be kept"),
        (TRAPS / "exclusion_not_transitive.ir", [], r": visible together: with \w+, when \w+=\d"),
        (TRAPS / "crossed_chains.ir", [], r": would close a loop: with \w+, since one waits"),
        (TRAPS / "late_selector.v", ["--max-delay", "1.0"], r"p .*: too slow: "),
        (TRAPS / "two_clock_domains.v", [], ": other clock: "),
        (TRAPS / "constant_operands.v", [], ": no mapping: "),
    ],
)
def test_explain(command, design, options, line):
    assert re.search(line, command("explain", design, *options).out)


def test_explain_gives_the_figures_of_a_fold_that_does_not_pay(command):
    Path("m.v").write_text(
        "module m(input s, input [31:0] a, b, c, d, output [31:0] y, z);\n"
        "assign y = s ? a + b : d, z = s ? b : c + d; endmodule"
    )
    out = command("explain", "m.v", "--target", "fpga").out
    assert re.search(r"does not pay: with \w+: \d+ LUT4 shared, against \d+ apart", out)


@pytest.mark.parametrize("arguments", [["--help"], ["fingerprint", MUL]])
def test_quick_commands_import_no_solver(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "xlsshare", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imported
    assert not re.search("ortools|bitwuzla|z3|numpy", imported)


def test_the_same_bytes_in_every_process(tmp_path):
    for seed in "12":
        outputs = [f"-o{tmp_path}/{seed}.{suffix}" for suffix in ("v", "py", "ir")]
        command = [*XLSSHARE, "opt", tools.NETLISTS / "bitmanip32.ir", "--jobs", seed, *outputs]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
    for path in tmp_path.glob("1.*"):
        assert path.read_bytes() == path.with_stem("2").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="children are found through /proc")
def test_ctrl_c_leaves_no_file_and_no_child(tmp_path):
    (source := tmp_path / "big.ir").write_text(large.states(400).ir)
    command = [*XLSSHARE, "opt", source, "-o", tmp_path / "m.v", "--jobs", "2"]
    run = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children")
    while run.poll() is None and not children.read_text():
        time.sleep(0.01)
    time.sleep(0.1)
    os.killpg(run.pid, signal.SIGINT)
    assert (run.communicate()[1].strip(), run.returncode) == ("", 130)
    assert list(tmp_path.iterdir()) == [source]
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)


def test_optimize_asks_for_a_design_in_place_of_a_path():
    with pytest.raises(xlsshare.InputError, match="call load first"):
        xlsshare.optimize("alu.v")
