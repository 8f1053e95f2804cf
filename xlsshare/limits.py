"""Sizes past which a design is refused. docs/reference.md lists them for users."""

from xlsshare.errors import LimitError

FILE_BYTES = 256 << 20
NESTING = 64  # of types and values
CALL_DEPTH = 100
VERILOG_NESTING = 5_000  # of statements and expressions; each `else if` is a level
LOOP_PASSES = 1 << 20  # that one Verilog process unrolls
CONDITIONAL_PASSES = 4096  # of one loop, where its inputs decide whether it goes on
VALUE_BITS = 1 << 24
ARITHMETIC_BITS = 1 << 16  # of a product or a quotient
GRAPH_SIZE = 4_000_000  # nodes, once calls are inlined and loops unrolled
GRAPH_EDGES = 16_000_000
XLS_MEMORY_WORDS = 4096  # of a writable memory; in XLS IR each word is a register
INTERVAL = 1024  # cycles in one step


def require(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**24 else "over 10^24"
        raise LimitError(f"{what} is {shown}; the limit is {limit:,}")
