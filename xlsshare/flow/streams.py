"""`--stream`: finds a design's core, steps that, and puts it between the design's own streams."""

from dataclasses import replace

from xlsshare.analysis.clock import find_clock
from xlsshare.analysis.reset import FoundReset, forces_state
from xlsshare.analysis.streams import promises_of, streams_of
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.entity import cleaned_up_alone
from xlsshare.flow.facts import reset_use
from xlsshare.flow.interval import Stepped
from xlsshare.flow.options import Options
from xlsshare.flow.starts import Starts
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.streams import Core
from xlsshare.scheduling.clocking import Surroundings, clocked
from xlsshare.scheduling.contract import ADDED_RESET, why_not_direct
from xlsshare.scheduling.streams.controller import between_streams
from xlsshare.scheduling.streams.cores import core_of, stream_refusal
from xlsshare.simulation.beats import different_beats, random_beats_of
from xlsshare.support.timer import Timer


def step_between_streams(
    original: Entity, found: FoundReset, options: Options, timer: Timer
) -> Stepped:
    """Step an entity so that it keeps its ports. Raises InputError if it cannot be."""
    if original.kind == "proc":
        raise InputError("a proc keeps its channels with --interval alone; leave out --stream")
    checker, entity, earlier = Checker(options.jobs), original, list[Certificate]()
    if original.kind == "pyrtl" and not found.signal:  # it gets the ports of PyRTL's own Verilog
        found = FoundReset(ResetSignal(ADDED_RESET, 1), "declared")
    if original.kind == "pyrtl" and found.signal:
        entity, clock, *_ = clocked(original, found.signal)
        assert clock
        earlier.append(checker.certify_clocking(original, entity, clock, found.signal))
    reset, promises = found.signal, promises_of(entity, {}, options.steady, found.signal)
    others = {_clock(entity, found), *promises.steady, *([reset.pin] if reset else ())}
    with timer("schedule"):
        core = core_of(entity, streams_of(entity, options.streams, others), reset)
    own = replace(options, reset=str(reset) if reset and forces_state(core.entity, reset) else None)
    around = Surroundings(frozenset(each.name for each in entity.elements))
    stepped = Starts(found, own, timer, around).best(core.entity)
    result = replace(between_streams(entity, core, stepped.hardware), promises=promises)
    certificate = stepped.outcome.certificate
    with timer("verify"):
        if certificate:
            certificate = checker.certify_streams(entity, core, certificate, result)
            certificate = checker.chain(*earlier, certificate)
        _test(entity, core, result, stepped, options)
    outcome = replace(
        stepped.outcome,
        log=replace(stepped.outcome.log, entity=result),
        certificate=certificate,
        written=cleaned_up_alone(result, options, timer),
    )
    names = tuple(each.valid.name for each in core.streams)
    chart = replace(stepped.chart, controller="streams", streams=names)
    use = replace(
        reset_use(found), contract="direct" if reset else None, clock=_clock(entity, found).name
    )
    return stepped._replace(outcome=outcome, chart=chart, reset=use)


def _clock(entity: Entity, found: FoundReset) -> Pin:
    """Find the clock. Raises InputError unless the controller can start when the design does."""
    if found.candidates:
        names = " or ".join(found.candidates)
        raise stream_refusal(f"the reset may be {names}; name it with --reset", entity)
    if found.signal and (cause := why_not_direct(entity, found)):
        raise stream_refusal(f"its reset cannot restart the controller: {cause}", entity)
    if not found.signal and not any(v.initial.known for v in state_variables(entity).values()):
        raise stream_refusal("it has neither a reset nor initial values", entity)
    if not (edge := find_clock(entity)) or edge.pin is None:
        raise stream_refusal("it has no clock", entity)
    return edge.pin


def _test(original: Entity, core: Core, result: Entity, stepped: Stepped, options: Options) -> None:
    """Simulate random beats. The original's must not depend on stalls, and must be the result's."""
    wanted = random_beats_of(original, core.streams, core.reset, stalls=False)
    stalled = random_beats_of(original, core.streams, core.reset, stalls=True)
    if difference := different_beats(wanted, stalled):
        raise stream_refusal(f"its own beats depend on stalls: {difference}", original)
    if options.check != "off" and not (stepped.retimed and stepped.retimed.needs_filling):
        found = random_beats_of(result, core.streams, core.reset, stalls=True)
        if difference := different_beats(wanted, found):
            raise InternalError(f"the result's beats differ from the original's: {difference}")
