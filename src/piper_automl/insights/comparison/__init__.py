"""Comparing a challenger with the champion on the same rows, and saying whether to promote it."""
