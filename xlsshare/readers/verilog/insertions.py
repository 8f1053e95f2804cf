"""Text that slang is shown in a file although the user did not write it."""

from bisect import bisect_left
from collections.abc import Mapping
from itertools import accumulate


class Insertions:
    """The ASCII text that goes before some bytes of one file, by their offsets."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self.texts = dict(sorted(texts.items()))
        self._offsets = list(self.texts)
        self._added = [0, *accumulate(map(len, self.texts.values()))]  # before each insertion
        self._starts = [at + added for at, added in zip(self._offsets, self._added, strict=False)]

    def applied_to(self, data: bytes) -> bytes:
        """Give a file's bytes with the insertions in place."""
        parts, done = list[bytes](), 0
        for offset, text in self.texts.items():
            parts += data[done:offset], text.encode()
            done = offset
        return b"".join([*parts, data[done:]])

    def original_offset(self, offset: int) -> int:
        """Turn an offset in the text with the insertions into one in the text without them."""
        earlier = bisect_left(self._starts, offset)
        if not earlier:
            return offset
        return max(self._offsets[earlier - 1], offset - self._added[earlier])
