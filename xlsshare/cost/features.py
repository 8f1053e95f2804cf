"""What an operator is made of, in terms that a cost model puts a price on.

Constant, repeated and equal operand bits all count: a product by 181 is a few adders.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log2
from typing import NamedTuple

from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SHIFTS, Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, cut_runs, known_bits, significant_bits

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
_MAX_TRACED_BITS = 512  # a wider shifter is counted by formula, since tracing it takes too long


class Features(NamedTuple):
    """How much of each priced thing an operator has, for its area and for its delay."""

    area: Amounts
    delay: Amounts


def features(op: Op, width: int, operands: Operands) -> Features:
    """Count the features of one operator, from its op and the wiring of its operands."""
    if op in PRODUCTS:
        return _product(width, operands, signed=op is Op.SMUL)
    if op in DIVISIONS:
        return _division(width // 2, operands, signed=op is Op.SDIVMOD)
    if op in SHIFTS:
        return _shift(op, width, *operands)
    match op:
        case Op.SELECT:
            return choice([*operands[1::2], operands[-1]])
        case Op.INDEX:
            area, delay = choice(operands[1:])
            return Features(
                area | {"gate": area.get("gate", 0) + len(operands)}, delay | {"gate": 1}
            )
        case Op.ADD | Op.SUB:
            return _sum(operands)
        case Op.ULT | Op.SLT:
            both, one = _count_columns(operands)
            depth = {"compare": 1, "compare_level": log2(max(1, both + one / 2))}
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


def choice(values: Operands) -> Features:
    """Count the features of a multiplexer, by its distinct sources in each column of bits."""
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


def _sum(operands: Operands) -> Features:
    """Count an adder's full and half adders, and the depth of its carry logic."""
    both, one = _count_columns(operands)
    carried = _variable_bits(operands[2]) if len(operands) > 2 else 0
    length = max(1, both + one)
    area = {"add": max(0, both + carried - 1), "half_add": one + 0.5}
    depth = {"carry": 1, "carry_level": log2(length)}
    return Features(area | {"long_carry": length * log2(length)}, depth)


def _product(width: int, operands: Operands, *, signed: bool) -> Features:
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
    edge = min(width, own[0].bit_length() + own[1].bit_length())
    depth = {"carry": 1, "carry_level": log2(max(1, edge)), "product_level": log2(max(1, height))}
    if not _variable_bits(a):  # a product by a constant is a few adders
        return Features({"add": max(0, plain + extra / 2 - own[1].bit_count()) * 0.8}, depth)
    scale = 0.8 if a == b else 1  # a square has each partial product twice
    area = {
        "product": plain * scale,
        "sign_product": extra * scale,
        "product_sum": max(0, plain * scale - 1.5 * edge),
    }
    return Features(area, depth | {"product": 1})


def _division(width: int, operands: Operands, *, signed: bool) -> Features:
    """Count the cells of a restoring divider, which has a row for each bit of the dividend."""
    rows, length = (significant_bits(runs, signed=False) for runs in operands)
    cells: float = sum(min(row + 1, length + 1) for row in range(rows))
    cells *= 1 if _variable_bits(operands[1]) else 0.5
    negators = {"half_add": 3 * width, "mux": 3 * width} if signed else {}
    negations = 2 if signed else 0  # in series: of the operands, and of the results
    depth = {"divide": rows * log2(length + 1), "carry": negations}
    return Features(
        {"divide": cells, "divide_row": rows, **negators},
        depth | {"carry_level": negations * log2(width)},
    )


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
