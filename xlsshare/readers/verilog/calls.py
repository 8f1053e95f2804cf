"""Inlines functions and tasks, and keeps the variables that last for one call or one block."""

from collections.abc import Callable, Sequence

from pyslang.ast import ArgumentDirection, VariableLifetime

from xlsshare import limits
from xlsshare.errors import InputError
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.readers.verilog.assignments import Assigner
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.effects import indices_of, is_reference, names_assigned
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    Symbol,
    SymbolKind,
    SyntaxKind,
    has_member_defaults,
    is_declared_static,
    is_real,
    width_of,
)

_Arguments = list[tuple[Symbol, Expression]]  # each formal, with its actual


class Calls:
    """The calls of one process. `active` are the routines that are being executed."""

    def __init__(
        self,
        evaluator: Evaluator,
        assigner: Assigner,
        run_body: Callable[[Symbol], None],
        *,
        is_initial: bool,
    ) -> None:
        """Set up. `run_body` executes a routine's statements; `is_initial` is for time 0."""
        self._evaluator, self._assigner, self._run_body = evaluator, assigner, run_body
        self._draft, self._b, self._store = evaluator.draft, evaluator.b, evaluator.store
        self.active: list[Symbol] = []
        # At time 0 nothing becomes hardware, so there a static variable simply keeps its value.
        self._is_initial = is_initial
        self._kept_between_calls: dict[Symbol, Signal] = {}

    # Variables

    def run_declaration(self, variable: Symbol) -> None:
        """Run the declaration of a variable that is automatic, or is inside a call.

        A static variable of a process is a signal like any other, and is set only once.
        """
        if variable in self._draft.statics.kept or variable in self._kept_between_calls:
            self.declare(variable, None)
        elif self.active or variable.lifetime == VariableLifetime.Automatic:
            first = variable.initializer and self._evaluator.value(variable.initializer)
            self.declare(variable, first)

    def declare(self, variable: Symbol, value: int | None) -> None:
        """Give a variable its signal for this call or block, and assign `value` if there is one.

        The signal is a new temporary, unless the variable is static and must keep its value.
        """
        draft, is_static = self._draft, variable.lifetime == VariableLifetime.Static
        if variable in draft.statics.kept:
            signal = draft.signal(variable)
            signal.is_memory = False
        elif variable in self._kept_between_calls:
            signal = self._kept_between_calls[variable]
        else:
            signal = draft.new_signal(variable, variable.name)
            signal.is_local = True
            if is_static and self._is_initial and self._keeps_value_between_calls(variable):
                self._kept_between_calls[variable] = signal
            else:
                signal.is_static = is_static
            if value is None and not signal.is_static and has_member_defaults(variable.type):
                value = self._evaluator.initial_value(variable.type)
        if is_static:
            draft.statics.use(variable)
        self._evaluator.locals[variable] = signal
        if value is not None:
            self._store.write(signal, 0, value)

    def _keeps_value_between_calls(self, variable: Symbol) -> bool:
        """Say whether tools agree that a static variable keeps its value to the next call."""
        is_recursive = len(set(self.active)) < len(self.active)
        is_own = variable.kind == SymbolKind.Variable and not is_recursive
        is_result = any(variable is routine.returnValVar for routine in self.active)
        is_set_once = variable.initializer is None or is_declared_static(variable)
        return is_own and not is_result and is_set_once

    def end_scope(self, outer: dict[Symbol, Signal]) -> None:
        """Drop the variables of a block or a call that ends, and go back to those of `outer`.

        A static one that no longer has its initial value is recorded: the next call would see that.
        """
        for symbol, signal in self._evaluator.locals.items():
            if (
                outer.get(symbol) is signal
                or not signal.is_local
                or symbol in self._kept_between_calls
            ):
                continue
            # A simulator sets a static variable once, where synthesis sets it in each call.
            is_set_once = signal.is_static and symbol.kind == SymbolKind.Variable
            if is_set_once and symbol.initializer:
                first = self._evaluator.value(symbol.initializer)
                if self._value_of(symbol) != first or not self._draft.known_digits(first):
                    self._draft.statics.outlives_call(symbol)
            self._store.forget(signal)
        self._evaluator.locals = outer

    def _value_of(self, variable: Symbol) -> int:
        signal = self._evaluator.locals[variable]
        return self._store.read(signal, Span(0, signal.width))

    # Calls

    def call(self, call: Expression) -> int:
        """Inline a function or a task, and return its value. That of a task has no bits."""
        routine = call.subroutine
        limits.require(len(self.active), limits.CALL_DEPTH, "the depth of calls")
        if routine.syntax is None or routine.syntax.kind == SyntaxKind.DPIImport:
            raise InputError(f"{routine.name} is not defined in Verilog")
        if call.thisClass is not None:
            raise InputError(f"{routine.name} is a method of an object, which no hardware has")
        if routine in self.active and routine.defaultLifetime == VariableLifetime.Static:
            text = f"{routine.name} calls itself but is not automatic; in the netlist each call has"
            self._draft.note(self._draft.start_of(call), f"{text} variables of its own")
        arguments = list(zip(routine.arguments, call.arguments, strict=True))
        both_ways = (ArgumentDirection.InOut, ArgumentDirection.Ref)
        shared = [actual for formal, actual in arguments if formal.direction in both_ways]
        with self._evaluator.indices_fixed(shared):
            inputs = [self._argument_value(formal, actual) for formal, actual in arguments]
            if not self.active:
                whole = (actual for actual in call.arguments if actual.kind in NAMES)
                self._evaluator.passed = {actual.symbol for actual in whole}
            if self._draft.functions is not None and len(inputs) == 1 and inputs[0] is not None:
                return self._copy_of(routine, arguments, inputs[0], self._draft.functions)
            return self._inline(routine, arguments, inputs)

    def _copy_of(
        self,
        routine: Symbol,
        arguments: _Arguments,
        value: int,
        known: dict[Symbol, tuple[int, int]],
    ) -> int:
        """Call a one-argument function of a netlist that is read back, and give its result.

        Such a function is called many times. So it is executed once, on a stand-in argument, and
        `known` keeps that. Each call then copies the logic onto its own `value`.
        """
        b = self._b
        if routine not in known:
            formal = b.source(Pin("argument", routine.name), b.width(value))
            known[routine] = formal, self._inline(routine, arguments, [formal])
        formal, result = known[routine]
        image = {formal: value}
        for at in sorted(fan_in(b.nodes, [result]) - {formal}):
            image[at] = b.copy(b.nodes[at], [image[arg] for arg in b.nodes[at].args])
        return image[result]

    def _inline(self, routine: Symbol, arguments: _Arguments, inputs: Sequence[int | None]) -> int:
        """Execute a function or a task on the values that its arguments pass in.

        The callee gets a scope of its own. Output arguments are assigned after the caller's is
        back.
        """
        evaluator, references = self._evaluator, self._references(routine, arguments)
        outer = evaluator.locals
        caller = evaluator.references, evaluator.fixed_indices, evaluator.is_in_call
        # A reference names the caller's variables, at the indices that it had when it was passed.
        indices = [index for actual in references.values() for index in indices_of(actual)]
        evaluator.fixed_indices = {index: evaluator.fixed_indices[index] for index in indices}
        evaluator.locals = dict(outer) if references else {}
        evaluator.references = references
        # A function that only slang sees hides nothing from a simulator's event list.
        keyword = routine.syntax.getFirstToken()
        evaluator.is_in_call |= not self._draft.design.sources.is_inserted(keyword.location)
        self.active.append(routine)
        for (formal, _), value in zip(arguments, inputs, strict=True):
            if not is_reference(formal):
                self.declare(formal, value)
        result = None if routine.returnType.isVoid else routine.returnValVar
        if result is not None:
            self.declare(result, None)
        self._run_body(routine)
        outputs = [
            (actual, self._value_of(formal))
            for formal, actual in arguments
            if formal.direction in (ArgumentDirection.Out, ArgumentDirection.InOut)
        ]
        value = self._b.const(0, 0) if result is None else self._value_of(result)
        self.active.pop()
        self.end_scope(outer)
        evaluator.references, evaluator.fixed_indices, evaluator.is_in_call = caller

        for actual, output in outputs:
            self._assigner.assign_output(actual, output)
        return value

    def _references(self, routine: Symbol, arguments: _Arguments) -> dict[Symbol, Expression]:
        """Find what each `ref` argument in scope stands for during a call."""
        passed = {formal: actual for formal, actual in arguments if is_reference(formal)}
        if not passed:
            return {}
        if routine not in self.active:
            for name in (name for actual in passed.values() for name in names_assigned(actual)):
                self._evaluator.mention(name)
            return self._evaluator.references | passed
        if any(each.kind not in NAMES or each.symbol is not own for own, each in passed.items()):
            raise InputError(f"{routine.name} calls itself with another `ref` argument")
        return self._evaluator.references

    def _argument_value(self, formal: Symbol, actual: Expression) -> int | None:
        """Evaluate what a call passes in for an argument. Give None for an output or a `ref`."""
        if formal.direction in (ArgumentDirection.Out, ArgumentDirection.Ref):
            return None
        if formal.direction != ArgumentDirection.InOut:
            return self._evaluator.value(actual)
        if is_real(actual.left.type) != is_real(formal.type):
            raise InputError(f"the inout argument {formal.name} is real on one side only")
        value, is_signed = self._evaluator.operand(actual.left)
        if actual.left.type.isFourState and not formal.type.isFourState:
            value = self._b.two_state(value)
        return self._b.resize(value, width_of(formal.type), signed=is_signed)
