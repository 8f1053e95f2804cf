"""The cycle simulator behind the run's own checks and guesses. It needs only the evaluator."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence

from xlsshare.ir.boundary import Memory
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import Vectors, evaluate_nodes
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import StateVariable
from xlsshare.proof.stepping import contents_of
from xlsshare.simulation.stimulus import source_widths
from xlsshare.support.collect import grouped

LANES = 4  # for a simulation of many cycles


class CycleSimulator:
    """Runs clock cycles in several independent lanes. `state` has a value for each lane."""

    def __init__(
        self,
        nodes: Sequence[Node],
        sinks: Mapping[Pin, int],
        next_state: Mapping[Pin, int],
        lanes: int,
    ) -> None:
        """Start with all state at 0. `next_state` has the node that each state source loads."""
        self._nodes, self._sinks, self._next_state, self._lanes = nodes, sinks, next_state, lanes
        self.state: dict[Pin, Sequence[int]] = {pin: [0] * lanes for pin in next_state}
        self._memories: dict[str, str] = {}  # for a ROM, the first that has the same words
        self._read_widths = {
            pin: width
            for pin, width in source_widths(nodes).items()
            if pin.kind == Memory.kind and address_pin(pin) in sinks
        }

    @classmethod
    def of(cls, entity: Entity, variables: Iterable[StateVariable], lanes: int) -> "CycleSimulator":
        """Simulate an entity from its initial values. State not in `variables` is an input."""
        circuit, sinks = Circuit(entity.graph.nodes), entity.graph.sinks
        by_pin = {each.pin: each for each in variables}
        next_state = {pin: each.next_value(circuit, sinks) for pin, each in by_pin.items()}
        simulator = cls(circuit.nodes, sinks, next_state, lanes)
        simulator.state = {pin: [each.initial.value] * lanes for pin, each in by_pin.items()}
        alike = grouped((contents_of(each), each.name) for each in entity.each(Memory))
        simulator._memories = {name: names[0] for names in alike.values() for name in names}
        return simulator

    def step(self, vectors: Vectors, clocked: Collection[int] = ()) -> dict[Pin, Sequence[int]]:
        """Return the values of the sinks, and give the lanes in `clocked` a clock edge."""
        values = self._evaluate({**vectors, **self.state})
        lanes = range(self._lanes)
        self.state = {
            pin: [values[at][k] if k in clocked else self.state[pin][k] for k in lanes]
            for pin, at in self._next_state.items()
        }
        return {pin: values[at] for pin, at in self._sinks.items()}

    def _evaluate(self, sources: dict[Pin, Sequence[int]]) -> list[Sequence[int]]:
        """Return the values of the nodes, once each memory read gives the word at its address."""
        for _ in range(len(self._read_widths) + 1):  # an address may depend on another read
            values = evaluate_nodes(self._nodes, sources, self._lanes)
            words = {
                pin: _random_words(
                    self._memories.get(pin.name, pin.name),
                    values[self._sinks[address_pin(pin)]],
                    width,
                )
                for pin, width in self._read_widths.items()
            }
            if all(sources[pin] == column for pin, column in words.items()):
                break
            sources |= words
        return values


def _random_words(memory: str, addresses: Sequence[int], width: int) -> list[int]:
    """Make up the word that each lane reads. All ports get the same word for one address."""
    seeds = (f"{memory} {lane} {address:x}" for lane, address in enumerate(addresses))
    return [random.Random(seed).getrandbits(width) for seed in seeds]
