"""How costly a structure, and how many rows, the budget can afford when one structure is optimized."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from piper_automl.engine.engine import Engine
from piper_automl.grammar import Structure
from piper_automl.grammar.structure import names_families
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.budget import TimeBudget
from piper_automl.surrogate.portfolio.costs import CostModel, Size, seconds_of
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

LONE_ESTIMATOR = Structure.parse("N>e")
# With fewer trials than this, choosing the operators gains more than any structure does.
_FEWEST_TRIALS = 40
# A smaller sample teaches too little to compare pipelines on, and every class needs a few rows in it.
_FEWEST_ROWS = 500
_FEWEST_ROWS_FOR_AN_OUTPUT = 3


def affordable_cost(engine: Engine, costs: CostModel, budget: TimeBudget) -> float:
    """Return what a trial may cost, as a multiple of a trial of a lone estimator. It is at least 1."""
    size = Size.of(engine.table, engine.validation.plans)
    seconds = _typical_seconds(LONE_ESTIMATOR, size, engine.catalogue, costs)
    return max(budget.core_seconds / _FEWEST_TRIALS / seconds, 1)


def affordable_rows(
    structure: Structure,
    fold_plans: Sequence[FoldPlan],
    table: Table,
    catalogue: Catalogue,
    costs: CostModel,
    budget: TimeBudget,
) -> int | None:
    """Return the size of a sample on which a typical trial keeps to its share, or None if it does so on all rows."""
    size = Size.of(table, fold_plans)
    all_rows = max(len(each.fitted) for each in fold_plans)
    allowed = budget.seconds_for_a_typical_trial(names_families(structure))
    fewest = max(_FEWEST_ROWS, _FEWEST_ROWS_FOR_AN_OUTPUT * size.outputs)
    rows = all_rows
    while rows // 2 >= fewest and _typical_seconds(structure, size, catalogue, costs) > allowed:
        rows //= 2
        size = replace(size, rows=size.rows // 2, inner_rows=size.inner_rows // 2)
    return rows if rows < all_rows else None


def _typical_seconds(structure: Structure, size: Size, catalogue: Catalogue, costs: CostModel) -> float:
    """Estimate a trial with default parameters, as the mean over the estimators that may come last."""
    plain = Pipeline.at_defaults(structure, catalogue)
    last_steps = (Step.of(each.name, each.defaults) for each in catalogue.choices_in(structure)[-1])
    pipelines = (replace(plain, steps=(*plain.steps[:-1], last)) for last in last_steps)
    return fmean(seconds_of(pipeline, size, catalogue, costs) for pipeline in pipelines)
