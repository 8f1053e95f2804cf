"""Keeps Python's cycle collector from walking large graphs over and over."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = (4_000_000, 10, 10)  # graphs are millions of tuples, and hold no cycles


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Collect seldom for a while. The caller's own settings come back afterwards."""
    usual = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
