"""The bit-vector graph, the boundary around it, and what both mean."""
