"""Decides between the best of the pipeline's candidates and the original."""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Refusal

# A candidate with no fold must save this share of the area. Less is within the noise of synthesis,
# and not worth a netlist that looks different.
_MIN_SAVING_WITHOUT_A_FOLD = 0.02


class Candidate(NamedTuple):
    """One result of the pipeline, by the name of its variant."""

    name: str
    log: TransformLog
    area: float
    delay: float


def select(original: Entity, original_area: float, chosen: Candidate) -> TransformLog:
    """The chosen candidate if it is smaller than the original, and otherwise the original."""
    _, best, area, _ = chosen
    needed = original_area if best.folds else original_area * (1 - _MIN_SAVING_WITHOUT_A_FOLD)
    if area < needed:
        return best
    refusal = Refusal(
        "does not pay", "its fold saves area alone, but the whole design does not shrink"
    )
    members = (member for fold in best.folds.values() for member in fold.members)
    alone = {name: remark for name, remark in best.registers.items() if not remark.physical}
    unchanged = replace(best, entity=original, entries=(), folds={}, registers=alone, rewrites={})
    return unchanged.refusing((Origin(member.name, member.place), refusal) for member in members)
