"""A cost model: a price for each feature, kept in a JSON file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xlsshare.cost.common_operands import DISCOUNTED
from xlsshare.cost.families import FAMILIES, Family, Resources
from xlsshare.cost.features import (
    AREAS,
    CARRY_DELAYS,
    DELAYS,
    FINER_AREAS,
    FINER_DELAYS,
    Amounts,
    Features,
    Operands,
    choice,
    features,
)
from xlsshare.cost.units import PICOSECONDS, figure_text, picoseconds_in, to_digits
from xlsshare.errors import InputError, Place
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import GATES, WIRING, Op, Shape
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import runs_of
from xlsshare.support.files import AnyPath, read_text

FORMAT = 1
_FLIP_FLOP_IN_MUXES = 2  # as in most cell libraries
_USUAL_OVERLAP = 0.5
_MAX_ARMS_KEPT = 4  # the price of a larger multiplexer is seldom asked for twice
_LEAST_PRICE, _GREATEST_PRICE = 1e-100, 1e100  # beyond these, sums and ratios of floats overflow
_SHIPPED = Path(__file__).with_name("targets")


class Cost(NamedTuple):
    """An area, and a delay. A delay is in picoseconds, unless its cost model knows no times."""

    area: float
    delay: float


class Price(NamedTuple):
    """The cost of an operator, with the parts of its delay that not every path through it takes."""

    area: float
    delay: float
    fanout: float = 0.0  # in a multiplexer, only the tests wait for this
    carry: float = 0.0  # the low bits do not wait for this
    dsps: int = 0  # the multiplier blocks that it takes


FREE = Price(0.0, 0.0)
_UNSCALED = Cost(1.0, 1.0)


@dataclass(frozen=True)
class CostModel:
    """The price of each feature of an operator, in area and in delay."""

    name: str
    units: Mapping[str, str]
    area: Amounts
    delay: Amounts
    # The share of its area that an operator costs beside one on the same bits. "echo" in a file.
    common_operand_share: Amounts
    flip_flop: float | None = None  # the area of one bit of a register, if the file gives it
    # The share of a carry chain's delay that is hidden while the upper bits of an operand arrive.
    overlap: float = _USUAL_OVERLAP
    family_name: str | None = None  # of an FPGA whose blocks the model knows
    counts_registers: bool = False  # an estimate leaves them out, unless they may change
    # What a price of 1 is in `units`. It is 1, but in the model that `scaling.py` gives the passes.
    scale: Cost = _UNSCALED
    place: Place | None = field(default=None, compare=False)
    _known: dict[object, Price] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def register_bit(self) -> float:
        return _FLIP_FLOP_IN_MUXES * self.area["mux"] if self.flip_flop is None else self.flip_flop

    def area_text(self, area: float) -> str:
        """Write a sum of this model's prices for people, with its unit."""
        return f"{figure_text(area * self.scale.area)} {self.units['area']}"

    @property
    def family(self) -> Family | None:
        return FAMILIES[self.family_name] if self.family_name else None

    def resources(self, area: float, flip_flops: int, dsps: int, rams: int) -> Resources:
        """Split an area on an FPGA into its resources. What the others leave is LUTs."""
        rest = area - self.area_of(Resources(0, flip_flops, dsps, rams))
        return Resources(round(rest * self.scale.area), flip_flops, dsps, rams)

    def area_of(self, used: Resources) -> float:
        """Weigh the resources of an FPGA, each by what it is worth in LUTs."""
        blocks = used.dsps * self.area["dsp"] + used.rams * self.area["ram"]
        return used.luts / self.scale.area + used.flip_flops * self.register_bit + blocks

    def price(self, parts: Features) -> Price:
        delays = {kind: self.delay[kind] * amount for kind, amount in parts.delay.items()}
        return Price(
            sum(self.area[kind] * amount for kind, amount in parts.area.items()),
            sum(delays.values()),
            delays.get("fanout", 0.0),
            sum(delays.get(kind, 0.0) for kind in CARRY_DELAYS),
            round(parts.area.get("dsp", 0)),
        )

    def of(self, op: Op, width: int, operands: Operands, *, is_in_tree: bool = False) -> Price:
        """Price an operator. Answers are cached, with the operands' nodes renumbered."""
        numbers = {CONSTANT: CONSTANT}
        renamed = [
            tuple([(numbers.setdefault(run[0], len(numbers)), *run[1:]) for run in runs])
            for runs in operands
        ]
        key = op, width, is_in_tree, *renamed
        if key not in self._known:
            runs = [[Run(*run) for run in value] for value in renamed]
            self._known[key] = self.price(
                features(op, width, runs, self.family, is_in_tree=is_in_tree)
            )
        return self._known[key]

    def of_choice(self, values: Operands) -> Price:
        """Price a multiplexer of these values."""
        if len(values) > _MAX_ARMS_KEPT:
            return self.price(choice(values))
        test = [Run(CONSTANT, 0, 1)]  # a placeholder: neither tests nor the width affect the price
        arms = [runs for value in values[:-1] for runs in (test, value)]
        return self.of(Op.SELECT, 0, [*arms, values[-1]])

    def of_unit(self, shape: Shape) -> Price:
        """Price an operator whose operands are unrelated, and vary in every bit."""
        if shape not in self._known:
            operands = [[Run(k, 0, width)] for k, width in enumerate(shape.operands)]
            self._known[shape] = self.of(shape.op, shape.width, operands)
        return self._known[shape]

    def of_node(self, nodes: Sequence[Node], at: int) -> Price:
        """Price one node, as if it stood alone. Wiring, inversions included, is free."""
        op, width, args, _, pin = nodes[at]
        if op in WIRING or pin:
            return FREE
        # Nearly all operators are one-bit gates, or read whole values that differ.
        read = [nodes[arg] for arg in args]
        read_ops = {each.op for each in read}
        is_gate = width == 1 and op in GATES and Op.CONST not in read_ops
        if is_gate or (read_ops.isdisjoint(WIRING) and len({*args}) == len(args)):
            return self.of_unit(Shape(op, width, tuple([each.width for each in read])))
        return self.of(op, width, [runs_of(nodes, arg) for arg in args])

    def of_multiplexer(self, arms: int, width: int) -> Price:
        """Price a multiplexer of unrelated values of one width."""
        return self.of_unit(Shape(Op.SELECT, width, (1, width) * (arms - 1) + (width,)))

    def to_json(self) -> str:
        prices = {"area": self.area, "delay": self.delay, "echo": self.common_operand_share}
        model = {"version": FORMAT, "name": self.name, "units": dict(self.units), **prices}
        model |= {} if self.flip_flop is None else {"flip_flop": self.flip_flop}
        model |= {"overlap": self.overlap} | ({"family": self.family_name} if self.family else {})
        return json.dumps(model, indent=2) + "\n"


@cache
def shipped_models() -> Mapping[str, CostModel]:
    return {name: load_model(name) for name in _shipped_files()}


def _shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.json"))}


def load_model(target: AnyPath) -> CostModel:
    """Load a shipped model by name, or a file that `xlsshare calibrate` wrote.

    Delays in any unit of time become picoseconds.
    """
    shipped = _shipped_files()
    path = shipped.get(str(target), Path(target))
    if path.suffix.lower() != ".json":
        raise InputError(
            f"the target must be {', '.join(shipped)} or a .json file, not {str(target)!r}"
        )
    try:
        stored = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(error.msg, Place(str(path), error.lineno, error.colno)) from None
    except (RecursionError, ValueError):
        stored = None
    match stored:
        case {
            "version": int(version) | float(version),
            "name": str(name),
            "units": {"area": str(area_unit), "delay": str(delay_unit)},
            "area": dict(area),
            "delay": dict(delay),
            "echo": dict(shares),
        } if version == FORMAT:
            units = {"area": area_unit, "delay": delay_unit}
            area = _with_finer(_prices(area, AREAS, path), area, FINER_AREAS, path)
            delay = _with_finer(_prices(delay, DELAYS, path), delay, FINER_DELAYS, path)
            shares = _prices(shares, DISCOUNTED, path)
            optional = _prices(stored, [k for k in ("flip_flop", "overlap") if k in stored], path)
            if length := picoseconds_in(delay_unit):
                units["delay"] = PICOSECONDS
                delay = {kind: to_digits(price * length, 15) for kind, price in delay.items()}
            flip_flop, place = optional.get("flip_flop"), Place(str(path))
            overlap, family = optional.get("overlap", _USUAL_OVERLAP), stored.get("family")
            if overlap > 1:
                raise InputError("'overlap' must be a number from 0 to 1", place)
            if family not in (None, *FAMILIES):
                raise InputError(f"'family' must be one of {', '.join(FAMILIES)}", place)
            return CostModel(
                name, units, area, delay, shares, flip_flop, overlap, family, place=place
            )
    raise InputError(
        f"this is not a cost model of format {FORMAT}: {_fault(stored)}", Place(str(path))
    )


def _fault(stored: object) -> str:
    """Say which field of a stored model is missing or wrong."""
    if not isinstance(stored, dict):
        return "it must be a JSON object"
    if stored.get("version") != FORMAT:
        return f"its version is {stored.get('version')!r:.40}"
    for key in ("area", "delay", "echo"):
        if not isinstance(stored.get(key), dict):
            return f"{key!r} must be an object of prices"
    if not isinstance(stored.get("name"), str):
        return "'name' must be text"
    return "'units' must have the text of a unit for 'area' and for 'delay'"


def _with_finer(
    prices: Amounts,
    stored: Mapping[str, object],
    finer: Mapping[str, tuple[str, float]],
    path: Path,
) -> Amounts:
    """Add the prices that a stored table may leave out."""
    usual = {kind: to_digits(prices[like] * times, 15) for kind, (like, times) in finer.items()}
    return prices | usual | _prices(stored, [kind for kind in finer if kind in stored], path)


def _prices(stored: Mapping[str, object], kinds: Sequence[str], path: Path) -> Amounts:
    """Check one table of a stored model, and give a price for each of `kinds`."""
    prices = {}
    for kind in kinds:
        price = stored.get(kind)
        if isinstance(price, bool) or not isinstance(price, int | float) or not price >= 0:
            raise InputError(f"the price of {kind!r} must be a number, 0 or more", Place(str(path)))
        if price and not _LEAST_PRICE <= price <= _GREATEST_PRICE:
            cause = f"the price of {kind!r} must be a number from 1e-100 to 1e100, or 0"
            raise InputError(cause, Place(str(path)))
        prices[kind] = float(price)
    return prices
