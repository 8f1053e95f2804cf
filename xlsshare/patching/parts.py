"""Splits values of the optimized graph into what the source names, and what must be written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import Op
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import coalesce, cut_runs, runs_of
from xlsshare.patching.scopes import Scope
from xlsshare.patching.signals import Match, SourceNames, bits_of

_MIN_FIELD_WIDTH = 3  # fewer bits read as well one by one


class NamelessError(InputError):
    """New logic needs an input, a register or an output of an instance that it cannot name."""


class Mirror(NamedTuple):
    """Some bits in the opposite order."""

    run: Run  # in their own order


Part = Match | Run | Mirror  # a run is a constant, or bits of a node that is written


class Parts:
    """The parts of values, as one scope can read them."""

    def __init__(self, graph: Graph, names: SourceNames, scope: Scope) -> None:
        self.graph, self.names, self.scope = graph, names, scope
        self._known: dict[tuple[Run, ...], list[Part]] = {}

    def of(self, runs: Sequence[Run]) -> list[Part]:
        """Split a value, from its lowest bits."""
        if (key := tuple(runs)) not in self._known:
            self._known[key] = list(self._split(runs))
        return self._known[key]

    def _split(self, runs: Sequence[Run]) -> Iterator[Part]:
        bits, done = bits_of(runs), 0
        match: Match | None = None
        while done < len(bits):
            rest = cut_runs(runs, done, len(bits))
            skipped = rest[0].width if rest[0].base == CONSTANT and rest[1:] else 0
            run = rest[bool(skipped)]
            match = self.names.match(bits, done + skipped, done, self.scope, match)
            is_mirrored = run.step < 0 and run.width > 2
            if match and is_mirrored and match.span.width < run.width:
                match = None
            if skipped and not (match and match.low == done):
                match, run, is_mirrored = None, rest[0], False
            yield match or (Mirror(run.mirror()) if is_mirrored else run)
            done += match.span.width if match else run.width

    def operands(self, at: int) -> list[list[Run]]:
        """List what a node that is written reads. For a word of a memory, that is its address."""
        graph, node = self.graph, self.graph.nodes[at]
        if node.pin and node.pin.kind != Memory.kind:
            raise NamelessError(f"its new logic has no name for {node.pin}")
        if _is_connective(node):
            return [[run] for run, _ in self._tests(at)]
        args = [graph.sinks[address_pin(node.pin)]] if node.pin else node.args
        return [coalesce(runs_of(graph.nodes, arg)) for arg in args]

    def field_values(self, at: int) -> dict[int, int]:
        """Give the constant for each operand of a one-bit gate that is a field, by its number.

        An AND tests that the field has the value, and an OR that it has another.
        """
        tests = self._tests(at) if _is_connective(self.graph.nodes[at]) else ()
        return {k: value for k, (run, value) in enumerate(tests) if run.width > 1}

    def _tests(self, at: int) -> list[tuple[Run, int]]:
        """List what a chain of like gates joins. Bits that lie side by side become one field."""
        nodes, op = self.graph.nodes, self.graph.nodes[at].op
        bits, pending = list[Run](), list(reversed(nodes[at].args))
        while pending:
            (run,) = runs_of(nodes, pending.pop())
            is_link = run.is_plain and nodes[run.base].op is op and nodes[run.base].width == 1
            if is_link and len(self.graph.readers[run.base]) == 1 and self.of([run]) == [run]:
                pending += reversed(nodes[run.base].args)
            else:
                bits.append(run)
        found = []
        while bits:
            alike = {each.start: each for each in reversed(bits) if each.base == bits[0].base}
            low, high = bits[0].start, bits[0].start + 1
            while low - 1 in alike:
                low -= 1
            while high in alike:
                high += 1
            field, own = Run(bits[0].base, low, high - low), [alike[k] for k in range(low, high)]
            if field.width < _MIN_FIELD_WIDTH or len(self.of([field])) > 1:
                field, own = bits[0], bits[:1]
            ones = (k for k, each in enumerate(own) if each.inverted == (op is Op.OR))
            found.append((field, sum(1 << k for k in ones)))
            bits = [each for each in bits if each not in own]
        return found

    def behind(self, values: Iterable[Sequence[Run]]) -> "Cone":
        """Find all that must be written and read to give these values. Raises NamelessError."""
        cone, pending = Cone(Counter(), {}, set(), []), list(values)
        while pending:
            for part in self.of(pending.pop()):
                if isinstance(part, Match):
                    cone.matches.append(part)
                elif isinstance(part, Mirror):
                    pending.append([part.run])
                elif part.base != CONSTANT:
                    pending += () if part.base in cone.uses else self.operands(part.base)
                    cone.uses[part.base] += 1
                    cone.bits_read[part.base] = cone.bits_read.get(part.base, 0) | part.bits
                    width = self.graph.nodes[part.base].width
                    cone.sliced.update(
                        [part.base] * (width > 1 and (part.width, part.step) != (width, 1))
                    )
        return cone


def _is_connective(node: Node) -> bool:
    return node.width == 1 and node.op in (Op.AND, Op.OR)


class Cone(NamedTuple):
    """The nodes that must be written for some values, and the signals that those read."""

    uses: Counter[int]
    bits_read: dict[int, int]  # a mask for each node
    sliced: set[int]  # the nodes of which some reader takes only a part
    matches: list[Match]
