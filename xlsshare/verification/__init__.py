"""Simulation and proof. Nothing here imports an analysis or the optimizer."""
