"""What a writer gives back: the text, and what is needed to read it back and check it."""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.design import Entity


class Netlist(NamedTuple):
    """The text of a Verilog or PyRTL netlist, and how its names map to the entity."""

    text: str
    entity: Entity  # as the format has it, with its clock and its memory ports
    wires: Mapping[str, int]  # for each wire that carries an operator, that operator
    names: Mapping[tuple[str, str], str]  # for the kind and name of an element, its name in `text`
