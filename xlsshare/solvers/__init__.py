"""Decides questions about circuits: by truth tables, algebra, SMT, BDDs and CP-SAT."""
