"""Deadlines, faults, kills and scale."""
