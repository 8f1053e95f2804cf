"""When each arm of a select is taken, and the gates that test for a condition."""

import weakref
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from xlsshare.analysis.atoms import run_of
from xlsshare.analysis.care_set import CareSet
from xlsshare.analysis.decoding import (
    MAX_BIT_SIZE,
    MAX_PARTIAL_SIZE,
    MAX_SELECTOR_BITS,
    Decoder,
)
from xlsshare.ir.builder import Builder
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Cube, Diagrams, Literal, Variable

_MAX_CUBES = 24  # a longer sum of products is larger than the diagram as multiplexers


class _Form(NamedTuple):
    """A function, and a sum of products that gives it or its inverse. None if that is too long."""

    function: Bdd
    is_inverted: bool
    cubes: tuple[Cube, ...] | None


class _Cases(NamedTuple):
    """For each value of a select or an index, when it may be taken."""

    conditions: list[Bdd]
    is_exact: bool  # otherwise a condition may hold when its value is not taken


_Pattern = dict[int, tuple[int, int]]  # by node, masks of the bits that must be 1, and must be 0


def _contradict(one: _Pattern, other: _Pattern) -> bool:
    both = ((one[base], other[base]) for base in one.keys() & other.keys())
    return any(x[0] & y[1] or x[1] & y[0] for x, y in both)


class Conditions(Decoder):
    """A decoder that also knows selects, and can turn a function back into gates."""

    def __init__(
        self, nodes: Sequence[Node], bdd: Diagrams | None = None, facts: Facts = NO_FACTS
    ) -> None:
        super().__init__(nodes, bdd, facts)
        # A cycle would keep a whole graph alive. So `care` works only while this object lives.
        self.care = CareSet(weakref.proxy(self))
        self._forms: dict[Bdd, _Form] = {}
        self._separators: dict[tuple[Bdd, Bdd], Bdd] = {}
        self._known_cases: dict[tuple[int, ...], _Cases] = {}

    def arms(self, node: Node) -> list[tuple[Bdd, int]]:
        """Give (condition, value) for each choice of a select or an index: when it may be taken."""
        return list(zip(self._cases(node).conditions, node.choices, strict=True))

    def possible_arms(self, node: Node, condition: Bdd) -> set[int]:
        """Collect the values that a select or an index may take under a condition."""
        return {value for when, value in self.arms(node) if not self.bdd.disjoint(when, condition)}

    def is_exact(self, node: Node) -> bool:
        """Say whether each condition of `arms` holds only when its value is taken."""
        return self._cases(node).is_exact

    def _cases(self, node: Node) -> _Cases:
        """Work out the conditions of a node. Selects with the same tests share the answer."""
        bdd, count = self.bdd, len(node.args) - 1
        key = (0 if node.op is Op.SELECT else count, *node.tests)
        if key in self._known_cases:
            return self._known_cases[key]
        if node.op is Op.SELECT:
            tests = [self.of(test) for test in node.tests]
        else:
            index, width = node.args[0], self.nodes[node.args[0]].width
            bits = [self.of(index, k) for k in range(width)] if width <= MAX_SELECTOR_BITS else []
            if not bits or sum(map(bdd.size, bits)) > MAX_BIT_SIZE:
                return _Cases([TRUE] * count, is_exact=False)
            tests = self._each_value(bits, count - 1)
        conditions, untaken, is_exact = [], TRUE, True
        for test in tests:
            conditions.append(bdd.and_(untaken, test))
            narrower = bdd.without(untaken, test)
            if bdd.size(narrower) <= MAX_PARTIAL_SIZE:
                untaken = narrower
            else:
                is_exact = False
        self._known_cases[key] = _Cases([*conditions, untaken], is_exact)
        return self._known_cases[key]

    def _each_value(self, bits: Sequence[Bdd], count: int) -> list[Bdd]:
        """Build the conditions `bits == 0`, `bits == 1` and so on, for `count` numbers."""
        tests = [TRUE] if count else []
        for bit in bits:
            ones = [self.bdd.and_(test, bit) for test in tests[: count - len(tests)]]
            tests = [self.bdd.without(test, bit) for test in tests] + ones
        return tests + [FALSE] * (count - len(tests))

    def are_exclusive(self, bits: Sequence[int]) -> bool:
        """Say whether at most one of these one-bit values is ever 1."""
        seen = FALSE
        for function in map(self.care.applied, map(self.of, bits)):
            if not self.bdd.disjoint(seen, function) or self.bdd.size(seen) > MAX_PARTIAL_SIZE:
                return False
            seen = self.bdd.or_(seen, function)
        return True

    def need_no_priority(self, tests: Sequence[int]) -> bool:
        """Like `are_exclusive`, but also for the items of a `casez` that is too wide to decode."""
        if self.are_exclusive(tests):
            return True
        patterns = [self._pattern(test) for test in tests]
        return all(_contradict(one, other) for one, other in combinations(patterns, 2))

    def _pattern(self, test: int) -> _Pattern:
        """List the bits that a test requires: its own, or those it compares with a constant."""
        op, _, args, _, _ = self.nodes[test]
        sides = [runs_of(self.nodes, test), [Run(CONSTANT, 1, 1)]]
        if op is Op.EQ:
            sides = [runs_of(self.nodes, arg) for arg in args]
        pattern: _Pattern = {}
        for _, _, column in columns(sides):
            constant, signal = sorted(filter(None, column))
            if constant.base == CONSTANT and signal.base != CONSTANT and signal.step == 1:
                wanted = (constant.invert() if signal.inverted else constant).start << signal.start
                ones, zeros = pattern.get(signal.base, (0, 0))
                pattern[signal.base] = ones | wanted, zeros | signal.bits & ~wanted
        return pattern

    # From functions back to nodes

    def separate(self, on: Bdd, off: Bdd) -> Bdd:
        """Find a function of few gates that is 1 wherever `on` is, and 0 wherever `off` is."""
        if (on, off) not in self._separators:
            form = self._shortest_form(on, off)
            self._forms.setdefault(form.function, form)
            self._separators[on, off] = form.function
        return self._separators[on, off]

    def build(self, b: Builder, function: Bdd) -> int:
        """Build a function as few gates: a sum of products, where one is short enough."""
        form = self._forms.get(function) or self._shortest_form(function, self.bdd.not_(function))
        if form.cubes is None:
            return self.transcribe(b, function, {})
        atoms = dict.fromkeys(atom for cube in form.cubes for atom, _ in cube)
        bits = {atom: b.wire([run_of(atom)]) for atom in atoms}
        for atom in _hazards(form.cubes):
            bits[atom] = b.two_state(bits[atom])
        products, zero, one = [], b.const(0, 1), b.const(1, 1)
        for cube in form.cubes:
            literals = [bits[atom] if sign else b.not_(bits[atom]) for atom, sign in cube]
            products.append(b.and_(*literals) if literals else one)
        total = b.or_(*products) if products else zero
        return b.not_(total) if form.is_inverted else total

    def cubes(self, function: Bdd) -> tuple[Cube, ...] | None:
        """Write a function as a sum of products. Give None if that is too long."""
        found = self._cover(function, self.bdd.not_(function))
        return found and found[0]

    def _shortest_form(self, on: Bdd, off: Bdd) -> _Form:
        """Cover `on`, or cover `off` and invert that, whichever takes fewer literals."""
        plain, most = self._cover(on, off), _MAX_CUBES
        if plain:  # the inverse must be shorter, and each of its cubes has a literal
            most = min(most, _literals_in(plain[0]) - 1)
        inverse = self._cover(off, on, most) if most > 0 else None
        if inverse and (not plain or _literals_in(inverse[0]) < _literals_in(plain[0])):
            return _Form(self.bdd.not_(inverse[1]), True, inverse[0])
        return _Form(plain[1], False, plain[0]) if plain else _Form(on, False, None)

    def _cover(
        self, on: Bdd, off: Bdd, most: int = _MAX_CUBES
    ) -> tuple[tuple[Cube, ...], Bdd] | None:
        """Find a sum of products that is 1 on `on` and 0 on `off`, and give it with its function.

        Give None if it needs too many cubes. The atoms of a one-hot code are not wires, so a
        function of a code is covered case by case: with no bit of the group set, and then with each
        bit.
        """
        bdd, codes = self.bdd, self.codes
        group = codes.top_group(on, off)
        if group is None or on == FALSE:
            return bdd.cover(on, bdd.not_(off), most)
        any_on, any_off = (bdd.exists(function, group.code) for function in (on, off))
        if bdd.disjoint(any_on, any_off):
            return self._cover(any_on, any_off)
        parts: list[tuple[Cube, tuple[tuple[Cube, ...], Bdd] | None]] = []
        # With none of the group set, the cover must shut out the literals under which it is wrong.
        usual = self._cover(codes.given(on, group, 0), codes.given(off, group, 0))
        if usual is None:
            return None
        wrong = codes.cases(bdd.and_(off, usual[1]), group, FALSE)
        parts.append((tuple((atom, not sign) for (atom, sign), _, _ in wrong), usual))
        left = bdd.without(on, bdd.and_(self._cube_as_bdd(parts[0][0]), usual[1]))
        for literal, number, rest in codes.cases(left, group, FALSE):
            parts.append(((literal,), self._cover(rest, codes.given(off, group, number))))
        cubes, function = list[Cube](), FALSE
        for literals, cover in parts:
            if cover is None:
                return None
            cubes += [(*literals, *cube) for cube in cover[0]]
            function = bdd.or_(function, bdd.and_(self._cube_as_bdd(literals), cover[1]))
        return tuple(cubes), function

    def _cube_as_bdd(self, cube: Cube) -> Bdd:
        function = TRUE
        for atom, sign in cube:
            restrict = self.bdd.and_ if sign else self.bdd.without
            function = restrict(function, self.codes.function_of(atom))
        return function

    def transcribe(self, b: Builder, function: Bdd, done: dict[Bdd, int]) -> int:
        """Build a function with one gate or multiplexer for each node of its diagram.

        `done` holds the functions that `b` already has, and gains those that are built now.
        """
        if function <= TRUE:
            return b.const(function, 1)
        if function not in done and (group := self.codes.top_group(function)):
            usual, tests = self.codes.given(function, group, 0), dict[Bdd, list[int]]()
            for literal, _, rest in self.codes.cases(function, group, usual):
                tests.setdefault(rest, []).append(_wire(b, literal))
            cases = [(b.or_(*bits), self.transcribe(b, rest, done)) for rest, bits in tests.items()]
            done[function] = _choice_of_bits(b, cases, self.transcribe(b, usual, done))
        elif function not in done:
            atom, low, high = self.bdd.nodes[function]
            test, arms = b.wire([run_of(atom)]), [self.transcribe(b, f, done) for f in (high, low)]
            if FALSE in (high, low):
                done[function] = b.and_(test if low == FALSE else b.not_(test), b.or_(*arms))
            else:
                done[function] = b.mux(test, *arms)
        return done[function]


def _literals_in(cubes: Sequence[Cube]) -> int:
    return sum(map(len, cubes))


def _wire(b: Builder, literal: Literal) -> int:
    atom, sign = literal
    return b.wire([run_of(atom)._replace(inverted=not sign)])


def _choice_of_bits(b: Builder, arms: list[tuple[int, int]], default: int) -> int:
    """Choose among bits by tests that exclude each other. With a default of 0, gates will do."""
    if b.constant(default) == 0:
        return b.or_(default, *(b.and_(test, value) for test, value in arms))
    return b.select(arms, default)


def _hazards(cubes: Sequence[Cube]) -> list[Variable]:
    """List the atoms whose x can make a sum of products x, although it is 1 for both values.

    `s & p | ~s & q` is x for s = x and p = q = 1, because the consensus term `p & q` is missing.
    A sum that has every such term has no hazard.
    """
    if len(cubes) < 2:
        return []
    terms, atoms = [set(cube) for cube in cubes], set[Variable]()
    literals = set[Literal]().union(*terms)
    if not any((atom, not sign) in literals for atom, sign in literals):
        return []
    for one, other in combinations(terms, 2):
        opposed = [atom for atom, sign in one if (atom, not sign) in other]
        consensus = {literal for literal in one | other if literal[0] not in opposed}
        if len(opposed) == 1 and not any(term <= consensus for term in terms):
            atoms.update(opposed)
    return sorted(atoms)
