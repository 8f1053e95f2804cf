"""Which driver each bit of each signal has, once all processes have run."""

from collections.abc import Iterable
from typing import NamedTuple

from pyslang.ast import NetType

from xlsshare.errors import InputError
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog.draft import Draft, Driver, Signal
from xlsshare.readers.verilog.segments import Segments, Span
from xlsshare.readers.verilog.slang import ExpressionKind, Symbol, SymbolKind, find_all

_Kind = NetType.NetKind
_WIRED = {_Kind.WAnd: Op.AND, _Kind.TriAnd: Op.AND, _Kind.WOr: Op.OR, _Kind.TriOr: Op.OR}
_PULLED = {_Kind.Supply0: 0, _Kind.Tri0: 0, _Kind.Supply1: -1, _Kind.Tri1: -1}


class Piece(NamedTuple):
    """Adjacent bits of a signal, and the one thing that decides their value."""

    span: Span
    driver: Driver | None = None
    constant: int | None = None  # a value that never changes, where there is no driver
    error: InputError | None = None  # to raise only if the design needs these bits


class DriverMap:
    """The drivers and the initial values of every signal, by ranges of bits."""

    def __init__(self, draft: Draft, drivers: Iterable[Driver], initial: Iterable[Driver]) -> None:
        self._draft, self._b = draft, draft.b
        self._drivers: dict[Signal, Segments[Driver | InputError]] = {}
        self._initial: dict[Signal, Segments[Driver]] = {}
        self._assigned_in_dead_code: set[Symbol] | None = None
        for driver in drivers:
            self._add(driver)
        for driver in initial:
            self._initial.setdefault(driver.signal, Segments()).put(driver.span, driver)

    def _add(self, driver: Driver) -> None:
        """Record a driver. A second driver of the same bits is an error, except on a wired net."""
        segments = self._drivers.setdefault(driver.signal, Segments())
        if _net_kind(driver.signal) in (_Kind.Supply0, _Kind.Supply1):
            cause = f"{driver.signal.name} is a supply, which overrides this driver"
            segments.put(driver.span, InputError(cause, driver.place))
            return
        for span, earlier in segments.get(driver.span):
            op = _WIRED.get(_net_kind(driver.signal)) if earlier else None
            if earlier is None:
                segments.put(span, driver)
            elif op and isinstance(earlier, Driver):
                value = self._b.make(
                    op, span.width, [self.bits(earlier, span), self.bits(driver, span)]
                )
                segments.put(span, driver._replace(low=span.low, width=span.width, value=value))
            else:
                segments.put(
                    span, InputError(f"{driver.signal.name} has more than one driver", driver.place)
                )

    def bits(self, driver: Driver, span: Span) -> int:
        """The part of a driver's value that goes to these bits of its signal."""
        return self._b.slice(driver.value, span.low - driver.low, span.width)

    def is_storage(self, driver: Driver) -> bool:
        """Whether a driver is a flip-flop or a latch."""
        if driver.flip_flop:
            return True
        return driver.assigned is not None and not self._draft.is_always_true(driver.assigned)

    def drivers_of(self, signal: Signal, span: Span) -> list[Driver]:
        """The drivers that have these bits to themselves, from the bottom up."""
        found = self._drivers[signal].get(span) if signal in self._drivers else []
        return [d for part, d in found if isinstance(d, Driver) and d.span == part]

    def pieces(self, signal: Signal, span: Span) -> list[Piece]:
        """Split a span of a signal into pieces that each have one driver, constant or error."""
        if error := self._draft.unreadable.get(signal.symbol):
            return [Piece(span, error=error)]
        pieces = []
        for part, found in self._drivers.get(signal, Segments()).get(span):
            if isinstance(found, Driver):
                pieces.append(Piece(part, found))
            elif found:
                pieces.append(Piece(part, error=found))
            else:
                for unset, value in self.initial_values(signal, part):
                    pieces.append(
                        self._undriven(signal, unset)
                        if value is None
                        else Piece(unset, constant=value)
                    )
        return pieces

    def has_initial_value(self, signal: Signal) -> bool:
        return signal in self._initial

    def initial_values(self, signal: Signal, span: Span) -> list[tuple[Span, int | None]]:
        """The span in pieces, each with its value at time 0, or None if that is x."""
        values: list[tuple[Span, int | None]] = []
        for part, driver in self._initial.get(signal, Segments()).get(span):
            if driver:
                values.append((part, self.bits(driver, part)))
            else:
                values.append((part, self._b.const(0, part.width) if signal.is_two_state else None))
        return values

    def _undriven(self, signal: Signal, span: Span) -> Piece:
        """The piece for bits that have neither a driver nor an initial value.

        A supply or a pulled net has its level, and a variable that dead code assigns is x. Anything
        else is an error.
        """
        if (level := _PULLED.get(_net_kind(signal))) is not None:
            return Piece(span, constant=self._b.const(level, span.width))
        if signal.symbol in self._dead_code_targets():
            return Piece(span, constant=self._draft.unknown(span.width))
        which = "" if span.width == signal.width else "some bits of "
        advice = "assign it, with x if its value does not matter"
        error = InputError(f"nothing drives {which}{signal.name}; {advice}", signal.place)
        return Piece(span, error=error)

    def _dead_code_targets(self) -> set[Symbol]:
        """Variables that are x only because a parameter switches their assignments off."""
        if self._assigned_in_dead_code is None:
            self._assigned_in_dead_code = {
                assignment.left.getSymbolReference()
                for statement in self._draft.dead_statements.values()
                for assignment in find_all(statement, ExpressionKind.Assignment)
            } - {None}
        return self._assigned_in_dead_code


def _net_kind(signal: Signal) -> object:
    is_net = signal.symbol is not None and signal.symbol.kind == SymbolKind.Net
    return signal.symbol.netType.netKind if is_net else None
