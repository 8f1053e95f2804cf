"""Finds the regions of a large graph: parts that share no control, and so can be folded apart.

The structure alone decides, since this must be quick. It errs towards keeping logic together, and a
wrong guess could only cost a fold.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from xlsshare.analysis.domains import domains, frozen_nodes
from xlsshare.ir.boundary import Effect, Element, State
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, COMPARISONS, PRODUCTS, SUMS, Op
from xlsshare.ir.paths import components
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import bases_of, runs_of
from xlsshare.proof.controller import control_logic
from xlsshare.support.collect import linked_by_keys

REGION_SIZE = 1000  # operators; a region ends at the first chance after this many
MIN_OPERATORS_TO_CUT = 8000
_DATA_BITS = 8  # the logic behind a value this wide, which is always visible, counts as no control
_MASKS = (Op.AND, Op.OR)
_BOTH_LEVELS = (False, True)


class Region(NamedTuple):
    """Some operators, and the elements of the boundary that go with them."""

    operators: list[int]
    elements: list[Element]


class _Test(NamedTuple):
    """A value that decides whether some operator is visible."""

    reader: int
    value: int
    levels: Sequence[bool]  # at which it lets an operator be seen


def find_regions(entity: Entity) -> list[Region]:
    """Split an entity into regions, each after all that it reads. Gives none if that does not pay.

    No path leaves a region and comes back, so no fold inside one can close a loop outside it. A
    region does not know the clocks around it, so an entity with several is not split.
    """
    nodes = entity.graph.nodes
    count = sum(node.is_operator for node in nodes)
    if count < MIN_OPERATORS_TO_CUT or any(domains(entity)):
        return []
    regions = [Region([], [])]
    for group in _Groups(entity).in_order():
        if len(regions[-1].operators) >= REGION_SIZE:
            regions.append(Region([], []))
        regions[-1].operators.extend(at for at in group if at < len(nodes))
        regions[-1].elements.extend(
            entity.elements[at - len(nodes)] for at in group if at >= len(nodes)
        )
    return regions if 2 * max(len(each.operators) for each in regions) <= count else []


class _Groups:
    """The operators and elements that must stay together. Elements are numbered after the nodes."""

    def __init__(self, entity: Entity) -> None:
        """Give each operator and element its keys. Those with a key in common stay together.

        Keys link an operator with its operands that may be hidden, with operators on the same
        values, and with the control that decides whether it is visible.
        """
        self._entity, self._graph, nodes = entity, entity.graph, entity.graph.nodes
        self._keys: defaultdict[int, list[Hashable]] = defaultdict(list)  # each links its holders
        self._exposed = _exposed_nodes(entity)
        # What each member reads through its wiring: operators and sources.
        self._reads = {at: _bases(nodes, n.args) for at, n in enumerate(nodes) if n.is_operator}
        self._tests = [test for at in self._reads for test in self._tests_of(at)]
        self._join_elements()
        for reader, bases in self._reads.items():
            self._keys[reader] += [base for base in bases if self._may_be_hidden(base)]
            # Operators on the same values, as `a < b` and `a - b` are, share with no control.
            if reader < len(nodes) and nodes[reader].op not in CHOICES:
                first_runs = (runs_of(nodes, arg)[0] for arg in nodes[reader].args[:2])
                self._keys[reader].append(frozenset(run[:2] for run in first_runs))
        self._join_weighted_sums()
        self._join_by_control()

    def in_order(self) -> Iterator[list[int]]:
        """Yield each group after those that it reads. Groups that read each other come as one."""
        groups = linked_by_keys((at, [at, *self._keys.pop(at, ())]) for at in self._reads)
        number = {at: k for k, group in enumerate(groups) for at in group}
        before = [
            sorted({number.get(base, k) for at in group for base in self._reads[at]} - {k})
            for k, group in enumerate(groups)
        ]
        for part in components(before):
            yield [at for k in part for at in groups[k]]

    def _may_be_hidden(self, base: int) -> bool:
        return not self._exposed[base] and self._graph.nodes[base].is_operator

    def _hides(self, value: int) -> bool:
        return any(map(self._may_be_hidden, bases_of(self._graph.nodes, value)))

    def _tests_of(self, at: int) -> Iterator[_Test]:
        """List the operands by which a select or a mask may hide an operator."""
        node = self._graph.nodes[at]
        if node.op is Op.SELECT:
            hides = [self._hides(value) for value in node.choices]
            for k, test in enumerate(node.tests):
                levels = [True] if hides[k] else []  # at 1 it lets its own arm be seen
                if any(hides[k + 1 :]):  # and at 0 the later ones
                    levels.append(False)
                if levels:
                    yield _Test(at, test, levels)
        elif node.op in (Op.INDEX, *_MASKS) and any(map(self._may_be_hidden, self._reads[at])):
            for test in node.args if node.op in _MASKS else node.tests:
                yield _Test(at, test, _BOTH_LEVELS)

    def _join_elements(self) -> None:
        """Put each element with its only driver, and with its readers if paths run through it."""
        graph, with_paths, effects = self._graph, {}, []
        for at, element in enumerate(self._entity.elements, len(graph.nodes)):
            sinks = [sink for sink in element.sinks() if sink.pin in graph.sinks]
            if isinstance(element, Effect | State):  # tokens and state link them all
                effects.append(at)
                self._join(at, effects[0])
            elif not sinks:
                continue
            self._reads[at] = _bases(graph.nodes, [graph.sinks[sink.pin] for sink in sinks])
            if any(element.paths()):
                with_paths[element.pin()[:2]] = at
            for sink in sinks:
                driver, *others = bases_of(graph.nodes, graph.sinks[sink.pin]) or [CONSTANT]
                if driver in self._reads and not others:
                    self._join(at, driver)
                if sink.guard and self._hides(graph.sinks[sink.pin]):
                    self._tests.append(_Test(at, graph.sinks[sink.guard], [True]))
        owner = {at: with_paths[p[:2]] for p, at in graph.sources.items() if p[:2] in with_paths}
        if not owner:
            return
        for reader, bases in self._reads.items():
            for base in (base for base in bases if base in owner):
                self._join(reader, owner[base])

    def _join_weighted_sums(self) -> None:
        """Join the constant products of each value, and their sums, which can share adders."""
        nodes, weighted = self._graph.nodes, set[int]()
        for at in (at for at in self._reads if at < len(nodes)):
            op, _, args, _, _ = nodes[at]
            if op in PRODUCTS and any(nodes[arg].op is Op.CONST for arg in args):
                weighted.add(at)
                factors = (runs_of(nodes, arg)[0] for arg in args)
                self._keys[at] += [
                    ("weighted", *run[:2]) for run in factors if run.base != CONSTANT
                ]
            elif op in SUMS and (terms := weighted.intersection(self._reads[at])):
                weighted.add(at)
                self._keys[at] += sorted(terms)

    def _join_by_control(self) -> None:
        """Join the readers of tests with the logic behind them, and so with each other.

        A bit of a source, or of data, joins its readers only if it lets operators be seen at both
        levels. A reset or a stall that all the logic has in common sets no two operators apart.
        """
        nodes, pending = self._graph.nodes, self._tests
        control, opened = control_logic(nodes, (test.value for test in pending)), set()
        readers: dict[tuple[int, int, bool], list[int]] = {}  # by source, bit and level
        while pending:
            reader, value, levels = pending.pop()
            for run in (run for run in runs_of(nodes, value) if run.base != CONSTANT):
                base, low = run.base, min(run.start, run.last)
                if nodes[base].pin or (self._exposed[base] and nodes[base].width >= _DATA_BITS):
                    for bit, level in product(range(low, max(run.start, run.last) + 1), levels):
                        readers.setdefault((base, bit, level != run.inverted), []).append(reader)
                    continue
                self._join(reader, base)
                if base not in opened and (base in control or nodes[base].op in COMPARISONS):
                    opened.add(base)
                    pending += [_Test(base, arg, _BOTH_LEVELS) for arg in nodes[base].args]
        for (base, bit, level), own in readers.items():
            if (base, bit, not level) in readers:
                for reader in own:
                    self._keys[reader].append((base, bit))

    def _join(self, one: int, other: int) -> None:
        self._keys[one].append(other)


def _bases(nodes: Sequence[Node], values: Sequence[int]) -> list[int]:
    return [base for value in values for base in bases_of(nodes, value)]


def _exposed_nodes(entity: Entity) -> list[bool]:
    """Say, for each node, whether it reaches a sink past no select, mask or guard.

    Such a node is always visible, so a cut there hides nothing from the passes. The logic of a
    clock never counts, since it must stay with the sink that freezes it.
    """
    graph, frozen = entity.graph, frozen_nodes(entity)
    exposed = [False] * len(graph.nodes)
    for sink in entity.sinks:
        exposed[graph.sinks[sink.pin]] |= sink.guard is None
    for at in reversed(range(len(graph.nodes))):
        op, _, args, _, _ = graph.nodes[at]
        exposed[at] &= at not in frozen
        if exposed[at] and op not in CHOICES and op not in _MASKS:
            for arg in args:
                exposed[arg] = True
    return exposed
