"""One Verilog module: its declarations, its logic, its state and its instances."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from xlsshare.errors import InputError
from xlsshare.ir.boundary import (
    Effect,
    Element,
    Initial,
    Instance,
    KeptWire,
    Latch,
    Memory,
    Port,
    Register,
    SetResetRegister,
    VerilogType,
)
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, Signal
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import columns, runs_of
from xlsshare.writers.labels import kept_names
from xlsshare.writers.names import Names
from xlsshare.writers.verilog import words
from xlsshare.writers.verilog.checks import assumption_checks, promise_checks
from xlsshare.writers.verilog.header import (
    by_enum_macro,
    dimensions,
    element_selects,
    header,
    parameter_guards,
)
from xlsshare.writers.verilog.logic import Logic
from xlsshare.writers.verilog.statements import otherwise, under
from xlsshare.writers.verilog.words import identifier, number, span

_Variable = Register | SetResetRegister | Latch


class Module:
    """Names the elements and the wires of an entity, and writes its module."""

    def __init__(self, entity: Entity, signals: Mapping[str, Signal]) -> None:
        """Name the ports and the state, declare them in `head`, and write the logic.

        State keeps its own name if that is free and Verilog can spell it. `given` has the names.
        """
        self.entity, self.graph = entity, entity.graph
        self.ports = [port for port in entity.each(Port) if port.type.width]
        self.state = [e for e in entity.elements if not isinstance(e, Port | Effect)]
        self.state = [e for e in self.state if not isinstance(e, Register) or e.type.width]
        taken = {port.name for port in self.ports} | dict(entity.parameters).keys()
        self.names = Names(
            words.KEYWORDS | taken | {element.name for element in self.state}, signals
        )
        # An output that shows a register or a latch of its own name is that variable.
        plain = {port.name for port in self.ports if not port.verilog_type}
        self.output_variables = {
            e.name for e in self.state if e.name in plain and self._is_output_variable(e)
        }
        self.given = {port.pin()[:2]: port.name for port in self.ports}
        for element in self.state:
            free = element.name not in taken or element.name in self.output_variables
            kept = free and words.is_spellable(element.name)
            self.given[element.pin()[:2]] = element.name if kept else self.names.fresh(element.name)
            taken.add(element.name)
        self.sources: dict[Pin, str] = {}
        self._bounds: dict[Pin, tuple[int, int]] = {}
        self.head = [
            line for element in (*self.ports, *self.state) for line in self._declare(element)
        ]
        self.logic = Logic(entity, self.names, self.sources, kept_names(signals), self._bounds)

    def _is_output_variable(self, element: Element) -> bool:
        output = self.graph.sinks.get(Pin("output", element.name))
        is_held = isinstance(element, _Variable) and output is not None
        return is_held and self.graph.sources.get(element.pin("q")) == output

    def lines(self, *, has_enums: bool = False) -> Iterator[str]:
        """Write the module. `has_enums` says that the user's enum types can be named."""
        yield from self._lint_waivers("off")
        yield from header(self.entity, self.ports, self.output_variables, has_enums=has_enums)
        outputs = self._outputs(has_enums=has_enums)
        guards = list(parameter_guards(self.entity, self.names))
        state = [line for element in self.state for line in self._connect(element)]
        checks = list(assumption_checks(self.entity, self.names, self.sources, self._clock_edge()))
        checks += promise_checks(self.entity, self.names, self.sources, self._clock_edge())
        functions, logic = self.logic.functions.lines, self.logic.lines
        for section in (guards, functions, self.head, logic, state, outputs, checks):
            if section and section[0]:  # it does not start with a blank line of its own
                yield ""
            yield from (f"  {line}" if line else "" for line in section)
        yield "endmodule"
        yield from self._lint_waivers("on")

    def _lint_waivers(self, state: str) -> list[str]:
        """Turn off or on what Verilator says of the form that `_latch` needs."""
        warnings = ("COMBDLY", "UNOPTFLAT") if any(self.entity.each(Latch)) else ()
        return [f"/* verilator lint_{state} {warning} */" for warning in warnings]

    def _outputs(self, *, has_enums: bool) -> list[str]:
        """Write the assignments to the output ports."""
        lines = []
        for port in (port for port in self.ports if port.direction == "output"):
            name, exact = self._name(port), port.verilog_type
            if exact:
                flat, width = self._partly_driven(port.pin(), port.floating), port.type.width
                plain = _spread(name, exact._replace(enum=""), flat, width)
                typed = _spread(name, exact, flat, width)
                lines += typed if has_enums or not exact.enum else by_enum_macro(typed, plain)
            elif port.floating:
                lines.append(f"assign {name} = {self._partly_driven(port.pin(), port.floating)};")
            elif port.name not in self.output_variables:
                lines.append(f"assign {name} = {self._sink(port.pin())};")
        return lines

    def _clock_edge(self) -> str | None:
        """Give the event at which assumptions are checked: the edge of the first register."""
        registers = (each for each in self.state if isinstance(each, Register | SetResetRegister))
        first = next(registers, None) if self.entity.relies_on_its_user else None
        return _edge(first.rising, self._named(first.pin("clock"))) if first else None

    def _attributes(self, owner: Element) -> str:
        return words.attributes(owner.attributes) if self.entity.kind == "module" else ""

    def _name(self, element: Element) -> str:
        return identifier(self.given[element.pin()[:2]], element.place)

    # What the elements supply

    def _supply(self, pin: Pin, width: int, expression: str | None = None) -> str:
        """Write the declaration of a new wire for a source, and record its name in `sources`."""
        self.sources[pin] = self.names.fresh(str(pin) if pin.role else f"{pin}_bits")
        return f"wire {span(width)}{self.sources[pin]}{f' = {expression}' if expression else ''};"

    def _declare(self, element: Element) -> Iterator[str]:
        """Yield the declarations of an element, and record the names of its sources.

        An input that is signed, an array or oddly numbered is first copied to a plain vector.
        """
        name = self._name(element)
        match element:
            case Port(direction="input") if element.verilog_type:
                flat = _flattened(name, element.verilog_type)
                yield self._supply(element.pin(), element.type.width, flat)
            case Port(direction="input") if element.signed or element.bounds:
                if element.pin() in self.graph.sources or self.entity.relies_on_its_user:
                    yield self._supply(element.pin(), element.type.width, name)
            case Port(direction="input"):
                self.sources[element.pin()] = name
            case Register() | SetResetRegister() | Latch():
                width = element.type.width if isinstance(element, Register) else element.width
                yield from self._variable(name, element, width)
            case Memory(width=width, offset=first):
                extent = f"[{first}:{first + element.size - 1}]"
                yield f"{self._attributes(element)}reg {span(width)}{name} {extent};"
                for port in range(element.reads):
                    yield self._supply(element.read_pin(port, "data"), width)
            case Instance():
                for port_name, direction, type_ in element.ports:
                    if direction == "output" and type_.width:
                        yield self._supply(element.pin(port_name), type_.width)

    def _variable(self, name: str, element: _Variable, width: int) -> Iterator[str]:
        """Declare a register or a latch with its own range, unless an output port declares it."""
        pin, bounds = element.pin("q"), element.bounds
        self.sources[pin] = name
        if element.name in self.output_variables:
            port = next(port for port in self.ports if port.name == element.name)
            bounds = None if port.signed else port.bounds
            if port.signed:
                yield self._supply(pin, width, name)
        else:
            declared = "[{}:{}] ".format(*bounds) if bounds else span(width)
            yield f"{self._attributes(element)}reg {declared}{name};"
        if bounds:
            self._bounds[pin] = bounds

    # What the elements read

    def _sink(self, pin: Pin) -> str:
        return self.logic.expression(self.graph.sinks[pin])

    def _named(self, pin: Pin) -> str:
        """Give a plain name for a sink's value, as an event list or a part select needs."""
        node = self.graph.nodes[self.graph.sinks[pin]]
        if node.op is not Op.CONST and node.pin not in self._bounds:
            return self.logic.name(self.graph.sinks[pin])
        name = self.names.fresh(str(pin))
        self.logic.lines.append(f"wire {span(node.width)}{name} = {self._sink(pin)};")
        return name

    def _partly_driven(self, pin: Pin, floating: int) -> str:
        """Name a wire that has the value of a sink, but no driver for the bits in `floating`."""
        if not floating:
            return self._named(pin)
        width, low = self.graph.nodes[self.graph.sinks[pin]].width, 0
        value = self._named(pin) if floating != mask(width) else ""
        name = self.names.fresh(f"{pin}_driven" if value else f"{pin}_undriven")
        self.logic.lines.append(f"wire {span(width)}{name};")
        for floats, bits in groupby(floating >> k & 1 for k in range(width)):
            high = low + len(list(bits))
            if not floats:
                part = f"[{high - 1}:{low}]"
                self.logic.lines.append(f"assign {name}{part} = {value}{part};")
            low = high
        return name

    def _connect(self, element: Element) -> Iterator[str]:
        """Yield the Verilog that gives an element its inputs, such as a register's `always`."""
        name = self._name(element)
        match element:
            case Register():
                yield from _initial(name, element.initial, element.type.width)
                yield from self._register(name, element)
            case SetResetRegister():
                yield from _initial(name, element.initial, element.width)
                yield from self._set_reset_register(name, element)
            case Latch():
                yield from _initial(name, element.initial, element.width)
                yield self._latch(name, element)
            case KeptWire(width=width, bounds=bounds):
                declared = "[{}:{}] ".format(*bounds) if bounds else span(width)
                value = self._sink(element.pin())
                yield f"{self._attributes(element)}wire {declared}{name} = {value};"
            case Memory():
                yield from self._memory(name, element)
            case Instance():
                yield from self._instance(name, element)

    def _register(self, name: str, register: Register) -> Iterator[str]:
        """Write the `always` block of a register, with its enable and its reset."""
        events = [_edge(register.rising, self._named(register.pin("clock")))]
        present = self.graph.sources.get(register.pin("q"))
        update = self.logic.update(name, present, self.graph.sinks[register.pin("d")])
        if register.has_enable:
            update = under(f"if ({self._sink(register.pin('enable'))})", update)
        if reset := register.reset:
            signal = self._named(register.pin("reset"))
            if reset.asynchronous:
                events.append(_edge(not reset.active_low, signal))
            value = number(reset.value, register.type.width)
            is_active = f"!{signal}" if reset.active_low else signal
            update = [f"if ({is_active}) {name} <= {value};", *otherwise(update)]
        yield from under(f"always @({' or '.join(events)})", update)

    def _set_reset_register(self, name: str, register: SetResetRegister) -> Iterator[str]:
        """Write the `always` block of a flip-flop that tests its asynchronous inputs in turn."""
        events, tests = [_edge(register.rising, self._named(register.pin("clock")))], list[str]()
        for position, (value, active_low) in enumerate(register.overrides):
            signal = self._named(register.override_pin(position))
            loaded = name if value is None else number(value, register.width)
            events.append(_edge(not active_low, signal))
            is_active = f"!{signal}" if active_low else signal
            tests.append(f"{'else if' if tests else 'if'} ({is_active}) {name} <= {loaded};")
        present = self.graph.sources.get(register.pin("q"))
        update = self.logic.update(name, present, self.graph.sinks[register.pin("d")])
        yield from under(f"always @({' or '.join(events)})", [*tests, *otherwise(update)])

    def _latch(self, name: str, latch: Latch) -> str:
        """Write the `always` block of a latch.

        The enable and the data settle one after the other, and may glitch on the way. With the
        `else`, the last assignment of an instant overrides any that a glitch made. The function's
        result changes from x at time 0, which wakes the block if nothing else does.
        """
        enable = self._sink(latch.pin("enable"))
        enable = f"!({enable})" if latch.active_low else enable
        is_open = self.names.fresh(f"{latch.name}_open")
        self.logic.lines.append(f"wire {is_open} = {self.logic.functions.two_state(enable, 1)};")
        data = self._sink(latch.pin("d"))
        return f"always @* if ({is_open}) {name} <= {data}; else {name} <= {name};"

    def _memory(self, name: str, memory: Memory) -> Iterator[str]:
        """Write the initial contents, the read ports and the write ports of a memory."""
        if memory.initial.known:
            digits = [f"{part:0{memory.size * memory.width}b}" for part in memory.initial]
            for word in range(memory.size):
                end = (memory.size - word) * memory.width
                contents = Initial(*(int(part[end - memory.width : end], 2) for part in digits))
                yield from _initial(f"{name}[{memory.offset + word}]", contents, memory.width)
        for port in range(memory.reads):
            read = self._word(name, memory.read_pin(port, "address"))
            yield f"assign {self.sources[memory.read_pin(port, 'data')]} = {read};"
        # One block for each clock keeps the order of its ports.
        blocks: dict[tuple[int, bool], list[int]] = {}
        for port, rising in enumerate(memory.writes):
            clock = self.graph.sinks[memory.write_pin(port, "clock")]
            blocks.setdefault((clock, rising), []).append(port)
        for (_, rising), ports in blocks.items():
            edge = _edge(rising, self._named(memory.write_pin(ports[0], "clock")))
            yield f"always @({edge}) begin"
            for port in ports:
                yield from (f"  {line}" for line in self._write(name, memory, port))
            yield "end"

    def _word(self, memory: str, address: Pin) -> str:
        """Write the select of one word, `memory[address]`.

        A constant address goes through a wire, since tools make registers of an array that is
        indexed only by literals.
        """
        at = self.graph.sinks[address]
        is_literal = self.graph.nodes[at].op is Op.CONST
        return f"{memory}[{self._named(address) if is_literal else self.logic.unextended(at)}]"

    def _write(self, name: str, memory: Memory, port: int) -> Iterator[str]:
        """Write one write port: an assignment for each range of bits that shares an enable."""
        word = self._word(name, memory.write_pin(port, "address"))
        enables = memory.write_pin(port, "mask")
        whole, data = self.graph.nodes[self.graph.sinks[enables]], memory.write_pin(port, "data")
        if whole.op is Op.REPEAT or (whole.op is Op.CONST and whole.value == mask(memory.width)):
            test = f"if ({self.logic.expression(whole.args[0])}) " if whole.args else ""
            yield f"{test}{word} <= {self._sink(data)};"
            return
        enable, value = self._named(enables), self._named(data)
        for low, width in _lanes(self.graph.nodes, self.graph.sinks[enables]):
            part = f"[{low + width - 1}:{low}]" if width < memory.width else ""
            bit = f"[{low}]" if memory.width > 1 else ""
            yield f"if ({enable}{bit}) {word}{part} <= {value}{part};"

    def _instance(self, name: str, box: Instance) -> Iterator[str]:
        """Write an instance, with a typed wire for each port that needs an exact type."""
        if self.entity.kind != "module":
            cause = f"{box.name!r} instantiates {box.module}, which XLS must generate: write .ir"
            raise InputError(cause, box.place)
        exact_types, connections = dict(box.verilog_types), []
        for port, direction, type_ in box.ports:
            pin, width, floating = box.pin(port), type_.width, dict(box.floating).get(port, 0)
            if exact := exact_types.get(port):
                wire = self.names.fresh(f"{pin}_typed")
                yield f"{_element_type(exact, width)} {wire}{dimensions(exact)};"
                if direction == "input":
                    yield from _spread(wire, exact, self._partly_driven(pin, floating), width)
                else:
                    yield f"assign {self.sources[pin]} = {_flattened(wire, exact)};"
            elif floating:
                wire = self._partly_driven(pin, floating)
            else:
                is_input = direction == "input"
                wire = (
                    self.logic.unextended(self.graph.sinks[pin]) if is_input else self.sources[pin]
                )
            connections.append(f".{identifier(port)}({wire})")
        settings = ", ".join(f".{identifier(key)}({value})" for key, value in box.parameters)
        module = identifier(box.module) + (f" #({settings})" if settings else "")
        yield f"{self._attributes(box)}{module} {name} ({', '.join(connections)});"


def _lanes(nodes: Sequence[Node], enables: int) -> Iterator[tuple[int, int]]:
    """Yield the lowest bit and the width of each range of bits that share an enable."""
    for low, width, (run,) in columns([runs_of(nodes, enables)]):
        assert run
        is_one_lane = run.step == 0 or (run.base == CONSTANT and run.start in (0, mask(width)))
        yield from [(low, width)] if is_one_lane else [(low + k, 1) for k in range(width)]


def _element_type(exact: VerilogType, width: int) -> str:
    kind = ("bit" if exact.two_state else "logic") + (" signed" if exact.signed else "")
    return exact.enum or f"{kind} [{width // len(element_selects(exact)) - 1}:0]"


def _flattened(array: str, exact: VerilogType) -> str:
    return "{" + ", ".join(array + select for select in element_selects(exact)) + "}"


def _spread(array: str, exact: VerilogType, flat: str, width: int) -> list[str]:
    """Assign the bits of the wire `flat` to the elements of an array, or to one enum."""
    selects, lines = element_selects(exact), []
    size = width // len(selects)
    for select, high in zip(selects, range(width, 0, -size), strict=True):
        value = f"{flat}[{high - 1}:{high - size}]" if size < width else flat
        value = f"{exact.enum}'({value})" if exact.enum else value
        lines.append(f"assign {array}{select} = {value};")
    return lines


def _edge(rising: bool, signal: str) -> str:
    return f"{'posedge' if rising else 'negedge'} {signal}"


def _initial(name: str, initial: Initial, width: int) -> Iterator[str]:
    if initial.known:
        yield f"initial {name} = {words.partly_known(initial, width)};"
