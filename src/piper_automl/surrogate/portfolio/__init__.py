"""What PIPER has learned about pipelines on other tables: which to start from, and what they cost."""
