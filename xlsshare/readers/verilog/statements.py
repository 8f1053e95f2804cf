"""Executes procedural code symbolically: every arm is taken, and loops are unrolled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product, repeat
from typing import Literal

from pyslang.ast import (
    ArgumentDirection,
    CaseStatementCondition,
    StatementBlockKind,
    TimingControlKind,
    UnaryOperator,
    UniquePriorityCheck,
    VariableLifetime,
)

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog.assertions import asserted
from xlsshare.readers.verilog.assignments import Assigner
from xlsshare.readers.verilog.draft import Claim, Draft, Signal
from xlsshare.readers.verilog.expressions import STEPS, Evaluator
from xlsshare.readers.verilog.operators import Operand, less
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    Statement,
    StatementKind,
    Symbol,
    SymbolKind,
    SyntaxKind,
    pragmas_before,
)
from xlsshare.readers.verilog.store import Branches, Layer, Store
from xlsshare.readers.verilog.tasks import run_system_task

ProcessKind = Literal["combinational", "clocked", "initial"]
_BREAK, _CONTINUE = object(), object()  # labels, beside the symbols of blocks and functions
_BIT = Span(0, 1)
_PROMISES_A_MATCH = (UniquePriorityCheck.Unique, UniquePriorityCheck.Priority)
_PROMISES_NO_OVERLAP = (UniquePriorityCheck.Unique, UniquePriorityCheck.Unique0)
_WILDCARDS = {
    CaseStatementCondition.Normal: "",
    CaseStatementCondition.WildcardJustZ: "z",
    CaseStatementCondition.WildcardXOrZ: "xz",
}
_LEFT_OUT = {
    StatementKind.ImmediateAssertion: "an assertion",
    StatementKind.ConcurrentAssertion: "an assertion",
    StatementKind.ProceduralChecker: "a checker",
}


class Interpreter:
    """Runs the code of one process.

    `break`, `continue`, `return` and `disable` each set a flag that belongs to the construct they
    leave. What follows them runs only on the paths where no such flag is set.
    """

    def __init__(self, draft: Draft, kind: ProcessKind) -> None:
        self._draft, self._b, self._kind = draft, draft.b, kind
        self.store = Store(draft, is_combinational=kind == "combinational")
        self.evaluator = Evaluator(draft, self.store, self._effect, has_memories=kind != "initial")
        self.assigner = Assigner(self.evaluator, may_write_memories=kind == "clocked")
        self._exits: list[tuple[object, Signal]] = []  # enclosing constructs, and their flags
        self._used_flags: set[Signal] = set()
        self._calls: list[Symbol] = []
        self._iterations = 0
        self._path: list[tuple[tuple[int, ...], int]] = []  # as in a claim
        self.claims: list[Claim] = []
        self._by_kind: dict[object, Callable[[Statement], object]] = {
            StatementKind.Empty: lambda _: None,
            StatementKind.List: lambda statement: self._run_in_order(statement.list),
            StatementKind.Block: self._block,
            StatementKind.ExpressionStatement: self._expression,
            StatementKind.VariableDeclaration: self._declaration,
            StatementKind.Conditional: self._if,
            StatementKind.Case: self._case,
            StatementKind.ForLoop: self._for,
            StatementKind.WhileLoop: self._while,
            StatementKind.DoWhileLoop: self._while,
            StatementKind.ForeverLoop: lambda loop: self._loop(loop, repeat(draft.one)),
            StatementKind.RepeatLoop: self._repeat,
            StatementKind.ForeachLoop: self._foreach,
            StatementKind.Return: self._return,
            StatementKind.Break: lambda _: self._jump(_BREAK),
            StatementKind.Continue: lambda _: self._jump(_CONTINUE),
            StatementKind.Disable: lambda statement: self._jump(statement.target.symbol),
            StatementKind.Timed: self._timed,
        }

    def run(self, statement: Statement) -> None:
        try:
            self._by_kind.get(statement.kind, self._unsupported)(statement)
        except InputError as error:
            raise error.at(self._draft.start_of(statement)) from None

    def _unsupported(self, statement: Statement) -> None:
        if statement.kind not in _LEFT_OUT:
            word = statement.syntax.getFirstToken().valueText
            raise InputError(f"this `{word}` statement has no form in hardware")
        place = self._draft.start_of(statement)
        self._draft.note(place, f"{_LEFT_OUT[statement.kind]} is left out")
        is_assertion = statement.kind != StatementKind.ProceduralChecker
        if is_assertion and (claim := asserted(statement, self.evaluator, place)):
            self._claim(claim)

    def _claim(self, claim: Claim) -> None:
        if not self._calls:  # a call may be skipped by an `&&`, which the path does not show
            self.claims.append(claim._replace(path=tuple(self._path)))

    def _timed(self, statement: Statement) -> None:
        is_delay = statement.timing.kind == TimingControlKind.Delay
        if self._kind == "initial":  # what follows a `#0` still happens at time 0
            is_delay = is_delay and not self.evaluator.known_value(statement.timing.expr).isTrue()
        if not is_delay:
            raise InputError("a process that waits in its body has no form in hardware")
        if self._kind != "initial":
            self._draft.note_delay(self._draft.start_of(statement))
        self.run(statement.stmt)

    # Jumps

    @contextmanager
    def _exit_point(self, label: object) -> Iterator[None]:
        """Open a construct that a jump to `label` leaves, and give it a flag for that jump."""
        flag = Signal("jumped", 1, is_two_state=True, is_local=True)
        self._exits.append((label, flag))
        yield
        self._exits.pop()
        self._used_flags.discard(flag)
        self.store.forget(flag)

    def _jump(self, label: object) -> None:
        flags = [flag for each, flag in self._exits if each is label]
        if not flags:
            raise InputError("only a block or a task that encloses a `disable` can be disabled")
        self._used_flags.add(flags[-1])
        self.store.write(flags[-1], 0, self._draft.one)

    def _enter(self, test: int, guards: list[int]) -> bool:
        """Go on where `test` holds and no jump was taken. False if that is nowhere.

        The caller must `_leave` the guards. Until then loop variables stay constant, which they
        would not if each statement were merged on its own.
        """
        b, flags = self._b, [flag for _, flag in self._exits if flag in self._used_flags]
        for flag in flags:
            test = b.and_(test, b.not_(self.store.read(flag, _BIT)))
        if b.constant(test) is None:
            guards.append(test)
            self._path.append(((test,), 0))
            self.store.push()
            for flag in flags:
                self.store.write(flag, 0, self._draft.zero)
        return b.constant(test) != 0

    def _leave(self, guards: list[int], last: Statement) -> None:
        for test in reversed(guards):
            self._path.pop()
            self.store.merge(Branches([test], [self.store.pop()], {}, self._draft.start_of(last)))

    # Blocks and variables

    def _run_in_order(self, statements: list[Statement]) -> None:
        """Run statements in turn, each only on the paths where no jump was taken before it."""
        guards: list[int] = []
        for statement in statements:
            if self._used_flags and not self._enter(self._draft.one, guards):
                break
            self.run(statement)
        if guards:
            self._leave(guards, statements[0])

    def _block(self, block: Statement) -> None:
        """Run a `begin`-`end` block, which may have variables of its own and may be disabled."""
        if block.blockKind != StatementBlockKind.Sequential:
            raise InputError("`fork` has no form in hardware")
        if block.blockSymbol is None:
            self.run(block.body)
            return
        outer = self.evaluator.locals
        self.evaluator.locals = dict(outer)
        with self._exit_point(block.blockSymbol):
            self.run(block.body)
        self._end_scope(outer)

    def _end_scope(self, outer: dict[Symbol, Signal]) -> None:
        """Drop the variables of a block or a call that ends, and go back to those of `outer`."""
        for symbol, signal in self.evaluator.locals.items():
            if outer.get(symbol) is signal:
                continue
            # A simulator sets a static variable once, where synthesis sets it in each call.
            is_set_once = signal.is_static and symbol.kind == SymbolKind.Variable
            first = is_set_once and symbol.initializer
            if first and self._local_value(symbol) != self.evaluator.value(first):
                self.store.note_static(signal)
            self.store.forget(signal)
        self.evaluator.locals = outer

    def _declaration(self, statement: Statement) -> None:
        """Run the declaration of a variable that is automatic, or is inside a call.

        A static variable of a process is a signal like any other, and is set only once.
        """
        variable = statement.symbol
        if self._calls or variable.lifetime == VariableLifetime.Automatic:
            self._declare(
                variable, variable.initializer and self.evaluator.value(variable.initializer)
            )

    def _declare(self, variable: Symbol, value: int | None) -> None:
        """Make a new local signal for a variable, and assign `value` to it if there is one."""
        signal = self._draft.new_signal(variable, variable.name)
        signal.is_local = True
        signal.is_static = variable.lifetime == VariableLifetime.Static
        self.evaluator.locals[variable] = signal
        if value is not None:
            self.store.write(signal, 0, value)

    # Assignments and calls

    def _expression(self, statement: Statement) -> None:
        """Run an expression for its side effects: an assignment, a call or a system task."""
        expression = statement.expr
        if expression.kind == ExpressionKind.Conversion and expression.type.isVoid:
            expression = expression.operand
        if expression.kind != ExpressionKind.Call:
            self.evaluator.value(expression)
        elif expression.isSystemCall:
            is_initial = self._kind == "initial"
            run_system_task(expression, self.evaluator, self.assigner, is_initial=is_initial)
        else:
            self._call(expression)

    def _effect(self, expression: Expression) -> int:
        """Evaluate an expression that changes variables: an assignment, `++`, `--` or a call."""
        if expression.kind == ExpressionKind.Call:
            return self._call(expression)
        if expression.kind == ExpressionKind.Assignment:
            return self._assignment(expression)
        old = self.evaluator.value(expression.operand)
        self._draft.set_origin("add", self._draft.start_of(expression))
        new = self._b.add(old, self._b.const(STEPS[expression.op], self._b.width(old)))
        self.assigner.assign(expression.operand, new)
        is_postfix = expression.op in (UnaryOperator.Postincrement, UnaryOperator.Postdecrement)
        return old if is_postfix else new

    def _assignment(self, assignment: Expression) -> int:
        """Carry out `=`, `<=` or a compound assignment, and return the value that it assigns."""
        evaluator = self.evaluator
        if timing := assignment.timingControl:
            if timing.kind != TimingControlKind.Delay:
                raise InputError("an assignment that waits for an event has no form in hardware")
            self._draft.note_delay(self._draft.start_of(assignment))
        if assignment.isCompound:
            evaluator.implied.append(evaluator.value(assignment.left))
        value = evaluator.value(assignment.right)
        if assignment.isCompound:
            evaluator.implied.pop()
        self.assigner.assign(assignment.left, value, is_blocking=not assignment.isNonBlocking)
        return value

    def _call(self, call: Expression) -> int:
        """Inline a function or a task. Its variables are new in each call."""
        routine = call.subroutine
        limits.require(len(self._calls), limits.CALL_DEPTH, "the depth of calls")
        if routine.syntax is None or routine.syntax.kind == SyntaxKind.DPIImport:
            raise InputError(f"{routine.name} is not defined in Verilog")
        arguments = list(zip(routine.arguments, call.arguments, strict=True))
        inputs = [self._argument_value(formal, actual) for formal, actual in arguments]
        known = self._draft.functions
        if known is None or len(inputs) != 1 or inputs[0] is None:
            return self._inline(routine, arguments, inputs)
        # A netlist calls a few small functions many times over, so each is executed only once.
        b = self._b
        if routine not in known:
            formal = b.source(Pin("argument", routine.name), b.width(inputs[0]))
            known[routine] = formal, self._inline(routine, arguments, [formal])
        formal, result = known[routine]
        image = {formal: inputs[0]}
        for at in sorted(fan_in(b.nodes, [result]) - {formal}):
            image[at] = b.copy(b.nodes[at], [image[arg] for arg in b.nodes[at].args])
        return image[result]

    def _inline(
        self,
        routine: Symbol,
        arguments: list[tuple[Symbol, Expression]],
        inputs: Sequence[int | None],
    ) -> int:
        """Execute a function or a task on the values that its arguments pass in."""
        evaluator = self.evaluator
        outer, outer_exits = evaluator.locals, self._exits
        evaluator.locals, self._exits = {}, []
        self._calls.append(routine)
        for (formal, _), value in zip(arguments, inputs, strict=True):
            self._declare(formal, value)
        result = None if routine.returnType.isVoid else routine.returnValVar
        if result is not None:
            self._declare(result, None)
        with self._exit_point(routine):
            self.run(routine.body)
        outputs = [
            (actual, self._local_value(formal))
            for formal, actual in arguments
            if formal.direction != ArgumentDirection.In
        ]
        value = self._b.const(0, 0) if result is None else self._local_value(result)
        self._calls.pop()
        self._end_scope(outer)
        self._exits = outer_exits

        for actual, output in outputs:
            if actual.kind == ExpressionKind.Assignment:
                self.assigner.give_out(actual, output)
            elif output != evaluator.value(actual):  # passed by reference, and changed
                self.assigner.assign(actual, output)
        return value

    def _argument_value(self, formal: Symbol, actual: Expression) -> int | None:
        """The value that a call passes in for an argument, or None for an output."""
        if formal.direction == ArgumentDirection.Out:
            return None
        if formal.direction != ArgumentDirection.InOut:
            return self.evaluator.value(actual)
        value, is_signed = self.evaluator.operand(actual.left)
        return self._b.resize(value, formal.type.bitstreamWidth, signed=is_signed)

    def _local_value(self, variable: Symbol) -> int:
        signal = self.evaluator.locals[variable]
        return self.store.read(signal, Span(0, signal.width))

    def _return(self, statement: Statement) -> None:
        routine = self._calls[-1]
        if statement.expr:
            value = self.evaluator.value(statement.expr)
            self.store.write(self.evaluator.locals[routine.returnValVar], 0, value)
        self._jump(routine)

    # Branches

    def _if(self, statement: Statement) -> None:
        """Run an `if`. A `unique` or `priority` one takes its whole `else if` chain as its arms."""
        arms = [(self.evaluator.condition(statement), statement.ifTrue)]
        default = statement.ifFalse
        is_declared_full = statement.check in _PROMISES_A_MATCH
        while is_declared_full and default and default.kind == StatementKind.Conditional:
            arms.append((self.evaluator.condition(default), default.ifTrue))
            default = default.ifFalse
        place = self._draft.start_of(statement)
        if statement.check in _PROMISES_NO_OVERLAP and len(arms) > 1:
            self._claim(Claim("unique if", place, tuple(test for test, _ in arms)))
        self._branch(arms, default, place, is_declared_full=is_declared_full)

    def _case(self, statement: Statement) -> None:
        """Run a `case`, `casez`, `casex` or `case inside`, with one arm for each item."""
        b, evaluator = self._b, self.evaluator
        items = [(list(group.expressions), group.stmt) for group in statement.items]
        arms, item_tests = [], []
        if statement.expr.type.isIntegral:
            selector = evaluator.operand(statement.expr)
            for expressions, body in items:
                tests = [self._is_chosen(statement, selector, item) for item in expressions]
                arms.append((b.or_(*tests), body))
                item_tests += tests
        else:
            chosen = evaluator.known_value(statement.expr)
            for expressions, body in items:
                is_hit = any(evaluator.known_value(item) == chosen for item in expressions)
                arms.append((b.const(is_hit, 1), body))
        may_match_several = statement.condition == CaseStatementCondition.WildcardXOrZ
        are_exclusive = not may_match_several and self._are_exclusive(item_tests)
        place = self._draft.start_of(statement)
        if len(arms) > 1 and not are_exclusive:
            if statement.check in _PROMISES_NO_OVERLAP:
                self._claim(Claim("unique case", place, tuple(test for test, _ in arms)))
            elif self._is_marked(statement, "parallel_case"):
                self._claim(Claim("parallel_case", place, tuple(test for test, _ in arms)))
        self._branch(
            arms,
            statement.defaultCase,
            place,
            are_exclusive=are_exclusive,
            is_declared_full=self._is_declared_full(statement),
        )

    def _is_chosen(self, case: Statement, selector: Operand, item: Expression) -> int:
        if case.condition == CaseStatementCondition.Inside:
            return self.evaluator.is_inside(selector, item)
        return self.evaluator.matches(selector.value, item, wildcards=_WILDCARDS[case.condition])

    def _are_exclusive(self, tests: list[int]) -> bool:
        """Whether the tests compare one value with constants that all differ."""
        b, subjects = self._b, set[tuple[int, ...]]()
        for test in tests:
            node = b.nodes[test]
            if node.op is not Op.EQ:
                return False
            subjects.add(tuple(arg for arg in node.args if b.constant(arg) is None))
        return len(set(tests)) == len(tests) and [len(each) for each in subjects] == [1]

    def _is_declared_full(self, case: Statement) -> bool:
        if case.defaultCase or not case.items or self._kind != "combinational":
            return False
        return case.check in _PROMISES_A_MATCH or self._is_marked(case, "full_case")

    def _is_marked(self, case: Statement, word: str) -> bool:
        """Whether a `case` has an attribute, or a comment such as `// synopsys full_case`."""
        if word in dict(self._draft.attributes(case)):
            return True
        return word in pragmas_before(case.syntax.items[0].getFirstToken())

    def _branch(
        self,
        arms: list[tuple[int, Statement]],
        default: Statement | None,
        place: Place | None,
        *,
        are_exclusive: bool = False,
        is_declared_full: bool = False,
    ) -> None:
        """Run each arm that constants do not rule out, and merge what they assign."""
        live, taken = [], default
        for test, body in arms:
            if test == self._draft.one:
                taken = body
                break
            if test != self._draft.zero:
                live.append((test, body))
        bodies = [*(body for _, body in live), taken]
        if len(live) < len(arms):
            for body in (default, *(body for _, body in arms)):
                if body and not any(body is each for each in bodies):
                    self._draft.dead_statements[id(body)] = body
        if not live:
            if taken:
                self.run(taken)
            return
        tests = [test for test, _ in live]
        paths = zip(repeat(tuple(tests)), range(len(bodies)), strict=False)
        *layers, otherwise = map(self._in_new_layer, bodies, paths)
        is_declared_full = is_declared_full and not taken and self._kind == "combinational"
        self.store.merge(Branches(tests, layers, otherwise, place, are_exclusive, is_declared_full))

    def _in_new_layer(self, body: Statement | None, arm: tuple[tuple[int, ...], int]) -> Layer:
        self.store.push()
        if body:
            self._path.append(arm)
            self.run(body)
            self._path.pop()
        return self.store.pop()

    # Loops

    def _loop(
        self, loop: Statement, tests: Iterable[int], steps: Iterable[Expression] = ()
    ) -> None:
        """Unroll a loop. `tests` gives, before each pass, whether that pass runs."""
        guards: list[int] = []
        with self._exit_point(_BREAK):
            for test in tests:
                if not self._enter(test, guards):
                    break
                self._iterations += 1
                limits.require(self._iterations, limits.LOOP_PASSES, "the number of loop passes")
                if len(guards) > limits.CONDITIONAL_PASSES:
                    raise InputError(
                        f"this loop may run more than {limits.CONDITIONAL_PASSES:,} times, "
                        "depending on its inputs; give it a constant bound"
                    )
                with self._exit_point(_CONTINUE):
                    self.run(loop.body)
                if not self._enter(self._draft.one, guards):
                    break
                for step in steps:
                    self.evaluator.value(step)
            self._leave(guards, loop)

    def _tests(self, condition: Expression | None) -> Iterator[int]:
        while True:
            yield self.evaluator.truth(condition) if condition else self._draft.one

    def _for(self, loop: Statement) -> None:
        for initializer in loop.initializers:
            self.evaluator.value(initializer)
        self._loop(loop, self._tests(loop.stopExpr), list(loop.steps))

    def _while(self, loop: Statement) -> None:
        """Unroll a `while` or a `do`-`while` loop."""

        def tests() -> Iterator[int]:
            if loop.kind == StatementKind.DoWhileLoop:
                yield self._draft.one
            yield from self._tests(loop.cond)

        self._loop(loop, tests())

    def _repeat(self, loop: Statement) -> None:
        b, (count, is_signed) = self._b, self.evaluator.operand(loop.count)
        count = b.resize(count, b.width(count) + 1, signed=is_signed)
        passes = (b.const(done, b.width(count)) for done in range(1 << b.width(count) - 1))
        self._loop(loop, (less(b, done, count, signed=True) for done in passes))

    def _foreach(self, loop: Statement) -> None:
        """Unroll a `foreach` loop over an array of a fixed size."""
        dimensions = [dimension for dimension in loop.loopDims if dimension.loopVar]
        if any(dimension.range is None for dimension in dimensions):
            raise InputError("`foreach` needs an array of a fixed size")
        ranges = []
        for dimension in dimensions:
            left, right = dimension.range.left, dimension.range.right
            step = 1 if left <= right else -1
            ranges.append(range(left, right + step, step))

        def passes() -> Iterator[int]:
            for indices in product(*ranges):
                for dimension, index in zip(dimensions, indices, strict=True):
                    self._declare(dimension.loopVar, self._b.const(index, 32))
                yield self._draft.one

        self._loop(loop, passes())
