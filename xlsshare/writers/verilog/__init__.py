"""Verilog out: a module that drops in for the original."""

from collections.abc import Iterator

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Effect, Element, Initial, Instance, Latch, Memory, Port, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.wiring import columns, runs_of
from xlsshare.writers.names import Names
from xlsshare.writers.verilog import words
from xlsshare.writers.verilog.logic import Logic
from xlsshare.writers.verilog.words import identifier, number, span


def write_verilog(entity: Entity, banner: str) -> str:
    stubs = (f"\n{d.text}" for d in entity.declarations if d.role == "stub")
    return "\n".join([f"// {banner}", *_Module(entity).lines(), *stubs, ""])


class _Module:
    def __init__(self, entity: Entity) -> None:
        self.entity, self.graph = entity, entity.graph
        self.ports = [port for port in entity.each(Port) if port.type.width]
        self.state = [e for e in entity.elements if not isinstance(e, Port | Effect)]
        self.state = [e for e in self.state if not isinstance(e, Register) or e.type.width]
        taken = {port.name for port in self.ports} | dict(entity.parameters).keys()
        self.names = Names(words.KEYWORDS | taken | {element.name for element in self.state})
        # An output that shows a register or a latch of its own name is that variable.
        self.shown = {element.name for element in self.state if self._is_shown(element)}
        self.own: dict[Pin, str] = {}
        for element in self.state:
            free = element.name not in taken or element.name in self.shown
            kept = free and words.is_spellable(element.name)
            self.own[element.pin()] = (identifier if kept else self.names.fresh)(element.name)
            taken.add(element.name)
        self.sources: dict[Pin, str] = {}
        self.head = [line for element in (*self.ports, *self.state) for line in self._open(element)]
        self.logic = Logic(entity, self.names, self.sources)

    def _is_shown(self, element: Element) -> bool:
        output = self.graph.sinks.get(Pin("output", element.name))
        is_held = isinstance(element, Register | Latch) and output is not None
        return is_held and self.graph.sources.get(element.pin("q")) == output

    def lines(self) -> Iterator[str]:
        entity = self.entity
        header = f"{self._attributes(entity)}module {identifier(entity.name, entity.place)}"
        if entity.parameters:
            declared = (_parameter(name, value) for name, value in entity.parameters)
            header += " #(\n" + ",\n".join(declared) + "\n)"
        yield header + " (\n" + ",\n".join(f"  {self._port(port)}" for port in self.ports) + "\n);"
        closing = [line for element in (*self.state, *self.ports) for line in self._close(element)]
        for section in (list(self._guards()), self.head, self.logic.lines, closing):
            yield from (f"  {line}" for line in section)
        yield "endmodule"

    def _attributes(self, owner: Element | Entity) -> str:
        return words.attributes(owner.attributes) if self.entity.kind == "module" else ""

    def _port(self, port: Port) -> str:
        kind = "reg" if port.name in self.shown else "wire"
        bounds = "[{}:{}] ".format(*port.bounds) if port.bounds else span(port.type.width)
        declared = f"{port.direction} {kind} {'signed ' * port.signed}{bounds}"
        return self._attributes(port) + declared + identifier(port.name, port.place)

    def _guards(self) -> Iterator[str]:
        """The logic fits one value of each parameter. Any other names a module that is missing."""
        for name, value in self.entity.parameters:
            missing = self.names.fresh(f"netlist_is_for_another_{name}")
            yield f"generate if ({identifier(name)} != {value}) begin : {missing}"
            yield f"  {missing} refuse ();"
            yield "end endgenerate"

    def _supply(self, pin: Pin, width: int, expression: str | None = None) -> str:
        self.sources[pin] = self.names.fresh(str(pin))
        return f"wire {span(width)}{self.sources[pin]}{f' = {expression}' if expression else ''};"

    def _open(self, element: Element) -> Iterator[str]:
        """Declare an element, and name what it supplies."""
        name = self.own.get(element.pin()) or identifier(element.name, element.place)
        match element:
            case Port(direction="input") if element.signed or element.bounds:
                if element.pin() in self.graph.sources:
                    yield self._supply(element.pin(), element.type.width, name)
            case Port(direction="input"):
                self.sources[element.pin()] = name
            case Register() | Latch():
                width = element.type.width if isinstance(element, Register) else element.width
                if element.name in self.shown:
                    yield self._supply(element.pin("q"), width, name)
                else:
                    self.sources[element.pin("q")] = name
                    yield f"{self._attributes(element)}reg {span(width)}{name};"
            case Memory(width=width, offset=first):
                extent = f"[{first}:{first + element.size - 1}]"
                yield f"{self._attributes(element)}reg {span(width)}{name} {extent};"
                for port in range(element.reads):
                    yield self._supply(element.read_pin(port, "data"), width)
            case Instance():
                for port_name, direction, type_ in element.ports:
                    if direction == "output" and type_.width:
                        yield self._supply(element.pin(port_name), type_.width)

    def _sink(self, pin: Pin) -> str:
        return self.logic.text[self.graph.sinks[pin]]

    def _named(self, pin: Pin) -> str:
        """A sink as a plain name, for an event list or a part select."""
        node = self.graph.nodes[self.graph.sinks[pin]]
        if node.op is Op.SOURCE:
            return self._sink(pin)
        name = self.names.fresh(str(pin))
        self.logic.lines.append(f"wire {span(node.width)}{name} = {self._sink(pin)};")
        return name

    def _close(self, element: Element) -> Iterator[str]:
        """Connect what an element reads."""
        name = self.own.get(element.pin()) or identifier(element.name)
        match element:
            case Port(direction="output") if element.name not in self.shown:
                yield f"assign {name} = {self._sink(element.pin())};"
            case Register():
                yield from _initial(name, element.initial, element.type.width)
                yield from self._register(name, element)
            case Latch():
                yield from _initial(name, element.initial, element.width)
                enable = "!" * element.active_low + self._sink(element.pin("enable"))
                yield f"always @* if ({enable}) {name} <= {self._sink(element.pin('d'))};"
            case Memory():
                yield from self._memory(name, element)
            case Instance():
                yield from self._instance(name, element)

    def _register(self, name: str, register: Register) -> Iterator[str]:
        events = [_edge(register.rising, self._named(register.pin("clock")))]
        update = f"{name} <= {self._sink(register.pin('d'))};"
        if register.has_enable:
            update = f"if ({self._sink(register.pin('enable'))}) {update}"
        if reset := register.reset:
            signal = self._named(register.pin("reset"))
            events += [_edge(not reset.active_low, signal)] * reset.asynchronous
            value = number(reset.value, register.type.width)
            update = f"if ({'!' * reset.active_low}{signal}) {name} <= {value}; else {update}"
        yield f"always @({' or '.join(events)}) {update}"

    def _memory(self, name: str, memory: Memory) -> Iterator[str]:
        if memory.initial.known:
            digits = [f"{part:0{memory.size * memory.width}b}" for part in memory.initial]
            for word in range(memory.size):
                end = (memory.size - word) * memory.width
                contents = Initial(*(int(part[end - memory.width : end], 2) for part in digits))
                yield from _initial(f"{name}[{memory.offset + word}]", contents, memory.width)
        for port in range(memory.reads):
            address = self._sink(memory.read_pin(port, "address"))
            yield f"assign {self.sources[memory.read_pin(port, 'data')]} = {name}[{address}];"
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

    def _write(self, name: str, memory: Memory, port: int) -> Iterator[str]:
        word = f"{name}[{self._sink(memory.write_pin(port, 'address'))}]"
        enables = memory.write_pin(port, "mask")
        lanes: list[tuple[int, int]] = []
        for low, width, (run,) in columns([runs_of(self.graph.nodes, self.graph.sinks[enables])]):
            assert run
            is_one_lane = run.step == 0 or (run.base < 0 and run.start in (0, mask(width)))
            lanes += [(low, width)] if is_one_lane else [(low + k, 1) for k in range(width)]
        enable, data = self._named(enables), self._named(memory.write_pin(port, "data"))
        for low, width in lanes:
            part = f"[{low + width - 1}:{low}]" if width < memory.width else ""
            bit = f"[{low}]" if memory.width > 1 else ""
            yield f"if ({enable}{bit}) {word}{part} <= {data}{part};"

    def _instance(self, name: str, box: Instance) -> Iterator[str]:
        if self.entity.kind != "module":
            cause = f"{box.name!r} instantiates {box.module}, which XLS must generate: write .ir"
            raise InputError(cause, box.place)

        def connect(key: str, value: str) -> str:
            return value if key[0] == "$" and key[1:].isdigit() else f".{identifier(key)}({value})"

        settings = ", ".join(connect(key, value) for key, value in box.parameters)
        wires = [
            connect(port, self.sources.get(box.pin(port)) or self._sink(box.pin(port)))
            for port, _, type_ in box.ports
            if type_.width
        ]
        module = identifier(box.module) + (f" #({settings})" if settings else "")
        yield f"{self._attributes(box)}{module} {name} ({', '.join(wires)});"


def _parameter(name: str, value: str) -> str:
    size = value.partition("'")[0]
    bounds = f"[{int(size) - 1}:0] " if size != value and size.isdigit() else ""
    return f"  parameter {bounds}{identifier(name)} = {value}"


def _edge(rising: bool, signal: str) -> str:
    return f"{'posedge' if rising else 'negedge'} {signal}"


def _initial(name: str, initial: Initial, width: int) -> Iterator[str]:
    if initial.known:
        yield f"initial {name} = {words.partly_known(initial, width)};"
