"""Puts a condition into the source's terms, such as `state == MUL && !stall`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.analysis.atoms import is_code, node_of, run_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd

_MAX_SIZE = 64  # BDD nodes; of a larger condition, only what it reads is told
_MAX_LENGTH = 120  # characters
_MAX_TERMS, _MAX_PATHS = 24, 512  # a small diagram may still have very many of both
_MAX_LISTED_VALUES = 8
_MAX_LISTED_NAMES = 6
_MAX_LISTED_RUNS = 3  # of an operand
_COMPARISONS = {Op.EQ: ("!=", "=="), Op.ULT: (">=", "<"), Op.SLT: (">=", "<")}


class _Pattern(NamedTuple):
    """The values of a signal that have `value` in the bits of `care`."""

    care: int
    value: int


class Worded(NamedTuple):
    """A condition in two forms. Which one is shown depends on the length of its names."""

    whole: str
    brief: str

    @property
    def text(self) -> str:
        return self.whole if len(self.whole) <= _MAX_LENGTH else self.brief


class _TooLongError(Exception):
    """A condition has too many terms to be read."""


class Wording:
    """Words conditions over the graph of one entity, in Verilog's notation."""

    def __init__(self, entity: Entity, original: Entity, conditions: Conditions) -> None:
        self._graph, self._conditions, self._bdd = entity.graph, conditions, conditions.bdd
        self._constants = _constants_by_node_name(original)
        self._known: dict[Bdd, str | None] = {TRUE: "always", FALSE: "never"}
        self._terms_left = self._paths_left = 0

    def of(self, function: Bdd) -> Worded:
        """Return a condition as an expression of any length, and by the names that it reads."""
        brief = self._by_names_read(function)
        return Worded(self._expression(function) or brief, brief)

    def expression(self, function: Bdd) -> str | None:
        """Return the condition as an expression, or None if that is too long."""
        text = self._expression(function)
        return text if text and len(text) <= _MAX_LENGTH else None

    def _expression(self, function: Bdd) -> str | None:
        """Word a condition, once for each. Give None if it has too many terms."""
        if function not in self._known:
            self._terms_left, self._paths_left = _MAX_TERMS, _MAX_PATHS
            try:
                self._known[function] = self._as_sum(function)
            except _TooLongError:
                self._known[function] = None
        return self._known[function]

    def _as_sum(self, function: Bdd) -> str:
        """Word a condition as terms joined by `||`. Raises _TooLongError."""
        if self._bdd.size(function) > _MAX_SIZE:
            raise _TooLongError
        if any(map(is_code, self._bdd.support(function))):
            terms = self._in_single_bits(function)
        else:
            terms = self._terms(function)
        return " || ".join(terms)

    def _by_names_read(self, function: Bdd) -> str:
        bases = sorted({node_of(atom) for atom in self._bdd.support(function)})
        names = list(dict.fromkeys(map(self._graph.name, bases)))
        more = ", ..." if len(names) > _MAX_LISTED_NAMES else ""
        return f"a condition on {', '.join(names[:_MAX_LISTED_NAMES])}{more} holds"

    def _in_single_bits(self, function: Bdd) -> list[str]:
        """Word the terms of a condition on one-hot state, whose bits are tested one at a time."""
        cubes = self._conditions.cubes(function)
        if cubes is None:
            raise _TooLongError
        return [
            " && ".join(self._bit(run_of(atom), is_set=sign) for atom, sign in cube)
            for cube in cubes
        ]

    def _terms(self, function: Bdd) -> list[str]:
        """Word a condition as terms to be ORed. Each tests the BDD's top signal, then the rest."""
        base = node_of(self._bdd.nodes[function][0])
        cases: dict[Bdd, list[_Pattern]] = {}
        for pattern, rest in self._paths(function, base, _Pattern(0, 0)):
            cases.setdefault(rest, []).append(pattern)
        terms = []
        for rest in sorted(cases.keys() - {FALSE}):
            self._terms_left -= 1
            if self._terms_left < 0:
                raise _TooLongError
            others = [each for case, patterns in cases.items() if case != rest for each in patterns]
            tests = self._tests(base, cases[rest], others)
            if rest == TRUE:
                terms += tests
            elif cases.keys() == {TRUE, rest}:  # `a || b` says as much as `a || !a && b`
                terms += self._terms(rest)
            else:
                terms.append(f"{_factor(self._terms(rest))} && {_factor(tests)}")
        return terms

    def _paths(self, function: Bdd, base: int, so_far: _Pattern) -> Iterator[tuple[_Pattern, Bdd]]:
        """Yield each path of a BDD through the bits of `base`, with the function that is left."""
        atom, low, high = self._bdd.nodes[function]
        if function <= TRUE or node_of(atom) != base:
            self._paths_left -= 1
            if self._paths_left < 0:
                raise _TooLongError
            yield so_far, function
            return
        bit = 1 << run_of(atom).start
        yield from self._paths(low, base, _Pattern(so_far.care | bit, so_far.value))
        yield from self._paths(high, base, _Pattern(so_far.care | bit, so_far.value | bit))

    def _tests(self, base: int, patterns: list[_Pattern], others: list[_Pattern]) -> list[str]:
        """Word tests, to be ORed, that a signal matches one of `patterns` and none of `others`."""
        name, width = self._graph.name(base), self._graph.nodes[base].width
        constants = self._constants.get(name, {})
        is_one_bit = len(patterns) == 1 and patterns[0].care.bit_count() == 1
        if width > 1 and (constants or not is_one_bit):
            inside, outside = _values(patterns, width), _values(others, width)
            if outside and len(outside) < len(inside or range(_MAX_LISTED_VALUES)):
                return [_membership(name, outside, constants, is_inside=False)]
            if inside:
                return [_membership(name, inside, constants, is_inside=True)]
        if len(others) == 1 < len(patterns):
            return [f"!({self._fields(base, others[0])})"]
        return [self._fields(base, pattern) for pattern in patterns]

    def _fields(self, base: int, pattern: _Pattern) -> str:
        """Word a pattern as an AND of tests, one for each range of bits that it cares about."""
        tests, care = [], pattern.care
        while care:
            low = (care & -care).bit_length() - 1
            width = (~(care >> low) & (care >> low) + 1).bit_length() - 1  # trailing ones
            run, value = Run(base, low, width), pattern.value >> low & mask(width)
            if width == 1:
                tests.append(self._bit(run, is_set=bool(value)))
            else:
                tests.append(f"{self._run(run)} == {value}")
            care &= ~run.bits
        return " && ".join(reversed(tests))

    def _bit(self, bit: Run, *, is_set: bool) -> str:
        """Word a test of one bit. A comparison is spelled out, since its name is often made up."""
        nodes = self._graph.nodes
        node = nodes[bit.base]
        if node.op in _COMPARISONS:
            sides = sorted(node.args, key=lambda a: node.op is Op.EQ and nodes[a].op is Op.CONST)
            left, right = (self._value(side, signed=node.op is Op.SLT) for side in sides)
            return f"{left} {_COMPARISONS[node.op][is_set]} {right}"
        return self._run(bit) if is_set else f"!{self._run(bit)}"

    def _value(self, at: int, *, signed: bool) -> str:
        """Word an operand of a comparison in Verilog, without an unsigned one's leading zeros."""
        parts = [self._run(run) for run in reversed(runs_of(self._graph.nodes, at))]
        parts = parts[1:] if len(parts) > 1 and parts[0] == "0" and not signed else parts
        text = parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"
        return f"$signed({text})" if signed else text

    def _run(self, run: Run) -> str:
        return _run_in_words(self._graph.nodes, run, self._graph.name)


def operand_in_words(nodes: Sequence[Node], at: int, name_of: Callable[[int], str]) -> str:
    """Word a value in Verilog, without the zeros or the copies of its sign that only extend it."""
    runs = list(runs_of(nodes, at))
    while len(runs) > 1 and _only_extends(runs[-1], runs[-2]):
        runs.pop()
    parts = [_run_in_words(nodes, run, name_of) for run in reversed(runs)]
    if len(parts) > _MAX_LISTED_RUNS:
        parts = [parts[0], "...", parts[-1]]
    return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"


def _only_extends(top: Run, below: Run) -> bool:
    if top.base == CONSTANT:
        return top.start == 0
    is_one_bit = top.step == 0 or top.width == 1
    return is_one_bit and (top.base, top.start) == (below.base, below.last)


def _run_in_words(nodes: Sequence[Node], run: Run, name_of: Callable[[int], str]) -> str:
    """Word a run in Verilog: a number, or a name with any range, inversion and repetition."""
    if run.base == CONSTANT:
        return str(run.start) if run.start < 256 else f"'h{run.start:x}"
    text = name_of(run.base)
    if run.step != 1 or run.width < nodes[run.base].width:
        text += f"[{run.last}:{run.start}]" if run.last != run.start else f"[{run.start}]"
    text = f"~{text}" if run.inverted else text
    return f"{{{run.width}{{{text}}}}}" if run.step == 0 else text


def _constants_by_node_name(entity: Entity) -> dict[str, Mapping[int, str]]:
    """Map the name of each node that is a whole signal to the names of that signal's values."""
    graph, found = entity.graph, dict[str, Mapping[int, str]]()
    for name, constants in entity.constant_names.items():
        runs = graph.signals[name].runs if name in graph.signals else ()
        if len(runs) == 1 and runs[0].is_plain and runs[0].width == graph.nodes[runs[0].base].width:
            own = graph.name(runs[0].base)
            found[own] = {**constants, **found.get(own, {})}
    return found


def _values(patterns: list[_Pattern], width: int) -> list[int] | None:
    """Every value that matches one of the patterns. None if there are too many to list."""
    if sum(1 << width - each.care.bit_count() for each in patterns) > _MAX_LISTED_VALUES:
        return None
    found = []
    for care, value in patterns:
        values = [value]
        for bit in (1 << k for k in range(width) if not care >> k & 1):
            values += [each | bit for each in values]
        found += values
    return sorted(found)


def _membership(name: str, values: list[int], named: Mapping[int, str], *, is_inside: bool) -> str:
    """Word the test that a signal is, or is not, one of some values, by their names if any."""
    listed = [named.get(value, str(value)) for value in values]
    if len(listed) == 1:
        return f"{name} {'==' if is_inside else '!='} {listed[0]}"
    test = f"{name} inside {{{', '.join(listed)}}}"
    return test if is_inside else f"!({test})"


def _factor(terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"({' || '.join(terms)})"
