"""The time that each stage takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Timer:
    """Adds up seconds by stage. A stage that starts inside another pauses that one."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._running: list[str] = []
        self._since = time.perf_counter()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        """Charge the time inside a `with` block to `stage`."""
        self._charge_running_stage()
        self._running.append(stage)
        try:
            yield
        finally:
            self._charge_running_stage()
            self._running.pop()

    def _charge_running_stage(self) -> None:
        now = time.perf_counter()
        if self._running:
            stage = self._running[-1]
            self.seconds[stage] = self.seconds.get(stage, 0) + now - self._since
        self._since = now
