"""Reads the text of an `--assume`: a Verilog expression over an entity's ports and registers."""

import re
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Port
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import Assumption
from xlsshare.ir.graph import Pin, logic_behind
from xlsshare.ir.state import state_variables

# A name with its instance path, or a based number, whose digits must not be taken for a name.
_WORD = re.compile(r"'[sS]?[A-Za-z]\w*|[$A-Za-z_][\w$]*(?:(?:\[\d+\])*\.[A-Za-z_][\w$]*)*")


class _Signal(NamedTuple):
    """Something that an assumption can name."""

    node: int
    type: str  # as Verilog declares it


def read_assumption(text: str, design: Design) -> Assumption:
    """Raises InputError if the text is no expression, or names what the entity does not have."""
    from xlsshare.readers.verilog import read_netlist

    entity = design.main
    circuit = Circuit(entity.graph.nodes)
    signals, used = _signals(entity, circuit), dict[str, str]()

    def renamed(word: re.Match[str]) -> str:
        if word[0][0] in "'$" or word[0] == "inside":
            return word[0]
        if word[0] not in signals:
            raise InputError(f"{entity.name} has no port or register named {word[0]!r}")
        return used.setdefault(word[0], f"signal{len(used)}")

    try:
        if not text.strip() or re.search(r'[;`"\\]|//|/\*', text) or not _is_balanced(text):
            raise InputError("it must be one Verilog expression")
        expression = _WORD.sub(renamed, text)
        ports = "".join(f"input {signals[name].type} {port}, " for name, port in used.items())
        module = f"module m({ports}output holds); assign holds = |({expression}\n); endmodule"
        graph = read_netlist(module, Path("assumption.sv"), "m", {}, ()).graph
    except InputError as error:
        cause = re.sub(r"\bsignal(\d+)", lambda port: list(used)[int(port[1])], error.cause)
        raise InputError(f"cannot assume {text!r}: {cause}") from None
    holds = logic_behind(graph.nodes, graph.sinks[Pin("output", "holds")])
    onto = {Pin("input", port): signals[name].node for name, port in used.items()}
    return Assumption(
        " ".join(text.split()), logic_behind(circuit.nodes, circuit.paste(holds, onto))
    )


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0


def _signals(entity: Entity, circuit: Circuit) -> dict[str, _Signal]:
    """The registers and the ports by name. A register is unsigned, and numbered down to bit 0."""
    signals = {}
    for variable in state_variables(entity).values():
        source = circuit.source(variable.pin, variable.width)
        signals[variable.name] = _Signal(source, f"[{variable.width - 1}:0]")
    for port in (port for port in entity.each(Port) if port.type.width):
        pin, width = port.pin(), port.type.width
        node = circuit.source(pin, width) if port.direction == "input" else entity.graph.sinks[pin]
        left, right = port.bounds if port.bounds and not port.verilog_type else (width - 1, 0)
        signals[port.name] = _Signal(node, f"{'signed ' * port.signed}[{left}:{right}]")
    return signals
