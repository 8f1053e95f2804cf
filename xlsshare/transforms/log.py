"""The record of an optimization so far. It is immutable, so a pass can try a change and drop it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.proof.transformations import Transformation, entity_after
from xlsshare.transforms.remarks import Fold, Refusal, RegisterRemark


class Entry(NamedTuple):
    """One transformation of the log."""

    transformation: Transformation
    mappings: Mapping[int, str]  # for each node that it folds, the name of its mapping
    before: "TransformLog"


@dataclass(frozen=True, eq=False, repr=False)
class TransformLog:
    """An entity as it now is, the transformations that led to it, and the remarks on the way."""

    entity: Entity
    entries: tuple[Entry, ...] = ()
    folds: Mapping[Origin, Fold] = field(default_factory=dict)  # by the origin of the unit
    refusals: Mapping[Origin | None, Refusal] = field(default_factory=dict)  # the latest of each
    inexact: frozenset[Origin | None] = frozenset()  # operators that no exact solve covered
    registers: Mapping[str, RegisterRemark] = field(default_factory=dict)  # by name
    rewrites: Mapping[Origin | None, str] = field(default_factory=dict)  # how each was changed

    @property
    def transformations(self) -> list[Transformation]:
        return [entry.transformation for entry in self.entries]

    def then(
        self, transformation: Transformation, mappings: Mapping[int, str] | None = None
    ) -> "TransformLog":
        """Give this log with one more transformation applied."""
        entries = (*self.entries, Entry(transformation, mappings or {}, self))
        return replace(self, entity=entity_after(self.entity, transformation), entries=entries)

    def first_transformations(self, count: int) -> "TransformLog":
        """Give the log as it was after this many transformations."""
        return self.entries[count].before if count < len(self.entries) else self

    def rewriting(self, origins: Iterable[Origin | None], remark: str) -> "TransformLog":
        """Give this log with a remark on how these operators were rewritten."""
        return replace(self, rewrites={**self.rewrites, **dict.fromkeys(origins, remark)})

    def refusing(self, refusals: Iterable[tuple[Origin | None, Refusal]]) -> "TransformLog":
        """Give this log with new reasons why these operators were not folded."""
        return replace(self, refusals={**self.refusals, **dict(refusals)})
