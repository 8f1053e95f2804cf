"""A word of a ROM that PyRTL refuses is never read as 0."""

from functools import partial

import pyrtl
import pytest

import xlsshare
from tests.support import designs
from tests.test_in_place import block, named, operands, optimized  # noqa: F401


def read(data, address_bits=2, address=lambda a: a, **keywords):
    rom = pyrtl.RomBlock(4, address_bits, data, "peak", asynchronous=True, **keywords)
    named("y", rom[address(pyrtl.Input(address_bits, "a"))], pyrtl.Output)


def pyrtl_word(address):
    simulation = pyrtl.Simulation()
    simulation.step({"a": address})
    return simulation.inspect("y")


@pytest.mark.parametrize("address_bits", [2, 32])
@pytest.mark.parametrize("word", [16, -9, 2.0, None, True, "nine", "8'h1", "4'"])
def test_a_word_that_does_not_fit(block, word, address_bits):  # noqa: F811
    read([1, 2, word, 3], address_bits, pad_with_zeros=True)
    with pytest.raises(pyrtl.PyrtlError):
        pyrtl_word(2)
    for use in (xlsshare.load, xlsshare.optimize_in_place):
        with pytest.raises(xlsshare.InputError, match="word at address 2 of the ROM 'peak'"):
            use(block)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda a: 4 // (a - 1), "address 1 .*ZeroDivisionError"),
        (partial(min, 3), "address 0 .*invalid type"),
        (lambda a: [1, 2, 3][a], "no word at address 3.*its function"),
        ([1, 2, 3], "no word at address 3.*pad_with_zeros=True"),
        ({0: 1, 2: 1, 3: 1}, "no word at address 1"),
        ([], "no word at address"),
    ],
)
def test_data_that_raises(block, data, cause):  # noqa: F811
    read(data)
    with pytest.raises(xlsshare.InputError, match=cause):
        xlsshare.load(block)


def test_a_gap_in_a_sparse_rom(block):  # noqa: F811
    read([1, 2, 3], 32)
    with pytest.raises(xlsshare.InputError, match="no word at address"):
        xlsshare.load(block)


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        ([-8, -1, "4'hc", 15], {}),
        ([5], {"pad_with_zeros": True}),
        ({2.0: 5, 2.5: 6}, {"pad_with_zeros": True, "address_bits": 32}),
        ([5, 6, 7], {"address": lambda a: pyrtl.select(a < 3, a, 1)}),
        ({1: 5, 3: 6}, {"address": lambda a: a | 1}),
        ([5, 6], {"address": lambda a: a[0], "address_bits": 32}),
    ],
)
def test_words_that_pyrtl_reads_and_gaps_that_no_port_reaches(block, data, keywords):  # noqa: F811
    read(data, **keywords)
    found = designs.simulated(xlsshare.load(block), [{"a": a} for a in range(4)])
    assert found == [{"y": pyrtl_word(a)} for a in range(4)]


def test_in_place_a_gap_still_raises():
    s, a, b, c, d = operands()
    rom = pyrtl.RomBlock(12, 2, [3, 1, 4], asynchronous=True)
    named("y", pyrtl.select(s, rom[a[:2]] * b, c * d), pyrtl.Output)
    assert optimized().folds
    simulation, inputs = pyrtl.Simulation(), {"s": 1, "b": 5, "c": 0, "d": 0}
    simulation.step(inputs | {"a": 2})
    assert simulation.inspect("y") == 20
    with pytest.raises(pyrtl.PyrtlError, match="index 3 is invalid"):
        simulation.step(inputs | {"a": 3})
