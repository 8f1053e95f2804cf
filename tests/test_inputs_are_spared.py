"""No file that a run read is written, whatever the route and the command."""

import importlib
import os
import sys
from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import tools
from tests.support.sources import FILES, MODEL, PICK, TINY, write
from xlsshare.flow import optimize
from xlsshare.support.files import write_files

VERILOG = [name for name in FILES if name.endswith(".v")]
REFUSAL = "already an input"


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(command, monkeypatch):
    """Runs a command that must be refused before it optimizes, and must change nothing."""
    write(FILES | {"model.json": MODEL, "rows.csv": "a\n1\n"})
    monkeypatch.setattr(optimize, "ending_by", None)  # every optimization starts with it

    def run(*arguments):
        before = everything()
        assert REFUSAL in command(*arguments, status=2).err
        assert everything() == before

    return run


@pytest.mark.parametrize("name", VERILOG)
def test_a_netlist_over_any_file_of_the_design(refused, name):
    refused("opt", "all.f", "-o", name)
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.save(xlsshare.load("all.f"), name)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("files.f", ["opt", "all.f", "-o", "link.v"]),
        ("model.json", ["opt", "all.f", "--target", "model.json", "--report", "link.json"]),
        ("rtl/table.v", ["simulate", "all.f", "--vcd", "link.vcd"]),
        ("rows.csv", ["simulate", "all.f", "--vectors", "rows.csv", "--vcd", "link.vcd"]),
        ("lib/two.v", ["verify", "all.f", "all.f", "--counterexample", "link.csv"]),
        ("cells.v", ["calibrate", "--liberty", "cells.v", "-o", "link.json"]),
    ],
)
def test_each_command_through_a_link(refused, link, name, arguments):
    link(name, arguments[-1])
    refused(*arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        "opt all.f -o new/../rtl/table.v",
        "opt all.f -o new/../",
        "opt all.f --target model.json --report new/../model.json",
        "simulate all.f --vectors rows.csv --vcd new/deep/../../rows.csv",
    ],
)
def test_through_a_folder_that_the_run_would_make(refused, arguments):
    refused(*arguments.split())


def test_a_sweep_over_what_its_function_opens(command):
    def generator():
        y = pyrtl.Output(name="y")
        y <<= pyrtl.Input(4, "a") + int(Path("points.csv").read_text())

    write({"points.csv": "3"})
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.explore(generator, ".")


def test_a_report_over_the_cell_library(refused):
    tools.need("pyosys")
    Path("cells.json").write_text(TINY.read_text())
    refused("opt", "all.f", "--synthesize", "cells.json", "--report", "cells.json")


def test_a_tree_over_a_nested_list(refused):
    write({"rtl/pick.v": PICK, "files.f": "# mine\nrtl/pick.v\n", "all.f": "-f files.f\n"})
    refused("opt", "all.f", "-o", "./")


def test_a_sweep_over_its_cost_model(refused):
    write({"front/points.json": MODEL})
    refused("explore", "all.f", "--target", "front/points.json", "-o", "front")


def test_a_sweep_over_the_source_of_a_loaded_design(command):
    design = xlsshare.load(write({"pick.v": PICK}))
    os.link("pick.v", "index.html")
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.explore(design, ".")


def test_a_dump_over_a_list(command):
    write({"pick.v": PICK, "all.f": "-f pick.00.original.txt", "pick.00.original.txt": "pick.v"})
    assert REFUSAL in command("opt", "all.f", "--dump", ".", status=2).err
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.optimize(xlsshare.load("all.f"), dump=".")
    assert Path("pick.00.original.txt").read_text() == "pick.v"


@pytest.mark.parametrize("keep_hierarchy", [False, True])
def test_a_result_over_its_source_from_another_folder(command, monkeypatch, keep_hierarchy):
    design = xlsshare.load(write({"rtl/pick.v": PICK}))
    result = xlsshare.optimize(design, keep_hierarchy=keep_hierarchy)
    monkeypatch.chdir("rtl")
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.save(result.design, "pick.v")
    assert Path("pick.v").read_text() == PICK


def test_a_result_over_the_model_that_it_was_optimized_with(command):
    design = xlsshare.load(write({"pick.v": PICK, "model.json": MODEL}))
    result = xlsshare.optimize(design, target="model.json")
    Path("link.v").symlink_to("model.json")
    with pytest.raises(xlsshare.InputError, match=REFUSAL):
        xlsshare.save(result.design, "link.v")


def test_a_file_that_another_design_came_from_may_be_written(command):
    design = xlsshare.load(write({"pick.v": PICK}))
    for _ in range(2):
        xlsshare.save(design, "out.v")
        assert xlsshare.verify(design, xlsshare.load("out.v"))
        command("opt", "out.v", "--no-fold", "-o", "again.v")
        command("opt", "pick.v", "--no-fold", "-o", "out.v")


@pytest.mark.parametrize("package", ["my_parts", "my_loaded_parts"])
def test_what_a_python_design_imports_or_opens(command, monkeypatch, package):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    generator = """import importlib, pathlib, pyrtl
def build():
    y = pyrtl.Output(name="y")
    width = importlib.import_module("my_late").WIDTH
    y <<= pyrtl.Input(width, "a") + int(pathlib.Path("step.v").read_text())
"""
    files = {
        "rtl/gen.py": generator,
        "rtl/my_late.py": f"from {package}.sizes import WIDTH\n",
        f"lib/{package}/__init__.py": "",
        f"lib/{package}/sizes.py": "from .base import WIDTH\n",
        f"lib/{package}/base.py": "WIDTH = 4\n",
        "step.v": "3",
    }
    write(files)
    monkeypatch.syspath_prepend(Path("lib").absolute())
    if package == "my_loaded_parts":
        importlib.import_module(f"{package}.sizes")
    for _ in ("from source", "from compiled modules"):
        design = xlsshare.load("rtl/gen.py")
        for name in files:
            with pytest.raises(xlsshare.InputError, match=REFUSAL):
                xlsshare.save(design, name)
    xlsshare.save(design, "rtl/netlist.py")


def test_what_a_dslx_design_imports(refused):
    tools.need("xls")
    write(
        {
            "m.x": "import parts.inner;\nfn main(a: u4) -> u4 { inner::f(a) }\n",
            "parts/inner.x": "import base;\npub fn f(a: u4) -> u4 { a + base::K }\n",
            "base.x": "pub const K = u4:3;\n",
        }
    )
    refused("simulate", "m.x", "--vcd", "base.x")


def test_a_failed_write_leaves_no_file_and_no_folder(command):
    Path("gone").symlink_to("missing/folder")
    with pytest.raises(xlsshare.InputError, match="cannot write"):
        write_files({Path("new/deep/a.v"): "a", Path("gone"): "b"})
    assert list(Path().iterdir()) == [Path("gone")]


def test_a_pipe_is_written_and_not_replaced(command):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_files({Path("pipe"): "text"})
    assert (os.read(reader, 9), Path("pipe").is_fifo()) == (b"text", True)
    os.close(reader)


@pytest.mark.parametrize(
    "arguments",
    [
        "opt loop.v",
        "opt loops.f",
        "opt pick.v -I loop",
        "opt pick.v -o loop.v",
        "opt pick.v -o loop/",
        "opt pick.v -o loop/m.v",
        "opt pick.v --dump loop",
        "simulate pick.v --vcd loop",
    ],
)
def test_a_loop_of_links(command, arguments):
    write({"pick.v": PICK, "loops.f": "pick.v -y loop"})
    for name in ("loop", "loop.v"):
        Path(name).symlink_to(name)
    assert "levels of symbolic links" in command(*arguments.split(), status=2).err


def test_a_block_carries_the_inputs_of_its_design(tmp_path):
    (path := tmp_path / "m.v").write_text(PICK)
    block = xlsshare.to_pyrtl(xlsshare.load(path))
    for design in (xlsshare.load(block), xlsshare.optimize_in_place(block, jobs=1).design):
        with pytest.raises(xlsshare.InputError, match=REFUSAL):
            xlsshare.save(design, path)
    assert path.read_text() == PICK
