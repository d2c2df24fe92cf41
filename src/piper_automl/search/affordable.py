"""What a budget can bear: how dear a structure, how many folds and how many rows."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import build_graph
from piper_automl.grammar import Structure
from piper_automl.grammar.structure import names_families
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.surrogate.portfolio.costs import CostModel, Size, work_of
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

LONE_ESTIMATOR = Structure.parse("N>e")
# With fewer trials than this, choosing the operators gains more than any structure does.
_FEWEST_TRIALS = 40
SHARE_FOR_A_USUAL_TRIAL = 0.1
# Within families the learner is chosen already, and more rows gain more than more trials do.
_SHARE_WITHIN_FAMILIES = 0.3
# Where `max_trials` allows only a few, they share this much. The rest is for the final fit.
_SHARE_FOR_ALL_TRIALS = 0.4
_FEWEST_ROWS, _FEWEST_FOR_AN_OUTPUT = 500, 3


def usual_seconds(
    structure: Structure, size: Size, fold_plan: FoldPlan, catalogue: Catalogue, costs: CostModel
) -> float:
    """Of a trial at the defaults, as a mean over the estimators that may come last."""
    plain = Pipeline.at_defaults(structure, catalogue)
    lasts = (Step.of(each.name, each.defaults) for each in catalogue.choices_in(structure)[-1])
    graphs = (build_graph(replace(plain, steps=(*plain.steps[:-1], last)), fold_plan, "", catalogue) for last in lasts)
    return fmean(sum(map(costs.seconds, work_of(graph, size, catalogue))) for graph in graphs)


def affordable_cost(engine: Engine, table: Table, costs: CostModel, deadline: Deadline) -> float:
    """As a multiple of what a trial of a lone estimator costs, and never less than that."""
    size = Size.of(table, engine.validation.plans)
    seconds = usual_seconds(LONE_ESTIMATOR, size, engine.largest_fold_plan(), engine.runner.catalogue, costs)
    return max(deadline.budget * engine.workers.count / _FEWEST_TRIALS / seconds, 1)


def affordable_rows(
    structure: Structure,
    fold_plans: Sequence[FoldPlan],
    table: Table,
    catalogue: Catalogue,
    costs: CostModel,
    budget: float,
    max_trials: int | None = None,
) -> int | None:
    """The size of a sample on which a usual trial takes its share of the budget, or None if it does on all rows."""
    size, fold_plan = Size.of(table, fold_plans), max(fold_plans, key=lambda each: len(each.fitted))
    rows, fewest = len(fold_plan.fitted), max(_FEWEST_ROWS, _FEWEST_FOR_AN_OUTPUT * size.outputs)
    usual_share = _SHARE_WITHIN_FAMILIES if names_families(structure) else SHARE_FOR_A_USUAL_TRIAL
    share = max(usual_share, _SHARE_FOR_ALL_TRIALS / max_trials if max_trials else 0)
    while rows // 2 >= fewest:
        if usual_seconds(structure, size, fold_plan, catalogue, costs) <= share * budget:
            break
        rows, size = rows // 2, replace(size, rows=size.rows // 2, inner_rows=size.inner_rows // 2)
    return rows if rows < len(fold_plan.fitted) else None
