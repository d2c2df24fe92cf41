"""The record: what each candidate pipeline cost and predicted on each table."""
