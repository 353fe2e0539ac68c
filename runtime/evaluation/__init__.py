"""Accuracy metrics, comparisons between two forms of a model, and timing."""
