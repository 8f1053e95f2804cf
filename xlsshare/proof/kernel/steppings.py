"""Checks that one step of a stepped entity does what one cycle of the original does.

Unrolled from a free state, the counter is a constant in each phase. So every multiplexer that it
steers falls away, and what is left must be the original's logic, node for node. That takes no
solver. Only the cycle of a reset gives an obligation.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.ir.boundary import (
    Effect,
    Element,
    Instance,
    Latch,
    Memory,
    Port,
    Register,
    SetResetRegister,
    State,
)
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, is_also_data, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import next_state_logic, state_variables
from xlsshare.proof.kernel.cycles import SymbolicCycle
from xlsshare.proof.kernel.obligations import WHOLE, Kind, Obligation, require
from xlsshare.proof.kernel.structure import keeps_clock_logic
from xlsshare.proof.kernel.symbolic import Bits, Symbols, constant
from xlsshare.proof.stepping import READY, VALID, Stepping, accesses, contents_of, memory_writes


def stepping_obligations(
    original: Entity, running: Entity, stepping: Stepping
) -> Iterator[Obligation]:
    """Check a stepping, and give what is left to prove. Raises InternalError if it is wrong.

    `running` is what the original was proved to be while its reset is off.
    """
    result = stepping.entity
    verify_nodes(result.graph.nodes)
    require(not loops(dependencies(result)), "closes a loop")
    require_no_hidden_state(original)
    _require_same_boundary(original, stepping)
    for register in asynchronous_registers(result):  # such a reset acts in idle cycles too
        is_wired = wired_reset(register, result.graph) == stepping.reset
        require(is_wired, f"lets another signal reset {register.name} in mid-step")
    unrolling = _Unrolling(original, running, stepping)
    unrolling.require_one_step()
    if result.kind != "proc":
        unrolling.require_idling()
        require_one_clock(result)
        _require_reset_with_no_edge(stepping, unrolling.written_early)
        yield _reset_obligation(original, stepping, unrolling.written_early)


def require_no_hidden_state(entity: Entity) -> None:
    """Refuse all that would notice a cycle, and that no enable can stop."""
    for element in entity.elements:
        is_box = isinstance(element, Instance) and not element.is_combinational
        require(not is_box, f"steps {element.name}, which may hold state")
        is_free = isinstance(element, Latch | SetResetRegister)
        require(not is_free, f"steps the {element.kind} {element.name}")
        if isinstance(element, Effect):
            require(element.has_handshake, f"steps {element.name}, which cannot wait")


def require_one_clock(result: Entity) -> None:
    """Require that all state changes on one edge of an input that does nothing else."""
    edges, sinks = list(clock_edges(result)), result.graph.sinks
    require(len(edges) == 1, "has two clocks")
    require(all(s.clock.pin in sinks for s in result.sinks if s.clock), "leaves out a clock")
    clock = edges[0].pin
    require(clock is not None and not is_also_data(result, clock), "has a clock that is data")


def _require_reset_with_no_edge(stepping: Stepping, early: set[Pin]) -> None:
    """Require that a pulse on an asynchronous reset at once undoes all that a step has done."""
    undone = {register.pin("q") for register in asynchronous_registers(stepping.entity)}
    require(not undone or undone >= {stepping.counter, *early}, "outlives an asynchronous reset")


def _require_same_boundary(original: Entity, stepping: Stepping) -> None:
    """Require the original's boundary. The result may add state, enables and the handshake."""
    result = stepping.entity
    names = {element.pin() for element in original.elements}
    kept = [_bare(element) for element in result.elements if element.pin() in names]
    require(kept == list(map(_bare, original.elements)), "changes the boundary")
    for element in (each for each in result.elements if each.pin() not in names):
        is_state = isinstance(element, Register | State) or (
            isinstance(element, Effect) and element.op in ("state_read", "next_value")
        )
        require(is_state or element.pin() in (VALID, READY), f"adds {element.name}")
    require(keeps_clock_logic(original, result), "changes the logic of a clock or a reset")
    header = replace(original, graph=result.graph, elements=result.elements, assertions=())
    require(replace(header, assumptions=result.assumptions) == result, "changes the header")
    ordered = [stepping.phases[each.name] for each in accesses(original) if each.switch]
    require(ordered == sorted(ordered), "reorders effects")
    contents = {
        memory.read_pin(port, "data"): contents_of(memory)
        for memory in original.each(Memory)
        for port in range(memory.reads)
    }
    are_alike = (contents[read] == contents[port] for read, port in stepping.ports.items())
    require(all(are_alike), "reads another memory")
    require(all(pin.kind == "input" for pin in stepping.late), "takes state for a late input")


def _bare(element: Element) -> Element:
    """Strip an element of its enable, its predicate and any synchronous reset."""
    if isinstance(element, Register):
        reset = element.reset if element.reset and element.reset.asynchronous else None
        return replace(element, has_enable=False, reset=reset)
    if isinstance(element, Effect):
        return replace(element, operands=tuple(o for o in element.operands if o[0] != "predicate"))
    return element


class _Unrolling:
    """Simulates the result beside the original. Inputs are held, and added state starts free."""

    def __init__(self, original: Entity, running: Entity, stepping: Stepping) -> None:
        """Simulate the one cycle of `running` that a step must match, and set the start state."""
        self._original, self._stepping, self._symbols = original, stepping, Symbols()
        self._old, self._new = state_variables(original), state_variables(stepping.entity)
        self._cycle = SymbolicCycle(stepping.entity)
        self._accesses = accesses(original)
        # For a source that has a value only in some phases: whose value, by phase.
        self._stands_for = {pin: {stepping.interval - 1: pin} for pin in stepping.late}
        self._stands_for |= {pin: {} for access in self._accesses for pin in access.sources}
        for name, _, sources, _, _ in self._accesses:
            for pin in sources:
                self._stands_for[stepping.ports.get(pin, pin)][stepping.phases[name]] = pin
        count = sum(len(access.sources) for access in self._accesses) + len(stepping.late)
        require(sum(map(len, self._stands_for.values())) == count, "reads a port twice at once")
        reset = stepping.reset
        self._control = {reset.pin: (reset.level ^ 1,)} if reset else {}
        self._wanted = SymbolicCycle(running).run(self._symbols, self._held)
        self._start = {pin: self._held(pin, each.width) for pin, each in self._new.items()}
        self._start[stepping.counter] = constant(stepping.start, self._new[stepping.counter].width)
        self.written_early: set[Pin] = set()

    def _held(self, pin: Pin, width: int) -> Bits:
        """Return the value of a source that stays the same throughout a step."""
        return self._control.get(pin) or self._symbols.named(pin, width)

    def _run(self, state: Mapping[Pin, Bits], phase: int | None) -> dict[Pin, Bits]:
        """Simulate one cycle of the result, and return its values. With no phase, it is idle."""

        def supply(pin: Pin, width: int) -> Bits:
            if pin == VALID:
                return (int(phase is not None),)
            if pin in self._stands_for:  # in other phases, its operands may be anything
                own = None if phase is None else self._stands_for[pin].get(phase)
                return self._symbols.named(own or (pin, phase), width)
            return state.get(pin) or self._held(pin, width)

        return self._cycle.run(self._symbols, supply)

    def require_one_step(self) -> None:
        """Require that a step's phases end with the outputs and state of the original's cycle."""
        stepping, state, last = self._stepping, self._start, self._stepping.interval - 1
        require(all(0 <= k <= last for k in stepping.phases.values()), "leaves out an access")
        for phase in range(last + 1):
            if phase:
                self.written_early |= {p for p in self._old if state[p] != self._start[p]}
            found = self._run(state, phase)
            state = {pin: found[pin] for pin in self._new}
            self._require_accesses(found, phase)
            if phase < last:
                self._require_quiet(found)
        outputs = self._original.visible_pins()
        writes = [pin for write in memory_writes(self._original) for pin in write]
        for pin in (*outputs, *writes, *self._old):
            require(found.get(pin) == self._wanted.get(pin), f"ends a step with a wrong {pin}")
        require(state[stepping.counter] == self._start[stepping.counter], "does not start again")
        initial = self._new[stepping.counter].initial
        require(not (initial.value ^ stepping.start) & initial.known, "starts mid-step")
        if self._original.kind != "proc":
            require(found[READY] == (1,), "is never ready")

    def require_idling(self) -> None:
        """Require that nothing changes between steps, whatever the inputs are."""
        found = self._run(self._start, phase=None)
        self._require_accesses(found, phase=None)
        self._require_quiet(found)
        for pin in (*self._old, self._stepping.counter):
            require(found[pin] == self._start[pin], f"changes {pin} while it is idle")

    def _require_accesses(self, found: Mapping[Pin, Bits], phase: int | None) -> None:
        """Require each access to have the original's operands in its phase, and else to be off."""
        for name, sinks, _, switch, off in self._accesses:
            if self._stepping.phases[name] == phase:
                wanted: dict[Pin, Bits] = {switch: (off ^ 1,)} if switch else {}
                wanted |= {pin: self._wanted.get(pin, ()) for pin in sinks}
                if port := self._stepping.ports.get(name):  # its address may be wider
                    (address,), shared = wanted.values(), address_pin(port)
                    wanted = {shared: address + (0,) * (len(found[shared]) - len(address))}
                is_same = all(found.get(pin, ()) == bits for pin, bits in wanted.items())
                require(is_same, f"gives {name} wrong operands")
            elif switch:
                require(found.get(switch) == (off,), f"repeats {name}")

    def _require_quiet(self, found: Mapping[Pin, Bits]) -> None:
        """Require that a cycle is not ready, writes no memory and fails no assertion."""
        masks = [write.mask for write in memory_writes(self._original)]
        require(not any(any(found.get(pin, ())) for pin in (READY, *masks)), "ends a step early")
        asserts = (port.pin() for port in self._original.each(Port) if port.failure)
        require(all(found[pin] == (1,) for pin in asserts), "asserts in mid-step")


def _reset_obligation(original: Entity, stepping: Stepping, early: set[Pin]) -> Obligation:
    """Claim that a reset, in any phase, ends the step and does what the original's does.

    `early` is the state that a step writes before its last phase, which may hold anything by then.
    """
    reset, result, circuit = stepping.reset, stepping.entity, Circuit()
    assert reset
    old, new = state_variables(original), state_variables(result)
    level = {reset.pin: circuit.const(reset.level, 1)}
    changed = {pin: circuit.anything(old[pin].width) for pin in sorted(early)}
    for access in accesses(original):
        for pin in filter(result.graph.sources.__contains__, access.sources):
            changed[pin] = circuit.anything(result.graph.nodes[result.graph.sources[pin]].width)
    before = _pasted(circuit, original, level)
    after = _pasted(circuit, result, level | changed)
    start = circuit.const(stepping.start, new[stepping.counter].width)
    claims = [circuit.not_(after[READY]), circuit.equal(after[stepping.counter], start)]
    claims += [circuit.equal(after[pin], before[pin]) for pin in old]
    for write in memory_writes(original):
        is_off = circuit.equal(
            after[write.mask], circuit.const(0, circuit.width(after[write.mask]))
        )
        same = [circuit.equal(before[pin], after[pin]) for pin in write if pin in before]
        same_mask = same[0]  # the address and the data matter only if it is not 0
        claims += [same_mask, circuit.implies(circuit.not_(is_off), circuit.all(same))]
    nodes, hard = circuit.nodes, PRODUCTS | DIVISIONS
    claim, _ = excerpt(nodes, [circuit.all(claims)], lambda at: nodes[at].op not in hard)
    return Obligation(Kind.RESET, claim, WHOLE)


def _pasted(circuit: Circuit, entity: Entity, given: Mapping[Pin, int]) -> dict[Pin, int]:
    """Copy an entity into a circuit. Return its sinks, and its next states by their sources."""
    nodes, next_state = next_state_logic(entity)
    image = circuit.paste_all(nodes, given)
    return {pin: image[at] for pin, at in {**entity.graph.sinks, **next_state}.items()}
