"""When each arm of a select is taken, and the gates that test for a condition."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from xlsshare.analysis.bdd import FALSE, TRUE, Bdd, Cube, Diagrams, Variable
from xlsshare.analysis.decoding import (
    MAX_BIT_SIZE,
    MAX_PARTIAL_SIZE,
    MAX_SELECTOR_BITS,
    Decoder,
    run_of,
)
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op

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


class Conditions(Decoder):
    """A decoder that also knows selects, and can turn a function back into gates."""

    def __init__(self, nodes: Sequence[Node], bdd: Diagrams | None = None) -> None:
        super().__init__(nodes, bdd)
        self._forms: dict[Bdd, _Form] = {}
        self._known_cases: dict[tuple[int, ...], _Cases] = {}

    def arms(self, node: Node) -> list[tuple[Bdd, int]]:
        """Each value of a select or an index, after the condition under which it may be taken."""
        return list(zip(self._cases(node).conditions, node.choices, strict=True))

    def is_exact(self, node: Node) -> bool:
        """Whether `arms` says when each value is taken, and no more."""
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
            tests = [self.equals(bits, case) for case in range(count - 1)]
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

    def are_exclusive(self, bits: Sequence[int]) -> bool:
        """Whether at most one of these one-bit values is ever 1."""
        seen = FALSE
        for function in map(self.of, bits):
            if not self.bdd.disjoint(seen, function) or self.bdd.size(seen) > MAX_PARTIAL_SIZE:
                return False
            seen = self.bdd.or_(seen, function)
        return True

    # From functions back to nodes

    def separate(self, on: Bdd, off: Bdd) -> Bdd:
        """A function of few gates that holds wherever `on` does, and nowhere that `off` does."""
        form = self._shortest_form(on, off)
        return self._forms.setdefault(form.function, form).function

    def build(self, b: Builder, function: Bdd) -> int:
        """Build a function as few gates: a sum of products, where one is short enough."""
        form = self._forms.get(function) or self._shortest_form(function, self.bdd.not_(function))
        if form.cubes is None:
            return self.transcribe(b, function, {})
        bits = {atom: b.wire([run_of(atom)]) for cube in form.cubes for atom, _ in cube}
        for atom in _hazards(form.cubes):
            bits[atom] = b.two_state(bits[atom])
        products = [b.const(0, 1)]
        for cube in form.cubes:
            literals = (bits[atom] if sign else b.not_(bits[atom]) for atom, sign in cube)
            products.append(b.and_(b.const(1, 1), *literals))
        return b.not_(b.or_(*products)) if form.is_inverted else b.or_(*products)

    def _shortest_form(self, on: Bdd, off: Bdd) -> _Form:
        """Cover `on`, or cover `off` and invert that, whichever takes fewer literals."""
        covers = []
        for is_inverted, ones, zeros in ((False, on, off), (True, off, on)):
            if found := self.bdd.cover(ones, self.bdd.not_(zeros), _MAX_CUBES):
                covers.append((sum(map(len, found[0])), is_inverted, *found))
        if not covers:
            return _Form(on, False, None)
        _, is_inverted, cubes, function = min(covers)
        return _Form(self.bdd.not_(function) if is_inverted else function, is_inverted, cubes)

    def transcribe(self, b: Builder, function: Bdd, done: dict[Bdd, int]) -> int:
        """Build a function with one gate or multiplexer for each node of its diagram.

        `done` holds the functions that `b` already has, and gains those that are built now.
        """
        if function <= TRUE:
            return b.const(function, 1)
        if function not in done:
            atom, low, high = self.bdd.nodes[function]
            test, arms = b.wire([run_of(atom)]), [self.transcribe(b, f, done) for f in (high, low)]
            if FALSE in (high, low):
                done[function] = b.and_(test if low == FALSE else b.not_(test), b.or_(*arms))
            else:
                done[function] = b.mux(test, *arms)
        return done[function]


def _hazards(cubes: Sequence[Cube]) -> list[Variable]:
    """The atoms whose x can make a sum of products x, although the function is 1 either way.

    `s & p | ~s & q` is x for s = x and p = q = 1, because the consensus term `p & q` is missing.
    A sum that has every such term has no hazard.
    """
    terms, atoms = [set(cube) for cube in cubes], set[Variable]()
    for one, other in combinations(terms, 2):
        opposed = [atom for atom, sign in one if (atom, not sign) in other]
        consensus = {literal for literal in one | other if literal[0] not in opposed}
        if len(opposed) == 1 and not any(term <= consensus for term in terms):
            atoms.update(opposed)
    return sorted(atoms)
