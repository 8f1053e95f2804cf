"""Verilog and SystemVerilog in, through Yosys."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Declaration, Design, Entity
from xlsshare.ir.graph import Origin
from xlsshare.ir.paths import components, dependencies, loops
from xlsshare.readers.options import ReadOptions
from xlsshare.readers.verilog.cells import CELLS, Cell, split_by_bit
from xlsshare.readers.verilog.elaborate import MARK, Json, elaborate
from xlsshare.readers.verilog.nets import Nets, attributes_of, spell
from xlsshare.readers.verilog.staging import Stage
from xlsshare.readers.verilog.state import STORAGE, Boundary

_DROPPED = {"$check": "an assertion", "$assert": "an assertion", "$print": "a $display"}
_REFUSED = {
    "$dffsr": "a flip-flop with both an asynchronous set and an asynchronous reset",
    "$tribuf": "a three-state driver",
}


def read_verilog(paths: list[Path], options: ReadOptions) -> Design:
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(Path(folder), paths, options)
        top = stage.top()
        modules = elaborate(stage, top, options.parameters)
    module = modules.get(top) or next(m for m in modules.values() if "top" in m["attributes"])
    nets = Nets(module, stage)
    boundary = Boundary(module, nets)
    for cell in _ordered(list(_logic(module, nets)), nets):
        place, output = nets.place(cell), cell["connections"]["Y"]
        name = "".join(nets.names(output)[:1]) or f"{cell['type'][1:]}_{place.line if place else 0}"
        nets.builder.origin = Origin(name, place)
        try:
            value = CELLS[cell["type"]](Cell(cell, nets.builder, nets.value))
        except InputError as error:
            raise error.at(place) from None
        nets.drive(output, nets.builder.resize(value, len(output)), place)
    sinks = {}
    for pin, bits, place in boundary.reads:
        try:
            sinks[pin] = nets.value(bits)
        except InputError as error:
            raise InputError(f"{pin}: {error.cause}", place) from None
    settings = sorted(module.get("parameter_default_values", {}).items())
    entity = Entity(
        top,
        "module",
        nets.builder.finish(sinks),
        tuple(boundary.elements),
        tuple(_stubs(modules, module, nets)),
        tuple((name, spell(value)) for name, value in settings),
        attributes_of(module),
        nets.place(module),
    )
    _refuse_memory_loops(entity)
    return Design(top, (entity,), top, notes=tuple(_notes(module, nets)), path=str(paths[0]))


def _logic(module: Json, nets: Nets) -> Iterator[Json]:
    for cell in module["cells"].values():
        kind = cell["type"]
        if kind in CELLS:
            yield cell
        elif kind.startswith("$") and kind not in (*STORAGE, *_DROPPED, "$mem_v2", "$scopeinfo"):
            names = ", ".join(nets.names(cell["connections"].get("Q", ())))
            cause = f"{_REFUSED.get(kind, f'the construct {kind}')} cannot be carried"
            raise InputError(f"{names}: {cause}" if names else cause, nets.place(cell))


def _waits(cells: list[Json]) -> list[list[int]]:
    drivers = {bit: at for at, cell in enumerate(cells) for bit in cell["connections"]["Y"]}
    reads = ((bits for port, bits in c["connections"].items() if port != "Y") for c in cells)
    return [
        list(dict.fromkeys(drivers[bit] for bits in ports for bit in bits if bit in drivers))
        for ports in reads
    ]


def _ordered(cells: list[Json], nets: Nets) -> list[Json]:
    """Drivers first. A vector that feeds itself bit to bit, as a carry chain does, is no loop."""
    if looped := {at for loop in loops(_waits(cells)) for at in loop}:
        parts = (split_by_bit(cell) if at in looped else [cell] for at, cell in enumerate(cells))
        cells = [cell for part in parts for cell in part]
        for loop in loops(_waits(cells)):
            names = nets.names(bit for at in loop for bit in cells[at]["connections"]["Y"])
            cause = f"a combinational loop runs through {', '.join(names[:8]) or 'this logic'}"
            raise InputError(cause, nets.place(cells[loop[0]]))
    return [cells[at] for (at,) in components(_waits(cells))]


def _refuse_memory_loops(entity: Entity) -> None:
    for loop in loops(dependencies(replace(entity, elements=tuple(entity.each(Memory))))):
        for memory in entity.each(Memory):
            reads = (memory.read_pin(port, "data") for port in range(memory.reads))
            if any(entity.graph.sources.get(pin) in loop for pin in reads):
                raise InputError(f"a combinational loop runs through {memory.name}", memory.place)


def _stubs(modules: Json, top: Json, nets: Nets) -> Iterator[Declaration]:
    """A netlist stands in for the top's file, so the black boxes declared there go with it."""
    home, used = nets.place(top), {cell["type"] for cell in top["cells"].values()}
    for name, module in sorted(modules.items()):
        place = nets.place(module)
        if name in used and home and place and place.path == home.path:
            text = nets.stage.excerpt(module["attributes"]["src"])
            yield Declaration("stub", name, f"(* blackbox *)\n{text}")


def _notes(module: Json, nets: Nets) -> Iterator[str]:
    for cell in module["cells"].values():
        if cell["type"] in _DROPPED:
            yield f"{nets.place(cell) or nets.stage.first}: {_DROPPED[cell['type']]} is left out"
    for name, net in module["netnames"].items():
        is_logic = MARK not in net["attributes"] and name not in module["ports"]
        if is_logic and not net["hide_name"] and attributes_of(net):
            yield f"{nets.place(net)}: the wire {name} is not kept, nor are its attributes"
    if nets.undriven:
        yield f"nothing drives some bits of {', '.join(list(nets.undriven)[:8])}: they read as 0"
