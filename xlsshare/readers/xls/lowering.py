"""Statements to nodes: calls are inlined, loops unrolled, and effects moved to the boundary."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Attributes, Effect, Element, Operand, token_pin
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import InlinedCall, XlsNode
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.types import TOKEN, Type, bits, tuple_of
from xlsshare.readers.xls.call import Call, Value
from xlsshare.readers.xls.operations import (
    OPERATIONS,
    choose,
    element_of,
    element_type,
    make_array,
)
from xlsshare.readers.xls.places import Places
from xlsshare.readers.xls.syntax import Definition, Package, Statement
from xlsshare.readers.xls.tokens import Cursor

Handler = Callable[[Call], Value]
NOTHING = tuple_of()
_MADE_UP_NAME = re.compile(r"[a-z_]+[._]\d+")  # such as `add.12`, or `add_12` in a block


class _Frame(NamedTuple):
    """One level of the call stack: a definition whose body is being lowered."""

    definition: Definition
    prefix: str  # tells the nodes of one inlined copy from those of another
    active: int  # 0 in those unrolled trips of a dynamic loop that do not run


class Lowering:
    """Builds one entity's graph and boundary."""

    def __init__(self, package: Package, definition: Definition, places: Places) -> None:
        """Start an empty graph for `definition`. Procs and blocks add handlers of their own."""
        self.source, self.definition, self._places = package.source, definition, places
        self.builder = Builder()
        self.sinks: dict[Pin, int] = {}
        self.elements: list[Element] = []
        self.named: dict[str, int] = {}  # the values that the user named
        self.xls_nodes: dict[Place, XlsNode] = {}
        self.calls: dict[str, InlinedCall] = {}
        self.handlers: dict[str, Handler] = {
            "invoke": self._invoke,
            "map": self._map,
            "counted_for": self._counted_for,
            "dynamic_counted_for": self._dynamic_counted_for,
            "assert": self._assert,
            "trace": self._trace,
            "cover": self._cover,
            "min_delay": self._min_delay,
        }
        self._functions = {d.name: d for d in package.definitions if d.kind == "fn"}
        self._frames = [_Frame(definition, "", self.builder.const(1, 1))]
        self._counts: Counter[str] = Counter()
        self._labels: set[str] = set()
        self._sizes: dict[str, int] = {}
        self._work = 0

    def supplied(self, pin: Pin, type_: Type) -> Value:
        """Make the value that a boundary pin supplies."""
        tokens = tuple((token_pin(pin, leaf),) for leaf in range(type_.tokens))
        return Value(type_, self.builder.source(pin, type_.width), tokens)

    def drive(self, pin: Pin, value: Value) -> None:
        if value.type.width:
            self.sinks[pin] = value.node

    def run(self, scope: dict[str, Value]) -> None:
        """Lower the body of the innermost frame, adding each node to `scope`."""
        definition, prefix, _ = self._frames[-1]
        implicit = set(scope)
        for statement in definition.body:
            place = self._places.of(statement, definition)
            self.builder.origin = Origin(prefix + statement.name, place)
            call = Call(self.source, statement, scope, self.builder)
            try:
                value = call.finish(self._lower(call))
            except InputError as error:
                raise error.at(self.source.place(statement.at)) from None
            restates = statement.op in ("param", "state_read") and statement.name in implicit
            if statement.name in scope and not restates:
                raise self.source.error(statement.at, f"{statement.name!r} is defined twice")
            scope[statement.name] = value
            if value.type.width and not _MADE_UP_NAME.fullmatch(statement.name):
                self.named[prefix + statement.name] = value.node
            if place not in self.xls_nodes:
                self.xls_nodes[place] = XlsNode(statement.op, self._places.pos(statement))

    def _lower(self, call: Call) -> Value:
        """Lower one statement: a parameter, a pure op, or an op that has a handler."""
        op, definition = call.statement.op, self._frames[-1].definition
        if op == "param":
            name = call.name("name")
            known = definition.kind == "fn" and any(p.name == name for p in definition.parameters)
            call.require(known, f"finds no parameter {name!r}")
            return call.scope[name]
        if op in OPERATIONS:
            result = self._add_with_carry(call) if op == "add" else None
            lowered = OPERATIONS[op](call, self.builder) if result is None else result
            if isinstance(lowered, Value):
                return lowered
            return Value(bits(self.builder.width(lowered)), lowered)
        if op not in self.handlers:
            cause = f"{op!r} is not an op that a {definition.kind} can hold"
            raise self.source.error(call.statement.at, cause)
        return self.handlers[op](call)

    def _add_with_carry(self, call: Call) -> int | None:
        """Lower `add(add(a, b), zero_ext(bit))` to one adder. Give None for any other sum.

        Nothing else may read the inner sum.
        """
        definition = self._frames[-1].definition
        names = [self.source.tokens[at] for at in call.statement.arguments.plain]
        parts = [definition.by_name.get(name) for name in names]
        if [part and part.op for part in parts] != ["add", "zero_ext"]:
            return None
        call.alike(2)
        inner, carry = (Call(self.source, p, call.scope, self.builder).words() for p in parts if p)
        is_read_once = definition.mentions[names[0]] == 2  # where it is defined, and here
        is_private = is_read_once and parts[0] is not definition.result
        if is_private and self.builder.width(carry[0]) == 1:
            return self.builder.add(*inner, *carry)
        return None

    # Effects

    def effect(
        self,
        statement: Statement,
        subject: str,
        operands: Sequence[tuple[str, Value]],
        attributes: Attributes,
        result: Type,
    ) -> Value:
        """Add an effect to the boundary, with its operands as sinks, and return its result.

        It is named by its op, its `subject` (such as a channel) and the number of like effects
        before it, so the name does not depend on those of the nodes.
        """
        key = f"{statement.op} {subject}"
        effect = Effect(
            f"{key} #{self._counts[key]}",
            statement.op,
            tuple(Operand(role, value.type, value.tokens) for role, value in operands),
            result,
            self._frames[-1].prefix + statement.name,
            attributes=attributes,
            place=self.source.place(statement.at),
        )
        self._counts[key] += 1
        self.elements.append(effect)
        for role, value in operands:
            self.drive(effect.pin(role), value)
        return self.supplied(effect.pin("result"), result)

    def token(self, call: Call, value: Value) -> tuple[str, Value]:
        call.require(value.type == TOKEN, f"needs a token, not {value.type}")
        return "token", value

    def _condition(self, call: Call, value: Value, *, idle: int) -> tuple[str, Value]:
        """Make the condition of an effect. It is `idle` in a loop trip that does not run."""
        b = self.builder
        node = b.mux(self._frames[-1].active, call.bits(value, 1), b.const(idle, 1))
        return "condition", Value(value.type, node)

    def _label(self, call: Call) -> Attributes:
        """Give a statement's `label=` as an attribute, if it has one.

        Labels name things in XLS's Verilog, so each inlined copy gets one of its own.
        """
        if not call.has("label"):
            return ()
        label = stem = call.parse("label", Cursor.string)
        while len(self._frames) > 1 and label in self._labels:
            self._counts[stem] += 1
            label = f'{stem[:-1]}_{self._counts[stem]}"'
        self._labels.add(label)
        return (("label", label),)

    def _assert(self, call: Call) -> Value:
        """Lower `assert` to an effect. It holds in any trip of a loop that does not run."""
        token, condition = call.operands(2)
        message = call.parse("message", Cursor.string)
        attributes = call.carry("message") + self._label(call)
        operands = [self.token(call, token), self._condition(call, condition, idle=1)]
        subject = dict(attributes).get("label", message)
        return self.effect(call.statement, subject, operands, attributes, TOKEN)

    def _trace(self, call: Call) -> Value:
        """Lower `trace` to an effect. It is silent in any trip of a loop that does not run."""
        token, condition = call.operands(2)
        data = call.values("data_operands") if call.has("data_operands") else []
        operands = [self.token(call, token), self._condition(call, condition, idle=0)]
        operands += [(f"data{index}", value) for index, value in enumerate(data)]
        subject = call.parse("format", Cursor.string)
        attributes = call.carry("format", "verbosity")
        return self.effect(call.statement, subject, operands, attributes, TOKEN)

    def _cover(self, call: Call) -> Value:
        operands = [self._condition(call, *call.operands(1), idle=0)]
        call.require(attributes := self._label(call), "needs label=")
        return self.effect(call.statement, attributes[0][1], operands, attributes, NOTHING)

    def _min_delay(self, call: Call) -> Value:
        operands = [self.token(call, *call.operands(1))]
        subject = str(call.count("delay"))
        return self.effect(call.statement, subject, operands, call.carry("delay"), TOKEN)

    # Calls and loops

    def _callee(self, call: Call, key: str, times: int) -> Definition:
        """Find the function that a keyword names. Raises if `times` copies would be too large."""
        name = call.name(key)
        callee = self._functions.get(name)
        if callee is None or callee.at >= self._frames[-1].definition.at:
            raise call.error(f"calls {name!r}, which is not a function defined before this one")
        size = times * self._size(callee)
        limits.require(self._work + size, limits.GRAPH_SIZE, "the number of nodes once unrolled")
        return callee

    def _size(self, callee: Definition) -> int:
        """Count the statements of one call with its fixed loops unrolled, without unrolling."""
        if not self._sizes:
            for function in self._functions.values():
                self._sizes[function.name] = 1 + len(function.body) + sum(self._calls(function))
        return self._sizes[callee.name]

    def _calls(self, function: Definition) -> Iterator[int]:
        """Count, for each call or loop in a function, the statements that it unrolls to."""
        for statement in function.body:
            spans = statement.arguments.keywords
            if span := spans.get("to_apply") or spans.get("body"):
                times = statement.type.count if statement.type and statement.op == "map" else 1
                if "trip_count" in spans:
                    times = Cursor(self.source, spans["trip_count"][0]).count()
                yield times * self._sizes.get(self.source.tokens[span[0]], 0)

    def _call(
        self,
        call: Call,
        callee: Definition,
        arguments: Sequence[Value],
        copy: str = "",
        active: int | None = None,
    ) -> Value:
        """Inline one call, and return its result. A call of a foreign function becomes an effect.

        `copy` tells the names of this copy from those of others. `active` is a bit that says
        whether the call runs.
        """
        wanted, given = [p.type for p in callee.parameters], [a.type for a in arguments]
        if wanted != given:
            shown = [", ".join(map(str, types)) for types in (given, wanted)]
            raise call.error(f"passes ({shown[0]}) to {callee.name!r}, which takes ({shown[1]})")
        assert callee.returns
        if callee.is_foreign:
            operands = [(f"argument{index}", value) for index, value in enumerate(arguments)]
            statement, target = call.statement._replace(op="invoke"), (("to_apply", callee.name),)
            return self.effect(statement, callee.name, operands, target, callee.returns)
        limits.require(len(self._frames), limits.CALL_DEPTH, "the depth of calls")
        self._work += 1 + len(callee.body)
        outer, origin = self._frames[-1], self.builder.origin
        prefix = f"{outer.prefix}{call.statement.name}{copy}/"
        active = outer.active if active is None else self.builder.and_(outer.active, active)
        self.calls[prefix] = self._inlined(call.statement, outer.definition, callee)
        self._frames.append(_Frame(callee, prefix, active))
        result = self.function(callee, arguments)
        self._frames.pop()
        self.builder.origin = origin
        return result

    def _inlined(self, statement: Statement, caller: Definition, callee: Definition) -> InlinedCall:
        """Describe a call for reports. The body of a loop has no name in the source."""
        is_loop = statement.op.endswith("counted_for")
        name = "a loop's body" if is_loop else self._places.function_name(callee)
        only_forwards = len(callee.body) == 1 and callee.body[0].op == "invoke"
        return InlinedCall(name, self._places.of(statement, caller), only_forwards)

    def function(self, function: Definition, arguments: Sequence[Value]) -> Value:
        """Lower the body of the innermost frame's function on these arguments, to its result."""
        scope = {p.name: value for p, value in zip(function.parameters, arguments, strict=True)}
        self.run(scope)
        assert function.result
        result = scope[function.result.name]
        if result.type != function.returns:
            cause = f"{function.name!r} returns {result.type}, but is declared {function.returns}"
            raise self.source.error(function.result.at, cause)
        return result

    def _invoke(self, call: Call) -> Value:
        return self._call(call, self._callee(call, "to_apply", 1), call.operands())

    def _map(self, call: Call) -> Value:
        """Lower `map`: inline the function once for each element."""
        (array,), b = call.operands(1), self.builder
        element_type(call, array.type)
        callee = self._callee(call, "to_apply", array.type.count)
        indices = range(array.type.count)
        results = [self._call(call, callee, [element_of(b, array, k)], f"[{k}]") for k in indices]
        call.require(not results[0].type.tokens, "cannot make an array of tokens")
        return make_array(b, results)

    def _loop_parts(
        self, call: Call, trips: int, carry: Value
    ) -> tuple[Definition, Type, list[Value]]:
        """Give a loop's body, the type of its index, and the arguments that every trip gets."""
        body = self._callee(call, "body", trips)
        index = body.parameters[0].type if body.parameters else None
        if index is None or index.kind != "bits" or body.returns != carry.type:
            raise call.error(f"needs a body that takes an index and returns {carry.type}")
        return body, index, call.values("invariant_args") if call.has("invariant_args") else []

    def _counted_for(self, call: Call) -> Value:
        """Lower `counted_for`: inline the body once for each trip."""
        (carry,), trips = call.operands(1), call.count("trip_count")
        stride = call.parse("stride", Cursor.number) if call.has("stride") else 1
        body, index, invariants = self._loop_parts(call, trips, carry)
        for trip in range(trips):
            counter = Value(index, self.builder.const(trip * stride, index.width))
            carry = self._call(call, body, [counter, carry, *invariants], f"[{trip}]")
        return carry

    def _dynamic_counted_for(self, call: Call) -> Value:
        """Lower `dynamic_counted_for`: unroll it to the most trips that its count can ask for."""
        (carry, *controls), b = call.operands(3), self.builder
        trips, stride = map(call.bits, controls)
        known = b.constant(trips)
        most = (1 << min(b.width(trips), 64)) - 1 if known is None else known
        body, index, invariants = self._loop_parts(call, most, carry)
        step, counter = b.resize(stride, index.width, signed=True), b.const(0, index.width)
        for trip in range(most):
            # XLS runs until the index equals trips * stride, which a stride of 0 does at once.
            runs = b.and_(b.less(b.const(trip, b.width(trips)), trips), b.any(stride))
            arguments = [Value(index, counter), carry, *invariants]
            carry = choose(b, runs, self._call(call, body, arguments, f"[{trip}]", runs), carry)
            counter = b.add(counter, step)
        return carry
