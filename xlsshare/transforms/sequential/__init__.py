"""The passes of `--sequential`, which change registers, and the one that its facts call for."""
