"""Schedules an entity from each start that may be best: retimed or not, and in each style."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf
from typing import NamedTuple

from xlsshare.analysis.reset import FoundReset
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.entity import context_for, optimize_entity
from xlsshare.flow.interval import Stepped, step_entity
from xlsshare.flow.options import Bound, Options
from xlsshare.ir.design import Entity
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.retiming import Retiming
from xlsshare.proof.transformations import Substitution
from xlsshare.report.results import EntityOutcome
from xlsshare.scheduling.clocking import ALONE, Surroundings
from xlsshare.scheduling.retiming import overlapped, retimings
from xlsshare.support.deadline import OutOfTimeError, share_of_the_time
from xlsshare.support.timer import Timer
from xlsshare.transforms.context import Style

# Each start takes a search of its own. A larger graph gets only those that are likely to win.
_MAX_NODES_FOR_EVERY_START = 1000
_MAX_GROWTH = 1.6  # in area, of an entity as written over the same one folded
_CLEAR_WIN = 0.75  # a retiming that leaves less than this share of the registers is always taken


class _Start(NamedTuple):
    """An entity that is ready to be scheduled."""

    folded: EntityOutcome
    retimed: Certificate | None  # the proof, if its registers have moved
    overlaps: bool = False  # a step leaves work to the next


def shares_terms(outcome: EntityOutcome) -> bool:
    """Say whether common terms were shared, after which like operators may no longer look alike."""
    return any(isinstance(each, Substitution) for each in outcome.log.transformations)


def with_time_for_a_bound(options: Options, original: EntityOutcome) -> Options:
    """Turn a ratio into a time, so that it stays the same for entities made from the original."""
    limit = options.bound and options.bound.picoseconds(original.before.estimate.delay)
    return replace(options, bound=None if limit is None else Bound(limit, is_ratio=False))


class Starts:
    """The search for the best schedule of one entity. Its bound must be a time."""

    def __init__(
        self, found: FoundReset, options: Options, timer: Timer, surroundings: Surroundings = ALONE
    ) -> None:
        self._found, self._options, self._timer = found, options, timer
        self._surroundings, self._checker = surroundings, Checker(options.jobs)
        self._notes: list[str] = []

    def best(self, entity: Entity) -> Stepped:
        """Return the best stepped entity. Raises InputError if there is none."""
        results, errors = list[Stepped](), list[InputError]()
        try:
            for start in self._starts(entity):
                try:
                    results.append(self._stepped(start, results))
                except InputError as error:  # another start may fit the limits on units
                    errors.append(error)
        except OutOfTimeError:  # the result so far lacks the ports that were asked for
            errors.append(InputError("the time limit was reached before a schedule was proved"))
        if not results:
            raise errors[0]
        best = min(results, key=lambda each: (each.chart.interval, each.rank))
        return best._replace(notes=[*dict.fromkeys(self._notes), *best.notes])

    def _stepped(self, start: _Start, earlier: Sequence[Stepped]) -> Stepped:
        ranks = (each.rank for each in earlier)
        rival = min((r.area for r in ranks if not (r.excess_units or r.excess_delay)), default=inf)
        if start.folded.after.estimate.total_area < rival:  # then one phase may be the best
            rival = inf
        options = replace(self._options, style=start.folded.context.style)
        around = self._surroundings._replace(interleaves=start.overlaps)
        with share_of_the_time(1):
            stepped = step_entity(start.folded, self._found, options, self._timer, around, rival)
        return stepped._replace(retimed=start.retimed)

    def _starts(self, entity: Entity) -> Iterator[_Start]:
        retimed = self._with_fewest_registers(entity)
        is_large = len(entity.graph.nodes) > _MAX_NODES_FOR_EVERY_START
        proofs = [retimed, None] if retimed else [None]
        most = (1 if is_large else _CLEAR_WIN) * _state_bits(entity)
        if retimed and _state_bits(retimed.result) < most:
            proofs.pop()
        for proof in proofs:
            for folded in self._folded(proof.result if proof else entity, is_large=is_large):
                start = _Start(self._after(proof, folded), proof)
                if proof is retimed:
                    yield from self._overlapped(start)
                yield start

    def _folded(self, entity: Entity, *, is_large: bool) -> Iterator[EntityOutcome]:
        """Fold an entity within a cycle, in each style that may suit it.

        The schedule decides the delay, so it starts from the smallest folds, however slow they are.
        """

        def folded(style: Style) -> EntityOutcome:
            options = replace(self._options, bound=None, is_bound_direct=True, style=style)
            with closing(self._checker):
                return optimize_entity(entity, options, self._checker, self._timer, fold=True)

        regular, written = folded("regular"), folded("as written")
        is_near = written.after.estimate.area < _MAX_GROWTH * regular.after.estimate.area
        if is_near and written.log.rewrites:
            yield written
        yield regular
        if not is_large and shares_terms(smallest := folded("smallest")):
            yield smallest

    def _may_retime(self, entity: Entity) -> bool:
        return self._options.sequential and entity.kind != "proc"

    def _with_fewest_registers(self, entity: Entity) -> Certificate | None:
        if not self._may_retime(entity):
            return None
        proofs, kept = [], {each.name for each in self._options.kept}
        with self._timer("retime"), share_of_the_time(1):
            for each in retimings(entity, self._found.signal, kept):
                if not (proof := self._certified(entity, each)):
                    break
                proofs.append(proof)
                entity = each.result
        return self._checker.chain(*proofs) if proofs else None

    def _overlapped(self, start: _Start) -> Iterator[_Start]:
        """Yield retimings in which one step's work goes on in the next, to meet the delay bound."""
        folded, earlier, _ = start
        entity, options = folded.log.entity, self._options
        if not (self._may_retime(entity) and options.bound and options.interval):
            return
        context = context_for(entity, options, self._timer)
        context.delay_limit = options.bound.value
        with self._timer("retime"), share_of_the_time(1):
            found = list(overlapped(context, self._found.signal, options.interval))
        for proof in filter(None, (self._certified(entity, each) for each in found)):
            whole = folded.certificate and self._checker.chain(folded.certificate, proof)
            log = replace(folded.log, entity=proof.result)
            outcome = replace(folded, log=log, certificate=whole, after=context.analyses(log))
            yield _Start(
                outcome, earlier if earlier and earlier.needs_filling else proof, overlaps=True
            )

    def _certified(self, entity: Entity, retiming: Retiming) -> Certificate | None:
        """Check a retiming, even with the proof off, since the summary depends on it."""
        try:
            with self._timer("verify"):
                return self._checker.certify_retiming(entity, retiming)
        except InternalError as error:
            self._notes.append(f"dropped a retiming of {entity.name}, which did not prove: {error}")
            return None

    def _after(self, proof: Certificate | None, folded: EntityOutcome) -> EntityOutcome:
        """Make an outcome's certificate start from the entity before its retiming."""
        if proof is None or folded.certificate is None:
            return folded
        return replace(folded, certificate=self._checker.chain(proof, folded.certificate))


def _state_bits(entity: Entity) -> int:
    return sum(each.width for each in state_variables(entity).values())
