"""What schedules are ranked by: the estimate of their hardware, and its number of units."""

from collections import Counter
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.proof.stepping import VALID
from xlsshare.scheduling.boundary import Hardware
from xlsshare.scheduling.problem import DSP, kind_of


class SteppedEstimate(NamedTuple):
    """The area, the longest path, and how many units there are of each kind."""

    area: float  # less the original's fixed area, so that it compares with an `Estimate.area`
    delay: float
    units: Counter[str | None]  # without those that count the phases


def estimate_of(built: Hardware, model: CostModel, fixed_area: float) -> SteppedEstimate:
    stepping = built.stepping
    estimate = Estimate(stepping.entity, model)
    control = {stepping.counter, VALID, stepping.reset and stepping.reset.pin}
    units, is_data = Counter[str | None](), list[bool]()
    for node in stepping.entity.graph.nodes:
        is_data.append(node.pin not in control if node.pin else any(is_data[x] for x in node.args))
        if is_data[-1]:
            units[kind_of(node.op)] += 1
    units[DSP] = estimate.dsps.total()
    return SteppedEstimate(estimate.total_area - fixed_area, estimate.delay, units)
