"""Making a model small and quick to ask, and free of training rows."""
