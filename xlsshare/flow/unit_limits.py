"""`--max-units`: whether a design keeps within the limits, and what interval they need."""

from collections import Counter
from collections.abc import Iterator
from math import ceil

from xlsshare.cost.timing import Estimate
from xlsshare.flow.options import Options
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.report.results import Result
from xlsshare.scheduling.problem import DSP, kind_of
from xlsshare.support.words import listed


def fits_in_one_cycle(design: Design, options: Options) -> bool:
    """Say whether a design's top keeps within the limits on units as it is."""
    return not options.max_units or least_interval(_limited(design), options) == 1


def notes_on_limits(result: Result, options: Options) -> Iterator[str]:
    """Yield a note if a result has more blocks than allowed, or parts that no limit counts."""
    if not options.max_units:
        return
    measured = result.measured and result.measured.resources
    used, basis = (measured[1], "measured") if measured else (result.after.resources, "estimated")
    if used and (most := options.max_units.get(DSP)) and used.dsps > most:
        yield f"{DSP}={most} is NOT met: the result takes {used.dsps:,} DSP blocks, as {basis}"
    design = result.design
    others = [each.name for each in _limited(design).each(Instance)]
    others += [e.name for e in design.entities if e.kind == "proc" and e is not design.main]
    if others:
        yield f"the limits on units leave out what is inside {listed(others)}"


def _limited(design: Design) -> Entity:
    """Return what the limits on units apply to: the top, with any blocks under it inlined."""
    return hardware_of(design) if design.main.kind == "block" else design.main


def least_interval(entity: Entity, options: Options) -> int:
    """Return a lower bound on the interval: operators of a kind, divided by its allowed units."""
    counts = Counter(kind_of(node.op) for node in entity.graph.nodes if node.is_operator)
    counts[DSP] = Estimate(entity, options.model).dsps.total()
    return max([1, *(ceil(counts[kind] / n) for kind, n in options.max_units.items())])
