"""Small reduced, ordered binary decision diagrams (BDDs). Equal functions have equal handles.

Larger variables lie nearer the root. Callers keep functions small, which bounds the recursion.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from typing import NewType

Bdd = NewType("Bdd", int)  # a Boolean function, as a position in `Diagrams.nodes`
Variable = NewType("Variable", int)
Literal = tuple[Variable, bool]
Cube = tuple[Literal, ...]  # a product of literals

FALSE, TRUE = Bdd(0), Bdd(1)
_BELOW_ALL = Variable(-1)  # the variable of the two constants
# Remembered answers take several times the room of the nodes, so they are dropped this often.
_NODES_BETWEEN_FORGETTING = 1 << 18


def constant(bit: int) -> Bdd:
    return TRUE if bit else FALSE


class Diagrams:
    """Holds the nodes of many BDDs, and remembers the answers to recent operations on them."""

    def __init__(self) -> None:
        # Each node is a variable, the function where it is 0, and the function where it is 1.
        self.nodes = [(_BELOW_ALL, FALSE, FALSE), (_BELOW_ALL, TRUE, TRUE)]
        self._unique: dict[tuple[Variable, Bdd, Bdd], Bdd] = {}
        self._choices: dict[tuple[Bdd, Bdd, Bdd], Bdd] = {}
        self._meetings: dict[tuple[Bdd, Bdd, Bdd], bool] = {}
        self._measures: dict[Bdd, tuple[int, frozenset[Variable]]] = {}
        self._literals: dict[Bdd, frozenset[Literal]] = {}
        self._implied: dict[Bdd, frozenset[Literal]] = {FALSE: frozenset(), TRUE: frozenset()}
        self._covers: dict[tuple[Bdd, Bdd], tuple[tuple[Cube, ...], Bdd]] = {}

    def _node(self, variable: Variable, low: Bdd, high: Bdd) -> Bdd:
        """Find or make the node `variable ? high : low`."""
        if low == high:
            return low
        key = variable, low, high
        if (found := self._unique.get(key)) is None:
            found = self._unique[key] = Bdd(len(self.nodes))
            self.nodes.append(key)
            if found % _NODES_BETWEEN_FORGETTING == 0:
                self._forget_answers()
        return found

    def _forget_answers(self) -> None:
        """Empty the caches. `_implied` stays: it is small, and holds its recursion's base cases."""
        for answers in self._choices, self._meetings, self._measures, self._literals, self._covers:
            answers.clear()

    def variable(self, variable: Variable) -> Bdd:
        return self._node(variable, FALSE, TRUE)

    def product(self, literals: Mapping[Variable, bool], *, inverted: bool = False) -> Bdd:
        """Return the AND of some literals, or its inverse. This is quicker than `and_`."""
        function, otherwise = (FALSE, TRUE) if inverted else (TRUE, FALSE)
        for variable in sorted(literals):
            low, high = (otherwise, function) if literals[variable] else (function, otherwise)
            function = self._node(variable, low, high)
        return function

    def cofactors(self, f: Bdd, variable: Variable) -> tuple[Bdd, Bdd]:
        """Return `f` with the variable at 0, and at 1. No variable of `f` may be larger."""
        top, low, high = self.nodes[f]
        return (low, high) if top == variable else (f, f)

    def ite(self, f: Bdd, g: Bdd, h: Bdd) -> Bdd:
        """Return `g` if `f` else `h`. Every other connective is made of this."""
        if f == TRUE or g == h:
            return g
        if f == FALSE:
            return h
        if g == TRUE and h == FALSE:
            return f
        if f == g:
            g = TRUE
        elif f == h:
            h = FALSE
        if (found := self._choices.get((f, g, h))) is None:
            (x, f0, f1), (y, g0, g1), (z, h0, h1) = self.nodes[f], self.nodes[g], self.nodes[h]
            top = x if x > y else y  # `max` is a slow call, and this is the innermost loop
            top = top if top > z else z
            f0, f1 = (f0, f1) if x == top else (f, f)
            g0, g1 = (g0, g1) if y == top else (g, g)
            h0, h1 = (h0, h1) if z == top else (h, h)
            # The halves that a constant decides are the commonest, and need no call.
            low = h0 if f0 == FALSE else g0 if f0 == TRUE else self.ite(f0, g0, h0)
            high = h1 if f1 == FALSE else g1 if f1 == TRUE else self.ite(f1, g1, h1)
            found = self._choices[f, g, h] = self._node(top, low, high)
        return found

    def not_(self, f: Bdd) -> Bdd:
        return self.ite(f, FALSE, TRUE)

    def and_(self, f: Bdd, g: Bdd) -> Bdd:
        return self.ite(f, g, FALSE) if f < g else self.ite(g, f, FALSE)

    def or_(self, f: Bdd, g: Bdd) -> Bdd:
        return self.ite(f, TRUE, g) if f < g else self.ite(g, TRUE, f)

    def xor(self, f: Bdd, g: Bdd) -> Bdd:
        return self.ite(f, self.not_(g), g)

    def without(self, f: Bdd, g: Bdd) -> Bdd:
        """Return `f` and not `g`."""
        return self.ite(g, FALSE, f)

    def any(self, functions: Iterable[Bdd]) -> Bdd:
        return reduce(self.or_, functions, FALSE)

    def disjoint(self, f: Bdd, g: Bdd) -> bool:
        return not self._meets(f, g, TRUE)

    def implies(self, f: Bdd, g: Bdd) -> bool:
        return not self._meets(f, g, FALSE)

    def _meets(self, f: Bdd, g: Bdd, value: Bdd) -> bool:
        """Say whether some input makes `f` true and `g` equal `value`, a constant. Adds no node."""
        if f == FALSE or g <= TRUE:  # the two constants come first
            return f != FALSE and g == value
        if f == TRUE:  # `g` is not constant, so it takes both values
            return True
        if f == g:
            return value == TRUE
        if (found := self._meetings.get((f, g, value))) is None:
            (x, f0, f1), (y, g0, g1) = self.nodes[f], self.nodes[g]
            if x < y:
                f0 = f1 = f
            elif y < x:
                g0 = g1 = g
            found = self._meets(f0, g0, value) or self._meets(f1, g1, value)
            self._meetings[f, g, value] = found
        return found

    def _inner_nodes(self, f: Bdd) -> list[tuple[Variable, Bdd, Bdd]]:
        """List the nodes of a diagram, but for the two constants."""
        if f <= TRUE:
            return []
        found, seen = [self.nodes[f]], {FALSE, TRUE}
        for _, low, high in found:  # which grows meanwhile
            if low not in seen:
                seen.add(low)
                found.append(self.nodes[low])
            if high not in seen:
                seen.add(high)
                found.append(self.nodes[high])
        return found

    def _measure(self, f: Bdd) -> tuple[int, frozenset[Variable]]:
        nodes = self._inner_nodes(f)
        found = self._measures[f] = len(nodes), frozenset({node[0] for node in nodes})
        return found

    def size(self, f: Bdd) -> int:
        """Count the nodes of `f`, without the constants."""
        return (self._measures.get(f) or self._measure(f))[0]

    def support(self, f: Bdd) -> frozenset[Variable]:
        """Return the variables that `f` depends on."""
        return (self._measures.get(f) or self._measure(f))[1]

    def literals(self, f: Bdd) -> frozenset[Literal]:
        """Return each variable with each of its values that can help to make `f` true."""
        if f not in self._literals:
            found = set()
            for variable, low, high in self._inner_nodes(f):
                if not self.implies(low, high):
                    found.add((variable, False))
                if not self.implies(high, low):
                    found.add((variable, True))
            self._literals[f] = frozenset(found)
        return self._literals[f]

    def implied_literals(self, f: Bdd) -> frozenset[Literal]:
        """Return the literals that hold wherever `f` does."""
        if (found := self._implied.get(f)) is None:
            top, low, high = self.nodes[f]
            if low == FALSE:
                found = self.implied_literals(high) | {(top, True)}
            elif high == FALSE:
                found = self.implied_literals(low) | {(top, False)}
            else:
                found = self.implied_literals(low)
                if found:
                    found &= self.implied_literals(high)
            self._implied[f] = found
        return found

    def exists(self, f: Bdd, variables: Collection[Variable]) -> Bdd:
        """Return the function that is true wherever some value of `variables` makes `f` true."""
        return self._exists(f, variables, min(variables), {}) if variables else f

    def _exists(
        self, f: Bdd, variables: Collection[Variable], lowest: Variable, done: dict[Bdd, Bdd]
    ) -> Bdd:
        """Quantify `variables` out of `f`. `lowest` is the least of them, and `done` a memo."""
        top, low, high = self.nodes[f]
        if top < lowest:
            return f
        if f not in done:
            low = self._exists(low, variables, lowest, done)
            high = self._exists(high, variables, lowest, done)
            done[f] = self.or_(low, high) if top in variables else self._node(top, low, high)
        return done[f]

    def cover(self, on: Bdd, allowed: Bdd, most: int) -> tuple[tuple[Cube, ...], Bdd] | None:
        """Find a sum of products that is true wherever `on` is, and only where `allowed` is.

        Gives its cubes and its function, or None if it needs more than `most` cubes. This is the
        irredundant cover of Minato and Morreale.
        """
        if on == FALSE:
            return (), FALSE
        if allowed == TRUE:
            return ((),), TRUE
        if (on, allowed) not in self._covers:
            top = max(self.nodes[on][0], self.nodes[allowed][0])
            on0, on1 = self.cofactors(on, top)
            allowed0, allowed1 = self.cofactors(allowed, top)
            low = self.cover(self.without(on0, allowed1), allowed0, most)
            high = low and self.cover(self.without(on1, allowed0), allowed1, most)
            if not low or not high:
                return None
            uncovered = self.or_(self.without(on0, low[1]), self.without(on1, high[1]))
            rest = self.cover(uncovered, self.and_(allowed0, allowed1), most)
            if not rest:
                return None
            cubes = [(*cube, (top, False)) for cube in low[0]]
            cubes += [(*cube, (top, True)) for cube in high[0]]
            function = self.or_(self._node(top, low[1], high[1]), rest[1])
            self._covers[on, allowed] = (*cubes, *rest[0]), function
        found = self._covers[on, allowed]
        return found if len(found[0]) <= most else None
