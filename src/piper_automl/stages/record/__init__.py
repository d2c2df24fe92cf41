"""The stored costs and predictions of many candidate pipelines on many tables, which params.yaml calls the record.

The portfolio and the cost model are learned from them, and searches are replayed on them without fitting anything.
"""
