"""Matches operators with shared units, and prices and builds those units."""
