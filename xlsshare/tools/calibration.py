"""Fits a cost model: synthesizes small probes, and finds the prices that explain them best."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

import numpy as np

from xlsshare.cost.features import AREAS, DELAYS, Amounts, Features, features
from xlsshare.cost.model import Cost, CostModel
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Port
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.ops import Op
from xlsshare.ir.types import bits
from xlsshare.tools.synthesis import measure_all
from xlsshare.writers.verilog import write_verilog

_PROBE_CONSTANT = 0x9E3779B97F4A7C15  # typical, with about as many ones as zeros
_PAIRS = {  # two ops on the same operands, and the widths of their results and operands
    "sum": (Op.ADD, Op.SUB, 32, 32, 32),
    "product": (Op.UMUL, Op.SMUL, 32, 16, 16),
    "shift": (Op.SHR, Op.SRA, 32, 32, 5),
}


class Calibration(NamedTuple):
    """A fitted cost model, and how well it predicts the probes."""

    model: CostModel
    area_error: float  # the median of |estimate / measured - 1| over the probes
    delay_error: float


class _Probe(NamedTuple):
    """A small module to synthesize, and the features by which the cost model prices its op."""

    verilog: str
    features: Features


def _probe(
    op: Op, width: int, *operands: int | tuple[int, int], beside: Op | None = None
) -> _Probe:
    """Make a module of one op or, with `beside`, of two ops on the same operands and a mux.

    An operand is an input's width, or a constant and its width.
    """
    b, ports, args = Builder(), list[Port](), []
    for operand in operands:
        if isinstance(operand, tuple):
            args.append(b.const(*operand))
        else:
            ports.append(Port(f"x{len(ports)}", "input", bits(operand)))
            args.append(b.source(ports[-1].pin(), operand))
    result = b.make(op, width, args)
    if beside:
        ports.append(Port("s", "input", bits(1)))
        result = b.mux(b.source(ports[-1].pin(), 1), result, b.make(beside, width, args))
    ports.append(Port("y", "output", bits(b.width(result))))
    entity = Entity("probe", "module", b.finish({ports[-1].pin(): result}), tuple(ports))
    return _Probe(write_verilog(entity, "").text, features(op, width, list(map(b.runs, args))))


def _probes() -> Iterator[_Probe]:
    """List the probes that prices are fitted to: each kind of operator, at several widths."""
    for w in (8, 16, 32, 48):
        constant, amount = (_PROBE_CONSTANT | 1, w), (w - 1).bit_length()
        yield from (_probe(op, w, w, w) for op in (Op.AND, Op.XOR, Op.ADD, Op.SUB))
        yield from (_probe(op, 1, w, w) for op in (Op.EQ, Op.ULT, Op.SLT))
        yield from (_probe(op, 1, w, constant) for op in (Op.EQ, Op.ULT))
        yield _probe(Op.ADD, w, w, w, 1)
        yield _probe(Op.ADD, w, w, constant)
        yield _probe(Op.SUB, w, (0, w), w)
        yield _probe(Op.PARITY, 1, w)
        yield _probe(Op.SELECT, w, 1, w, w)
        yield _probe(Op.SELECT, w, 1, w, (0, w))
        yield from (_probe(Op.INDEX, w, (n - 1).bit_length(), *[w] * n) for n in (3, 5, 8))
        yield from (_probe(op, w, w, amount) for op in (Op.SHL, Op.SHR, Op.SRA))
    for a, b in ((6, 6), (8, 8), (8, 16), (12, 12), (16, 16), (24, 24), (32, 32)):
        yield from (_probe(op, a + b, a, b) for op in (Op.UMUL, Op.SMUL))
        yield _probe(Op.UMUL, b, a, b)
    for w in (6, 8, 12, 16):
        yield from (_probe(op, 2 * w, w, w) for op in (Op.UDIVMOD, Op.SDIVMOD))


def calibrate(name: str, area_unit: str, measure: Callable[[str], Cost], jobs: int) -> Calibration:
    """Fit a cost model to the probes. `measure` synthesizes a module, given its text."""
    probes = list(_probes())
    pairs = {
        kind: [_probe(one, *sizes), _probe(other, *sizes), _probe(one, *sizes, beside=other)]
        for kind, (one, other, *sizes) in _PAIRS.items()
    }
    texts = [probe.verilog for probe in chain(probes, *pairs.values())]
    costs = measure_all(measure, texts, jobs)
    measured = [costs[probe.verilog] for probe in probes]
    if not all(cost.area and cost.delay for cost in measured):
        raise InputError(f"{name}: synthesis reported no area or no delay; do the cells have both?")
    area, area_error = _fit(AREAS, [p.features.area for p in probes], [m.area for m in measured])
    delay, error = _fit(DELAYS, [p.features.delay for p in probes], [m.delay for m in measured])
    shares = {}  # of its area that an operator costs beside another on the same operands
    for kind, trio in pairs.items():
        one, other, both = (costs[probe.verilog].area for probe in trio)
        both -= area["mux"] * _PAIRS[kind][2]
        shares[kind] = round(min(1, max(0, 2 * both / (one + other) - 1)), 3)
    model = CostModel(name, {"area": area_unit, "delay": "ps"}, area, delay, shares)
    return Calibration(model, area_error, error)


def _fit(kinds: Sequence[str], rows: list[Amounts], measured: list[float]) -> tuple[Amounts, float]:
    """Fit each kind's price by least squares on relative error. Give the median error too.

    A price that comes out negative is fixed at zero.
    """
    table = np.array([[row.get(kind, 0) for kind in kinds] for row in rows], dtype=float)
    table /= np.array(measured)[:, None]
    while (prices := np.linalg.lstsq(table, np.ones(len(rows)))[0].round(9)).min() < 0:
        table[:, prices.argmin()] = 0
    fitted = {kind: float(f"{abs(price):.4g}") for kind, price in zip(kinds, prices, strict=True)}
    return fitted, float(median(abs(table @ prices - 1)))
