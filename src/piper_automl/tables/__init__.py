"""Typed columns: what the cells of a DataFrame mean, and how they become the features that a pipeline reads."""
