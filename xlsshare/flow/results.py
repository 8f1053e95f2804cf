"""What an optimization gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from xlsshare.ir.design import Design
from xlsshare.transforms.remarks import Fold

Verdict = Literal["proved", "tested", "unchecked"]


@dataclass(frozen=True)
class Figures:
    """Estimates for the combinational logic, in the cost model's units."""

    area: float
    delay: float
    fingerprint: str
    areas: Mapping[str, float] = field(repr=False)  # by op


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

    @property
    def meets_bound(self) -> bool:
        return self.bound is None or self.after.delay <= self.bound
