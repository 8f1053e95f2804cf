"""The FPGA families: their multiplier blocks and RAMs, and how Yosys fills those."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import cut_runs, significant_bits


class Family(NamedTuple):
    """The hard blocks of one family of FPGAs."""

    factor_bits: tuple[int, int]  # of a multiplier block, the wider first
    is_signed_only: bool  # then an unsigned factor takes one more bit
    least_product_bits: int  # a narrower product is built from LUTs
    sum_bits: int  # of the adder in a multiplier block. With 0, it takes in no register either.
    ram_shapes: tuple[tuple[int, int], ...]  # of a block RAM: (words, bits in a word)
    least_ram_bits: int  # that are worth one block RAM
    least_rom_bits: int
    has_lut_ram: bool
    shares_products: bool  # Yosys's flow does, before it maps them to blocks

    @property
    def digit_bits(self) -> int:
        """The width of the unsigned pieces into which a factor that is too wide is cut."""
        return self.factor_bits[1] - self.is_signed_only


_RAM_18K = ((16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36))
_RAM_4K = ((2048, 2), (1024, 4), (512, 8), (256, 16))
FAMILIES = {
    "xc7": Family(
        (25, 18), True, 9, 48, _RAM_18K, 3072, 2064, has_lut_ram=True, shares_products=False
    ),
    "ecp5": Family(
        (18, 18), False, 0, 0, _RAM_18K, 2048, 2048, has_lut_ram=True, shares_products=True
    ),
    "ice40up": Family(
        (16, 16), False, 11, 33, _RAM_4K, 64, 1024, has_lut_ram=False, shares_products=True
    ),
}


RESOURCE_NAMES = ("LUTs", "flip-flops", "DSP blocks", "block RAMs")


class Resources(NamedTuple):
    """What a design takes of an FPGA."""

    luts: int
    flip_flops: int
    dsps: int  # multiplier blocks
    rams: int  # block RAMs; on xc7, those of 18 kbit

    def __str__(self) -> str:
        return ", ".join(f"{name} {n:,}" for name, n in zip(RESOURCE_NAMES, self, strict=True))


class Piece(NamedTuple):
    """Adjacent bits of a factor."""

    low: int
    runs: tuple[Run, ...]
    is_signed: bool

    @property
    def width(self) -> int:
        return sum(run.width for run in self.runs)


class Tile(NamedTuple):
    """One of the products of two pieces, which together make a wide product."""

    a: Piece
    b: Piece
    is_block: bool  # or else it is built from LUTs


def tiles(
    family: Family, width: int, factors: Sequence[Sequence[Run]], *, signed: bool
) -> list[Tile]:
    """Cut a product along the widths of a multiplier block. Tiles above `width` are left out."""
    a, b = sorted((_whole(runs, width, signed) for runs in factors), key=lambda each: -each.width)
    if not _fills_a_block(family, a, b, min(width, a.width + b.width)):
        return [Tile(a, b, is_block=False)]
    found = []
    for x in _pieces(family, a, family.factor_bits[0]):
        for y in _pieces(family, b, family.factor_bits[1]):
            if x.low + y.low < width:
                is_whole = (x, y) == (a, b)
                found.append(Tile(x, y, is_whole or _fills_a_block(family, x, y, None)))
    return found


def _whole(runs: Sequence[Run], width: int, signed: bool) -> Piece:
    """Take a factor without its extension, and without bits that cannot reach the product."""
    bits = min(width, max(1, significant_bits(runs, signed=signed)))
    return Piece(0, tuple(cut_runs(runs, 0, bits)), signed)


def _fills_a_block(family: Family, a: Piece, b: Piece, product_bits: int | None) -> bool:
    """Say whether two pieces are wide enough for a block. With None, their product is not cut."""
    spare = family.is_signed_only and product_bits is None
    widths = [each.width + (spare and not each.is_signed) for each in (a, b)]
    is_shift = product_bits is not None and any(map(_is_a_power_of_two, (a, b)))
    is_wide = min(widths) > 1 and (product_bits or sum(widths)) >= family.least_product_bits
    return is_wide and not is_shift


def _is_a_power_of_two(piece: Piece) -> bool:
    return (
        len(piece.runs) == 1
        and piece.runs[0].base == CONSTANT
        and piece.runs[0].start.bit_count() < 2
    )


def _pieces(family: Family, factor: Piece, port_bits: int) -> Iterator[Piece]:
    """Cut unsigned digits off the low end of a factor, until the rest fits a block's port."""
    room, low = port_bits - (family.is_signed_only and not factor.is_signed), 0
    while factor.width - low > room:
        yield Piece(low, tuple(cut_runs(factor.runs, low, family.digit_bits)), is_signed=False)
        low += family.digit_bits
    yield Piece(low, tuple(cut_runs(factor.runs, low, room)), factor.is_signed)


def block_rams(family: Family, words: int, width: int, *, is_rom: bool) -> int:
    """Count the block RAMs that hold one copy of a memory. 0 if it is too small to be worth any."""
    count = min(ceil(words / depth) * ceil(width / bits) for depth, bits in family.ram_shapes)
    least = family.least_rom_bits if is_rom else family.least_ram_bits
    return count if words * width > count * least else 0
