"""The stages in order: normalize, fold, prove."""
