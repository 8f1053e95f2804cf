"""Simplifies selects: no arm twice, none that is never taken, and no nest where flat is smaller."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.cost.model import CostModel
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import SINK, Node
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import bases_of, chosen_runs, columns, cut_runs, follow, runs_of
from xlsshare.solvers.bdd import FALSE
from xlsshare.support.collect import reachable
from xlsshare.transforms.canonicalize.multiplexers import (
    Column,
    columns_of,
    lanes,
    multiplex,
    repeats_one_bit,
)

_MAX_CONDITION_SIZE = 32  # BDD nodes; a larger condition is cheaper as it was written
_MAX_COLUMNS = 80  # a select that falls into more pieces is a bit shuffle, and is best left whole
_MIN_TABLE_ENTRIES = 16  # so many constants are a ROM, which synthesis does best as it is written
_MAX_READERS = 16  # keeps the test for a single reader of each bit quick


class SelectSimplifier:
    """Is given the selects of one graph, operands first, and offers a smaller form of each."""

    def __init__(
        self,
        entity: Entity,
        b: Builder,
        conditions: Conditions,
        model: CostModel,
        *,
        find_dead_arms: bool,
        flatten: bool,
    ) -> None:
        """Prepare for one sweep of a graph.

        With `find_dead_arms`, every select is searched for arms that are never taken. With
        `flatten`, a select may be merged into the select that reads it.
        """
        self._find_dead_arms, self._flatten = find_dead_arms, flatten
        self._graph, self._b, self._model = entity.graph, b, model
        self._conditions, self._bdd = conditions, conditions.bdd
        self._may_be_x = may_be_x_nodes(entity)
        self._resets = _synchronous_resets(entity)
        self._kept_whole = _loads_of_constants(entity)
        self._tables: dict[int, int] = {}  # the entries of each
        self._nested: dict[int, list[int]] = {}  # for a node, the selects that only it reads

    def simplify(self, old: int, at: int) -> int | None:
        """Return a smaller value equal to the select `at`, the builder's copy of `old`, or None.

        A large table of constants is left as a ROM, and a state machine's next state as it is. A
        reset, or a select whose test may be x, only has its equal arms joined. Any other is rebuilt
        with new tests if that may help. One that stays as it is may still be merged into its
        readers, which come later.
        """
        node = self._b.nodes[at]
        if self._count_table_entries(at) >= _MIN_TABLE_ENTRIES or old in self._kept_whole:
            return None
        if self._must_keep_tests(old):
            return self._with_equal_arms_joined(node)
        nested = self._nested.pop(old, [])
        if nested or self._find_dead_arms or self._has_repeats(node):
            offer = self._with_new_tests(node, nested)
            if offer is not None:
                return offer
        self._mark_as_flattenable(old, at)
        return None

    def pass_over(self, at: int) -> None:
        """Take note of a select that is known to stay as it is, for the selects that read it."""
        is_table = self._count_table_entries(at) >= _MIN_TABLE_ENTRIES
        if not (is_table or at in self._kept_whole or self._must_keep_tests(at)):
            self._mark_as_flattenable(at, at)

    def _must_keep_tests(self, old: int) -> bool:
        """Say whether a select's tests must stay as they were written.

        Synthesis knows a synchronous reset only by its form. And where a test may be x, an
        equivalent test could make a simulator take another arm.
        """
        tests = self._graph.nodes[old].tests
        return old in self._resets or any(self._may_be_x[test] for test in tests)

    def _mark_as_flattenable(self, old: int, at: int) -> None:
        """Record that each reader may merge this select into itself, if no bit has two readers."""
        if self._flatten and self._is_read_once(old):
            for reader in self._graph.readers[old]:
                self._nested.setdefault(reader, []).append(at)

    def _count_table_entries(self, at: int) -> int:
        """Count the constants that a table of selects chooses among. Give 0 if it is no table.

        The default may be any value, such as a register's own.
        """
        nodes = self._b.nodes
        arms = nodes[at].choices[:-1]
        counts = [1 if nodes[arm].op is Op.CONST else self._tables.get(arm, 0) for arm in arms]
        total = sum(counts) + 1 if all(counts) else 0
        if total >= _MIN_TABLE_ENTRIES:
            self._tables[at] = total
        return total

    def _has_repeats(self, node: Node) -> bool:
        """Say whether two arms share some bits, or every arm repeats one bit. It needs no BDD."""
        for _, _, column in columns([self._b.runs(arm) for arm in node.choices]):
            if len(set(column)) < len(column) or repeats_one_bit(filter(None, column)):
                return True
        return False

    def _with_new_tests(self, node: Node, nested: list[int]) -> int | None:
        """Rebuild a select with minimized tests, and flatten `nested` selects where it pays."""
        if not self._has_small_conditions(node):
            return self._with_equal_arms_joined(node)
        arms = self._conditions.arms(node)
        found = columns_of(self._bdd, [(when, self._b.runs(value)) for when, value in arms])
        is_minimal = (
            len(lanes(found)) == 1 and len(found[0]) == len(arms) and not repeats_one_bit(found[0])
        )
        for inner in nested:
            if not self._has_small_conditions(self._b.nodes[inner]):
                continue
            flat = self._flattened(found, inner)
            if flat and self._area(flat) < self._area([*found, *self._columns_read(inner, found)]):
                self._b.look(inner)
                found, is_minimal = flat, False
        if is_minimal or len(found) > _MAX_COLUMNS:
            return None
        return multiplex(self._b, self._conditions, found)

    def _is_read_once(self, old: int) -> bool:
        """Say whether each bit of a select has one reader. XLS splits selects by bit."""
        nodes, readers, taken = self._graph.nodes, self._graph.readers[old], 0
        if len(readers) > _MAX_READERS or SINK in readers:
            return False
        if len(readers) <= 1:
            return True
        for reader in readers:
            read = 0
            for arg in nodes[reader].args:
                for run in runs_of(nodes, arg):
                    if run.base == old:
                        read |= run.bits
            if read & taken:
                return False
            taken |= read
        return True

    def _columns_read(self, inner: int, outer: list[Column]) -> list[Column]:
        """Give the columns of a nested select that the outer one reads."""
        bits = 0
        for column in outer:
            for run in column:
                if run.base == inner:
                    bits |= run.bits
        low, width = (bits & -bits).bit_length() - 1, bits.bit_count()
        arms = self._conditions.arms(self._b.nodes[inner])
        cut = [(when, cut_runs(self._b.runs(value), low, width)) for when, value in arms]
        return columns_of(self._bdd, cut)

    def _has_small_conditions(self, node: Node) -> bool:
        sizes = (self._bdd.size(when) for when, _ in self._conditions.arms(node))
        return self._conditions.is_exact(node) and all(n <= _MAX_CONDITION_SIZE for n in sizes)

    def _flattened(self, outer: list[Column], inner: int) -> list[Column] | None:
        """Put the arms of `inner` in its place in the outer columns. None if that cannot pay."""
        b, bdd, flat = self._b, self._bdd, []
        if all(run.base != inner for column in outer for run in column):
            return None
        inner_arms = self._conditions.arms(b.nodes[inner])
        for column in outer:
            arms = []
            for run, when in column.items():
                if run.base != inner:
                    arms.append((when, [run]))
                    continue
                for inner_when, value in inner_arms:
                    arms.append((bdd.and_(when, inner_when), follow(run, b.runs(value))))
            flat += columns_of(bdd, arms)
        sizes = (bdd.size(when) for column in flat for when in column.values())
        return flat if all(size <= _MAX_CONDITION_SIZE for size in sizes) else None

    def _area(self, found: Iterable[Column]) -> float:
        """Estimate the multiplexers and their tests. The largest test of each is its default."""
        data, tests = 0.0, set()
        for column in found:
            data += self._model.of_choice([[run] for run in column]).area
            tests.update(sorted(column.values(), key=self._bdd.size)[:-1])
        return data + self._model.area["gate"] * sum(self._bdd.size(test) - 1 for test in tests)

    def _with_equal_arms_joined(self, node: Node) -> int | None:
        """Join equal arms, but keep the tests and the default, and so what happens on an x."""
        if node.op is not Op.SELECT:
            return None
        b, are_exclusive = self._b, self._conditions.are_exclusive(node.tests)
        found = [runs for _, _, runs in columns([b.runs(arm) for arm in node.choices])]
        if len(found) > _MAX_COLUMNS:
            return None
        parts = []
        # Adjacent columns in which the same arms are equal share one select.
        for _, lane in groupby(found, lambda runs: [runs.index(run) for run in runs]):
            *values, default = (b.wire(filter(None, runs)) for runs in zip(*lane, strict=True))
            arms = [
                (test, value)
                for test, value in zip(node.tests, values, strict=True)
                if self._conditions.of(test) != FALSE
            ]
            if are_exclusive:  # then their order is free, and equal arms can be neighbours
                arms = [(test, value) for test, value in arms if value != default]
                arms.sort(key=lambda arm: values.index(arm[1]))
            alike = groupby(arms, lambda arm: arm[1])
            joined = [(b.or_(*(test for test, _ in group)), value) for value, group in alike]
            parts.append(b.select(joined, default))
        return b.concat(*parts)


def _loads_of_constants(entity: Entity) -> set[int]:
    """Find the selects before each register that has bits which only take constants or its own.

    From their form, synthesis recodes a state machine and removes bits that never change. It
    cannot once they are cut into fields or turned into gates.
    """
    graph, found = entity.graph, set[int]()
    for register in entity.each(Register):
        d, q = graph.sinks.get(register.pin("d")), graph.sources.get(register.pin("q"))
        if d is None or register.type.width < 2:
            continue
        others = 0
        for low, run in chosen_runs(graph.nodes, d):
            if run.base not in (CONSTANT, q):
                is_computed = graph.nodes[run.base].is_operator
                others |= mask(register.type.width) if is_computed else mask(run.width) << low
            if others == mask(register.type.width):
                break
        else:
            found |= _selects_behind(graph.nodes, d)
    return found


def _selects_behind(nodes: Sequence[Node], at: int) -> set[int]:
    """Find the selects that give a value, and those in their arms."""

    def selects_in(values: Iterable[int]) -> list[int]:
        bases = (base for value in values for base in bases_of(nodes, value))
        return [base for base in bases if nodes[base].op is Op.SELECT]

    return reachable(selects_in([at]), lambda select: selects_in(nodes[select].choices))


def _synchronous_resets(entity: Entity) -> set[int]:
    """Find the selects that load a register with a constant under one plain signal.

    Tools know a flip-flop's reset by that form, so these keep their tests.
    """
    nodes, found = entity.graph.nodes, set()
    for register in entity.each(Register):
        at = entity.graph.sinks.get(register.pin("d"))
        if at is not None and (node := nodes[at]).op is Op.SELECT:
            loaded = node.choices if len(node.tests) == 1 else node.choices[:1]
            is_plain = all(nodes[base].pin for base in bases_of(nodes, node.tests[0]))
            if is_plain and any(nodes[value].op is Op.CONST for value in loaded):
                found.add(at)
    return found
