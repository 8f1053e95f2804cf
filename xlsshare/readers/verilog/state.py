"""The boundary of a flat module: its ports, flip-flops, latches, memories and black boxes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Element, Initial, Instance, Latch, Memory, Port, Register, Reset
from xlsshare.ir.graph import Pin
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.cells import Bits
from xlsshare.readers.verilog.elaborate import MARK, Json
from xlsshare.readers.verilog.nets import Nets, attributes_of, spell

STORAGE = {"$dff": "CLK", "$adff": "CLK", "$aldff": "CLK", "$dlatch": "EN"}


class _Control(NamedTuple):
    """What the bits of one register have in common."""

    is_latch: bool
    clock: int | str
    rising: bool
    reset: int | str | None
    active_low: bool


class _Flop(NamedTuple):
    control: _Control
    d: int | str
    reset_value: int | str
    place: Place | None


def _number(digits: Sequence[int | str]) -> Initial:
    """Least significant digit first."""
    value = "".join("1" if digit == "1" else "0" for digit in reversed(digits))
    known = "".join("1" if digit in ("0", "1") else "0" for digit in reversed(digits))
    return Initial(int(value, 2), int(known, 2))


class Boundary:
    """Supplies every source at once. `reads` lists the sinks, for when the logic is built."""

    def __init__(self, module: Json, nets: Nets) -> None:
        self.nets = nets
        self.reads: list[tuple[Pin, Bits, Place | None]] = []
        self.elements: list[Element] = [
            self._port(name, port, module["netnames"][name])
            for name, port in module["ports"].items()
        ]
        self.elements += self._storage(module)
        for name, cell in sorted(module["cells"].items()):
            if cell["type"] == "$mem_v2":
                self.elements.append(self._memory(cell))
            elif not cell["type"].startswith("$"):
                self.elements.append(self._instance(name, cell))

    def _connect(
        self, pin: Pin, nets: Bits, place: Place | None, *, supplies: bool = False
    ) -> None:
        if supplies:
            self.nets.supply(pin, nets, place)
        elif nets:
            self.reads.append((pin, nets, place))

    def _port(self, name: str, port: Json, net: Json) -> Port:
        place, width, low = self.nets.place(net), len(port["bits"]), port.get("offset", 0)
        if port["direction"] == "inout":
            raise InputError(f"the inout port {name!r} cannot be carried", place)
        bounds = (low, low + width - 1) if port.get("upto") else (low + width - 1, low)
        made = Port(
            name,
            port["direction"],
            bits(width),
            signed=bool(port.get("signed")),
            bounds=None if bounds == (width - 1, 0) else bounds,
            attributes=attributes_of(net),
            place=place,
        )
        self._connect(made.pin(), port["bits"], place, supplies=made.direction == "input")
        return made

    def _flops(self, cell: Json) -> Iterator[tuple[int, _Flop]]:
        ports, settings, clock = cell["connections"], cell["parameters"], STORAGE[cell["type"]]
        place, reset = self.nets.place(cell), next((p for p in ("ARST", "ALOAD") if p in ports), "")
        values = ports.get("AD") or settings.get("ARST_VALUE", "0" * len(ports["Q"]))[::-1]
        if any(isinstance(value, int) for value in values):
            name = ", ".join(self.nets.names(ports["Q"]))
            raise InputError(f"{name}: an asynchronous load of a variable cannot be carried", place)
        control = _Control(
            clock == "EN",
            ports[clock][0],
            "1" in settings[f"{clock}_POLARITY"],
            ports[reset][0] if reset else None,
            "1" not in settings.get(f"{reset}_POLARITY", "1"),
        )
        for q, d, value in zip(ports["Q"], ports["D"], values, strict=False):
            yield q, _Flop(control, d, value, place)

    def _storage(self, module: Json) -> Iterator[Element]:
        """One element for each stretch of a variable whose bits are clocked and reset alike."""
        flops: dict[int | str, _Flop] = {}
        for cell in module["cells"].values():
            for q, flop in self._flops(cell) if cell["type"] in STORAGE else ():
                if flops.setdefault(q, flop) is not flop:
                    name = "".join(self.nets.names([q]))
                    raise InputError(f"{name} has more than one driver", flop.place)
        initial: dict[int | str, str] = {}
        for net in module["netnames"].values():
            digits = zip(net["bits"], net["attributes"].get("init", "")[::-1], strict=False)
            initial |= {bit: digit for bit, digit in digits if digit in "01"}
        ranked = sorted(
            module["netnames"].items(),
            key=lambda net: (net[1]["hide_name"], MARK not in net[1]["attributes"], net[0]),
        )
        for name, net in ranked:
            held = [(k, bit, flops.pop(bit, None)) for k, bit in enumerate(net["bits"])]
            for control, group in groupby(held, key=lambda row: row[2] and row[2].control):
                rows = [(k, bit, flop) for k, bit, flop in group if flop]
                if control:
                    low, high = (rows[end][0] + net.get("offset", 0) for end in (0, -1))
                    part = name if len(rows) == len(held) else f"{name}[{high}:{low}]"
                    start = _number([initial.get(bit, "x") for _, bit, _ in rows])
                    yield self._register(part, net, {bit: flop for _, bit, flop in rows}, start)

    def _register(self, name: str, net: Json, flops: dict[int, _Flop], start: Initial) -> Element:
        (control, _, _, place), width = next(iter(flops.values())), len(flops)
        marks, made = attributes_of(net), Element(name)
        if control.is_latch:
            made = Latch(name, width, not control.rising, start, attributes=marks, place=place)
        else:
            value = _number([flop.reset_value for flop in flops.values()]).value
            reset = None if control.reset is None else Reset(value, True, control.active_low)
            made = Register(
                name,
                bits(width),
                control.rising,
                reset=reset,
                initial=start,
                attributes=marks,
                place=place,
            )
        self._connect(made.pin("q"), list(flops), place, supplies=True)
        self._connect(made.pin("d"), [flop.d for flop in flops.values()], place)
        self._connect(made.pin("enable" if control.is_latch else "clock"), [control.clock], place)
        self._connect(made.pin("reset"), [] if control.reset is None else [control.reset], place)
        return made

    def _memory(self, cell: Json) -> Memory:
        settings, place = cell["parameters"], self.nets.place(cell)
        name = settings["MEMID"].removeprefix("\\")
        width, size, offset, reads, writes = (
            int(settings[key], 2) for key in ("WIDTH", "SIZE", "OFFSET", "RD_PORTS", "WR_PORTS")
        )
        if "1" in settings["RD_CLK_ENABLE"] or (writes and "0" in settings["WR_CLK_ENABLE"]):
            raise InputError(f"the memory {name!r} is written without a clock", place)
        if offset >> 31:
            raise InputError(f"the memory {name!r} has negative addresses", place)
        edges = tuple(digit == "1" for digit in settings["WR_CLK_POLARITY"][::-1][:writes])
        start, marks = _number(settings["INIT"][::-1]), attributes_of(cell)
        made = Memory(name, width, size, offset, reads, edges, start, attributes=marks, place=place)

        def share(port: str, index: int, count: int) -> Bits:
            nets: Bits = cell["connections"][port]
            each = len(nets) // count
            return nets[index * each : (index + 1) * each] or ["0"]

        for k in range(reads):
            self._connect(made.read_pin(k, "address"), share("RD_ADDR", k, reads), place)
            self._connect(
                made.read_pin(k, "data"), share("RD_DATA", k, reads), place, supplies=True
            )
        for k in range(writes):
            self._connect(made.write_pin(k, "clock"), share("WR_CLK", k, writes), place)
            self._connect(made.write_pin(k, "address"), share("WR_ADDR", k, writes), place)
            self._connect(made.write_pin(k, "data"), share("WR_DATA", k, writes), place)
            self._connect(made.write_pin(k, "mask"), share("WR_EN", k, writes), place)
        return made

    def _instance(self, name: str, cell: Json) -> Instance:
        place, ports = self.nets.place(cell), []
        for port, nets in sorted(cell["connections"].items()):
            direction = cell.get("port_directions", {}).get(port)
            if direction not in ("input", "output"):
                cause = f"port {port!r} of {name!r} is neither an input nor an output"
                raise InputError(cause, place)
            if nets:
                ports.append((port, direction, bits(len(nets))))
                pin = Pin(Instance.kind, name, port)
                self._connect(pin, nets, place, supplies=direction == "output")
        settings = tuple((key, spell(value)) for key, value in sorted(cell["parameters"].items()))
        marks = attributes_of(cell)
        return Instance(
            name, cell["type"], tuple(ports), settings, True, attributes=marks, place=place
        )
