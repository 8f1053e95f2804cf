"""What the name of a port suggests. Only whole words count: `first` and `burst` are no resets."""

import re
from typing import NamedTuple

# Such as rst, arst_n, nreset and HRESETn. PRESETn is a bus's reset, but a preset is none.
_RESET = re.compile(r"(?i)(?P<before>[nash]|p(?=.*n$))?(rst|reset)(?P<after>[nbl]?)i?")
_CLOCK = re.compile(r"(?i)[aph]?(clk|clock)")
_HANDSHAKE = re.compile(r"[a-z]?(?:(?P<valid>valid|vld)|(?P<ready>ready|rdy))")
_ACTIVE_LOW = frozenset({"n", "b", "l", "ni"})
_DIRECTIONS = frozenset({"i", "in"})


class ResetName(NamedTuple):
    """What a name says of a reset."""

    level: int
    is_plain: bool  # it says nothing else, unlike `acc_rst`
    is_subject: bool  # no other word follows, as one does in `reset_value`


def _words(name: str) -> list[str]:
    """Split a name at what is no letter, and where a capital follows a small letter."""
    found = re.findall(r"[A-Za-z]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    return [word.lower() for word in found]


def reset_name(name: str) -> ResetName | None:
    """Read a name as that of a reset. Gives None if no word of it says so."""
    words = [word for word in _words(name) if word not in _DIRECTIONS]
    for number, word in enumerate(words):
        if found := _RESET.fullmatch(word):
            before, after = words[:number], words[number + 1 :]
            marks = {found["after"], *after[-1:]}
            is_low = bool(marks & _ACTIVE_LOW) or found["before"] == "n" or before[-1:] == ["n"]
            is_subject = set(after) <= _ACTIVE_LOW
            return ResetName(int(not is_low), is_subject and before in ([], ["n"]), is_subject)
    return None


def is_clock_name(name: str) -> bool:
    """Say whether a name ends in a word for a clock."""
    words = [word for word in _words(name) if word not in _DIRECTIONS]
    return bool(words and _CLOCK.fullmatch(words[-1]))


def handshake_role(name: str) -> str | None:
    """Say whether a word of a name means "valid" or "ready", as in `s_axis_tvalid` or `rdy_o`."""
    found = (match for word in reversed(_words(name)) if (match := _HANDSHAKE.fullmatch(word)))
    return next((match.lastgroup for match in found), None)
