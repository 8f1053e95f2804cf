"""Outside programs: running Yosys, measuring with it, and fitting a cost model to it."""
