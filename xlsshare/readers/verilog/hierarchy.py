"""Walks the instance tree from the top, and executes every process in it."""

from collections.abc import Collection, Mapping
from functools import partial

from pyslang import Diags
from pyslang.ast import ArgumentDirection, ProceduralBlockKind, UnconnectedDrive, VariableLifetime

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Direction, Instance, Port
from xlsshare.ir.graph import Pin
from xlsshare.readers.verilog import connections, declarations
from xlsshare.readers.verilog.boxes import Box, box_like, box_of, is_box
from xlsshare.readers.verilog.connections import Action, continuously
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.execution import (
    Job,
    note_simulation_differences,
    run_initial_blocks,
    run_jobs,
)
from xlsshare.readers.verilog.header import top_port
from xlsshare.readers.verilog.port_nets import PortNets
from xlsshare.readers.verilog.processes import Process, always_block
from xlsshare.readers.verilog.shared_signals import is_shared, shared_symbols
from xlsshare.readers.verilog.shares import jobs_of_a_share
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    has_member_defaults,
    width_of,
)
from xlsshare.readers.verilog.statements import Interpreter

_SCOPES = (
    SymbolKind.GenerateBlock,
    SymbolKind.GenerateBlockArray,
    SymbolKind.InstanceArray,
    SymbolKind.StatementBlock,
)


class Hierarchy:
    """Everything under the top, with all instances but the boxes inlined."""

    def __init__(
        self,
        draft: Draft,
        unknown_boxes: Mapping[str, Instance],
        wires: Collection[str] = (),
        skipped: Collection[str] = (),
    ) -> None:
        """Collect the processes under the top, execute them, and find the values at time 0.

        `unknown_boxes` describes the instances of modules that no file defines. Of the `wires` that
        a netlist is cut at, the `skipped` ones may be left with no driver.
        """
        self._draft, self._unknown_boxes = draft, unknown_boxes
        self.ports: list[Port] = []
        self.boxes: list[Instance] = []
        self.sinks: dict[Pin, tuple[int, Place | None]] = {}  # outputs, and the inputs of boxes
        self._jobs: list[Job] = []
        self._nets = PortNets(draft, self._jobs)
        self._initializers: list[Action] = []
        self._initial_blocks: list[Symbol] = []
        self._declared: set[Symbol] = set()
        self._modules: set[str | None] = {None, draft.design.top.definition.name}

        top = draft.design.top
        if draft.is_for_a_tree:
            draft.shared = shared_symbols(draft)
            self._declared.update(draft.shared)
        for port in top.body.portList:
            if draft.is_for_a_tree and is_shared(port):
                continue
            with draft.going_on(getattr(port, "internalSymbol", None)):
                self._add_top_port(port)
        for symbol in declarations.global_variables(draft):
            self._add_declaration(symbol)
        self._add_scope(top.body)
        self._raise_doubts()
        if skipped:
            self.processes = run_jobs(draft, *jobs_of_a_share(draft, self._jobs, wires, skipped))
        else:
            self.processes = run_jobs(draft, self._jobs)
        while self._nets.join_contested(self.processes):
            self.processes = run_jobs(draft, self._jobs)
        for variable in draft.statics.kept:
            self._add_declaration(variable)
        try:
            self.initial_values = run_initial_blocks(
                draft, self._initializers, self._initial_blocks
            )
        except InputError as error:  # any later initial value may depend on the missing one
            draft.refusals.append(error)
            draft.raise_refusals()
        self._refuse_undeclared()
        note_simulation_differences(draft, self.processes)

    # The walk

    def _add_scope(self, scope: Symbol) -> None:
        """Collect the processes and the boxes of a scope, and of all the scopes inside it."""
        for member in scope:
            with self._draft.going_on(member):
                self._add_member(member)

    def _add_member(self, member: Symbol) -> None:
        """Collect what one member of a scope adds to the design, or refuse its kind."""
        draft = self._draft
        kind = member.kind
        if kind in (SymbolKind.Net, SymbolKind.Variable):
            self._add_declaration(member)
        elif kind == SymbolKind.Port:
            self._add_port_declaration(member)
        elif kind == SymbolKind.Parameter:
            declarations.note_unsized_ones(draft, member)
        elif kind == SymbolKind.ContinuousAssign:
            self._add_action(partial(_evaluate, member.assignment), member, member.delay)
            self._check_strength(member, [member.assignment])
        elif kind == SymbolKind.ProceduralBlock:
            self._add_procedure(member)
        elif kind == SymbolKind.Instance:
            self._add_instance(member)
        elif kind == SymbolKind.PrimitiveInstance:
            if member.delay:
                draft.note_delay(draft.place_of(member))
            self._jobs.append(Job(partial(connections.gate_process, draft, member), member))
            self._check_strength(member, list(member.portConnections))
        elif kind == SymbolKind.UninstantiatedDef:
            self._add_box(box_like(draft, member, self._unknown_boxes.get(member.name)), member)
        elif kind in _SCOPES:
            if not member.isUninstantiated:
                self._add_scope(member)
        elif kind == SymbolKind.CheckerInstance:
            self._jobs.append(Job(partial(_leave_out_checker, draft, member), member))
        elif kind == SymbolKind.SpecifyBlock:
            draft.note_delay(draft.place_of(member))
        elif kind == SymbolKind.NetAlias:
            raise InputError("`alias` cannot be carried; use `assign`", draft.place_of(member))
        elif kind not in declarations.ONLY_DECLARE:
            cause = f"a declaration of the kind {kind.name} has no form in hardware"
            raise InputError(cause, draft.place_of(member))

    def _check_strength(self, driver: Symbol, connected: list[Expression]) -> None:
        """Refuse to read what an `assign` or a gate drives, if its strength is unusual."""
        if error := declarations.strength_refusal(self._draft, driver):
            outputs = (each for each in connected if each.kind == ExpressionKind.Assignment)
            for name in (name for each in outputs for name in names_assigned(each.left)):
                behind = self._draft.variables_behind(name.symbol)
                self._draft.unreadable |= dict.fromkeys(behind, error)

    def _add_action(self, action: Action, owner: Symbol, delay: object = None) -> None:
        place = self._draft.place_of(owner)
        if delay:
            self._draft.note_delay(place)
        self._jobs.append(Job(partial(continuously, self._draft, action, place), owner))

    def _add_declaration(self, symbol: Symbol) -> None:
        """Collect a declaration's `= value`: a net's driver, or a variable's initial value."""
        draft = self._draft
        if not width_of(symbol.type):
            return  # an error only if something uses it
        if symbol.kind != SymbolKind.Net and symbol.lifetime == VariableLifetime.Automatic:
            return  # its block declares it
        self._declared.add(symbol)
        if draft.marks(symbol):
            draft.signal(symbol)
        if symbol.kind == SymbolKind.Net:
            error = declarations.net_refusal(draft, symbol)
            if symbol.initializer is not None:
                action = partial(connections.initialize, draft, symbol, symbol.initializer)
                self._add_action(action, symbol, symbol.delay)
                error = error or declarations.strength_refusal(draft, symbol)
            elif symbol.delay:
                draft.note_delay(draft.place_of(symbol))
            if error:
                draft.unreadable[symbol] = error
        elif symbol.initializer is not None:
            self._initializers.append(partial(_initialize, draft, symbol))
        elif has_member_defaults(symbol.type):
            self._initializers.append(partial(connections.initialize_members, draft, symbol))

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
            self._jobs.append(Job(partial(always_block, self._draft, block), block))

    def _add_instance(self, instance: Symbol) -> None:
        """Keep an instance as a box, or else inline it: connect its ports and walk its body."""
        draft = self._draft
        if instance in draft.boxed or is_box(draft, instance):
            self._refuse_unknown_parameters(instance)
            draft.kept_instances.append(instance)
            self._add_box(box_of(draft, instance), instance)
            return
        self._modules.add(instance.definition.name)
        pull = instance.definition.unconnectedDrive
        for connection in instance.portConnections:
            port, outside = connection.port, connection.expression
            is_input = port.kind == SymbolKind.Port and port.direction == ArgumentDirection.In
            if outside is None and is_input and pull != UnconnectedDrive.None_:
                all_bits = -1 if pull == UnconnectedDrive.Pull1 else 0
                level = draft.b.const(all_bits, width_of(port.type))
                self._add_action(partial(connections.drive_port, draft, port, level), instance)
            if outside is None or port.kind == SymbolKind.InterfacePort:
                continue
            if port.kind != SymbolKind.Port:
                cause = "a port that joins several signals cannot be carried"
                raise InputError(cause, draft.place_of(port))
            joined = outside.left if outside.kind == ExpressionKind.Assignment else outside
            is_one_way = port.direction in (ArgumentDirection.In, ArgumentDirection.Out)
            if not declarations.is_one_net(draft, instance, port, joined) and is_one_way:
                if port.direction == ArgumentDirection.In:
                    connections.note_if_widened(draft, port.name, outside)
                self._add_action(partial(connections.connect, draft, port, outside), instance)
                self._nets.add_one_way(instance, port, joined)
                continue
            if port.internalExpr is not None or width_of(joined.type) != width_of(port.type):
                cause = f"the two-way port {port.name!r} needs a net of its own width"
                raise InputError(cause, draft.place_of(instance))
            self._nets.join(instance, port, joined)
        self._add_scope(instance.body)

    def _refuse_unknown_parameters(self, instance: Symbol) -> None:
        """Raise InputError for a parameter that a stub lacks, which the netlist would lose."""
        design, owner = self._draft.design, instance.syntax.parent
        for doubt in design.doubts:
            is_unknown = doubt.code == Diags.ParameterDoesNotExist
            if is_unknown and design.sources.holds(owner.sourceRange, doubt.location):
                cause = f"{instance.definition.name} has no such parameter; declare it there"
                raise InputError(cause, design.sources.place(doubt.location))

    def _raise_doubts(self) -> None:
        """Note or refuse what slang was not sure of, in the modules that are read."""
        for doubt in self._draft.design.doubts:
            if doubt.module in self._modules:
                place = self._draft.design.sources.place(doubt.location)
                if doubt.is_refused:
                    self._draft.refusals.append(InputError(doubt.text, place))
                else:
                    self._draft.note(place, doubt.text)

    # The boundary

    def _add_top_port(self, symbol: Symbol) -> None:
        """Add a port of the top, and the process that joins it to the signal inside."""
        draft, port = self._draft, top_port(self._draft, symbol)
        self.ports.append(port)
        declarations.check_top_port(draft, symbol)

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

    def _add_box(self, box: Box, symbol: Symbol) -> None:
        """Add a box, and a process for each of its connections."""
        draft, instance = self._draft, box.instance
        self.boxes.append(instance)
        widths = {name: type_.width for name, _, type_ in instance.ports}

        def connect(
            port: str, direction: Direction, outside: Expression, interpreter: Interpreter
        ) -> None:
            pin = instance.pin(port)
            if direction == "input":
                connections.note_if_widened(draft, port, outside)
                self.sinks[pin] = interpreter.evaluator.value(outside), instance.place
            elif outside.kind == ExpressionKind.Assignment:
                interpreter.assigner.assign_output(outside, draft.b.source(pin, widths[port]))
            else:
                interpreter.assigner.assign(outside, draft.b.source(pin, widths[port]))

        for connection in box.connections:
            self._add_action(partial(connect, *connection), symbol)

    # Checks

    def _refuse_undeclared(self) -> None:
        """Refuse the variables that are used, but are declared in no scope that was walked.

        Those are in a kept instance, a class, a clocking block or some call of a function.
        """
        draft = self._draft
        drivers = (driver for process in self.processes for driver in process.drivers)
        driven = {driver.signal: driver.place for driver in (*drivers, *self.initial_values)}
        driven |= {write.memory: p.place for p in self.processes for write in p.writes}
        outside = []
        for symbol, signal in draft.signals.items():
            if symbol not in self._declared and not draft.refusals:
                cause = (
                    f"{signal.name} is in a kept instance, a class, a clocking block or a call, "
                    "so it cannot be used from outside"
                )
                draft.unreadable[symbol] = InputError(cause, driven.get(signal) or signal.place)
                if signal in driven:
                    outside.append(draft.unreadable[symbol])
        draft.refusals += outside
        if self.boxes or draft.has_parent:
            with draft.going_on():
                declarations.refuse_shared_globals(draft)


def _initialize(draft: Draft, variable: Symbol, interpreter: Interpreter) -> None:
    """Run a variable's initializer. A fault in it matters only if the design needs the variable."""
    try:
        connections.initialize(draft, variable, variable.initializer, interpreter)
    except InputError as error:
        if variable.declaringDefinition is not None or changed_by(variable.initializer):
            raise
        draft.unreadable[variable] = error


def _leave_out_checker(draft: Draft, checker: Symbol) -> Process:
    draft.leave_out(checker, "a checker", draft.place_of(checker))
    return Process([], [], [])


def _evaluate(expression: Expression, interpreter: Interpreter) -> None:
    interpreter.evaluator.value(expression)
