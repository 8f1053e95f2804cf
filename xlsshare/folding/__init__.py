"""Finding folds, choosing among them, and making them. Nothing here names an op that folds."""
