"""Passes that give arithmetic another form, which is smaller or which folds better."""
