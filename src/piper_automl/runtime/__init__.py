"""Processes, clusters, the deadline and the store. It knows nothing of tables."""
