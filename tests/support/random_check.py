"""Optimizes a random design, and holds what is written against XLS's interpreter or Icarus."""

from contextlib import suppress

import xlsshare
from tests.support import designs, tools
from tests.support.random_verilog import as_verilog
from tests.support.shareable import as_ir
from tests.support.unselected import with_x_where_unselected

_ROWS = 64


def text(recipe):
    """A design with registers is Verilog, and one without is XLS IR."""
    return as_verilog(recipe) if recipe.updates else as_ir(recipe)


def check(recipe, force=True):
    """Gives the number of folds. With `force`, every legal fold is taken.

    The netlist must give the source's values even with x on every input that is not selected.
    """
    source = text(recipe)
    design = designs.from_verilog(source) if recipe.updates else designs.from_ir(source)
    result = designs.forced(design) if force else xlsshare.optimize(design, jobs=1, max_delay=1.1)
    assert result.verdict == "proved" and result.meets_bound
    assert not [note for note in result.notes if "dropped" in note or "did not prove" in note], (
        result.notes
    )
    entity, rows = design.main, tools.random_rows(design.main, _ROWS, clocks=["clk"])
    netlist = designs.text_of(result.design, ".v")
    with suppress(xlsshare.InputError):  # PyRTL has no latch, instance or asynchronous reset
        designs.text_of(result.design, ".py")
    if recipe.updates:
        rows = [row | {"rst": int(k % 16 == 0)} for k, row in enumerate(rows)]
        expected = tools.icarus(source, entity, rows, ["clk"])
        for stimulus in (rows, list(with_x_where_unselected(entity, rows))):
            tools.assert_refines(expected[1:], tools.icarus(netlist, entity, stimulus, ["clk"])[1:])
    else:
        expected = tools.interpret(source, entity, rows)
        assert tools.interpret(designs.text_of(result.design, ".ir"), entity, rows) == expected
        trace = tools.icarus(netlist, entity, list(with_x_where_unselected(entity, rows)))
        assert tools.numbers(trace) == expected
    return len(result.folds)
