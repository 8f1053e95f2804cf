"""What an optimization gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from xlsshare.errors import Place
from xlsshare.ir.design import Design

Verdict = Literal["proved", "tested", "unchecked"]


@dataclass(frozen=True)
class Operator:
    """An operator, by the source's name for it."""

    name: str
    op: str
    width: int
    place: Place | None = None
    mapping: str = ""  # how it stands on its unit


@dataclass(frozen=True)
class Fold:
    """One shared unit, or one cone of them. `saving` is an estimate."""

    name: str
    unit: str
    width: int
    members: tuple[Operator, ...]
    saving: float
    entity: str


@dataclass(frozen=True)
class Figures:
    """Estimates for the combinational logic, in the cost model's units."""

    area: float
    delay: float
    fingerprint: str
    areas: Mapping[str, float] = field(repr=False)  # by op


@dataclass(frozen=True)
class Result:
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

    @property
    def meets_bound(self) -> bool:
        return self.bound is None or self.after.delay <= self.bound
