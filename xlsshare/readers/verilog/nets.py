"""The one-bit nets of a flat module: what drives each, and what the source called it."""

import re
from collections.abc import Iterable, Sequence

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Attributes
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.wiring import CONSTANT, Run
from xlsshare.readers.verilog.elaborate import MARK, Json
from xlsshare.readers.verilog.staging import Stage

_NOT_THE_USERS = {
    MARK, "src", "init", "hdlname", "unused_bits", "top", "module_not_derived",
    "cells_not_processed", "single_bit_vector",
    "dynports", "nosync", "wiretype", "force_downto", "force_upto", "always_ff", "always_comb",
}  # fmt: skip


def spell(value: str) -> str:
    """A parameter's or an attribute's value from Yosys's JSON, as Verilog."""
    if re.fullmatch("[01]{32}", value):
        return str(int(value, 2) - (int(value[0]) << 32))
    if re.fullmatch("[01xz]+", value):
        return f"{len(value)}'" + (f"b{value}" if value.strip("01") else f"h{int(value, 2):x}")
    if re.fullmatch(r"-?\d+\.\d{6}", value):
        return value  # Yosys turns a real into this
    text = value[:-1] if re.fullmatch("[01xz]* +", value) else value
    escaped = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in text.encode())
    return f'"{"".join(escaped)}"'


def attributes_of(item: Json) -> Attributes:
    return tuple(
        (name, spell(value))
        for name, value in sorted(item["attributes"].items())
        if name not in _NOT_THE_USERS and value != MARK and not name.startswith("enum_")
    )


class Nets:
    def __init__(self, module: Json, stage: Stage) -> None:
        self.builder, self.stage = Builder(), stage
        self.undriven: dict[str, None] = {}
        self._drivers: dict[int, Run] = {}
        self._names: dict[int | str, str] = {}
        public = [(name, net) for name, net in module["netnames"].items() if not net["hide_name"]]
        for name, net in sorted(public, key=lambda n: (n[0].count("."), len(n[1]["bits"]), n[0])):
            for bit in net["bits"]:
                self._names.setdefault(bit, name)

    def place(self, item: Json) -> Place | None:
        return self.stage.place(item["attributes"].get("src", ""))

    def names(self, bits: Iterable[int | str]) -> list[str]:
        named = (self._names.get(bit) for bit in bits if isinstance(bit, int))
        return [name for name in dict.fromkeys(named) if name]

    def drive(self, bits: Sequence[int | str], value: int, place: Place | None) -> None:
        singles = (run.cut(k, 1) for run in self.builder.runs(value) for k in range(run.width))
        for bit, single in zip(bits, singles, strict=True):
            if not isinstance(bit, int) or bit in self._drivers:
                name = "".join(self.names([bit])) or "a net"
                raise InputError(f"{name} has more than one driver", place)
            self._drivers[bit] = single

    def supply(self, pin: Pin, bits: Sequence[int | str], place: Place | None) -> None:
        self.builder.origin = Origin(pin.name, place)
        self.drive(bits, self.builder.source(pin, len(bits)), place)

    def value(self, bits: Sequence[int | str]) -> int:
        """x, and a net that nothing drives, read as 0."""
        runs = []
        for bit in bits:
            if bit == "z":
                raise InputError("a three-state value (z) cannot be carried")
            if isinstance(bit, int) and bit in self._drivers:
                runs.append(self._drivers[bit])
            else:
                self.undriven |= dict.fromkeys(self.names([bit]))
                runs.append(Run(CONSTANT, int(bit == "1"), 1))
        return self.builder.wire(runs)
