"""Verilog's identifiers and literals."""

import re

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Attributes, Initial
from xlsshare.ir.ops import mask

_RESERVED = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker
class clocking cmos config const constraint context continue cover covergroup coverpoint cross
deassign default defparam design disable dist do edge else end endcase endchecker endclass
endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage
endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually
expect export extends extern final first_match for force foreach forever fork forkjoin function
generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies
import incdir include initial inout input inside instance int integer interconnect interface
intersect join join_any join_none large let liblist library local localparam logic longint
macromodule matches medium modport module nand negedge nettype new nexttime nmos nor
noshowcancelled not notif0 notif1 null or output package packed parameter pmos posedge primitive
priority program property protected pull0 pull1 pulldown pullup pulsestyle_ondetect
pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg reject_on
release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
s_until s_until_with scalared sequence shortint shortreal showcancelled signed small soft solve
specify specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on
sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1
tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with
untyped use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard
wire with within wone wor wreal xnor xor
"""
KEYWORDS = frozenset(_RESERVED.split())
_MAX_LITERAL_BITS = 4096  # lexers have a limit on a token's length


def is_spellable(name: str) -> bool:
    """Say whether a name can be a Verilog identifier, escaped if need be.

    A backtick or a comment's opening would be seen by the preprocessor, even when escaped.
    """
    return bool(re.fullmatch(r"[!-~]+", name)) and not re.search(r'[`"]|//|/\*', name)


def identifier(name: str, place: Place | None = None) -> str:
    """Write a name as a Verilog identifier, escaped if it must be."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name) and name not in KEYWORDS:
        return name
    if not is_spellable(name):
        raise InputError(f"Verilog cannot spell the name {name!r}: rename it, or write .py", place)
    return f"\\{name} "


def number(value: int, width: int) -> str:
    """Write a sized literal. A very wide one is a concatenation of several."""
    if width > _MAX_LITERAL_BITS:
        lows = reversed(range(0, width, _MAX_LITERAL_BITS))
        spans = ((low, min(_MAX_LITERAL_BITS, width - low)) for low in lows)
        return "{" + ", ".join(number(value >> low & mask(w), w) for low, w in spans) + "}"
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < 256 else f"{width}'h{value:x}"


def partly_known(initial: Initial, width: int) -> str:
    """Write an initial value as a literal, with x for each bit that is not known."""
    if initial.known == mask(width):
        return number(initial.value, width)
    digits = zip(f"{initial.value:0{width}b}", f"{initial.known:0{width}b}", strict=True)
    return f"{width}'b" + "".join(digit if known == "1" else "x" for digit, known in digits)


def span(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def attributes(pairs: Attributes) -> str:
    listed = ", ".join(f"{identifier(name)} = {value}" for name, value in pairs)
    return f"(* {listed} *) " if listed else ""
