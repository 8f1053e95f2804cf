"""Gives each one-hot group of state bits a binary code, for use in conditions.

Bit k of a group is then the condition `code == k`, and code 0 says that none is set. So the bits
exclude each other by construction, and a condition on n of them has about log n atoms.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.analysis.atoms import atom_of, code_atom, is_code
from xlsshare.ir.facts import Invariant
from xlsshare.ir.graph import Pin
from xlsshare.solvers.bdd import TRUE, Bdd, Diagrams, Literal, Variable

_MIN_GROUP_SIZE = 3  # a code for two bits has two bits


class Group(NamedTuple):
    """Literals of which at most one holds, and the atoms of their code, the highest first."""

    literals: list[Literal]  # that of code k is at k - 1
    code: list[Variable]


class OneHotCodes:
    """The codes of one graph. A bit has at most one, and the largest groups are served first."""

    def __init__(
        self, bdd: Diagrams, invariants: Sequence[Invariant], sources: Mapping[Pin, int]
    ) -> None:
        """Give a code to each invariant that has enough one-bit tests without a code so far."""
        self._bdd = bdd
        self._codes: dict[Variable, tuple[Group, int]] = {}  # by the atom of a state bit
        self._groups: dict[Variable, Group] = {}  # by the atom of a code
        self.expressed: set[Invariant] = set()  # the invariants that the codes say in full
        for invariant in sorted(invariants, key=len, reverse=True):
            tests = [test for test in invariant if test.pin in sources]
            signs = {
                atom_of(sources[test.pin], test.low): test.value != test.is_negated
                for test in tests
                if test.width == 1
            }
            literals = [(atom, sign) for atom, sign in signs.items() if atom not in self._codes]
            if len(literals) >= _MIN_GROUP_SIZE:
                self._add_group(literals, sources[tests[0].pin])
                if len(literals) == len(tests):
                    self.expressed.add(invariant)

    def _add_group(self, literals: list[Literal], node: int) -> None:
        """Make new atoms for a group's code, and number its literals from 1."""
        bits = range(len(self._groups), len(self._groups) + len(literals).bit_length())
        group = Group(literals, [code_atom(node, bit) for bit in reversed(bits)])
        self._groups |= dict.fromkeys(group.code, group)
        self._codes |= {atom: (group, k) for k, (atom, _) in enumerate(literals, 1)}

    def function_of(self, atom: Variable) -> Bdd:
        """Give a state bit as a test of its group's code, or as a plain variable if it has none."""
        if atom not in self._codes:
            return self._bdd.variable(atom)
        group, number = self._codes[atom]
        holds = TRUE
        for position, variable in enumerate(reversed(group.code)):
            bit = self._bdd.variable(variable)
            restrict = self._bdd.and_ if number >> position & 1 else self._bdd.without
            holds = restrict(holds, bit)
        return holds if group.literals[number - 1][1] else self._bdd.not_(holds)

    def top_group(self, *functions: Bdd) -> Group | None:
        """Give the group whose code is nearest the root of these functions, if any is in them."""
        top = max(self._bdd.nodes[function][0] for function in functions)
        return self._groups[top] if is_code(top) else None

    def given(self, function: Bdd, group: Group, number: int) -> Bdd:
        """Give the cofactor of a function for `code == number`. The group must be its top group."""
        for position, variable in enumerate(group.code, 1):
            bit = number >> len(group.code) - position & 1
            function = self._bdd.cofactors(function, variable)[bit]
        return function

    def cases(self, function: Bdd, group: Group, usual: Bdd) -> Iterator[tuple[Literal, int, Bdd]]:
        """Give (literal, code, cofactor) for each literal whose cofactor is not `usual`."""
        pending = [(function, 0, 0)]
        while pending:
            rest, depth, number = pending.pop()
            if rest == usual:
                continue
            if depth < len(group.code):
                low, high = self._bdd.cofactors(rest, group.code[depth])
                pending += (high, depth + 1, 2 * number + 1), (low, depth + 1, 2 * number)
            elif 0 < number <= len(group.literals):
                yield group.literals[number - 1], number, rest
