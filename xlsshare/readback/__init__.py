"""Checks a written netlist, once a reader has read it back, against the optimized design."""
