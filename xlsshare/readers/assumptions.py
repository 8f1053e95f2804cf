"""Reads the text of an `--assume`: a Verilog expression over an entity's ports and registers."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Port
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Assumption
from xlsshare.ir.graph import Pin, logic_behind
from xlsshare.ir.state import state_variables

# A based number, whose digits must not be taken for a name; or a name, with any package before it
# and any fixed indices and members after it.
_WORD = re.compile(
    r"'[sS]?[bodhBODH]\s*\w+|'[xzXZ]|(?<![.\w$])(?:\w+::)?[$A-Za-z_][\w$]*(?:\[\d+\]|\.[\w$]+)*"
)
_KEYWORDS = ("inside", "signed", "unsigned", "bit", "logic", "byte", "shortint", "int", "longint")


class _Name(NamedTuple):
    """Something that an assumption can name: a node of the circuit, or else a constant."""

    typedefs: str
    type: str = "whole"  # which of them it has
    node: int | None = None
    value: str = ""


def read_assumption(text: str, entity: Entity) -> Assumption:
    """Turn the text of an `--assume` into logic over the entity's sources.

    The expression is put in a small module, where each name has the type that it has in the source,
    and the Verilog reader reads that. Raises InputError if the text is no expression, or names what
    the top does not have.
    """
    from xlsshare.readers.verilog import read_netlist

    circuit = Circuit(entity.graph.nodes)
    names, used = _names(entity, circuit), dict[str, str]()

    def renamed(word: re.Match[str]) -> str:
        """Replace the port, register or constant that starts a word by a plain identifier."""
        if word[0][0] in "'$" or word[0] in _KEYWORDS:
            return word[0]
        ends = [len(word[0]), *(found.start() for found in re.finditer(r"[.\[]", word[0]))]
        known = [end for end in ends if word[0][:end] in names]
        if not known:
            shown = re.sub(r"(\[\d+\])+$", "", word[0])
            raise InputError(f"{entity.name} has no port or register named {shown!r}")
        # Past a name that is declared whole, the rest selects from it.
        end = min(
            (end for end in known if names[word[0][:end]].type == "whole"), default=max(known)
        )
        name, rest = word[0][:end], word[0][end:]
        return used.setdefault(name, f"signal{len(used)}") + rest

    try:
        if not text.strip() or re.search(r'[;`"\\]|//|/\*', text) or not _is_balanced(text):
            raise InputError("it must be one Verilog expression")
        expression = _WORD.sub(renamed, text)
        module = _module(expression, {new: names[old] for old, new in used.items()}, circuit)
        graph = read_netlist(module, Path("assumption.sv"), "m", {}, ()).graph
    except InputError as error:
        own = {new: old for old, new in used.items()}
        cause = re.sub(r"\bsignal\d+\b", lambda word: own.get(word[0], word[0]), error.cause)
        raise InputError(f"cannot assume {text!r}: {cause}") from None
    holds = logic_behind(graph.nodes, graph.sinks[Pin("output", "holds")])
    nodes = {f"bits_{new}": names[old].node for old, new in used.items()}
    onto = {Pin("input", port): node for port, node in nodes.items() if node is not None}
    return Assumption(
        " ".join(text.split()), logic_behind(circuit.nodes, circuit.paste(holds, onto))
    )


def _module(expression: str, names: Mapping[str, _Name], circuit: Circuit) -> str:
    """Write a module whose output says whether an expression over these names holds."""
    packages, ports, declarations = [], [], []
    for name, (typedefs, kind, node, value) in names.items():
        packages.append(f"package of_{name}; {typedefs} endpackage")
        type_ = f"of_{name}::{kind}"
        if node is None:
            declarations.append(f"localparam {type_} {name} = {value};")
        else:
            ports.append(f"input [{circuit.nodes[node].width - 1}:0] bits_{name}, ")
            declarations.append(f"{type_} {name}; always_comb {name} = {type_}'(bits_{name});")
    body = f"{' '.join(declarations)} assign holds = |({expression}\n);"
    return f"{' '.join(packages)} module m({''.join(ports)}output holds); {body} endmodule"


def _is_balanced(text: str) -> bool:
    """Say whether the parentheses in some text pair up."""
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0


def _names(entity: Entity, circuit: Circuit) -> dict[str, _Name]:
    """Collect the constants, registers and ports. Outside Verilog, all are plain vectors."""
    declared = entity.source_names
    names = {
        n: _Name(each.typedefs, value=each.value) for n, each in declared.items() if each.value
    }
    for variable in state_variables(entity).values():
        source = circuit.source(variable.pin, variable.width)
        array = re.sub(r"(\[-?\d+\])+$", "", variable.name)
        if known := declared.get(variable.name) or declared.get(array):
            names[variable.name] = _Name(known.typedefs, "word", source)
        else:
            names[variable.name] = _Name(_vector(variable.width, signed=False), node=source)
    for port in (port for port in entity.each(Port) if port.type.width):
        pin, width = port.pin(), port.type.width
        node = circuit.source(pin, width) if port.direction == "input" else entity.graph.sinks[pin]
        known = declared.get(port.name)
        typedefs = known.typedefs if known else _vector(width, signed=port.signed)
        names[port.name] = _Name(typedefs, node=node)
    return names


def _vector(width: int, *, signed: bool) -> str:
    return f"typedef logic {'signed ' if signed else ''}[{width - 1}:0] whole;"
