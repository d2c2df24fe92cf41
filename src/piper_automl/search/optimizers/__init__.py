"""Optimizers choose operators and parameters within one structure. They only ask and are told.

So the same code runs in a fit, on synthetic objectives in the tests and against stored results in the benchmarks. A run
that goes on starts each optimizer afresh and answers it from the journal, so none has a state to store.

CMAB's published reward, BLDS's radius and ADMM's penalty all assume a loss between 0 and 1.
"""
