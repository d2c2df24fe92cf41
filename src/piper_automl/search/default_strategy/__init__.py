"""The default strategy, `search="auto"`, which builds an ensemble.

It starts from the portfolio's pipelines, and adds variations of the ensemble's members. All of them wait on one
frontier, in the order of the surrogate's ratings. `strategy.py` is the entrance.
"""
