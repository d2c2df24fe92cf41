"""How to validate when the user has not said: as thoroughly as the time allows."""

import math
from collections.abc import Sequence

import numpy as np

from piper_automl.engine.setup import Setup
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.by_name import scorer_for
from piper_automl.surrogate.portfolio.costs import CostModel, Size, work_by_node
from piper_automl.validation.folds import FoldPlan, one_holdout, plan_folds
from piper_automl.validation.table import Table

# With fewer rows, one split would leave too few to choose an ensemble on.
_FEWEST_ROWS_TO_SPLIT_ONCE = 5000
_MOST_ROWS_FOR_FOLDS = 100_000
# One split validates on a fifth of the rows, or on less if that leaves so many rows, of each stratum, and groups.
_FEWEST_PARTS, _ENOUGH_ROWS, _ENOUGH_OF_A_STRATUM, _ENOUGH_GROUPS = 5, 10_000, 100, 20
# If the score bears it, the validation rows may lack rare strata that hold up to this share of the rows.
_SHARE_UNVALIDATED = 0.01
# Folds are worth their cost if these first pipelines take at most this share of the time.
_OPENING, _SHARE_FOR_OPENING = 10, 0.5


def affordable_folds(
    table: Table, pipelines: Sequence[Pipeline], costs: CostModel, core_seconds: float, setup: Setup
) -> tuple[FoldPlan, ...]:
    """Five folds, three, or one split."""
    rows, seed = len(table), setup.seed
    for folds in (5, 3) if rows <= _MOST_ROWS_FOR_FOLDS else ():
        fold_plans = plan_folds(table, folds, seed)
        size = Size.of(table, fold_plans)
        works = dict(each for first in pipelines[:_OPENING] for each in work_by_node(first, size, setup.catalogue))
        price = sum(map(costs.seconds, works.values()))
        if price <= _SHARE_FOR_OPENING * core_seconds:
            return fold_plans
    return fewest_folds(table, setup)


def fewest_folds(table: Table, setup: Setup) -> tuple[FoldPlan, ...]:
    """One split, or three folds where that would not do."""
    if len(table) < _FEWEST_ROWS_TO_SPLIT_ONCE:
        return plan_folds(table, 3, setup.seed)
    split = one_holdout(table, _parts(table), setup.seed)
    unvalidated = np.isin(table.strata, table.strata[split.rows[split.scored]], invert=True).mean()
    is_enough = unvalidated <= _SHARE_UNVALIDATED * scorer_for(table.problem, setup.scoring).bears_missing_strata
    return (split,) if is_enough else plan_folds(table, 3, setup.seed)


def _parts(table: Table) -> int:
    most = [math.ceil(len(table) / _ENOUGH_ROWS), int(np.bincount(table.strata).min()) // _ENOUGH_OF_A_STRATUM]
    if table.groups is not None:
        most.append(len(np.unique(table.groups)) // _ENOUGH_GROUPS)
    return max(min(most), _FEWEST_PARTS)
