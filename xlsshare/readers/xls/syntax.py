"""The parser: XLS IR text to definitions and statements, with no meaning attached yet."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.design import Declaration
from xlsshare.ir.types import Type
from xlsshare.readers.xls.tokens import END, Cursor, Source, is_name

_KINDS = ("fn", "proc", "block")
_BODY_DECLARATIONS = ("chan", "chan_interface", "proc_instantiation", "instantiation", "reg")


class Arguments(NamedTuple):
    """A bracketed list: the token number of each plain item, and the span of each keyword's."""

    plain: list[int]
    keywords: dict[str, tuple[int, int]]


class Statement(NamedTuple):
    """A node, or a declaration such as a register, whose `type` is None."""

    at: int
    name: str
    type: Type | None
    op: str
    arguments: Arguments
    end: int


class Parameter(NamedTuple):
    """A parameter of a function, a state element of a proc, or a port of a block."""

    at: int
    name: str
    type: Type | None  # a block's clock has none


@dataclass
class Definition:
    """A function, proc or block."""

    at: int
    kind: str
    name: str
    declarations: list[Declaration]
    text: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    initial: list[int] = field(default_factory=list)
    returns: Type | None = None
    result: Statement | None = None
    headers: list[Statement] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    next_state: list[int] = field(default_factory=list)
    mentions: Counter[str] = field(default_factory=Counter)

    @property
    def is_foreign(self) -> bool:
        return any(declaration.name == "ffi_proto" for declaration in self.declarations)

    @cached_property
    def by_name(self) -> dict[str, Statement]:
        return {statement.name: statement for statement in self.body}


@dataclass
class Package:
    """A parsed file: its definitions, its channels, and the declarations carried as text."""

    source: Source
    name: str
    marked: Definition | None = None  # as the top
    declarations: list[Declaration] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    channels: list[Statement] = field(default_factory=list)
    files: dict[int, str] = field(default_factory=dict)  # by the number that `pos=` has for each


def parse(text: str, path: str) -> Package:
    """Parse a file of XLS IR. `path` is only for messages."""
    source = Source(text, path)
    cursor = Cursor(source)
    cursor.expect("package")
    package = Package(source, cursor.name("the package's name"))
    defined: set[tuple[str, str]] = set()
    while cursor.token != END:
        start = cursor.at
        if cursor.accept("file_number"):
            number, name = cursor.count(), cursor.string()
            package.files[number] = name[1:-1]
            package.declarations.append(Declaration("file", name, f"file_number {number} {name}"))
        elif cursor.token == "chan":
            package.channels.append(channel := _declaration(cursor))
            spelled = "chan " + source.respell(start + 1, cursor.at)
            package.declarations.append(Declaration("channel", channel.name, spelled))
        else:
            definition = _definition(cursor, package)
            if (definition.kind, definition.name) in defined:
                raise source.error(definition.at, f"{definition.name!r} is defined twice")
            defined.add((definition.kind, definition.name))
            package.definitions.append(definition)
    return package


def _definition(cursor: Cursor, package: Package) -> Definition:
    """Parse a function, proc or block with its attributes. A top is marked in `package`."""
    source, attributes = cursor.source, []
    while cursor.token == "#":
        start = cursor.at
        name = _attribute(cursor, "#").name
        attributes.append(Declaration("attribute", name, source.respell(start, cursor.at)))
    is_top, start = cursor.accept("top"), cursor.at
    kind = cursor.token.removeprefix("scheduled_")
    if kind not in _KINDS:
        raise cursor.unexpected("fn, proc, block or chan")
    scheduled = cursor.name() != kind
    definition = Definition(cursor.at, kind, cursor.name(), list(attributes))
    if is_top and package.marked:
        raise source.error(definition.at, f"{package.marked.name!r} is the top already")
    if is_top:
        package.marked = definition
    if scheduled:
        raise source.error(
            start, f"scheduled_{kind} is not supported: run xlsshare before XLS schedules"
        )
    _signature(cursor, definition)
    body = cursor.at
    _body(cursor, definition)
    definition.mentions = Counter(source.tokens[body : cursor.at])
    definition.text = "\n".join([*(a.text for a in attributes), source.excerpt(start, cursor.at)])
    return definition


def _signature(cursor: Cursor, definition: Definition) -> None:
    """Parse the channels, parameters, initial state and return type into `definition`."""
    source = cursor.source
    if definition.kind == "proc" and cursor.token == "<":
        channels = []
        for _ in cursor.items("<", ">"):
            at, name = cursor.at, cursor.name()
            cursor.expect(":")
            type_at, type_ = cursor.at, cursor.type()
            if cursor.token not in ("in", "out"):
                raise cursor.unexpected("in or out")
            channels.append(f"{name}: {type_} {cursor.name()}")
            arguments = Arguments([type_at], {})
            definition.headers.append(Statement(at, name, None, "chan", arguments, cursor.at))
        definition.declarations.append(Declaration("interface", "", f"<{', '.join(channels)}>"))
    for _ in cursor.items("(", ")"):
        at, name = cursor.at, cursor.name("a parameter")
        if definition.kind == "proc" and name in ("init", "non_synth") and cursor.accept("="):
            if name == "init":
                _initial_state(cursor, definition)
            else:
                cursor.skip_item()
                carried = Declaration("init", name, source.respell(at, cursor.at))
                definition.declarations.append(carried)
            continue
        cursor.expect(":")
        is_clock = definition.kind == "block" and cursor.accept("clock")
        definition.parameters.append(Parameter(at, name, None if is_clock else cursor.type()))
        if cursor.accept("id"):
            cursor.expect("=")
            cursor.count()
    if definition.kind == "proc" and len(definition.initial) < len(definition.parameters):
        raise source.error(definition.at, "init={...} must give a value for each state element")
    if definition.kind == "fn":
        cursor.expect("->")
        definition.returns = cursor.type()


def _initial_state(cursor: Cursor, definition: Definition) -> None:
    """Parse a proc's `init={...}` into `definition`."""
    for index in cursor.items("{", "}"):
        if len(definition.initial) == len(definition.parameters):
            raise cursor.source.error(cursor.at, "more initial values than state elements")
        type_ = definition.parameters[index].type
        assert type_
        definition.initial.append(cursor.value(type_))


def _body(cursor: Cursor, definition: Definition) -> None:
    """Parse the nodes and the declarations between the braces into `definition`."""
    source = cursor.source
    cursor.expect("{")
    while not cursor.accept("}"):
        start, is_node = cursor.at, cursor.peek() == ":"
        if cursor.token == "#":
            header = _attribute(cursor, "#", "!")
            text = source.respell(start, cursor.at)
        elif cursor.token in _BODY_DECLARATIONS and not is_node:
            header = _declaration(cursor)
            text = f"{header.op} {source.respell(start + 1, cursor.at)}"
        elif definition.kind == "proc" and not is_node and cursor.accept("next"):
            definition.next_state = _arguments(cursor).plain
            if len(definition.next_state) != len(definition.parameters):
                raise source.error(start, "next (...) must give a value for each state element")
            continue
        else:
            returned = definition.kind == "fn" and cursor.accept("ret")
            definition.body.append(_node(cursor))
            if returned and definition.result:
                raise source.error(start, f"{definition.name!r} has a second 'ret'")
            definition.result = definition.body[-1] if returned else definition.result
            continue
        if definition.kind == "fn":
            raise source.error(start, f"a function cannot hold {header.op!r}")
        definition.headers.append(header)
        if header.op != "reg":
            definition.declarations.append(Declaration("body", header.name, text))
    if definition.kind == "fn" and not definition.result:
        raise source.error(definition.at, f"{definition.name!r} has no 'ret'")


def _node(cursor: Cursor) -> Statement:
    """Parse `name: type = op(arguments)`."""
    at, name = cursor.at, cursor.name("a node or '}'")
    cursor.expect(":")
    type_ = cursor.type()
    cursor.expect("=")
    return Statement(at, name, type_, cursor.name("an op"), _arguments(cursor), cursor.at)


def _declaration(cursor: Cursor) -> Statement:
    op, at = cursor.name(), cursor.at
    return Statement(at, cursor.name(), None, op, _arguments(cursor), cursor.at)


def _attribute(cursor: Cursor, *opening: str) -> Statement:
    """Parse `#[name(arguments)]`. `opening` are the tokens before the bracket."""
    cursor.expect(*opening, "[")
    at, name = cursor.at, cursor.name()
    arguments = _arguments(cursor) if cursor.token == "(" else Arguments([], {})
    cursor.expect("]")
    return Statement(at, name, None, "attribute", arguments, cursor.at)


def _arguments(cursor: Cursor) -> Arguments:
    """Step over a list in parentheses, and record where each item is. Items are parsed later."""
    arguments = Arguments([], {})
    for _ in cursor.items("(", ")"):
        start, key = cursor.at, cursor.token
        if cursor.peek() == "=" and is_name(key):
            if key in arguments.keywords:
                raise cursor.source.error(start, f"{key}= is given twice")
            cursor.at += 2
            cursor.skip_item()
            arguments.keywords[key] = start + 2, cursor.at
        else:
            cursor.skip_item()
            arguments.plain.append(start)
    return arguments


def keyword(source: Source, statement: Statement, key: str) -> Cursor:
    """Make a cursor at the value of a keyword. Raises InputError if the keyword is missing."""
    if key not in statement.arguments.keywords:
        raise InputError(f"{statement.op} needs {key}=", source.place(statement.at))
    return Cursor(source, statement.arguments.keywords[key][0])
