"""A graph as Verilog declarations: one named wire for each operator."""

from collections.abc import Mapping

from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.may_be_x import may_be_x_nodes
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.wiring import known_bits, runs_of
from xlsshare.writers.names import Names
from xlsshare.writers.verilog.functions import Functions
from xlsshare.writers.verilog.words import number, span

_INFIX = {
    Op.AND: "&", Op.OR: "|", Op.XOR: "^", Op.EQ: "==", Op.ULT: "<", Op.SUB: "-",
    Op.UMUL: "*", Op.SHL: "<<", Op.SHR: ">>",
}  # fmt: skip


class Logic:
    """Writes a graph as wire declarations in `lines`, and keeps each node's expression in `text`.

    `text[node]` is unsigned and self-determined, so it means the same in any expression.
    """

    def __init__(self, entity: Entity, names: Names, sources: Mapping[Pin, str]) -> None:
        self.text: list[str] = []
        self.lines: list[str] = []
        self.functions = Functions(names)
        self.wires: dict[str, int] = {}  # those that carry an operator
        self._entity, self._nodes, self._names = entity, entity.graph.nodes, names
        self._may_be_x = may_be_x_nodes(entity)
        self._conditions = Conditions(self._nodes)
        self._demand, self._was_verilog = demanded_bits(entity.graph), entity.kind == "module"
        for at, node in enumerate(self._nodes):
            inline = sources[node.pin] if node.pin else self._inline(node)
            self.text.append(inline or self._declare(entity.graph.name(at), node))
            if node.is_operator:
                self.wires[self.text[at]] = at

    def _inline(self, node: Node) -> str | None:
        """The expression for a node that needs no wire of its own, or else None."""
        operand = self.text[node.args[0]] if node.args else ""
        match node.op:
            case Op.CONST:
                return number(node.value, node.width)
            case Op.SLICE:
                high = f"{node.value + node.width - 1}:" if node.width > 1 else ""
                return f"{operand}[{high}{node.value}]"
            case Op.NOT:
                return f"{{~{operand}}}"
            case Op.REPEAT:
                return f"{{{node.width}{{{operand}}}}}"
        return None

    def _wire(self, hint: str, width: int, expression: str) -> str:
        name = self._names.fresh(hint)
        self.lines.append(f"wire {span(width)}{name} = {expression};")
        return name

    def _declare(self, hint: str, node: Node) -> str:
        """Declare a wire that computes a node, and return its name."""
        operands = [self.text[arg] for arg in node.args]
        match node.op:
            case Op.TWO_STATE:
                expression = self.functions.two_state(operands[0], node.width)
            case Op.SELECT:
                expression = self._select(node, operands)
            case Op.INDEX:
                expression = self._index(hint, node, operands)
            case Op.CONCAT:
                expression = f"{{{', '.join(reversed(operands))}}}"
            case Op.REVERSE:
                whole = self._wire(hint, node.width, operands[0])
                expression = f"{{{', '.join(f'{whole}[{k}]' for k in range(node.width))}}}"
            case Op.PARITY:
                expression = f"^{operands[0]}"
            case Op.SLT | Op.SMUL:
                symbol = " < " if node.op is Op.SLT else " * "
                expression = symbol.join(f"$signed({operand})" for operand in operands)
            case Op.SRA:
                expression = "$signed({}) >>> {}".format(*operands)
            case Op.UDIVMOD | Op.SDIVMOD:
                expression = self._divide(hint, node, self._demand[len(self.text)], *operands)
            case Op.ADD:
                zero = number(0, node.width)
                expression = " + ".join(operand for operand in operands if operand != zero)
            case _:
                expression = f" {_INFIX[node.op]} ".join(operands)
        return self._wire(hint, node.width, expression)

    def _divide(self, hint: str, node: Node, demand: int, a: str, b: str) -> str:
        """The expression for `{remainder, quotient}`, with 0 for a half that nothing reads.

        Verilog gives x for a divisor of 0, so that case is spelled out, unless Verilog came in.
        """
        half, saturated = node.width // 2, number(mask(node.width // 2), node.width // 2)
        left, right = a, b
        if node.op is Op.SDIVMOD:
            left, right = f"$signed({a})", f"$signed({b})"
            limits = number(1 << half - 1, half), number(mask(half - 1), half)
            saturated = f"{left} < 0 ? {limits[0]} : {limits[1]}"
        quotient = remainder = zero = number(0, half)
        if demand & mask(half):
            quotient = self._wire(f"{hint}_quotient", half, f"{left} / {right}")
        if demand >> half:
            remainder = self._wire(f"{hint}_remainder", half, f"{left} % {right}")
        if self._was_verilog or known_bits(runs_of(self._nodes, node.args[1]))[1]:
            return f"{{{remainder}, {quotient}}}"
        return f"{b} == {zero} ? {{{zero}, {saturated}}} : {{{remainder}, {quotient}}}"

    def _is_parallel(self, node: Node) -> bool:
        return len(node.args) > 3 and self._conditions.are_exclusive(node.tests)

    def _select(self, node: Node, operands: list[str]) -> str:
        """The expression for a select: a chain of `?:`, AND-OR logic, or a call of a function.

        `if` and `case` take an x condition as false, where `?:` would spread it. So the select of
        such a statement, and any whose test may be x, goes through a function.
        """
        is_branch = self._entity.graph.place(len(self.text)) in self._entity.branches
        if is_branch or any(self._may_be_x[test] for test in node.tests):
            if len(operands) > 3:
                return self.functions.case(
                    operands, node.width, is_parallel=self._is_parallel(node)
                )
            operands = [self.functions.two_state(operands[0], 1), *operands[1:]]
        arms = list(zip(operands[:-1:2], operands[1::2], strict=True))
        if not self._is_parallel(node):
            joint = "\n    " if len(arms) > 1 else " "
            return "".join(f"{test} ? {value} :{joint}" for test, value in arms) + operands[-1]
        arms.append((f"~({' | '.join(test for test, _ in arms)})", operands[-1]))
        zero = number(0, node.width)
        masked = [f"{{{node.width}{{{test}}}}} & {value}" for test, value in arms if value != zero]
        return "\n    | ".join(masked)

    def _index(self, hint: str, node: Node, operands: list[str]) -> str:
        """The expression for an index, as AND-OR logic. Past the end it gives the last case."""
        width = self._nodes[node.args[0]].width
        index, cases = self._wire(f"{hint}_index", width, operands[0]), operands[1:]
        tests = [f"{index} == {number(case, width)}" for case in range(len(cases) - 1)]
        tests.append(f"{index} >= {number(len(cases) - 1, width)}")
        arms = zip(tests, cases, strict=True)
        return "\n    | ".join(f"{{{node.width}{{{test}}}}} & {case}" for test, case in arms)
