"""The transformations, and the checker that proves them. It imports no analysis and no pass."""
