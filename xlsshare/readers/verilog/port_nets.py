"""Makes one net of the two sides of a port, where the direction of the port is not all there is.

A simulator joins a net to the net that a port connects it to, whatever the port's direction. That
shows only if the net has a second driver or a pull. Any other input or output is an assignment,
which keeps the names on both of its sides.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError, Place
from xlsshare.readers.verilog.connections import pull_process
from xlsshare.readers.verilog.draft import Draft, Driver, Signal
from xlsshare.readers.verilog.drivers import PULLED
from xlsshare.readers.verilog.effects import indices_of, names_assigned, parts_of
from xlsshare.readers.verilog.execution import Job
from xlsshare.readers.verilog.nets import WIRED
from xlsshare.readers.verilog.processes import Process
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import NAMES, Expression, Symbol, SymbolKind, find_all, width_of


class _Connection(NamedTuple):
    """A port of an instance, and what its parent connects to it."""

    instance: Symbol
    port: Symbol
    outside: Expression


class PortNets:
    """The ports of the inlined instances that have a net on both sides."""

    def __init__(self, draft: Draft, jobs: list[Job]) -> None:
        """A pull that a joined net brings along is added to `jobs`."""
        self._draft, self._jobs = draft, jobs
        self._one_way: list[_Connection] = []
        self._pulled_at: set[Place | None] = set()  # the instances that have a tri0 or tri1 port

    def join(self, instance: Symbol, port: Symbol, outside: Expression) -> None:
        """Make the inside of a port another name for what is connected to it."""
        draft, inside, place = self._draft, port.internalSymbol, self._draft.place_of(instance)
        kind = inside.netType.netKind if inside.kind == SymbolKind.Net else None
        nets = (net for net in self._behind(outside) if net.kind == SymbolKind.Net)
        if kind in WIRED and any(WIRED.get(net.netType.netKind) != WIRED[kind] for net in nets):
            cause = f"the port {port.name!r} joins nets of different types, which cannot be carried"
            raise InputError(cause, place)
        draft.aliases[inside] = outside
        if kind in PULLED:
            pull = partial(pull_process, draft, [outside], PULLED[kind], place)
            self._jobs.append(Job(pull, instance))
            self._pulled_at.add(place)

    def add_one_way(self, instance: Symbol, port: Symbol, outside: Expression) -> None:
        """Record an input or an output that is an assignment, unless its net proves contested."""
        inside = port.internalSymbol
        if port.internalExpr is None and inside is not None and inside.kind == SymbolKind.Net:
            self._one_way.append(_Connection(instance, port, outside))

    def join_contested(self, processes: Sequence[Process]) -> bool:
        """Join the two sides of each port whose net has several drivers. False if none does.

        After True, the processes must run again. An input of the top that is driven inside is
        refused.
        """
        draft, top = self._draft, self._draft.design.top
        drivers = [driver for process in processes for driver in process.drivers]
        contested = _contested(drivers)
        # The type of an inner port only stands in for a connection. The top's input is one.
        own = _contested(d for d in drivers if not d.is_pull or d.place not in self._pulled_at)
        for port in (each for each in top.body.portList if each.kind == SymbolKind.Port):
            if port.direction == ArgumentDirection.In and port.internalSymbol in own:
                cause = f"the input {port.name!r} is also driven or pulled inside {top.name}"
                draft.refusals.append(InputError(cause, draft.place_of(port)))
                draft.unreadable[port.internalSymbol] = draft.refusals[-1]
        chosen, others = list[_Connection](), list[_Connection]()
        for each in self._one_way:
            (chosen if self._is_two_way(each, contested) else others).append(each)
        self._one_way = others
        for each in chosen:
            with draft.going_on(each.instance):
                self.join(*each)
        return bool(chosen)

    def _is_two_way(self, connection: _Connection, contested: set[Symbol]) -> bool:
        """Say whether a port must be one net: what it drives has another driver or a pull."""
        _, port, outside = connection
        inside = port.internalSymbol
        if port.direction == ArgumentDirection.In:
            matters = inside in contested or inside.netType.netKind in PULLED
        else:
            matters = bool(contested) and not contested.isdisjoint(self._behind(outside))
        return matters and width_of(outside.type) == width_of(port.type) and self._is_net(outside)

    def _is_net(self, outside: Expression) -> bool:
        """Say whether an expression is fixed bits of nets, and nothing else."""
        is_named = len(list(parts_of(outside))) == len(list(names_assigned(outside)))
        read = (name.symbol for index in indices_of(outside) for name in find_all(index, *NAMES))
        is_fixed = all(each.kind not in (SymbolKind.Net, SymbolKind.Variable) for each in read)
        return (
            is_named and is_fixed and all(n.kind == SymbolKind.Net for n in self._behind(outside))
        )

    def _behind(self, outside: Expression) -> list[Symbol]:
        names = names_assigned(outside)
        return [each for name in names for each in self._draft.variables_behind(name.symbol)]


def _contested(drivers: Iterable[Driver]) -> set[Symbol]:
    """Find the nets of which some bit has several drivers. A pull counts as one."""
    driven: dict[Signal, list[Span]] = {}
    for driver in drivers:
        driven.setdefault(driver.signal, []).append(driver.span)
    return {
        signal.symbol
        for signal, spans in driven.items()
        if len(spans) > 1 and signal.net_kind
        if any(lower.high > upper.low for lower, upper in pairwise(sorted(spans)))
    }
