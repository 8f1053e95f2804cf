"""A graph as Verilog: wires with expressions, and `always @*` blocks for the larger selects."""

import textwrap
from collections.abc import Mapping

from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.wiring import known_bits, runs_of
from xlsshare.writers.names import Comments, Names
from xlsshare.writers.verilog.functions import Functions
from xlsshare.writers.verilog.layout import Layout
from xlsshare.writers.verilog.statements import Statements, under
from xlsshare.writers.verilog.words import number, span

_INFIX = {
    Op.AND: "&", Op.OR: "|", Op.XOR: "^", Op.EQ: "==", Op.ULT: "<", Op.SUB: "-",
    Op.SHL: "<<", Op.SHR: ">>",
}  # fmt: skip
_NEGATED = {Op.EQ: "!=", Op.ULT: ">="}
_PRIMARIES = (Op.CONST, Op.SLICE, Op.NOT, Op.REPEAT, Op.CONCAT, Op.REVERSE, Op.TWO_STATE)
_MAX_INLINED_LENGTH = 60  # characters
_LINE_LENGTH = 98


class Logic:
    """Writes a graph as declarations in `lines`.

    The text of a node is unsigned, and has the node's value wherever it stands at its own width.
    """

    def __init__(
        self,
        entity: Entity,
        names: Names,
        sources: Mapping[Pin, str],
        signals: frozenset[str] = frozenset(),
        bounds: Mapping[Pin, tuple[int, int]] | None = None,
    ) -> None:
        """Write the whole graph into `lines`, operands first.

        `sources` has the Verilog name of each source, and `bounds` its declared range if that is
        unusual. `signals` are the names from the user's source that nodes keep.
        """
        self.functions = Functions(names)
        self.wires: dict[str, int] = {}  # at which the netlist is cut when it is read back
        self._entity, self._graph, self._nodes = entity, entity.graph, entity.graph.nodes
        self._names, self._signals, self._bounds = names, signals, bounds or {}
        self._layout, self._conditions = Layout(entity, signals), Conditions(self._nodes)
        self._may_be_x, self._demand = may_be_x_nodes(entity), demanded_bits(entity.graph)
        self._declared = {at: sources[pin] for pin, at in self._graph.sources.items()}
        self._inlined: dict[int, str] = {}
        self._wake_up_wires: dict[int, str] = {}
        comments = Comments(entity.comments, self._graph, "//")
        self.lines = list(comments.unplaced())
        for at in sorted(self._layout.written_nodes() - self._declared.keys()):
            if at not in self._layout.nested:
                self.lines += comments.before(at)
                self._write(at)

    def expression(self, at: int) -> str:
        """Write the text of a node, to stand alone."""
        return self._declared.get(at) or self._inlined[at]

    def operand(self, at: int) -> str:
        """Write the text of a node, to stand beside an operator."""
        is_primary = self._nodes[at].op in _PRIMARIES and not self._is_negated_comparison(at)
        return (
            self.expression(at) if at in self._declared or is_primary else f"({self._inlined[at]})"
        )

    def name(self, at: int) -> str:
        """Give the name of a wire that has a node's value, and declare one if there is none."""
        if at not in self._declared:
            self._declared[at] = self._wire(self._graph.name(at), at, self._inlined[at])
        return self._declared[at]

    def unextended(self, at: int) -> str:
        """Write a node so that a wider context cannot change its value: as a wire, if need be."""
        is_safe = self._nodes[at].op in _PRIMARIES and self._nodes[at].op is not Op.NOT
        return self.operand(at) if is_safe else self.name(at)

    def update(self, register: str, present: int | None, at: int) -> list[str]:
        """Write the statement that gives a register its next value."""
        statements = Statements(
            self._layout,
            self._conditions,
            target=f"{register} <=",
            value=self.expression,
            test=self.expression,
            held=present,
            inverse=self._inverse,
        )
        return statements.assign(at)

    def _inverse(self, test: int) -> str | None:
        """Write the negation of a test. None if it may be x, since `if` takes both as false."""
        node = self._nodes[test]
        if self._may_be_x[test]:
            return None
        return self.expression(node.args[0]) if node.op is Op.NOT else f"!{self.operand(test)}"

    # Declarations

    def _write(self, at: int) -> None:
        """Write one node: keep its text for its reader, or declare a wire or a block for it."""
        node, hint = self._nodes[at], self._graph.name(at)
        text = None if at in self._layout.blocks else self._expression(at, node)
        is_short = text and (len(text) <= _MAX_INLINED_LENGTH or node.op is Op.CONST)
        if text and is_short and self._layout.may_be_inlined(at):
            self._inlined[at] = text
            return
        name = self._names.own(hint) if hint in self._signals else self._names.fresh(hint)
        self._declared[at] = name
        if node.is_operator and at not in self._layout.decoded:
            self.wires[name] = at
        if text:
            self._add_line(f"wire {span(node.width)}{name} = {text};")
            return
        form = self._layout, self._conditions, f"{name} ="
        statement = Statements(*form, value=self.expression, test=self._wake_up_wire).branch(at)
        self.lines += [f"reg {span(node.width)}{name};", *under("always @*", statement)]

    def _wake_up_wire(self, at: int) -> str:
        """Give the wire by which an `always @*` block tests a node, declared on first use.

        It comes from a function, so it changes at time 0, and wakes the block even if nothing else
        does.
        """
        if at not in self._wake_up_wires:
            node, text, hint = self._nodes[at], self.expression(at), self._graph.name(at)
            if node.width == 1:
                call, hint = self.functions.two_state(text, 1), f"when_{hint}"
            else:
                call, hint = self.functions.same(text, node.width), f"{hint}_case"
            self._wake_up_wires[at] = self._wire(hint, at, call)
        return self._wake_up_wires[at]

    def _wire(self, hint: str, like: int, expression: str) -> str:
        """Declare a wire that is as wide as the node `like`."""
        name = self._names.fresh(hint)
        self._add_line(f"wire {span(self._nodes[like].width)}{name} = {expression};")
        return name

    def _add_line(self, line: str) -> None:
        """Add a line, wrapped at spaces if it is long."""
        if len(line) <= _LINE_LENGTH:
            self.lines.append(line)
            return
        self.lines += textwrap.wrap(
            line,
            _LINE_LENGTH,
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )

    # Expressions

    def _expression(self, at: int, node: Node) -> str:
        """Write the expression that computes a node from its operands."""
        first = node.args[0] if node.args else at
        match node.op:
            case Op.CONST:
                return number(node.value, node.width)
            case Op.SLICE:
                return self._bits(first, node.value, node.width)
            case Op.NOT if self._is_negated_comparison(at):
                sides = map(self.operand, self._sides(self._nodes[first]))
                return f" {_NEGATED[self._nodes[first].op]} ".join(sides)
            case Op.NOT:
                return ("!" if node.width == 1 else "~") + self.operand(first)
            case Op.REPEAT:
                return f"{{{node.width}{{{self.expression(first)}}}}}"
            case Op.CONCAT:
                return f"{{{', '.join(map(self.expression, reversed(node.args)))}}}"
            case Op.REVERSE:
                return self.functions.mirror(self.expression(first), node.width)
            case Op.TWO_STATE:
                return self.functions.two_state(self.expression(first), node.width)
            case Op.SELECT:
                return self._select(at, node)
            case Op.INDEX:
                return self._index(node)
            case Op.PARITY:
                return f"^{self.unextended(first)}"
            case Op.UMUL:
                return " * ".join(map(self.unextended, node.args))
            case Op.SLT | Op.SMUL:
                symbol = " < " if node.op is Op.SLT else " * "
                return symbol.join(f"$signed({self.expression(arg)})" for arg in node.args)
            case Op.SRA:
                return f"$signed({self.expression(first)}) >>> {self.operand(node.args[1])}"
            case Op.UDIVMOD | Op.SDIVMOD:
                return self._divide(at, node)
            case Op.ADD:
                return self._sum(node)
        text = f" {_INFIX[node.op]} ".join(map(self.operand, self._sides(node)))
        if node.op is Op.SHR and node.width < self._nodes[first].width:
            whole = self._wire(f"{self._graph.name(at)}_whole", first, text)
            return f"{whole}[{node.width - 1}:0]"
        return text

    def _is_negated_comparison(self, at: int) -> bool:
        node = self._nodes[at]
        is_inlined_not = node.op is Op.NOT and node.args[0] in self._inlined
        return is_inlined_not and self._nodes[node.args[0]].op in _NEGATED

    def _sides(self, node: Node) -> list[int]:
        """List the operands, with a constant last where their order is free."""
        is_free = node.op in (Op.EQ, Op.AND, Op.OR, Op.XOR)
        return sorted(node.args, key=lambda arg: is_free and self._nodes[arg].op is Op.CONST)

    def _bits(self, at: int, low: int, width: int) -> str:
        """Write a part select of a node, with the indices of its declared range."""
        node = self._nodes[at]
        left, right = (node.pin and self._bounds.get(node.pin)) or (node.width - 1, 0)
        step = 1 if left >= right else -1
        first, last = right + step * (low + width - 1), right + step * low
        return f"{self.name(at)}[{first}:{last}]" if width > 1 else f"{self.name(at)}[{last}]"

    def _sum(self, node: Node) -> str:
        """Write an addition, with a constant last, no term of 0, and any carry zero-extended."""
        zero = number(0, node.width)
        terms = sorted(node.args[:2], key=lambda arg: self._nodes[arg].op is Op.CONST)
        texts = [self.operand(arg) for arg in terms if self.operand(arg) != zero]
        for carry in map(self.operand, node.args[2:]):
            texts.append(f"{{{number(0, node.width - 1)}, {carry}}}" if node.width > 1 else carry)
        return " + ".join(texts)

    def _divide(self, at: int, node: Node) -> str:
        """Write the expression for `{remainder, quotient}`, with 0 for a half that nothing reads.

        Verilog gives x for a divisor of 0, so that case is spelled out, unless Verilog came in.
        """
        half, saturated = node.width // 2, number(mask(node.width // 2), node.width // 2)
        left, right = dividend, divisor = [self.operand(arg) for arg in node.args]
        if node.op is Op.SDIVMOD:
            left, right = f"$signed({dividend})", f"$signed({divisor})"
            limits = number(1 << half - 1, half), number(mask(half - 1), half)
            saturated = f"{left} < 0 ? {limits[0]} : {limits[1]}"
        hint = self._graph.name(at)
        quotient = remainder = zero = number(0, half)
        if self._demand[at] & mask(half):
            quotient = self._wire(f"{hint}_quotient", node.args[0], f"{left} / {right}")
        if self._demand[at] >> half:
            remainder = self._wire(f"{hint}_remainder", node.args[0], f"{left} % {right}")
        both = f"{{{remainder}, {quotient}}}"
        _, ones_of_divisor = known_bits(runs_of(self._nodes, node.args[1]))
        if self._entity.kind == "module" or ones_of_divisor:
            return both
        return f"{divisor} == {zero} ? {{{zero}, {saturated}}} : {both}"

    def _select(self, at: int, node: Node) -> str:
        """Write a select as a chain of `?:`, or as a gate if it chooses a constant bit.

        `if` and `case` take an x condition as false, where `?:` would spread it. So the test of
        such a statement, and any test that may be x, goes through a function.
        """
        is_branch = self._graph.place(at) in self._entity.branches
        tests = [
            self.functions.two_state(self.expression(test), 1)
            if is_branch or self._may_be_x[test]
            else self.operand(test)
            for test in node.tests
        ]
        *values, default = map(self.operand, node.choices)
        if node.width == 1 and len(tests) == 1:
            negated = f"!({tests[0]})" if tests[0].startswith("!") else f"!{tests[0]}"
            if gate := _as_a_gate(tests[0], negated, values[0], default):
                return self.expression(node.args[0]) if gate == self.operand(node.args[0]) else gate
        return "".join(f"{t} ? {v} : " for t, v in zip(tests, values, strict=True)) + default

    def _index(self, node: Node) -> str:
        """Write the expression for an index in the logic of a clock, as a chain of `?:`."""
        index, width = self.operand(node.args[0]), self._nodes[node.args[0]].width
        *cases, default = map(self.operand, node.choices)
        arms = (f"{index} == {number(k, width)} ? {case} : " for k, case in enumerate(cases))
        return "".join(arms) + default


def _as_a_gate(test: str, negated: str, if_true: str, if_false: str) -> str | None:
    """Write a choice between two bits without `?:`. Give None unless one of them is constant."""
    zero, one = number(0, 1), number(1, 1)
    if {if_true, if_false} == {zero, one}:
        return test if if_true == one else negated
    if if_true in (zero, one):
        return f"{test} | {if_false}" if if_true == one else f"{negated} & {if_false}"
    if if_false in (zero, one):
        return f"{negated} | {if_true}" if if_false == one else f"{test} & {if_true}"
    return None
