"""Which drivers each bit of each signal has, once all processes have run."""

from collections.abc import Iterable
from typing import NamedTuple

from pyslang.ast import NetType

from xlsshare.errors import InputError
from xlsshare.readers.verilog.draft import Draft, Driver, Signal
from xlsshare.readers.verilog.hidden_drivers import HiddenDrivers
from xlsshare.readers.verilog.segments import Segments, Span

_Kind = NetType.NetKind
PULLED = {_Kind.Tri0: 0, _Kind.Tri1: 1}
_SUPPLIES = {_Kind.Supply0: 0, _Kind.Supply1: 1}


class Piece(NamedTuple):
    """Adjacent bits of a signal, and what decides their value. If nothing does, they are x or z."""

    span: Span
    drivers: tuple[Driver, ...] = ()  # only a net has several
    constant: int | None = None  # a value that never changes, where there is no driver
    error: InputError | None = None  # to raise only if the design needs these bits
    pull: int | None = None  # the level of a net while no driver is on


class DriverMap:
    """The drivers and the initial values of every signal, by ranges of bits."""

    def __init__(self, draft: Draft, drivers: Iterable[Driver], initial: Iterable[Driver]) -> None:
        """Index drivers and initial values by their bits. Of initial values, the last wins."""
        self._draft, self._b = draft, draft.b
        self._drivers: dict[Signal, Segments[tuple[Driver, ...]]] = {}
        self._initial: dict[Signal, Segments[Driver]] = {}
        self._hidden = HiddenDrivers(draft)
        for driver in drivers:
            segments = self._drivers.setdefault(driver.signal, Segments())
            for span, earlier in segments.get(driver.span):
                segments.put(span, (*(earlier or ()), driver))
        for driver in initial:
            self._initial.setdefault(driver.signal, Segments()).put(driver.span, driver)

    def bits(self, driver: Driver, span: Span) -> int:
        """Give the part of a driver's value that goes to these bits of its signal."""
        return self._b.slice(driver.value, span.low - driver.low, span.width)

    def is_storage(self, driver: Driver) -> bool:
        """Say whether a driver is a flip-flop or a latch."""
        if driver.flip_flop:
            return True
        return driver.assigned is not None and not self._draft.is_always_true(driver.assigned)

    def drivers_of(self, signal: Signal, span: Span) -> list[Driver]:
        """List the drivers that are the only ones of their bits in a span, from the bottom up."""
        found = self._drivers[signal].get(span) if signal in self._drivers else []
        sole = ((part, each[0]) for part, each in found if each and len(each) == 1)
        return [driver for part, driver in sole if driver.span == part]

    def pieces(self, signal: Signal, span: Span) -> list[Piece]:
        """Split a span of a signal into pieces whose bits are driven alike."""
        if error := self._draft.unreadable.get(signal.symbol):
            return [Piece(span, error=error)]
        pieces = []
        for part, found in self._drivers.get(signal, Segments()).get(span):
            if found:
                pieces.append(self._driven(signal, part, found))
                continue
            for unset, value in self.initial_values(signal, part):
                is_set = value is not None
                pieces.append(
                    Piece(unset, constant=value) if is_set else self._undriven(signal, unset)
                )
        return pieces

    def has_initial_value(self, signal: Signal) -> bool:
        return signal in self._initial

    def initial_values(self, signal: Signal, span: Span) -> list[tuple[Span, int | None]]:
        """Split a span into pieces, each with its value at time 0, or None if that is x."""
        values: list[tuple[Span, int | None]] = []
        for part, driver in self._initial.get(signal, Segments()).get(span):
            if driver:
                values.append((part, self.bits(driver, part)))
            else:
                values.append((part, self._b.const(0, part.width) if signal.is_two_state else None))
        return values

    def _driven(self, signal: Signal, span: Span, found: tuple[Driver, ...]) -> Piece:
        """Make the piece for bits that have drivers, of which some may be pulls.

        It holds an error if they conflict: on a supply, on a variable, or by pulling both ways.
        """
        kind, place = signal.net_kind, found[-1].place
        if len(found) == 1 and not found[0].is_pull and kind in (None, _Kind.Wire):
            return Piece(span, found)
        drivers = tuple(driver for driver in found if not driver.is_pull)
        levels = {self._b.constant(self.bits(each, span)) != 0 for each in found if each.is_pull}
        levels |= {bool(PULLED[kind])} if kind in PULLED else set()
        if kind in _SUPPLIES:
            cause = f"{signal.name} is a supply, which overrides this driver"
        elif len(levels) > 1:
            cause = f"{signal.name} is pulled both up and down"
        elif kind is None and len(found) > 1:
            cause = f"{signal.name} has more than one driver"
        else:
            return Piece(span, drivers, pull=int(levels.pop()) if levels else None)
        return Piece(span, error=InputError(cause, place))

    def _undriven(self, signal: Signal, span: Span) -> Piece:
        """Make the piece for bits that have neither a driver nor an initial value."""
        if (level := _SUPPLIES.get(signal.net_kind)) is not None:
            return Piece(span, constant=self._b.const(-level, span.width))
        return Piece(span, error=self._hidden.refusal(signal), pull=PULLED.get(signal.net_kind))
