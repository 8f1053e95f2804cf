"""The longest path of a result, with the source's lines for each stage."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.graph import Pin
from xlsshare.report.results import EntityOutcome, Outcome
from xlsshare.support.words import listed
from xlsshare.transforms.remarks import Fold, file_and_line, operator_at, with_call

# New logic is named after what it serves: a unit's port, a held value, or a register's next value.
_SUFFIX = re.compile(r"_(in\d+|q[_\d]*|next)$")
_MAX_PLACES = 4  # of one unit's members
_ADDED = "added by xlsshare"


class Stage(NamedTuple):
    """An operator on a path, or one of its ends. Times are estimates in the model's units."""

    name: str
    what: str  # such as "add, 32 bits", or "input"
    where: str
    delay: float
    arrival: float


class LongestPath(NamedTuple):
    """The stages of a path, and the entity that it runs in."""

    entity: str
    stages: list[Stage]


def longest_path(outcome: Outcome) -> LongestPath | None:
    """Describe the longest path from its source to its sink. Give None if it has no operator."""
    if not outcome.entities:
        return None
    slowest = max(outcome.as_written, key=lambda each: each.for_delay.estimate.delay)
    estimate, graph = slowest.for_delay.estimate, slowest.for_delay.graph
    scale, places = slowest.for_delay.model.scale.delay, _Places(slowest)
    path = [at for at in estimate.longest_path() if at < len(graph.nodes)]
    if not any(graph.nodes[at].is_operator for at in path):
        return None
    stages = []
    for at in path:
        arrival = estimate.arrival[at] * scale
        if pin := graph.nodes[at].pin:
            stages.append(Stage(pin.name, pin.kind, places.of_pin(pin), 0, arrival))
        elif graph.nodes[at].is_operator:
            operator = with_call(operator_at(graph, at), slowest.context.original)
            where = operator.where or places.of_new_logic(operator.name)
            what = f"{operator.op}, {operator.width}-bit"
            # Stages may overlap, so each is given what it adds to the path.
            delay = arrival - (stages[-1].arrival if stages else 0)
            stages.append(Stage(operator.short_name, what, where, delay, arrival))
    last = next(at for at in reversed(path) if graph.nodes[at].is_operator)
    for pin, at in graph.sinks.items():
        if at == last or (not graph.nodes[at].is_operator and last in graph.drivers[at]):
            stages.append(Stage(pin.name, pin.kind, places.of_pin(pin), 0, stages[-1].arrival))
            break
    return LongestPath(slowest.for_delay.entity.name, stages)


class _Places:
    """Finds the source's lines for what has none of its own."""

    def __init__(self, outcome: EntityOutcome) -> None:
        self._folds: Mapping[str, Fold] = {fold.name: fold for fold in outcome.account.folds}
        self._declared = {each.name: each.place for each in outcome.context.original.elements}
        origins = filter(None, outcome.context.original.graph.origins)
        self._operators = {re.sub(r"\W", "_", name): place for name, place in origins}
        self._entity = outcome.context.original.place

    def of_pin(self, pin: Pin) -> str:
        """Give the line that declares a port or some state, or else that of its entity."""
        if pin.name not in self._declared:
            return self.of_new_logic(pin.name)
        return file_and_line(self._declared[pin.name] or self._entity)

    def of_new_logic(self, name: str) -> str:
        """Give the lines that a shared unit, its multiplexer or an added register stands for."""
        served = _SUFFIX.sub("", name)
        if fold := self._folds.get(served):
            lines = list(dict.fromkeys(filter(None, self._lines_of(fold))))
            return f"for {listed(lines, _MAX_PLACES)}" if lines else _ADDED
        place = self._declared.get(served) or self._operators.get(served)
        return f"for {file_and_line(place)}" if place else _ADDED

    def _lines_of(self, fold: Fold) -> list[str]:
        """List the lines of a unit's members. A schedule may share a unit that is shared itself."""
        lines = []
        for member in fold.members:
            earlier = self._folds.get(member.name)
            sources = earlier.members if earlier else (member,)
            lines += [file_and_line((each.call or each).place) for each in sources]
        return lines
