"""Builds sums of values times constants, and XORs of bits, with their common parts only once."""
