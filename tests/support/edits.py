"""Edits a source, and holds the edited text against it in Icarus and in Verilator's lint."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import xlsshare
from tests.support import designs, tools


def edited(source, name="m.sv", force=False, **settings):
    """The result for a tree of one file, and that file's new text."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(source)
        design = xlsshare.load(Path(folder, name))
        if force:
            result = designs.forced(design, keep_hierarchy=True, **settings)
        else:
            result = xlsshare.optimize(design, keep_hierarchy=True, jobs=1, **settings)
    assert result.verdict == "proved"
    return result, result.design.tree[name].decode()


def assert_alike(source, text, parameters=None, defines="", count=60, first=1):
    """From row `first` on, every bit that the source defines is the same in the edited text."""
    entity = designs.from_verilog(defines + source, parameters=parameters or {}).main
    names = {port.name for port in entity.elements}
    clocks = ["clk"] if "clk" in names else []
    rows = tools.random_rows(entity, count, clocks=clocks)
    if "rst" in names:
        rows = [row | {"rst": int(k % 40 == 0)} for k, row in enumerate(rows)]
    given = ", ".join(f".{name}({value})" for name, value in (parameters or {}).items())
    traces = (
        tools.icarus(defines + each, entity, rows, clocks, parameters=given and f"#({given})")
        for each in (source, text)
    )
    tools.assert_refines(*(trace[first:] for trace in traces))


def lint_warnings(text, top="m"):
    """How often `verilator -Wall` gives each kind of warning."""
    tools.need("verilator")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.sv").write_text(text)
        command = ["verilator", "--lint-only", "-Wall", "-Wno-fatal", "--top-module", top, "m.sv"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    return Counter(re.findall(r"%((?:Warning|Error)(?:-\w+)?)", done.stderr))


def assert_no_new_warning(source, text, top="m"):
    assert not lint_warnings(text, top) - lint_warnings(source, top), text
