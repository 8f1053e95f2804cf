"""Resource sharing: puts operators that are never needed together on one unit."""
