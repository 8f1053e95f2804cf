"""Simulates designs: on random stimulus for the run's own checks, and on PyRTL for users."""
