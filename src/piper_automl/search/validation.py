"""How to validate when the user has not said: as thoroughly as the time allows."""

import math
from collections.abc import Sequence

import numpy as np

from piper_automl.evaluation.graph import build_graph
from piper_automl.evaluation.setup import Setup
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import CostModel, Size, work_of
from piper_automl.tables.folds import Layout, one_holdout, plan_layouts
from piper_automl.tables.table import Table

# With fewer rows, one split would leave too few to choose an ensemble on.
_FEWEST_ROWS_TO_SPLIT_ONCE = 5000
_MOST_ROWS_FOR_FOLDS = 100_000
# One split validates on a fifth of the rows, or on less if that leaves so many rows, of each class, and groups.
_FEWEST_PARTS, _ENOUGH_ROWS, _ENOUGH_OF_A_CLASS, _ENOUGH_GROUPS = 5, 10_000, 100, 20
# These scores bear validation rows that lack some rare classes, which hold up to this share of the rows.
_NEED_NOT_EVERY_CLASS, _SHARE_UNVALIDATED = ("accuracy", "neg_log_loss"), 0.01
# Folds are worth their cost if these first pipelines take at most this share of the time.
_OPENING, _SHARE_FOR_OPENING = 10, 0.5


def affordable_layouts(
    table: Table, pipelines: Sequence[Pipeline], costs: CostModel, core_seconds: float, setup: Setup
) -> tuple[Layout, ...]:
    """Five folds, three, or one split."""
    rows, seed = len(table.labels), setup.seed
    for folds in (5, 3) if rows <= _MOST_ROWS_FOR_FOLDS else ():
        layouts = plan_layouts(table, folds, seed)
        nodes = {node.key: node for each in pipelines[:_OPENING] for node in build_graph(each, layouts[0], "")}
        price = sum(map(costs.seconds, work_of(list(nodes.values()), Size.of(table, layouts))))
        if price <= _SHARE_FOR_OPENING * core_seconds:
            return layouts
    return fewest_layouts(table, setup)


def fewest_layouts(table: Table, setup: Setup) -> tuple[Layout, ...]:
    """One split, or three folds where that would not do."""
    if len(table.labels) < _FEWEST_ROWS_TO_SPLIT_ONCE:
        return plan_layouts(table, 3, setup.seed)
    split = one_holdout(table, _parts(table), setup.seed)
    unvalidated = np.isin(table.labels, table.labels[split.rows[split.scored]], invert=True).mean()
    is_enough = unvalidated <= _SHARE_UNVALIDATED * (setup.scoring in _NEED_NOT_EVERY_CLASS)
    return (split,) if is_enough else plan_layouts(table, 3, setup.seed)


def _parts(table: Table) -> int:
    most = [math.ceil(len(table.labels) / _ENOUGH_ROWS), int(np.bincount(table.labels).min()) // _ENOUGH_OF_A_CLASS]
    if table.groups is not None:
        most.append(len(np.unique(table.groups)) // _ENOUGH_GROUPS)
    return max(min(most), _FEWEST_PARTS)
