"""How to validate when the user has not said: on as many folds as the time allows."""

import math
from collections.abc import Sequence

import numpy as np

from piper_automl.engine.setup import Setup
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.by_name import scorer_for
from piper_automl.surrogate.portfolio.costs import CostModel, Size, Work, work_by_node
from piper_automl.validation.folds import FoldPlan, one_holdout, plan_folds
from piper_automl.validation.table import Table

# With fewer rows, one split would leave too few to choose an ensemble on.
_FEWEST_ROWS_TO_SPLIT_ONCE = 5000
# With more rows, one split has enough, and the time is better spent on training.
_MOST_ROWS_FOR_FOLDS = 100_000
# After folds, every trial keeps a prediction for each row and class. More than this many would fill the memory.
_MOST_PREDICTIONS_FOR_FOLDS = 5_000_000
# One split validates on a fifth of the rows, as one of five folds would.
_FEWEST_PARTS = 5
# It validates on less if that still leaves this many rows, rows of each stratum, and groups to tell pipelines apart by.
_ENOUGH_ROWS = 10_000
_ENOUGH_OF_A_STRATUM = 100
_ENOUGH_GROUPS = 20
# If the score bears it, the validation rows may lack rare strata that hold up to this share of the rows.
_SHARE_UNVALIDATED = 0.01
# The folds are chosen so that this many pipelines can be tried, which is enough for a varied ensemble.
_OPENING_PIPELINES = 10


def affordable_folds(
    table: Table, pipelines: Sequence[Pipeline], costs: CostModel, core_seconds: float, setup: Setup
) -> tuple[FoldPlan, ...]:
    """Choose five folds, three, or one split, so that the first of the pipelines take at most the `core_seconds`."""
    if len(table) > _MOST_ROWS_FOR_FOLDS or len(table) * table.problem.outputs > _MOST_PREDICTIONS_FOR_FOLDS:
        return fewest_folds(table, setup)
    for folds in (5, 3):
        fold_plans = plan_folds(table, folds, setup.seed)
        size = Size.of(table, fold_plans)
        works: dict[str, Work] = {}
        for pipeline in pipelines[:_OPENING_PIPELINES]:
            works.update(work_by_node(pipeline, size, setup.catalogue))
        if sum(map(costs.seconds, works.values())) <= core_seconds:
            return fold_plans
    return fewest_folds(table, setup)


def fewest_folds(table: Table, setup: Setup) -> tuple[FoldPlan, ...]:
    """Choose one split, or three folds if one split would validate on too little."""
    if len(table) < _FEWEST_ROWS_TO_SPLIT_ONCE:
        return plan_folds(table, 3, setup.seed)
    split = one_holdout(table, _parts(table), setup.seed)
    unvalidated = np.isin(table.strata, table.strata[split.rows[split.scored]], invert=True).mean()
    allowed = _SHARE_UNVALIDATED if scorer_for(table.problem, setup.scoring).bears_missing_strata else 0
    return (split,) if unvalidated <= allowed else plan_folds(table, 3, setup.seed)


def _parts(table: Table) -> int:
    """Return the number of parts of which one split validates on one."""
    most = [math.ceil(len(table) / _ENOUGH_ROWS), int(np.bincount(table.strata).min()) // _ENOUGH_OF_A_STRATUM]
    if table.groups is not None:
        most.append(len(np.unique(table.groups)) // _ENOUGH_GROUPS)
    return max(min(most), _FEWEST_PARTS)
