"""Works out what a control bit means, as a BDD over atoms."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from xlsshare.analysis.atoms import atom_of, node_of
from xlsshare.analysis.one_hot import OneHotCodes
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import Node, shape_of
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, WIRING, Op, meaning
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, bit_of, runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Diagrams, constant

# All these limits keep BDDs small. Past one, a bit is an atom, which can only cost a fold.
MAX_BIT_SIZE = 80  # BDD nodes, for the function of one bit
MAX_PARTIAL_SIZE = 3 * MAX_BIT_SIZE  # for a partial result, which may shrink again
MAX_SELECTOR_BITS = 64  # of an index, or of a value that is compared with several constants
_MAX_OPERANDS_SIZE = 8 * MAX_BIT_SIZE  # for the functions of all bits that one bit reads
_MAX_UNRELATED_BITS = 32  # that one gate reads
_MAX_DEPTH = 8  # operators between a bit and its atoms
_MAX_DECODER_DEPTH = 32  # where all atoms are bits of one value, as in a wide selector's steering
_MAX_CONTROL_BITS = 8  # of a select, or of a value that is compared with one constant
_MAX_COMPUTED_BITS = 3  # of such a value, if it comes out of arithmetic
_MAX_TABLE_INPUTS, _MAX_TABLE_OUTPUTS = 6, 4  # of any other operator: it is decoded by truth table
_CONNECTIVES = {Op.AND: Diagrams.and_, Op.OR: Diagrams.or_, Op.XOR: Diagrams.xor}
_PRODUCTS_OF_BITS = frozenset({Op.AND, Op.OR, Op.EQ})

Bit = tuple[int, int]  # a node that is not wiring, and the number of one of its bits


class _Meaning(NamedTuple):
    """The function of a bit, and the number of operators between it and its atoms."""

    function: Bdd
    depth: int


class _Recipe(NamedTuple):
    """The bits that one bit reads, and how to combine their functions. None is too large."""

    inputs: list[Run]
    combine: Callable[[list[Bdd]], Bdd | None]
    is_gate: bool = False


class Decoder:
    """Gives the function of any bit, and collects in `decoded` the operators it looked through.

    `nodes` may grow. Graphs that are much alike may share `bdd`, which remembers most answers.
    """

    def __init__(
        self, nodes: Sequence[Node], bdd: Diagrams | None = None, facts: Facts = NO_FACTS
    ) -> None:
        self.nodes, self.bdd, self.facts = nodes, bdd or Diagrams(), facts
        self.sources = {node.pin: at for at, node in enumerate(nodes) if node.pin} if facts else {}
        self.codes = OneHotCodes(self.bdd, facts.invariants, self.sources)
        self.max_select_bits = _MAX_CONTROL_BITS  # a wider select is taken for data
        self.control: Container[int] | None = None  # if given, any other wide value is data
        self.decoded: set[int] = set()
        self._known: dict[Bit, _Meaning] = {}
        self._constants_met: Counter[int] = Counter()  # by each value, in comparisons
        self._nodes_counted = 0

    def of(self, value: int, index: int = 0) -> Bdd:
        """Give one bit of any value as a BDD over atoms."""
        if known := self._known.get((value, index)):
            return known.function
        return self.of_run(bit_of(self.nodes, value, index))

    def of_run(self, run: Run) -> Bdd:
        """Give a run's first bit as a BDD over atoms."""
        if run.base == CONSTANT:
            return constant(run.start & 1)
        bit = run.base, run.start
        if bit not in self._known:
            if self.nodes[run.base].pin:
                self._make_atom(bit)
            else:
                self._decode(bit)
        function = self._known[bit].function
        return self.bdd.not_(function) if run.inverted else function

    def is_atom(self, at: int) -> bool:
        """Say whether some condition so far reads this one-bit node without looking into it."""
        known = self._known.get((at, 0))
        return known is not None and known.depth == 0

    def equals(self, bits: Sequence[Bdd], number: int) -> Bdd:
        """Build the condition that these bits, the least significant first, equal `number`."""
        literals = (f if number >> k & 1 else self.bdd.not_(f) for k, f in enumerate(bits))
        return reduce(self.bdd.and_, literals, FALSE if number >> len(bits) else TRUE)

    def _make_atom(self, bit: Bit) -> None:
        self._known[bit] = _Meaning(self.codes.function_of(atom_of(*bit)), depth=0)

    def _decode(self, root: Bit) -> None:
        """Record in `_known` the BDD of a bit, after those of the bits that it reads.

        It is a depth-first search on an explicit stack. A bit that has no recipe, or whose BDD is
        too deep or too large, becomes an atom.
        """
        pending, recipes = [(root, 0)], dict[Bit, _Recipe | None]()
        while pending:
            bit, level = pending[-1]
            if bit in self._known:
                pending.pop()
                continue
            if self.nodes[bit[0]].pin:
                self._make_atom(bit)
                continue
            if bit not in recipes:
                if level <= _MAX_DECODER_DEPTH and (product := self._product_of_sources(bit[0])):
                    self._known[bit] = _Meaning(product, depth=1)
                    self.decoded.add(bit[0])
                    continue
                recipes[bit] = self._recipe(*bit) if level <= _MAX_DECODER_DEPTH else None
            recipe = recipes[bit]
            runs = recipe.inputs if recipe else []
            inputs = [(run.base, run.start) for run in runs if run.base != CONSTANT]
            if missing := [(other, level + 1) for other in inputs if other not in self._known]:
                pending += missing
                continue
            depth = 1 + max((self._known[other].depth for other in inputs), default=0)
            function = self._combined(recipe, depth) if recipe else None
            if function is None or self.bdd.size(function) > MAX_BIT_SIZE:
                self._make_atom(bit)
            else:
                self._known[bit] = _Meaning(function, depth)
                self.decoded.add(bit[0])

    def _product_of_sources(self, at: int) -> Bdd | None:
        """Decode the commonest operators at once: an AND, an OR or an equality of source bits.

        Gives None for any other, which needs a recipe.
        """
        nodes = self.nodes
        op, width, args, _, _ = nodes[at]
        if width > 1 or op not in _PRODUCTS_OF_BITS or self.facts:
            return None
        if op is Op.EQ:
            value, number = sorted(args, key=lambda arg: nodes[arg].op is Op.CONST)
            if not self._is_decodable(nodes[at]):
                return None
            runs, wanted = runs_of(nodes, value), nodes[number].value
        else:  # an AND wants all ones, and an OR is the inverse of all zeros
            runs, wanted = [bit_of(nodes, arg, 0) for arg in args], (-1 if op is Op.AND else 0)
        literals, count = {}, 0
        for base, start, size, step, inverted in runs:
            if base == CONSTANT or not nodes[base].pin:
                return None
            for k in range(size):
                literals[atom_of(base, start + k * step)] = bool(wanted >> count & 1) != inverted
                count += 1
        if len(literals) < count or count > _MAX_UNRELATED_BITS:
            return None
        return self.bdd.product(literals, inverted=op is Op.OR)

    def _combined(self, recipe: _Recipe, depth: int) -> Bdd | None:
        """Combine the BDDs of a recipe's inputs. Give None if they are too deep or too large."""
        if depth > _MAX_DECODER_DEPTH:
            return None
        functions = [self.of_run(run) for run in recipe.inputs]
        if depth > _MAX_DEPTH:
            values = {node_of(atom) for f in functions for atom in self.bdd.support(f)}
            if len(values) > 1:
                return None
        if sum(map(self.bdd.size, functions)) > _MAX_OPERANDS_SIZE:
            return None
        # The OR of a whole page of unrelated tests serves better as one atom.
        is_wide = len(functions) > _MAX_UNRELATED_BITS
        if (
            is_wide
            and recipe.is_gate
            and len(set().union(*map(self.bdd.support, functions))) > _MAX_UNRELATED_BITS
        ):
            return None
        return recipe.combine(functions)

    def _bits(self, value: int) -> Iterator[Run]:
        return (run.cut(k, 1) for run in runs_of(self.nodes, value) for k in range(run.width))

    def _recipe(self, at: int, index: int) -> _Recipe | None:
        """Say how to decode one bit of an operator, or None if it is to be an atom."""
        node, nodes = self.nodes[at], self.nodes

        def same_bit(value: int) -> Run:
            """Take the operand's bit for this result bit. A select's test has only one."""
            return bit_of(nodes, value, index % nodes[value].width)

        if node.op in GATES:
            gate = partial(_CONNECTIVES[node.op], self.bdd)
            return _Recipe(
                list(map(same_bit, node.args)), partial(self._combine_with_gate, gate), is_gate=True
            )
        if node.op is Op.TWO_STATE:
            return _Recipe([same_bit(node.args[0])], lambda functions: functions[0])
        if node.op is Op.SELECT and node.width <= self.max_select_bits:
            return _Recipe(list(map(same_bit, node.args)), self._select)
        if node.op in COMPARISONS and self._is_decodable(node):
            runs = [run for arg in node.args for run in self._bits(arg)]
            return _Recipe(runs, partial(self._compare, node.op))
        variable = [arg for arg in node.args if nodes[arg].op is not Op.CONST]
        is_table = node.op in CHOICES | {Op.SHL, Op.SHR} or node.width <= _MAX_TABLE_OUTPUTS
        if is_table and sum(nodes[arg].width for arg in variable) <= _MAX_TABLE_INPUTS:
            runs = [run for arg in variable for run in self._bits(arg)]
            return _Recipe(runs, partial(self._tabulate, node, index))
        return None

    def _is_decodable(self, comparison: Node) -> bool:
        """Say whether a node compares a constant with a value that looks like control, not data."""
        nodes = self.nodes
        for node in nodes[self._nodes_counted :]:
            if node.op in COMPARISONS and any(nodes[arg].op is Op.CONST for arg in node.args):
                self._constants_met.update(a for a in node.args if nodes[a].op is not Op.CONST)
        self._nodes_counted = len(nodes)
        variable = [arg for arg in comparison.args if nodes[arg].op is not Op.CONST]
        if len(variable) != 1:
            return False
        value = nodes[variable[0]]
        if self.control is not None and value.width > _MAX_COMPUTED_BITS:
            bases = bases_of(nodes, variable[0])
            return value.width <= MAX_SELECTOR_BITS and all(at in self.control for at in bases)
        if self._constants_met[variable[0]] > 2:
            return value.width <= MAX_SELECTOR_BITS
        is_computed = value.op not in WIRING | {Op.SOURCE, Op.SELECT}
        return value.width <= (_MAX_COMPUTED_BITS if is_computed else _MAX_CONTROL_BITS)

    def _combine_with_gate(
        self, gate: Callable[[Bdd, Bdd], Bdd], functions: list[Bdd]
    ) -> Bdd | None:
        """Combine some functions with a two-input gate. Give None if the BDD grows too large."""
        total = functions[0]
        for function in functions[1:]:
            if self.bdd.size(total := gate(total, function)) > MAX_PARTIAL_SIZE:
                return None
        return total

    def _select(self, functions: list[Bdd]) -> Bdd | None:
        """Combine a select's operands: test, value, test, value, and so on to the default."""
        total = functions[-1]
        for at in reversed(range(0, len(functions) - 1, 2)):
            total = self.bdd.ite(functions[at], functions[at + 1], total)
            if self.bdd.size(total) > MAX_PARTIAL_SIZE:
                return None
        return total

    def _compare(self, op: Op, functions: list[Bdd]) -> Bdd | None:
        """Compare the first half of the bits with the second. The highest that differs decides."""
        bdd, half = self.bdd, len(functions) // 2
        pairs = list(zip(functions[:half], functions[half:], strict=True))
        if op is Op.SLT:  # a set sign bit makes a number smaller
            pairs[-1] = pairs[-1][1], pairs[-1][0]
        total = TRUE if op is Op.EQ else FALSE
        for left, right in pairs:
            total = bdd.ite(bdd.xor(left, right), FALSE if op is Op.EQ else right, total)
            if bdd.size(total) > MAX_PARTIAL_SIZE:
                return None
        return total

    def _tabulate(self, node: Node, index: int, functions: list[Bdd]) -> Bdd | None:
        """Build bit `index` of a node as a BDD, from its truth table. None if it grows too large.

        `functions` are the BDDs of the bits of its operands that are not constant.
        """
        compute, table = meaning(shape_of(self.nodes, node)), []
        for row in range(1 << len(functions)):
            operands = []
            for operand in (self.nodes[arg] for arg in node.args):
                if operand.op is Op.CONST:
                    operands.append(operand.value)
                else:
                    operands.append(row % (1 << operand.width))
                    row >>= operand.width
            table.append(constant(compute(*operands) >> index & 1))
        for f in functions:
            table = [self.bdd.ite(f, table[k + 1], table[k]) for k in range(0, len(table), 2)]
            if max(map(self.bdd.size, table)) > MAX_PARTIAL_SIZE:
                return None
        return table[0]
