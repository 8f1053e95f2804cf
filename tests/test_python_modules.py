"""Each Python design is built with the modules beside it, whatever was loaded before."""

import sys
from types import ModuleType

import pytest

import xlsshare
from tests.support import designs

TOP = """import pyrtl, sys, pathlib
sys.path.append(str(pathlib.Path(__file__).parent / "lib"))
from {} import STEP

def build():
    y = pyrtl.Output(4, "y")
    y <<= pyrtl.Input(4, "a") + STEP
"""


def variant(folder, step, file="own_settings.py", module="own_settings"):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(f"STEP = {step}\n")
    (folder / "top.py").write_text(TOP.format(module))
    return designs.simulated(xlsshare.load(folder / "top.py"), [{"a": 0}])[0]["y"]


@pytest.mark.parametrize(
    "where", [(), ("own_parts/sizes.py", "own_parts.sizes"), ("lib/own_sizes.py", "own_sizes")]
)
def test_two_variants_with_modules_of_one_name(tmp_path, where):
    path = list(sys.path)
    assert [variant(tmp_path / f"v{step}", step, *where) for step in (1, 2)] == [1, 2]
    assert sys.path == path


def test_a_module_that_was_edited(tmp_path):
    assert [variant(tmp_path, step) for step in (1, 12)] == [1, 12]


def test_the_callers_module_of_that_name_is_neither_used_nor_lost(tmp_path, monkeypatch):
    callers = ModuleType("own_settings")
    callers.STEP = 9
    monkeypatch.setitem(sys.modules, "own_settings", callers)
    assert variant(tmp_path, 1) == 1
    assert sys.modules["own_settings"] is callers
