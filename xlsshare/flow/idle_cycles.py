"""`--sequential` with idle cycles: steps logic that is seldom read, or hints at what would."""

from collections.abc import Iterator
from dataclasses import replace

from xlsshare.analysis.clock import find_clock
from xlsshare.analysis.reset import FoundReset, analyze_reset
from xlsshare.analysis.streams import promises_of
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.entity import cleaned_up_alone, optimize_entity
from xlsshare.flow.facts import reset_use
from xlsshare.flow.interval import Stepped
from xlsshare.flow.options import Options
from xlsshare.flow.starts import Starts, shares_terms, with_time_for_a_bound
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Promises
from xlsshare.ir.graph import fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import Checker
from xlsshare.proof.pacing import IdleLogic
from xlsshare.report.results import EntityOutcome
from xlsshare.scheduling.clocking import Surroundings
from xlsshare.scheduling.contract import why_not_direct
from xlsshare.scheduling.obstacles import require_steppable
from xlsshare.scheduling.strobes.assembly import in_idle_cycles
from xlsshare.scheduling.strobes.idle_logic import MAX_CYCLES, IdleCycles
from xlsshare.support.collect import reachable
from xlsshare.support.deadline import OutOfTimeError, share_of_the_time
from xlsshare.support.timer import Timer
from xlsshare.support.words import listed

_MAX_NODES_FOR_A_HINT = 2000
_MIN_SAVING = 0.05  # of the area; less is not worth a counter, and the estimate may be off by that


class NoGainError(Exception):
    """Why idle cycles make a design no smaller."""


def step_idle_logic(plain: EntityOutcome, options: Options, timer: Timer) -> Stepped:
    """Step the idle logic of an entity that was folded. Raises NoGainError if that does not pay."""
    original, checker = plain.context.original, Checker(options.jobs)
    found = analyze_reset(original, options.reset)
    promises = promises_of(original, options.spacing, options.steady, found.signal)
    _require_a_start(original, found)
    folded, options = plain, with_time_for_a_bound(options, plain)
    try:
        with timer("schedule"), share_of_the_time(1):
            idle = _idle_logic(plain, promises)
        if shares_terms(plain):
            folded = optimize_entity(
                original, replace(options, style="regular"), checker, timer, fold=True
            )
            idle = _idle_logic(folded, promises)
        entity = folded.log.entity
        around = Surroundings(frozenset(each.name for each in entity.elements), idle.late)
        own = replace(options, interval=idle.cycles, sequential=False, reset=None)
        stepped = Starts(FoundReset(), own, timer, around).best(idle.entity)
    except (OutOfTimeError, InputError):
        raise NoGainError("the time limit was reached before a schedule was proved") from None
    result = in_idle_cycles(entity, idle, stepped.hardware.stepping)
    written = cleaned_up_alone(result, options, timer)
    if written.synthesized_area > (1 - _MIN_SAVING) * plain.for_area.synthesized_area:
        raise NoGainError(f"in {idle.cycles} cycles, no schedule saves more than it costs")
    if options.bound and written.estimate.delay > max(
        options.bound.value, plain.after.estimate.delay
    ):
        raise NoGainError(f"in {idle.cycles} cycles, no schedule meets the delay bound")
    certificate = None
    if folded.certificate and stepped.outcome.certificate:
        try:
            with timer("verify"):
                paced = checker.certify_pacing(entity, idle, stepped.outcome.certificate, result)
        except InternalError as error:
            raise NoGainError(f"dropped a schedule, which did not prove: {error}") from None
        certificate = checker.chain(folded.certificate, paced)
    inner = stepped.outcome.log
    log = replace(
        folded.log,
        entity=result,
        folds={**folded.log.folds, **inner.folds},
        rewrites={**folded.log.rewrites, **inner.rewrites},
    )
    after = folded.context.analyses(log)
    outcome = replace(folded, log=log, after=after, certificate=certificate, written=written)
    chart = replace(stepped.chart, controller="idle cycles")
    return stepped._replace(outcome=outcome, chart=chart, reset=reset_use(found), notes=[])


def _require_a_start(entity: Entity, found: FoundReset) -> None:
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


def _search(outcome: EntityOutcome, promises: Promises) -> IdleCycles:
    areas = outcome.context.analyses(outcome.log).estimate.areas
    return IdleCycles(outcome.log.entity, areas, promises)


def _idle_logic(folded: EntityOutcome, promises: Promises) -> IdleLogic:
    """Find the largest logic that has idle cycles. Raises NoGainError if there is none."""
    search = _search(folded, promises)
    candidates = search.candidates()
    for candidate in candidates:
        if (cycles := search.idle_cycles(candidate)) > 1:
            return search.logic_of(candidate, cycles)
    if candidates:
        raise NoGainError("its logic may be read in the cycle after its operands change")
    raise NoGainError(
        "no sizeable logic reads only values that stand still, and is read only under one enable"
    )


def hints_on_idle_cycles(outcome: EntityOutcome, options: Options) -> Iterator[str]:
    """Yield the options, if any, that would give multipliers or dividers idle cycles."""
    entity, graph = outcome.log.entity, outcome.log.entity.graph
    is_costly = any(node.op in PRODUCTS | DIVISIONS for node in graph.nodes)
    if not is_costly or len(graph.nodes) > _MAX_NODES_FOR_A_HINT or not state_variables(entity):
        return
    found = analyze_reset(outcome.context.original, options.reset)
    try:
        _require_a_start(entity, found)
    except NoGainError:
        return
    reset = found.signal
    inputs = [p for p in graph.sources if p.kind == "input" and not (reset and p == reset.pin)]
    candidates = _search(outcome, Promises((), tuple(inputs), reset)).candidates()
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
            search = _search(outcome, promises)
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
