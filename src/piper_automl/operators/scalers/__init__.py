"""Transformers that show the same columns in another way."""
