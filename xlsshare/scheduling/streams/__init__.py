"""`--stream`: steps a design between its own valid/ready ports."""
