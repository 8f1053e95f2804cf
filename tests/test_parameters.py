"""`-P` and `parameters=` reach a Python file's `build`, and are never ignored."""

from pathlib import Path

import pyrtl
import pytest

import xlsshare
from tests.support import designs, tools

GENERATOR = """import pyrtl
def build(width, step=1, *, down=False):
    a, y = pyrtl.Input(width, "a"), pyrtl.Output(width, "y")
    y <<= a - step if down else a + step
"""


@pytest.fixture
def generator(tmp_path):
    (path := tmp_path / "g.py").write_text(GENERATOR)
    return path


def test_flags_reach_build(command, generator):
    command("opt", generator, "-P", "width=016", "-P", "step=0x10", "-P", "down=false", "-o", "o.v")
    assert designs.simulated(xlsshare.load("o.v"), [{"a": 1000}]) == [{"y": 1016}]


@pytest.mark.parametrize(
    ("given", "received"),
    [
        ("-3", -3), ("2.5", 2.5), ("True", True), ("[1, 2]", [1, 2]), ("fast", "fast"),
        ("'8'", "8"), ("a b", "a b"), ("", ""), (None, None), (range(3), range(3)),
    ],
)  # fmt: skip
def test_what_build_receives(tmp_path, given, received):
    (tmp_path / "g.py").write_text("def build(**given):\n    raise ValueError(repr(given))\n")
    with pytest.raises(xlsshare.InputError) as raised:
        xlsshare.load(tmp_path / "g.py", parameters={"x": given})
    assert raised.value.cause == f"ValueError: {{'x': {received!r}}}"


def test_a_missing_or_unknown_parameter_of_build(generator):
    with pytest.raises(xlsshare.InputError, match=r"g\.py: .*'width' of build\(\) has no default"):
        xlsshare.load(generator)
    with pytest.raises(xlsshare.InputError, match="'W' to set; it has: width, step, down"):
        xlsshare.load(generator, parameters={"width": 4, "W": 4})


@pytest.mark.parametrize("name", ["rv32m_mul.ir", "rv32m_mul.x", "addsub32.v", None])
def test_a_parameter_that_nothing_takes(name):
    source = tools.NETLISTS / name if name else pyrtl.Block()
    with pytest.raises(xlsshare.InputError, match="has no parameter 'W' to set"):
        xlsshare.load(source, parameters={"W": 4})


@pytest.mark.parametrize("netlist", ["o.v", "o.py"])
def test_a_generator_is_compared_with_its_netlist(command, generator, netlist):
    command("opt", generator, "-P", "width=6", "-o", netlist)
    assert command("verify", generator, Path(netlist), "-P", "width=6").out == "proved\n"
    done = command("verify", generator, netlist, "-P", "width=6", "-P", "W=1", status=2)
    assert "no parameter 'W'" in done.err
