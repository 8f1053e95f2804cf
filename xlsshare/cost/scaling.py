"""Brings a cost model to one size, so that its units cannot change a solve.

The solvers take whole numbers, and the passes have tolerances. Both suit the size of the default
model's prices. So the passes get every model at that size, and their figures are scaled back.
"""

from dataclasses import replace
from statistics import median

from xlsshare.cost.features import AREAS, DELAYS, Amounts
from xlsshare.cost.model import Cost, CostModel, shipped_models
from xlsshare.cost.units import to_digits

# A change of unit leaves noise in the last digits of a price, which would break ties otherwise.
_PRICE_DIGITS, _FACTOR_DIGITS = 9, 12
_REFERENCE = "sky130"


def at_working_scale(model: CostModel) -> CostModel:
    """Scale the prices of a model, as it was loaded, for the passes."""
    reference = shipped_models()[_REFERENCE]
    area = _factor(model.area, reference.area, AREAS)
    delay = _factor(model.delay, reference.delay, DELAYS)
    flip_flop = model.flip_flop and to_digits(model.flip_flop / area, _PRICE_DIGITS)
    return replace(
        model,
        area=_divided(model.area, area),
        delay=_divided(model.delay, delay),
        flip_flop=flip_flop,
        scale=Cost(area, delay),
    )


def _factor(prices: Amounts, reference: Amounts, kinds: tuple[str, ...]) -> float:
    """Return the ratio of two models' median prices, which one prohibitive price does not move."""
    own, other = ([each[kind] for kind in kinds if each[kind]] for each in (prices, reference))
    return to_digits(median(own) / median(other), _FACTOR_DIGITS) if own else 1.0


def _divided(prices: Amounts, factor: float) -> Amounts:
    return {kind: to_digits(price / factor, _PRICE_DIGITS) for kind, price in prices.items()}
