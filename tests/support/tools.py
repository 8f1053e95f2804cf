"""Outside tools as oracles. A test skips without its tool, except in CI, where it fails."""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from xlsshare.flow.output import output_for
from xlsshare.ir.boundary import Port
from xlsshare.simulation.stimulus import random_vectors
from xlsshare.tools.yosys import run_yosys

ROOT = Path(__file__).parents[2]
NETLISTS = ROOT / "netlists"
# Any other tool is a Python module.
PROGRAMS = ("iverilog", "chromium", "verilator", "git", "patch")


def need(tool):
    found = shutil.which(tool) if tool in PROGRAMS else importlib.util.find_spec(tool)
    if not found:
        (pytest.fail if os.environ.get("XLSSHARE_CI") else pytest.skip)(f"{tool} is not installed")


def shared(name):
    """Files that come from others, and are not part of the project."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not in a shared folder beside the checkout")
    return path


def xls_library():
    need("xls")
    return importlib.import_module("xls")


def _typed(type_, value):
    if type_.kind in ("bits", "token"):
        return f"{type_}:{value:#x}" if type_.kind == "bits" else "token"
    parts = (type_.element(k) for k in range(type_.count))
    listed = ", ".join(_typed(t, value >> low & (1 << t.width) - 1) for t, low, _ in parts)
    return f"({listed})" if type_.kind == "tuple" else f"[{listed}]"


def _flat(type_, value):
    if type_.kind == "bits":
        digits = value.to_string().partition(":")[2]
        return int(digits.replace("_", ""), 0)
    parts = (type_.element(k) for k in range(type_.count))
    return sum(_flat(t, value.get_element(k)) << low for k, (t, low, _) in enumerate(parts))


def interpret(text, entity, rows):
    """What XLS's interpreter makes of a function: for each row, its outputs by name."""
    xls = xls_library()
    package = xls.Package.parse_ir(text)
    package.verify()
    function = package.get_function(entity.name)
    ports = [element for element in entity.elements if element.kind == "port"]
    (output,) = (port for port in ports if port.direction == "output")
    results = []
    for row in rows:
        inputs = (_typed(p.type, row.get(p.name, 0)) for p in ports if p is not output)
        value = function.interpret([xls.parse_typed_value(text) for text in inputs])
        results.append({output.name: _flat(output.type, value)} if output.type.width else {})
    return results


def random_rows(entity, count, seed=0, clocks=()):
    ports = [port for port in entity.ports("input") if port.name not in clocks]
    vectors = random_vectors({port.pin(): port.type.width for port in ports}, count, seed)
    return [{pin.name: column[k] for pin, column in vectors.items()} for k in range(count)]


def run_icarus(*sources, top="bench"):
    need("iverilog")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"source{k}.sv") for k in range(len(sources))]
        for path, text in zip(paths, sources, strict=True):
            path.write_text(text)
        for command in (
            ["iverilog", "-g2012", "-s", top, "-o", "sim", *paths],
            ["vvp", "-n", "sim"],
        ):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def yosys_value(*sources):
    """The constant output `y` of the module `parent`, by Yosys's reader of SystemVerilog.

    That reader is strict about types, and takes the unpacked ports that Icarus 11 does not.
    """
    need("pyosys")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "all.sv")).write_text("\n".join(sources))
        log = run_yosys([f"read_slang -j 1 --top parent {path}", "flatten", "sat -show y"])
    return int(re.search(r"\\y +\S+ +\S+ +([01]+)", log)[1], 2)


def through_read_slang(sources, top):
    """Each source as plain Verilog, by way of Yosys's own reader of SystemVerilog."""
    need("pyosys")
    script = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"source{k}.sv") for k in range(len(sources))]
        for path, text in zip(paths, sources, strict=True):
            path.write_text(text)
            script += [
                f"read_slang -j 1 --compat vcs --top {top} {path}",
                "proc; memory_collect; bwmuxmap; opt_clean",
                f"write_verilog -noattr -noparallelcase {path.with_suffix('.v')}",
                "design -reset",
            ]
        run_yosys(script)
        return [path.with_suffix(".v").read_text() for path in paths]


def _literal(value, width):
    return f"{width}'bx" if value is None else f"{width}'h{value:x}"


def icarus(verilog, entity, rows, clocks=(), setup="", parameters=""):
    """For each row, the outputs as binary digits. Each clock then rises and falls in turn.

    An input whose value is None is x.
    """
    inputs = [port for port in entity.each(Port) if port.is_clock] + entity.ports("input")
    outputs = entity.ports("output")
    names = {port.name: f"p{k}" for k, port in enumerate((*inputs, *outputs))}
    show = f'$display("={" %b" * len(outputs)}", {", ".join(names[p.name] for p in outputs)});'
    widths = {port.name: port.type.width for port in inputs}
    ticks = "".join(f" {names[c]} = 1; #1 {names[c]} = 0; #1;" for c in clocks)
    steps = (
        "".join(f"{names[n]} = {_literal(v, widths[n])}; " for n, v in row.items())
        + f"#1 {show}{ticks}"
        for row in rows
    )
    wiring = ", ".join(f".\\{name} ({wire})" for name, wire in names.items())
    lines = [
        "module bench;",
        *(
            f"reg [{p.type.width - 1}:0] {names[p.name]}{' = 0' * (p.name in clocks)};"
            for p in inputs
        ),
        *(f"wire [{p.type.width - 1}:0] {names[p.name]};" for p in outputs),
        f"\\{entity.name} {parameters} dut({wiring});",
        f"initial begin #1 {setup} #1;",
        *steps,
        "$finish; end endmodule",
    ]
    printed = run_icarus("\n".join(lines), verilog).splitlines()
    trace = [line.split()[1:] for line in printed if line.startswith("=")]
    assert len(trace) == len(rows)
    return [dict(zip((port.name for port in outputs), row, strict=True)) for row in trace]


def numbers(trace):
    return [{name: int(digits, 2) for name, digits in row.items()} for row in trace]


def assert_refines(original, result):
    """Every bit that the original defines is the same in the result, and it defines some."""
    assert any("1" in digits or "0" in digits for row in original for digits in row.values())
    for step, (wanted, got) in enumerate(zip(original, result, strict=True)):
        for name in wanted:
            pairs = zip(wanted[name], got[name], strict=True)
            assert all(w == g or w not in "01" for w, g in pairs), (
                step,
                name,
                wanted[name],
                got[name],
            )


def assert_drops_in(source, design, clocks=(), resets=None, setup="", count=150):
    """Under Icarus, the design's Verilog does what `source` does. `resets` gives active levels."""
    rows = random_rows(design.main, count, clocks=clocks)
    for step, row in enumerate(rows):
        row |= {name: level ^ (step % 50 > 0) for name, level in (resets or {}).items()}
    texts = source, output_for(design, Path("design.v")).text
    assert_refines(*(icarus(text, design.main, rows, clocks, setup) for text in texts))
