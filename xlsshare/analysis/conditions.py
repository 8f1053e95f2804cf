"""What a control bit means, as a function of atoms: bits that are not looked into."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import combinations

from xlsshare.analysis.bdd import FALSE, TRUE, Cube, Diagrams
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, shape_of
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, WIRING, Op, meaning
from xlsshare.ir.wiring import CONSTANT, Run, cut_runs, runs_of

_ATOM_BITS = 24  # an atom is its node's position, then this many bits of bit number
_LARGEST = 80  # diagram nodes; a bit whose function is larger is an atom
_DEEPEST = 8  # operators between a bit and its atoms
_DEEPEST_DECODER = 32  # where all are bits of one value, as in the steering of a wide selector
_NARROW = 8  # a comparison with a constant this narrow is decoded
_WIDEST = 64  # and so is one this wide, where the same value meets several constants
_ENUMERATED = 4  # any operator is decoded if it reads no more bits than this
_MOST_CUBES = 24

Bit = tuple[int, int]  # a node that is not wiring, and a bit number
_Form = tuple[int, bool, tuple[Cube, ...] | None]


def node_of(atom: int) -> int:
    return atom >> _ATOM_BITS


def _hazards(cubes: Sequence[Cube]) -> list[int]:
    """The atoms whose x can make a sum of products x, although the function is 1 either way.

    `s & p | ~s & q` is x for s = x and p = q = 1, because the consensus term `p & q` is missing.
    A sum that has every such term has no hazard.
    """
    terms, atoms = [set(cube) for cube in cubes], set[int]()
    for one, other in combinations(terms, 2):
        opposed = [atom for atom, sign in one if (atom, not sign) in other]
        consensus = {literal for literal in one | other if literal[0] not in opposed}
        if len(opposed) == 1 and not any(term <= consensus for term in terms):
            atoms.update(opposed)
    return sorted(atoms)


class Conditions:
    """`nodes` may grow. `decoded` collects the operators that were looked through.

    Graphs that are much alike may share `bdd`, which then remembers most answers.
    """

    def __init__(self, nodes: Sequence[Node], bdd: Diagrams | None = None) -> None:
        self.nodes, self.bdd = nodes, bdd or Diagrams()
        self.decoded: set[int] = set()
        self._known: dict[Bit, tuple[int, int]] = {}  # the function, and its depth
        self._forms: dict[int, _Form] = {}
        self._taken: dict[tuple[int, ...], tuple[list[int], bool]] = {}
        self._compared: Counter[int] = Counter()
        self._counted = 0

    def of(self, value: int, index: int = 0) -> int:
        """The function of one bit of any value."""
        return self.of_run(*cut_runs(runs_of(self.nodes, value), index, 1))

    def of_run(self, run: Run) -> int:
        """The function of a run's first bit."""
        if run.base == CONSTANT:
            return run.start & 1
        self._decode((run.base, run.start))
        function = self._known[run.base, run.start][0]
        return self.bdd.not_(function) if run.inverted else function

    def is_atom(self, at: int) -> bool:
        """Whether some condition so far reads this one-bit node without looking into it."""
        return (at, 0) in self._known and self._known[at, 0][1] == 0

    def arms(self, node: Node) -> list[tuple[int, int]]:
        """For each value of a select or an index, when it may be the one taken."""
        values = [*node.args[1::2], node.args[-1]] if node.op is Op.SELECT else node.args[1:]
        return list(zip(self._cases(node)[0], values, strict=True))

    def is_exact(self, node: Node) -> bool:
        """Whether `arms` says when each value is taken, and no more."""
        return self._cases(node)[1]

    def _cases(self, node: Node) -> tuple[list[int], bool]:
        bdd, count = self.bdd, len(node.args) - 1
        key = (0, *node.args[:-1:2]) if node.op is Op.SELECT else (count, node.args[0])
        if key in self._taken:
            return self._taken[key]
        if node.op is Op.SELECT:
            tests = [self.of(condition) for condition in key[1:]]
        else:
            width = self.nodes[node.args[0]].width
            bits = [self.of(node.args[0], k) for k in range(width if width <= _WIDEST else 0)]
            if not bits or sum(map(bdd.size, bits)) > _LARGEST:
                return [TRUE] * count, False
            tests = [self._equals(bits, case) for case in range(count - 1)]
        cases, untaken, exact = [], TRUE, True
        for test in tests:
            cases.append(bdd.and_(untaken, test))
            narrower = bdd.without(untaken, test)
            exact &= (fits := bdd.size(narrower) <= 3 * _LARGEST)
            untaken = narrower if fits else untaken
        self._taken[key] = [*cases, untaken], exact
        return self._taken[key]

    def are_exclusive(self, bits: Sequence[int]) -> bool:
        """Whether at most one of these one-bit values is ever 1."""
        seen = FALSE
        for function in map(self.of, bits):
            if not self.bdd.disjoint(seen, function) or self.bdd.size(seen) > 3 * _LARGEST:
                return False
            seen = self.bdd.or_(seen, function)
        return True

    # From functions back to nodes

    def atom(self, b: Builder, atom: int) -> int:
        return b.wire([Run(node_of(atom), atom % (1 << _ATOM_BITS), 1)])

    def separate(self, on: int, off: int) -> int:
        """A function of few gates that holds wherever `on` does, and nowhere that `off` does."""
        form = self._plainest(on, off)
        return self._forms.setdefault(form[0], form)[0]

    def build(self, b: Builder, function: int) -> int:
        _, inverted, cubes = self._forms.get(function) or self._plainest(
            function, self.bdd.not_(function)
        )
        if cubes is None:
            return self.transcribe(b, function, {})
        bits = {atom: self.atom(b, atom) for cube in cubes for atom, _ in cube}
        for atom in _hazards(cubes):
            bits[atom] = b.two_state(bits[atom])
        products = [b.const(0, 1)]
        for cube in cubes:
            literals = (bits[atom] if sign else b.not_(bits[atom]) for atom, sign in cube)
            products.append(b.and_(b.const(1, 1), *literals))
        return b.not_(b.or_(*products)) if inverted else b.or_(*products)

    def _plainest(self, on: int, off: int) -> _Form:
        """The function, and the sum of products that gives it or its inverse, if that is short."""
        forms = []
        for inverted, (ones, zeros) in enumerate(((on, off), (off, on))):
            if found := self.bdd.cover(ones, self.bdd.not_(zeros), _MOST_CUBES):
                forms.append((sum(map(len, found[0])), bool(inverted), *found))
        if not forms:
            return on, False, None
        _, inverted, cubes, function = min(forms)
        return self.bdd.not_(function) if inverted else function, inverted, cubes

    def transcribe(self, b: Builder, function: int, done: dict[int, int]) -> int:
        """One gate or multiplexer for each node of the diagram."""
        if function not in done:
            if function <= TRUE:
                return b.const(function, 1)
            atom, low, high = self.bdd.nodes[function]
            test, arms = self.atom(b, atom), [self.transcribe(b, f, done) for f in (high, low)]
            if FALSE in (high, low):
                done[function] = b.and_(test if high else b.not_(test), b.or_(*arms))
            else:
                done[function] = b.mux(test, *arms)
        return done[function]

    # Decoding

    def _decode(self, root: Bit) -> None:
        pending = [(root, 0)]
        while pending:
            bit, level = pending[-1]
            if bit in self._known:
                pending.pop()
                continue
            plan = self._plan(*bit) if level <= _DEEPEST_DECODER else None
            inputs = [(r.base, r.start) for r in plan[0] if r.base != CONSTANT] if plan else []
            if missing := [(other, level + 1) for other in inputs if other not in self._known]:
                pending += missing
                continue
            depth = 1 + max((self._known[other][1] for other in inputs), default=0)
            function = None
            if plan and depth <= _DEEPEST_DECODER:
                functions = [self.of_run(run) for run in plan[0]]
                is_near = depth <= _DEEPEST or self._read_one_value(functions)
                if is_near and sum(map(self.bdd.size, functions)) <= 8 * _LARGEST:
                    function = plan[1](functions)
            if function is None or self.bdd.size(function) > _LARGEST:
                self._known[bit] = self.bdd.variable(bit[0] << _ATOM_BITS | bit[1]), 0
            else:
                self._known[bit] = function, depth
                self.decoded.add(bit[0])

    def _read_one_value(self, functions: list[int]) -> bool:
        return len({node_of(atom) for f in functions for atom in self.bdd.support(f)}) <= 1

    def _bits(self, value: int) -> Iterator[Run]:
        return (run.cut(k, 1) for run in runs_of(self.nodes, value) for k in range(run.width))

    def _plan(
        self, at: int, index: int
    ) -> tuple[list[Run], Callable[[list[int]], int | None]] | None:
        """The bits that one bit of an operator reads, and how to combine their functions."""
        node, nodes = self.nodes[at], self.nodes
        if node.op is Op.SOURCE:
            return None

        def bit(value: int) -> Run:
            return cut_runs(runs_of(nodes, value), index % nodes[value].width, 1)[0]

        if node.op in GATES:
            combine = {Op.AND: self.bdd.and_, Op.OR: self.bdd.or_, Op.XOR: self.bdd.xor}[node.op]
            return list(map(bit, node.args)), lambda functions: self._fold(combine, functions)
        if node.op is Op.TWO_STATE:
            return [bit(node.args[0])], lambda functions: functions[0]
        if node.op is Op.SELECT and node.width <= _NARROW:
            return list(map(bit, node.args)), self._choose
        if node.op in COMPARISONS and self._is_decodable(node):
            runs = [run for arg in node.args for run in self._bits(arg)]
            return runs, lambda functions: self._compare(node.op, functions)
        variable = [arg for arg in node.args if nodes[arg].op is not Op.CONST]
        fits = node.op in CHOICES or node.op in (Op.SHL, Op.SHR) or node.width <= _ENUMERATED
        if fits and sum(nodes[arg].width for arg in variable) <= _ENUMERATED + 2:
            runs = [run for arg in variable for run in self._bits(arg)]
            return runs, lambda functions: self._tabulate(node, index, functions)
        return None

    def _is_decodable(self, comparison: Node) -> bool:
        nodes = self.nodes
        for node in nodes[self._counted :]:
            if node.op in COMPARISONS and any(nodes[arg].op is Op.CONST for arg in node.args):
                self._compared.update(arg for arg in node.args if nodes[arg].op is not Op.CONST)
        self._counted = len(nodes)
        variable = [arg for arg in comparison.args if nodes[arg].op is not Op.CONST]
        if len(variable) != 1:
            return False
        is_control = nodes[variable[0]].op in WIRING | {Op.SOURCE, Op.SELECT}
        limit = _WIDEST if self._compared[variable[0]] > 2 else _NARROW if is_control else 3
        return nodes[variable[0]].width <= limit

    def _fold(self, combine: Callable[[int, int], int], functions: list[int]) -> int | None:
        total = functions[0]
        for function in functions[1:]:
            if self.bdd.size(total := combine(total, function)) > 3 * _LARGEST:
                return None
        return total

    def _choose(self, functions: list[int]) -> int | None:
        total = functions[-1]
        for at in reversed(range(0, len(functions) - 1, 2)):
            total = self.bdd.ite(functions[at], functions[at + 1], total)
            if self.bdd.size(total) > 3 * _LARGEST:
                return None
        return total

    def _equals(self, bits: Sequence[int], number: int) -> int:
        literals = (f if number >> k & 1 else self.bdd.not_(f) for k, f in enumerate(bits))
        return reduce(self.bdd.and_, literals, FALSE if number >> len(bits) else TRUE)

    def _compare(self, op: Op, functions: list[int]) -> int | None:
        bdd, half = self.bdd, len(functions) // 2
        pairs = list(zip(functions[:half], functions[half:], strict=True))
        if op is Op.SLT:
            pairs[-1] = pairs[-1][1], pairs[-1][0]
        total = TRUE if op is Op.EQ else FALSE
        for left, right in pairs:
            total = bdd.ite(bdd.xor(left, right), FALSE if op is Op.EQ else right, total)
            if bdd.size(total) > 3 * _LARGEST:
                return None
        return total

    def _tabulate(self, node: Node, index: int, functions: list[int]) -> int | None:
        compute, table = meaning(shape_of(self.nodes, node)), []
        for row in range(1 << len(functions)):
            operands = []
            for operand in map(self.nodes.__getitem__, node.args):
                is_constant = operand.op is Op.CONST
                operands.append(operand.value if is_constant else row % (1 << operand.width))
                row >>= 0 if is_constant else operand.width
            table.append(compute(*operands) >> index & 1)
        for f in functions:
            table = [self.bdd.ite(f, table[k + 1], table[k]) for k in range(0, len(table), 2)]
            if max(map(self.bdd.size, table)) > 3 * _LARGEST:
                return None
        return table[0]
