"""Writes Verilog: a module that drops in for the original."""

from collections.abc import Mapping

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Signal
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.verilog.module import Module


def write_verilog(
    entity: Entity, banner: str, signals: Mapping[str, Signal] | None = None
) -> Netlist:
    """Write an entity as one module, with the packages and the stubs that it carries.

    `signals` are the source's names, as `labelled` leaves them.
    """
    module = Module(entity, signals or {})
    prelude = (f"{d.text}\n" for d in entity.declarations if d.role == "prelude")
    stubs = (f"\n{d.text}" for d in entity.declarations if d.role == "stub")
    text = "\n".join([f"// {banner}", *prelude, *module.lines(), *stubs, ""])
    return Netlist(text, entity, module.logic.wires, module.given)
