"""Procs, blocks and DSLX in, and XLS IR back out."""

import importlib.util
import subprocess
import sys

import pytest

import xlsshare
from tests.support import designs, tools

DESIGNS = tools.ROOT / "tests" / "designs"
# XLS aborts on some of its own test files, so it meets them in a child process.
ORACLE = """
import os, sys, xlsshare
from tests.support import tools

def passes(call):
    if not (child := os.fork()):
        try:
            call()
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(child, 0)[1]

xls, paths = tools.xls_library(), sys.argv[1:]
for before, after in zip(paths[::2], paths[1::2]):
    old, new = open(before).read(), open(after).read()
    if passes(lambda: xls.Package.parse_ir(old).verify()):
        print("parsed", passes(lambda: xls.Package.parse_ir(new).verify()), before)
        for entity in (e for e in xlsshare.load(before).entities if e.kind == "fn"):
            def run(text):
                return tools.interpret(text, entity, tools.random_rows(entity, 8))
            if "mulp(" not in old and passes(lambda: run(old)):
                print("ran", passes(lambda: run(old) == run(new) or 1 / 0), before)
"""


def round_trip(design):
    text = designs.text_of(design, ".ir")
    assert xlsshare.fingerprint(designs.from_ir(text)) == xlsshare.fingerprint(design)
    return text


def test_every_proc_under_the_top_is_optimized_and_keeps_its_boundary():
    design = xlsshare.load(DESIGNS / "network.ir")
    result = xlsshare.optimize(design)
    assert sorted(fold.entity for fold in result.folds) == ["child", "parent"]
    assert (designs.multipliers(result.design), result.verdict) == (2, "proved")
    text = round_trip(result.design)
    for kept in ("top proc parent<a: bits[16] in, b: bits[16] out>", "= trace(", "= cover("):
        assert kept in text
    assert xlsshare.verify(design, designs.from_ir(text))
    tools.xls_library().Package.parse_ir(text).verify()


@pytest.mark.parametrize("suffix", [".v", ".py"])
def test_a_proc_as_a_netlist_gets_the_route(suffix):
    with pytest.raises(xlsshare.InputError, match=r"write \.ir .* or give xlsshare the block IR"):
        designs.text_of(xlsshare.load(DESIGNS / "network.ir"), suffix)


def test_blocks_fold_across_load_enables():
    design = xlsshare.optimize(xlsshare.load(DESIGNS / "blocks.ir")).design
    assert designs.multipliers(design) == 1
    tools.xls_library().Package.parse_ir(round_trip(design)).verify()
    rows = [
        {"rst": rst, "s": s, "a": a, "b": 7}
        for rst, s, a in ((1, 0, 0), (0, 0, 4), (0, 1, 2), (0, 0, 3), (0, 0, 0))
    ]
    expected = [{"y": one << 12 | two} for one, two in ((3, 5), (3, 12), (14, 12), (14, 42))]
    assert designs.simulated(design, rows)[1:] == expected
    trace = tools.icarus(designs.text_of(design, ".v"), design.main, rows, ["clk"])
    assert tools.numbers(trace[1:]) == expected


def test_xls_generates_code_from_a_result():
    design = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "rv32m_mul.ir")).design
    package = tools.xls_library().Package.parse_ir(designs.text_of(design, ".ir"))
    made = package.schedule_and_codegen(generator="combinational", use_system_verilog=False)
    assert made.get_verilog_text().count(" * ") == 1
    tools.assert_drops_in(made.get_verilog_text(), design)


def test_the_files_of_xls_itself(tmp_path):
    tools.need("xls")
    paths, pairs, refused = sorted(tools.shared("xls-ir").rglob("*.ir")), [], []
    for number, path in enumerate(paths):
        try:
            design = xlsshare.load(path)
        except xlsshare.InputError as error:
            refused.append(error.cause)
        else:
            (copy := tmp_path / f"{number}.ir").write_text(round_trip(design))
            pairs += path, copy
    assert all(cause.startswith("scheduled_") for cause in refused), refused
    assert len(refused) <= 0.03 * len(paths)
    command = [sys.executable, "-c", ORACLE, *pairs]
    done = subprocess.run(command, cwd=tools.ROOT, capture_output=True, text=True, check=True)
    answers = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
    assert [answer for answer in answers if answer[1:2] == ["False"]] == []
    assert sum(answer[0] == "ran" for answer in answers) > 100


def test_dslx_means_what_its_ir_does():
    tools.need("xls")
    source = xlsshare.load(tools.NETLISTS / "rv32m_mul.x")
    result = xlsshare.optimize(source).design
    assert (source.main.name, designs.multipliers(result)) == ("rv32m_mul", 1)
    xlsshare.assert_behaves_alike(result, tools.NETLISTS / "rv32m_mul.ir")


def test_a_dslx_error_has_its_line(tmp_path):
    tools.need("xls")
    (path := tmp_path / "my design.x").write_text("fn main(a: u8) -> u8 {\n  a + missing\n}\n")
    with pytest.raises(xlsshare.InputError, match=r"my design\.x:2:\d+: .*missing"):
        xlsshare.load(path)


def test_dslx_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(xlsshare.InputError, match=r'pip install "\.\[dslx\]"'):
        xlsshare.load(tools.NETLISTS / "rv32m_mul.x")
