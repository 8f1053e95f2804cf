"""Finds the source's operators that are neither in a result nor on one of its shared units."""

from dataclasses import replace

from xlsshare.cost.model import CostModel
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES, GATES, Op
from xlsshare.support.collect import grouped
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Change, Operator, operator_at, with_call

_MIN_AREA_IN_GATES = 20


def is_sizeable(op: Op, area: float, model: CostModel) -> bool:
    """Say whether an operator is large enough for reports to list it, though it is not shared."""
    return op not in CHOICES | GATES and area >= _MIN_AREA_IN_GATES * model.area["gate"]


class Missing:
    """The operators that were merged into an equal one, rewritten or removed."""

    def __init__(self, original: Entity, log: TransformLog, model: CostModel) -> None:
        """Find which of the source's operators are still there, and which became an equal one."""
        self._original, self._rewrites, self._model = original, log.rewrites, model
        graph, result = original.graph, log.entity.graph
        self._nodes = {  # the position of each of the source's operators
            origin: at
            for at, origin in enumerate(graph.origins)
            if origin and graph.nodes[at].is_operator
        }
        self._on_units = {each.origin for fold in log.folds.values() for each in fold.members}
        self._present = self._on_units | {
            origin for at, origin in enumerate(result.origins) if result.nodes[at].is_operator
        }
        # A repeat that the reader found has no node. It is described by the one that it repeats.
        self._repeats = {
            origin: first
            for origin, first in graph.repeats.items()
            if origin not in self._nodes and first in self._nodes
        }
        self._nodes |= {origin: self._nodes[first] for origin, first in self._repeats.items()}
        for transformation in log.transformations:
            for origin, first in transformation.after.repeats.items():
                if self._have_one_op(origin, first):
                    self._repeats[origin] = first
        self._survivors = {
            origin: survivor
            for origin in self._repeats
            if origin not in self._present and origin not in log.rewrites
            if (survivor := self._survivor(origin))
        }
        self._merged = grouped((survivor, origin) for origin, survivor in self._survivors.items())

    def merged_into(self, survivor: Origin) -> list[Origin]:
        """List the operators whose work this one does too, because they were equal to it."""
        return self._merged.get(survivor, [])

    def changes(self) -> list[Change]:
        """List each operator that was rewritten, or is sizeable and gone, the largest first."""
        nodes, found = self._original.graph.nodes, []
        for origin, at in self._nodes.items():
            is_accounted_for = (
                origin in self._present or self._survivors.get(origin) in self._on_units
            )
            if origin in self._rewrites or not is_accounted_for:
                area = self._model.of_node(nodes, at).area
                if origin in self._rewrites or is_sizeable(nodes[at].op, area, self._model):
                    found.append((area, self._change(origin)))
        return [change for _, change in sorted(found, key=lambda each: -each[0])]

    def _change(self, origin: Origin) -> Change:
        """Say whether an operator was rewritten, merged or removed, and how."""
        operator = self._operator(origin)
        if origin in self._rewrites:
            return Change(operator, "rewritten", self._rewrites[origin])
        if survivor := self._survivors.get(origin):
            detail = f"one operator computes both it and {self._operator(survivor)}"
            return Change(replace(operator, merged_into=survivor.name), "merged", detail)
        return Change(operator, "removed", "it became wiring, or part of another operator")

    def _have_one_op(self, one: Origin, other: Origin) -> bool:
        """Say whether both are in the source with the same op, so that one can repeat the other."""
        if one not in self._nodes or other not in self._nodes:
            return False
        nodes = self._original.graph.nodes
        return nodes[self._nodes[one]].op is nodes[self._nodes[other]].op

    def _survivor(self, origin: Origin) -> Origin | None:
        """Find the equal operator that now does an operator's work, or None if none is left."""
        seen = set()
        while origin not in self._present:
            if origin in seen or origin not in self._repeats:
                return None
            seen.add(origin)
            origin = self._repeats[origin]
        return origin

    def _operator(self, origin: Origin) -> Operator:
        node = operator_at(self._original.graph, self._nodes[origin])
        return with_call(replace(node, name=origin.name, place=origin.place), self._original)
