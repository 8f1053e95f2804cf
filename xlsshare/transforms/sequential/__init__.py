"""The passes of `--sequential`, and the search for the invariants that they rely on."""
