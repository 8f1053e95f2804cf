"""Splits values of the optimized graph into what the source names, and what must be written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory
from xlsshare.ir.graph import Graph
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import coalesce, cut_runs, runs_of
from xlsshare.patching.scopes import Scope
from xlsshare.patching.signals import Match, SourceNames, bits_of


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
        while done < len(bits):
            rest = cut_runs(runs, done, len(bits))
            skipped = rest[0].width if rest[0].base == CONSTANT and rest[1:] else 0
            run = rest[bool(skipped)]
            match = self.names.match(bits, done + skipped, done, self.scope)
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
        args = [graph.sinks[address_pin(node.pin)]] if node.pin else node.args
        return [coalesce(runs_of(graph.nodes, arg)) for arg in args]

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


class Cone(NamedTuple):
    """The nodes that must be written for some values, and the signals that those read."""

    uses: Counter[int]
    bits_read: dict[int, int]  # a mask for each node
    sliced: set[int]  # the nodes of which some reader takes only a part
    matches: list[Match]
