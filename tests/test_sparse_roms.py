"""ROMs with few words and 32 address bits."""

from collections import defaultdict

import pyrtl
import pytest

import xlsshare
from tests.support import designs, tools

DATA = {
    "list": [1, 0, 3, 4, 5],
    "dict": {0: 7, 0x8000_0000: 8, 0x8000_0001: 9, 0x8000_0104: 10, 0xFFFF_FFFF: 11},
    "empty": [],
}


def rom_design(data):
    with pyrtl.set_working_block(block := pyrtl.Block()):
        rom, y = pyrtl.RomBlock(8, 32, data, "rom", pad_with_zeros=True), pyrtl.Output(8, "y")
        y <<= rom[pyrtl.Input(32, "a")]
    return xlsshare.load(block)


@pytest.mark.parametrize("name", DATA)
def test_every_format_has_the_words_and_zero_elsewhere(tmp_path, name):
    data = DATA[name]
    words, design = data if name == "dict" else dict(enumerate(data)), rom_design(data)
    near = {address ^ 1 << bit for address in (0, *words) for bit in range(32)}
    rows = [{"a": address} for address in sorted({*words, *near})]
    expected = [{"y": words.get(row["a"], 0)} for row in rows]
    assert designs.simulated(design, rows) == expected
    for path in (tmp_path / "rom.py", tmp_path / "rom.v"):
        xlsshare.save(design, path)
        assert designs.simulated(xlsshare.load(path), rows) == expected
        assert xlsshare.verify(design, xlsshare.load(path))
    assert tools.numbers(tools.icarus(path.read_text(), design.main, rows)) == expected
    text = designs.text_of(design, ".ir")
    found = tools.interpret(text, designs.from_ir(text).main, rows)
    assert [{"y": row["out"]} for row in found] == expected


@pytest.mark.parametrize("other", [{1 << 31: 6}, {1 << 30: 5}, {}])
def test_other_words_make_another_design(other):
    one, other = rom_design({1 << 31: 5}), rom_design(other)
    assert xlsshare.fingerprint(one) != xlsshare.fingerprint(other)
    assert xlsshare.verify(one, other).verdict == "different"


@pytest.mark.parametrize("data", [lambda address: 1, defaultdict(lambda: 1)])
def test_data_that_may_fill_every_address_is_refused(data):
    with pytest.raises(xlsshare.InputError, match="'rom' has 32 address bits"):
        rom_design(data)
