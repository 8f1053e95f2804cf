"""All simulation, and the random stimulus for it."""
