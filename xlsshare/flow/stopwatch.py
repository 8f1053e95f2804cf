"""The time that each stage takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """A stage that starts inside another stops that one's clock."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._running: list[str] = []
        self._since = time.perf_counter()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        self._book()
        self._running.append(stage)
        try:
            yield
        finally:
            self._book()
            self._running.pop()

    def _book(self) -> None:
        now = time.perf_counter()
        for stage in self._running[-1:]:
            self.seconds[stage] = self.seconds.get(stage, 0) + now - self._since
        self._since = now
