"""What people read about a model: explanations, importance, drift and the report."""
