"""Writes PyRTL: a Python file that imports only PyRTL and offers `build()`."""

import builtins
import keyword
from collections.abc import Iterator, Mapping

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Element, Memory, Port, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, Signal
from xlsshare.ir.lowering.clocking import is_pyrtl_name
from xlsshare.ir.paths import components, dependencies
from xlsshare.ir.substitution import without_two_state
from xlsshare.writers.labels import kept_names
from xlsshare.writers.names import Comments, Names
from xlsshare.writers.netlist import Netlist
from xlsshare.writers.pyrtl.logic import HELPERS, Logic
from xlsshare.writers.pyrtl.memories import address_bits, with_plain_ports

_RESERVED = (*keyword.kwlist, *dir(builtins), *HELPERS, "pyrtl", "block", "rst")
_CLOCKS = ("clk", "clock")  # PyRTL refuses these names, in any case


def write_pyrtl(
    entity: Entity, banner: str, signals: Mapping[str, Signal] | None = None
) -> Netlist:
    """Write an entity as a Python file. The entity must be on an implicit clock.

    `signals` are the source's names, as `labelled` leaves them.
    """
    entity = with_plain_ports(entity.with_graph(without_two_state(entity.graph)))
    netlist = _Netlist(entity, signals or {})
    helpers = [text for name, text in HELPERS.items() if name in netlist.logic.helpers]
    text = "\n".join(
        [
            f"# {banner}\nimport pyrtl\n\nNAME = {entity.name!a}\n",
            *helpers,
            "\ndef build() -> pyrtl.Block:",
            "    block = pyrtl.Block()",
            "    with pyrtl.set_working_block(block, no_sanity_check=True):",
            *(f"        {line}" if line else "" for line in netlist.lines or ["pass"]),
            "    return block\n",
        ]
    )
    return Netlist(text, entity, netlist.logic.wires, netlist.given)


class _Netlist:
    """Makes the `lines` of `build()`: the declarations, then the logic, then the connections."""

    def __init__(self, entity: Entity, signals: Mapping[str, Signal]) -> None:
        """Write all the lines. The logic goes in order of dependence, memory reads included.

        `own` has the Python variable of each element, and `given` the name that PyRTL has for it.
        """
        self.graph, self.lines = entity.graph, list[str]()
        elements = [e for e in entity.elements if not isinstance(e, Port) or e.type.width]
        self.given: dict[tuple[str, str], str] = {}
        self.titles = {port.name for port in entity.each(Port)}
        self.names = Names(
            [*_RESERVED, *_CLOCKS, *map(str.upper, _CLOCKS), "Clk", "Clock"], signals
        )
        self.own = {element.pin()[:2]: self.names.own(element.name) for element in elements}
        self.names.reserve(element.name for element in elements)
        self.lines += filter(None, map(self._declare, elements))
        self.logic = Logic(self.graph, self.names, self.lines, kept_names(signals))
        comments = Comments(entity.comments, self.graph, "#")
        self.lines += comments.unplaced()
        memories = {memory.name: memory for memory in entity.each(Memory)}
        for part in components(dependencies(entity)):
            (at,) = part
            if at >= len(self.graph.nodes):  # a read whose word nothing uses
                continue
            pin = self.graph.nodes[at].pin
            if pin is None:
                self.lines += comments.before(at)
                self.logic.add(at)
            elif pin.kind == Memory.kind:
                self.logic.text[at] = self._read(memories[pin.name], pin)
            else:
                self.logic.text[at] = self.own[pin[:2]]
        self.lines += (line for element in elements for line in self._connect(element))
        for port in entity.each(Port):
            if port.type.width and not port.failure and is_pyrtl_name(port.name):
                self.logic.helpers.add("rename")
                self.lines.append(f"rename({self.own[port.pin()[:2]]}, {port.name!a})")

    def _title(self, element: Element) -> str:
        """Choose the name that PyRTL is given for an element, and return it as a Python literal.

        State keeps its name, unless a port has it or PyRTL keeps it for itself.
        """
        name = element.name
        if isinstance(element, Port) and name.lower() in _CLOCKS:
            cause = f"PyRTL cannot name a port {name!r}, which clocks nothing here; write .v"
            raise InputError(cause, element.place)
        if not isinstance(element, Port) and (name in self.titles or is_pyrtl_name(name)):
            name = self.names.fresh(f"{name}_reg")
        self.given[element.pin()[:2]] = name
        # A port takes such a name only at the end, when PyRTL has made all its temporaries.
        return ascii(self.names.fresh(f"port_{name}") if is_pyrtl_name(name) else name)

    def _declare(self, element: Element) -> str | None:
        """Write the line that declares an element, or None for an assertion, which needs none."""
        variable, title = self.own[element.pin()[:2]], self._title(element)
        match element:
            case Port(failure=None):
                return (
                    f"{variable} = pyrtl.{element.direction.title()}({element.type.width}, {title})"
                )
            case Register(initial=initial):
                start = f", reset_value={hex(initial.value)}" if initial.known else ""
                return f"{variable} = pyrtl.Register({element.type.width}, {title}{start})"
            case Memory(width=width):
                shape = f"{width}, {address_bits(element)}"
                free = "max_read_ports=None, asynchronous=True"
                if element.writes or not element.initial.known:
                    free = f"max_write_ports=None, {free}"
                    return f"{variable} = pyrtl.MemBlock({shape}, {title}, {free})"
                digits = f"{element.initial.value:0{element.size * width}b}"
                ends = range(len(digits), 0, -width)
                words = ["0"] * element.offset + [hex(int(digits[e - width : e], 2)) for e in ends]
                data = f"[{', '.join(words)}], {title}, pad_with_zeros=True"
                return f"{variable} = pyrtl.RomBlock({shape}, {data}, {free})"
        return None

    def _sink(self, pin: Pin) -> str:
        return self.logic.text[self.graph.sinks[pin]]

    def _read(self, memory: Memory, data: Pin) -> str:
        address = self._sink(data._replace(role=data.role.replace("data", "address")))
        word = f"pyrtl.as_wires({self.own[data[:2]]}[{address}])"
        return self.logic.wire(f"{memory.name}_read", memory.width, word)

    def _connect(self, element: Element) -> Iterator[str]:
        """Write the lines that connect an element to the values that it reads."""
        variable = self.own[element.pin()[:2]]
        match element:
            case Port(failure=Exception() as failure):
                error = f"{type(failure).__name__}({str(failure)!a})"
                yield f"pyrtl.rtl_assert({self._sink(element.pin())}, {error})"
            case Port(direction="output"):
                yield f"{variable} <<= {self._sink(element.pin())}"
            case Register():
                yield f"{variable}.next <<= {self._sink(element.pin('d'))}"
            case Memory():
                for port in range(len(element.writes)):
                    address = self._sink(element.write_pin(port, "address"))
                    data = self._sink(element.write_pin(port, "data"))
                    enable = self._sink(element.write_pin(port, "mask"))
                    yield f"{variable}[{address}] <<= pyrtl.MemBlock.EnabledWrite({data}, {enable})"
