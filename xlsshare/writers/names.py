"""Identifiers for generated text, made from users' names."""

import re
from collections import Counter
from collections.abc import Iterable


class Names:
    """Hands out plain identifiers, each once."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: Counter[str] = Counter()

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def fresh(self, hint: str) -> str:
        """A new identifier made of the letters and digits of `hint`, numbered if that is taken."""
        stem = re.sub(r"[^A-Za-z0-9]+", "_", hint)[-48:].strip("_")
        name = stem = stem if stem[:1].isalpha() else f"n{stem}"
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
