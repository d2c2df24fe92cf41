"""The default strategy where there is time for few trials, against the portfolio's fixed order."""

from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results" / "short-budgets"
