"""The size of the logic for a table of constants."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xlsshare.ir.ops import mask

_MAX_BITS_TRACED = 1 << 16  # of a larger table, so many are traced, and stand for the rest


class TableSize(NamedTuple):
    """A table as a tree of multiplexers, in which equal branches are built once."""

    multiplexers: float
    levels: int


@lru_cache(maxsize=256)
def table_size(words: tuple[int, ...], width: int) -> TableSize:
    """Count the multiplexers that choose among some words by the bits of an address."""
    traced = words[: max(2, _MAX_BITS_TRACED // width)]
    size = 1 << (len(traced) - 1).bit_length()
    # Each branch is the truth table of one output bit, over the address bits that remain.
    branches, count, levels = _truth_tables(traced, width), 0, 0
    while size > 2:
        size //= 2
        halves = [(each & mask(size), each >> size) for each in branches]
        constants = {0, mask(size)}  # a choice between those is a bit of the address
        differing = sum(low != high and {low, high} != constants for low, high in halves)
        count, levels = count + differing, levels + bool(differing)
        # A branch and its inverse are one, as an inverter costs little.
        branches = {min(half, half ^ mask(size)) for pair in halves for half in pair}
    untraced_levels = (len(words) - 1).bit_length() - (len(traced) - 1).bit_length()
    return TableSize(count * len(words) / len(traced), levels + untraced_levels)


def _truth_tables(words: Sequence[int], width: int) -> set[int]:
    rows = [f"{word:0{width}b}" for word in reversed(words)]
    return {int("".join(column), 2) for column in zip(*rows, strict=True)}
