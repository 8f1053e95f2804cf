"""Makes the equalities that give x and z a meaning: `case`, `===`, `==?` and `inside`.

The x and z digits that are written in a test are dealt with here. Linking sees to those that come
through wires.
"""

from xlsshare.errors import Place
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import Draft, Match


def wildcard_equal(draft: Draft, value: int, wanted: int) -> int:
    """Make `value ==? wanted`. An x on the right is a wildcard, and one on the left gives x."""
    is_match = _equal(draft, value, wanted, "xz", is_case=False)
    pairs = zip(draft.digits(value), draft.digits(wanted), strict=True)
    if any(ours != "-" and theirs == "-" for ours, theirs in pairs):
        return draft.b.and_(is_match, draft.unknown(1))
    return is_match


def case_equal(draft: Draft, value: int, wanted: int, wildcards: str) -> int:
    """Make the test of a `case` item. On either side, the digits `wildcards` match anything."""
    return _equal(draft, value, wanted, wildcards, is_case=True)


def identical(draft: Draft, left: int, right: int) -> int:
    """Make `left === right`."""
    b = draft.b
    if draft.digits(b.concat(left, right)).strip("-"):  # an x or a z is written in it
        return draft.x_test(left, right, _place(draft))
    plain = b.two_state(b.eq(left, right))
    if b.constant(left) is not None or b.constant(right) is not None:
        return plain
    match = Match(left, right, wildcards=("", ""), gives_x=False, plain=plain, place=_place(draft))
    return draft.match(match)


def _equal(draft: Draft, value: int, wanted: int, wildcards: str, *, is_case: bool) -> int:
    """Compare the bits at which neither side has one of the digits `wildcards`.

    `digits` spells an ordinary bit as "-". An x or a z on both sides matches, and on one side it
    needs a test for x. Wires may bring more of them, so linking gets a `Match` to look at.
    """
    b = draft.b
    pairs = list(zip(draft.digits(value), draft.digits(wanted), strict=True))
    cared = {
        bit: ours + theirs
        for bit, (ours, theirs) in enumerate(reversed(pairs))
        if ours not in wildcards and theirs not in wildcards
    }
    compared = [bit for bit, digits in cared.items() if digits[0] != digits[1] or digits == "--"]
    if not compared:
        return draft.one
    if len(compared) < len(pairs):
        value, wanted = (b.concat(*[b.bit(side, k) for k in compared]) for side in (value, wanted))
    if any(cared[bit] != "--" for bit in compared):
        return draft.x_test(value, wanted, _place(draft), wildcards)
    if len(compared) == 1 and "x" in wildcards:  # stored fingerprints have it in this form
        plain = b.eq(b.resize(value, 2), b.resize(wanted, 2))
    elif len(compared) == len(pairs):
        plain = operators.equal(b, value, wanted)
    else:
        plain = b.eq(value, wanted)
    if not wildcards and (b.constant(value) is not None or b.constant(wanted) is not None):
        return plain
    sides = wildcards if is_case else "", wildcards
    return draft.match(
        Match(value, wanted, sides, gives_x=not is_case, plain=plain, place=_place(draft))
    )


def _place(draft: Draft) -> Place | None:
    return draft.b.origin.place if draft.b.origin else None
