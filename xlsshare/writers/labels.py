"""Chooses what each value is called in a netlist.

A name from the source is given only to the value that had it. If sharing leaves that value right
only while it is used, the name ends in `_if_used`. Any other wire is named for what it is, after
the signal that it goes into: `op_is_3`, `acc_next`, `result_sum`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.wording import Wording
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Node, Origin, Pin, Signal
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import bases_of
from xlsshare.proof.signals import LOST

ROLES = {
    Op.ADD: "sum", Op.SUB: "difference", Op.UMUL: "product", Op.SMUL: "product",
    Op.UDIVMOD: "division", Op.SDIVMOD: "division", Op.SHL: "shifted", Op.SHR: "shifted",
    Op.SRA: "shifted", Op.EQ: "equal", Op.ULT: "less", Op.SLT: "less", Op.SELECT: "choice",
    Op.INDEX: "entry", Op.AND: "and", Op.OR: "or", Op.XOR: "xor", Op.PARITY: "parity",
    Op.TWO_STATE: "known",
}  # fmt: skip
_SINK_ROLES = {"": "value", "d": "next"}
_STEERING = re.compile(r"_in\d+$")
_MAX_CONDITION_LENGTH = 40  # characters; a longer condition makes a name harder to read
_WORDS = {  # for the symbols of a condition; a longer one comes before its prefix
    "inside": "is", "==": "is", "!=": "is not", ",": " or", "&&": "and", "||": "or", "!": "not ",
    "<": "below", ">=": "not below", "~": "not ",
}  # fmt: skip
_SYMBOL = re.compile(
    r"!\((?P<excluded>\S+) inside|\[(?P<high>\d+)(?::(?P<low>\d+))?\]|"
    + "|".join(map(re.escape, _WORDS))
)
_NOT_A_WORD = re.compile(r"\W+")


def labelled(entity: Entity, *, words_conditions: bool = True) -> Entity:
    """Give each node of an entity the name that its wire should have in a netlist.

    Sources, shared units and the source's signals keep their names. Any other node is named for its
    op, after the *stem* of what it feeds, so stems are handed from the sinks backwards. In the
    result, a signal that has runs is one whose name a node keeps. `words_conditions` names tests as
    in `state_is_IDLE`, which takes time, and pays only in a format that people review.
    """
    graph = entity.graph
    names = {at: graph.name(at) for at in graph.sources.values()}
    stems: dict[int, str] = {}
    for at, origin in enumerate(graph.origins):
        if origin and at not in names and origin.name in entity.comments:
            names[at] = stems[at] = origin.name
    own = {name: at for name, at in _signal_nodes(entity) if at not in names}
    holders: dict[int, str] = {}
    for name, at in own.items():
        holders.setdefault(at, name)
    for at, name in holders.items():
        names[at], stems[at] = name if graph.signals[name].is_exact else f"{name}_if_used", name
    if words_conditions:
        names |= dict(_condition_names(entity, names))
    for pin, at in graph.sinks.items():
        stems.setdefault(at, _stem_of_sink(pin))
        names.setdefault(at, f"{pin.name}_{_SINK_ROLES.get(pin.role, pin.role)}")
    for at in reversed(range(len(graph.nodes))):
        node, origin = graph.nodes[at], graph.origins[at]
        if at not in names and origin and _is_part_of_a_unit(graph, origin):
            stems[at] = origin.name
            if node.op is Op.SELECT or not is_steering(origin.name):
                names[at] = origin.name
        elif at not in names and origin and origin.name in graph.signals:
            stems[at] = origin.name
        stem = stems.get(at, "unused")
        if node.op not in (Op.SLICE, Op.NOT, Op.REVERSE):
            names.setdefault(at, f"{stem}_{ROLES.get(node.op, 'bits')}")
        for arg in node.args:
            stems.setdefault(arg, stem)
    for at, node in enumerate(graph.nodes):
        if at not in names:
            names[at] = _derived_name(names[node.args[0]], node)
    origins = tuple(Origin(names[at], graph.place(at)) for at in range(len(graph.nodes)))
    kept = {name for name in holders.values() if graph.signals[name].is_exact}
    signals = {name: each if name in kept else LOST for name, each in graph.signals.items()}
    return entity.with_graph(replace(graph, origins=origins, signals=signals))


def kept_names(signals: Mapping[str, Signal]) -> frozenset[str]:
    """Collect the source's signal names that some node of a labelled entity still has."""
    return frozenset(name for name, signal in signals.items() if signal.runs)


def is_steering(name: str) -> bool:
    """Say whether a name is that of a multiplexer in front of a shared unit."""
    return bool(_STEERING.search(name))


def _signal_nodes(entity: Entity) -> Iterator[tuple[str, int]]:
    """List the name and node of each signal that is one whole node, but for the ports.

    Exact values come first, then names that the node already has, then short names.
    """
    graph, taken = entity.graph, {element.name for element in entity.elements}
    found = []
    for name, (runs, is_exact) in graph.signals.items():
        if len(runs) == 1 and runs[0].is_plain and name not in taken:
            at = runs[0].base
            if runs[0] == Run(at, 0, graph.nodes[at].width):
                found.append((not is_exact, graph.name(at) != name, len(name), name, at))
    return ((name, at) for *_, name, at in sorted(found))


def _condition_names(entity: Entity, names: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    """Make a name such as `state_is_IDLE` for each short condition on named values."""
    graph, conditions = entity.graph, Conditions(entity.graph.nodes)
    wording = Wording(entity, entity, conditions)
    tests = {test for node in graph.nodes if node.op is Op.SELECT for test in node.tests}
    tests.update(at for at, node in enumerate(graph.nodes) if node.op is Op.EQ)
    for at in sorted(tests - names.keys()):
        function = conditions.of(at)
        read = {node_of(atom) for atom in conditions.bdd.support(function)}
        if at in read:  # a comparison that is not looked into
            read = {base for arg in graph.nodes[at].args for base in bases_of(graph.nodes, arg)}
        if read and all(names.get(base) == graph.name(base) for base in read):
            text = wording.expression(function)
            if text and len(text) <= _MAX_CONDITION_LENGTH:
                words = _SYMBOL.sub(_in_words, text)
                yield at, _NOT_A_WORD.sub("_", words).strip("_")


def _in_words(symbol: re.Match[str]) -> str:
    """Spell a symbol of a condition, or the select of some bits."""
    if symbol["excluded"]:
        return f"{_SYMBOL.sub(_in_words, symbol['excluded'])} is none of"
    if symbol["high"]:
        return f" {symbol['high']}to{symbol['low']}" if symbol["low"] else f" bit{symbol['high']}"
    return _WORDS[symbol[0]]


def _derived_name(whole: str, node: Node) -> str:
    """Name a slice, an inversion or a mirror after the value that it is taken from."""
    if node.op is Op.SLICE:
        high = node.value + node.width - 1
        return f"{whole}_{high}to{node.value}" if node.width > 1 else f"{whole}_bit{high}"
    return f"not_{whole}" if node.op is Op.NOT else f"{whole}_reversed"


def _stem_of_sink(pin: Pin) -> str:
    return pin.name if pin.role in _SINK_ROLES else f"{pin.name}_{pin.role}"


def _is_part_of_a_unit(graph: Graph, origin: Origin) -> bool:
    """Say whether xlsshare made a node and named it, rather than reading it."""
    is_made = origin.place is None or is_steering(origin.name)
    return is_made and origin.name not in graph.signals
