"""Lean selects: no arm twice, none that is never taken, and nests flattened where that pays."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from xlsshare.analysis.bdd import FALSE
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.unsettled import unsettled_nodes
from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.ir.wiring import columns, cut_runs, follow, runs_of
from xlsshare.normalize.multiplexers import Column, columns_of, is_flat, lanes, multiplex

_PLAIN = 32  # diagram nodes; a larger condition is cheaper as it was written
_MOST_COLUMNS = 80
_MOST_READERS = 16


class LeanSelects:
    """Takes a graph's selects in order. Only if `thorough` is each searched for a dead arm."""

    def __init__(
        self,
        entity: Entity,
        b: Builder,
        conditions: Conditions,
        model: CostModel,
        *,
        thorough: bool,
    ) -> None:
        self._thorough = thorough
        self._graph, self._b, self._model = entity.graph, b, model
        self._conditions, self._bdd = conditions, conditions.bdd
        self._unsettled = unsettled_nodes(entity)
        self._inner: dict[int, list[int]] = {}  # for a node, the selects that only it reads

    def leaner(self, at: int, copy: int, *, flatten: bool) -> int | None:
        old, node = self._graph.nodes[at], self._b.nodes[copy]
        tests = old.args[:-1:2] if old.op is Op.SELECT else old.args[:1]
        if any(self._unsettled[test] for test in tests):
            return self._in_order(node) if node.op is Op.SELECT else None
        inners = self._inner.pop(at, [])
        if (inners or self._may_shrink(node)) and (
            offer := self._rebuilt(node, inners)
        ) is not None:
            return offer
        for reader in self._graph.readers[at] if flatten and self._is_read_once(at) else ():
            self._inner.setdefault(reader, []).append(copy)
        return None

    def _may_shrink(self, node: Node) -> bool:
        """Most selects are lean already, and that shows without decoding a condition."""
        values = [*node.args[1::2], node.args[-1]] if node.op is Op.SELECT else node.args[1:]
        found = [runs for _, _, runs in columns([self._b.runs(value) for value in values])]
        return self._thorough or any(
            len(set(runs)) < len(runs) or is_flat(filter(None, runs)) for runs in found
        )

    def _rebuilt(self, node: Node, inners: list[int]) -> int | None:
        if not self._is_plain(node):
            return self._in_order(node) if node.op is Op.SELECT else None
        found, arms = self._columns(node), len(self._conditions.arms(node))
        is_lean = len(lanes(found)) == 1 and len(found[0]) == arms and not is_flat(found[0])
        for inner in inners:
            flat = self._flattened(found, inner) if self._is_plain(self._b.nodes[inner]) else None
            if flat and self._area(flat) < self._area([*found, *self._read(found, inner)]):
                self._b.look(inner)
                found, is_lean = flat, False
        if is_lean or len(found) > _MOST_COLUMNS:
            return None
        return multiplex(self._b, self._conditions, found)

    def _is_read_once(self, at: int) -> bool:
        """Whether each bit has one reader. XLS cuts a select into several, by bit."""
        nodes, readers, taken = self._graph.nodes, self._graph.readers[at], 0
        if len(readers) > _MOST_READERS or -1 in readers:
            return False
        for reader in readers:
            own = 0
            for run in (run for arg in nodes[reader].args for run in runs_of(nodes, arg)):
                own |= run.bits if run.base == at else 0
            if own & taken:
                return False
            taken |= own
        return True

    def _read(self, found: list[Column], inner: int) -> Iterator[Column]:
        """The columns of the inner select that these read."""
        bits, arms = 0, self._conditions.arms(self._b.nodes[inner])
        for run in (run for column in found for run in column if run.base == inner):
            bits |= run.bits
        low = (bits & -bits).bit_length() - 1
        spans = [(f, cut_runs(self._b.runs(v), low, bits.bit_count())) for f, v in arms]
        yield from columns_of(self._bdd, spans)

    def _is_plain(self, node: Node) -> bool:
        arms = self._conditions.arms(node)
        return self._conditions.is_exact(node) and all(self._bdd.size(f) <= _PLAIN for f, _ in arms)

    def _columns(self, node: Node) -> list[Column]:
        return columns_of(self._bdd, [(f, self._b.runs(v)) for f, v in self._conditions.arms(node)])

    def _flattened(self, found: list[Column], inner: int) -> list[Column] | None:
        b, bdd, flat = self._b, self._bdd, []
        if all(run.base != inner for column in found for run in column):
            return None
        nested = self._conditions.arms(b.nodes[inner])
        for column in found:
            arms = []
            for run, when in column.items():
                if run.base == inner:
                    arms += [(bdd.and_(when, f), follow(run, b.runs(value))) for f, value in nested]
                else:
                    arms.append((when, [run]))
            flat += columns_of(bdd, arms)
        return flat if all(bdd.size(f) <= _PLAIN for c in flat for f in c.values()) else None

    def _area(self, found: Iterable[Column]) -> float:
        data, tests = 0.0, set()
        for column in found:
            data += self._model.of_choice([[run] for run in column]).area
            tests.update(sorted(column.values(), key=self._bdd.size)[:-1])
        return data + self._model.area["gate"] * sum(self._bdd.size(f) - 1 for f in tests)

    def _in_order(self, node: Node) -> int | None:
        """Keeps each condition and the default, and so what the select does on an x."""
        b, tests = self._b, node.args[:-1:2]
        values = [*node.args[1::2], node.args[-1]]
        exclusive, parts = self._conditions.are_exclusive(tests), []
        found = [runs for _, _, runs in columns([b.runs(value) for value in values])]
        if len(found) > _MOST_COLUMNS:
            return None
        for _, lane in groupby(found, lambda runs: list(map(runs.index, runs))):
            *sources, default = (b.wire(filter(None, runs)) for runs in zip(*lane, strict=True))
            arms = [
                arm
                for arm in zip(tests, sources, strict=True)
                if self._conditions.of(arm[0]) != FALSE
            ]
            if exclusive:
                arms = sorted(
                    (a for a in arms if a[1] != default), key=lambda a: sources.index(a[1])
                )
            alike = groupby(arms, lambda arm: arm[1])
            parts.append(
                b.select([(b.or_(*dict(group)), value) for value, group in alike], default)
            )
        return b.concat(*parts)
