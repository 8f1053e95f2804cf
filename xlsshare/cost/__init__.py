"""Estimates of area and delay, and their calibration against synthesis."""
