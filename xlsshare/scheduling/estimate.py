"""The estimated area of a stepped entity, in the terms of the original's estimate."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.ir.boundary import Register
from xlsshare.ir.design import Entity
from xlsshare.proof.stepping import VALID
from xlsshare.scheduling.boundary import Hardware
from xlsshare.scheduling.problem import kind_of


class SteppedEstimate(NamedTuple):
    """Areas by op, the longest path, and how many units there are of each kind."""

    areas: Mapping[str, float]
    delay: float
    units: Counter[str | None]

    @property
    def area(self) -> float:
        return sum(self.areas.values())


def estimate_of(original: Entity, built: Hardware, model: CostModel) -> SteppedEstimate:
    """Estimate a stepped entity's area by op, its delay, and its number of units of each kind.

    The area includes what stepping adds: registers, and enables and resets on the original's. The
    counter of phases is left out. It is a few flip-flops that only the interval decides.
    """
    stepping = built.stepping
    entity, estimate = stepping.entity, Estimate(stepping.entity, model)
    control = {stepping.counter, VALID, stepping.reset and stepping.reset.pin}
    areas: defaultdict[str, float] = defaultdict(float)
    units, is_data = Counter[str | None](), list[bool]()
    for node, area in zip(entity.graph.nodes, estimate.areas, strict=False):
        is_data.append(node.pin not in control if node.pin else any(is_data[x] for x in node.args))
        if is_data[-1]:
            areas[repr(node.op)] += area
            units[kind_of(node.op)] += 1
    mux, gate = model.area["mux"], model.area["gate"]
    areas["read port"] = estimate.read_port_area
    areas["register"] = Estimate(original, model).register_area if model.counts_registers else 0
    for carrier in built.carriers:
        enable = mux if carrier.store.has_enable else 0
        areas["register"] += carrier.width * (model.register_bit + enable)
    for old, new in zip(original.each(Register), entity.each(Register), strict=False):
        is_whole = old.pin("q") not in built.written_in_parts  # the parts have their own selects
        if is_whole and not old.has_enable:
            areas["register"] += old.type.width * mux
        # PyRTL's own Verilog has a reset on every register too.
        if new.reset and not old.reset and original.kind != "pyrtl":
            areas["register"] += old.type.width * gate
    by_size = sorted(areas.items(), key=lambda item: -item[1])
    return SteppedEstimate({op: area for op, area in by_size if area}, estimate.delay, units)
