"""A changed module that still works for every value of its parameters.

The new logic fits one value of each. It stands in the module itself, and not in a `generate`
block, so that the paths to its registers and instances stay. For other values it is cut off from
the ports, and a copy of the original module takes its place.
"""

from collections.abc import Mapping

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Signal
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.verilog.header import parameter_tests, without_width_warnings
from xlsshare.writers.verilog.module import Module
from xlsshare.writers.verilog.words import identifier, number


def write_framed(
    entity: Entity,
    signals: Mapping[str, Signal],
    header: str,
    reserved: frozenset[str],
    original: str,
) -> Netlist:
    """Write an entity under the user's `header`, which declares the names in `reserved`.

    `original` names the copy of the module as it was.
    """
    module = Module(entity, signals, reserved)
    outputs = module.outputs(has_enums=True)
    declarations, tests = parameter_tests(entity, module.names, "other type")
    differs = "\n    || ".join(tests.values()) or "0"
    idle = [
        f"assign {module.sources[port.pin()]} = {number(0, port.type.width)};"
        for port in entity.ports("input")
    ]
    parameters = [name for name, _ in entity.parameters]
    settings = _by_name(parameters)
    if any(each.role == "parameter default" for each in entity.declarations):
        settings = ", ".join(map(identifier, parameters))  # Icarus cannot parse .T(T) for a type
    instance = module.names.fresh("original")
    ports = _by_name([port.name for port in module.ports])
    test = f"  if ({differs}) begin : {module.names.fresh('other_values')}"
    choice = [
        *declarations,
        "// The logic above is for the values of the parameters that are tested here.",
        "generate",
        *without_width_warnings(test.split("\n")),
        f"    {identifier(original)} {f'#({settings}) ' if settings else ''}{instance} ({ports});",
        *(f"    {line}" for line in idle),
        f"  end else begin : {module.names.fresh('as_built')}",
        *(f"    {line}" for line in (*module.connections, *outputs)),
        "  end",
        "endgenerate",
    ]
    text = "\n".join(
        [*module.lint_waivers("off"), header, *module.body([], choice), *module.lint_waivers("on")]
    )
    return Netlist(text, entity, module.logic.wires, module.given)


def _by_name(names: list[str]) -> str:
    return ", ".join(f".{identifier(name)}({identifier(name)})" for name in names)
