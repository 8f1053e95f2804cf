"""Runs a flow with its cost model at the working scale, and gives the result in the model's units.

Only the `Result` is scaled back. The entities of an outcome keep the working scale, and their
model's `scale` converts their figures.
"""

from collections.abc import Callable
from dataclasses import replace

from xlsshare.cost.model import Cost, CostModel
from xlsshare.cost.scaling import at_working_scale
from xlsshare.cost.units import PICOSECONDS
from xlsshare.errors import InputError
from xlsshare.flow.options import Bound, Options
from xlsshare.report.results import Figures, Outcome

_LONGEST_BOUND = 1e12  # at the working scale; no path is as long, and the solver's sums still fit


def run_scaled(flow: Callable[..., Outcome], options: Options, *, fold: bool = True) -> Outcome:
    """Run `flow` with the cost model at the working scale, and scale its result back."""
    require_comparable(options.bound, options.model)
    model, bound = at_working_scale(options.model), options.bound
    scale = model.scale
    if bound and not bound.is_ratio:
        bound = bound._replace(value=min(bound.value / scale.delay, _LONGEST_BOUND))
    result, entities = flow(replace(options, model=model, bound=bound), fold=fold)
    before = _scaled(result.before, scale)
    result = replace(
        result,
        before=before,
        after=_scaled(result.after, scale),
        bound=options.bound and options.bound.picoseconds(before.delay),
        folds=tuple(replace(each, saving=each.saving * scale.area) for each in result.folds),
    )
    return Outcome(result, entities)


def require_comparable(bound: Bound | None, model: CostModel) -> None:
    """Raise InputError if the bound is a time, and the model's delays are not."""
    if bound and not bound.is_ratio and model.units["delay"] != PICOSECONDS:
        raise InputError(
            f"the delays of the cost model {model.name} are in {model.units['delay']!r}, which is "
            "no known unit of time; give the bound as a ratio, or the model in ps or ns",
            model.place,
        )


def _scaled(figures: Figures, scale: Cost) -> Figures:
    return replace(
        figures,
        area=figures.area * scale.area,
        delay=figures.delay * scale.delay,
        areas={op: area * scale.area for op, area in figures.areas.items()},
    )
