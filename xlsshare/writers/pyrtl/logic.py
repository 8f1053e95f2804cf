"""A graph as PyRTL statements. PyRTL's operators are unsigned, and it cannot shift or divide."""

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.lowering.clocking import is_pyrtl_name
from xlsshare.ir.ops import WIRING, Op, mask
from xlsshare.writers.names import Names

_MAX_CONSTANT_BITS = 4096  # PyRTL puts a constant's decimal digits in its name
_INFIX = {
    Op.AND: "&", Op.OR: "|", Op.XOR: "^", Op.EQ: "==", Op.ULT: "<", Op.ADD: "+", Op.SUB: "-",
    Op.UMUL: "*",
}  # fmt: skip
_MAX_CHAIN_OPERANDS = 16  # in one expression: Python and PyRTL both recurse over them

HELPERS = {
    "named": '''
def named(name, width, value):
    """The value, cut or zero-extended, on a wire of its own."""
    wire = pyrtl.WireVector(width, name)
    wire <<= value[:width] if len(value) > width else value
    return wire
''',
    "rename": '''
def rename(wire, name):
    """Give a port a name that PyRTL may have given to one of its temporaries."""
    temporary = pyrtl.working_block().wirevector_by_name.get(name)
    if temporary is not None:
        temporary.name = f"{name}.unnamed"
    wire.name = name
''',
    "repeat": """
def repeat(bit, width):
    return bit.sign_extended(width)
""",
    "first_of": '''
def first_of(name, arms, default):
    """The value of the first arm whose test holds, as in `if ... elif ... else`."""
    for number, (test, value) in reversed(list(enumerate(arms))):
        default = named(f"{name}.from{number}", len(default), pyrtl.select(test, value, default))
    return default
''',
    "one_of": '''
def one_of(arms, default):
    """The value of the arm whose test holds, as in a `case`. No two tests hold at once."""

    def any_of(terms):
        half = len(terms) // 2
        return any_of(terms[:half]) | any_of(terms[half:]) if half else terms[0]

    arms = [*arms, (~any_of([test for test, _ in arms]), default)]
    arms = [arm for arm in arms if not (isinstance(arm[1], pyrtl.Const) and arm[1].val == 0)]
    return any_of([test.sign_extended(len(value)) & value for test, value in arms])
''',
    "flip": '''
def flip(value):
    """Signed order as unsigned order."""
    return value ^ pyrtl.concat(pyrtl.Const(1, 1), *[pyrtl.Const(0, 1)] * (len(value) - 1))
''',
    "signed_product": '''
def signed_product(a, b, width):
    """Both factors are extended, which is the form that synthesis gives a signed product."""
    whole = min(width, len(a) + len(b))
    a, b = (x[:whole].sign_extended(whole) for x in (a, b))
    return (a * b)[:whole].sign_extended(width)
''',
    "shift_right": '''
def shift_right(value, amount, fill):
    """A barrel shifter. Amounts past the end give all `fill`."""
    width = len(value)
    stages = min(len(amount), (width - 1).bit_length())
    for stage in range(stages):
        moved = pyrtl.concat(fill.sign_extended(1 << stage), value[1 << stage :])
        value = pyrtl.select(amount[stage], moved, value)
    if stages < len(amount):
        value = pyrtl.select(amount[stages:] == 0, value, fill.sign_extended(width))
    return value
''',
    "divide": '''
def divide(name, a, b, signed):
    """The remainder above the quotient, by restoring division. x / 0 saturates, and x % 0 is 0."""
    width, zero = len(a), b == 0

    def negated(value, condition):
        return ((value ^ condition.sign_extended(width)) + condition)[:width]

    n, d = (negated(a, a[-1]), negated(b, b[-1])) if signed else (a, b)
    rest, digits = None, []
    for step in range(width):
        rest = n[-1] if rest is None else pyrtl.concat(rest, n[-1 - step])
        less = named(f"{name}.less{step}", step + 2, rest - d[: step + 1])
        digits.append(~less[-1] & (d[step + 1 :] == 0) if step + 1 < width else ~less[-1])
        rest = named(f"{name}.rest{step}", step + 1, pyrtl.select(digits[-1], less[:-1], rest))
    quotient = pyrtl.concat(*digits)
    if signed:
        limit = pyrtl.concat(a[-1], *[~a[-1]] * (width - 1))
        quotient = pyrtl.select(zero, limit, negated(quotient, a[-1] ^ b[-1]))
        rest = negated(rest, a[-1])
    return pyrtl.concat(rest & (~zero).sign_extended(width), quotient)
''',
}


def constant(value: int, width: int) -> str:
    """Write a PyRTL constant. A very wide one is a concatenation of several."""
    if width <= _MAX_CONSTANT_BITS:
        return f"pyrtl.Const({value if value < 256 else hex(value)}, {width})"
    lows = reversed(range(0, width, _MAX_CONSTANT_BITS))
    spans = ((low, min(_MAX_CONSTANT_BITS, width - low)) for low in lows)
    return f"pyrtl.concat({', '.join(constant(value >> low & mask(w), w) for low, w in spans)})"


class Logic:
    """Writes nodes as PyRTL statements, and keeps the expression for each in `text`.

    Every operator gets a named wire, since PyRTL's Verilog nests unnamed ones without limit.
    """

    def __init__(
        self, graph: Graph, names: Names, lines: list[str], signals: frozenset[str]
    ) -> None:
        """Prepare to append to `lines`. `signals` are the source's names that nodes keep."""
        self._signals = signals
        self.text: dict[int, str] = {}
        self.helpers = {"named"}
        self.wires: dict[str, int] = {}  # those that carry an operator
        self._graph, self._names, self._lines = graph, names, lines
        self._conditions = Conditions(graph.nodes)

    def add(self, at: int) -> None:
        """Write one node, whose operands are already written. Simple wiring stays inline."""
        node, hint = self._graph.nodes[at], self._graph.name(at)
        expression = self._expression(hint, node, [self.text[arg] for arg in node.args])
        is_inline = node.op in WIRING and node.op is not Op.CONCAT
        is_inline &= len(self._graph.users[at]) < 2 or node.op is Op.CONST
        self.text[at] = expression if is_inline else self.wire(hint, node.width, expression)
        if node.is_operator:
            self.wires[self.text[at]] = at

    def wire(self, hint: str, width: int, expression: str) -> str:
        """Write a line that puts an expression on a new wire, and give the wire's name."""
        name = self._names.own(hint) if hint in self._signals else self._names.fresh(hint)
        if name.startswith("tmp") or is_pyrtl_name(name):
            name = self._names.fresh(f"w_{name}")
        self._lines += f'{name} = named("{name}", {width}, {expression})'.split("\n")
        return name

    def _call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{helper}({', '.join(map(str, arguments))})"

    def _chain(self, hint: str, width: int, symbol: str, terms: list[str]) -> str:
        """Join terms with an operator. A long chain is cut into wires of a few terms each."""
        while len(terms) > _MAX_CHAIN_OPERANDS:
            parts = (
                terms[k : k + _MAX_CHAIN_OPERANDS]
                for k in range(0, len(terms), _MAX_CHAIN_OPERANDS)
            )
            terms = [self.wire(hint, width, f" {symbol} ".join(part)) for part in parts]
        return f" {symbol} ".join(terms)

    def _expression(self, hint: str, node: Node, x: list[str]) -> str:
        """Write the PyRTL expression for a node, given `x`, the text of its operands."""
        width = node.width
        match node.op:
            case Op.CONST:
                return constant(node.value, width)
            case Op.SLICE:
                return f"{x[0]}[{node.value}{f':{node.value + width}' if width > 1 else ''}]"
            case Op.CONCAT:
                return f"pyrtl.concat({', '.join(reversed(x))})"
            case Op.REPEAT:
                return self._call("repeat", x[0], width)
            case Op.REVERSE:
                return f"{x[0]}[::-1]"
            case Op.NOT:
                return f"(~{x[0]})"
            case Op.PARITY:
                bits = range(self._graph.nodes[node.args[0]].width)
                return self._chain(hint, 1, "^", [f"{x[0]}[{k}]" for k in bits])
            case Op.SLT:
                return " < ".join(self._call("flip", operand) for operand in x)
            case Op.SMUL:
                return self._call("signed_product", *x, width)
            case Op.UDIVMOD | Op.SDIVMOD:
                return self._call(
                    "divide", f'"{self._names.fresh("divider")}"', *x, node.op is Op.SDIVMOD
                )
            case Op.SHL:
                return self._call("shift_right", f"{x[0]}[::-1]", x[1], constant(0, 1)) + "[::-1]"
            case Op.SHR | Op.SRA:
                fill = f"{x[0]}[-1]" if node.op is Op.SRA else constant(0, 1)
                return self._call("shift_right", *x, fill)
            case Op.SELECT:
                return self._select(hint, node, x)
            case Op.INDEX:
                tests = [f"{x[0]} == {case}" for case in range(len(x) - 2)]
                return self._call("one_of", _arms(tests, x[1:-1]), x[-1])
        return self._chain(hint, width, _INFIX[node.op], x)

    def _select(self, hint: str, node: Node, x: list[str]) -> str:
        """Write a select as AND-OR logic if its tests are exclusive, or else as a mux chain."""
        if x[1:] == [constant(1, 1), constant(0, 1)]:
            return x[0]
        if len(node.tests) == 1:
            return f"pyrtl.select({', '.join(x)})"
        arms = _arms(x[:-1:2], x[1::2])
        if self._conditions.are_exclusive(node.tests):
            return self._call("one_of", arms, x[-1])
        name = self._names.fresh(f"{hint}_arms")
        return self._call("first_of", f'"{name}"', arms, x[-1])


def _arms(tests: list[str], values: list[str]) -> str:
    """Write a list of (test, value) pairs, one to a line."""
    lines = (f"    ({test}, {value}),\n" for test, value in zip(tests, values, strict=True))
    return f"[\n{''.join(lines)}]"
