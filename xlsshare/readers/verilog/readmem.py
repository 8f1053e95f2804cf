"""Carries out `$readmemh` and `$readmemb`: finds the file, and writes its words to an array."""

import re
from collections.abc import Iterator
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.readers.verilog.draft import Draft, Signal
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.memories import word_spans
from xlsshare.readers.verilog.operators import integer
from xlsshare.readers.verilog.slang import NAMES, Expression
from xlsshare.support.files import read_bytes, read_text, refuse_link_loop

_TOKEN = re.compile(r"//.*|/\*(?s:.*?)\*/|\s+|(?P<word>[^\s/]+|/)")


def load_file(call: Expression, evaluator: Evaluator) -> None:
    """Write the words of the file that a call names to its array."""
    draft, task = evaluator.draft, call.subroutineName
    file, target, *bounds = call.arguments
    array = evaluator.resolve(target.left) if target.left.kind in NAMES else None
    if not isinstance(array, Signal):
        raise InputError(f"{task} needs a whole array to load")
    path = _find(draft, evaluator.known_value(file).convertToStr().value, draft.start_of(call))

    words, is_flat = word_spans(array), len(array.dimensions) == 1
    first = min(array.dimensions[0]) if is_flat else 0
    ends = [first, first + len(words) - 1]
    for end, bound in enumerate(bounds):
        address = integer(draft.b, evaluator.operand(bound))
        if address is None or not first <= address < first + len(words):
            raise InputError(f"{task} needs constant addresses inside {array.name}")
        ends[end] = address
    step = 1 if ends[0] <= ends[1] else -1
    addresses = range(ends[0], ends[1] + step, step)
    loaded = _read_words(path, addresses, array.word_width, is_binary=task == "$readmemb")
    for count, (address, digits) in enumerate(loaded):
        if not is_flat and (bounds or address != count):
            cause = f"tools differ on the addresses of {array.name}, which has several dimensions"
            raise InputError(f"{cause}; give {task} the words in order, with no address")
        value = draft.constant(digits.replace("x", "0") if array.is_two_state else digits)
        evaluator.store.write(array, words[address - first][1].low, value)


def _find(draft: Draft, name: str, place: Place | None) -> Path:
    """Find the file that `$readmemh` names, and record it in the draft.

    The current folder wins, as in simulators. Otherwise it is beside the source or in an include
    folder. Of two equal copies the latter is recorded, so that a tree brings it along.
    """
    beside = [Path(place.path).parent] if place else []
    folders = [*beside, *draft.design.sources.include_folders]
    here = Path(name)
    path = next((folder / name for folder in folders if (folder / name).is_file()), here)
    if not path.is_file():
        for folder in (*folders, Path()):
            refuse_link_loop(folder / name)
        raise InputError(f"there is no file {name!r} to load")
    if here.is_file() and read_bytes(here) != read_bytes(path):
        draft.note(
            place, f"{name} is loaded from the current folder, as in a simulator, not {path}"
        )
        path = here
    draft.data_files[path] = not here.is_absolute() and any(f / name == path for f in folders)
    return path


def _read_words(
    path: Path, addresses: range, width: int, *, is_binary: bool
) -> Iterator[tuple[int, str]]:
    """Parse a file into (address, digits) pairs. `addresses` is the order of loading."""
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
