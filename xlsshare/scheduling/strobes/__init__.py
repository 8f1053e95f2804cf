"""`--sequential` with idle cycles: steps the logic that is read only now and then."""
