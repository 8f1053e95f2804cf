"""Logic that is always in force: continuous assignments, gates, and the connections of ports."""

from collections.abc import Callable
from functools import partial

from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError, Place
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import GATES, Op
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.literals import digits_of
from xlsshare.readers.verilog.processes import Process, combinational_process
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.sensitivity import read_past_arguments
from xlsshare.readers.verilog.slang import Expression, ExpressionKind, Symbol, width_of
from xlsshare.readers.verilog.statements import Interpreter

# These operators work at the width of their context. The first can set bits above their operands'.
_CARRYING = ("Add", "Subtract", "Multiply", "BinaryXnor", "Minus", "BitwiseNot")
_CARRYING_FROM_THE_LEFT = ("LogicalShiftLeft", "ArithmeticShiftLeft", "Power")
_NOT_CARRYING = ("BinaryAnd", "BinaryOr", "BinaryXor", "Divide", "Mod", "Plus")
Action = Callable[[Interpreter], object]
# For each gate: the op on its inputs, and whether the result is inverted.
_GATES = {
    "and": (Op.AND, False),
    "nand": (Op.AND, True),
    "or": (Op.OR, False),
    "nor": (Op.OR, True),
    "xor": (Op.XOR, False),
    "xnor": (Op.XOR, True),
    "buf": (Op.AND, False),
    "not": (Op.AND, True),
}
# For each three-state gate: the level that turns it on, and whether it inverts.
_THREE_STATE = {
    "bufif0": (0, False),
    "bufif1": (1, False),
    "notif0": (0, True),
    "notif1": (1, True),
}
_PULLS = {"pulldown": 0, "pullup": 1}


def continuously(draft: Draft, action: Action, place: Place | None) -> Process:
    """Make a combinational process of the assignments that `action` carries out."""
    interpreter = Interpreter(draft, "combinational")
    try:
        action(interpreter)
    except InputError as error:
        raise error.at(place) from None
    process = combinational_process(draft, interpreter, place)
    unwatched = read_past_arguments(interpreter, process.drivers)
    interpreter.close()
    return process._replace(unwatched=unwatched) if unwatched else process


def initialize(draft: Draft, symbol: Symbol, value: Expression, interpreter: Interpreter) -> None:
    """Assign the `= value` in the declaration of a net or a variable."""
    if symbol in draft.aliases:
        interpreter.assigner.assign(draft.aliases[symbol], interpreter.evaluator.value(value))
    else:
        interpreter.store.write(draft.signal(symbol), 0, interpreter.evaluator.value(value))


def initialize_members(draft: Draft, symbol: Symbol, interpreter: Interpreter) -> None:
    """Give the members of a struct the defaults that its type declares."""
    interpreter.store.write(
        draft.signal(symbol), 0, interpreter.evaluator.initial_value(symbol.type)
    )


def drive_port(draft: Draft, port: Symbol, value: int, interpreter: Interpreter) -> None:
    """Give a value to an input port, as the inside of its module sees it."""
    if port.internalExpr is not None:
        interpreter.assigner.assign(port.internalExpr, value)
    else:
        interpreter.store.write(draft.signal(port.internalSymbol), 0, value)


def read_port(draft: Draft, port: Symbol, interpreter: Interpreter) -> int:
    """Give the value that a module gives to an output port."""
    if port.internalExpr is not None:
        return interpreter.evaluator.value(port.internalExpr)
    signal = draft.signal(port.internalSymbol)
    return interpreter.store.read(signal, Span(0, signal.width))


def connect(draft: Draft, port: Symbol, outside: Expression, interpreter: Interpreter) -> None:
    """Join an input or an output of an inlined instance to what its parent connects."""
    if port.internalSymbol in draft.aliases:
        return  # the two sides have turned out to be one net
    if port.direction == ArgumentDirection.In:
        drive_port(draft, port, interpreter.evaluator.value(outside), interpreter)
    else:
        interpreter.assigner.assign_output(outside, read_port(draft, port, interpreter))


def gate_process(draft: Draft, instance: Symbol) -> Process:
    """Make the process of a built-in gate, or of a pull."""
    place, level = draft.place_of(instance), _PULLS.get(instance.primitiveType.name)
    if level is None:
        return continuously(draft, partial(_gate, draft, instance), place)
    return pull_process(draft, [each.left for each in instance.portConnections], level, place)


def pull_process(draft: Draft, nets: list[Expression], level: int, place: Place | None) -> Process:
    """Make the process that pulls some nets up or down."""

    def pull(interpreter: Interpreter) -> None:
        for net in nets:
            interpreter.assigner.assign(net, draft.b.const(-level, width_of(net.type)))

    process = continuously(draft, pull, place)
    return process._replace(drivers=[each._replace(is_pull=True) for each in process.drivers])


def _gate(draft: Draft, instance: Symbol, interpreter: Interpreter) -> None:
    """Drive the outputs of a built-in gate, such as `nand g(y, a, b)`."""
    b, kind, terminals = draft.b, instance.primitiveType.name, list(instance.portConnections)
    if kind in _THREE_STATE:
        level, is_inverted = _THREE_STATE[kind]
        data, control = (b.bit(interpreter.evaluator.value(each), 0) for each in terminals[1:])
        draft.set_origin(kind, draft.place_of(instance))
        draft.branch_places.update(filter(None, [draft.place_of(instance)]))  # an x turns it off
        is_on = control if level else b.not_(control)
        value = b.mux(is_on, _gate_output(b, data, is_inverted), draft.constant("z"))
        interpreter.assigner.assign_output(terminals[0], value)
        return
    if kind not in _GATES:
        raise InputError(f"the primitive {kind} cannot be carried")
    outputs = len(terminals) - 1 if kind in ("buf", "not") else 1  # how many; they come first
    inputs = [b.bit(interpreter.evaluator.value(terminal), 0) for terminal in terminals[outputs:]]
    op, is_inverted = _GATES[kind]
    draft.set_origin(kind, draft.place_of(instance))
    value = _gate_output(b, b.make(op, 1, inputs), is_inverted)
    for terminal in terminals[:outputs]:
        interpreter.assigner.assign_output(terminal, value)


def _gate_output(b: Builder, bit: int, is_inverted: bool) -> int:
    """Make the output of a gate. A buffer becomes `bit & bit`, which turns a z into an x.

    As a plain wire it would pass the z on. Linking simplifies it again.
    """
    if b.constant(bit) is None and b.nodes[bit].op not in GATES:
        bit = b.unsimplified(Node(Op.AND, 1, (bit, bit)))
    return b.not_(bit) if is_inverted else bit


def is_widened(expression: Expression) -> bool:
    """Say whether computing an expression at its port's width changes its high bits.

    It does if the port is wider than every operand, and some operator can set the bits above them,
    as the carry of `a + b` does. Tools differ on which width they use.
    """
    widest, carries, pending = 0, False, [expression]
    while pending:
        each = pending.pop()
        is_binary = each.kind == ExpressionKind.BinaryOp
        operator = each.op.name if is_binary or each.kind == ExpressionKind.UnaryOp else ""
        if each.kind == ExpressionKind.Conversion and each.isImplicit:
            pending.append(each.operand)
        elif each.kind == ExpressionKind.ConditionalOp:
            pending += each.left, each.right
        elif each.kind == ExpressionKind.UnbasedUnsizedIntegerLiteral and each is not expression:
            carries |= "1" in digits_of(each.value)
        elif operator in _CARRYING_FROM_THE_LEFT or operator.endswith("ShiftRight"):
            shifts_sign_in = operator == "LogicalShiftRight" and each.type.isSigned
            carries |= operator in _CARRYING_FROM_THE_LEFT or shifts_sign_in
            pending.append(each.left)
        elif operator in _CARRYING or operator in _NOT_CARRYING:
            carries |= operator in _CARRYING or (operator == "Divide" and each.type.isSigned)
            pending += (each.left, each.right) if is_binary else (each.operand,)
        else:
            widest = max(widest, each.type.bitWidth)
    return carries and widest < expression.type.bitWidth


def note_if_widened(draft: Draft, port: str, outside: Expression) -> None:
    if is_widened(outside):
        text = f"this is computed at the width of the port {port}, as the standard says"
        draft.note(draft.start_of(outside), f"{text}; Icarus and Yosys use its own")
