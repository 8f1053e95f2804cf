"""One statement as the code that lowers it sees it: typed operands and checked keywords."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Attributes, Tokens
from xlsshare.ir.builder import Builder
from xlsshare.ir.types import Type
from xlsshare.readers.xls.syntax import Statement, keyword
from xlsshare.readers.xls.tokens import Cursor, Source

T = TypeVar("T")


class Value(NamedTuple):
    """An XLS value: its bits as one flat node, and what each of its tokens follows."""

    type: Type
    node: int
    tokens: Tokens = ()


class Call:
    """Gives checked access to the operands and the keywords of one statement.

    It remembers which keywords were read, so that `finish` can refuse one that nothing reads.
    """

    def __init__(
        self, source: Source, statement: Statement, scope: Mapping[str, Value], builder: Builder
    ) -> None:
        assert statement.type
        self.source, self.statement, self.scope, self.builder = source, statement, scope, builder
        self.type = statement.type
        self._unread = statement.arguments.keywords.keys() - {"id", "pos"}

    def error(self, cause: str) -> InputError:
        statement = self.statement
        return self.source.error(statement.at, f"{statement.name}: {statement.op} {cause}")

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise self.error(cause)

    def same_type(self, *values: Value) -> Type:
        for value in values:
            if value.type != values[0].type:
                raise self.error(f"needs equal types, but has {values[0].type} and {value.type}")
        return values[0].type

    def _lookup(self, cursor: Cursor) -> Value:
        name = cursor.name("an operand")
        if name not in self.scope:
            raise self.source.error(cursor.at - 1, f"{name!r} is not defined before this use")
        return self.scope[name]

    def _parse_whole_item(self, cursor: Cursor, parse: Callable[[Cursor], T]) -> T:
        parsed = parse(cursor)
        if cursor.token not in (",", ")"):
            raise cursor.unexpected("',' or ')'")
        return parsed

    def operands(self, count: int | None = None) -> list[Value]:
        """Look up the plain operands. Raises InputError unless there are `count`, if given."""
        plain = self.statement.arguments.plain
        if count not in (None, len(plain)):
            raise self.error(f"takes {count} operand{'' if count == 1 else 's'}, not {len(plain)}")
        return [self._parse_whole_item(Cursor(self.source, at), self._lookup) for at in plain]

    def bits(self, value: Value, width: int | None = None) -> int:
        if value.type.kind != "bits" or width not in (None, value.type.width):
            raise self.error(f"needs bits{f'[{width}]' if width else ''}, not {value.type}")
        return value.node

    def words(self, count: int | None = None) -> list[int]:
        """Give the operands as nodes. Raises InputError unless all are plain bits."""
        return [self.bits(value) for value in self.operands(count)]

    def alike(self, count: int | None = None) -> list[int]:
        """Give the operands as nodes. Raises InputError unless all are bits of one width."""
        values = self.operands(count)
        self.require(values, "needs an operand")
        self.same_type(*values)
        return [self.bits(value) for value in values]

    def has(self, key: str) -> bool:
        return key in self.statement.arguments.keywords

    def parse(self, key: str, parse: Callable[[Cursor], T]) -> T:
        self._unread.discard(key)
        return self._parse_whole_item(keyword(self.source, self.statement, key), parse)

    def count(self, key: str) -> int:
        return self.parse(key, Cursor.count)

    def name(self, key: str) -> str:
        return self.parse(key, Cursor.name)

    def flag(self, key: str, *, default: bool) -> bool:
        return self.parse(key, Cursor.flag) if self.has(key) else default

    def value(self, key: str) -> Value:
        return self.parse(key, self._lookup)

    def values(self, key: str) -> list[Value]:
        return self.parse(key, lambda c: [self._lookup(c) for _ in c.items("[", "]")])

    def carry(self, *keys: str) -> Attributes:
        """Give those of these keywords that are present, as text to be written back unchanged."""
        self._unread -= set(keys)
        spans = self.statement.arguments.keywords
        return tuple((key, self.source.respell(*spans[key])) for key in keys if key in spans)

    def finish(self, result: Value) -> Value:
        """Give the result back, after checking its type and that every keyword was read."""
        if self._unread:
            raise self.error(f"has no keyword {min(self._unread)}=")
        if result.type != self.type:
            raise self.error(f"gives {result.type}, but is declared as {self.type}")
        return result
