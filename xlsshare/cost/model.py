"""A cost model: a price for each feature, kept in a JSON file."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from xlsshare.cost.echoes import ECHOES
from xlsshare.cost.features import AREAS, DELAYS, Amounts, Features, Operands, features
from xlsshare.errors import InputError, Place
from xlsshare.files import AnyPath, read_text
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.ir.wiring import CONSTANT, Run, runs_of

FORMAT = 1
_SHIPPED = Path(__file__).with_name("targets")


class Cost(NamedTuple):
    area: float
    delay: float


FREE = Cost(0.0, 0.0)


@dataclass(frozen=True)
class CostModel:
    name: str
    units: Mapping[str, str]
    area: Amounts
    delay: Amounts
    echo: Amounts  # the share of its area that an operator costs beside one on the same bits
    _known: dict[object, Cost] = field(default_factory=dict, init=False, compare=False, repr=False)

    def price(self, parts: Features) -> Cost:
        area = sum(self.area[kind] * amount for kind, amount in parts.area.items())
        return Cost(area, sum(self.delay[kind] * amount for kind, amount in parts.delay.items()))

    def of(self, op: Op, width: int, operands: Operands) -> Cost:
        numbers = {CONSTANT: CONSTANT}
        renamed = [
            tuple([(numbers.setdefault(run[0], len(numbers)), *run[1:]) for run in runs])
            for runs in operands
        ]
        key = op, width, *renamed
        if key not in self._known:
            runs = [[Run(*run) for run in value] for value in renamed]
            self._known[key] = self.price(features(op, width, runs))
        return self._known[key]

    def of_choice(self, values: Operands) -> Cost:
        """A multiplexer of these values."""
        test = [Run(CONSTANT, 0, 1)]
        arms = [runs for value in values[:-1] for runs in (test, value)]
        return self.of(Op.SELECT, 0, [*arms, values[-1]])

    def of_node(self, nodes: Sequence[Node], at: int) -> Cost:
        """Wiring, inversions included, is free."""
        node = nodes[at]
        if not node.is_operator:
            return FREE
        return self.of(node.op, node.width, [runs_of(nodes, arg) for arg in node.args])

    def to_json(self) -> str:
        prices = {"area": self.area, "delay": self.delay, "echo": self.echo}
        model = {"version": FORMAT, "name": self.name, "units": dict(self.units), **prices}
        return json.dumps(model, indent=2) + "\n"


def load_model(target: AnyPath) -> CostModel:
    """A shipped model by name, or a file that `xlsshare calibrate` wrote."""
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.json"))}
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
            "version": int(version),
            "name": str(name),
            "units": {"area": str(area_unit), "delay": str(delay_unit)},
            "area": dict(area),
            "delay": dict(delay),
            "echo": dict(echo),
        } if version == FORMAT:
            units = {"area": area_unit, "delay": delay_unit}
            tables = (area, AREAS), (delay, DELAYS), (echo, ECHOES)
            return CostModel(name, units, *(_prices(*table, path) for table in tables))
    raise InputError(f"this is not a cost model of format {FORMAT}", Place(str(path)))


def _prices(stored: Mapping[str, object], kinds: Sequence[str], path: Path) -> Amounts:
    prices = {}
    for kind in kinds:
        price = stored.get(kind)
        if not isinstance(price, int | float) or not 0 <= price < math.inf:
            raise InputError(f"the price of {kind!r} must be a number, 0 or more", Place(str(path)))
        prices[kind] = float(price)
    return prices
