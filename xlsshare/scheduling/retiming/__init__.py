"""Moves a pipeline's registers to where they are fewest, so that its operators can take turns."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.proof.retiming import Retiming
from xlsshare.scheduling.phases import modulo_schedules
from xlsshare.scheduling.problem import Problem
from xlsshare.scheduling.retiming.building import Retimer
from xlsshare.scheduling.retiming.lags import fewest_registers
from xlsshare.scheduling.retiming.pipelines import Pipeline, pipelines_of
from xlsshare.scheduling.tasks import tasks_of
from xlsshare.transforms.context import PassContext

_MAX_TRIES = 4  # at moves towards the inputs that keep the reset values
_COPIES_PAY = 0.8  # if they leave less than this share of the flip-flops


def retimings(
    entity: Entity, reset: ResetSignal | None, kept: Collection[str]
) -> Iterator[Retiming]:
    """Yield a retiming for each kind of register that gains, each of the result of the last."""
    done = set[object]()
    while pipeline := next((p for p in pipelines_of(entity, reset, kept, done)), None):
        done.add(pipeline.kind)
        best, copied = _retimer(pipeline, {}), pipeline.with_copies()
        other = _retimer(copied, {}) if copied.recomputed else None
        flip_flops = best.flip_flops if best else len(pipeline.starts)
        if other and other.flip_flops < _COPIES_PAY * flip_flops:
            best = other
        if best:
            yield (found := best.retiming())
            entity = found.result


def overlapped(
    context: PassContext, reset: ResetSignal | None, interval: int
) -> Iterator[Retiming]:
    """Yield retimings that cut an entity's logic where a schedule modulo `interval` ends a step.

    The registers that a pipeline has to spare then make its shared units pipelines too.
    """
    entity, kept = context.original, {each.name for each in context.kept}
    problem = Problem(
        tasks_of(entity, context, ()), interval, context.model, context.delay_limit, {}
    )
    for pipeline in islice(pipelines_of(entity, reset, kept), 1):
        stages = (tuple(cycle // interval for cycle in each) for each in modulo_schedules(problem))
        for own in filter(any, dict.fromkeys(stages)):
            pairs = zip(problem.tasks, own, strict=True)
            by_node = {
                pipeline.copies[t.subject]: k
                for t, k in pairs
                if isinstance(t.subject, int) and t.subject in pipeline.copies
            }
            if found := _retimer(pipeline, by_node):
                yield found.retiming()


def _retimer(pipeline: Pipeline, stages: Mapping[int, int]) -> Retimer | None:
    """Retime for the fewest registers. Give None if none moves, or if no retiming is found."""
    most: dict[int, int] = {}
    for tries_left in reversed(range(_MAX_TRIES)):
        lags = fewest_registers(pipeline, stages, most)
        if lags is None or not (any(lags.values()) or pipeline.recomputed):
            return None
        retimer = Retimer(pipeline, lags)
        if not (unfit := retimer.unfit_operators()):
            return retimer
        if not unfit.isdisjoint(pipeline.recomputed):
            break
        most |= dict.fromkeys(unfit if tries_left > 1 else lags, 0)
    return None
