"""What an optimization gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.reset import Basis
from xlsshare.cost.families import Resources
from xlsshare.cost.model import Cost
from xlsshare.equivalence.read_back import Coverage
from xlsshare.ir.design import Design
from xlsshare.ir.facts import Facts
from xlsshare.ir.source import Unread
from xlsshare.proof.checker import Certificate
from xlsshare.report.account import Account, account_of
from xlsshare.scheduling.chart import Chart, Contract
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Change, Fold

Verdict = Literal["proved", "tested", "unchecked"]


@dataclass(frozen=True)
class Figures:
    """Estimates in the cost model's units. The area includes registers and small memories."""

    area: float
    delay: float
    fingerprint: str
    areas: Mapping[str, float] = field(repr=False)  # by op
    resources: Resources | None = None  # if the target is a family of FPGAs


@dataclass(frozen=True)
class Measurement:
    """What synthesis gave for the original and for the result."""

    before: Cost
    after: Cost
    candidates: int  # how many results were synthesized, besides the original
    resources: tuple[Resources, Resources] | None = None  # before and after, on an FPGA


@dataclass(frozen=True)
class ResetUse:
    """Which of the original's signals was taken as its reset, and how the result is reset."""

    name: str | None  # None if there is none, or it is unclear which
    level: int | None
    basis: Basis | None
    candidates: tuple[str, ...]  # if none was taken, the inputs that may be the reset
    # The rest is for a stepped design.
    contract: Contract | None = None
    cause: str | None = None  # why it has `step_rst`
    made_synchronous: tuple[str, ...] = ()  # the registers whose asynchronous resets became logic
    clock: str | None = None


@dataclass(frozen=True)
class Result:
    """An optimized design, with its folds, its estimates and how it was checked."""

    design: Design
    folds: tuple[Fold, ...]
    verdict: Verdict
    before: Figures
    after: Figures
    target: str
    units: Mapping[str, str]
    bound: float | None  # picoseconds
    notes: tuple[str, ...]
    lemmas: tuple[str, ...]  # what the proof took as known about arithmetic
    seconds: Mapping[str, float] = field(compare=False)  # by stage
    is_unchanged: bool = False  # the design is the original, so there was nothing to prove
    obligations: int = 0  # how many the solver proved
    assumptions: tuple[str, ...] = ()  # the verdict holds only in cycles that keep these
    invariants: tuple[str, ...] = ()  # of the state; these were proved
    start: str | None = None  # with `sequential`, from when on the outputs are the original's
    # For each register that shares, the register or the fields in which it is while it is live.
    registers: Mapping[str, str] = field(default_factory=dict)
    suggests_sequential: bool = False  # a guess that `sequential=True` would find more
    hints: tuple[str, ...] = ()  # other options that may find more
    schedule: Chart | None = None  # if a step takes several cycles
    is_retimed: bool = False  # registers have moved across logic
    needs_filling: bool = False  # some of those have neither a reset nor an initial value
    changes: tuple[Change, ...] = ()  # the operators that were merged, rewritten or removed
    measured: Measurement | None = None  # with `synthesize`; `bound` is then for its delay
    modules: tuple[str, ...] | None = None  # with `keep_hierarchy`, those that were changed
    unread: tuple[Unread, ...] = ()  # the modules of a tree that cannot be read, and so stay
    reached_time_limit: bool = False  # then this is the best result that was found in time
    reset: ResetUse | None = None  # with `sequential` or an interval
    # What reading back showed of a tree's new modules, or of a block that was changed in place.
    read_back: Coverage | None = None
    cached: int = field(default=0, compare=False)  # how many entities were taken from the cache

    @property
    def interval(self) -> int:
        """How many of the result's cycles do the work of one of the original's."""
        is_slower = self.schedule and self.schedule.controller != "idle cycles"
        return self.schedule.interval if self.schedule and is_slower else 1

    @property
    def meets_bound(self) -> bool:
        after = self.measured.after if self.measured else self.after
        return self.bound is None or after.delay <= self.bound


@dataclass(frozen=True)
class EntityOutcome:
    """How the optimization of one entity went."""

    log: TransformLog
    context: PassContext
    before: Analyses  # of the original, after the baseline passes
    cleaned: Analyses  # of the original, as synthesis would clean it up: this gives its area
    after: Analyses  # of the selected candidate
    facts: Facts  # that the result relies on
    certificate: Certificate | None
    is_tested: bool  # whether the result matched the original on random vectors
    notes: list[str]
    was_folded: bool  # False under --no-fold
    suggests_sequential: bool
    is_cached: bool = False  # it was taken from the cache, and only proved in this run
    written: Analyses | None = None  # of the result, as synthesis would clean it up

    @cached_property
    def account(self) -> Account:
        """What was done, in the source's terms."""
        return account_of(self.context.original, self.log, self.context.model)

    @property
    def for_area(self) -> Analyses:
        """The analyses that give the result's area."""
        return self.written or (self.after if self.log.entries else self.cleaned)

    @property
    def for_delay(self) -> Analyses:
        """The analyses that give the result's longest path."""
        return self.written or self.after


class Outcome(NamedTuple):
    """A result, with what `explain` and the report pages need besides."""

    result: Result
    # For a tree, each module as it was optimized, and then the whole, which was only estimated.
    entities: list[EntityOutcome]

    @property
    def optimized(self) -> list[EntityOutcome]:
        """The entities that tell what became of each operator."""
        return [each for each in self.entities if each.was_folded] or self.entities

    @property
    def as_written(self) -> list[EntityOutcome]:
        """The entities that have the result's paths."""
        return [each for each in self.entities if not each.was_folded] or self.entities


class Written(NamedTuple):
    """A netlist, a tree or a patch that a run writes, and how much of it was checked."""

    path: str
    coverage: Coverage | None  # None if it was not read back
    is_source: bool  # it is the source's own text
    applied_in: str = ""  # for a patch, the folder that its paths start from

    @property
    def is_an_edit(self) -> bool:
        return self.path.endswith("/") or bool(self.applied_in)
