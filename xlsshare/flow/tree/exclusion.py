"""Guesses how much a module's operators could save by sharing, without folding any.

If a parent with its children inlined promises more than it and they do apart, then it makes
operators exclusive, and is worth optimizing as a whole.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.visibility import Visibility
from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.ir.boundary import Instance
from xlsshare.ir.graph import fan_in
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import runs_of
from xlsshare.readers.verilog.modules import ModuleInstance
from xlsshare.solvers.bdd import FALSE, Bdd, Diagrams
from xlsshare.transforms.sharing.clusters import clusters, families

# Both keep the guess linear in the size of a design. Instances in a loop mostly exclude their
# neighbours if they exclude any, and an operator that fits no recent unit starts its own.
_INSTANCES_SAMPLED = 4  # of one module, in one parent
_UNITS_TRIED = 32


class Potential(NamedTuple):
    """Rough areas of one entity."""

    saving: float  # if the operators that exclude each other shared units
    total: float
    behind_outputs: float  # of the logic between its inputs or registers and its outputs


def sampled(parent: ModuleInstance) -> Iterator[ModuleInstance]:
    """Yield the instances under a parent, but only the first few of those that are alike."""
    seen: Counter[int] = Counter()
    for child in parent.children:
        seen[child.variant] += 1
        if seen[child.variant] <= _INSTANCES_SAMPLED:
            yield child
            yield from sampled(child)


def potential_of(analyses: Analyses, mapper: NodeEquivalenceMapper) -> Potential:
    """Pack the operators of each family onto units greedily, the largest first."""
    nodes, estimate, saving = analyses.graph.nodes, analyses.estimate, 0.0
    for family in families(analyses, mapper).values():
        for cluster in clusters(analyses, family, by_operands=False):
            cluster.sort(key=lambda at: -estimate.costs[at].area)
            conditions = [analyses.visibility.steerable(at) for at in cluster]
            for unit in _packed(analyses.bdd, conditions):
                operands = set[Run]()
                for number, at in enumerate(cluster[each] for each in unit):
                    own = {run for arg in nodes[at].args for run in runs_of(nodes, arg)}
                    bits = sum(run.width for run in own - operands if run.base != CONSTANT)
                    gain = estimate.costs[at].area - bits * analyses.model.area["arm"]
                    saving += max(gain, 0) if number else 0
                    operands |= own
    outputs = (at for pin, at in analyses.graph.sinks.items() if pin.kind == "output")
    behind = sum(estimate.costs[at].area for at in fan_in(nodes, outputs))
    return Potential(saving, estimate.area + estimate.fixed_area, behind)


def spare_instances(analyses: Analyses) -> Iterator[str]:
    """Name each box whose outputs are never needed together with those of an earlier like box."""
    graph, bdd = analyses.graph, analyses.bdd
    alike: defaultdict[str, list[Instance]] = defaultdict(list)
    for box in analyses.entity.each(Instance):
        alike[box.module].append(box)
    if all(len(boxes) == 1 for boxes in alike.values()):
        return
    outputs: defaultdict[str, list[int]] = defaultdict(list)
    for pin, at in graph.sources.items():
        if pin.kind == Instance.kind:
            outputs[pin.name].append(at)
    tracked = {at for own in outputs.values() for at in own}
    visible = Visibility(analyses.entity, analyses.conditions, tracked).of
    for boxes in alike.values():
        read = [box.name for box in boxes if box.name in outputs]
        conditions = [bdd.any(visible[at] for at in outputs[name]) for name in read]
        yield from (read[each] for unit in _packed(bdd, conditions) for each in unit[1:])


def _packed(bdd: Diagrams, conditions: Iterable[Bdd]) -> list[list[int]]:
    """Group the positions of some conditions, so that no two in a group hold together."""
    units: list[list[int]] = []
    busy: list[Bdd] = []
    for position, condition in enumerate(conditions):
        recent = range(max(0, len(units) - _UNITS_TRIED), len(units))
        unit = next((each for each in recent if bdd.disjoint(busy[each], condition)), len(units))
        if unit == len(units):
            units.append([])
            busy.append(FALSE)
        units[unit].append(position)
        busy[unit] = bdd.or_(busy[unit], condition)
    return units
