"""How dear a structure a budget can bear."""

from statistics import fmean

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.portfolio.costs import CostModel, Size, work_of
from piper_automl.tables.table import Table

# With fewer trials than this, choosing the operators gains more than any structure does.
_FEWEST_TRIALS = 40


def affordable_cost(engine: Engine, table: Table, costs: CostModel, deadline: Deadline) -> float:
    """As a multiple of what a trial of a lone estimator costs, and never less than that."""
    size, layout = Size.of(table, engine.task.layouts), engine.largest_layout()
    lone = (
        Pipeline(Structure.parse("N>e"), (Step.of(estimator.name, estimator.defaults),))
        for estimator in engine.task.catalogue.for_symbol("e")
    )
    seconds = fmean(costs.seconds(work_of(engine.graph(pipeline, layout), size)[0]) for pipeline in lone)
    return max(deadline.budget * engine.workers.count / _FEWEST_TRIALS / seconds, 1)
