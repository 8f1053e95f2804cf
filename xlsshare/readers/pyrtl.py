"""Reads PyRTL: a block, or a Python file whose `build()` makes one."""

import runpy
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyrtl

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Direction, Element, Initial, Memory, Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import WIRE, Origin, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.types import bits
from xlsshare.proof.signals import with_signals
from xlsshare.readers.parameters import arguments_for
from xlsshare.readers.pyrtl_roms import is_sparse, leaves_gaps, require_no_gap_read, rom_words
from xlsshare.readers.python_inputs import noting_inputs_of
from xlsshare.readers.python_modules import own_modules
from xlsshare.support.files import read_text

Net: TypeAlias = Any
Wire: TypeAlias = Any
_NEED_MORE_THAN_TEXT = (
    BaseExceptionGroup,
    UnicodeDecodeError,
    UnicodeEncodeError,
    UnicodeTranslateError,
)


class Reading(NamedTuple):
    """A block as an entity, and the PyRTL object behind each element, by its kind and name."""

    entity: Entity
    objects: Mapping[tuple[str, str], Any]


def read_python(path: Path, top: str | None, parameters: Mapping[str, object]) -> Design:
    """Execute a Python file, and read the block that its `build(**parameters)` makes.

    The file's folder is importable meanwhile, as `python FILE` would have it.
    """
    with own_modules(path.parent), noting_inputs_of(path):
        return _run_and_read(path, top, parameters)


def _run_and_read(path: Path, top: str | None, parameters: Mapping[str, object]) -> Design:
    """Run a Python file and its `build()`, and read the block. Any failure is an InputError."""
    read_text(path)  # for its checks, and to count the file as an input
    try:
        with pyrtl.set_working_block(pyrtl.Block(), no_sanity_check=True):
            names = runpy.run_path(str(path))
            if not callable(names.get("build")):
                raise InputError("there is no build() that gives a pyrtl.Block", Place(str(path)))
            arguments = arguments_for(names["build"], parameters, Place(str(path)))
            block = names["build"](**arguments) or pyrtl.working_block()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 0)
        raise InputError(f"{type(error).__name__}: {error}", Place(str(path), line or 0)) from None
    try:
        return read_block(block, top or str(names.get("NAME", path.stem)), str(path))
    except InputError as error:
        raise error.at(Place(str(path))) from None


def read_netlist(text: str, path: Path, wires: Collection[str]) -> Entity:
    """Run a netlist that xlsshare wrote, and read it with its graph cut at `wires`.

    Each of those wires becomes a sink and a source of the kind `WIRE`.
    """
    names: dict[str, Any] = {}
    try:
        exec(compile(text, f"<{path}>", "exec"), names)
        block = names["build"]()
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}") from None
    return _Lowering(_checked(block), wires).entity(names["NAME"])


def read_block(block: object, name: str, path: str | None = None) -> Design:
    return Design(name, (_Lowering(_checked(block)).entity(name),), name, path=path)


def read_with_objects(
    block: object, name: str, *, cut_wires: Collection[str] = (), shown: Collection[str] = ()
) -> Reading:
    """Read a block that is to be changed in place. Its unnamed wires are signals too.

    The graph is cut at `cut_wires`, as in `read_netlist`. The wires in `shown` become outputs.
    """
    lowering = _Lowering(_checked(block), cut_wires)
    entity = lowering.entity(name, shown, in_place=True)
    return Reading(entity, lowering.objects)


def _checked(block: object) -> Any:
    """Give the block back. Raises InputError unless it is a `pyrtl.Block` that is sane."""
    if not isinstance(block, pyrtl.Block):
        raise InputError(f"expected a pyrtl.Block, found {type(block).__name__}")
    try:
        block.sanity_check()
    except (pyrtl.PyrtlError, pyrtl.PyrtlInternalError) as error:
        raise InputError(f"PyRTL rejects the block: {error}") from None
    return block


def by_name(wires: Any) -> list[Wire]:
    """Sort wires or memories: the named ones by name, and then the unnamed ones by number.

    PyRTL numbers what is unnamed from a global count, so only the order of the numbers means
    anything.
    """
    return sorted(wires, key=lambda w: (len(w.name), w.name) if _is_unnamed(w) else (0, w.name))


def _is_unnamed(wire: Wire) -> bool:
    stem = wire.name.rstrip("0123456789")
    return stem != wire.name and stem in ("tmp", "assertion")


class _Lowering:
    """Converts a PyRTL block to an entity."""

    def __init__(self, block: Any, cut_wires: Collection[str] = ()) -> None:
        """Set up. A wire in `cut_wires` becomes a sink and a source, for reading back."""
        self.block, self.b, self.cut_wires = block, Builder(), cut_wires
        self.cuts: dict[Pin, int] = {}
        self.memory_names: set[str] = set()
        self.drivers = {wire.name: net for net in block.logic for wire in net.dests}
        self.values: dict[str, int] = {}
        self.reads: dict[Pin, Wire] = {}
        self.masks: dict[Pin, int] = {}
        self.names = {wire.name for wire in block.wirevector_set}
        self.count = 0
        self.roms_with_gaps: dict[Memory, list[int]] = {}  # with the addresses that have a word
        self.objects: dict[tuple[str, str], Any] = {}

    def entity(self, name: str, shown: Collection[str] = (), *, in_place: bool = False) -> Entity:
        """Convert the block: its ports, registers and memories, and the logic that they read.

        The wires in `shown` become outputs too. `in_place` is for a block that will itself be
        changed.
        """
        block, elements = self.block, list[Element]()
        kinds: dict[Direction, Any] = {"input": pyrtl.Input, "output": pyrtl.Output}
        for direction, kind in kinds.items():
            for wire in by_name(block.wirevector_subset(kind)):
                raised = block.rtl_assert_dict.get(wire)
                failure = None if raised is None else _plain_exception(raised)
                title = self._name(wire, "check") if failure else wire.name
                port = Port(title, direction, bits(len(wire)), failure=failure)
                elements.append(port)
                self.objects[direction, title] = wire
                if direction == "input":
                    self._supply(port.pin(), wire)
                else:
                    self.reads[port.pin()] = wire
        for wire in (block.wirevector_by_name[title] for title in shown):
            elements.append(port := Port(wire.name, "output", bits(len(wire))))
            self.objects["output", wire.name] = self.reads[port.pin()] = wire
        for wire in by_name(block.wirevector_subset(pyrtl.Register)):
            start = (
                Initial()
                if wire.reset_value is None
                else Initial(wire.reset_value, mask(len(wire)))
            )
            elements.append(register := Register(self._name(wire), bits(len(wire)), initial=start))
            self.objects[Register.kind, register.name] = wire
            self._supply(register.pin("q"), wire)
            self.reads[register.pin("d")] = self.drivers[wire.name].args[0]
        ports: dict[Any, list[Net]] = {}
        for net in block.logic_subset("m@"):  # the reads and the writes of memories
            ports.setdefault(net.op_param[1], []).append(net)
        memories = by_name(sorted(ports, key=lambda memory: memory.id))
        elements += [self._memory(memory, ports[memory], memories) for memory in memories]
        sinks = {pin: self._value(wire) for pin, wire in self.reads.items()}
        sinks |= {pin: self.b.repeat(sinks[pin], width) for pin, width in self.masks.items()}
        # A default of `conditional_assignment` can be wider than its register, and PyRTL cuts it.
        for register in (each for each in elements if isinstance(each, Register)):
            d = register.pin("d")
            sinks[d] = self.b.resize(sinks[d], register.type.width)
        for title in self.cut_wires:
            if title in block.wirevector_by_name:
                self._value(block.wirevector_by_name[title])
        wires = (w for w in by_name(block.wirevector_set) if not isinstance(w, pyrtl.Const))
        named = {w.name: self.values.get(w.name) for w in wires if in_place or not _is_unnamed(w)}
        graph = with_signals(self.b.finish(sinks | self.cuts), self.b.nodes, named)
        # In place, a ROM stays PyRTL's own object, and so still raises when a gap is read.
        roms = {} if in_place else self.roms_with_gaps
        for rom, filled in roms.items():
            addresses = [sinks[rom.read_pin(port, "address")] for port in range(rom.reads)]
            require_no_gap_read(self.objects[Memory.kind, rom.name], filled, self.b, addresses)
        return Entity(name, "pyrtl", graph, tuple(elements))

    def _name(self, item: Any, stem: str = "state") -> str:
        """Give an item's name, or a numbered `stem` in place of a name that PyRTL made up."""
        name: str = item.name
        while _is_unnamed(item) and (name == item.name or name in self.names):
            name, self.count = f"{stem}{self.count}", self.count + 1
        return name

    def _supply(self, pin: Pin, wire: Wire) -> None:
        self.b.origin = Origin(pin.name)
        self.values[wire.name] = self.b.source(pin, len(wire))

    def _memory_name(self, block: Any, memories: list[Any]) -> str:
        """Choose a unique name for a memory.

        PyRTL lets memories share a name, and gives the copies of a ROM the original's.
        """
        name = stem = self._name(block)
        copies = 0
        while name in self.memory_names or (copies and any(m.name == name for m in memories)):
            copies += 1
            name = f"{stem}_{copies}"
        self.memory_names.add(name)
        return name

    def _memory(self, block: Any, nets: list[Net], memories: list[Any]) -> Memory:
        """Convert a `MemBlock` or a `RomBlock`, with a port for each of `nets`."""
        made = [*block.readport_nets, *block.writeport_nets]
        order = {id(net): index for index, net in enumerate(made)}
        nets.sort(key=lambda n: (order.get(id(n), -1), [w.name for w in (*n.dests, *n.args)]))
        reads, writes = ([net for net in nets if net.op == op] for op in "m@")
        size, width, start, sparse = 1 << block.addrwidth, block.bitwidth, Initial(), None
        words = rom_words(block) if isinstance(block, pyrtl.RomBlock) else None
        if words is not None and is_sparse(block):
            sparse = tuple((address, word) for address, word in words.items() if word)
        elif words is not None:
            digits = "".join(f"{words.get(at, 0):0{width}b}" for at in reversed(range(size)))
            start = Initial(int(digits, 2), mask(size * width))
        name = self._memory_name(block, memories)
        rising = (True,) * len(writes)
        memory = Memory(
            name,
            width,
            size,
            offset=0,
            reads=len(reads),
            writes=rising,
            initial=start,
            sparse_words=sparse,
        )
        self.objects[Memory.kind, name] = block
        if words is not None and leaves_gaps(block, words):
            self.roms_with_gaps[memory] = list(words)
        for port, net in enumerate(reads):
            self.reads[memory.read_pin(port, "address")] = net.args[0]
            self._supply(memory.read_pin(port, "data"), net.dests[0])
        for port, net in enumerate(writes):
            pins = [memory.write_pin(port, role) for role in ("address", "data", "mask")]
            self.reads |= dict(zip(pins, net.args, strict=True))
            self.masks[pins[-1]] = width
        return memory

    def _value(self, root: Wire) -> int:
        """Give the node for a wire. Convert the logic that drives it first, without recursion."""
        pending, entered = [root], set()
        while pending:
            wire = pending[-1]
            if wire.name in self.values:
                pending.pop()
            elif isinstance(wire, pyrtl.Const):
                self.values[wire.name] = self.b.const(wire.val, len(wire))
            elif missing := [w for w in self.drivers[wire.name].args if w.name not in self.values]:
                if wire.name in entered:
                    raise InputError(f"a combinational loop runs through {wire.name}")
                entered.add(wire.name)
                pending += missing
            else:
                self.b.origin = None if _is_unnamed(wire) else Origin(wire.name)
                value = self._net(self.drivers[wire.name], len(wire))
                self.values[wire.name] = self.b.resize(value, len(wire))
                if wire.name in self.cut_wires:
                    self.cuts[Pin(WIRE, wire.name)] = self.values[wire.name]
                    self.values[wire.name] = self.b.source(Pin(WIRE, wire.name), len(wire))
        return self.values[root.name]

    def _net(self, net: Net, width: int) -> int:
        """Convert one PyRTL net, whose arguments are already converted."""
        b, args = self.b, [self.values[wire.name] for wire in net.args]
        match net.op:
            case "w":
                return args[0]
            case "~" | "n":
                return b.not_(b.and_(*args))
            case "&" | "|" | "^":
                return {"&": b.and_, "|": b.or_, "^": b.xor}[net.op](*args)
            case "+" | "-":
                return b.make(
                    Op.ADD if net.op == "+" else Op.SUB, width, [b.resize(x, width) for x in args]
                )
            case "*":
                return b.make(Op.UMUL, width, args)
            case "=":
                return b.eq(*args)
            case "<":
                return b.less(*args)
            case ">":
                return b.less(*reversed(args))
            case "x":
                return b.mux(args[0], args[2], args[1])
            case "c":
                return b.concat(*reversed(args))
            case "s":
                singles = [run.cut(k, 1) for run in b.runs(args[0]) for k in range(run.width)]
                return b.wire(singles[index] for index in net.op_param)
        raise InputError(f"PyRTL's op {net.op!r} is not known")


def _plain_exception(error: Exception) -> Exception:
    """Make an exception of the nearest built-in class, with the same text.

    A design goes to other processes and into netlists, where the user's own class is unknown.
    """
    built_in = (kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    kinds = (kind for kind in built_in if issubclass(kind, Exception))
    return next(kind for kind in kinds if not issubclass(kind, _NEED_MORE_THAN_TEXT))(str(error))
