"""Says when another option is likely to find more than a run without it could."""

import shlex
from collections.abc import Iterator

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.streams import likely_streams
from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import SINK, fan_in
from xlsshare.ir.ops import CHOICES, PRODUCTS, SUMS, Op
from xlsshare.ir.state import state_variables
from xlsshare.ir.wiring import bases_of
from xlsshare.transforms.sharing.clusters import families

_MIN_SHARE_OF_AREA = 0.1  # that the folds might save


def hints_on_steps(entity: Entity, is_sequential: bool, has_streams: bool) -> Iterator[str]:
    """Yield the options that may suit a design better than `--interval` alone."""
    if entity.kind == "proc" or has_streams:
        return
    if globs := likely_streams(entity):
        flags = " ".join(f"--stream {shlex.quote(glob)}" for glob in globs)
        yield f"{flags} would keep the design's own handshakes, and add no ports"
    elif not is_sequential and _is_pipelined(entity):
        yield "--sequential may find more: it lets the pipeline's registers move and merge"


def _is_pipelined(entity: Entity) -> bool:
    """Say whether arithmetic reads a register that holds the result of other arithmetic."""
    graph, arithmetic = entity.graph, PRODUCTS | SUMS
    operands = (arg for node in graph.nodes if node.op in arithmetic for arg in node.args)
    read = {base for arg in operands for base in bases_of(graph.nodes, arg)}
    for pin, variable in state_variables(entity).items():
        if graph.sources.get(pin) in read:
            cone = fan_in(graph.nodes, (graph.sinks[write.value] for write in variable.writes))
            sums = [at for at in cone if graph.nodes[at].op in arithmetic]
            if sums and graph.sources[pin] not in fan_in(graph.nodes, sums):
                return True
    return False


def may_gain_from_sequential(analyses: Analyses, mapper: NodeEquivalenceMapper) -> bool:
    """Guess whether `--sequential` would find more folds, for a hint in the summary.

    It may if costly operators of one family are visible under different state bits, or feed
    registers that a select chooses among a cycle later.
    """
    graph, costs = analyses.graph, analyses.estimate.costs
    state = state_variables(analyses.entity)
    variables = {at: state[pin] for pin, at in graph.sources.items() if pin in state}
    choices = (choice for node in graph.nodes if node.op in CHOICES for choice in node.choices)
    arms = {base for choice in choices for base in bases_of(graph.nodes, choice)}
    chosen_later: set[int] = set()
    for at, variable in variables.items():
        users = [graph.nodes[user] for user in graph.users[at]]
        if at in arms and all(user.op in CHOICES or user.op is Op.CONCAT for user in users):
            values = (graph.sinks[write.value] for write in variable.writes)
            chosen_later.update(base for value in values for base in bases_of(graph.nodes, value))
    for members in families(analyses, mapper).values():
        areas: dict[object, float] = {}
        for at in members:
            atoms = analyses.bdd.support(analyses.visibility.of[at])
            if bits := frozenset(atom for atom in atoms if node_of(atom) in variables):
                areas[bits] = max(areas.get(bits, 0), costs[at].area)
            elif at in chosen_later and graph.readers[at] == (SINK,):
                areas[at] = costs[at].area
        saving = sum(sorted(areas.values())[:-1])  # all but the largest, which would be the unit
        if saving > _MIN_SHARE_OF_AREA * analyses.estimate.area:
            return True
    return False
