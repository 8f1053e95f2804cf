"""The tokens of XLS IR text, and a cursor that parses its types and values."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.ops import mask
from xlsshare.ir.types import TOKEN, Type, array_of, bits, tuple_of

_TOKEN = re.compile(
    r'''\s*+(?://.*+\s*+)*+
    ( [A-Za-z_][\w.]*+ | -?[0-9]\w*+ | """(?s:.*?)""" | "(?:[^"\\\n]|\\.)*+" | -> | \S | \Z )''',
    re.VERBOSE | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
END = ""
_ITEM_ENDS = frozenset({",", *_CLOSERS.values()})
_NO_VALUES = frozenset({END, '"', *_CLOSERS.values()})


def is_name(token: str) -> bool:
    return token.isascii() and (token[:1].isalpha() or token[:1] == "_")


class Source:
    """A file cut into tokens. Everything else refers to a token by its number."""

    def __init__(self, text: str, path: str) -> None:
        self.text, self.path = text, path
        self.tokens: list[str] = []
        self.offsets: list[int] = []
        for match in _TOKEN.finditer(text):
            self.tokens.append(match[1])
            self.offsets.append(match.start(1))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def place(self, at: int) -> Place:
        offset = self.offsets[at]
        line = bisect_right(self._line_starts, offset)
        return Place(self.path, line, offset - self._line_starts[line - 1] + 1)

    def error(self, at: int, cause: str) -> InputError:
        return InputError(cause, self.place(at))

    def excerpt(self, start: int, end: int) -> str:
        """Give the text of tokens `start` to `end`, as it was written."""
        return self.text[self.offsets[start] : self.offsets[end - 1] + len(self.tokens[end - 1])]

    def respell(self, start: int, end: int) -> str:
        """Write tokens `start` to `end` with standard spacing and no comments."""
        pieces, previous = [], "("
        for token in self.tokens[start:end]:
            tight = (
                previous in "([{<=#!" or token in ")]}>,:=[" or (token in "(<" and previous != ":")
            )
            pieces.append(token if tight and previous not in ",:" else " " + token)
            previous = token
        return "".join(pieces)


class Cursor:
    """A position among the tokens of a source. Parsing what is there advances it."""

    def __init__(self, source: Source, at: int = 0) -> None:
        self.source, self.at = source, at
        self._tokens = source.tokens

    @property
    def token(self) -> str:
        return self._tokens[self.at]

    def peek(self) -> str:
        return END if self.token == END else self._tokens[self.at + 1]

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.token[:40]) if self.token else "the end of the file"
        return self.source.error(self.at, f"expected {wanted}, found {found}")

    def accept(self, token: str) -> bool:
        """Step over `token` if it comes next, and say whether it did."""
        found = self._tokens[self.at] == token
        if found:
            self.at += 1
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.unexpected(repr(token))

    def name(self, wanted: str = "a name") -> str:
        """Parse an identifier. `wanted` describes it for the error."""
        token = self._tokens[self.at]
        if not is_name(token):
            raise self.unexpected(wanted)
        self.at += 1
        return token

    def string(self) -> str:
        """Parse a string, and give it with its quotes."""
        token = self.token
        if len(token) < 2 or token[0] != '"':
            raise self.unexpected("a quoted string")
        self.at += 1
        return token

    def number(self) -> int:
        """Parse an integer: decimal, or with a prefix such as `0x` or `0b`."""
        token = self.token
        try:
            number = int(token, 0 if token.lstrip("-")[1:2].isalpha() else 10)
        except ValueError:
            raise self.unexpected("a number") from None
        self.at += 1
        return number

    def count(self) -> int:
        """Parse a number that is not negative."""
        if self.token.startswith("-"):
            raise self.unexpected("a number that is not negative")
        if len(self.token) > 24:
            raise self.unexpected("a smaller number")
        return self.number()

    def flag(self) -> bool:
        if self.token not in ("true", "false"):
            raise self.unexpected("true or false")
        self.at += 1
        return self._tokens[self.at - 1] == "true"

    def items(self, opener: str, closer: str) -> Iterator[int]:
        """Step through a bracketed list, stopping before each item for the caller to parse."""
        self.expect(opener)
        index = 0
        while not self.accept(closer):
            if index and not self.accept(","):
                raise self.unexpected(f"',' or {closer!r}")
            yield index
            index += 1

    def skip_item(self) -> None:
        """Step over a list item of any form, as far as the comma or bracket that ends it."""
        start, closers = self.at, list[str]()
        while True:
            token = self._tokens[self.at]
            if token in _ITEM_ENDS and not closers and self.at > start:
                return
            if token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif token in _NO_VALUES:
                if not closers or token != closers[-1]:
                    raise self.unexpected(repr(closers[-1]) if closers else "a value")
                closers.pop()
            self.at += 1

    def type(self, depth: int = 0) -> Type:
        """Parse a type. `depth` is the number of tuples around it."""
        start = self.at
        try:
            limits.require(depth, limits.NESTING, "a type's depth of nesting")
            if self.accept("bits"):
                found = bits(self._size())
            elif self.accept("token"):
                found = TOKEN
            elif self.token == "(":
                found = tuple_of(*[self.type(depth + 1) for _ in self.items("(", ")")])
            else:
                raise self.unexpected("a type")
            while self.token == "[":
                found = array_of(found, self._size())
                if found.tokens or not found.count:
                    raise InputError(f"{found}: an array can neither be empty nor hold tokens")
        except InputError as error:
            raise error.at(self.source.place(start)) from None
        return found

    def _size(self) -> int:
        self.expect("[")
        size = self.count()
        self.expect("]")
        return size

    def value(self, type_: Type) -> int:
        """Parse a literal of this type, and return its flattened bits."""
        start = self.at
        if type_.kind == "token":
            self.expect("token")
            return 0
        if type_.kind == "bits":
            number = int(self.flag()) if self.token in ("true", "false") else self.number()
            needed = number.bit_length() if number >= 0 else (~number).bit_length() + 1
            if needed > type_.width:
                shown = self._tokens[start][:40]
                raise self.source.error(start, f"{shown} does not fit in {type_}")
            return number & mask(type_.width)
        digits = []
        for index in self.items(*("[]" if type_.kind == "array" else "()")):
            if index == type_.count:
                raise self.source.error(self.at, f"too many elements for {type_}")
            element = type_.element(index)[0]
            value = self.value(element)
            digits.append(f"{value:0{element.width}b}" if element.width else "")
        if len(digits) < type_.count:
            raise self.source.error(start, f"{len(digits)} elements are too few for {type_}")
        return int("0" + "".join(digits[::-1] if type_.kind == "array" else digits), 2)
