"""Chooses the tests of state among which invariants are sought, and groups those that exclude."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.manager import Analyses
from xlsshare.ir.facts import Invariant, StateTest
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import CHOICES, GATES, PRODUCTS, SUMS, Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.state import StateVariable, main_clock_variables
from xlsshare.ir.wiring import runs_of
from xlsshare.proof.controller import control_logic

_MAX_CONTROL_BITS = 16  # a wider register is data, unless it is tested as a one-hot state is
_MIN_FAMILY_SIZE = 3


class Candidates(NamedTuple):
    """The tests among which invariants are sought."""

    variables: list[StateVariable]
    tests: list[StateTest]  # each with its negation; every pair of them is a candidate
    families: list[list[StateTest]]  # each is a candidate only as a whole


def candidates(analyses: Analyses, most: int) -> Candidates:
    """Take up to `most` tests of the control registers that matter most, and the rest by family.

    A family is the bits of one register, or of one-bit registers that differ only by a number.
    """
    graph = analyses.graph
    tests, chosen = list[StateTest](), list[StateTest]()
    families: dict[str, list[StateTest]] = {}
    variables = list(_control_registers(analyses))
    for variable in variables:
        bits = [StateTest(variable.pin, variable.width, k, 1, 1) for k in range(variable.width)]
        own = [*bits, *_comparisons(graph, variable)] if len(bits) <= _MAX_CONTROL_BITS else bits
        if len(chosen) + len(own) <= most:
            chosen += own
        stem = re.sub(r"\d+", "", variable.name) if variable.width == 1 else f"{variable.name}[]"
        families.setdefault(stem, []).extend(bits)
    for test in chosen:
        tests += test, test._replace(is_negated=True)
    large = [f for f in families.values() if len(f) >= _MIN_FAMILY_SIZE and not set(f) <= {*chosen}]
    used = {test.pin for test in tests} | {test.pin for family in large for test in family}
    return Candidates([each for each in variables if each.pin in used], tests, large)


def _control_registers(analyses: Analyses) -> Iterator[StateVariable]:
    """Yield the registers that selects and guards test, and the control registers that feed them.

    Those that decide the visibility of the most area come first, since only so many can be tried.
    """
    graph, visible = analyses.graph, analyses.visibility.of
    variables = {graph.sources[v.pin]: v for v in main_clock_variables(analyses.entity)}
    variables = {at: v for at, v in variables.items() if _may_be_control(graph, at)}
    areas = Counter[int]()
    for at in analyses.movable:
        if graph.nodes[at].op not in CHOICES | GATES:
            for source in {node_of(atom) for atom in analyses.bdd.support(visible[at])}:
                areas[source] += round(analyses.estimate.costs[at].area)
    tests = [test for node in graph.nodes if node.op in CHOICES for test in node.tests]
    tests += [graph.sinks[sink.guard] for sink in analyses.entity.sinks if sink.guard]
    seen, walked = set(), set[int]()
    for first in sorted(control_logic(graph.nodes, tests), key=lambda at: (-areas[at], at)):
        queue = [first]
        for at in queue:
            if at in variables and at not in seen:
                seen.add(at)
                yield variables[at]
                sinks = (graph.sinks[pin] for write in variables[at].writes for pin in write if pin)
                queue += sorted(behind := control_logic(graph.nodes, sinks, walked))
                walked |= behind


def _may_be_control(graph: Graph, source: int) -> bool:
    """Say whether a register is narrow, or is read bit by bit or compared with one-hot values.

    A wide one that is a number as a whole is data. An invariant would keep it from being merged.
    """
    nodes, width = graph.nodes, graph.nodes[source].width
    tests, extended = 0, (at for at in graph.users[source] if nodes[at].op is Op.CONCAT)
    readers = [user for at in (source, *extended) for user in graph.users[at]]
    if width > _MAX_CONTROL_BITS and any(nodes[at].op in SUMS | PRODUCTS for at in readers):
        return False
    for node in (nodes[user] for user in graph.users[source]):
        constants = [nodes[arg].value for arg in node.args if nodes[arg].op is Op.CONST]
        is_one_hot = node.op is Op.EQ and any(value.bit_count() == 1 for value in constants)
        if is_one_hot or (node.op is Op.SLICE and node.width == 1):
            tests += 1
    return width <= _MAX_CONTROL_BITS or tests >= _MIN_FAMILY_SIZE


def _comparisons(graph: Graph, variable: StateVariable) -> Iterator[StateTest]:
    """List the design's comparisons of a register, or of a field of it, with constants."""
    source = graph.sources[variable.pin]
    readers = [*graph.users[source], *(u for at in graph.users[source] for u in graph.users[at])]
    for node in (graph.nodes[at] for at in dict.fromkeys(readers)):
        runs = sorted(run for arg in node.args for run in runs_of(graph.nodes, arg))
        if node.op is Op.EQ and len(runs) == 2 and runs[0].base == CONSTANT:
            value, field = runs
            if field.base == source and field.is_plain:
                yield StateTest(variable.pin, variable.width, field.start, field.width, value.start)


def unrefuted(
    found: Candidates, seen_in: Mapping[StateTest, int], wanted: Collection[StateTest]
) -> list[Invariant]:
    """Guess the invariants that no sampled state refutes, each with a test of `wanted`.

    `seen_in` has, for each test that may be used, a bit for each sample in which it holds.
    """
    tests = [test for test in found.tests if test in seen_in]
    never = {test for test in tests if not seen_in[test]}
    invariants: list[Invariant] = [
        (test, test)  # at most one of a test and itself holds: so it never does
        for test in tests
        if test in never and test in wanted
    ]
    varying = [t for t in tests if never.isdisjoint((t, t._replace(is_negated=not t.is_negated)))]
    invariants += _cliques(varying, seen_in, wanted)
    for family in found.families:
        if all(test in seen_in for test in family) and any(test in wanted for test in family):
            members = set(family)
            whole = _greedy_exclusive([*family, *(t for t in varying if t not in members)], seen_in)
            if whole[: len(family)] == family:
                invariants.append(tuple(whole))
    return invariants


def _greedy_exclusive(
    tests: Sequence[StateTest], seen_in: Mapping[StateTest, int]
) -> list[StateTest]:
    """Take the tests in order, skipping each that ever held together with one already taken."""
    taken, any_held = [], 0
    for test in tests:
        if not any_held & seen_in[test]:
            taken.append(test)
            any_held |= seen_in[test]
    return taken


def _cliques(
    tests: Sequence[StateTest], seen_in: Mapping[StateTest, int], wanted: Collection[StateTest]
) -> Iterator[Invariant]:
    """Yield large groups of tests of which no two ever held together, as guessed invariants.

    Between them they cover each such pair that has a `wanted` test and is not exclusive anyway.
    """
    # Single bits that seldom hold come first, so that one-hot bits end up in one group.
    tests = sorted(tests, key=lambda test: (test.width > 1, seen_in[test].bit_count()))
    covered: dict[StateTest, set[StateTest]] = {test: set() for test in tests}
    for one in (test for test in tests if test in wanted):
        partners = [test for test in tests if not seen_in[one] & seen_in[test]]
        for other in partners:
            if other not in covered[one] and not _always_exclusive(one, other):
                group = _greedy_exclusive([one, other, *partners], seen_in)
                for test in group:
                    covered[test].update(group)
                yield tuple(group)


def _always_exclusive(one: StateTest, other: StateTest) -> bool:
    """Say whether no value at all, reachable or not, passes both tests."""
    if one.pin != other.pin or not one.bits & other.bits:
        return False
    # Any value that passes both is near one of these, which put each test's own value in place.
    values = [one.value << one.low, other.value << other.low]
    values += [values[0] & ~other.bits | values[1], values[1] & ~one.bits | values[0]]
    flips = [0, *(1 << bit for bit in range(one.size) if (one.bits | other.bits) >> bit & 1)]
    tried = (value ^ flip for value in values for flip in flips)
    return not any(one.holds(value) and other.holds(value) for value in tried)
