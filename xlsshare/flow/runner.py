"""Runs the pipeline on one entity. It logs each pass, and can dump the graph after it."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlsshare.cost.model import Cost
from xlsshare.flow import pipeline
from xlsshare.proof.transformations import Rewrite
from xlsshare.support.deadline import OutOfTimeError, check_time
from xlsshare.support.files import write_files
from xlsshare.support.progress import tracked
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """One result of the pipeline, by the name of its variant."""

    name: str
    log: TransformLog
    cost: Cost  # as estimated


class PassRunner:
    """Runs the lists of passes in `pipeline`, for one entity."""

    def __init__(
        self,
        context: PassContext,
        name: str,
        dump: Path | None = None,
        *,
        sequential: bool = False,
    ) -> None:
        self.context, self._name, self._sequential = context, name, sequential
        self._variants = (pipeline.SEQUENTIAL_VARIANTS if sequential else {}) | pipeline.VARIANTS
        if context.style != "smallest":
            self._variants["common-terms"] = []
        self._dump_folder, self._passes_run = dump, 0
        self._prepared_area = 0.0  # of the graph from which the latest candidates started

    def baseline(self) -> TransformLog:
        """Run the baseline passes on the original, with no delay limit, and return the log."""
        log = TransformLog(self.context.original)
        if not self._passes_run:
            self._dump(log, "original")
        limit, self.context.delay_limit = self.context.delay_limit, None
        log = self._run(pipeline.BASELINE, log, "baseline")
        self.context.delay_limit = limit
        return log

    def candidates(self, baseline: TransformLog, limit: float | None) -> list[Candidate]:
        """Run the pipeline under a delay limit in picoseconds, and return its results.

        There is one for each variant that makes a difference, and one for all that pay.
        """
        self.context.delay_limit, effort = limit, self.context.effort
        if self.context.style == "as written":
            log = self._run(pipeline.AS_WRITTEN, baseline, "prepare")
            return [self._candidate("as written", log)]
        first = pipeline.PREPARE + (pipeline.SEQUENTIAL_PREPARE if self._sequential else [])
        prepared = self._run(first, baseline, "prepare")
        self._prepared_area = self._area(prepared)
        variants = dict(self._variants)
        is_large = len(prepared.entity.graph.nodes) > effort.nodes_for_every_variant
        late = {name: variants.pop(name) for name in pipeline.TRIED_LAST if is_large}
        late |= {name: self._variants[name] for name in pipeline.TRIED_AGAIN}
        started = {name: self._run(passes, prepared, name) for name, passes in variants.items()}
        started = {name: log for name, log in started.items() if log.entity is not prepared.entity}
        if is_large and started:  # a variant that wins clearly becomes the start of all the others
            name = min(started, key=lambda name: self._area(started[name]))
            if self._area(started[name]) < effort.clear_win * self._area(prepared):
                prepared = started.pop(name)
                started = {other: self._run(variants[other], prepared, other) for other in started}
        found = [self._finish("plain", prepared)]
        for name, log in started.items():
            if log.entity is not prepared.entity:
                found.append(self._finish(name, log))
        paying = [each.name for each in found if each.cost.area < found[0].cost.area]
        if len(paying) > 1:
            passes = [each for name in paying for each in variants[name]]
            found.append(self._finish("combined", self._run(passes, prepared, "combined")))
        for name, passes in late.items():  # to save time, these run only on the best so far
            best = min(found, key=lambda each: each.cost.area)
            log = best.log if best.name == name else self._run(passes, best.log, name)
            if log.entity is not best.log.entity:
                found.append(self._finish(name, log))
        return found

    def _area(self, log: TransformLog) -> float:
        return self.context.analyses(log).estimate.area

    def lowered(self, selected: TransformLog, *, is_for_people: bool) -> TransformLog:
        passes = (pipeline.FOR_PEOPLE if is_for_people else []) + pipeline.LOWER
        return self._run(passes, selected, "lower") if selected.entries else selected

    def _finish(self, name: str, log: TransformLog) -> Candidate:
        passes = pipeline.FINISH + (pipeline.SEQUENTIAL_FINISH if self._sequential else [])
        gain, started = self._prepared_area - self._area(log), log
        log = self._run(passes, log, name)
        # New forms of the selects are for the sake of folds. Without one they may eat up a gain.
        left = self._prepared_area - self._area(log)
        has_shared = not all(isinstance(each, Rewrite) for each in started.transformations)
        if has_shared and not log.folds and gain > max(0, 2 * left):
            log = replace(started, refusals=log.refusals, registers=log.registers)
        return self._candidate(name, log)

    def _candidate(self, name: str, log: TransformLog) -> Candidate:
        estimate = self.context.analyses(log).estimate
        return Candidate(name, log, Cost(estimate.area, estimate.delay))

    def _run(self, passes: Iterable[Pass], log: TransformLog, stage: str) -> TransformLog:
        """Run some passes in order. `stage` names them in the log and the dumps."""
        for each in tracked(passes, f"passes: {stage}"):
            transformations_before = len(log.entries)
            with suppress(OutOfTimeError):  # the log so far is a result too
                check_time()
                log = each.run(log, self.context)
            self._passes_run += 1
            self._dump(log, f"{stage}.{each.name}")
            if _logger.isEnabledFor(logging.INFO):
                estimate, scale = self.context.analyses(log).estimate, self.context.model.scale
                _logger.info(
                    "%s: %s: %s: transformations %d, nodes %d, area %.6g, delay %.6g",
                    *(self._name, stage, each.name, len(log.entries) - transformations_before),
                    len(log.entity.graph.nodes),
                    *(estimate.area * scale.area, estimate.delay * scale.delay),
                )
        return log

    def _dump(self, log: TransformLog, label: str) -> None:
        if self._dump_folder:
            entity = re.sub(r"\W+", "_", log.entity.name, flags=re.ASCII)[:64]
            path = self._dump_folder / f"{entity}.{self._passes_run:02}.{label}.txt"
            write_files({path: f"{log.entity.graph}\n"})
