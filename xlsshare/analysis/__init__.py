"""Analyses of an entity, which change nothing: conditions, visibility, liveness and the reset."""
