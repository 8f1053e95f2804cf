"""A changed module under the user's own header, which works for every value of its parameters.

The new logic fits one value of each. It stands in the module itself, and not in a `generate`
block, so that the paths to its registers and instances stay. For other values it is cut off from
the ports, and a copy of the original module takes its place.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Signal
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.verilog.header import parameter_tests, without_width_warnings
from xlsshare.writers.verilog.macro_guards import differs_from_literal
from xlsshare.writers.verilog.module import Module
from xlsshare.writers.verilog.words import identifier, number


class Frame(NamedTuple):
    """What stays of a module around its new logic."""

    header: str
    reserved: frozenset[str]  # the names that the header declares or uses
    ports: Sequence[str]
    interface_parameters: Mapping[str, str]  # the values that the logic is for
    original: str | None  # names the copy of the module as it was, if it needs one


def write_framed(entity: Entity, signals: Mapping[str, Signal], frame: Frame) -> Netlist:
    """Write an entity in a frame."""
    module = Module(entity, signals, frame.reserved)
    joining, names = [*module.connections, *module.outputs(has_enums=True)], dict(module.given)
    if frame.original:
        as_built = module.names.fresh("as_built")
        joining = _choice(module, frame, frame.original, as_built, joining)
        for box in (box for box in entity.each(Instance) if box.carried):
            names[box.pin()[:2]] = f"{as_built}.{names[box.pin()[:2]]}"
    body = module.body([], joining)
    lines = [*module.lint_waivers("off"), frame.header, *body, *module.lint_waivers("on")]
    return Netlist("\n".join(lines), entity, module.logic.wires, names)


def _choice(
    module: Module, frame: Frame, original: str, as_built: str, joining: list[str]
) -> list[str]:
    """Write the `generate` block that joins the ports to the new logic, or else to the original."""
    entity = module.entity
    declarations, tests = parameter_tests(entity, module.names, "other type")
    of_interfaces = (differs_from_literal(*each) for each in frame.interface_parameters.items())
    differs = "\n    || ".join([*tests.values(), *of_interfaces]) or "0"
    read = [(port.pin(), port.type.width) for port in entity.ports("input")]
    read += [(net.pin("net"), net.ports[0][2].width) for net in entity.each(Instance) if net.is_net]
    parameters = [name for name, _ in entity.parameters]
    settings = _by_name(parameters)
    if any(each.role == "parameter default" for each in entity.declarations):
        settings = ", ".join(map(identifier, parameters))  # Icarus cannot parse .T(T) for a type
    instance = f"{module.names.fresh('original')} ({_by_name(frame.ports)})"
    test = f"  if ({differs}) begin : {module.names.fresh('other_values')}"
    return [
        *declarations,
        "// The logic above is for the values of the parameters that are tested here.",
        "generate",
        *without_width_warnings(test.split("\n")),
        f"    {identifier(original)} {f'#({settings}) ' if settings else ''}{instance};",
        *(f"    assign {module.sources[pin]} = {number(0, width)};" for pin, width in read),
        f"  end else begin : {as_built}",
        *(f"    {line}" for line in joining),
        "  end",
        "endgenerate",
    ]


def _by_name(names: Sequence[str]) -> str:
    return ", ".join(f".{identifier(name)}({identifier(name)})" for name in names)
