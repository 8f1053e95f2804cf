"""Writes the top of a tree anew for `--interval`, which leaves little of its text as it was."""

from xlsshare.equivalence.read_back import check_read_back
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.tree.rewriting import NewModule, files_with, read_back
from xlsshare.ir.boundary import Instance
from xlsshare.ir.read_ports import without_idle_ports
from xlsshare.patching.edits import Edit
from xlsshare.patching.patch import Patch
from xlsshare.patching.text import ModuleText
from xlsshare.readers.verilog.modules import InstanceTree
from xlsshare.readers.verilog.shared_signals import is_shared
from xlsshare.report.results import Result
from xlsshare.writers.labels import labelled
from xlsshare.writers.verilog.macro_guards import for_these_macros, for_these_values
from xlsshare.writers.verilog.module import Module


def stepped_top(tree: InstanceTree, result: Result, *, is_checked: bool) -> NewModule:
    """Write a stepped top, and read it back. Raises InputError if it cannot stand in the tree."""
    top, entity = tree.top, labelled(result.design.main)
    signals, entity = entity.graph.signals, without_idle_ports(entity)
    text = ModuleText(tree.sources, top.symbol.definition.syntax)
    has_a_bus = any(box.is_net or box.carried for box in entity.each(Instance))
    if has_a_bus or any(map(is_shared, top.symbol.body.portList)):
        raise InputError("it has an interface or an inout port")
    if len(entity.parameters) < sum(not each.isLocalParam for each in top.symbol.body.parameters):
        raise InputError("one of its parameters has a type that cannot be tested")
    boxes = {box.name for box in entity.each(Instance)}
    if tree.loads_a_table(top, boxes):
        raise InputError("it loads a table from a file, which new logic would not follow")
    macros, in_simulation = tree.macros_of(top, boxes)
    module = Module(entity, signals)
    banner = f"// Written by xlsshare. Fingerprint {result.after.fingerprint}"
    new = for_these_values("\n".join([banner, *module.lines(has_enums=True)]), macros.expanded)
    edit = Edit(*text.whole, for_these_macros(new, text[text.whole], macros.tested, in_simulation))
    written = NewModule(
        top.module, top.parameters, True, Patch(text.path, [edit], (), [], {}, set())
    )
    if not is_checked:
        return written
    with read_back(tree.source, files_with(tree.source, [written])) as back:
        try:
            read = back.read(back.top, back.top.children, module.logic.wires)
            coverage = check_read_back(entity, read, module.logic.wires, module.given)
        except (InputError, InternalError) as error:
            raise InternalError(f"{top.module} does not read back: {error}") from error
    return written._replace(coverage=coverage)
