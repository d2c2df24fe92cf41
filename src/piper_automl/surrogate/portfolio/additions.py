"""What the default strategy tries beyond the portfolio, since the record cannot teach it."""

from functools import cache

from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.surrogate.portfolio.branches import suited
from piper_automl.surrogate.portfolio.notation import read_pipelines

# From so many rows on, time ends a boosting before the rows do, so each round has to do more.
_HUGE_FROM = 100_000
_FOR_HUGE_TABLES = (
    "(N & Dates & TargetMeans) > LightGBM("
    "num_leaves=100, min_child_samples=40, learning_rate=0.14, colsample_bytree=0.7, categories='one-hot')"
)
_BRANCHES = """
Dates
TargetMeans
Combinations
Aggregates
Arithmetic
Crosses
Words > Projection
Words > SparseLinear(freedom=3)
"""
_read = cache(read_pipelines)


def opening_for(rows: int, catalogue: Catalogue) -> list[Pipeline]:
    """What goes before the portfolio on a table far larger than any that it learned from."""
    return _suited(_FOR_HUGE_TABLES, catalogue) if rows >= _HUGE_FROM else []


def branches_to_add(catalogue: Catalogue) -> list[Pipeline]:
    """Those that may go beside the table in any pipeline."""
    return _suited(_BRANCHES, catalogue)


def _suited(text: str, catalogue: Catalogue) -> list[Pipeline]:
    return [pipeline for each in _read(text) if (pipeline := suited(each, catalogue))]
