"""Puts the boundary around a scheduled datapath: the handshake, enables, resets and added state."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from xlsshare.ir.boundary import (
    Effect,
    Element,
    Initial,
    Memory,
    Operand,
    Port,
    Register,
    Reset,
    State,
)
from xlsshare.ir.builder import Builder
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.clocks import declared_reset
from xlsshare.ir.facts import Assumption
from xlsshare.ir.graph import Graph, Origin, Pin, fan_in
from xlsshare.ir.ops import mask
from xlsshare.ir.state import StateVariable, state_variables
from xlsshare.ir.types import bits, tuple_of
from xlsshare.proof.stepping import READY, STEP_RESET, VALID, Stepping, accesses, memory_writes
from xlsshare.scheduling.adapters import Adapted
from xlsshare.scheduling.clocking import Clocked
from xlsshare.scheduling.controller import EVERY_PHASE, Controller
from xlsshare.scheduling.datapath import Datapath
from xlsshare.scheduling.netlist import Carrier, Netlist, Timing
from xlsshare.scheduling.problem import StateWrite
from xlsshare.scheduling.resets import DuringReset
from xlsshare.scheduling.tasks import final_sinks


class Hardware(NamedTuple):
    """A stepped entity, and what its parts are called."""

    stepping: Stepping
    unit_names: Mapping[int, str]  # of the shared units
    carriers: Sequence[Carrier]
    written_in_parts: Collection[Pin]  # the state whose bits are not all written in one phase


def shared_reads(datapath: Datapath) -> Iterator[tuple[Pin, Pin]]:
    """Pair each read that shares a port with the read whose port that is."""
    for members in datapath.members.values():
        reads = [pin for k in members if isinstance(pin := datapath.tasks[k].subject, Pin)]
        if len(reads) > 1:
            yield from ((read, min(reads)) for read in reads)


class Assembly:
    """Builds the entity that runs a schedule in the last phases of each step."""

    def __init__(
        self,
        original: Clocked,
        reset: DuringReset,
        datapath: Datapath,
        adapted: Adapted,
        interval: int,
    ) -> None:
        """Build the counter and the datapath of a schedule. `finish` then connects the boundary.

        Each access gets its scheduled phase. Each state bit is written in the last phase, unless
        the schedule writes it earlier.
        """
        self._original, self._entity, self._reset = original, original.entity, reset
        self._interval, self._last = interval, datapath.problem.phases - 1
        entity, graph, problem = original.entity, adapted.transformation.after, datapath.problem
        self._b, self._variables = Builder(), state_variables(entity)
        self._elements = {element.pin(): element for element in entity.elements}
        self._taken = {element.name for element in entity.elements} | original.surroundings.names
        self._taken |= {origin.name for origin in graph.origins if origin}
        self._access_phases: dict[Pin, int] = {}
        self._write_phases = {p: [self._last] * v.width for p, v in self._variables.items()}
        for task, (phase, _, _) in zip(problem.tasks, datapath.slots, strict=True):
            if isinstance(task.subject, StateWrite):
                phases = self._write_phases[task.subject.pin]
                for bit in range(len(phases)):
                    if task.subject.bits >> bit & 1:
                        phases[bit] = phase
            elif isinstance(task.subject, Pin):
                self._access_phases[task.subject] = phase
        self._may_move = problem.may_move
        self._ports = dict(shared_reads(datapath))
        self._counter_name, self._counter = self._new_register("phase", suffix="")
        self._controller = Controller(
            self._b, self._counter, problem.phases, interval, original.reset
        )
        self._unit_names = self._names_of_units(adapted)
        self._netlist = Netlist(
            self._b,
            adapted,
            self._timing(graph),
            self._controller,
            self._unit_names,
            self._new_register,
            problem.model,
            is_timed=problem.delay_limit is not None,
        )
        self._sinks = dict(self._netlist.sinks)
        for pin, indices in self._netlist.in_rings.items():
            for index in indices:
                self._write_phases[pin][index] = EVERY_PHASE

    def finish(self) -> Hardware:
        """Connect the state, the effects and the handshake, and return the stepped entity."""
        entity, b, controller = self._entity, self._b, self._controller
        self._reset_loads = self._copied(self._reset.logic, list(self._reset.logic.sinks))
        # Clocks and the resets that registers already have keep their logic.
        kept = [
            sink.pin
            for sink in entity.sinks
            if sink.frozen or (sink.pin.kind, sink.pin.role) == (Register.kind, "reset")
        ]
        self._sinks |= self._copied(entity.graph, kept)
        for variable in self._variables.values():
            self._write(variable)
        self._gate_effects()
        if entity.kind != "proc":
            self._add_handshake()
        enable = None if entity.kind == "proc" else controller.valid
        self._add_state(self._counter_name, controller.next_count(), enable, controller.start)
        for name, _, value, enable, _ in self._netlist.carriers:
            self._add_state(name, value, enable, start=None)
        result = replace(
            entity,
            graph=b.finish(self._sinks),
            elements=tuple(self._elements.values()),
            assertions=(),
            assumptions=tuple(map(self._at_the_start, entity.assumptions)),
        )
        waiting = self._interval - 1 - self._last
        phases = {name: waiting + phase for name, phase in self._access_phases.items()}
        reset = self._original.reset
        stepping = Stepping(
            *(result, self._interval, reset, self._counter, controller.start, phases),
            self._ports,
            self._original.surroundings.late,
        )
        in_parts = {pin for pin, each in self._write_phases.items() if len(set(each)) > 1}
        return Hardware(stepping, self._unit_names, self._netlist.carriers, in_parts)

    # Names

    def _fresh_name(self, candidates: Iterator[str]) -> str:
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name

    def _names_of_units(self, adapted: Adapted) -> dict[int, str]:
        """Name each shared unit after its op, as in `shared_add0`, in the order of the graph."""
        nodes, names, numbers = adapted.transformation.after.nodes, {}, dict[str, Iterator[int]]()
        for unit, members in sorted(adapted.units.items(), key=lambda item: list(item[1])):
            stem = f"shared_{nodes[members[0]].op!r}" if members else "unused"
            names[unit] = self._fresh_name(f"{stem}{k}" for k in numbers.setdefault(stem, count()))
        return names

    def _new_register(self, stored: str, suffix: str = "_q") -> tuple[str, Pin]:
        """Return a free name for added state, and the source that will supply its value."""
        stem = re.sub(r"\W+|^(?=\d)", "_", stored, flags=re.ASCII) + suffix
        name = self._fresh_name(f"{stem}{k or ''}" for k in count())
        if self._entity.kind == "proc":
            return name, Pin(Effect.kind, f"state_read {name} #0", "result")
        return name, Pin(Register.kind, name, "q")

    # The original's boundary

    def _timing(self, graph: Graph) -> Timing:
        """Work out in which phases the boundary supplies each source and reads each sink."""

        def throughout(pin: Pin, phase: int) -> list[tuple[int, ...]]:
            return [(phase,)] * graph.nodes[graph.sinks[pin]].width

        sinks = {pin: throughout(pin, self._last) for pin in final_sinks(self._entity)}
        sources = dict.fromkeys(sorted(self._original.surroundings.late), self._last)
        for access in accesses(self._entity):
            phase = self._access_phases[access.name]
            sinks |= {pin: throughout(pin, phase) for pin in access.sinks if pin in graph.sinks}
            sources |= dict.fromkeys(access.sources, phase)
        changing = {pin for pin, when in self._write_phases.items() if min(when) < self._last}
        for pin in changing:
            (enable, value), phases = self._variables[pin].writes[0], self._write_phases[pin]
            sinks[value] = [(phase,) for phase in phases]
            if enable:
                sinks[enable] = [tuple(sorted(set(phases)))]
        moving = (self._variables[pin] for pin in sorted(self._may_move - changing))
        may_move = {v.pin: v.writes[0].value for v in moving if v.pin in graph.sources}
        return Timing(sources, changing, sinks, self._ports, may_move)

    def _copied(self, graph: Graph, pins: Sequence[Pin]) -> dict[Pin, int]:
        """Copy the logic of some sinks as it is, on no shared unit."""
        b, image = self._b, dict[int, int]()
        for at in sorted(fan_in(graph.nodes, (graph.sinks[pin] for pin in pins))):
            b.origin, node = graph.origins[at], graph.nodes[at]
            args = tuple(image[arg] for arg in node.args)
            copy = node._replace(args=args)
            image[at] = b.unsimplified(copy) if node.is_operator else b.copy(node, args)
        return {pin: image[graph.sinks[pin]] for pin in pins}

    def _write(self, variable: StateVariable) -> None:
        """Make a state variable load each bit only in that bit's phase, and not during a reset.

        If all bits have one phase, the enable does this. Otherwise each group of bits gets a
        multiplexer that holds its value in the other phases.
        """
        b, sinks, phases = self._b, self._sinks, self._write_phases[variable.pin]
        for enable, value in variable.writes:
            acts = {phase: self._controller.acts_in(phase) for phase in sorted(set(phases))}
            b.origin = Origin(f"{variable.name}_next")
            is_enabled = sinks[enable] if enable else b.const(1, 1)
            if len(acts) == 1:
                is_enabled = b.and_(is_enabled, acts[phases[0]])
            else:
                present, parts, low = b.source(variable.pin, variable.width), [], 0
                for phase, group in groupby(phases):
                    width = len(list(group))
                    new, old = (b.slice(each, low, width) for each in (sinks[value], present))
                    parts.append(b.mux(acts[phase], new, old))
                    low += width
                sinks[value] = b.concat(*parts)
                is_enabled = b.and_(is_enabled, b.not_(self._controller.in_reset))
            if self._entity.kind == "proc":
                self._set_predicate(value._replace(role="predicate"), is_enabled)
            else:
                self._set_enable(variable, value, is_enabled)

    def _set_enable(self, variable: StateVariable, d: Pin, is_enabled: int) -> None:
        """Give a register its enable, and what it loads during a reset."""
        b, sinks, in_reset = self._b, self._sinks, self._controller.in_reset
        register, enable = self._elements[d._replace(role="")], d._replace(role="enable")
        assert isinstance(register, Register)
        constant = None if register.reset else self._reset.constants.get(variable.pin)
        if constant is not None and self._entity.kind == "block":  # all its resets are of one style
            self._reset_loads |= {d: b.const(constant, variable.width), enable: b.const(1, 1)}
        elif constant is not None:
            register = self._with_reset(register, constant, asynchronous=False)
        if d in self._reset_loads:
            sinks[d] = b.mux(in_reset, self._reset_loads[d], sinks[d])
            is_enabled = b.or_(is_enabled, b.and_(in_reset, self._reset_loads[enable]))
        sinks[enable] = is_enabled
        self._elements[register.pin()] = replace(register, has_enable=True)

    def _with_reset(self, register: Register, value: int, *, asynchronous: bool) -> Register:
        signal = self._original.reset
        assert signal
        self._sinks[register.pin("reset")] = self._b.source(signal.pin, 1)
        return replace(register, reset=Reset(value, asynchronous, active_low=not signal.level))

    def _set_predicate(self, pin: Pin, value: int) -> None:
        """Drive an effect's predicate or condition with `value`, adding that operand if need be."""
        effect = self._elements[pin._replace(role="")]
        assert isinstance(effect, Effect)
        if all(operand.role != pin.role for operand in effect.operands):
            operands = *effect.operands, Operand(pin.role, bits(1))
            self._elements[effect.pin()] = replace(effect, operands=operands)
        self._sinks[pin] = value

    def _gate_effects(self) -> None:
        """Let each effect, such as a send, act only in its own phase, so once in a step.

        `switch` is the sink that turns the effect off, and `off` the value at which it does.
        """
        b = self._b
        for name, _, _, switch, off in accesses(self._entity):
            if switch:
                acts = self._controller.acts_in(self._access_phases[name])
                own = self._sinks.get(switch, b.const(off ^ 1, 1))
                gated = b.or_(own, b.not_(acts)) if off == 1 else b.and_(own, acts)
                self._set_predicate(switch, gated)

    def _add_handshake(self) -> None:
        """Add the handshake's ports. Write memories and check assertions only as a step ends."""
        b, sinks, in_reset = self._b, self._sinks, self._controller.in_reset
        ready = sinks[READY] = self._controller.acts_in(self._last)
        b.origin = None
        for port in (Port(VALID.name, "input", bits(1)), Port(READY.name, "output", bits(1))):
            self._elements[port.pin()] = port
        if STEP_RESET in self._elements:  # it stays the last port
            self._elements[STEP_RESET] = self._elements.pop(STEP_RESET)
        for port in (port for port in self._entity.each(Port) if port.failure):
            sinks[port.pin()] = b.or_(sinks[port.pin()], b.not_(ready))
        for write in memory_writes(self._entity):
            when_ready = b.repeat(ready, b.width(sinks[write.mask]))
            sinks[write.mask] = b.and_(sinks[write.mask], when_ready)
            for pin in filter(self._reset_loads.__contains__, write):
                sinks[pin] = b.mux(in_reset, self._reset_loads[pin], sinks[pin])

    def _at_the_start(self, assumption: Assumption) -> Assumption:
        """Return the assumption, weakened to hold only in the first cycle of a step."""
        circuit, controller = Circuit(), self._controller
        count = circuit.source(self._counter, controller.width)
        starts = [circuit.equal(count, circuit.const(controller.start, controller.width))]
        starts += [circuit.source(VALID, 1)] if self._original.reset else []
        circuit.implies(circuit.all(starts), circuit.paste(assumption.circuit))
        return assumption._replace(circuit=tuple(circuit.nodes))

    # Added state

    def _has_initials(self) -> bool:
        """Say whether the original may be meant to run from power-up, with no reset."""
        initials = [each.initial for each in self._variables.values()]
        initials += [memory.initial for memory in self._entity.each(Memory) if memory.writes]
        return any(each.known for each in initials)

    def _add_state(self, name: str, value: int, enable: int | None, start: int | None) -> None:
        """Add a register, or a proc's state element. Only the counter has a `start` value."""
        b, original, type_ = self._b, self._original, bits(self._b.width(value))
        added: list[Element]
        if original.clock is None:
            state = (("state_element", name),)
            read = Effect(f"state_read {name} #0", "state_read", (), type_, name, attributes=state)
            operands = (Operand("value", type_),)
            label = f"{name}_next"
            write = Effect(
                f"next_value {name} #0", "next_value", operands, tuple_of(), label, attributes=state
            )
            added = [State(name, type_, start or 0), read, write]
            self._elements |= {element.pin(): element for element in added}
            self._sinks[write.pin("value")] = value
            if enable is not None:
                self._set_predicate(write.pin("predicate"), enable)
            return
        register = Register(name, type_, original.rising, has_enable=enable is not None)
        declared = declared_reset(self._entity)
        if start is not None and declared and declared[0] != original.reset:
            assert enable is not None  # a block has one reset port, so any other reset is logic
            value = b.mux(self._controller.in_reset, b.const(start, type_.width), value)
            enable = b.or_(enable, self._controller.in_reset)
        elif start is not None:
            register = self._with_reset(register, start, asynchronous=original.is_asynchronous)
        if start is not None and self._entity.kind != "block" and (start or self._has_initials()):
            register = replace(register, initial=Initial(start, mask(type_.width)))
        self._elements[register.pin()] = register
        self._sinks |= {
            register.pin("d"): value,
            register.pin("clock"): b.source(original.clock, 1),
        }
        if enable is not None:
            self._sinks[register.pin("enable")] = enable
