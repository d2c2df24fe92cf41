"""Choosing which pipelines to try within the time budget, and making one model of the results.

`run.py` is the entrance. `budget.py` divides the time, and `loop.py` starts the trials of every search.
"""
