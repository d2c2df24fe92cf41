"""The default strategy where there is time for few trials: against a fixed order, and against a longer fit."""

from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results" / "short-budgets"
