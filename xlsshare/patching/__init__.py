"""Writes an optimized Verilog module as a small edit of its own text.

`trace` records which code gave each value while the module is read, and `images` follows those
values to the optimized graph. `choosing` picks the code to replace, `wires` writes the new logic,
and `patch` puts the edits together. Nothing here is trusted: the flow reads the edited text back
and proves it. Only the tests for other parameters and macros, in `guards`, rest on reasoning.
"""
