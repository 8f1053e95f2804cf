"""What the tests share: outside tools, generators of designs, and small helpers."""
