"""Operators that synthesis merges with their neighbours, and that so cost less than they do alone.

A sum of many terms or products is one tree of full adders, with one carry chain at its root. On an
FPGA, a multiplier block takes in the adder behind it, and an adder's LUTs the select behind them.
"""

from collections import Counter
from math import log2

from xlsshare.cost.families import tiles
from xlsshare.cost.features import Features, product_rows
from xlsshare.cost.model import CostModel, Price
from xlsshare.ir.graph import SINK, Graph
from xlsshare.ir.ops import PRODUCTS, SUMS, Op, Shape
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import cut_runs, runs_of, significant_bits

_ARITHMETIC = SUMS | PRODUCTS
_ROWS_BEHIND = 2  # by which a divider of a quotient ends later than the one that gives it

Trees = dict[int, list[int]]  # for a sum, the operators that it takes into its tree


class Neighbours:
    """Corrects, in `prices`, the operators of a graph that are merged with others."""

    def __init__(self, graph: Graph, model: CostModel, prices: list[Price]) -> None:
        self._graph, self._nodes, self._model, self._prices = graph, graph.nodes, model, prices
        self.blocks: set[int] = set()  # the products on one multiplier block, and its adders
        self.trees: Trees = {}
        arithmetic = [at for at, node in enumerate(graph.nodes) if node.op in _ARITHMETIC]
        for at in arithmetic:
            self._join_reader(at)
        inner = {at for terms in self.trees.values() for at in terms}
        for root in self.trees.keys() - inner:
            self._price_tree(root)
        self._price_decoders()
        self._price_division_chains()

    def _operands(self, at: int) -> list[list[Run]]:
        return [runs_of(self._nodes, arg) for arg in self._nodes[at].args]

    def _join_reader(self, at: int) -> None:
        """Note how a sum or a product merges with the one operator that reads it, if it does."""
        op, width, _, _, _ = self._nodes[at]
        family, is_on_blocks = self._model.family, False
        if family and op in PRODUCTS:
            found = tiles(family, width, self._operands(at), signed=op is Op.SMUL)
            is_on_blocks = any(tile.is_block for tile in found)
            if is_on_blocks and len(found) == 1 and family.sum_bits:
                self.blocks.add(at)
        reader, *others = self._graph.readers[at] or (SINK,)
        if others or reader == SINK:
            return
        outer = self._nodes[reader]
        if outer.op is Op.SELECT and op in SUMS:
            self._price_select(reader, at)
        elif outer.op in SUMS and reader not in self.blocks and self._is_term(at, reader):
            if not is_on_blocks and at not in self.blocks:
                self.trees.setdefault(reader, []).append(at)
            elif family and at in self.blocks and op in PRODUCTS and outer.op is Op.ADD:
                self._price_block_adder(reader, family.sum_bits)

    def _is_term(self, at: int, reader: int) -> bool:
        """Say whether a sum adds the whole value of an operator, and no carry is lost between."""
        op, width, _, _, _ = self._nodes[at]
        whole, operands = Run(at, 0, width), self._operands(reader)[:2]
        added = [runs for runs in operands if runs[0] == whole]
        if len(added) != 1 or len(added[0]) == 1:
            return len(added) == 1
        signed = added[0][-1].base != CONSTANT
        if significant_bits(added[0], signed=signed) != width:
            return False
        sizes = [significant_bits(runs, signed=signed) for runs in self._operands(at)[:2]]
        if op in PRODUCTS:
            return width >= sum(sizes)
        return width > max(sizes) or (op is Op.SUB and signed)

    def _price_tree(self, root: int) -> None:
        """Take the carry chains out of a tree, and give its root the levels of full adders."""
        rows, tallest, pending = 2, 2, list(self.trees[root])
        has_carry_in = self._adds_one_bit(root)
        while pending:
            at = pending.pop()
            (op, width, _, _, _), operands = self._nodes[at], self._operands(at)
            pending += self.trees.get(at, ())
            if op is Op.SMUL:  # each row is extended to the width of the tree
                width = max(width, self._nodes[root].width)
            own = product_rows(operands) if op in PRODUCTS else 2
            has_carry_in |= op in SUMS and self._adds_one_bit(at)
            rows, tallest = rows + own - 1, max(tallest, own)
            self._prices[at] = self._model.of(op, width, operands, is_in_tree=True)
        # A product has the levels for its own rows already. The tree fills every column.
        levels = self._model.delay["tree_level"] * log2(max(1, (rows - has_carry_in) / tallest))
        width = self._nodes[root].width
        adder = self._model.of_unit(Shape(Op.ADD, width, (width, width)))
        self._prices[root] = adder._replace(
            area=self._prices[root].area, delay=adder.delay + levels
        )

    def _adds_one_bit(self, at: int) -> bool:
        """Say whether a sum has a term of one bit, which enters as the carry, with no row."""
        return any(significant_bits(runs, signed=False) == 1 for runs in self._operands(at)[:2])

    def _price_block_adder(self, at: int, most_bits: int) -> None:
        if (width := self._nodes[at].width) <= most_bits:
            self.blocks.add(at)
            self.trees.pop(at, None)
            self._prices[at] = self._model.price(Features({"block_add": width}, {"block_add": 1}))

    def _price_select(self, at: int, adder: int) -> None:
        """Price `s ? x + y : x`, which needs no more inputs than the LUTs of `x + y` have left."""
        node = self._nodes[at]
        firsts = [cut_runs(runs_of(self._nodes, arm), 0, 2) for arm in node.choices]
        if len(firsts) == 2 and (total := [Run(adder, 0, 2)]) in firsts:
            other = firsts[1 - firsts.index(total)]
            is_operand = any(cut_runs(runs, 0, 2) == other for runs in self._operands(adder))
            if is_operand and other[0].base != CONSTANT:
                area = self._model.area["mux_after_add"] * node.width
                if self._operands(adder)[0] == [Run(CONSTANT, 0, self._nodes[adder].width)]:
                    area = self._model.area["gate"] * node.width  # `s ? -x : x` only masks carries
                self._prices[at] = self._prices[at]._replace(area=min(area, self._prices[at].area))

    def _price_division_chains(self) -> None:
        """Overlap two divisions by constants in series. Each works from its top bit down."""
        nodes, by_constants = self._nodes, set[int]()
        for at, (op, _, args, _, _) in enumerate(nodes):
            if op is Op.UDIVMOD and nodes[args[1]].op is Op.CONST:
                by_constants.add(at)
                first = runs_of(nodes, args[0])[0]
                if first.base in by_constants and first.start < nodes[first.base].width // 2:
                    price = self._prices[at]
                    delay = price.delay * min(1, _ROWS_BEHIND / first.width)
                    self._prices[at] = price._replace(delay=delay)

    def _price_decoders(self) -> None:
        """Price the tests of one value against many constants, which share most of their gates."""
        nodes, subjects = self._nodes, dict[int, int]()
        for at, node in enumerate(nodes):
            if node.op is Op.EQ and Op.CONST in (ops := [nodes[arg].op for arg in node.args]):
                subjects[at] = node.args[1 - ops.index(Op.CONST)]
        counts = Counter(subjects.values())
        for at, subject in subjects.items():
            alone, share = self._prices[at], 1 / counts[subject]
            further = min(alone.area, self._model.area["decode"])
            self._prices[at] = alone._replace(area=share * alone.area + (1 - share) * further)
