"""Tells when memory has run out, and keeps the cycle collector from walking large graphs."""

import errno
import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = (4_000_000, 10, 10)  # graphs are millions of tuples, and hold no cycles
_WORDS = re.compile(
    "failed to map segment|cannot map zero-fill|[Cc]annot allocate|can't start new thread|bad_alloc"
)


def memory_limit() -> int | None:
    """Give the limit in bytes that `ulimit` sets on this process's memory, if it sets one."""
    if sys.platform == "win32":
        return None
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Tell whether an error, or one that led to it, is for want of memory."""
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        # The loader of libraries and `threading` tell their cause only in words.
        if isinstance(error, ImportError | RuntimeError | OSError) and _WORDS.search(str(error)):
            return True
        # Some C code fails to allocate and sets no exception, which Python reports as its own bug.
        if isinstance(error, SystemError) and memory_limit():
            return True
        error = error.__cause__ or error.__context__
    return False


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Run the garbage collector less often inside the block."""
    usual = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def sharing_with_workers() -> Iterator[None]:
    """Keep the collector off all that exists now. Each page that it walked would be copied."""
    was_frozen = gc.get_freeze_count() > 0  # by the program that uses xlsshare
    gc.freeze()
    try:
        yield
    finally:
        if not was_frozen:
            gc.unfreeze()
