"""Predicted distributions: the values that `predict_distribution` returns."""
