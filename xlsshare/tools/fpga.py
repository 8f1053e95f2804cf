"""Yosys's flow for each family of FPGAs, and what the cells of its netlist add up to."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from xlsshare.cost.families import Resources
from xlsshare.errors import InputError

Cell = Mapping[str, Any]  # as Yosys writes it in JSON


class Flow(NamedTuple):
    """A Yosys command, and typical delays in picoseconds, which include some routing."""

    command: str
    lut: int
    carry: int  # through one carry cell
    dsp: int

    @property
    def script(self) -> list[str]:
        return [self.command, "json A:top"]


FLOWS = {
    "xc7": Flow("synth_xilinx -flatten -noiopad -noclkbuf", lut=600, carry=115, dsp=3500),
    "ecp5": Flow("synth_lattice -family ecp5", lut=800, carry=70, dsp=4000),
    "ice40up": Flow("synth_ice40 -dsp", lut=2800, carry=280, dsp=9000),
    "fpga": Flow("synth_ice40", lut=1200, carry=130, dsp=0),
}
# For each type of cell, the resource that it takes, and how much.
_RESOURCES = {
    r"LUT\d|INV|SB_LUT4|SRLC?(16|32)E": ("luts", 1),
    r"CCU2C|RAM(32|64)X1D|RAM128X1S": ("luts", 2),
    r"RAM(32|64)X1S": ("luts", 1),
    r"RAM(32|64)M|RAM128X1D|RAM256X1S": ("luts", 4),
    r"TRELLIS_DPR16X4": ("luts", 6),
    r"FD[CPRS]E(_1)?|LD[CP]E|TRELLIS_FF|SB_DFF\w*": ("flip_flops", 1),
    r"DSP48E1|MULT18X18D|SB_MAC16": ("dsps", 1),
    r"RAMB18E1|DP16KD|PDPW16KD|SB_RAM40_4K\w*": ("rams", 1),
    r"RAMB36E1": ("rams", 2),
}
_CARRY_INPUTS = ("CI", "CIN", "CYINIT")
_READ_ADDRESSES = re.compile(r"A\d*|ADDR[A-D]|DPRA\d*|RAD")  # of LUTs that are used as memory


def cells_in(log: str) -> list[Cell]:
    """Take the cells of the top module from the log of a `Flow.script`."""
    netlist, _ = json.JSONDecoder().raw_decode(log, log.rindex('{\n  "creator"'))
    return [cell for module in netlist["modules"].values() for cell in module["cells"].values()]


def resources_of(cells: list[Cell]) -> Resources:
    used = Counter[str]()
    for cell in cells:
        name, amount = _resource(cell["type"])
        used[name] += amount
    return Resources(*(used[name] for name in Resources._fields))


def _resource(cell_type: str) -> tuple[str, int]:
    found = (each for types, each in _RESOURCES.items() if re.fullmatch(types, cell_type))
    return next(found, ("", 0))


def longest_path(cells: list[Cell], flow: Flow) -> float:
    """Add up typical delays along the longest path. Yosys itself has none for most cells."""
    drivers = {
        bit: number
        for number, cell in enumerate(cells)
        for _, bit in _bits(cell, "output")
        if not _is_registered(cell)
    }
    inputs = [
        [(drivers.get(bit), _delay(cell, port, flow)) for port, bit in _timed_inputs(cell)]
        for cell in cells
    ]
    waits = {k: [each for each, _ in own if each is not None] for k, own in enumerate(inputs)}
    arrival: dict[int | None, float] = {None: 0}
    try:
        for number in TopologicalSorter(waits).static_order():
            arrival[number] = max((arrival[k] + delay for k, delay in inputs[number]), default=0)
    except CycleError:
        raise InputError("its netlist has a loop, as a latch makes, and cannot be timed") from None
    return max(arrival.values())


def _bits(cell: Cell, direction: str) -> Iterator[tuple[str, int]]:
    """Yield each port of one direction with each net on it. A constant is a string, and no net."""
    for port, bits in cell["connections"].items():
        if cell.get("port_directions", {}).get(port) == direction:
            yield from ((port, bit) for bit in bits if isinstance(bit, int))


def _timed_inputs(cell: Cell) -> list[tuple[str, int]]:
    is_memory = re.match(r"RAM\d|SRL|TRELLIS_DPR", cell["type"])
    inputs = _bits(cell, "input")
    return [each for each in inputs if not is_memory or _READ_ADDRESSES.fullmatch(each[0])]


def _is_registered(cell: Cell) -> bool:
    resource, _ = _resource(cell["type"])
    if resource == "dsps":
        return any(port == "CLK" for port, _ in _bits(cell, "input"))
    return resource in ("flip_flops", "rams")


def _delay(cell: Cell, port: str, flow: Flow) -> float:
    resource, _ = _resource(cell["type"])
    if resource == "dsps":  # only the factors pass through the multiplier
        return flow.dsp if re.fullmatch(r"[AB]\d*", port) else flow.dsp / 2
    if resource == "luts" and port not in _CARRY_INPUTS:
        return flow.lut
    return 0 if resource in ("flip_flops", "rams") else flow.carry
