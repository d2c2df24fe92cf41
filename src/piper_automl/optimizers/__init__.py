"""Optimizers choose operators and parameters within one structure. They only ask and are told."""
