"""Puts optimized modules in place of the originals, reads the tree back, and checks it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlsshare.equivalence.read_back import Coverage, check_read_back
from xlsshare.errors import InputError, InternalError
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design
from xlsshare.ir.read_ports import without_idle_ports
from xlsshare.ir.source import SourceFiles
from xlsshare.readers import load
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance, ModuleText
from xlsshare.report.results import Outcome
from xlsshare.support.files import read_text, write_files
from xlsshare.support.programs import scratch_folder
from xlsshare.writers.labels import labelled
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.tree import FILE_LIST, tree_files
from xlsshare.writers.verilog.frame import write_framed
from xlsshare.writers.verilog.macro_guards import for_these_macros, for_these_values
from xlsshare.writers.verilog.module import Module
from xlsshare.writers.verilog.words import identifier

_DIRECTIVE = re.compile(r"`(define|undef|include|timescale|default_nettype)\b")


class NewModule(NamedTuple):
    """An optimized module, and the text that replaces the original's."""

    instance: ModuleInstance
    outcome: Outcome
    netlist: Netlist
    place: ModuleText
    text: str
    fallback: str | None  # the copy of the original that serves other parameter values


def new_module(tree: InstanceTree, instance: ModuleInstance, outcome: Outcome) -> NewModule:
    """Write one module. Raises InputError if it cannot stand in for the original everywhere."""
    entity, place = labelled(outcome.result.design.main), tree.text_of(instance)
    signals, entity = entity.graph.signals, without_idle_ports(entity)
    if place is None:
        raise InputError("a macro makes its first or its last line")
    if tuple(name for name, _ in entity.parameters) != place.parameters:
        raise InputError("one of its parameters has a type that cannot be tested")
    alike = (
        e
        for e in tree.top.walk()
        if e.module == instance.module and e.parameters == instance.parameters
    )
    if any(each.variant != instance.variant for each in alike):
        raise InputError("a defparam sets its instances apart")
    boxes = {box.name for box in outcome.result.design.main.each(Instance)}
    if tree.loads_a_table(instance, boxes):
        raise InputError("it loads a table from a file, which new logic would not follow")
    macros, in_simulation = tree.macros_of(instance, boxes)
    old = read_text(place.path)[place.start : place.end]

    def guarded(module: str, after: str = "") -> str:
        new = for_these_values(module, macros.expanded) + after
        return for_these_macros(new, old, macros.tested, in_simulation)

    banner = f"// Written by xlsshare. Fingerprint {outcome.result.after.fingerprint}"
    # What follows the module may rely on a directive in it, so then its text stays too.
    if outcome.result.schedule or not (place.parameters or _DIRECTIVE.search(old)):
        module = Module(entity, signals)
        text = "\n".join(module.lines(has_enums=True))
        netlist = Netlist(text, entity, module.logic.wires, module.given)
        return NewModule(instance, outcome, netlist, place, guarded(f"{banner}\n{text}"), None)
    fallback = f"{entity.name}_original"
    while tree.has_module(fallback):
        fallback += "_"
    netlist = write_framed(entity, signals, place.header, place.names, fallback)
    name = re.compile(r"\\\S+|[\w$]+")
    start = place.name_start - place.start
    copy = old[:start] + name.sub(lambda _: identifier(fallback), old[start:], count=1)
    copy = re.sub(r"endmodule\s*:\s*\S+$", "endmodule", copy)
    after = f"\n\n// {entity.name} as it was, for other parameters.\n{copy}"
    text = guarded(f"{banner}\n{netlist.text}", after)
    return NewModule(instance, outcome, netlist, place, text, fallback)


def files_with(source: SourceFiles, modules: Sequence[NewModule]) -> dict[str, bytes]:
    """The files of the tree, with these modules replaced."""
    texts: dict[Path, str] = {}
    for module in sorted(modules, key=lambda module: -module.place.start):
        path, start, end, *_ = module.place
        old = texts.get(path) or read_text(path)
        texts[path] = old[:start] + module.text + old[end:]
    changed = {}
    for path, text in texts.items():
        has_crlf = b"\r\n" in source.contents[path]
        changed[path] = text.replace("\n", "\r\n" if has_crlf else "\n").encode(
            errors="surrogateescape"
        )
    return tree_files(source, changed)


def read_back(
    source: SourceFiles, modules: Sequence[NewModule], *, is_checked: bool
) -> tuple[Design, Coverage | None]:
    """Read the tree with these modules as one flat design, and say how their logic was checked.

    Raises InputError if it does not fit together, and InternalError if a module's logic is not
    what was meant.
    """
    files = files_with(source, modules)
    with scratch_folder() as folder:
        write_files({Path(folder, name): data for name, data in files.items()})
        try:
            options = source.options
            design = load(Path(folder, FILE_LIST), top=options.top, parameters=options.parameters)
            assert design.source
            written = InstanceTree(design.source)
            parts = [_check(written, module, with_logic=is_checked) for module in modules]
        except InputError as error:
            raise InputError(error.cause.replace(str(folder), "")) from None
    return replace(design, tree=files), Coverage.total(parts) if is_checked else None


def _check(written: InstanceTree, module: NewModule, *, with_logic: bool) -> Coverage:
    """Check that each instance has the logic that is meant for it, and that the logic is right."""
    meant, found = module.instance, None
    for each in (each for each in written.top.walk() if each.module == meant.module):
        falls_back = any(child.module == module.fallback for child in each.children)
        if module.fallback and falls_back == (each.parameters == meant.parameters):
            raise InputError(
                f"its parameters do not tell {each.path or meant.module} from the rest"
            )
        found = found or (None if falls_back else each)
    if found is None:
        raise InputError("it is inlined wherever it is used")
    if not with_logic:
        return Coverage(0, 0)
    _, entity, wires, names = module.netlist
    try:
        read, _ = written.read(found, found.children, wires)
        return check_read_back(entity, read, wires, names)
    except (InputError, InternalError) as error:
        raise InternalError(f"{meant.module} does not read back: {error}") from error
