"""How to validate when the user has not said: as thoroughly as the time allows."""

from collections.abc import Sequence

import numpy as np

from piper_automl.evaluation.graph import build_graph
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import CostModel, Size, work_of
from piper_automl.tables.folds import Layout, one_holdout, plan_layouts
from piper_automl.tables.table import Table

# With fewer rows, one split would leave too few to choose an ensemble on.
_FEWEST_ROWS_TO_SPLIT_ONCE = 5000
_MOST_ROWS_FOR_FOLDS = 100_000
_MOST_VALIDATION_ROWS = 10_000
# Folds are worth their cost if these first pipelines take at most this share of the time.
_OPENING, _SHARE_FOR_OPENING = 10, 0.5


def affordable_layouts(
    table: Table, pipelines: Sequence[Pipeline], costs: CostModel, core_seconds: float, seed: int
) -> tuple[Layout, ...]:
    """Five folds, three, or one split."""
    rows = len(table.labels)
    for folds in (5, 3) if rows <= _MOST_ROWS_FOR_FOLDS else ():
        layouts = plan_layouts(table, folds, seed)
        nodes = {node.key: node for each in pipelines[:_OPENING] for node in build_graph(each, layouts[0], "")}
        price = sum(map(costs.seconds, work_of(list(nodes.values()), Size.of(table, layouts))))
        if price <= _SHARE_FOR_OPENING * core_seconds:
            return layouts
    if rows < _FEWEST_ROWS_TO_SPLIT_ONCE:
        return layouts
    return (one_holdout(table, int(np.ceil(max(5, rows / _MOST_VALIDATION_ROWS))), seed),)
