"""The files that `$readmemh` and `$readmemb` load."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.support.files import read_text

_TOKEN = re.compile(r"//.*|/\*(?s:.*?)\*/|\s+|(?P<word>[^\s/]+|/)")


def find_data_file(name: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"there is no file {name!r} to load")


def read_words(
    path: Path, addresses: range, width: int, *, is_binary: bool
) -> Iterator[tuple[int, str]]:
    """Each address that the file sets, with `width` digits. `addresses` is the order of loading."""
    address, line = addresses.start, 1
    for token in _TOKEN.finditer(read_text(path)):
        place, word = Place(str(path), line), (token["word"] or "").lower().replace("_", "")
        line += token[0].count("\n")
        if re.fullmatch("@[0-9a-f]+", word):
            address = int(word[1:], 16)
            if address not in addresses:
                raise InputError(f"the address {word} is outside the memory", place)
        elif word:
            if not re.fullmatch("[01xz]+" if is_binary else "[0-9a-fxz]+", word):
                kind = "binary" if is_binary else "hexadecimal"
                raise InputError(f"{token[0]!r} is not a {kind} number", place)
            if address in addresses:  # a simulator, too, ignores words past the end
                digits = word if is_binary else "".join(map(_four_digits, word))
                yield address, digits.replace("z", "x").rjust(width, "0")[-width:]
            address += addresses.step


def _four_digits(digit: str) -> str:
    return digit * 4 if digit in "xz" else f"{int(digit, 16):04b}"
