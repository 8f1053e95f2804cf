"""Simplifies operators by what is known whenever their results are used."""
