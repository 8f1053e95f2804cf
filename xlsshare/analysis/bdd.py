"""Small binary decision diagrams. A function is an integer, and equal functions are equal.

Larger variables lie nearer the root. Callers keep functions small, which bounds the recursion.
"""

from collections.abc import Collection, Iterable
from functools import reduce

FALSE, TRUE = 0, 1
Cube = tuple[tuple[int, bool], ...]
_BOTTOM = -1


class Diagrams:
    def __init__(self) -> None:
        self.nodes: list[tuple[int, int, int]] = [(_BOTTOM, FALSE, FALSE), (_BOTTOM, TRUE, TRUE)]
        self._unique: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._meetings: dict[tuple[int, int, int], bool] = {}
        self._measures: dict[int, tuple[int, frozenset[int]]] = {}
        self._literals: dict[int, frozenset[tuple[int, bool]]] = {}
        self._covers: dict[tuple[int, int], tuple[tuple[Cube, ...], int]] = {}

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        key = variable, low, high
        if (found := self._unique.get(key)) is None:
            found = self._unique[key] = len(self.nodes)
            self.nodes.append(key)
        return found

    def variable(self, variable: int) -> int:
        return self._node(variable, FALSE, TRUE)

    def _split(self, f: int, variable: int) -> tuple[int, int]:
        top, low, high = self.nodes[f]
        return (low, high) if top == variable else (f, f)

    def ite(self, f: int, g: int, h: int) -> int:
        if f == TRUE or g == h:
            return g
        if f == FALSE:
            return h
        if g == TRUE and h == FALSE:
            return f
        if (found := self._choices.get((f, g, h))) is None:
            (x, f0, f1), (y, g0, g1), (z, h0, h1) = self.nodes[f], self.nodes[g], self.nodes[h]
            top = max(x, y, z)
            f0, f1 = (f0, f1) if x == top else (f, f)
            g0, g1 = (g0, g1) if y == top else (g, g)
            h0, h1 = (h0, h1) if z == top else (h, h)
            found = self._node(top, self.ite(f0, g0, h0), self.ite(f1, g1, h1))
            self._choices[f, g, h] = found
        return found

    def not_(self, f: int) -> int:
        return self.ite(f, FALSE, TRUE)

    def and_(self, f: int, g: int) -> int:
        return self.ite(f, g, FALSE)

    def or_(self, f: int, g: int) -> int:
        return self.ite(f, TRUE, g)

    def xor(self, f: int, g: int) -> int:
        return self.ite(f, self.not_(g), g)

    def without(self, f: int, g: int) -> int:
        return self.ite(g, FALSE, f)

    def any(self, functions: Iterable[int]) -> int:
        return reduce(self.or_, functions, FALSE)

    def disjoint(self, f: int, g: int) -> bool:
        return not self._meets(f, g, TRUE)

    def implies(self, f: int, g: int) -> bool:
        return not self._meets(f, g, FALSE)

    def _meets(self, f: int, g: int, value: int) -> bool:
        """Whether `g` has this value somewhere that `f` holds. Builds nothing, and stops early."""
        if f == FALSE or g <= TRUE:
            return f != FALSE and g == value
        if f in (TRUE, g):
            return TRUE in (f, value)
        if (found := self._meetings.get((f, g, value))) is None:
            top = max(self.nodes[f][0], self.nodes[g][0])
            (f0, f1), (g0, g1) = self._split(f, top), self._split(g, top)
            found = self._meets(f0, g0, value) or self._meets(f1, g1, value)
            self._meetings[f, g, value] = found
        return found

    def _measure(self, f: int) -> tuple[int, frozenset[int]]:
        if f not in self._measures:
            seen, pending = {FALSE, TRUE}, [f]
            variables = set()
            while pending:
                if (at := pending.pop()) not in seen:
                    seen.add(at)
                    variables.add(self.nodes[at][0])
                    pending += self.nodes[at][1:]
            self._measures[f] = len(seen) - 2, frozenset(variables)
        return self._measures[f]

    def size(self, f: int) -> int:
        return self._measure(f)[0]

    def support(self, f: int) -> frozenset[int]:
        return self._measure(f)[1]

    def literals(self, f: int) -> frozenset[tuple[int, bool]]:
        """Each variable, with each value that can help to make `f` true."""
        if f not in self._literals:
            found, seen, pending = set(), {FALSE, TRUE}, [f]
            while pending:
                if (at := pending.pop()) not in seen:
                    seen.add(at)
                    top, low, high = self.nodes[at]
                    found |= {(top, False)} if not self.implies(low, high) else set()
                    found |= {(top, True)} if not self.implies(high, low) else set()
                    pending += low, high
            self._literals[f] = frozenset(found)
        return self._literals[f]

    def fixed(self, f: int) -> set[int]:
        """The variables that have the same value wherever `f` holds."""
        done: dict[int, set[tuple[int, bool]]] = {TRUE: set()}

        def literals(g: int) -> set[tuple[int, bool]]:
            if g not in done:
                top, low, high = self.nodes[g]
                if FALSE in (low, high):
                    done[g] = literals(low + high) | {(top, low == FALSE)}
                else:
                    done[g] = literals(low) & literals(high)
            return done[g]

        return {variable for variable, _ in literals(f)} if f != FALSE else set()

    def exists(self, f: int, variables: Collection[int]) -> int:
        """True wherever some value of `variables` makes `f` true."""
        lowest = min(variables, default=None)
        done: dict[int, int] = {}

        def visit(g: int) -> int:
            top, low, high = self.nodes[g]
            if lowest is None or top < lowest:
                return g
            if g not in done:
                low, high = visit(low), visit(high)
                done[g] = self.or_(low, high) if top in variables else self._node(top, low, high)
            return done[g]

        return visit(f)

    def cover(self, on: int, allowed: int, most: int) -> tuple[tuple[Cube, ...], int] | None:
        """An irredundant sum of at most `most` products between the two (Minato and Morreale)."""
        if on == FALSE:
            return (), FALSE
        if allowed == TRUE:
            return ((),), TRUE
        if (on, allowed) not in self._covers:
            top = max(self.nodes[on][0], self.nodes[allowed][0])
            (on0, on1), (allowed0, allowed1) = self._split(on, top), self._split(allowed, top)
            low = self.cover(self.without(on0, allowed1), allowed0, most)
            high = low and self.cover(self.without(on1, allowed0), allowed1, most)
            if not low or not high:
                return None
            left = self.or_(self.without(on0, low[1]), self.without(on1, high[1]))
            rest = self.cover(left, self.and_(allowed0, allowed1), most)
            if not rest:
                return None
            cubes = [(*cube, (top, False)) for cube in low[0]]
            cubes += [(*cube, (top, True)) for cube in high[0]]
            function = self.or_(self._node(top, low[1], high[1]), rest[1])
            self._covers[on, allowed] = (*cubes, *rest[0]), function
        found = self._covers[on, allowed]
        return found if len(found[0]) <= most else None
