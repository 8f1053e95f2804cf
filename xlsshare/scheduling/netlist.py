"""Builds the units, multiplexers and registers that run a schedule."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import zip_longest
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Origin, Pin, fan_in
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, runs_of
from xlsshare.scheduling.adapters import Adapted
from xlsshare.scheduling.controller import Controller
from xlsshare.scheduling.rings import Rings
from xlsshare.scheduling.storage import Demand, Producer, Route, Storage, Store, normalized
from xlsshare.support.collect import grouped

Word = list[Demand]  # for each bit of a port
_ZERO = Run(CONSTANT, 0, 1)


class Carrier(NamedTuple):
    """A register that was added to carry values between phases."""

    name: str
    width: int
    value: int
    enable: int | None
    store: Store


class Timing(NamedTuple):
    """When the boundary supplies and needs its values."""

    sources: Mapping[Pin, int]  # the phase of each that is there in only one
    changing: Collection[Pin]  # the state that is written before the last phase
    sinks: Mapping[Pin, Sequence[Sequence[int]]]  # for each bit, the phases that read it
    ports: Mapping[Pin, Pin]  # for a read that shares a port, the read whose port that is
    may_move: Mapping[Pin, Pin]  # the state that may be in rings, each with its data sink


class Netlist:
    """The datapath of a schedule, in `b`. It gives the value of each sink in its phases."""

    def __init__(
        self,
        b: Builder,
        adapted: Adapted,
        timing: Timing,
        controller: Controller,
        names: Mapping[int, str],
        new_register: Callable[[str], tuple[str, Pin]],
        model: CostModel,
        *,
        is_timed: bool,
    ) -> None:
        """Build the units, the registers between phases, and the multiplexers that join them.

        Each bit of a port or sink has a `Demand`: the bit that it needs in each phase. `Storage`
        allocates registers and finds wires that meet those demands. The results are `sinks` and
        `carriers`. With `is_timed`, nothing lengthens a path to save area.
        """
        self._b, self._controller = b, controller
        self._graph = graph = adapted.transformation.after
        self._origins = {m[0]: Origin(names[unit]) for unit, m in adapted.units.items() if m}
        units = self._units(adapted, timing)
        producers = _producers(adapted, units, timing, is_timed=is_timed)
        self._ports = {
            base: [
                self._port_demands(
                    {adapted.phases[at]: graph.nodes[at].args[port] for at in members}
                )
                for port in range(len(graph.nodes[base].args))
            ]
            for base, members in units.items()
        }
        sinks = {
            pin: self._sink_demands(graph.sinks[pin], when) for pin, when in timing.sinks.items()
        }
        sinks |= self._address_demands(timing)
        self.in_rings: dict[Pin, list[int]] = {}  # the bits of the state that move in every phase
        rings = self._rings(timing, sinks, producers, controller.phases)
        words = [*(word for ports in self._ports.values() for word in ports), *sinks.values()]
        demands = dict.fromkeys(normalized(demand)[0] for word in words for demand in word)
        self._storage = Storage(
            demands, producers, len(graph.nodes), model, rings.wire, may_merge=not is_timed
        )

        self._routes: dict[Demand, Route] = {}
        stored = self._route_all(demands)
        self._values: dict[int, int] = {}  # by base
        self._wires: dict[Demand | tuple[int, int], Run] = {}  # by demand, or by a register's bit
        registers = {}
        for base, bits in stored.items():
            name, pin = new_register(self._name(self._storage.stores[base].unit))
            registers[base], value = name, b.source(pin, len(bits))
            self._wires |= {(base, bit): Run(value, k, 1) for k, bit in enumerate(bits)}
        self._build_logic()
        self.sinks = {pin: self._value(word) for pin, word in sinks.items()}
        self.carriers = [self._carrier(registers[base], base, stored[base]) for base in stored]

    def _units(self, adapted: Adapted, timing: Timing) -> dict[int, Sequence[int]]:
        """Return the members of every unit, shared or not, keyed by the first of them."""
        graph = self._graph
        units = {members[0]: members for members in adapted.units.values() if members}
        shared = {at for members in units.values() for at in members}
        needed = fan_in(graph.nodes, (graph.sinks[pin] for pin in timing.sinks))
        alone = (at for at in sorted(needed - shared) if graph.nodes[at].is_operator)
        return units | {at: [at] for at in alone}

    def _bits(self, value: int) -> list[Run]:
        runs = runs_of(self._graph.nodes, value)
        return [run.cut(k, 1) for run in runs for k in range(run.width)]

    def _port_demands(self, values: Mapping[int, int]) -> Word:
        """Turn a port's value in each phase into a demand for each of its bits."""
        columns = zip_longest(*map(self._bits, values.values()), fillvalue=_ZERO)
        return [tuple(zip(values, column, strict=True)) for column in columns]

    def _sink_demands(self, value: int, phases: Sequence[Sequence[int]]) -> Word:
        """Make a demand for each bit of a sink's value, in the phases that read that bit."""
        pairs = zip(self._bits(value), phases, strict=True)
        return [tuple((phase, bit) for phase in when) for bit, when in pairs]

    def _rings(
        self, timing: Timing, sinks: dict[Pin, Word], producers: Mapping[int, Producer], phases: int
    ) -> Rings:
        """Find the rings, and change the demands of their bits in `sinks`."""
        graph = self._graph
        state = {pin: self._bits(graph.sources[pin]) for pin in timing.may_move}
        next_values = {
            bit: value
            for pin, d in timing.may_move.items()
            for bit, value in zip(state[pin], self._bits(graph.sinks[d]), strict=True)
        }
        words = (word for ports in self._ports.values() for word in ports)
        ports = dict.fromkeys(normalized(demand)[0] for word in words for demand in word)
        loaded = set(timing.may_move.values())
        others = (demand for pin in sinks.keys() - loaded for demand in sinks[pin])
        rings = Rings(ports, others, next_values, producers, phases)
        for pin, d in timing.may_move.items():
            self.in_rings[pin] = [k for k, bit in enumerate(state[pin]) if bit in rings]
            for k in self.in_rings[pin]:
                sinks[d][k] = rings.loads(state[pin][k])
        return rings

    def _address_demands(self, timing: Timing) -> dict[Pin, Word]:
        """Demand of a shared read port each of its reads' addresses, and of the other ports 0."""
        sinks, found = self._graph.sinks, dict[Pin, Word]()
        for port, reads in grouped((port, read) for read, port in timing.ports.items()).items():
            reads.sort(key=timing.sources.__getitem__)
            addresses = {timing.sources[each]: sinks[address_pin(each)] for each in reads}
            found |= {address_pin(each): [((0, _ZERO),)] for each in reads}
            found[address_pin(port)] = self._port_demands(addresses)
        return found

    def _name(self, base: int) -> str:
        pin = self._graph.nodes[base].pin
        origin = self._origins.get(base)
        return origin.name if origin else pin.name if pin else self._graph.name(base)

    def _loads(self, base: int, bit: int) -> Demand:
        return tuple(sorted(self._storage.stores[base].loads[bit].items()))

    def _route_all(self, demands: Iterable[Demand]) -> dict[int, list[int]]:
        """Find wires for the demands, and for the inputs of each register bit that those use.

        Fills `_routes`, and returns the bits of each register that are used.
        """
        pending, used = list(demands), set[tuple[int, int]]()
        for demand in pending:
            if demand not in self._routes:
                self._routes[demand] = self._storage.route(demand)
                for _, (base, bit, *_) in self._routes[demand]:
                    if base in self._storage.stores and (base, bit) not in used:
                        used.add((base, bit))
                        pending.append(normalized(self._loads(base, bit))[0])
        return grouped(sorted(used))

    def _build_logic(self) -> None:
        """Build the units and the multiplexers, each after all that it reads within a cycle.

        Bits that choose among the same bases in the same phases form one multiplexer.
        """
        multiplexers: dict[Hashable, dict[Route, list[Demand]]] = {}
        for demand, route in self._routes.items():
            if len(route) > 1:
                multiplexers.setdefault(_layout(route), {}).setdefault(route, []).append(demand)
        waits: dict[Hashable, list[Hashable]] = {}
        readers: dict[Hashable, str] = {}
        for base, ports in self._ports.items():
            waits[base] = []
            for port, word in enumerate(ports):
                for route in dict.fromkeys(self._routes[normalized(each)[0]] for each in word):
                    waits[base].append(_layout(route) if len(route) > 1 else route[0][1].base)
                    readers.setdefault(waits[base][-1], f"{self._name(base)}_in{port}")
        for layout, routes in multiplexers.items():
            waits[layout] = [wire.base for _, wire in next(iter(routes))]
        for item in TopologicalSorter(waits).static_order():
            if item in multiplexers:
                self._b.origin = Origin(readers.get(item, "carried"))
                self._build_multiplexer(multiplexers[item])
            elif isinstance(item, int) and item in self._ports:
                operands = tuple(map(self._value, self._ports[item]))
                self._b.origin = self._origins.get(item, self._graph.origins[item])
                unit = self._graph.nodes[item]._replace(args=operands)
                self._values[item] = self._b.unsimplified(unit)

    def _build_multiplexer(self, demands: Mapping[Route, Sequence[Demand]]) -> None:
        """Build one multiplexer with a bit for each route, and record those bits in `_wires`."""
        b = self._b
        routes = sorted(demands, key=lambda route: [w for _, w in route if w.base != CONSTANT])
        arms = [
            (arm[0][0], b.wire(self._in_builder(wire) for _, wire in arm))
            for arm in zip(*routes, strict=True)
        ]
        value = self._controller.multiplexer(arms)
        for index, route in enumerate(routes):
            (wire,) = b.runs(b.bit(value, index))
            self._wires |= dict.fromkeys(demands[route], wire)

    def _in_builder(self, wire: Run) -> Run:
        """Translate a wire of the schedule into a bit of the builder."""
        if wire.base == CONSTANT:
            return wire
        if wire.base in self._storage.stores:
            return self._wires[wire.base, wire.start]._replace(inverted=wire.inverted)
        if wire.base not in self._values:
            self._values[wire.base] = self._b.copy(self._graph.nodes[wire.base], ())
        return wire._replace(base=self._values[wire.base])

    def _value(self, word: Word) -> int:
        """Build the value of a port or sink. Each bit comes from a multiplexer or from one wire."""
        runs = []
        for demand, is_inverted in map(normalized, word):
            route = self._routes[demand]
            run = self._wires[demand] if len(route) > 1 else self._in_builder(route[0][1])
            runs.append(run.invert() if is_inverted else run)
        return self._b.wire(runs)

    def _carrier(self, name: str, base: int, bits: Sequence[int]) -> Carrier:
        """Build an added register's next value, and its enable, which is off only to hold."""
        store, enable = self._storage.stores[base], None
        if store.has_enable:
            holding = {k for first, last in store.until.items() for k in range(first + 1, last)}
            enable = self._controller.tells(store.until.keys(), holding)
        value = self._value([self._loads(base, bit) for bit in bits])
        return Carrier(name, len(bits), value, enable, store)


def _layout(route: Route) -> Hashable:
    """Give a key that is equal for routes which can be bits of one multiplexer."""
    return tuple((phases, wire.base) for phases, wire in route)


def _producers(
    adapted: Adapted, units: Mapping[int, Sequence[int]], timing: Timing, *, is_timed: bool
) -> dict[int, Producer]:
    """Find the values that exist in only one phase, each with that phase and its unit.

    An operator that has a unit of its own and reads only held values is not among them.
    """
    graph = adapted.transformation.after
    producers = {
        graph.sources[pin]: Producer(phase, graph.sources[timing.ports.get(pin, pin)])
        for pin, phase in timing.sources.items()
        if pin in graph.sources
    }
    for base, members in units.items():
        producers |= {at: Producer(adapted.phases[at], base) for at in members}
    if is_timed:  # then every result is stored, so that no path runs through several phases
        return producers
    for at in sorted(at for at, each in units.items() if len(each) == 1):
        bases = [base for arg in graph.nodes[at].args for base in bases_of(graph.nodes, arg)]
        if not any(x in producers or graph.nodes[x].pin in timing.changing for x in bases):
            del producers[at]
    return producers
