"""Finds the enables of an entity's registers, and adds registers that are clocked like those."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from xlsshare.analysis.clock import find_clock
from xlsshare.ir.boundary import UNKNOWN, Element, Initial, Register, Reset
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import asynchronous_registers, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Condition, ResetSignal
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.types import bits
from xlsshare.ir.wiring import bases_of
from xlsshare.support.collect import reachable


def enables_of(entity: Entity, most: int) -> list[Condition]:
    """Guess the conditions without which registers hold their values, the widest used first."""
    graph, widths = entity.graph, Counter[Condition]()
    nodes = graph.nodes

    def arms(at: int) -> Iterable[int]:
        return [base for each in nodes[at].choices for base in bases_of(nodes, each)]

    for register in entity.each(Register):
        if (own := graph.sources.get(register.pin("q"))) is None:
            continue
        if register.has_enable:
            widths[Condition(graph.sinks[register.pin("enable")], 1)] += register.type.width
        loads = bases_of(nodes, graph.sinks[register.pin("d")])
        for at in sorted(reachable(loads, arms, lambda at: nodes[at].op is Op.SELECT)):
            holds = [own in bases_of(nodes, each) for each in nodes[at].choices]
            for test, is_held in zip(nodes[at].tests, holds, strict=False):
                if is_held != holds[-1]:
                    widths[Condition(test, int(holds[-1]))] += nodes[at].width
    return [condition for condition, _ in widths.most_common(most)]


class NewEntity:
    """An entity that is being built from another. Its new registers take that one's clock."""

    def __init__(self, model: Entity, b: Builder, reset: ResetSignal | None) -> None:
        self.b, self._model, self._reset = b, model, reset
        self.elements: list[Element] = []
        self.sinks: dict[Pin, int] = {}
        self._edge = find_clock(model)
        self._taken = {each.name for each in model.elements}
        self._taken |= {origin.name for origin in model.graph.origins if origin}

    def fresh_name(self, stem: str) -> str:
        names = (f"{stem}_{k}" if k else stem for k in count())
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def asynchronous_like(self) -> Register | None:
        """Find a register of the model that the reset clears with no clock edge."""
        registers = asynchronous_registers(self._model)
        graph = self._model.graph
        return next(
            (r for r in registers if self._reset and wired_reset(r, graph) == self._reset), None
        )

    def add_register(
        self,
        name: str,
        value: int,
        enable: int | None = None,
        *,
        on_reset: int | None = None,
        initial: Initial = UNKNOWN,
        like: Register | None = None,
    ) -> None:
        """Add a register. Its reset is asynchronous if it is `like` one that has such a reset."""
        b, reset = self.b, self._reset
        register = Register(name, bits(b.width(value)), initial=initial)
        if self._edge and self._edge.pin:
            register = replace(register, rising=self._edge.rising)
            self.sinks[register.pin("clock")] = b.source(self._edge.pin, 1)
        b.origin, is_module = Origin(f"{name}_next"), self._model.kind == "module"
        if enable is not None and b.constant(enable) != 1 and is_module:
            register = replace(register, has_enable=True)
            self.sinks[register.pin("enable")] = enable
        elif enable is not None:
            value = b.mux(enable, value, b.source(register.pin("q"), b.width(value)))
        if reset and on_reset is not None:
            signal, style = b.source(reset.pin, 1), like and like.reset
            if style or is_module:
                is_asynchronous = bool(style and style.asynchronous)
                register = replace(
                    register, reset=Reset(on_reset, is_asynchronous, not reset.level)
                )
                self.sinks[register.pin("reset")] = signal
            else:
                constant = b.const(on_reset, b.width(value))
                value = b.mux(signal, *((constant, value) if reset.level else (value, constant)))
        self.sinks[register.pin("d")] = value
        self.elements.append(register)

    def finish(self) -> Entity:
        graph = self.b.finish(self.sinks)
        return replace(self._model, graph=graph, elements=tuple(self.elements))
