"""Compares two designs without hints, for `verify` and for reading a netlist back."""
