"""Procs, blocks and DSLX in, and XLS IR back out."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.boundary import Effect

DESIGNS = tools.ROOT / "tests" / "designs"
FAITHFUL = tools.ROOT / "tests" / "faithful"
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


@pytest.mark.parametrize("failure", ['fail!("bad_op", u8:0)', '{ assert!(a > u8:9, "low"); a }'])
def test_a_dslx_top_that_can_fail_is_the_top(command, failure):
    tools.xls_library()
    Path("m.x").write_text(f"""fn helper(a: u8) -> u8 {{ a + u8:1 }}
    fn main(s: u2, a: u8) -> u8 {{ match s {{ u2:0 => helper(a), u2:1 => a, _ => {failure} }} }}""")
    assert "main: the top, which is written as m" in command("opt", "m.x", "-o", "m.ir").out
    text, rows = Path("m.ir").read_text(), [{"s": 0, "a": 4}, {"s": 1, "a": 4}]
    assert tools.interpret(text, xlsshare.load("m.ir").main, rows) == [{"out": 5}, {"out": 4}]
    assert len(list(xlsshare.load("m.ir").main.each(Effect))) == 1


def test_no_helper_stands_in_for_a_parametric_main(command):
    tools.xls_library()
    Path("m.x").write_text("fn helper(a: u8) -> u8 { a }\nfn main<N: u32>(a: uN[N]) -> uN[N] { a }")
    assert "the parameter 'N' of main has no default" in command("opt", "m.x", status=2).err


def test_several_writes_to_one_register():
    text = (FAITHFUL / "mw.ir").read_text()
    design = designs.from_ir(text)
    rows = [{"s": s, "a": 3, "c": 9} for s in (1, 0, 0)]
    trace = tools.icarus(designs.text_of(design, ".v"), design.main, rows, ["clk"])
    assert tools.numbers(trace[1:]) == [{"y": 3}, {"y": 9}]
    tools.xls_library().Package.parse_ir(designs.text_of(design, ".ir")).verify()
    with pytest.raises(xlsshare.InputError, match=r"test.ir:10:.*each need load_enable="):
        designs.from_ir(text.replace(", load_enable=n", ""))


def test_no_read_of_a_state_that_is_read_twice_has_its_name():
    design = xlsshare.load(FAITHFUL / "reads.ir")
    text = designs.text_of(design, ".ir")
    assert (text.count("= state_read("), "\n  s:" in text) == (2, False)
    assert xlsshare.fingerprint(designs.from_ir(text)) == xlsshare.fingerprint(design)


def test_a_parameter_named_out():
    design = xlsshare.optimize(xlsshare.load(FAITHFUL / "keyword_names.ir")).design
    rows = [{"input": 3, "bit": 5, "logic": 1, "out": 7}]
    assert designs.simulated(design, rows) == [{"out_1": 21}]
    bench = """module bench; wire [15:0] y; keyword_names d(8'd3, 8'd5, 1'b1, 8'd7, y);
      initial #1 $display("%0d", y); endmodule"""
    assert tools.run_icarus(bench, designs.text_of(design, ".v")) == "21\n"


def test_a_dslx_error_has_its_line(tmp_path):
    tools.need("xls")
    (path := tmp_path / "my design.x").write_text("fn main(a: u8) -> u8 {\n  a + missing\n}\n")
    with pytest.raises(xlsshare.InputError, match=r"my design\.x:2:\d+: .*missing"):
        xlsshare.load(path)


def test_dslx_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(xlsshare.InputError, match=r'pip install "\.\[dslx\]"'):
        xlsshare.load(tools.NETLISTS / "rv32m_mul.x")
