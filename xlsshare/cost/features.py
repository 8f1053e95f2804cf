"""What an operator is made of, in terms that a cost model puts a price on.

Constant, repeated and equal operand bits all count: a product by 181 is a few adders.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log2
from typing import NamedTuple

from xlsshare.cost.families import Family, tiles
from xlsshare.cost.tables import table_size
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SHIFTS, Op, mask, to_signed
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, cut_runs, known_bits, low_zeros, significant_bits

Amounts = dict[str, float]
Operands = Sequence[Sequence[Run]]

AREAS = (
    "gate", "xor", "mux", "arm", "add", "half_add", "long_carry", "compare", "half_compare",
    "equal", "shift", "product", "sign_product", "product_sum", "divide", "divide_row",
)  # fmt: skip
DELAYS = (
    "gate", "gate_level", "xor_level", "mux", "mux_level", "fanout", "carry", "carry_level",
    "compare", "compare_level", "shift_level", "product", "product_level", "divide",
)  # fmt: skip
# A model may leave out the prices of these. Each is then a multiple of one of those above.
FINER_AREAS = {
    "tree_add": ("add", 1), "product_carry": ("add", 0), "constant_product": ("add", 1),
    "constant_divide": ("divide", 0.5), "table": ("gate", 1), "decode": ("gate", 1),
    "enable": ("mux", 1), "reset": ("gate", 1), "mux_after_add": ("mux", 1),
    "invert": ("gate", 0), "block_add": ("add", 1), "lut_ram": ("mux", 0.1),
    "dsp": ("add", 0), "ram": ("add", 0),
}  # fmt: skip
FINER_DELAYS = {
    "carry_bit": ("carry", 0), "tree_level": ("product_level", 1), "load": ("fanout", 0),
    "sign_product": ("product", 0), "constant_divide": ("divide", 1), "enable": ("mux", 1),
    "table_level": ("gate_level", 1), "dsp": ("product", 1), "block_add": ("carry_level", 4),
    "increment_bit": ("carry_level", 0.2), "compare_bit": ("compare", 0),
    "common_carry": ("carry", 0),
}  # fmt: skip
# The low bits of a result do not wait for these.
CARRY_DELAYS = ("carry_level", "carry_bit", "increment_bit", "compare_level", "compare_bit")
_MAX_TRACED_BITS = 512  # a wider shifter is counted by formula, since tracing it takes too long


class Features(NamedTuple):
    """How much of each priced thing an operator has, for its area and for its delay."""

    area: Amounts
    delay: Amounts


def features(
    op: Op, width: int, operands: Operands, family: Family | None, *, is_in_tree: bool = False
) -> Features:
    """Count the features of one operator, from its op and the wiring of its operands.

    A sum or a product that `is_in_tree` leaves its carries to the adder at the root of the tree.
    """
    if op in PRODUCTS and family:
        return _product_on_blocks(family, width, operands, signed=op is Op.SMUL)
    if op in PRODUCTS:
        return _product(width, operands, signed=op is Op.SMUL, is_in_tree=is_in_tree)
    if op in DIVISIONS:
        return _division(width // 2, operands, signed=op is Op.SDIVMOD)
    if op in SHIFTS:
        return _shift(op, width, *operands)
    match op:
        case Op.SELECT:
            return choice([*operands[1::2], operands[-1]])
        case Op.INDEX:
            decoder = Features({"gate": len(operands)}, {"fanout": 2 * log2(len(operands))})
            return together(choice(operands[1:]), decoder)
        case Op.ADD | Op.SUB if is_in_tree:
            both, one = _count_columns(operands)
            return Features({"tree_add": both, "half_add": one}, {})
        case Op.ADD | Op.SUB:
            return _sum(operands, subtracts=op is Op.SUB)
        case Op.ULT | Op.SLT if sum(run.width for run in operands[0]) == 1:
            return Features({"gate": 1}, {"gate_level": 1})
        case Op.ULT | Op.SLT:
            both, one = _count_columns(operands)
            length = max(1, both + one / 2)
            depth = {"compare": 1, "compare_level": log2(length), "compare_bit": length}
            return Features({"compare": both, "half_compare": one}, depth)
        case Op.EQ:
            both, one = _count_columns(operands)
            depth = {"xor_level": min(both, 1), "gate_level": log2(max(1, both + one))}
            return Features({"equal": both, "gate": max(0, one - 1) / 2}, depth)
        case Op.TWO_STATE:
            return Features({}, {})
        case Op.PARITY:
            count = _variable_bits(operands[0])
            return Features({"xor": count - 1}, {"xor_level": log2(count)})
    inputs = 0
    for _, span, column in columns(operands):
        live = [run for run in column if run and run.base != CONSTANT]
        inputs += max(0, len(live) - 1) * (span if any(run.step for run in live) else 1)
    kind = "xor" if op is Op.XOR else "gate"
    return Features({kind: inputs}, {f"{kind}_level": log2(len(operands))})


def together(*parts: Features) -> Features:
    """Add up the features of some parts that are in series."""
    area, delay = dict[str, float](), dict[str, float]()
    for part in parts:
        for total, amounts in ((area, part.area), (delay, part.delay)):
            for kind, amount in amounts.items():
                total[kind] = total.get(kind, 0) + amount
    return Features(area, delay)


def table(words: Sequence[int], width: int) -> Features:
    """Count the features of a table of constants."""
    multiplexers, levels = table_size(tuple(words), width)
    depth = {"table_level": levels, "fanout": log2(1 + multiplexers)}
    return Features({"table": multiplexers}, depth)


def choice(values: Operands) -> Features:
    """Count the features of a multiplexer, by its distinct sources in each column of bits."""
    if len(values) > 2 and all(len(runs) == 1 and runs[0].base == CONSTANT for runs in values):
        words, width = [runs[0].start for runs in values], max(runs[0].width for runs in values)
        return Features(table(words, width).area, {"gate_level": log2(len(values))})
    area: Counter[str] = Counter()
    most = driven = 0
    for _, span, column in columns(values):
        sources = {run for run in column if run}
        live = [run for run in sources if run.base != CONSTANT]
        if len(sources) < 2:
            continue
        bits = span if any(run.step for run in live) else 1
        most, driven = max(most, len(live)), driven + bits
        ones = [run.start for run in sources if run.base == CONSTANT and run.start]
        if not live:  # a table of constants: each distinct bit is a small function of the tests
            area["gate"] += min(span, 1 << min(len(sources), 8)) * (len(sources) - 2) // 4
        elif len(live) == 1:  # one signal against constants: an AND or an OR for each bit
            area["gate"] += bits
        elif len(sources) == 2:  # a signal or its inverse is an XOR
            area["xor" if live[0] == live[1].invert() else "mux"] += bits
        else:  # AND-OR logic; a constant with ones in it needs an input on about half the bits
            area["arm"] += bits * len(live) + (bits // 2 if ones else 0)
    area["gate"] += max(0, most - 2)  # to decode which arm is taken
    depth = {"mux" if most > 1 else "gate": 1.0, "mux_level": log2(max(2, most)) - 1}
    return Features(dict(area), depth | {"fanout": log2(driven)} if driven else {})


def _variable_bits(runs: Iterable[Run]) -> int:
    return sum(run.width for run in runs if run.base != CONSTANT)


def _count_columns(operands: Operands) -> tuple[int, int]:
    """Count the bit positions in which both operands are signals, and those in which one is."""
    counts: Counter[int] = Counter()
    for _, span, column in columns(operands[:2]):
        live = {run for run in column if run and run.base != CONSTANT}
        counts[len(live)] += span if any(run.step for run in live) else min(span, 2)
    return counts[2], counts[1]


def _sum(operands: Operands, *, subtracts: bool) -> Features:
    """Count an adder's full and half adders, and the depth of its carry logic."""
    both, one = _count_columns(operands)
    if len(operands) == 2:  # below the lowest 1 of one operand, the other passes through
        one = max(0, one - max(map(low_zeros, operands[subtracts:])))
    carried = _variable_bits(operands[2]) if len(operands) > 2 else 0
    length = max(1, both + one)
    area = {"add": max(0, both + carried - 1), "half_add": one + 0.5}
    area |= {"long_carry": length * log2(length), "invert": 0}
    for _, span, column in columns(operands[:2]):
        live = [run for run in column if run and run.base != CONSTANT and run.step]
        if len(live) == 2 and subtracts != (live[0].inverted != live[1].inverted):
            area["invert"] += span
    # Where one operand is constant, synthesis lets the carry ripple.
    return Features(area, _carry_chain(max(1, both)) | {"increment_bit": one})


def product_rows(operands: Operands) -> int:
    """Count the partial products of a multiplier: the bits of its smaller factor that may be 1."""
    return min(_variable_bits(runs) + known_bits(runs)[1].bit_count() for runs in operands)


def _carry_chain(length: int) -> Amounts:
    return {"carry": 1, "carry_level": log2(length), "carry_bit": length}


def _product_on_blocks(family: Family, width: int, operands: Operands, *, signed: bool) -> Features:
    """Count a product's multiplier blocks, the adders that join them, and what is left to LUTs."""
    found = tiles(family, width, operands, signed=signed)
    blocks = sum(tile.is_block for tile in found)
    if not blocks:
        return _product(width, operands, signed=signed, is_in_tree=False)
    area = {"dsp": blocks, "block_add": 0.0, "product": 0.0, "add": 0.0}
    for a, b, is_block in found[1:]:
        bits = min(a.width + b.width, width - a.low - b.low)
        area["block_add" if is_block else "add"] += bits
        area["product"] += 0 if is_block else min(a.width * b.width, bits * bits)
    return Features(area, {"dsp": 1, "block_add": log2(len(found))})


def _product(width: int, operands: Operands, *, signed: bool, is_in_tree: bool) -> Features:
    """Count a multiplier's partial products, one cell for each.

    Synthesis extends signed factors to the whole width, which adds cells.
    """
    a, b = sorted((cut_runs(runs, 0, width) for runs in operands), key=_variable_bits)
    own, rows = [], []  # masks of each factor's bits that may be 1: as it is, and sign-extended
    for runs in (a, b):
        size, (known, value) = sum(run.width for run in runs), known_bits(runs)
        live = mask(size) & (~known | value)
        own.append(live)
        rows.append(live | mask(width) & ~mask(size) if signed and live >> size - 1 else live)

    def cells(left: int, right: int) -> int:
        """Count the pairs of a bit of each mask whose product lies within the width."""
        return sum(
            (right & mask(width - k)).bit_count() for k in range(left.bit_length()) if left >> k & 1
        )

    plain, height = cells(*own), min(row.bit_count() for row in own)
    extra = cells(*rows) - plain
    edge = max(1, min(width, own[0].bit_length() + own[1].bit_length()))
    depth = {} if is_in_tree else _carry_chain(edge)
    carries = {} if is_in_tree else {"product_carry": edge * log2(edge)}
    if not _variable_bits(a):  # a product by a constant is a few adders
        # Rows repeat in a long run of ones, and even more in a sign, so synthesis shares much.
        repeated = cells(own[0] & own[0] << 1 & own[0] << 2, own[1])
        free = own[1].bit_count() * (1.5 if is_in_tree else 1)  # the first row needs no adder
        adders = max(0, plain - repeated / 3 + extra / 16 - free)
        depth["tree_level"] = log2(max(2, height)) - 1
        return Features({"constant_product": adders, **carries}, depth)
    depth |= {"product": 1, "product_level": log2(max(1, height))}
    if extra and is_in_tree:  # its sign fills the upper columns of the tree
        depth["sign_product"] = 1
    scale = 0.8 if a == b else 1  # a square has each partial product twice
    area = {
        "product": plain * scale,
        "sign_product": extra * scale,
        "product_sum": max(0, plain * scale - 1.5 * edge),
    }
    return Features(area | carries, depth)


def _division(width: int, operands: Operands, *, signed: bool) -> Features:
    """Count the cells of a restoring divider, which has a row for each bit of the dividend."""
    rows, length = (significant_bits(runs, signed=False) for runs in operands)
    negator = Features({"half_add": 1.5 * width, "mux": 1.5 * width}, _carry_chain(width))
    negators = [negator] * 2 if signed else []  # in series: of the operands, and of the results
    if _variable_bits(operands[1]):
        cells = sum(min(row + 1, length + 1) for row in range(rows))
        divider = Features(
            {"divide": cells, "divide_row": rows}, {"divide": rows * log2(length + 1)}
        )
        return together(divider, *negators)
    divisor = known_bits(operands[1])[1]
    divisor = abs(to_signed(divisor, width)) if signed else divisor
    length = divisor.bit_length()
    if divisor.bit_count() < 2:  # a shift, and an increment to round a negative quotient up
        bits = width - length + 1
        rounding = Features({"half_add": bits, "gate": length}, {"carry": 1, "increment_bit": bits})
        return rounding if signed and divisor > 1 else Features({}, {})
    rows = max(0, rows - length + 1)  # the rows before these cannot reach the divisor
    length = (divisor // (divisor & -divisor)).bit_length()  # its low zeros need no cells
    area, depth = rows * length, rows * log2(length)
    return together(Features({"constant_divide": area}, {"constant_divide": depth}), *negators)


def _shift(op: Op, width: int, value: Sequence[Run], amount: Sequence[Run]) -> Features:
    """Count a barrel shifter's multiplexers, with a stage for each variable bit of the amount."""
    size, bits = sum(run.width for run in value), significant_bits(amount, signed=False)
    known = known_bits(amount)[0]
    stages = [k for k in range(min(bits, (size - 1).bit_length())) if not known >> k & 1]
    beyond = max(0, bits - (size - 1).bit_length())  # bits of the amount that shift all out
    muxes, gates = sum(min(size, width + size - (2 << k)) for k in stages), 0
    if size <= _MAX_TRACED_BITS:
        signals = [run.cut(k, 1) for run in value for k in range(run.width)]
        fill = signals[-1] if op is Op.SRA else Run(CONSTANT, 0, 1)
        muxes, gates = _barrel(signals[:: -1 if op is Op.SHL else 1], fill, stages, width)
    area = {"shift": muxes, "gate": gates + (width + beyond if beyond else 0)}
    depth = {"shift_level": len(stages), "fanout": log2(size), "gate": min(beyond, 1)}
    return Features(dict(area), dict(depth))


def _barrel(signals: list[Run], fill: Run, stages: list[int], width: int) -> tuple[int, int]:
    """Trace a barrel shifter's stages, and count what reaches the result.

    Gives the number of distinct multiplexers, and of those that a constant input makes gates.
    """
    wanted = [set(range(width))]
    for k in reversed(stages[1:]):
        wanted.append(wanted[-1] | {at + (1 << k) for at in wanted[-1]})
    row, muxes, gates = dict(enumerate(signals)), 0, 0
    for k, needed in zip(stages, reversed(wanted), strict=False):
        made: dict[tuple[Run, Run], Run] = {}
        pairs = {at: (row[at], row.get(at + (1 << k), fill)) for at in needed if at in row}
        for at, (stay, move) in pairs.items():
            fresh = Run(base=CONSTANT - 1 - k, start=len(made), width=1)  # a new mux's output
            row[at] = stay if stay == move else made.setdefault((stay, move), fresh)
        constants = Counter((a.base, b.base).count(CONSTANT) for a, b in made)
        muxes, gates = muxes + constants[0], gates + constants[1]
    return muxes, gates
