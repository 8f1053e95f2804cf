"""The words of a `pyrtl.RomBlock`, as PyRTL's simulator reads them.

PyRTL raises when it reads a word that does not fit the ROM, or an address that has no word: a gap.
No netlist can do that, so neither is ever taken as 0.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from types import FunctionType
from typing import Any

import pyrtl

from xlsshare import limits
from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.solvers import decide

_BUDGET = 50_000  # the solver's steps, for the address of one port


def is_sparse(rom: Any) -> bool:
    """Say whether a ROM has too many addresses to ask for the word of each."""
    return bool(rom.bitwidth << rom.addrwidth > limits.VALUE_BITS)


def rom_words(rom: Any) -> dict[int, int]:
    """Read the words by rising address, without the gaps. A sparse ROM's padding is left out too.

    Raises InputError for a word that PyRTL refuses.
    """
    words = {}
    for address in _listed_addresses(rom) if is_sparse(rom) else range(1 << rom.addrwidth):
        try:
            words[address] = rom._get_read_data(address)
        except pyrtl.PyrtlError as error:
            if not _is_gap(rom, address):
                raise InputError(_refusal(rom, address, error)) from None
    return words


def leaves_gaps(rom: Any, words: Collection[int]) -> bool:
    """Say whether PyRTL raises at some address of a ROM, for which `rom_words` gave `words`."""
    return len(words) < 1 << rom.addrwidth and not (is_sparse(rom) and rom.pad_with_zeros)


def has_gaps(rom: Any) -> bool:
    return leaves_gaps(rom, rom_words(rom))


def require_no_gap_read(rom: Any, filled: Sequence[int], b: Builder, reads: Iterable[int]) -> None:
    """Raise InputError unless the solver proves that a ROM is read only where it has a word.

    `reads` are the address nodes of its ports, and `filled` the addresses that have a word. The
    caller's builder gains nodes, which no sink reads.
    """
    for address in reads:
        width = b.width(address)
        ranges = [
            b.not_(b.less(b.const(last - first, width), b.sub(address, b.const(first, width))))
            for first, last in _ranges(filled)
        ]
        has_a_word = b.or_(b.const(0, 1), *ranges)
        claim, image = excerpt(b.nodes, [address, has_a_word], lambda _: True)
        answer = decide(claim[: image[has_a_word] + 1], _BUDGET)
        if answer.holds:
            continue
        gap = next((at for at, address in enumerate(filled) if at != address), len(filled))
        if (inputs := answer.counterexample) is not None:
            vectors = {node.pin: [inputs.get(node.pin, 0)] for node in claim if node.pin}
            gap = evaluate_nodes(claim, vectors, 1)[image[address]][0]
        fix = "let its function give one" if callable(rom.data) else "set pad_with_zeros=True"
        raise InputError(
            f"the ROM {rom.name!r} has no word at address {gap}, and a port may read there; {fix}"
        )


def _ranges(addresses: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Give the first and the last of each stretch of consecutive addresses."""
    present = set(addresses)
    firsts = (address for address in addresses if address - 1 not in present)
    lasts = (address for address in addresses if address + 1 not in present)
    return zip(firsts, lasts, strict=True)


def _is_gap(rom: Any, address: int) -> bool:
    """Say whether the data, which PyRTL refused, has no word at all for an address."""
    try:
        rom.data(address) if isinstance(rom.data, FunctionType) else rom.data[address]
    except Exception as error:
        return isinstance(error, LookupError)
    return False


def _refusal(rom: Any, address: int, error: Exception) -> str:
    cause = error.__cause__
    detail = f" ({type(cause).__name__}: {cause})" if cause else ""
    return f"PyRTL refuses the word at address {address} of the ROM {rom.name!r}: {error}{detail}"


def _listed_addresses(rom: Any) -> list[int]:
    """List the addresses for which the data of a sparse ROM has a word."""
    data = rom.data
    is_table = isinstance(data, Sequence | Mapping) or hasattr(data, "__array_interface__")
    # A function or a defaultdict may give a word for any address.
    if not is_table or hasattr(data, "__missing__"):
        raise InputError(
            f"the ROM {rom.name!r} has {rom.addrwidth} address bits, too many to ask for each "
            "word; give its data as a list or a plain dict"
        )
    limits.require(len(data) * rom.bitwidth, limits.VALUE_BITS, f"the size of {rom.name} in bits")
    keys: Iterable[Any] = data if isinstance(data, Mapping) else range(len(data))
    numbers: list[Any] = [key for key in keys if isinstance(key, Real)]  # a dict finds 2.0 under 2
    return sorted(int(key) for key in numbers if 0 <= key < 1 << rom.addrwidth and key % 1 == 0)
