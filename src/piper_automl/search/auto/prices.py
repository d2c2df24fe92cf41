"""What a trial will cost on this table and this machine."""

import math
from collections import defaultdict
from statistics import fmean

from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.graph import Node
from piper_automl.evaluation.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.portfolio.costs import CostModel, Size, work_of
from piper_automl.search.finish import longer_boosting
from piper_automl.tables.folds import Layout
from piper_automl.tables.table import Table

_TYPICAL_TABLE = Size(rows=1600, fits=5, inner_rows=1600, inner_fits=5, columns=25, width=30, classes=3)
# Scoring, and the way to a worker and back.
_SECONDS_A_TRIAL = 0.01


class Prices:
    """The cost model's predictions, corrected for each operator by the trials that it has been shown."""

    def __init__(self, engine: Engine, table: Table, costs: CostModel) -> None:
        self._engine = engine
        self._table = table
        self._costs = costs
        self._paid: set[str] = set()
        self._log_errors: dict[str, list[float]] = defaultdict(list)
        self._paces: dict[str, float] = {}
        self._usual_pace = 1.0
        self._predictions: dict[tuple[Pipeline, int | None], dict[Node, float]] = {}

    def of(self, pipeline: Pipeline, rows: int | None = None) -> float:
        """The seconds for the nodes that no earlier trial has."""
        predicted = self._predicted(pipeline, rows).items()
        return _SECONDS_A_TRIAL + sum(
            seconds * self._paces.get(node.step.operator, self._usual_pace)
            for node, seconds in predicted
            if node.key not in self._paid
        )

    def on_typical_table(self, pipeline: Pipeline) -> float:
        return _SECONDS_A_TRIAL + self._without_cache(pipeline, self._engine.largest_layout(), _TYPICAL_TABLE)

    def of_refit(self, trial: Trial, layout: Layout) -> float:
        growth = self._without_cache(trial.pipeline, layout, Size.of(self._table, [layout])) / sum(
            self._predicted(trial.pipeline, trial.rows).values()
        )
        return _SECONDS_A_TRIAL + (trial.cost or 0) * growth * longer_boosting(self._engine, trial)

    def pay(self, pipeline: Pipeline, rows: int | None) -> float:
        price = self.of(pipeline, rows)
        self._paid.update(node.key for node in self._predicted(pipeline, rows))
        return price

    def learn(self, trial: Trial) -> None:
        task = self._engine.task
        last, predicted = list(self._predicted(trial.pipeline, trial.rows).items())[-1]
        if trial.status == "ok":
            seconds = task.store.get(last.cost_key) * len(task.layouts_of(trial.pipeline, trial.rows))
        elif trial.status == "timeout":
            seconds = 1.5 * trial.seconds
        else:
            return
        self._log_errors[last.step.operator].append(math.log((seconds + 0.005) / (predicted + 0.005)))
        # An operator's own errors are pulled towards those of all, and those towards none.
        usual = fmean([0, *map(fmean, self._log_errors.values())])
        self._usual_pace = math.exp(usual)
        self._paces = {
            operator: math.exp((usual / 2 + sum(errors)) / (1 / 2 + len(errors)))
            for operator, errors in self._log_errors.items()
        }

    def _predicted(self, pipeline: Pipeline, rows: int | None) -> dict[Node, float]:
        if (pipeline, rows) not in self._predictions:
            nodes = self._engine.graph(pipeline, self._engine.layout_of(pipeline, rows))
            works = work_of(nodes, Size.of(self._table, self._engine.task.layouts_of(pipeline, rows)))
            self._predictions[pipeline, rows] = dict(zip(nodes, map(self._costs.seconds, works), strict=True))
        return self._predictions[pipeline, rows]

    def _without_cache(self, pipeline: Pipeline, layout: Layout, size: Size) -> float:
        return sum(map(self._costs.seconds, work_of(self._engine.graph(pipeline, layout), size)))
