"""The one way to make nodes: hash-consed, with wiring and constants in canonical form."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import accumulate, chain, islice
from operator import and_, or_, xor

from xlsshare import limits
from xlsshare.ir.graph import Graph, Node, Origin, Pin, fan_in, node_from, shape_of
from xlsshare.ir.ops import (
    CHOICES,
    COMMUTATIVE,
    COMPARISONS,
    DIVISIONS,
    GATES,
    PRODUCTS,
    SHIFTS,
    WIRING,
    Op,
    Shape,
    commuting,
    mask,
    meaning,
)
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import coalesce, cut_runs, runs_of, significant_bits

_CONST, _SLICE = Op.CONST, Op.SLICE  # an enum's members are slow to look up
_COMBINE = {Op.AND: and_, Op.OR: or_, Op.XOR: xor}
_ARITHMETIC = frozenset(Op) - WIRING - GATES - CHOICES - {Op.SOURCE, Op.TWO_STATE}
_ON_ONE_RUN = frozenset({Op.SLICE, Op.NOT})
_SPECIAL = WIRING - {Op.CONST} | {Op.TWO_STATE, Op.SELECT, Op.INDEX}  # each has its own method
_INDEX_BITS = 6
WIDEST_CHOICE = 1 << _INDEX_BITS  # arms; more become a tree, so that no pass meets a huge node


class Builder:
    """Makes the nodes of a graph, simplified, and each distinct node only once.

    Values are node positions. A value may have no bits; no node ever reads such a value. Given
    `over`, the builder starts from those nodes and adds to them without reusing any.
    """

    def __init__(self, over: Graph | None = None) -> None:
        self.nodes: list[Node] = list(over.nodes) if over else []
        self.origins: list[Origin | None] = list(over.origins) if over else []
        self.origin: Origin | None = None  # given to every node made from now on
        self.touched: set[int] | None = None  # if a set, it collects the nodes made or looked at
        self.repeats: dict[Origin, Origin] = {}  # as in a graph
        self._positions: dict[Node, int] = {}
        self._runs: dict[int, list[Run]] = {}
        self._layouts: dict[int, tuple[list[Run], list[int]]] = {}
        self._edges = 0

    @classmethod
    def resume(cls, nodes: Sequence[Node], origins: Sequence[Origin | None] = ()) -> "Builder":
        """Make a builder that continues from another's nodes, and reuses them."""
        builder = cls()
        builder.nodes, builder.origins = list(nodes), list(origins) or [None] * len(nodes)
        builder._positions = dict(zip(nodes, range(len(nodes)), strict=True))
        return builder

    def finish(self, sinks: Mapping[Pin, int]) -> Graph:
        """Make the graph of the nodes that `sinks` depend on. Dead nodes are dropped."""
        live = sorted(fan_in(self.nodes, sinks.values()))
        moved = dict(zip(live, range(len(live)), strict=True))
        position = moved.__getitem__
        # Up to the first dead node, no position changes, and the graphs can share their nodes.
        unmoved = bisect_left(range(len(live)), True, key=lambda new: live[new] != new)
        nodes = self.nodes[:unmoved]
        nodes += [
            node_from((op, width, tuple(map(position, args)), value, pin))
            for op, width, args, value, pin in map(self.nodes.__getitem__, live[unmoved:])
        ]
        origins = tuple([self.origins[old] for old in live])
        sinks = {pin: moved[at] for pin, at in sinks.items()}
        return Graph(tuple(nodes), sinks, origins, repeats=dict(self.repeats))

    # Questions

    def width(self, value: int) -> int:
        return self.nodes[value].width

    def shape(self, value: int) -> Shape:
        return shape_of(self.nodes, self.nodes[value])

    def constant(self, value: int) -> int | None:
        node = self.nodes[value]
        return node.value if node.op is _CONST else None

    def runs(self, value: int) -> list[Run]:
        if (found := self._runs.get(value)) is None:
            found = self._runs[value] = runs_of(self.nodes, value)
        return found.copy()

    def significant(self, value: int, *, signed: bool = False) -> int:
        """Count the low bits that are left once zero or sign extension is taken off."""
        return significant_bits(self.runs(value), signed=signed)

    def look(self, value: int) -> Node:
        """Give a node, and record that the rewrite relies on its logic, so the proof sees it."""
        if self.touched is not None:
            self.touched.add(value)
        return self.nodes[value]

    # Leaves and wiring

    def source(self, pin: Pin, width: int) -> int:
        if not width:
            return self.const(0, 0)
        return self._intern(node_from((Op.SOURCE, width, (), 0, pin)))

    def const(self, value: int, width: int) -> int:
        return self._intern(node_from((_CONST, width, (), value & mask(width), None)))

    def wire(self, runs: Iterable[Run]) -> int:
        """Join runs of bits into one value, the least significant first."""
        joined = coalesce(runs)
        if len(joined) <= 1:
            return self._run(joined[0]) if joined else self.const(0, 0)
        parts = tuple(map(self._run, joined))
        return self._intern(Node(Op.CONCAT, sum(map(self.width, parts)), parts))

    def slice(self, value: int, low: int, width: int) -> int:
        """Take `width` bits of a value, from bit `low` up."""
        node = self.nodes[value]
        assert 0 <= low <= low + width <= node.width, f"no bits {low}+{width} in {node}"
        if width == node.width:
            return value
        if width and node.op not in WIRING:
            return self._intern(node_from((_SLICE, width, (value,), low, None)))
        if node.op is not Op.CONCAT:
            return self.wire(cut_runs(self.runs(value), low, width))
        if value not in self._layouts:  # an array is sliced once for each of its elements
            runs = self.runs(value)
            self._layouts[value] = runs, [0, *accumulate(run.width for run in runs)]
        runs, starts = self._layouts[value]
        first = bisect_right(starts, low) - 1
        return self.wire(cut_runs(islice(runs, first, None), low - starts[first], width))

    def bit(self, value: int, index: int) -> int:
        """Take one bit of a value. A negative index counts from the top."""
        return self.slice(value, index % self.width(value), 1)

    def concat(self, *parts: int) -> int:
        """Concatenate values, the least significant first."""
        return self.wire([run for part in parts for run in self.runs(part)])

    def repeat(self, bit: int, width: int) -> int:
        (run,) = self.runs(bit)
        if run.base == CONSTANT or width == 0:
            return self.const(-run.start, width)
        return self.wire([run._replace(width=width, step=0 if width > 1 else 1)])

    def reverse(self, value: int) -> int:
        return self.wire(run.mirror() for run in reversed(self.runs(value)))

    def not_(self, value: int) -> int:
        node = self.nodes[value]
        if node.op is Op.SLICE or node.op not in WIRING:
            return self._intern(node_from((Op.NOT, node.width, (value,), 0, None)))
        return self.wire(run.invert() for run in self.runs(value))

    def resize(self, value: int, width: int, *, signed: bool = False) -> int:
        """Cut or extend to `width`."""
        have = self.width(value)
        if width <= have:
            return self.slice(value, 0, width)
        fill = self.bit(value, -1) if signed and have else self.const(0, 1)
        return self.concat(value, self.repeat(fill, width - have))

    # Operators

    def and_(self, *operands: int) -> int:
        return self._gate(Op.AND, operands)

    def or_(self, *operands: int) -> int:
        return self._gate(Op.OR, operands)

    def xor(self, *operands: int) -> int:
        return self._gate(Op.XOR, operands)

    def eq(self, a: int, b: int) -> int:
        return self.make(Op.EQ, 1, (a, b))

    def equals(self, value: int, number: int) -> int:
        width = self.width(value)
        return self.const(0, 1) if number >> width else self.eq(value, self.const(number, width))

    def any(self, value: int) -> int:
        return self.not_(self.equals(value, 0))

    def less(self, a: int, b: int, *, signed: bool = False) -> int:
        return self.make(Op.SLT if signed else Op.ULT, 1, (a, b))

    def add(self, a: int, b: int, *carry: int) -> int:
        return self.make(Op.ADD, self.width(a), (a, b, *carry))

    def sub(self, a: int, b: int) -> int:
        return self.make(Op.SUB, self.width(a), (a, b))

    def negate_if(self, condition: int, value: int) -> int:
        """Build `condition ? -value : value`."""
        width = self.width(value)
        return self.add(
            self.xor(value, self.repeat(condition, width)), self.const(0, width), condition
        )

    def shift(self, op: Op, value: int, amount: int) -> int:
        return self.make(op, self.width(value), (value, amount))

    def divide(self, a: int, b: int, *, signed: bool = False) -> tuple[int, int]:
        """Build a division, and give its quotient and its remainder."""
        width = self.width(a)
        both = self.make(Op.SDIVMOD if signed else Op.UDIVMOD, 2 * width, (a, b))
        return self.slice(both, 0, width), self.slice(both, width, width)

    def two_state(self, value: int) -> int:
        """Build the value with each x made 0. Constants and extension stay plain wiring."""
        runs: list[Run] = []
        for run in self.runs(value):
            if run.base == CONSTANT or self.nodes[run.base].op is Op.TWO_STATE:
                runs.append(run)
                continue
            read = self.wire([run.cut(0, 1) if run.step == 0 else run])
            known = self._intern(Node(Op.TWO_STATE, self.width(read), (read,)))
            runs.append(Run(known, 0, run.width, abs(run.step)))
        return self.wire(runs)

    def mux(self, condition: int, if_true: int, if_false: int) -> int:
        return self.select([(condition, if_true)], if_false)

    def select(self, arms: Iterable[tuple[int, int]], default: int) -> int:
        """Build a priority multiplexer: the first (condition, value) arm that holds wins."""
        kept: dict[int, int] = {}
        for condition, value in arms:
            known = self.constant(condition)
            if known == 1:
                default = value
                break
            if known is None:
                kept.setdefault(condition, value)
        while kept and next(reversed(kept.values())) == default:
            kept.popitem()
        if not kept:
            return default
        if len(kept) > WIDEST_CHOICE:
            rows, size = list(kept.items()), WIDEST_CHOICE
            pages = [rows[at : at + size] for at in range(0, len(rows), size)]
            chosen = [(self.or_(*dict(page)), self.select(page, page[-1][1])) for page in pages]
            return self.select(chosen, default)
        args = (*chain.from_iterable(kept.items()), default)
        return self._intern(node_from((Op.SELECT, self.width(default), args, 0, None)))

    def index(self, index: int, cases: Sequence[int]) -> int:
        """Build `cases[index]`. An index past the end gives the last case."""
        bits = self.width(index)
        if (known := self.constant(index)) is not None:
            return cases[min(known, len(cases) - 1)]
        count = min(len(cases), 1 << min(bits, 32))
        while count > 1 and cases[count - 1] == cases[count - 2]:
            count -= 1
        cases = cases[:count]
        if count == 1:
            return cases[0]
        if bits == 1:
            return self.mux(index, cases[1], cases[0])
        page = WIDEST_CHOICE
        if count <= page:
            return self._intern(Node(Op.INDEX, self.width(cases[0]), (index, *cases)))
        low = self.slice(index, 0, _INDEX_BITS)
        pages = [self.index(low, cases[at : at + page]) for at in range(0, count, page)]
        high = self.slice(index, _INDEX_BITS, bits - _INDEX_BITS)
        return self.index(high, [*pages, cases[-1]])

    def copy(self, node: Node, args: Sequence[int]) -> int:
        """Make a simplified copy of `node` that reads `args` in place of its own operands."""
        op, width, _, value, _ = node
        if not args:
            return self._intern(node)
        if op in GATES:
            return self._gate(op, args)
        if op in _ON_ONE_RUN and self.nodes[args[0]].op not in WIRING:
            return self._intern(node_from((op, width, (args[0],), value, None)))
        return self.make(op, width, args, value)

    def verbatim(self, node: Node) -> int:
        """Append a node exactly as given, even if an equal one exists."""
        self.nodes.append(node)
        self.origins.append(self.origin)
        return len(self.nodes) - 1

    def unsimplified(self, node: Node) -> int:
        """Add a node exactly as given, or reuse an equal one."""
        return self._intern(node)

    def make(self, op: Op, width: int, args: Sequence[int], value: int = 0) -> int:
        """Make a simplified node of any op that has operands."""
        if width == 0:
            return self.const(0, 0)
        if op in GATES:
            return self._gate(op, args)
        if op not in _SPECIAL:
            return self._operator(op, width, args)
        match op:
            case Op.SELECT:
                return self.select(zip(args[:-1:2], args[1::2], strict=True), args[-1])
            case Op.SLICE:
                return self.slice(args[0], value, width)
            case Op.CONCAT:
                return self.concat(*args)
            case Op.NOT:
                return self.not_(args[0])
            case Op.REPEAT:
                return self.repeat(args[0], width)
            case Op.REVERSE:
                return self.reverse(args[0])
            case Op.TWO_STATE:
                return self.two_state(args[0])
        return self.index(args[0], args[1:])

    # Canonical forms

    def _operator(self, op: Op, width: int, args: Sequence[int]) -> int:
        """Make an arithmetic node or a comparison, unless constant operands decide it."""
        known = [self.constant(arg) for arg in args]
        if op in PRODUCTS or op in DIVISIONS:
            widest = max(width // 2, *map(self.width, args))
            limits.require(widest, limits.ARITHMETIC_BITS, "the width of a product or quotient")
        if known == [None, None] and op not in COMPARISONS:  # the usual case: nothing to simplify
            ordered = sorted(args) if op in COMMUTATIVE else args
            return self._intern(node_from((op, width, tuple(ordered), 0, None)))
        if None not in known:
            shape = Shape(op, width, tuple(map(self.width, args)))
            return self.const(meaning(shape)(*known), width)
        if op in SHIFTS and known[1] is not None:
            return self._shift_by_constant(op, width, args[0], known[1])
        if op in PRODUCTS and 0 in known:
            return self.const(0, width)
        if op is Op.ADD and known[2:] == [0]:  # a carry of 0
            args, known = args[:2], known[:2]
        if op in (Op.ADD, Op.SUB) and known == [None, 0]:
            return args[0]
        if op is Op.ADD and known == [0, None]:
            return args[1]
        if op in (Op.EQ, Op.ULT, Op.SLT) and args[0] == args[1]:
            return self.const(op is Op.EQ, 1)
        if op is Op.EQ and self.width(args[0]) == 1:
            return self.not_(self.xor(*args))
        if commuting(op, len(args)) and args[0] > args[1]:
            args = (args[1], args[0], *args[2:])
        return self._intern(Node(op, width, tuple(args)))

    def _shift_by_constant(self, op: Op, width: int, value: int, amount: int) -> int:
        """Build a shift by a known amount, which is only wiring."""
        have = self.width(value)
        if op is Op.SHL:
            return self.resize(self.concat(self.const(0, min(amount, have)), value), width)
        amount = min(amount, have - 1 if op is Op.SRA else have)
        return self.resize(self.slice(value, amount, have - amount), width, signed=op is Op.SRA)

    def _gate(self, op: Op, operands: Sequence[int]) -> int:
        """Make a bitwise gate, with its constants combined and no operand twice."""
        if len(operands) == 1:
            return operands[0]
        nodes, width = self.nodes, self.width(operands[0])
        live = {x for x in operands if nodes[x].op is not _CONST}
        if len(live) == len(operands):
            return self._intern(node_from((op, width, tuple(sorted(live)), 0, None)))
        neutral = mask(width) if op is Op.AND else 0
        known = [c for c in map(self.constant, operands) if c is not None]
        constant = reduce(_COMBINE[op], known, neutral)
        if op is Op.XOR:  # an operand that comes twice cancels
            counts = Counter(operands)
            live = {x for x in live if counts[x] % 2}
        opposite = constant == neutral ^ mask(width)
        if not live or (opposite and op is not Op.XOR):
            return self.const(constant, width)
        if constant != neutral and not opposite:
            live.add(self.const(constant, width))
        args = tuple(sorted(live))
        gate = args[0] if len(args) == 1 else self._intern(Node(op, width, args))
        return self.not_(gate) if opposite else gate

    def _run(self, run: Run) -> int:
        """Make the wiring nodes that give one run."""
        if run.base == CONSTANT:
            return self.const(run.start, run.width)
        value, span = run.base, run.width if run.step else 1
        if span < self.nodes[value].width:
            low = run.last if run.step < 0 else run.start
            value = self._intern(node_from((Op.SLICE, span, (value,), low, None)))
        if run.inverted:
            value = self._intern(node_from((Op.NOT, span, (value,), 0, None)))
        if run.step == 1:
            return value
        return self._intern(Node(Op.REVERSE if run.step else Op.REPEAT, run.width, (value,)))

    def _intern(self, node: Node) -> int:
        """Give the position of a node, and add it if it is new."""
        count = len(self.nodes)
        at = self._positions.setdefault(node, count)
        if at == count:
            self._edges += len(node.args)
            if node.width > limits.VALUE_BITS or not at & 0xFF:  # sizes only every 256 nodes
                limits.require(node.width, limits.VALUE_BITS, "a value's width in bits")
                limits.require(at, limits.GRAPH_SIZE, "the number of nodes")
                limits.require(self._edges, limits.GRAPH_EDGES, "the number of operands")
            self.nodes.append(node)
            self.origins.append(self.origin)
        elif node.op in _ARITHMETIC:
            first = self.origins[at]
            if first and self.origin and first != self.origin:
                self.repeats[self.origin] = first
        if self.touched is not None:
            self.touched.add(at)
        return at
