"""Selects as `if` and `case` statements."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.ops import Op
from xlsshare.writers.verilog.layout import Layout, Table
from xlsshare.writers.verilog.words import number


@dataclass(frozen=True)
class Statements:
    """Writes the statement that gives one variable the value of a node."""

    layout: Layout
    conditions: Conditions
    target: str  # the variable, with `=` or `<=`
    value: Callable[[int], str]  # the text of a node that is assigned
    test: Callable[[int], str]  # the text of a node that is branched on
    held: int | None = None  # a register's present value, which needs no assignment
    inverse: Callable[[int], str | None] = lambda _: None  # of a test that is never x

    def assign(self, at: int) -> list[str]:
        """Write one statement that assigns a node. It branches if the node is a nested select."""
        if at in self.layout.nested:
            return self.branch(at)
        return [f"{self.target} {self.value(at)};"]

    def branch(self, at: int) -> list[str]:
        """Write the `case` or the `if` for a select or an index.

        An arm that only keeps a register's value is tested first, as the register's enable.
        """
        node = self.conditions.nodes[at]
        if table := self.layout.table(at):
            return list(self._case(table))
        arms, default = node.arms, node.args[-1]
        is_parallel = len(arms) > 1 and self.conditions.need_no_priority(node.tests)
        holds = [arm for arm in (arms if is_parallel else arms[:1]) if arm[1] == self.held]
        if not holds:
            return self._choice(arms, default, is_parallel=is_parallel)
        # Tools find a flip-flop's enable, and so can gate its clock, in an outermost `if`.
        test, others = holds[0][0], [arm for arm in arms if arm != holds[0]]
        update = self._choice(others, default, is_parallel=is_parallel)
        if enable := self.inverse(test):
            return under(f"if ({enable})", update)
        return [*under(f"if ({self.test(test)})", self.assign(holds[0][1])), *otherwise(update)]

    def _choice(self, arms: list[tuple[int, int]], default: int, *, is_parallel: bool) -> list[str]:
        """Write an `if` chain over (test, value) arms, or a `case` if they are exclusive."""
        if not arms:
            return self.assign(default)
        if is_parallel and len(arms) > 1:
            items = [(self.test(test), arm) for test, arm in arms]
            return list(self._items("(* parallel_case *) case (1'b1)", items, default))
        lines: list[str] = []
        for test, arm in arms:
            lines += under(f"{'else if' if lines else 'if'} ({self.test(test)})", self.assign(arm))
        return lines if default == self.held else lines + otherwise(self.assign(default))

    def _case(self, table: Table) -> Iterator[str]:
        """Write a `case` on the subject. Constants keep an item each, so that tools see a ROM."""
        nodes = self.conditions.nodes
        is_rom = all(nodes[arm].op is Op.CONST for arm in table.entries.values())
        labels: dict[tuple[int, int], list[str]] = {}
        for label, arm in sorted(table.entries.items()):
            group = labels.setdefault((arm, label if is_rom else 0), [])
            group.append(number(label, nodes[table.subject].width))
        items = [(", ".join(group), arm) for (arm, _), group in labels.items()]
        return self._items(f"case ({self.test(table.subject)})", items, table.default)

    def _items(self, opening: str, items: list[tuple[str, int]], default: int) -> Iterator[str]:
        """Write a `case` of (label, value) items. One that keeps the register's value is empty."""
        yield opening
        for label, arm in (*items, ("default", default)):
            body = [";"] if arm == self.held else self.assign(arm)
            yield from (f"  {line}" for line in under(f"{label}:", body))
        yield "endcase"


def under(opening: str, statement: list[str]) -> list[str]:
    """Put a statement under `if (...)` or a label, in `begin`/`end` unless it is a simple one."""
    if len(statement) == 1 and not statement[0].startswith("if "):
        return [f"{opening} {statement[0]}"]
    return [f"{opening} begin", *(f"  {line}" for line in statement), "end"]


def otherwise(statement: list[str]) -> list[str]:
    """Put a statement under `else`, as `else if` where it starts with `if`."""
    if statement[0].startswith("if "):
        return [f"else {statement[0]}", *statement[1:]]
    return under("else", statement)
