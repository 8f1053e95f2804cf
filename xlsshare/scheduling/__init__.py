"""Shares operators across clock cycles: forms, a schedule, and the hardware that runs it."""
