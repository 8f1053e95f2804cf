"""Decides the form in which each node is written: an expression, a statement, or a wire."""

from collections import Counter
from typing import NamedTuple

from xlsshare.analysis.domains import frozen_nodes
from xlsshare.ir.boundary import Register, SetResetRegister
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, SUMS, Op
from xlsshare.writers.labels import is_steering

_MAX_NESTING = 12  # of statements; a deeper select gets a variable of its own


class Table(NamedTuple):
    """A choice by the value of one subject, which a `case` statement can express."""

    subject: int
    entries: dict[int, int]  # for a value of the subject, the node that is chosen
    default: int


class Layout:
    """Sorts the nodes of an entity. Those in none of its sets are wires with an expression."""

    def __init__(self, entity: Entity, signals: frozenset[str]) -> None:
        """Decide which selects get an `always @*` block, and which nest in another statement.

        A node that keeps a name from `signals`, the source's, is never nested or inlined.
        """
        self._graph, self._nodes = entity.graph, entity.graph.nodes
        graph, frozen = entity.graph, frozen_nodes(entity)
        self._uses = Counter(arg for node in self._nodes for arg in node.args)
        self._uses.update(graph.sinks.values())
        self._named = {
            at
            for at, origin in enumerate(graph.origins)
            if origin and (origin.name in signals or origin.name in entity.comments)
        }
        self._named.update(node.args[0] for node in self._nodes if node.op is Op.SLICE)
        self.blocks: set[int] = set()  # selects with an `always @*` block
        self.nested: dict[int, int] = {}  # selects within the statement of another, by depth
        self.decoded: set[int] = set()  # tests that some table reads through, to their subject
        for register in (*entity.each(Register), *entity.each(SetResetRegister)):
            self._nest(graph.sinks.get(register.pin("d")), 0)
        for at in reversed(range(len(self._nodes))):
            # A block adds a step to the simulator's schedule, which a clock must not wait for.
            if at not in self.nested and at not in frozen and self._needs_a_block(at):
                self.blocks.add(at)
                for arm in self._nodes[at].choices:
                    self._nest(arm, 1)

    def _needs_a_block(self, at: int) -> bool:
        """Say whether a node reads better as `if` or `case` than as one `?:`."""
        node = self._nodes[at]
        if node.op not in CHOICES:
            return False
        is_wide_steering = node.width > 1 and is_steering(self._graph.name(at))
        return len(node.choices) > 2 or node.op is Op.INDEX or is_wide_steering

    def _nest(self, at: int | None, depth: int) -> None:
        """Write a select, and those under it, inside the statement that is its only reader."""
        if at is None or depth > _MAX_NESTING or not self._is_private(at):
            return
        if self._nodes[at].op in CHOICES and not is_steering(self._graph.name(at)):
            self.nested[at] = depth
            for arm in self._nodes[at].choices:
                self._nest(arm, depth + 1)

    def _is_private(self, at: int) -> bool:
        return self._uses[at] == 1 and at not in self._named

    def may_be_inlined(self, at: int) -> bool:
        """Say whether a node may be written where it is read, if its text is short.

        Simple wiring always may. Anything else must be cheap, unnamed and read only once.
        """
        node, users = self._nodes[at], self._graph.users[at]
        if node.op in (Op.CONST, Op.SLICE, Op.NOT, Op.REPEAT):
            return True
        if not self._is_private(at):
            return False
        if not users:
            return node.op in GATES | SUMS | COMPARISONS | {Op.CONCAT, Op.SELECT}
        is_read_once = self._nodes[users[0]].is_operator or self._uses[users[0]] == 1
        return is_read_once and node.op in GATES | COMPARISONS | {Op.CONCAT, Op.TWO_STATE}

    def table(self, at: int) -> Table | None:
        """Read a select or an index as a `case` table on one value. None if it is not one.

        Nested selects on the same value join the table. Its tests are added to `decoded`.
        """
        node = self._nodes[at]
        if node.op is Op.INDEX:
            return Table(node.args[0], dict(enumerate(node.choices[:-1])), node.choices[-1])
        matches = [self._matches(self._nodes[test]) for test in node.tests]
        subjects = {subject for each in matches for subject, _ in each}
        if not all(matches) or len(subjects) != 1 or sum(map(len, matches)) < 2:
            return None
        pending = list(node.tests)
        while pending:
            if (test := pending.pop()) not in self.decoded:
                self.decoded.add(test)
                pending += self._nodes[test].args if self._nodes[test].op is Op.OR else ()
        table = Table(subjects.pop(), {}, node.args[-1])
        for (_, arm), each in zip(node.arms, matches, strict=True):
            page = self._inner_table(arm, table.subject)
            for _, label in each:
                table.entries.setdefault(label, page.entries.get(label, page.default))
        rest = self._inner_table(table.default, table.subject)
        return Table(table.subject, rest.entries | table.entries, rest.default)

    def _inner_table(self, arm: int, subject: int) -> Table:
        """Read an arm as a table on `subject`. It has no entries unless it is a nested table."""
        inner = self.table(arm) if arm in self.nested else None
        return inner if inner and inner.subject == subject else Table(subject, {}, arm)

    def _matches(self, test: Node) -> list[tuple[int, int]]:
        """Read a test as an OR of `subject == constant`, and list the pairs. Empty if it is not."""
        found, pending, seen = [], [test], set[int]()
        while pending:
            node = pending.pop()
            if node.op is Op.OR:
                pending += [self._nodes[arg] for arg in node.args if arg not in seen]
                seen.update(node.args)
                continue
            if node.op is not Op.EQ:
                return []
            subject, label = sorted(node.args, key=lambda arg: self._nodes[arg].op is Op.CONST)
            if self._nodes[label].op is not Op.CONST:
                return []
            found.append((subject, self._nodes[label].value))
        return found

    def written_nodes(self) -> set[int]:
        """Collect the nodes that the text reads. A table needs its subject, but not its tests."""
        found = set(self._graph.sinks.values())
        for at in reversed(range(len(self._nodes))):
            if at in found:
                table = self.table(at) if at in self.blocks or at in self.nested else None
                if table:
                    found.update((table.subject, *table.entries.values(), table.default))
                else:
                    found.update(self._nodes[at].args)
        return found
