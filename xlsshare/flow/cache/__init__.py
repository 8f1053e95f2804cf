"""Keeps the optimization of each entity on disk, so that a later run only has to prove it."""
