"""Compares what two designs carry only as text, which no miter can see into."""

import re

from xlsshare.ir.design import Design

# Kept Verilog modules with what they need, and the channels that join XLS procs.
_ROLES = {"module": ("stub", "prelude"), "proc": ("channel", "interface", "body")}
_WORD = re.compile(r'//.*|/\*(?s:.*?)\*/|`timescale.*|("(?:\\.|[^"\\\n])*"|\w+|\S)')


def different_text(one: Design, other: Design) -> str | None:
    """Name a definition that both designs have, and that differs in more than its layout.

    A Verilog design must carry the definitions from all of its files.
    """
    ours, theirs = _definitions(one), _definitions(other)
    return next((name for name in ours if ours[name] != theirs.get(name, ours[name])), None)


def _definitions(design: Design) -> dict[str, list[str]]:
    """Give the words of each definition, by its name."""
    found: dict[str, list[str]] = {}
    for entity in design.entities:
        for role, name, text in (*design.declarations, *entity.declarations):
            if role in _ROLES.get(entity.kind, ()):
                key = entity.name if role in ("interface", "body") else name
                found.setdefault(key, []).extend(filter(None, _WORD.findall(text)))
    return {name: words for name, words in found.items() if name}
