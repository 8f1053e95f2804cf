"""Fits a cost model: synthesizes small probes, and finds the prices that explain them best."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlsshare.cost.model import Cost, CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.cost.units import to_digits
from xlsshare.errors import InputError
from xlsshare.ir.design import Entity
from xlsshare.support.progress import tracked
from xlsshare.tools.synthesis import measure_all
from xlsshare.writers.verilog import write_verilog

Vector = NDArray[np.float64]

_ROUNDS = 6
_NUDGE = 0.02  # by which the logarithm of a price moves, to see what depends on it
_DAMPING = 0.03  # keeps a price that few probes depend on from wandering
_LARGEST_STEP = 1.0
_USUAL_ERROR = 0.15  # a probe that is further off than this counts for less
_DIGITS = 4


class Calibration(NamedTuple):
    """A fitted cost model, and how well it predicts the probes."""

    model: CostModel
    area_error: float  # the median of |estimate / measured - 1| over the probes
    delay_error: float


def calibrate(
    start: CostModel, probes: Sequence[Entity], measure: Callable[[str], Cost], jobs: int
) -> Calibration:
    """Fit the prices of `start` to some probes. `measure` synthesizes a module, given its text.

    On an FPGA only the LUTs are fitted. What a flip-flop or a block is worth in LUTs stays.
    """
    texts = [write_verilog(probe, "").text for probe in probes]
    costs = measure_all(measure, texts, jobs)
    if not (any(cost.area for cost in costs.values()) and any(c.delay for c in costs.values())):
        raise InputError(
            f"{start.name}: synthesis reported no area or no delay; do the cells have both?"
        )
    return _Fit(start, probes, np.array([costs[text] for text in texts]).T).run()


def _estimated(probe: Entity, model: CostModel) -> Cost:
    estimate = Estimate(probe, model)
    return Cost(estimate.total_area - sum(estimate.saved_by_merging.values()), estimate.delay)


class _Fit:
    """Gauss-Newton steps on the logarithms of the prices, for the least relative error.

    No area depends on a price of delay, and no delay on one of area. So row 0 of every array is
    about area and row 1 about delay, and one estimate of the probes serves both.
    """

    def __init__(self, start: CostModel, probes: Sequence[Entity], measured: Vector) -> None:
        self._start, self._probes, self._measured = start, probes, measured
        self._is_fpga = start.units["area"].startswith("LUT")
        self._areas = [kind for kind in start.area if kind not in ("dsp", "ram")]
        # Added to both sides of a ratio, so that a probe of next to nothing cannot dominate.
        self._floor = np.array([[0.02 * np.median(row[row > 0])] for row in measured])

    def run(self) -> Calibration:
        start = self._start
        areas = [*(start.area[kind] for kind in self._areas), start.register_bit]
        rows = [np.array(areas), np.array(list(start.delay.values()))]
        rows = [np.log(np.maximum(row, 0.02 * np.median(row[row > 0]))) for row in rows]
        shares = [list(start.common_operand_share.values()), [start.overlap]]
        counts = [len(row) for row in rows]
        rows = [
            np.append(row, np.log(np.maximum(own, 0.05)))
            for row, own in zip(rows, shares, strict=True)
        ]
        for row, count, errors in zip(rows, counts, self._errors(rows), strict=True):
            row[:count] -= np.median(errors)  # another library has another scale
        for _ in tracked(range(_ROUNDS), "fitting"):
            rows = self._improved(rows)
            for row, count in zip(rows, counts, strict=True):
                row[count:] = np.minimum(row[count:], 0)  # a share is at most 1
        area_error, delay_error = (median(abs(np.exp(row) - 1)) for row in self._errors(rows))
        return Calibration(self._model(rows, _DIGITS), area_error, delay_error)

    def _improved(self, rows: list[Vector]) -> list[Vector]:
        errors, slopes = self._errors(rows), []
        for number in range(max(map(len, rows))):
            nudged = [row + _NUDGE * (np.arange(len(row)) == number) for row in rows]
            slopes.append((self._errors(nudged) - errors) / _NUDGE)
        improved = []
        for side, row in enumerate(rows):
            slope = np.array([each[side] for each in slopes[: len(row)]])
            weighted = slope * _USUAL_ERROR / np.maximum(abs(errors[side]), _USUAL_ERROR)
            curvature = weighted @ slope.T + _DAMPING * np.eye(len(row))
            step = np.linalg.solve(curvature, -weighted @ errors[side])
            improved.append(row + np.clip(step, -_LARGEST_STEP, _LARGEST_STEP))
        return improved

    def _model(self, rows: list[Vector], digits: int = 15) -> CostModel:
        """Make the model that has these logarithms, in the order in which `run` lists them."""
        start = self._start
        areas, delays = (iter([to_digits(x, digits) for x in np.exp(row)]) for row in rows)
        area = start.area | {kind: next(areas) for kind in self._areas}
        flip_flop = next(areas)
        return replace(
            start,
            area=area,
            flip_flop=start.flip_flop if self._is_fpga else flip_flop,
            common_operand_share={kind: next(areas) for kind in start.common_operand_share},
            delay={kind: next(delays) for kind in start.delay},
            overlap=next(delays),
        )

    def _errors(self, rows: list[Vector]) -> Vector:
        """Return the logarithm of estimate over measurement, for each probe."""
        model = self._model(rows)
        if self._is_fpga:
            model = replace(model, area=model.area | {"dsp": 0, "ram": 0}, flip_flop=0)
        found = np.array([_estimated(probe, model) for probe in self._probes]).T
        errors: Vector = np.log((found + self._floor) / (self._measured + self._floor))
        return errors
