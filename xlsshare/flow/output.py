"""Writes a design, after reading its netlist back and checking it."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xlsshare.equivalence.read_back import Coverage, check_read_back
from xlsshare.errors import InputError, InternalError, Place
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.support.files import AnyPath, check_outputs, names_a_folder, readers_of, write_files
from xlsshare.support.inputs import guarding_inputs
from xlsshare.support.workers import Workers, available_cores, can_fork
from xlsshare.writers import diff, netlist_of, render, source_original, source_text
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.tree import ChangedFile, changed_files, tree_originals
from xlsshare.writers.verilog.header import element_selects

_MIN_WIRES_FOR_A_WORKER = 1000  # fewer would not repay its start
_MAX_WORKERS = 4  # each parses the whole text, so more would add memory and save little time


class Output(NamedTuple):
    """The text of a file, and how much of it was checked."""

    text: str
    coverage: Coverage | None  # None if the text was not read back
    is_source: bool = False  # the text is the source's own


def save(
    design: Design, path: AnyPath, *, verify: bool = True, jobs: int | None = None
) -> Coverage | None:
    """Write a design as `.py` (PyRTL), `.v` or `.sv`, or `.ir`. The file appears whole.

    With `verify`, PyRTL and Verilog are first read back and checked against the design. A path
    that ends with a slash takes the tree of a design that was optimized with `keep_hierarchy`, and
    one that ends with `.patch` or `.diff` takes the changes in that tree.
    A file that was read to load or optimize the design is never overwritten. A large Verilog
    netlist is read back on `jobs` cores, by default all.

    Returns how many values of a netlist were proved and how many only simulated, or None if no
    netlist was read back. For a tree, `Result.read_back` has that.
    """
    with guarding_inputs(design.inputs):
        if names_a_folder(path):
            write_files(*tree_under(design, Path(path)))
            return None
        check_outputs([Path(path)])
        if names_a_patch(path):
            text = diff.unified_diff(changes_for(design, Path(path)))
            write_files({Path(path): text}, quoted_original(design, Path(path)))
            return None
        output = output_for(design, Path(path), verify=verify, jobs=jobs or available_cores())
        write_files({Path(path): output.text}, source_original(design, Path(path)))
        return output.coverage


def tree_under(design: Design, folder: Path) -> tuple[dict[Path, bytes], dict[Path, Path]]:
    """Give the files of a design's tree in a folder, and their originals, for `write_files`."""
    if design.tree is None or design.source is None:
        cause = "a folder takes only a Verilog design that was optimized with keep_hierarchy=True"
        raise InputError(cause, Place(str(folder)))
    files = {folder / name: data for name, data in design.tree.items()}
    return files, tree_originals(design.source, folder)


def names_a_patch(path: AnyPath) -> bool:
    return not names_a_folder(path) and Path(path).suffix.lower() in diff.SUFFIXES


def changes_for(design: Design, patch: Path) -> list[ChangedFile]:
    """List the files that a patch for a design changes."""
    if design.tree is None or design.source is None:
        cause = "a patch takes only a Verilog design that was optimized with keep_hierarchy=True"
        raise InputError(cause, Place(str(patch)))
    return changed_files(design.source, design.tree)


def quoted_original(design: Design, path: Path) -> dict[Path, Path]:
    """Map a patch or report to the most private source it quotes, whose permissions it gets."""
    changes = changed_files(design.source, design.tree) if design.source and design.tree else []
    sources = [each.path for each in changes]
    return {path: min(sources, key=readers_of)} if sources else {}


def output_for(design: Design, path: Path, *, verify: bool = True, jobs: int = 1) -> Output:
    """Return the text for a file. Raises InternalError unless it reads back as the design."""
    if text := source_text(design, path):
        return Output(text, None, is_source=True)
    if not verify or path.suffix.lower() == ".ir":
        return Output(render(design, path), None)
    netlist = netlist_of(design, path)
    try:
        if path.suffix.lower() == ".py":
            coverage = _check_pyrtl(netlist, path)
        else:
            coverage = _check_verilog(netlist, path, jobs)
    except (InputError, InternalError) as error:
        raise InternalError(f"{path} does not read back as the design: {error}") from error
    return Output(netlist.text, coverage)


def _check_pyrtl(netlist: Netlist, path: Path) -> Coverage:
    from xlsshare.readers.pyrtl import read_netlist

    found = read_netlist(netlist.text, path, netlist.wires)
    return check_read_back(netlist.entity, found, netlist.wires, netlist.names)


def _check_verilog(netlist: Netlist, path: Path, jobs: int) -> Coverage:
    """Read a netlist back and check it. Of a large one, each worker checks a share of the wires."""

    def check(share: list[str]) -> Coverage:
        skipped = netlist.wires.keys() - share
        found = _read_verilog(netlist, path, skipped)
        return check_read_back(netlist.entity, found, netlist.wires, netlist.names, skipped)

    wires = list(netlist.wires)
    count = min(jobs, _MAX_WORKERS, len(wires) // _MIN_WIRES_FOR_A_WORKER)
    if count < 2 or not can_fork():
        return check(wires)
    shares = [wires[k * len(wires) // count : (k + 1) * len(wires) // count] for k in range(count)]
    checks = [(path.name, partial(check, share)) for share in shares]
    return Coverage.total(Workers(count).run(checks, "reading back"))


def _read_verilog(netlist: Netlist, path: Path, skipped: Collection[str]) -> Entity:
    """Read a netlist back, without the text copied from the source, which may need its files."""
    from xlsshare.readers.verilog import read_netlist

    entity, text = netlist.entity, netlist.text
    for role, name, carried in entity.declarations:
        if role in ("prelude", "stub"):
            before, found, after = text.partition(f"\n{carried}\n")
            if not found:
                raise InternalError(f"the definition of {name} is missing")
            text = before + "\n" * found.count("\n") + after
    boxes = {netlist.names[box.pin()[:2]]: box for box in entity.each(Instance)}
    text = " ".join(_enum_stand_ins(entity)) + text
    return read_netlist(text, path, entity.name, boxes, netlist.wires, skipped)


def _enum_stand_ins(entity: Entity) -> Iterator[str]:
    """Yield a vector typedef for each enum that an instance's port needs, for reading back."""
    packages: dict[str, dict[str, None]] = {}
    for box in entity.each(Instance):
        widths = {port: type_.width for port, _, type_ in box.ports}
        for port, exact in box.verilog_types:
            if exact.enum:
                package, _, name = exact.enum.rpartition("::")
                width = widths[port] // len(element_selects(exact))
                packages.setdefault(package, {})[f"typedef logic [{width - 1}:0] {name};"] = None
    for package, types in packages.items():
        yield f"package {package}; {' '.join(types)} endpackage" if package else " ".join(types)
