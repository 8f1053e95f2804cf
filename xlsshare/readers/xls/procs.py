"""The boundary of a proc: its state and its channels."""

from dataclasses import replace

from xlsshare.ir.boundary import Effect, State
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.types import TOKEN, Type, bits, tuple_of
from xlsshare.readers.xls.call import Call, Value
from xlsshare.readers.xls.lowering import NOTHING, Lowering
from xlsshare.readers.xls.syntax import Arguments, Package, Statement, keyword
from xlsshare.readers.xls.tokens import Cursor


class ProcLowering:
    """Adds the ops that only a proc has to a `Lowering`: those on channels and on state.

    Every spelling of a state read or a next state becomes the same effect.
    """

    def __init__(self, package: Package, lowering: Lowering) -> None:
        """Index the proc's state and channels, and register a handler for each op of a proc."""
        self.lowering, self.source, self.proc = lowering, package.source, lowering.definition
        self.states = {p.name: p.type for p in self.proc.parameters if p.type}
        self.reads = {name: name for name in self.states}  # a node's name, and the state it reads
        self.channels: dict[str, Type] = {}
        for channel in (*package.channels, *self.proc.headers):
            if channel.op == "chan":
                first = channel.arguments.plain[:1] or [channel.at]
                self.channels[channel.name] = Cursor(self.source, first[0]).type()
        declared = (*package.channels, *self.proc.headers)
        self.without_handshake = {each.name for each in declared if self._cannot_stall(each)}
        lowering.handlers |= {
            "send": self._send,
            "receive": self._receive,
            "state_read": self._state_read,
            "next_value": self._next_value,
        }

    def _cannot_stall(self, channel: Statement) -> bool:
        """Say whether a declaration is of a channel that has no ready and valid signals."""
        if channel.op not in ("chan", "chan_interface"):
            return False
        usual = {"kind": "streaming", "flow_control": "ready_valid"}
        given = usual.keys() & channel.arguments.keywords.keys()
        return any(keyword(self.source, channel, key).token != usual[key] for key in given)

    def lower(self) -> None:
        """Declare the state, lower the body, and add the implied state reads and updates."""
        lowering, scope = self.lowering, {}
        reads = (statement for statement in self.proc.body if statement.op == "state_read")
        explicit = {keyword(self.source, read, "state_element").token for read in reads}
        for (at, name, type_), initial in zip(self.proc.parameters, self.proc.initial, strict=True):
            assert type_
            place = self.source.place(at)
            lowering.elements.append(State(name, type_, initial, place=place))
            lowering.builder.origin = Origin(name, place)
            # Until its first explicit read, a state element's name stands for that read.
            scope[name] = lowering.supplied(
                Pin(Effect.kind, f"state_read {name} #0", "result"), type_
            )
            if name not in explicit:
                self._state_effect(_implied(at, name, "state_read"), name, [], type_)
        lowering.run(scope)
        for number, element in enumerate(lowering.elements):
            channel = dict(element.attributes).get("channel")
            if isinstance(element, Effect) and channel in self.without_handshake:
                lowering.elements[number] = replace(element, has_handshake=False)
        for (name, type_), at in zip(self.states.items(), self.proc.next_state, strict=False):
            value = scope.get(self.source.tokens[at])
            if value is None or value.type != type_:
                raise Cursor(self.source, at).unexpected(f"a node of type {type_} for {name!r}")
            update = _implied(at, f"{name}_next", "next_value")
            self._state_effect(update, name, [("value", value)], NOTHING)

    def _state_effect(
        self,
        statement: Statement,
        state: str,
        operands: list[tuple[str, Value]],
        result: Type,
        call: Call | None = None,
    ) -> Value:
        """Add a read or an update of a state element. `call` is None if it is only implied."""
        attributes = (("state_element", state), *(call.carry("label") if call else ()))
        return self.lowering.effect(statement, state, operands, attributes, result)

    def _predicate(self, call: Call) -> list[tuple[str, Value]]:
        if not call.has("predicate"):
            return []
        predicate = call.value("predicate")
        call.bits(predicate, 1)
        return [("predicate", predicate)]

    def _channel(self, call: Call) -> tuple[str, Type]:
        name = call.name("channel")
        call.require(name in self.channels, f"finds no channel {name!r}")
        return name, self.channels[name]

    def _state(self, call: Call, name: str) -> Type:
        call.operands(0)
        call.require(name in self.states, f"finds no state element {name!r}")
        return self.states[name]

    def _send(self, call: Call) -> Value:
        (token, data), (channel, type_) = call.operands(2), self._channel(call)
        call.require(data.type == type_, f"puts {data.type} on {channel!r}, which carries {type_}")
        operands = [self.lowering.token(call, token), ("data", data), *self._predicate(call)]
        return self.lowering.effect(call.statement, channel, operands, call.carry("channel"), TOKEN)

    def _receive(self, call: Call) -> Value:
        """Lower `receive` to an effect. One that does not block also gives a valid bit."""
        channel, type_ = self._channel(call)
        operands = [self.lowering.token(call, *call.operands(1)), *self._predicate(call)]
        blocking = call.flag("blocking", default=True)
        attributes = call.carry("channel") if blocking else call.carry("channel", "blocking")
        result = tuple_of(TOKEN, type_) if blocking else tuple_of(TOKEN, type_, bits(1))
        return self.lowering.effect(call.statement, channel, operands, attributes, result)

    def _state_read(self, call: Call) -> Value:
        state = call.name("state_element")
        type_ = self._state(call, state)
        self.reads[call.statement.name] = state
        return self._state_effect(call.statement, state, self._predicate(call), type_, call)

    def _next_value(self, call: Call) -> Value:
        """Lower `next_value` to an effect. Either `param=` or `state_element=` names its state."""
        call.require(not self.proc.next_state, "cannot be mixed with next (...)")
        state = call.name("param" if call.has("param") else "state_element")
        state = self.reads.get(state, state) if call.has("param") else state
        type_, value = self._state(call, state), call.value("value")
        call.require(value.type == type_, f"gives {value.type} to {state!r}, which is {type_}")
        operands = [("value", value), *self._predicate(call)]
        return self._state_effect(call.statement, state, operands, NOTHING, call)


def _implied(at: int, name: str, op: str) -> Statement:
    return Statement(at, name, None, op, Arguments([], {}), at)
