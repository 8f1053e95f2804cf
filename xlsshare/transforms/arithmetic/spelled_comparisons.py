"""The pass that recognizes comparisons which were spelled out bit by bit, or in pieces."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from xlsshare.analysis.may_be_x import may_be_partly_x
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, SUMS, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, runs_of
from xlsshare.proof.transformations import Identity
from xlsshare.solvers import decide
from xlsshare.solvers.windows import equality_claim
from xlsshare.support.collect import grouped, reachable
from xlsshare.support.deadline import check_time
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Offers, Substituter

_BUDGET = 20_000  # the solver's steps, to confirm one guess
_MAX_BITS = 128  # of a compared value
_MAX_VALUES = 4  # that a flag reads: the two, and their XOR or difference
_FLAG_OPS = GATES | COMPARISONS | CHOICES


class _Flag(NamedTuple):
    """A bit that depends on two values alone, and the operators between them."""

    node: int
    operands: tuple[Run, Run]
    logic: frozenset[int]


class RecognizeComparisons(Pass):
    """Makes one comparison of the gates that work it out.

    Before:  gt = a[1] > b[1] || a[1] == b[1] && a[0] > b[0]
    After:   gt = a > b

    A simulation guesses which comparison a flag is, and a solver confirms that. A flag of a sum
    that no operands can set, such as an overflow that the widths rule out, becomes a constant.
    Gates can be sure of their result where `<` gives x. So values that depend on state with no
    initial value are left alone, and those that an input may make x are made two-state.
    """

    name = "recognize-comparisons"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer all the flags of two values together, since they have gates in common."""
        if log.entity.has_a_parent:
            return log
        pairs = grouped((flag.operands, flag) for flag in _flags(log.entity.graph))
        if not pairs:
            return log
        changes = Substituter(log, context)
        for flags in pairs.values():
            free = [each for each in flags if _may_replace(changes, each)]
            if free and (offers := _offers(changes, free)):
                changes.offer(offers)
        return changes.applied("it is a part of a comparison, which became one operator")


def _flags(graph: Graph) -> Iterator[_Flag]:
    """Yield the last bit of each network of one-bit operators that reads only two values."""
    values = {at: frozenset(bits) for at, bits in _bits_behind(graph).items()}
    pairs = {read: _two_behind(graph, read) for read in set(values.values())}
    for at, read in values.items():
        is_inner = all(x in values and pairs[values[x]] == pairs[read] for x in graph.readers[at])
        if pairs[read] and not is_inner and (flag := _flag_of(graph, at, pairs[read])):
            yield flag


def _bits_behind(graph: Graph) -> dict[int, dict[int, int]]:
    """Give, for each one-bit operator that reads few bits of few values, a mask of each value."""
    nodes, found = graph.nodes, dict[int, dict[int, int]]()
    for at, node in enumerate(nodes):
        if node.width != 1 or node.op not in _FLAG_OPS:
            continue
        runs = [run for arg in node.args for run in runs_of(nodes, arg) if run.base != CONSTANT]
        if not all(run.base in found or nodes[run.base].width > 1 for run in runs):
            continue
        bits: dict[int, int] = {}
        for run in runs:
            for base, read in found.get(run.base, {run.base: run.bits}).items():
                bits[base] = bits.get(base, 0) | read
        if len(bits) <= _MAX_VALUES and all(_span(*e).width <= _MAX_BITS for e in bits.items()):
            found[at] = bits
    return found


def _two_behind(graph: Graph, read: frozenset[int]) -> frozenset[int]:
    """Give the two values that all of these are, or are a gate or a sum of. Else give none."""
    nodes, combined = graph.nodes, dict[int, frozenset[int]]()
    for at in (at for at in sorted(read) if nodes[at].op in GATES | SUMS):
        combined[at] = frozenset(base for arg in nodes[at].args for base in bases_of(nodes, arg))
    for pair in (*combined.values(), read):
        if len(pair) == 2 and all(at in pair or combined.get(at) == pair for at in read):
            return pair
    return frozenset()


def _flag_of(graph: Graph, at: int, pair: frozenset[int]) -> _Flag | None:
    """Describe a flag, if it has several operators, and reads as many bits of both values."""
    check_time()
    nodes = graph.nodes
    logic = reachable([at], graph.drivers.__getitem__, lambda each: each not in pair)
    bits = dict.fromkeys(sorted(pair), 0)
    for run in (run for each in logic for arg in nodes[each].args for run in runs_of(nodes, arg)):
        if run.base in bits:
            bits[run.base] |= run.bits
    x, y = (_span(base, read) for base, read in bits.items())
    if len(logic) > 1 and 1 < x.width == y.width <= _MAX_BITS:
        return _Flag(at, (x, y), frozenset(logic))
    return None


def _span(base: int, bits: int) -> Run:
    """Give the run from the lowest to the highest bit of a mask."""
    low = (bits & -bits).bit_length() - 1
    return Run(base, low, bits.bit_length() - low)


def _may_replace(changes: Substituter, flag: _Flag) -> bool:
    return not changes.analyses.may_be_x[flag.node] and all(map(changes.may_change, flag.logic))


def _offers(changes: Substituter, flags: list[_Flag]) -> Offers:
    """Give a replacement for each of these flags of two values that is a comparison."""
    b, found = changes.b, dict[_Flag, int]()
    b.origin = changes.graph.origins[flags[0].node]
    x, y = (_operand(changes, run, flags) for run in flags[0].operands)
    guards = {*bases_of(b.nodes, x), *bases_of(b.nodes, y)} - {e.base for e in flags[0].operands}
    guesses = {flag: _guesses(b, flag, x, y) for flag in flags}
    if not changes.may_pay([flag.node for flag in flags], set[int]().union(*guesses.values())):
        return {}  # such as one stage of a chain, all of whose stages are read
    for flag in flags:
        check_time()
        b.origin = changes.graph.origins[flag.node]
        if (new := _recognized(b, flag, guesses[flag], guards)) is not None:
            found[flag] = new
    wanted = {base for new in found.values() for base in bases_of(b.nodes, new)}
    derived = dict[int, int]()  # the third of three comparisons follows from the other two
    for signed in (False, True):
        equal, less, more = b.eq(x, y), b.less(x, y, signed=signed), b.less(y, x, signed=signed)
        if wanted >= {equal, less, more}:
            at_most = b.or_(less, equal)
            derived |= {more: b.not_(at_most), b.not_(more): at_most}
    return {
        flag.node: Identity(derived.get(new, new), flag.logic | wanted | guards)
        for flag, new in found.items()
    }


def _operand(changes: Substituter, run: Run, flags: list[_Flag]) -> int:
    """Build a compared value. An x in it must not count where the other bits decide.

    A flag that is made of selects has tested an x by then, if the whole value is x.
    """
    b, is_verilog = changes.b, changes.analyses.entity.kind == "module"
    has_only_gates = any(all(b.nodes[at].op not in CHOICES for at in e.logic) for e in flags)
    is_exposed = has_only_gates or may_be_partly_x(b.nodes[run.base])
    value = b.wire([run])
    return b.two_state(value) if is_verilog and is_exposed else value


def _guesses(b: Builder, flag: _Flag, x: int, y: int) -> list[int]:
    """Build the comparisons of x and y, and the constants, that a flag might be."""
    plain = [
        b.eq(x, y),
        *(b.less(*each, signed=s) for s in (False, True) for each in ((x, y), (y, x))),
    ]
    if any(b.nodes[at].op in SUMS for at in flag.logic):
        plain.append(b.const(0, 1))
    return [*plain, *map(b.not_, plain)]


def _recognized(b: Builder, flag: _Flag, guesses: list[int], guards: set[int]) -> int | None:
    """Give the guess that a flag equals, if any. `guards` make their operands two-state."""
    opened = {*flag.logic, *guards, *(base for at in guesses for base in bases_of(b.nodes, at))}
    piece, image = excerpt(b.nodes, [flag.node, *guesses], opened.__contains__)
    samples = _samples(flag.operands[0].width)
    vectors = {
        pin: [sample[k] << run.start for sample in samples]
        for k, run in enumerate(flag.operands)
        if (pin := piece[image[run.base]].pin)
    }
    values = evaluate_nodes(piece, vectors, len(samples))
    for guess in guesses:
        if values[image[guess]] == values[image[flag.node]]:
            claim = equality_claim(b.nodes, flag.node, guess, opened)
            return guess if decide(claim, _BUDGET).holds else None
    return None


def _samples(width: int) -> list[tuple[int, int]]:
    """Make pairs of values that are equal, and for each bit some that first differ there."""
    random = Random(0)
    samples = [(0, 0), (mask(width), mask(width))]
    for bit in range(width):
        above = random.getrandbits(width) & ~mask(bit + 1)
        less, more = above | random.getrandbits(bit), above | 1 << bit | random.getrandbits(bit)
        samples += [(less, more), (more, less)]
    return samples
