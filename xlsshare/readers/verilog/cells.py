"""Yosys's combinational cells in terms of our ops."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog.elaborate import Json

Bits = list[int | str]  # net numbers, and the constants "0", "1", "x" and "z"
_HIGHEST_POWER = 16


class Cell:
    def __init__(self, cell: Json, b: Builder, value: Callable[[Sequence[int | str]], int]) -> None:
        self.b, self.value = b, value
        self.parameters, self.connections = cell["parameters"], cell["connections"]
        self.width = len(self.connections["Y"])
        self.signed = all(self.is_signed(port) for port in "AB" if port in self.connections)

    def is_signed(self, port: str) -> bool:
        return "1" in self.parameters.get(f"{port}_SIGNED", "")

    def __getitem__(self, port: str) -> int:
        return self.value(self.connections[port])

    def at(self, width: int) -> list[int]:
        """The operands, cut or extended."""
        ports = (port for port in "AB" if port in self.connections)
        return [self.b.resize(self[port], width, signed=self.signed) for port in ports]

    def aligned(self, least: int = 0) -> list[int]:
        return self.at(max(least, *(len(self.connections[port]) for port in "AB")))


def _order(c: Cell, *, swap: bool, invert: bool) -> int:
    left, right = c.aligned()[:: -1 if swap else 1]
    less = c.b.less(left, right, signed=c.signed)
    return c.b.not_(less) if invert else less


def _identical(c: Cell) -> int:
    """Nothing here is ever x or z, so `===` with such a constant is false."""
    if {"x", "z"} & {*c.connections["A"], *c.connections["B"]}:
        return c.b.const(0, 1)
    return c.b.eq(*c.aligned())


def _divide(c: Cell, part: int) -> int:
    left, right = c.aligned(c.width)
    return c.b.divide(left, right, signed=c.signed)[part]


def _shifted(c: Cell) -> int:
    width = max(c.width, len(c.connections["A"]))
    return c.b.resize(c["A"], width, signed=c.is_signed("A"))


def _shift_either_way(c: Cell, *, selects: bool) -> int:
    """A negative amount shifts left. `selects` marks a part select, which is x out of range."""
    b, amount = c.b, c["B"]
    value = b.resize(c["A"], max(c.width, b.width(c["A"]))) if selects else _shifted(c)
    right = b.make(Op.SHR, c.width, (value, amount))
    if not c.is_signed("B") or (selects and c.width == 1):
        return right
    left = b.shift(Op.SHL, b.resize(value, c.width), b.sub(b.const(0, b.width(amount)), amount))
    return b.mux(b.bit(amount, -1), left, right)


def _power(c: Cell) -> int:
    b, base, exponent = c.b, c.b.resize(c["A"], c.width, signed=c.is_signed("A")), c["B"]
    one, times = b.const(1, c.width), b.constant(exponent)
    negative = b.bit(exponent, -1) if c.is_signed("B") else b.const(0, 1)
    if b.constant(c["A"]) == 2 == b.constant(base) and b.width(c["A"]) > 2 * c.is_signed("A"):
        return b.mux(negative, b.const(0, c.width), b.shift(Op.SHL, one, exponent))
    if times is None or times > _HIGHEST_POWER or b.constant(negative):
        raise InputError(f"** needs a base of 2, or a constant exponent from 0 to {_HIGHEST_POWER}")
    return reduce(lambda x, y: b.make(Op.UMUL, c.width, (x, y)), [base] * times or [one])


def _choose(c: Cell) -> int:
    """An arm that is all x is left out: the others may stand for it."""
    cases, width = c.connections["B"], c.width
    arms = [(test, cases[k * width : (k + 1) * width]) for k, test in enumerate(c.connections["S"])]
    *arms, (_, default) = [
        arm for arm in (*arms, ("1", c.connections["A"])) if set(arm[1]) != {"x"}
    ] or [("1", ["x"] * width)]
    return c.b.select([(c.value([test]), c.value(bits)) for test, bits in arms], c.value(default))


def _choose_bits(c: Cell) -> int:
    b = c.b
    return b.or_(b.and_(c["S"], c["B"]), b.and_(b.not_(c["S"]), c["A"]))


CELLS: dict[str, Callable[[Cell], int]] = {
    "$pos": lambda c: c.at(c.width)[0],
    "$buf": lambda c: c["A"],
    "$not": lambda c: c.b.not_(*c.at(c.width)),
    "$neg": lambda c: c.b.sub(c.b.const(0, c.width), *c.at(c.width)),
    "$and": lambda c: c.b.and_(*c.at(c.width)),
    "$or": lambda c: c.b.or_(*c.at(c.width)),
    "$xor": lambda c: c.b.xor(*c.at(c.width)),
    "$xnor": lambda c: c.b.not_(c.b.xor(*c.at(c.width))),
    "$reduce_and": lambda c: c.b.equals(c.b.not_(c["A"]), 0),
    "$reduce_or": lambda c: c.b.any(c["A"]),
    "$reduce_bool": lambda c: c.b.any(c["A"]),
    "$reduce_xor": lambda c: c.b.make(Op.PARITY, 1, [c["A"]]),
    "$reduce_xnor": lambda c: c.b.not_(c.b.make(Op.PARITY, 1, [c["A"]])),
    "$logic_not": lambda c: c.b.equals(c["A"], 0),
    "$logic_and": lambda c: c.b.and_(c.b.any(c["A"]), c.b.any(c["B"])),
    "$logic_or": lambda c: c.b.or_(c.b.any(c["A"]), c.b.any(c["B"])),
    "$eq": lambda c: c.b.eq(*c.aligned()),
    "$ne": lambda c: c.b.not_(c.b.eq(*c.aligned())),
    "$eqx": _identical,
    "$nex": lambda c: c.b.not_(_identical(c)),
    "$lt": partial(_order, swap=False, invert=False),
    "$ge": partial(_order, swap=False, invert=True),
    "$gt": partial(_order, swap=True, invert=False),
    "$le": partial(_order, swap=True, invert=True),
    "$add": lambda c: c.b.add(*c.at(c.width)),
    "$sub": lambda c: c.b.sub(*c.at(c.width)),
    "$mul": lambda c: c.b.make(Op.SMUL if c.signed else Op.UMUL, c.width, (c["A"], c["B"])),
    "$div": partial(_divide, part=0),
    "$mod": partial(_divide, part=1),
    "$pow": _power,
    "$shl": lambda c: c.b.shift(Op.SHL, c.b.resize(_shifted(c), c.width), c["B"]),
    "$sshl": lambda c: c.b.shift(Op.SHL, c.b.resize(_shifted(c), c.width), c["B"]),
    "$shr": lambda c: c.b.shift(Op.SHR, _shifted(c), c["B"]),
    "$sshr": lambda c: c.b.shift(Op.SRA if c.is_signed("A") else Op.SHR, _shifted(c), c["B"]),
    "$shift": partial(_shift_either_way, selects=False),
    "$shiftx": partial(_shift_either_way, selects=True),
    "$mux": _choose,
    "$pmux": _choose,
    "$bwmux": _choose_bits,
}


def split_by_bit(cell: Json) -> list[Json]:
    """One cell for each output bit, if the bits do not depend on each other."""
    ports: dict[str, Bits] = cell["connections"]
    width = len(ports["Y"])
    if cell["type"] not in ("$mux", "$pmux", "$not", "$and", "$or", "$xor", "$xnor"):
        return [cell]

    def part(port: str, index: int) -> Bits:
        if port == "S":
            return ports[port]
        if "S" in ports:
            return ports[port][index::width]
        is_signed = "1" in cell["parameters"]["A_SIGNED"]
        return ports[port][index : index + 1] or (ports[port][-1:] if is_signed else ["0"])

    return [cell | {"connections": {p: part(p, k) for p in ports}} for k in range(width)]
