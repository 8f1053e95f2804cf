"""Reads sums and constant products as linear forms: values times constants, added up.

The algebra of the checker does the reading, bit by bit, so it does not matter how a sum was typed.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import SUMS, WIRING, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, runs_of
from xlsshare.solvers.polynomials import ONE, Algebra, index_of, literal_of, node_of
from xlsshare.support.collect import grouped, reachable
from xlsshare.support.deadline import check_time

# Forms that overlap, as running totals do, are read only while they look into each operator about
# this many times.
_MAX_OVERLAP = 64

Coefficients = dict[int, dict[int, int]]  # by node and bit


class Word(NamedTuple):
    """Adjacent bits of a node, as a number."""

    base: int
    low: int
    width: int
    signed: bool


class Form(NamedTuple):
    """What some bits of a network of sums add up to, modulo 2 to their number.

    Narrowing cuts `t + 8 * y` into `{t[7:3] + y, t[2:0]}`. So a form is of a root, with the bits
    of other nodes that stand below it.
    """

    parts: list[Run]  # the least significant first. The last is of the root.
    coefficients: Coefficients
    constant: int
    opened: frozenset[int]  # the operators that it was read from

    @property
    def width(self) -> int:
        return sum(run.width for run in self.parts)

    @property
    def root(self) -> int:
        return self.parts[-1].base


class Reads(NamedTuple):
    """How the rest of a graph reads one node of a network."""

    bits: int
    beside: frozenset[int]  # the nodes that every such read has bits of too


def reads_from_outside(graph: Graph, inside: Collection[int]) -> dict[int, Reads]:
    """Find the operators of a network that a sink or another operator reads."""
    nodes, found = graph.nodes, dict[int, Reads]()
    readers = {reader for at in inside for reader in graph.readers[at] if reader not in inside}
    values = [arg for reader in sorted(readers) if reader >= 0 for arg in nodes[reader].args]
    for value in dict.fromkeys([*values, *graph.sinks.values()]):
        runs = [run for run in runs_of(nodes, value) if run.base in inside]
        bases = frozenset(run.base for run in runs)
        for run in runs:
            bits, beside = found.get(run.base, (0, bases))
            found[run.base] = Reads(bits | run.bits, bases if beside is bases else beside & bases)
    return found


class FormReader:
    """Reads the forms of one network of sums and constant products."""

    def __init__(
        self, graph: Graph, network: Collection[int], may_join: Callable[[int, int], bool]
    ) -> None:
        """`may_join` says whether a root may be computed as one number with so many lower bits."""
        self._nodes, self._network, self._may_join = graph.nodes, network, may_join
        self._algebra = Algebra(graph.nodes, network, WIRING)  # a guard against x must stay
        operands = (arg for at in network for arg in graph.nodes[at].args)
        runs = (run for arg in operands for run in runs_of(graph.nodes, arg) if run.is_plain)
        self._read_from = grouped((run.base, run) for run in sorted(set(runs)))
        self._below: dict[int, list[Run]] = {}
        for at in sorted(network):
            self._below[at] = self._bits_below(at)

    def forms(self, outside: Mapping[int, Reads]) -> tuple[list[Form], dict[int, Form]]:
        """Give the forms that the rest of the graph needs, and the one that gives each node.

        Give none if they overlap too much.
        """
        reads = {at: outside[at] for at in self._network if at in outside}
        forms, given_by, work = list[Form](), dict[int, Form](), 0
        lower_parts: dict[int, tuple[Run, Form]] = {}
        for at in sorted(self._network, reverse=True):
            if at not in reads:
                continue
            (bits, beside), (run, form) = reads[at], lower_parts.get(at, (None, None))
            # On their own, these bits could be known while those of the root are x.
            if run and form and not bits & ~run.bits and form.root in beside:
                given_by[at] = form
                continue
            check_time()
            form = given_by[at] = self._form(at, bits.bit_length())
            if (work := work + len(form.opened)) > _MAX_OVERLAP * len(self._network):
                return [], {}
            forms.append(form)
            lower_parts |= {run.base: (run, form) for run in form.parts[:-1] if run.start == 0}
            for base in (base for base in form.coefficients if base in self._network):
                used = sum(1 << k for k in form.coefficients[base])
                reads[base] = Reads(used | (reads[base].bits if base in reads else 0), frozenset())
        return forms[::-1], given_by

    def _form(self, root: int, width: int) -> Form:
        """Expand the low bits of a root, with those that stand below it."""
        below = self._below[root]
        if below and not self._may_join(root, sum(run.width for run in below)):
            below = []
        parts = [*below, Run(root, 0, width)]
        literals = [literal_of(run.base, run.start + k) for run in parts for k in range(run.width)]
        terms, replaced = self._algebra.expanded(literals)
        coefficients: Coefficients = defaultdict(dict)
        for (literal,) in (bits for bits in terms if bits):
            coefficients[node_of(literal)][index_of(literal)] = terms[frozenset([literal])]

        def is_needed(at: int) -> bool:
            return at in expanded or self._algebra.is_known_not_to_overflow(at)

        expanded = {*replaced, root}
        opened = reachable(expanded, self._operands, is_needed)
        return Form(parts, dict(coefficients), terms.get(ONE, 0), frozenset(opened))

    def _operands(self, at: int) -> Iterator[int]:
        return (base for arg in self._nodes[at].args for base in bases_of(self._nodes, arg))

    def _bits_below(self, at: int) -> list[Run]:
        """Find the low bits that were cut off an operand of a sum, and would pass through it."""
        op, _, args, _, _ = self._nodes[at]
        found: list[list[Run]] = [[]]
        for arg in args[: 2 if op is Op.ADD else 1] if op in SUMS else ():
            first = runs_of(self._nodes, arg)[0]
            if first.base == CONSTANT or first.inverted or first.step < 0:
                continue
            start = 0 if first.base in self._network else self._start_of_the_word(first)
            cut = [Run(first.base, start, first.start - start)] if start < first.start else []
            found.append([*self._below.get(first.base, ()), *cut])
        return max(found, key=lambda runs: sum(run.width for run in runs))

    def _start_of_the_word(self, run: Run) -> int:
        """Give the lowest bit of the operands that overlap a run of some other node."""
        overlapping = (each for each in self._read_from.get(run.base, ()) if each.bits & run.bits)
        return min(run.start, next(overlapping, run).start)


def words_of(forms: Sequence[Form]) -> list[Word]:
    """Group the bits that some forms read into numbers, of which each form has multiples."""
    used: dict[int, set[int]] = defaultdict(set)
    # By node, masks of the bits whose upper neighbour in some form does not weigh twice as much,
    # and of those whose neighbour does not weigh minus that, as a sign would.
    not_doubled, not_signed = defaultdict[int, int](int), defaultdict[int, int](int)
    for form in forms:
        modulus = 1 << form.width
        for base, weights in form.coefficients.items():
            used[base].update(weights)
            for k in {*weights, *(k - 1 for k in weights if k)}:
                own, above = weights.get(k, 0), weights.get(k + 1, 0)
                not_doubled[base] |= bool((above - 2 * own) % modulus) << k
                not_signed[base] |= bool((above + 2 * own) % modulus) << k
    words = []
    for base in sorted(used):
        left = sorted(used[base], reverse=True)
        while left:
            low, width, signed = left.pop(), 1, False
            while left and left[-1] == low + width and not signed:
                signed = bool(not_doubled[base] >> low + width - 1 & 1)
                if signed and not_signed[base] >> low + width - 1 & 1:
                    signed = False
                    break
                width += 1
                left.pop()
            words.append(Word(base, low, width, signed))
    return words


def row_of(form: Form, words: Mapping[tuple[int, int], int]) -> Iterable[tuple[int, int]]:
    """List the coefficient of each word in a form. `words` has their numbers, by their low bits."""
    for base, weights in form.coefficients.items():
        for k in (k for k in weights if (base, k) in words):
            yield words[base, k], weights[k]
