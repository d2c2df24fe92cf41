"""TEMPORARY."""

from piper_automl.model.scored_rows import assess_held_rows

__all__ = ["assess_held_rows"]
