"""Identifiers and comments for generated text, made from users' names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from xlsshare.ir.graph import Graph

_MAX_LENGTH = 48  # of a name; a path through many instances keeps its end
# In a comment, these words begin an order to some tool.
_PRAGMA = re.compile(r"\b(synopsys|synthesis|pragma|verilator|cadence)\b", re.IGNORECASE)
_UNSAFE_IN_A_COMMENT = re.compile(r"[^ -~]|[\\`]")
_SEPARATORS = re.compile(r"[^A-Za-z0-9]+")
_PORT_OF_A_UNIT = re.compile(r"_in\d+$")


class Names:
    """Hands out plain identifiers, each once."""

    def __init__(self, taken: Iterable[str], signals: Iterable[str] = ()) -> None:
        """Reserve the `taken` names, and the source's `signals`, which only `own` hands out."""
        self._taken, self._signals = set(taken), set(signals)
        self._counts: Counter[str] = Counter()

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def own(self, signal: str) -> str:
        """Give the source's name itself as an identifier, or a fresh one if it cannot be used."""
        if _stem(signal) == signal and signal not in self._taken:
            self._taken.add(signal)
            return signal
        return self.fresh(signal)

    def fresh(self, hint: str) -> str:
        """Make an identifier of the letters and digits of `hint`, numbered if that is taken."""
        name = stem = _stem(hint)
        while name in self._taken or name in self._signals:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


def _stem(hint: str) -> str:
    stem = _SEPARATORS.sub("_", hint)[-_MAX_LENGTH:].strip("_")
    return stem if stem[:1].isalpha() else f"n{stem}"


class Comments:
    """Places the comment on each shared unit before the first line that belongs to that unit."""

    def __init__(self, comments: Mapping[str, tuple[str, ...]], graph: Graph, mark: str) -> None:
        self._waiting, self._graph, self._mark = dict(comments), graph, mark

    def unplaced(self) -> Iterator[str]:
        """Write the comments on folds that have no one operator, such as a cone or a read port."""
        names = {origin.name for origin in self._graph.origins if origin}
        for unit in [unit for unit in self._waiting if unit not in names]:
            yield from self._lines(unit)

    def before(self, at: int) -> Iterator[str]:
        unit = _PORT_OF_A_UNIT.sub("", self._graph.name(at))
        if unit in self._waiting:
            yield from self._lines(unit)

    def _lines(self, unit: str) -> Iterator[str]:
        yield ""
        for line in self._waiting.pop(unit):
            yield f"{self._mark} {plain_comment(line)}"


def plain_comment(text: str) -> str:
    """Make some text safe in a comment: no tool takes it for an order, a macro or a line's end."""
    return _PRAGMA.sub(lambda word: f"{word[0]}_", _UNSAFE_IN_A_COMMENT.sub("?", text))
