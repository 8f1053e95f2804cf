"""Brings a cost model to one size, so that its units cannot change a solve.

The solvers take whole numbers, and the passes have tolerances. Both suit the size of the shipped
models' prices. So the passes get every model at that size, and their figures are scaled back.
"""

from dataclasses import replace
from statistics import median

from xlsshare.cost.features import Amounts
from xlsshare.cost.model import Cost, CostModel, shipped_models
from xlsshare.cost.units import to_digits

# A change of unit leaves noise in the last digits of a price, which would break ties otherwise.
_PRICE_DIGITS, _FACTOR_DIGITS = 9, 12
_REFERENCE = "sky130"


def at_working_scale(model: CostModel) -> CostModel:
    """Scale the prices of a model, as it was loaded, for the passes."""
    shipped = shipped_models()
    references = [*shipped.values(), shipped[_REFERENCE]]
    area = _factor(model.area, [each.area for each in references])
    delay = _factor(model.delay, [each.delay for each in references])
    flip_flop = model.flip_flop and to_digits(model.flip_flop / area, _PRICE_DIGITS)
    return replace(
        model,
        area=_divided(model.area, area),
        delay=_divided(model.delay, delay),
        flip_flop=flip_flop,
        scale=Cost(area, delay),
    )


def _factor(prices: Amounts, references: list[Amounts]) -> float:
    """Find the factor between some prices and the reference that they are a multiple of.

    If they are a multiple of none, give the ratio of their median to that of the last reference.
    """
    if not any(prices.values()):
        return 1.0
    for reference in references:
        factor = to_digits(_typical(prices) / _typical(reference), _FACTOR_DIGITS)
        if _divided(prices, factor) == reference:
            break
    return factor


def _typical(prices: Amounts) -> float:
    """Take the median price, which one prohibitive price does not move."""
    return median(price for price in prices.values() if price)


def _divided(prices: Amounts, factor: float) -> Amounts:
    return {kind: to_digits(price / factor, _PRICE_DIGITS) for kind, price in prices.items()}
