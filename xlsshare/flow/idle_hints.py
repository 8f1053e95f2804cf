"""Finds out whether a design could use idle cycles, and hints at the options that it would need."""

from collections.abc import Iterator

from xlsshare.analysis.clock import find_clock
from xlsshare.analysis.reset import FoundReset, analyze_reset
from xlsshare.errors import InputError
from xlsshare.flow.options import Options
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Promises
from xlsshare.ir.graph import fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.ir.state import state_variables
from xlsshare.report.results import EntityOutcome
from xlsshare.scheduling.contract import why_not_direct
from xlsshare.scheduling.obstacles import require_steppable
from xlsshare.scheduling.strobes.idle_logic import MAX_CYCLES, IdleCycles
from xlsshare.support.collect import reachable
from xlsshare.support.words import listed

_MAX_NODES_FOR_A_HINT = 2000


class NoGainError(Exception):
    """Why idle cycles make a design no smaller."""


def require_a_start(entity: Entity, found: FoundReset) -> None:
    """Raise NoGainError unless an entity can have a counter that starts when it does."""
    if entity.kind in ("proc", "fn") or not (entity.kind == "pyrtl" or find_clock(entity)):
        raise NoGainError("it has no clock")
    try:
        require_steppable(entity)
    except InputError as error:
        raise NoGainError(str(error)) from None
    if (found.signal or found.candidates) and (cause := why_not_direct(entity, found)):
        raise NoGainError(f"its reset cannot restart a counter: {cause}")
    if not found.signal and not any(v.initial.known for v in state_variables(entity).values()):
        raise NoGainError("it has neither a reset nor initial values")


def idle_cycles_of(outcome: EntityOutcome, promises: Promises) -> IdleCycles:
    areas = outcome.context.analyses(outcome.log).estimate.areas
    return IdleCycles(outcome.log.entity, areas, promises)


def hints_on_idle_cycles(outcome: EntityOutcome, options: Options) -> Iterator[str]:
    """Yield the options, if any, that would give multipliers or dividers idle cycles."""
    entity, graph = outcome.log.entity, outcome.log.entity.graph
    is_costly = any(node.op in PRODUCTS | DIVISIONS for node in graph.nodes)
    if not is_costly or len(graph.nodes) > _MAX_NODES_FOR_A_HINT or not state_variables(entity):
        return
    found = analyze_reset(outcome.context.original, options.reset)
    try:
        require_a_start(entity, found)
    except NoGainError:
        return
    reset = found.signal
    inputs = [p for p in graph.sources if p.kind == "input" and not (reset and p == reset.pin)]
    candidates = idle_cycles_of(outcome, Promises((), tuple(inputs), reset)).candidates()
    if not candidates:
        return
    operators, reads, loads, _, area = candidates[0]
    tested = fan_in(graph.nodes, [reads.node, loads.node])
    strobes = [
        p for p in inputs if (at := graph.sources[p]) in tested and graph.nodes[at].width == 1
    ]
    # An input that is also stored as it is carries data, and is no setting.
    stored = reachable(
        graph.sinks.values(), lambda k: graph.nodes[k].args, lambda k: k not in operators
    )
    settings = tuple(p for p in inputs if graph.sources[p] not in stored | tested)
    for spacing in ((), *(((pin, MAX_CYCLES),) for pin in strobes)):
        for promises in (Promises(spacing, (), reset), Promises(spacing, settings, reset)):
            search = idle_cycles_of(outcome, promises)
            own = [each for each in search.candidates() if 2 * each.area > area]
            if own and search.idle_cycles(own[0], most=2) > 1:
                yield from _hint(promises, options)
                return


def _hint(needed: Promises, options: Options) -> Iterator[str]:
    """Yield the options that make some promises, unless the user has given them all."""
    given = {*options.spacing, *options.steady}
    flags = ["--sequential"] * (not options.sequential)
    flags += [f"--spacing {pin}=N" for pin, _ in needed.spacings if pin.name not in given]
    flags += [f"--steady {pin}" for pin in needed.steady if pin.name not in given]
    conditions = [f"{pin} is high at most once in N cycles" for pin, _ in needed.spacings]
    conditions += [needed.steady_in_words(pin) for pin in needed.steady]
    if flags:
        when = f", if {listed(conditions)}" if conditions else ""
        yield f"{' '.join(flags)} would let operators take turns in idle cycles{when}"
