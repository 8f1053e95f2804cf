"""Retells what the passes did in the source's terms: what was shared, when, and where."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.wording import Worded
from xlsshare.cost.model import CostModel
from xlsshare.ir.design import Entity
from xlsshare.report.account.adapters import how_adapted
from xlsshare.report.account.cones import with_cones_described
from xlsshare.report.account.missing import Missing
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Change, Fold, Operator, with_call


class Account(NamedTuple):
    """The folds of an entity, and what became of the other operators that changed."""

    folds: list[Fold]
    changes: list[Change]


def account_of(original: Entity, log: TransformLog, model: CostModel) -> Account:
    """Return the folds and other changes that `log` records, in the source's terms."""
    missing, folds = Missing(original, log, model), []
    worded = map(_with_short_conditions, log.folds.values())
    for fold in with_cones_described(worded, original, log.entity.graph):
        members = [
            replace(with_call(each, original), adapted=how_adapted(each, fold))
            for each in _with_repeats(fold.members, missing)
        ]
        folds.append(replace(fold, members=tuple(members)))
    return Account(folds, missing.changes())


def _with_short_conditions(fold: Fold) -> Fold:
    """Return a fold in which each condition that is too long has given way to its brief form."""
    members = (
        replace(each, condition=Worded(each.condition, each.brief_condition).text)
        for each in fold.members
    )
    return replace(fold, members=tuple(members))


def _with_repeats(members: Sequence[Operator], missing: Missing) -> list[Operator]:
    """List the members of a fold, each followed by the equal operators merged into it."""
    found, seen = list[Operator](), set()
    for member in members:
        found.append(member)
        if member.origin not in seen:
            seen.add(member.origin)
            for name, place in missing.merged_into(member.origin):
                found.append(replace(member, name=name, place=place, merged_into=member.name))
    return found
