"""Executes procedural code symbolically: every arm is taken, and loops are unrolled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, product, repeat
from typing import Any, ClassVar, Literal

from pyslang.ast import (
    CaseStatementCondition,
    StatementBlockKind,
    TimingControlKind,
    UnaryOperator,
    UniquePriorityCheck,
)

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog.assertions import asserted
from xlsshare.readers.verilog.assignments import Assigner
from xlsshare.readers.verilog.calls import Calls
from xlsshare.readers.verilog.draft import Claim, Draft, Signal
from xlsshare.readers.verilog.effects import (
    STEPS,
    changed_by,
    names_assigned,
    targets_of,
)
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.jumps import Jumps
from xlsshare.readers.verilog.literals import has_flag
from xlsshare.readers.verilog.operators import Operand, less
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    Statement,
    StatementKind,
    Symbol,
    find_all,
    is_real,
    pragmas_before,
)
from xlsshare.readers.verilog.store import Branches, Layer, Store
from xlsshare.readers.verilog.system_calls import SystemCalls

# A "latch" is a combinational process in which a promise of a match takes no latch away.
ProcessKind = Literal["combinational", "latch", "clocked", "initial"]
_BREAK, _CONTINUE = object(), object()  # labels, beside the symbols of blocks and functions
_PASSES_BEFORE_DOUBT = 1024  # of one loop, after which it is watched for a counter that wraps
_PROMISES_A_MATCH = (UniquePriorityCheck.Unique, UniquePriorityCheck.Priority)
_PROMISES_NO_OVERLAP = (UniquePriorityCheck.Unique, UniquePriorityCheck.Unique0)
_WILDCARDS = {
    CaseStatementCondition.Normal: "",
    CaseStatementCondition.WildcardJustZ: "z",
    CaseStatementCondition.WildcardXOrZ: "xz",
}


class Interpreter:
    """Runs the code of one process."""

    def __init__(self, draft: Draft, kind: ProcessKind) -> None:
        """Make the parts that execute one process. They share one store of its variables."""
        self._draft, self._b, self._kind = draft, draft.b, kind
        self.store = Store(draft, is_combinational=kind in ("combinational", "latch"))
        self.evaluator = Evaluator(draft, self.store, self._effect, has_memories=kind != "initial")
        self.assigner = Assigner(self.evaluator, may_write_memories=kind == "clocked")
        self._system = SystemCalls(self.evaluator, self.assigner, is_initial=kind == "initial")
        self._calls = Calls(self.evaluator, self.assigner, self._body, is_initial=kind == "initial")
        self._jumps = Jumps(draft, self.store)
        self._iterations = 0
        self._root: Expression | None = None  # of the statement that is being executed
        self.claims: list[Claim] = []
        self.claim_reads: dict[Signal, set[Span]] = {}  # what only assertions read
        self.checks_at_once = True  # False after a delay, or a `disable` that may cancel a check

    def close(self) -> None:
        """Drop all the parts. They refer to each other, and would wait for the cycle collector."""
        vars(self.evaluator).clear()
        vars(self).clear()

    def run(self, statement: Statement) -> None:
        """Execute a statement by the handler for its kind. An error gets the statement's place."""
        execute = self.by_kind.get(statement.kind, _refuse)
        try:
            if observer := self._draft.observer:
                observer.statement(statement, self, partial(execute, self, statement))
            else:
                execute(self, statement)
        except InputError as error:
            raise error.at(self._draft.start_of(statement)) from None

    def _assertion(self, statement: Statement) -> None:
        """Leave out an assertion, but not what its actions assign. Record what it claims."""
        place = self._draft.start_of(statement)
        is_immediate = statement.kind == StatementKind.ImmediateAssertion
        has_effects = bool(changed_by(statement))
        if has_effects and is_immediate and not statement.isDeferred:
            try:
                holds = self.evaluator.truth(statement.cond)
            except InputError as error:
                holds = self._draft.refused(error, 1)
            self._draft.note_simulation_only(place, "this assertion assigns a variable")
            self._branch([(holds, statement.ifTrue)], statement.ifFalse, place)
            return
        self._draft.leave_out(statement, "an assertion", place)
        if has_effects:  # the design reckons with its failure
            return
        # A concurrent assertion samples its signals before the block changes any.
        reader = self if is_immediate else Interpreter(self._draft, "combinational")
        if claim := asserted(statement, reader.evaluator, place, self.claim_reads):
            self._claim(claim)

    def _checker(self, statement: Statement) -> None:
        for instance in statement.instances:
            self._draft.leave_out(instance, "a checker", self._draft.start_of(statement))

    def _claim(self, claim: Claim) -> None:
        if not self._calls.active:
            self.claims.append(claim._replace(arm=self.store.arm))

    def _timed(self, statement: Statement) -> None:
        self._wait(statement.timing, statement, "a process that waits in its body")
        self.checks_at_once = False
        self.run(statement.stmt)

    def _wait(self, timing: Any, code: Statement | Expression, what: str) -> None:
        """Leave out a delay. Refuse any other wait, and in an `initial` block any but `#0`."""
        is_delay = timing.kind == TimingControlKind.Delay
        if is_delay and self._kind != "initial":
            self._draft.note_delay(self._draft.start_of(code))
        elif not is_delay or self.evaluator.known_value(timing.expr).isTrue():
            raise InputError(f"{what} has no form in hardware")

    # Blocks

    def _run_in_order(self, statements: list[Statement]) -> None:
        """Run statements in turn, each only on the paths where no jump was taken before it."""
        guards: list[int] = []
        for statement in statements:
            if self._jumps.used_flags and not self._jumps.enter(self._draft.one, guards):
                break
            self.run(statement)
        if guards:
            self._jumps.leave(guards, statements[0])

    def _block(self, block: Statement) -> None:
        """Run a `begin`-`end` block, which may have variables of its own and may be disabled."""
        if block.blockKind != StatementBlockKind.Sequential:
            raise InputError("`fork` has no form in hardware")
        if block.blockSymbol is None:
            self.run(block.body)
            return
        outer = self.evaluator.locals
        self.evaluator.locals = dict(outer)
        with self._jumps.exit_point(block.blockSymbol):
            self.run(block.body)
        self._calls.end_scope(outer)

    # Assignments and calls

    def _expression(self, statement: Statement) -> None:
        """Run an expression for its side effects: an assignment, a call or a system task."""
        expression = statement.expr
        if expression.kind == ExpressionKind.Conversion and expression.type.isVoid:
            expression = expression.operand
        outer, self._root = self._root, expression
        if expression.kind == ExpressionKind.Call:
            self._effect(expression)
        else:
            self.evaluator.value(expression)
        self._root = outer

    def _effect(self, expression: Expression) -> int:
        """Evaluate an expression that changes variables: an assignment, `++`, `--` or a call."""
        if expression.kind == ExpressionKind.Call:
            return (self._system.call if expression.isSystemCall else self._calls.call)(expression)
        is_assignment = expression.kind == ExpressionKind.Assignment
        if self._root is not None and expression is not self._root:
            self._note_if_unordered(expression)
        if is_assignment:
            return self._assignment(expression)
        with self.evaluator.indices_fixed([expression.operand]):
            old = self.evaluator.value(expression.operand)
            self._draft.set_origin("add", self._draft.start_of(expression))
            step, operand = STEPS[expression.op], (old, expression.operand)
            if is_real(expression.type):
                new = self.evaluator.reals.compute(lambda x: x + step, expression, [operand])
            else:
                new = self._b.add(old, self._b.const(step, self._b.width(old)))
            self.assigner.assign(expression.operand, new)
        is_postfix = expression.op in (UnaryOperator.Postincrement, UnaryOperator.Postdecrement)
        return old if is_postfix else new

    def _note_if_unordered(self, effect: Expression) -> None:
        """Note a variable that part of a statement changes and another uses, as in `a[i++] = i`."""
        inside, everywhere = (
            [name.symbol for name in find_all(code, *NAMES)] for code in (effect, self._root)
        )
        for symbol in (name.symbol for name in names_assigned(*targets_of(effect))):
            if everywhere.count(symbol) > inside.count(symbol):
                text = f"this statement both changes and uses {symbol.name}"
                self._draft.note(self._draft.start_of(effect), f"{text}; tools differ on the order")

    def _assignment(self, assignment: Expression) -> int:
        """Carry out `=`, `<=` or a compound assignment, and return the value that it assigns."""
        evaluator = self.evaluator
        if timing := assignment.timingControl:
            self._wait(timing, assignment, "an assignment that waits")
        if not assignment.isCompound:
            value = evaluator.value(assignment.right)
            self.assigner.assign(assignment.left, value, is_blocking=not assignment.isNonBlocking)
            return value
        with evaluator.indices_fixed([assignment.left]):
            evaluator.implied.append(evaluator.value(assignment.left))
            value = evaluator.value(assignment.right)
            evaluator.implied.pop()
            self.assigner.assign(assignment.left, value)
        return value

    def _body(self, routine: Symbol) -> None:
        self._iterations += 1  # calls that branch can do as much work as loops
        limits.require(self._iterations, limits.LOOP_PASSES, "the number of loop passes and calls")
        with self._jumps.call(routine):
            self.run(routine.body)

    def _disable(self, statement: Statement) -> None:
        self.checks_at_once = False
        self._jumps.jump(statement.target.symbol)

    def _return(self, statement: Statement) -> None:
        routine = self._calls.active[-1]
        if statement.expr:
            value = self.evaluator.value(statement.expr)
            self.store.write(self.evaluator.locals[routine.returnValVar], 0, value)
        self._jumps.jump(routine)

    # Branches

    def _if(self, statement: Statement) -> None:
        """Run an `if`. A `unique` or `priority` one takes its whole `else if` chain as its arms."""
        arms = [(self.evaluator.condition(statement), statement.ifTrue)]
        default, place = statement.ifFalse, self._draft.start_of(statement)
        is_declared_full = statement.check in _PROMISES_A_MATCH
        while is_declared_full and default and default.kind == StatementKind.Conditional:
            earlier = [test for test, _ in arms]
            test = self._test_after(earlier, partial(self.evaluator.condition, default), place)
            arms.append((test, default.ifTrue))
            default = default.ifFalse
        if statement.check in _PROMISES_NO_OVERLAP and len(arms) > 1:
            self._claim(Claim("unique if", place, tuple(test for test, _ in arms)))
        self._branch(arms, default, place, is_declared_full=is_declared_full)

    def _test_after(
        self, earlier: list[int], make_test: Callable[[], int], at: Place | None
    ) -> int:
        """Make the test of a later arm. Its side effects happen only if no earlier test holds."""
        self.store.push()
        test = make_test()
        if assigned := self.store.pop():
            is_reached = self._b.not_(self._b.or_(self._draft.zero, *earlier))
            self.store.merge(Branches([is_reached], [assigned], {}, at))
        return test

    def _case(self, statement: Statement) -> None:
        """Run a `case`, `casez`, `casex` or `case inside`, with one arm for each item."""
        b, evaluator = self._b, self.evaluator
        items = [(list(group.expressions), group.stmt) for group in statement.items]
        arms, item_tests, place = [], list[int](), self._draft.start_of(statement)
        if statement.expr.type.isIntegral:
            selector = evaluator.operand(statement.expr)
            for expressions, body in items:
                for item in expressions:
                    is_chosen = partial(self._is_chosen, statement, selector, item)
                    item_tests.append(self._test_after(item_tests, is_chosen, place))
                arms.append((b.or_(*item_tests[-len(expressions) :]), body))
        else:
            chosen = evaluator.known_value(statement.expr)
            for expressions, body in items:
                is_hit = any(evaluator.known_value(item) == chosen for item in expressions)
                arms.append((b.const(is_hit, 1), body))
        may_match_several = statement.condition == CaseStatementCondition.WildcardXOrZ
        matches = self._draft.matches
        plain = [matches[test].plain if test in matches else test for test in item_tests]
        are_exclusive = not may_match_several and self._are_exclusive(plain)
        if are_exclusive:
            for number, test in enumerate(item_tests):
                if test in matches:
                    matches[test] = matches[test]._replace(earlier=item_tests[:number])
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
            return self.evaluator.items.is_inside(selector, item)
        wildcards = _WILDCARDS[case.condition]
        return self.evaluator.items.matches(selector.value, item, wildcards=wildcards)

    def _are_exclusive(self, tests: list[int]) -> bool:
        """Say whether the tests compare one value with constants that all differ."""
        b, subjects = self._b, set[tuple[int, ...]]()
        for test in tests:
            node = b.nodes[test]
            if node.op is not Op.EQ:
                return False
            subjects.add(tuple(arg for arg in node.args if b.constant(arg) is None))
        has_one_subject = len(subjects) == 1 and len(subjects.pop()) == 1
        return has_one_subject and len(set(tests)) == len(tests)

    def _is_declared_full(self, case: Statement) -> bool:
        """Say whether a `case` with no default promises a match, so that it needs no latch."""
        if case.defaultCase or not case.items or self._kind != "combinational":
            return False
        return case.check in _PROMISES_A_MATCH or self._is_marked(case, "full_case")

    def _is_marked(self, case: Statement, word: str) -> bool:
        """Say whether a `case` has an attribute, or a comment such as `// synopsys full_case`."""
        if has_flag(self._draft.attributes(case), word):
            return True
        return word in pragmas_before(case.syntax.items[0].getFirstToken())

    def _branch(
        self,
        arms: Sequence[tuple[int, Statement | None]],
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
        if not live:
            if taken:
                self.run(taken)
            return
        tests = [test for test, _ in live]
        run_arm = partial(self._in_new_layer, tuple(tests))
        *layers, otherwise = [run_arm(number, body) for number, body in enumerate(bodies)]
        is_declared_full = is_declared_full and not taken and self._kind == "combinational"
        self.store.merge(Branches(tests, layers, otherwise, place, are_exclusive, is_declared_full))

    def _in_new_layer(self, tests: tuple[int, ...], number: int, body: Statement | None) -> Layer:
        self.store.push(tests, number)
        if body:
            self.run(body)
        return self.store.pop()

    # Loops

    def _loop(
        self, loop: Statement, tests: Iterable[int], steps: Iterable[Expression] = ()
    ) -> None:
        """Unroll a loop. `tests` gives, before each pass, a bit that says whether it runs.

        The loop ends when that bit is constant 0. `steps` are the increments of a `for`.
        """
        guards: list[int] = []
        with self._jumps.exit_point(_BREAK):
            for test in tests:
                if not self._jumps.enter(test, guards):
                    break
                self._iterations += 1
                limits.require(self._iterations, limits.LOOP_PASSES, "the number of loop passes")
                if len(guards) > limits.CONDITIONAL_PASSES:
                    raise InputError(
                        f"this loop may run more than {limits.CONDITIONAL_PASSES:,} times, "
                        "depending on its inputs; give it a constant bound"
                    )
                with self._jumps.exit_point(_CONTINUE):
                    self.run(loop.body)
                if not self._jumps.enter(self._draft.one, guards):
                    break
                for step in steps:
                    self.evaluator.value(step)
            self._jumps.leave(guards, loop)

    def _tests(self, condition: Expression | None) -> Iterator[int]:
        while True:
            yield self.evaluator.truth(condition) if condition else self._draft.one

    def _for(self, loop: Statement) -> None:
        for initializer in loop.initializers:
            self.evaluator.value(initializer)
        self._loop(
            loop, self._refusing_endless_loop(loop, self._tests(loop.stopExpr)), list(loop.steps)
        )

    def _refusing_endless_loop(self, loop: Statement, tests: Iterator[int]) -> Iterator[int]:
        """Pass on the tests of a `for` loop. Refuse one whose counter wraps before it ends."""
        yield from islice(tests, _PASSES_BEFORE_DOUBT)
        control = [loop.stopExpr, *loop.steps] if loop.stopExpr else []
        names = [name for each in control for name in find_all(each, *NAMES)]
        can_end_otherwise = (
            not names
            or any(find_all(each, ExpressionKind.Call) for each in control)
            or find_all(loop.body, StatementKind.Break, StatementKind.Return, StatementKind.Disable)
            or not {name.symbol for name in names}.isdisjoint(changed_by(loop.body))
            or not all(name.type.isIntegral for name in names)
        )
        seen = set()
        for test in tests:
            if not can_end_otherwise and test == self._draft.one:
                if (values := tuple(map(self.evaluator.value, names))) in seen:
                    raise InputError("this loop never ends: its counter wraps around first")
                seen.add(values)
            yield test

    def _while(self, loop: Statement) -> None:
        """Unroll a `while` or a `do`-`while` loop."""

        def tests() -> Iterator[int]:
            if loop.kind == StatementKind.DoWhileLoop:
                yield self._draft.one
            yield from self._tests(loop.cond)

        self._loop(loop, tests())

    def _repeat(self, loop: Statement) -> None:
        """Unroll a `repeat` loop. Pass k runs if k is less than the count, compared as signed."""
        b, (times, is_signed) = self._b, self.evaluator.operand(loop.count)
        if is_real(loop.count.type):
            times = self.evaluator.reals.compute(float, loop.count, [(times, loop.count)], 64)
            is_signed = True
        times = b.resize(times, b.width(times) + 1, signed=is_signed)
        passes = (b.const(done, b.width(times)) for done in range(1 << b.width(times) - 1))
        self._loop(loop, (less(b, done, times, signed=True) for done in passes))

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
                    self._calls.declare(dimension.loopVar, self._b.const(index, 32))
                yield self._draft.one

        self._loop(loop, passes())

    # One table for all processes, of which a netlist has one for each wire.
    by_kind: ClassVar[dict[object, Callable[["Interpreter", Statement], object]]] = {
        StatementKind.Empty: lambda self, _: None,
        StatementKind.List: lambda self, statement: self._run_in_order(statement.list),
        StatementKind.Block: _block,
        StatementKind.ExpressionStatement: _expression,
        StatementKind.VariableDeclaration: lambda self, s: self._calls.run_declaration(s.symbol),
        StatementKind.Conditional: _if,
        StatementKind.Case: _case,
        StatementKind.ForLoop: _for,
        StatementKind.WhileLoop: _while,
        StatementKind.DoWhileLoop: _while,
        StatementKind.ForeverLoop: lambda self, loop: self._loop(loop, repeat(self._draft.one)),
        StatementKind.RepeatLoop: _repeat,
        StatementKind.ForeachLoop: _foreach,
        StatementKind.Return: _return,
        StatementKind.Break: lambda self, _: self._jumps.jump(_BREAK),
        StatementKind.Continue: lambda self, _: self._jumps.jump(_CONTINUE),
        StatementKind.Disable: _disable,
        StatementKind.Timed: _timed,
        StatementKind.ImmediateAssertion: _assertion,
        StatementKind.ConcurrentAssertion: _assertion,
        StatementKind.ProceduralChecker: _checker,
    }


def _refuse(_: Interpreter, statement: Statement) -> None:
    word = statement.syntax.getFirstToken().valueText if statement.syntax else ""
    raise InputError(f"this {f'`{word}` ' if word else ''}statement has no form in hardware")
