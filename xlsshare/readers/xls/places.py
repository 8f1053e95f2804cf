"""Where each node of XLS IR stands in the source that XLS compiled, by the node's `pos=`."""

import re
from collections.abc import Mapping

from xlsshare.errors import Place
from xlsshare.readers.xls.syntax import Definition, Package, Statement

_POSITION = re.compile(r"\[\((\d{1,9}),(\d{1,9}),(\d{1,9})\)")  # file, line and column, from 0


class Places:
    """Gives each statement of a package a place that no other statement has.

    `compiled_from` is for IR that the user never sees. It has the DSLX file's path, by the name
    under which XLS compiled it.
    """

    def __init__(self, package: Package, compiled_from: Mapping[str, str]) -> None:
        self._source, self._compiled_from = package.source, compiled_from
        self._files = {n: compiled_from.get(name, name) for n, name in package.files.items()}
        self._known: dict[int, Place] = {}  # by the statement's first token
        self._next_column: dict[Place, int] = {}

    def pos(self, statement: Statement) -> str:
        """Give a statement's `pos=` as it was written, or "" if it has none."""
        span = statement.arguments.keywords.get("pos")
        return "".join(self._source.tokens[slice(*span)]) if span else ""

    def of(self, statement: Statement, definition: Definition) -> Place:
        """Give the place of a statement. Ask for those of a definition in their order."""
        if statement.at not in self._known:
            place = self._from_pos(statement)
            if place is None and self._compiled_from:
                place = self._borrowed(statement, definition)
            own = self._unique(place) if place else self._source.place(statement.at)
            self._known[statement.at] = own
        return self._known[statement.at]

    def function_name(self, definition: Definition) -> str:
        """Spell a function's name as DSLX does: `__apfloat__add__8_23` is `apfloat::add`."""
        mangled = re.fullmatch(r"(?:__itok)?__(\w+?)__(\w+?)(?:__\w*)?", definition.name)
        if not mangled:
            return definition.name
        module, name = mangled.groups()
        return name if f"{module}.x" in self._compiled_from else f"{module}::{name}"

    def _from_pos(self, statement: Statement) -> Place | None:
        found = _POSITION.match(self.pos(statement))
        if not found or int(found[1]) not in self._files:
            return None
        return Place(self._files[int(found[1])], int(found[2]) + 1, int(found[3]) + 1)

    def _borrowed(self, statement: Statement, definition: Definition) -> Place | None:
        """Find a place for a node to which XLS gave none, such as a select.

        It is that of an operand, or else the first that the definition has.
        """
        for at in statement.arguments.plain:
            operand = definition.by_name.get(self._source.tokens[at])
            if operand and operand.at in self._known:
                return self._known[operand.at]
        return next(filter(None, map(self._from_pos, definition.body)), None)

    def _unique(self, place: Place) -> Place:
        """Give the place, or the next free column after it if it is taken.

        XLS gives both sums of `a + b + c` one position, but a place must identify its node.
        """
        free = place
        while free in self._next_column:
            free = free._replace(column=self._next_column[free])
        self._next_column[free] = self._next_column[place] = free.column + 1
        return free
