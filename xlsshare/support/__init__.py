"""What every stage may need, and what knows nothing of hardware."""
