"""File lists, as simulators take them."""

import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

FILES = {
    "rtl/top.v": "module top(input [7:0] a, output [7:0] y); step u(a, y); endmodule",
    "rtl/lib/step.v": "module step(input [7:0] a, output [7:0] y); add u(a, y); endmodule",
    "rtl/lib/add.sv": """`include "amount.vh"
        module add(input [7:0] a, output [7:0] y); assign y = a + `AMOUNT; endmodule""",
    "rtl/lib/broken.v": "module broken(;",
    "rtl/my inc/amount.vh": "`ifndef AMOUNT\n`define AMOUNT 1\n`endif",
    "rtl/cells.v": """module step(input [7:0] a, output [7:0] y); assign y = a + 7; endmodule
        module spare(input a, output y); assign y = a; endmodule""",
    "rtl/own.f": "lib/step.v lib/add.sv",
    "lists/from_here.f": "rtl/lib/step.v rtl/lib/add.sv",
}
INCLUDE = '"+incdir+my inc"'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIB", "lib")
    monkeypatch.delenv("UNSET", raising=False)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        (f"/* a\n block */ top.v // one\n# two\nlib//step.v lib/add.sv {INCLUDE}", 1),
        (f"top.v $LIB/step.v ${{LIB}}/add.sv -y $(LIB) {INCLUDE}", 1),
        (f"top.v -y lib +libext+.v+.sv {INCLUDE} +define+AMOUNT=2+OTHER", 2),
        ("top.v -y lib -I my\\ inc -DAMOUNT=8'd3 -sv +v2k", 3),
        (f"top.v -F own.f {INCLUDE}", 1),
        (f"top.v -f lists/from_here.f {INCLUDE}", 1),
        ("top.v -v cells.v", 7),
        (f"top.v -v cells.v -F own.f {INCLUDE}", 1),
        ("top.v cells.v -top top", 7),
        ("\ufefftop.v\r\n-v cells.v\r\n", 7),
    ],
)
def test_a_list(text, amount):
    Path("rtl/all.f").write_bytes(text.encode())
    assert designs.simulated(xlsshare.load("rtl/all.f"), [{"a": 10}]) == [{"y": 10 + amount}]


def test_a_define_on_the_command_line_wins():
    Path("rtl/all.f").write_text(f"top.v -F own.f {INCLUDE} +define+AMOUNT=2")
    design = xlsshare.load("rtl/all.f", defines={"AMOUNT": 5})
    assert designs.simulated(design, [{"a": 0}]) == [{"y": 5}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top.v\n$UNSET/a.v", "all.f:2: the environment variable UNSET is not set"),
        ("/*\n*/\nmissing.v", "all.f:3: there is no file or folder missing.v"),
        ("top.v\n-y", "all.f:2: -y needs a value"),
        ("top.v\n--fast", "all.f:2: the option --fast is not understood"),
        ("top.v\n/* open", r"all.f:2: this /\* is never closed"),
        ("-F all.f", "all.f:1: the depth of file lists"),
        ("top.v -y lib +libext+.v", r"step.v:1:\d+: the module 'add' is not part of the design"),
        ("top.v cells.v lib/step.v -top top", r"step.v:1:\d+: duplicate definition of 'step'"),
    ],
)
def test_a_bad_list(text, message):
    Path("rtl/all.f").write_text(text)
    with pytest.raises(xlsshare.InputError, match=message):
        xlsshare.load("rtl/all.f")


def _value(command, *arguments):
    Path("one.csv").write_text("a\n0\n")
    return int(command("simulate", *arguments, "--vectors", "one.csv").out.split(",")[-1])


def test_a_list_of_any_name_on_each_command(command):
    Path("rtl/Flist.top").write_text("top.v -v cells.v")
    assert _value(command, "-F", "rtl/Flist.top") == _value(command, "-frtl/Flist.top") == 7
    command("opt", "-F", "rtl/Flist.top", "-o", "out.v", "--jobs", 1)
    command("explain", "-f", "rtl/Flist.top", "--jobs", 1)
    command("verify", "-F", "rtl/Flist.top", "out.v")
    command("explore", "-F", "rtl/Flist.top", "-o", "front", "--jobs", 1)
    of_the_list = xlsshare.fingerprint(xlsshare.load(xlsshare.FileList("rtl/Flist.top")))
    assert command("fingerprint", "-F", "rtl/Flist.top").out == f"{of_the_list}  rtl/Flist.top\n"
    assert "for a file list, use -F" in command("opt", "rtl/Flist.top", status=2).err
    assert "requires an argument" in command("opt", "rtl/top.v", "-F", status=2).err
    assert "apart" in command("opt", "rtl/top.v", "-vF", "rtl/Flist.top", status=2).err


def test_lists_and_files_keep_their_order(command):
    for amount in (2, 3):
        Path(f"set{amount}.v").write_text(f"`undef AMOUNT\n`define AMOUNT {amount}\n")
    Path("-two").write_text("set2.v")
    rest = ["-F", "rtl/own.f", "rtl/top.v", "-I", "rtl/my inc"]
    assert _value(command, "-f", "-two", "set3.v", *rest) == 3
    assert _value(command, "set3.v", "-f", "-two", *rest) == 2


def test_the_flag_says_where_paths_start(command):
    Path("cells.v").write_text(FILES["rtl/cells.v"].replace("7", "9"))
    Path("rtl/list").write_text("top.v -v cells.v")
    assert (_value(command, "-F", "rtl/list"), _value(command, "-f", "rtl/list")) == (7, 9)


def test_the_list_of_a_tree_with_plus_signs(command):
    tools.need("iverilog")
    Path("rtl/my inc").rename("rtl/c++")
    command("opt", "rtl/top.v", "rtl/own.f", "-I", "rtl/c++", "-o", "tree/", "--jobs", 1)
    subprocess.run(["iverilog", "-g2012", "-f", "files.f"], cwd="tree", check=True)
    command("opt", "rtl/top.v", "rtl/own.f", "-Irtl/c++", "-DAMOUNT=2+3", "-o", "sum/", "--jobs", 1)
    assert (_value(command, "tree/files.f"), _value(command, "sum/files.f")) == (1, 5)
