"""The boundary of a block: its ports, registers and instantiations."""

from collections import defaultdict
from dataclasses import replace

from xlsshare.ir.boundary import Direction, Instance, Port, Register, Reset
from xlsshare.ir.graph import Pin
from xlsshare.ir.types import Type, bits
from xlsshare.readers.xls.call import Call, Value
from xlsshare.readers.xls.lowering import NOTHING, Lowering
from xlsshare.readers.xls.syntax import Statement, keyword
from xlsshare.readers.xls.tokens import Cursor


class BlockLowering:
    """Adds the ops that only a block has to a `Lowering`, and collects the block's elements."""

    def __init__(self, lowering: Lowering) -> None:
        """Index the block's declarations, and register a handler for each op of a block."""
        self.lowering, self.source, self.block = lowering, lowering.source, lowering.definition
        self.headers = {(header.op, header.name): header for header in self.block.headers}
        self.declared = {parameter.name: parameter.type for parameter in self.block.parameters}
        self.clock = next((name for name, type_ in self.declared.items() if not type_), None)
        self.ports: dict[str, Port] = {}
        self.registers: dict[str, Register] = {}
        self.connections: dict[str, dict[str, tuple[Direction, Type]]] = defaultdict(dict)
        lowering.handlers |= {
            "input_port": self._input_port,
            "output_port": self._output_port,
            "register_read": self._register_read,
            "register_write": self._register_write,
            "instantiation_input": self._instantiation_input,
            "instantiation_output": self._instantiation_output,
        }

    def lower(self) -> None:
        """Lower the body, and then list the elements: ports first, in the signature's order."""
        self.lowering.run({})
        ports = []
        for at, name, type_ in self.block.parameters:
            if type_ and name not in self.ports:
                raise self.source.error(at, f"no input_port or output_port is named {name!r}")
            ports.append(self.ports[name] if type_ else Port(name, "input", bits(1), is_clock=True))
        elements = self.lowering.elements
        elements[:0] = ports
        for (op, name), header in self.headers.items():
            if op == "reg":
                if name not in self.registers:
                    raise self.source.error(header.at, f"register {name!r} is never written")
                elements.append(self.registers[name])
            elif op == "instantiation":
                elements.append(self._instance(header))

    def _instance(self, header: Statement) -> Instance:
        """Make the element for an `instantiation`, with the ports that the body connected."""
        kind = keyword(self.source, header, "kind").name()
        key = {"block": "block", "extern": "foreign_function"}.get(kind)
        module = keyword(self.source, header, key).name() if key else f"<{kind}>"
        ports = tuple((name, *end) for name, end in sorted(self.connections[header.name].items()))
        return Instance(header.name, module, ports, place=self.source.place(header.at))

    def _header(self, call: Call, op: str, key: str) -> Statement:
        name = call.name(key)
        call.require((op, name) in self.headers, f"finds no {key} {name!r}")
        return self.headers[op, name]

    def _nothing(self) -> Value:
        return Value(NOTHING, self.lowering.builder.const(0, 0))

    def _port(self, call: Call, direction: Direction, type_: Type) -> Pin:
        """Record the port of an `input_port` or an `output_port` node, and return its pin."""
        name = call.name("name")
        call.require(self.declared.get(name) == type_, f"finds no {name}: {type_} in the header")
        call.require(name not in self.ports, f"is the second for {name!r}")
        call.require(not type_.tokens, "cannot carry a token")
        place = self.source.place(call.statement.at)
        port = Port(name, direction, type_, attributes=call.carry("sv_type"), place=place)
        self.ports[name] = port
        return port.pin()

    def _input_port(self, call: Call) -> Value:
        call.operands(0)
        return self.lowering.supplied(self._port(call, "input", call.type), call.type)

    def _output_port(self, call: Call) -> Value:
        (value,) = call.operands(1)
        self.lowering.drive(self._port(call, "output", value.type), value)
        return self._nothing()

    def _register(self, call: Call) -> Register:
        """Make the register that a node names, with the type and the reset of its `reg` line."""
        header = self._header(call, "reg", "register")
        type_ = Cursor(self.source, (header.arguments.plain or [header.at])[0]).type()
        call.require(self.clock and not type_.tokens, "needs a clock, and a type with no tokens")
        register = Register(header.name, type_, place=self.source.place(header.at))
        if unknown := header.arguments.keywords.keys() - {"reset_value"}:
            raise self.source.error(header.at, f"reg has no keyword {min(unknown)}=")
        if not header.arguments.keywords:
            return register
        style = self.headers.get(("attribute", "reset"))
        if style is None:
            raise self.source.error(header.at, "a reset value needs #![reset(...)] in its block")
        value = keyword(self.source, header, "reset_value").value(type_)
        flags = (keyword(self.source, style, key).flag() for key in ("asynchronous", "active_low"))
        return replace(register, reset=Reset(value, *flags))

    def _register_read(self, call: Call) -> Value:
        call.operands(0)
        register = self._register(call)
        return self.lowering.supplied(register.pin("q"), register.type)

    def _register_write(self, call: Call) -> Value:
        """Lower `register_write`: drive the register's data, clock, enable and reset."""
        (value,), register, lowering = call.operands(1), self._register(call), self.lowering
        call.require(value.type == register.type, f"needs {register.type}, not {value.type}")
        call.require(call.has("reset") == bool(register.reset), "needs reset= with a reset value")
        controls = {
            register.pin(role): call.bits(call.value(key), 1)
            for key, role in (("load_enable", "enable"), ("reset", "reset"))
            if call.has(key)
        }
        if register.name in self.registers:
            self._further_write(call, register, value, controls)
            return self._nothing()
        self.registers[register.name] = replace(register, has_enable=call.has("load_enable"))
        lowering.drive(register.pin("d"), value)
        clock = lowering.supplied(Pin("input", str(self.clock)), bits(1))
        lowering.drive(register.pin("clock"), clock)
        lowering.sinks |= controls
        return self._nothing()

    def _further_write(
        self, call: Call, register: Register, value: Value, controls: dict[Pin, int]
    ) -> None:
        """Merge another write to a register into those before it.

        XLS lets at most one of them be enabled in a cycle.
        """
        b, sinks = self.lowering.builder, self.lowering.sinks
        d, enable, reset = (register.pin(role) for role in ("d", "enable", "reset"))
        several = f"is one of several writes to {register.name!r}, which"
        call.require(enable in sinks and enable in controls, f"{several} each need load_enable=")
        call.require(sinks.get(reset) == controls.get(reset), f"{several} need the same reset=")
        if register.type.width:
            sinks[d] = b.mux(controls[enable], value.node, sinks[d])
        sinks[enable] = b.or_(sinks[enable], controls[enable])

    def _connect(self, call: Call, direction: Direction, type_: Type) -> Pin:
        """Record the port of an instantiation that a node names, and return its pin."""
        instance = self._header(call, "instantiation", "instantiation").name
        port = call.name("port_name")
        call.require(port not in self.connections[instance], f"is the second for {port!r}")
        call.require(not type_.tokens, "cannot carry a token")
        self.connections[instance][port] = direction, type_
        return Pin(Instance.kind, instance, port)

    def _instantiation_input(self, call: Call) -> Value:
        (value,) = call.operands(1)
        self.lowering.drive(self._connect(call, "input", value.type), value)
        return self._nothing()

    def _instantiation_output(self, call: Call) -> Value:
        call.operands(0)
        return self.lowering.supplied(self._connect(call, "output", call.type), call.type)
