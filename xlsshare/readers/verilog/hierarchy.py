"""Walks the instance tree from the top, and executes every process in it."""

from collections.abc import Callable, Mapping
from functools import partial

from pyslang.ast import ArgumentDirection, ProceduralBlockKind, VariableLifetime

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Direction, Instance, Port
from xlsshare.ir.graph import Pin
from xlsshare.readers.verilog import connections
from xlsshare.readers.verilog.boxes import Box, box_like, box_of, is_box
from xlsshare.readers.verilog.connections import Action, continuously
from xlsshare.readers.verilog.draft import Draft, Driver, NotAMemoryError, Signal
from xlsshare.readers.verilog.header import top_port
from xlsshare.readers.verilog.processes import Process, always_block, initial_drivers
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    find_all,
    width_of,
)
from xlsshare.readers.verilog.statements import Interpreter

_SCOPES = (
    SymbolKind.GenerateBlock,
    SymbolKind.GenerateBlockArray,
    SymbolKind.InstanceArray,
    SymbolKind.StatementBlock,
)
_MEMORY_ATTRIBUTES = ("ram_style", "ramstyle", "ram_block", "syn_ramstyle")


class Hierarchy:
    """Everything under the top, with all instances but the boxes inlined."""

    def __init__(self, draft: Draft, unknown_boxes: Mapping[str, Instance]) -> None:
        """`unknown_boxes` describes the instances of modules that no file defines."""
        self._draft, self._unknown_boxes = draft, unknown_boxes
        self.ports: list[Port] = []
        self.boxes: list[Instance] = []
        self.sinks: dict[Pin, tuple[int, Place | None]] = {}  # outputs, and the inputs of boxes
        self._jobs: list[Callable[[], Process]] = []
        self._initializers: list[Action] = []
        self._initial_blocks: list[Symbol] = []

        top = draft.design.top
        for port in top.body.portList:
            self._add_top_port(port)
        self._add_scope(top.body)
        self.processes = self._run_jobs()
        self.initial_values = self._run_initial_blocks()

    # The walk

    def _add_scope(self, scope: Symbol) -> None:
        """Collect the processes and the boxes of a scope, and of all the scopes inside it."""
        draft = self._draft
        for member in scope:
            kind = member.kind
            if kind in (SymbolKind.Net, SymbolKind.Variable):
                self._add_declaration(member)
            elif kind == SymbolKind.Port:
                self._add_port_declaration(member)
            elif kind == SymbolKind.ContinuousAssign:
                self._add_action(partial(_evaluate, member.assignment), member, member.delay)
            elif kind == SymbolKind.ProceduralBlock:
                self._add_procedure(member)
            elif kind == SymbolKind.Instance:
                self._add_instance(member)
            elif kind == SymbolKind.PrimitiveInstance:
                self._add_action(partial(connections.gate, draft, member), member, member.delay)
            elif kind == SymbolKind.UninstantiatedDef:
                self._add_box(box_like(draft, member, self._unknown_boxes.get(member.name)))
            elif kind in _SCOPES and not member.isUninstantiated:
                self._add_scope(member)
            elif kind == SymbolKind.CheckerInstance:
                draft.note(draft.place_of(member), "a checker is left out")
            elif kind == SymbolKind.SpecifyBlock:
                draft.note_delay(draft.place_of(member))
            elif kind == SymbolKind.NetAlias:
                raise InputError("`alias` cannot be carried; use `assign`", draft.place_of(member))

    def _add_action(self, action: Action, owner: Symbol, delay: object = None) -> None:
        place = self._draft.place_of(owner)
        if delay:
            self._draft.note_delay(place)
        self._jobs.append(partial(continuously, self._draft, action, place))

    def _add_declaration(self, symbol: Symbol) -> None:
        """Collect a declaration's `= value`: a net's driver, or a variable's initial value."""
        if not width_of(symbol.type):
            return  # an error only if something uses it
        if self._draft.attributes(symbol):
            self._draft.signal(symbol)
        if symbol.initializer is not None:
            action = partial(connections.initialize, self._draft, symbol, symbol.initializer)
            if symbol.kind == SymbolKind.Net:
                self._add_action(action, symbol, symbol.delay)
            elif symbol.lifetime == VariableLifetime.Static:
                self._initializers.append(action)

    def _add_port_declaration(self, port: Symbol) -> None:
        """Mark a port's signal as no memory, and collect the initial value of an output."""
        inside = port.internalSymbol
        if inside is not None and width_of(inside.type):
            self._draft.signal(inside).is_memory = False
            if port.direction == ArgumentDirection.Out and port.initializer is not None:
                action = partial(connections.initialize, self._draft, inside, port.initializer)
                self._initializers.append(action)

    def _add_procedure(self, block: Symbol) -> None:
        """Collect an `always` or an `initial` block. A `final` block is left out, with a note."""
        if block.procedureKind == ProceduralBlockKind.Initial:
            self._initial_blocks.append(block)
        elif block.procedureKind == ProceduralBlockKind.Final:
            self._draft.note(self._draft.place_of(block), "a final block is left out")
        else:
            self._jobs.append(partial(always_block, self._draft, block))

    def _add_instance(self, instance: Symbol) -> None:
        """Keep an instance as a box, or else inline it: connect its ports and walk its body."""
        draft = self._draft
        if instance in draft.boxed or is_box(draft, instance):
            self._add_box(box_of(draft, instance))
            return
        for connection in instance.portConnections:
            port, outside = connection.port, connection.expression
            if outside is None or port.kind == SymbolKind.InterfacePort:
                continue
            if port.kind != SymbolKind.Port:
                cause = "a port that joins several signals cannot be carried"
                raise InputError(cause, draft.place_of(port))
            if port.direction in (ArgumentDirection.In, ArgumentDirection.Out):
                if port.direction == ArgumentDirection.In and connections.is_widened(outside):
                    text = f"this is computed at the width of the port {port.name}, as the standard"
                    draft.note(
                        draft.start_of(outside), f"{text} says; Icarus and Yosys use its own"
                    )
                self._add_action(partial(connections.connect, draft, port, outside), instance)
                continue
            joined = outside.left if outside.kind == ExpressionKind.Assignment else outside
            if port.internalExpr is not None or width_of(joined.type) != width_of(port.type):
                cause = f"the inout port {port.name!r} needs a net of its own width"
                raise InputError(cause, draft.place_of(instance))
            draft.aliases[port.internalSymbol] = joined
        self._add_scope(instance.body)

    # The boundary

    def _add_top_port(self, symbol: Symbol) -> None:
        """Add a port of the top, and the process that joins it to the signal inside."""
        draft, port = self._draft, top_port(self._draft, symbol)
        self.ports.append(port)

        def connect(interpreter: Interpreter) -> None:
            if port.direction == "output":
                value = connections.read_port(draft, symbol, interpreter)
                self.sinks[port.pin()] = value, port.place
                return
            value = draft.b.source(port.pin(), port.type.width)
            if not symbol.type.isFourState:
                draft.set_origin("two_state", port.place)
                value = draft.b.two_state(value)
            connections.drive_port(draft, symbol, value, interpreter)

        self._add_action(connect, symbol)

    def _add_box(self, box: Box) -> None:
        """Add a box, and a process for each of its connections."""
        draft, instance = self._draft, box.instance
        self.boxes.append(instance)
        widths = {name: type_.width for name, _, type_ in instance.ports}

        def connect(
            port: str, direction: Direction, outside: Expression, interpreter: Interpreter
        ) -> None:
            pin = instance.pin(port)
            if direction == "input":
                self.sinks[pin] = interpreter.evaluator.value(outside), instance.place
            elif outside.kind == ExpressionKind.Assignment:
                interpreter.assigner.give_out(outside, draft.b.source(pin, widths[port]))
            else:
                interpreter.assigner.assign(outside, draft.b.source(pin, widths[port]))

        for connection in box.connections:
            action = partial(connect, *connection)
            self._jobs.append(partial(continuously, draft, action, instance.place))

    # Execution

    def _run_jobs(self) -> list[Process]:
        """Execute every process but the `initial` blocks.

        Every array starts as a memory. When one proves not to be, its users run again.
        """
        results: dict[int, Process] = {}
        pending = list(range(len(self._jobs)))
        while pending:
            for number in pending:
                results[number] = _run_until_it_fits(self._jobs[number])
            self._demote_register_arrays(list(results.values()))
            pending = [
                number
                for number, process in results.items()
                if not all(array.is_memory for array in process.memories)
            ]
        return list(results.values())

    def _demote_register_arrays(self, processes: list[Process]) -> None:
        """Turn arrays that need no memory port into registers, unless an attribute asks for a RAM.

        Those are the arrays that are written only at constant addresses, and those that are never
        written and are read only at constant addresses.
        """
        draft = self._draft
        written: dict[Signal, bool] = {}
        for write in (write for process in processes for write in process.writes):
            is_variable = draft.b.constant(write.address) is None
            written[write.memory] = written.get(write.memory, False) or is_variable
        looked_up = {
            read.memory
            for read in draft.memory_reads.values()
            if draft.b.constant(read.address) is None
        }
        for array in {array for process in processes for array in process.memories}:
            is_marked = any(
                n.lower() in _MEMORY_ATTRIBUTES for n, _ in draft.attributes(array.symbol)
            )
            if not is_marked and not written.get(array, array in looked_up):
                array.is_memory = False

    def _run_initial_blocks(self) -> list[Driver]:
        """Find the values at time 0: run the initializers, then the `initial` blocks in order."""
        draft = self._draft
        interpreter = Interpreter(draft, "initial")
        for action in self._initializers:
            action(interpreter)
        for block in self._initial_blocks:
            calls = find_all(block.body, ExpressionKind.Call)
            only_reports = all(call.isSystemCall for call in calls)
            if only_reports and not find_all(block.body, ExpressionKind.Assignment):
                draft.note(draft.place_of(block), "an initial block that sets nothing is left out")
            else:
                interpreter.run(block.body)
        return initial_drivers(interpreter)


def _evaluate(expression: Expression, interpreter: Interpreter) -> None:
    interpreter.evaluator.value(expression)


def _run_until_it_fits(job: Callable[[], Process]) -> Process:
    """Run a job, and run it again each time that one of its arrays proves not to be a memory."""
    while True:
        try:
            return job()
        except NotAMemoryError as misfit:
            misfit.array.is_memory = False
