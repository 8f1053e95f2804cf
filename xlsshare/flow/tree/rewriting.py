"""Puts optimized modules in place of the originals, reads the tree back, and checks it."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xlsshare.equivalence.read_back import Coverage, check_read_back
from xlsshare.errors import InputError, InternalError
from xlsshare.ir.boundary import Instance
from xlsshare.ir.read_ports import without_idle_ports
from xlsshare.ir.source import ReadOptions, SourceFiles
from xlsshare.readers.file_lists import expand_file_lists
from xlsshare.readers.verilog.module_text import ModuleText
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.report.results import Result
from xlsshare.support.files import read_text, write_files
from xlsshare.support.programs import scratch_folder
from xlsshare.support.workers import Workers
from xlsshare.writers.labels import labelled
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.tree import FILE_LIST, tree_files
from xlsshare.writers.verilog.frame import Frame, write_framed
from xlsshare.writers.verilog.macro_guards import for_these_macros, for_these_values
from xlsshare.writers.verilog.module import Module
from xlsshare.writers.verilog.words import identifier

_DIRECTIVE = re.compile(r"`(define|undef|include|timescale|default_nettype)\b")


class NewModule(NamedTuple):
    """An optimized module, and the text that replaces the original's."""

    name: str
    parameters: Hashable  # that its new logic is for
    is_top: bool
    netlist: Netlist
    place: ModuleText
    text: str
    fallback: str | None  # the copy of the original that serves other parameter values


def require_replaceable(tree: InstanceTree, instance: ModuleInstance) -> ModuleText:
    """Find a module's text. Raises InputError if no new logic could stand in for it everywhere."""
    place = tree.text_of(instance)
    if place is None:
        raise InputError("a macro makes its first or its last line")
    if instance.module in tree.kept_modules:
        raise InputError("one of its instances is marked to be kept whole, or is inside one")
    for other in tree.instances_of[instance.module]:
        if other.parameters == instance.parameters and other.variant != instance.variant:
            raise InputError("a defparam sets its instances apart")
        if tree.is_entangled(other):
            raise InputError(f"{other.path} means something else without its parent")
    tree.outside_macros(instance)
    return place


def new_module(tree: InstanceTree, instance: ModuleInstance, result: Result) -> NewModule:
    """Write one module. Raises InputError if it cannot stand in for the original everywhere."""
    entity, place = labelled(result.design.main), require_replaceable(tree, instance)
    signals, entity = entity.graph.signals, without_idle_ports(entity)
    if tuple(name for name, _ in entity.parameters) != place.parameters:
        raise InputError("one of its parameters has a type that cannot be tested")
    boxes = {box.name for box in entity.each(Instance)}
    if tree.loads_a_table(instance, boxes):
        raise InputError("it loads a table from a file, which new logic would not follow")
    macros, in_simulation = tree.macros_of(instance, boxes)
    old = read_text(place.path)[place.start : place.end]
    fallback, after = None, ""
    # What follows the module may rely on a directive in it, so then its text stays too.
    if not result.schedule and (place.has_settings or _DIRECTIVE.search(old)):
        fallback = f"{entity.name}_original"
        while tree.has_module(fallback):
            fallback += "_"
        after = f"\n\n// {entity.name} as it was, for other parameters.\n"
        after += _renamed(old, place.name_start - place.start, fallback)
    if fallback or place.has_shared_ports:
        if result.schedule:
            raise InputError("it has an interface or an inout port")
        frame = Frame(place.header, place.names, place.ports, place.interface_parameters, fallback)
        netlist = write_framed(entity, signals, frame)
    else:
        module = Module(entity, signals)
        text = "\n".join(module.lines(has_enums=True))
        netlist = Netlist(text, entity, module.logic.wires, module.given)
    banner = f"// Written by xlsshare. Fingerprint {result.after.fingerprint}"
    new = for_these_values(f"{banner}\n{netlist.text}", macros.expanded) + after
    text = for_these_macros(new, old, macros.tested, in_simulation)
    is_top = instance is tree.top
    return NewModule(entity.name, instance.parameters, is_top, netlist, place, text, fallback)


def _renamed(module: str, name_start: int, name: str) -> str:
    rest = re.sub(r"\\\S+|[\w$]+", lambda _: identifier(name), module[name_start:], count=1)
    return re.sub(r"endmodule\s*:\s*\S+$", "endmodule", module[:name_start] + rest)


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


@contextmanager
def read_back(source: SourceFiles, files: Mapping[str, bytes]) -> Iterator[InstanceTree]:
    """Elaborate the files of a tree, which last as long as the block. Raises InputError."""
    with scratch_folder() as folder:
        write_files({Path(folder, name): data for name, data in files.items()})
        try:
            given = ReadOptions(source.options.top, parameters=source.options.parameters)
            paths, options = expand_file_lists([Path(folder, FILE_LIST)], given)
            yield InstanceTree(replace(source, paths=tuple(paths), options=options))
        except InputError as error:
            raise InputError(error.cause.replace(str(folder), "")) from None


def check_modules(
    written: InstanceTree, modules: Sequence[NewModule], workers: Workers, *, with_logic: bool
) -> Coverage | None:
    """Check the new modules of a tree that was read back, and say how their logic was checked.

    Raises InputError if it does not fit together, and InternalError if a module's logic is not
    what was meant.
    """
    pairs = [(_instance_as_built(written, module), module) for module in modules]
    if not with_logic:
        return None
    return Coverage.total(workers.map(partial(_check_logic, written), pairs, "reading back"))


def _instance_as_built(written: InstanceTree, module: NewModule) -> ModuleInstance:
    """Find an instance with the new logic, and check that only the right ones have it."""
    found = None
    for each in written.instances_of.get(module.name, ()):
        falls_back = any(child.module == module.fallback for child in each.children)
        if module.fallback and falls_back == (each.parameters == module.parameters):
            raise InputError(f"its parameters do not tell {each.path or module.name} from the rest")
        found = found or (None if falls_back else each)
    if found is None:
        raise InputError("it is inlined wherever it is used")
    return found


def _check_logic(written: InstanceTree, pair: tuple[ModuleInstance, NewModule]) -> Coverage:
    instance, module = pair
    _, entity, wires, names = module.netlist
    try:
        read = written.read(instance, instance.children, wires)
        return check_read_back(entity, read, wires, names)
    except (InputError, InternalError) as error:
        raise InternalError(f"{module.name} does not read back: {error}") from error
