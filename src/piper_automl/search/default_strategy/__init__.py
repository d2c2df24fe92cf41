"""The default strategy: one frontier of next steps, which the surrogate orders and which feeds one ensemble."""
