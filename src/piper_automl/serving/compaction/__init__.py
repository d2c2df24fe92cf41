"""Copies of a model that are small, quick to predict and free of training rows."""
