"""Learning from the stored predictions of many pipelines on many tables, and judging what was learned.

A replay is a search in which every trial is looked up and not fitted. It is judged against three baselines: the
portfolio's fixed order, a random order, and an oracle that knows every validation result.
"""
