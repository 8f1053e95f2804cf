"""Writes designs. The suffix of the output picks the writer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Effect, KeptWire, Memory, Port, Register
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.graph import Signal
from xlsshare.ir.lowering.clocking import on_explicit_clock, on_implicit_clock
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.ir.read_ports import without_idle_ports
from xlsshare.support.inputs import BLOCK_INPUTS
from xlsshare.writers.labels import labelled
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.verilog import write_verilog
from xlsshare.writers.verilog.header import ENUM_MACRO

_SUFFIXES = (".py", ".v", ".sv", ".ir")


def require_writable(design: Design, path: Path) -> None:
    """Raise InputError if the suffix is unknown, or if only XLS could make the netlist it names.

    No optimization could mend either, so checking first saves a long run that would end in vain.
    """
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(
            f"the suffix must be one of {' '.join(_SUFFIXES)} .patch", Place(str(path))
        )
    if suffix != ".ir":
        hardware_of(design)


def render(design: Design, path: Path) -> str:
    """Write a design as text, in the format that the suffix names."""
    if path.suffix.lower() == ".ir":
        from xlsshare.writers.xls import write_xls

        return write_xls(design, _banner(design))
    return source_text(design, path) or netlist_of(design, path).text


def source_text(design: Design, path: Path) -> str | None:
    """Give the source's own text, if it is one Verilog module in which nothing was gained."""
    source = design.source
    if not (design.keeps_text and source and source.text and design.is_as_read(design.main)):
        return None
    is_same_language = path.suffix.lower() == source.paths[0].suffix.lower()
    return f"// {_banner(design)}\n{source.text}" if is_same_language else None


def source_original(design: Design, path: Path) -> dict[Path, Path]:
    """Map an output to its source file if it is a copy of that, so that it gets its permissions."""
    return {path: design.source.paths[0]} if design.source and source_text(design, path) else {}


def netlist_of(design: Design, path: Path) -> Netlist:
    """Write a design as PyRTL or as Verilog, by the suffix."""
    require_writable(design, path)
    named = replace(design, entities=tuple(map(labelled, design.entities)))
    entity, signals = without_idle_ports(hardware_of(named)), named.main.graph.signals
    if path.suffix.lower() == ".py":
        from xlsshare.writers.pyrtl import write_pyrtl

        return write_pyrtl(on_implicit_clock(entity), _banner(design), signals)
    clocked = on_explicit_clock(entity) if entity.kind == "pyrtl" else entity
    return write_verilog(clocked, _banner(design), signals)


def _banner(design: Design) -> str:
    return f"Written by xlsshare. Fingerprint {fingerprint(design)}"


def left_out(design: Design, path: Path) -> Iterator[str]:
    """List a note for each thing that the design holds and the output's format does not."""
    suffix = path.suffix.lower()
    if suffix in (".ir", ".py"):
        if any(entity.relies_on_its_user for entity in design.entities):
            yield f"{path.name} does not check what was assumed; a .v netlist does, in simulation"
        for wire in (wire for entity in design.entities for wire in entity.each(KeptWire)):
            yield f"{wire.place}: {path.name} leaves out the wire {wire.name}; .v keeps it"
    if suffix == ".ir":
        return
    for entity in design.entities:
        for effect in entity.each(Effect):
            if effect.op in ("assert", "trace", "cover"):
                yield f"{effect.place}: {path.name} leaves out this {effect.op}; .ir keeps it"
        for port in entity.each(Port):
            if suffix != ".py" and port.verilog_type and port.verilog_type.enum:
                yield (
                    f"{port.place}: {path.name} declares {port.name} as {port.verilog_type.enum} "
                    f"only if {ENUM_MACRO} is defined, and otherwise as a plain vector"
                )


def to_pyrtl(design: Design) -> Any:
    """Make a new `pyrtl.Block` of a design. PyRTL's working block is left alone."""
    named = replace(design, entities=tuple(map(labelled, design.entities)))
    block, _ = block_of(on_implicit_clock(hardware_of(named)), named.main.graph.signals)
    setattr(block, BLOCK_INPUTS, design.inputs)
    return block


def block_of(
    entity: Entity, signals: Mapping[str, Signal] | None = None
) -> tuple[Any, dict[tuple[str, str], Any]]:
    """Make a `pyrtl.Block` of an entity. Give its registers and memories too, by kind and name.

    Runs the `.py` netlist, so that the file and the block cannot differ.
    """
    namespace: dict[str, Any] = {}
    from xlsshare.writers.pyrtl import write_pyrtl

    text, _, _, titles = write_pyrtl(entity, "", signals)
    exec(compile(text, f"<netlist of {entity.name!a}>", "exec"), namespace)
    block = namespace["build"]()
    failures = [port.failure for port in entity.each(Port) if port.failure]
    block.rtl_assert_dict.update(zip(list(block.rtl_assert_dict), failures, strict=True))
    held = {Memory.kind: block.memblock_by_name, Register.kind: block.wirevector_by_name}
    return block, {key: held[key[0]].get(title) for key, title in titles.items() if key[0] in held}
