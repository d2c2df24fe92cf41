"""What a budget can bear: how dear a structure, how many folds and how many rows."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.graph import build_graph
from piper_automl.grammar import Structure
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.portfolio.costs import CostModel, Size, work_of
from piper_automl.tables.folds import Layout
from piper_automl.tables.table import Table

LONE_ESTIMATOR = Structure.parse("N>e")
# With fewer trials than this, choosing the operators gains more than any structure does.
_FEWEST_TRIALS = 40
SHARE_FOR_A_USUAL_TRIAL = 0.1
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 500, 3


def usual_seconds(structure: Structure, size: Size, layout: Layout, catalogue: Catalogue, costs: CostModel) -> float:
    """Of a trial at the defaults, as a mean over the estimators that may come last."""
    plain = Pipeline.at_defaults(structure, catalogue)
    lasts = (Step.of(each.name, each.defaults) for each in catalogue.for_symbol("e"))
    graphs = (build_graph(replace(plain, steps=(*plain.steps[:-1], last)), layout, "") for last in lasts)
    return fmean(sum(map(costs.seconds, work_of(graph, size))) for graph in graphs)


def affordable_cost(engine: Engine, table: Table, costs: CostModel, deadline: Deadline) -> float:
    """As a multiple of what a trial of a lone estimator costs, and never less than that."""
    size = Size.of(table, engine.task.layouts)
    seconds = usual_seconds(LONE_ESTIMATOR, size, engine.largest_layout(), engine.task.catalogue, costs)
    return max(deadline.budget * engine.workers.count / _FEWEST_TRIALS / seconds, 1)


def affordable_rows(
    structure: Structure, layouts: Sequence[Layout], table: Table, catalogue: Catalogue, costs: CostModel, budget: float
) -> int | None:
    """The size of a sample on which a usual trial takes its share of the budget, or None if it does on all rows."""
    size, layout = Size.of(table, layouts), max(layouts, key=lambda each: len(each.fitted))
    rows, fewest = len(layout.fitted), max(_FEWEST_ROWS, _FEWEST_OF_A_CLASS * size.classes)
    while rows // 2 >= fewest:
        if usual_seconds(structure, size, layout, catalogue, costs) <= SHARE_FOR_A_USUAL_TRIAL * budget:
            break
        rows, size = rows // 2, replace(size, rows=size.rows // 2, inner_rows=size.inner_rows // 2)
    return rows if rows < len(layout.fitted) else None
