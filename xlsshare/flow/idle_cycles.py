"""`--sequential` with idle cycles: steps logic that is seldom read."""

from dataclasses import replace

from xlsshare.analysis.reset import FoundReset, analyze_reset
from xlsshare.analysis.streams import promises_of
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.entity import cleaned_up_alone, optimize_entity
from xlsshare.flow.facts import reset_use
from xlsshare.flow.idle_hints import NoGainError, idle_cycles_of, require_a_start
from xlsshare.flow.interval import Stepped
from xlsshare.flow.options import Options
from xlsshare.flow.starts import Starts, shares_terms, with_time_for_a_bound
from xlsshare.ir.facts import Promises
from xlsshare.proof.checker import Checker
from xlsshare.proof.pacing import IdleLogic
from xlsshare.report.results import EntityOutcome
from xlsshare.scheduling.clocking import Surroundings
from xlsshare.scheduling.strobes.assembly import in_idle_cycles
from xlsshare.support.deadline import OutOfTimeError, share_of_the_time
from xlsshare.support.timer import Timer

_MIN_SAVING = 0.05  # of the area; less is not worth a counter, and the estimate may be off by that


def step_idle_logic(plain: EntityOutcome, options: Options, timer: Timer) -> Stepped:
    """Step the idle logic of an entity that was folded. Raises NoGainError if that does not pay."""
    original, checker = plain.context.original, Checker(options.jobs)
    found = analyze_reset(original, options.reset)
    promises = promises_of(original, options.spacing, options.steady, found.signal)
    require_a_start(original, found)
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


def _idle_logic(folded: EntityOutcome, promises: Promises) -> IdleLogic:
    """Find the largest logic that has idle cycles. Raises NoGainError if there is none."""
    search = idle_cycles_of(folded, promises)
    candidates = search.candidates()
    for candidate in candidates:
        if (cycles := search.idle_cycles(candidate)) > 1:
            return search.logic_of(candidate, cycles)
    if candidates:
        raise NoGainError("its logic may be read in the cycle after its operands change")
    raise NoGainError(
        "no sizeable logic reads only values that stand still, and is read only under one enable"
    )
