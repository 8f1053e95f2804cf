"""Makes the equalities in which an x or a z may be a wildcard: `case`, `==?` and `inside`."""

from xlsshare.ir.ops import Op
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import Draft


def wildcard_equal(draft: Draft, value: int, wanted: int) -> int:
    """Make `value ==? wanted`. An x on the right is a wildcard, and one on the left gives x."""
    is_match = case_equal(draft, value, wanted, "xz")
    pairs = zip(draft.digits(value), draft.digits(wanted), strict=True)
    if any(ours != "-" and theirs == "-" for ours, theirs in pairs):
        return draft.b.and_(is_match, draft.unknown(1))
    return is_match


def case_equal(draft: Draft, value: int, wanted: int, wildcards: str) -> int:
    """Make the test of a `case` item. On either side, the digits `wildcards` match anything."""
    b = draft.b
    pairs = list(zip(draft.digits(value), draft.digits(wanted), strict=True))
    cared = {
        bit: ours + theirs
        for bit, (ours, theirs) in enumerate(reversed(pairs))
        if ours not in wildcards and theirs not in wildcards
    }
    if any(digits[0] != digits[1] for digits in cared.values()):
        return draft.zero  # an x or a z equals no value of a signal
    compared = [bit for bit, digits in cared.items() if digits == "--"]
    if not compared:
        return draft.one
    if len(compared) < len(pairs):
        value, wanted = (b.concat(*[b.bit(side, k) for k in compared]) for side in (value, wanted))
    if len(compared) == 1 and "x" in wildcards:
        # An equality of single bits would become a gate, which linking could not tell apart.
        test = b.eq(b.resize(value, 2), b.resize(wanted, 2))
    else:
        test = (
            operators.equal(b, value, wanted)
            if len(compared) == len(pairs)
            else b.eq(value, wanted)
        )
    if "x" in wildcards and b.nodes[test].op is Op.EQ:
        draft.wildcard_tests[test] = min(len(compared), b.width(b.nodes[test].args[0]))
    return test
