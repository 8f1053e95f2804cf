"""Estimates of area and delay."""
