"""What a trial will cost on this table and this machine."""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import Node
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.ensemble.finish import growth_of_rounds
from piper_automl.surrogate.portfolio.costs import SECONDS_A_TRIAL, CostModel, Size, work_of
from piper_automl.validation.folds import FoldPlan

_SECONDS_TO_TELL_A_PACE = 0.05
_SHARE_OF_ROUNDS = 0.45
# The cost model learned on folds that train on about so many rows for each that they validate on.
_TRAINING_ROWS_A_VALIDATED_ROW = 4


class Prices:
    """The cost model's predictions, corrected for each operator by the trials that it has been shown."""

    def __init__(self, engine: Engine, costs: CostModel) -> None:
        self._engine = engine
        self._table = engine.table
        self._costs = costs
        self._paid: set[str] = set()
        self._known: set[str] = set()
        self._log_errors: dict[str, list[float]] = defaultdict(list)
        self._paces: dict[str, float] = {}
        self.usual_pace = 1.0
        self._predictions: dict[tuple[str, int | None], dict[Node, float]] = {}

    def of(self, pipeline: Pipeline, rows: int | None = None) -> float:
        """The seconds for the nodes that no earlier trial has."""
        predicted = self._predicted(pipeline, rows).items()
        return SECONDS_A_TRIAL + sum(
            seconds * self._paces.get(node.step.operator, self.usual_pace)
            for node, seconds in predicted
            if node.key not in self._paid
        )

    def least_of(self, pipeline: Pipeline, rows: int | None = None) -> float:
        """Rounds can stop at any time, and the first part of them gains the most."""
        price = self.of(pipeline, rows)
        if not self._engine.runner.catalogue[pipeline.steps[-1].operator].has_rounds:
            return price
        last, seconds = list(self._predicted(pipeline, rows).items())[-1]
        pace = self._paces.get(last.step.operator, self.usual_pace) * (last.key not in self._paid)
        return price - (1 - _SHARE_OF_ROUNDS) * seconds * pace

    def of_refit(self, trial: Trial, fold_plan: FoldPlan) -> float:
        nodes, size = self._engine.graph(trial.pipeline, fold_plan), Size.of(self._table, [fold_plan])
        seconds = sum(map(self._costs.seconds, work_of(nodes, size, self._engine.runner.catalogue)))
        growth = seconds / sum(self._predicted(trial.pipeline, trial.rows).values())
        return SECONDS_A_TRIAL + (trial.cost or 0) * growth * growth_of_rounds(self._engine, trial)

    def pay(self, pipeline: Pipeline, rows: int | None) -> float:
        price = self.of(pipeline, rows)
        self._paid.update(node.key for node in self._predicted(pipeline, rows))
        return price

    def learn(self, trial: Trial) -> None:
        runner, predicted = self._engine.runner, self._predicted(trial.pipeline, trial.rows)
        self._paid -= {node.key for node in predicted if not runner.has(node)}
        if trial.status == "ok":
            plans = len(runner.fold_plans_of(trial.pipeline, trial.rows))
            taken = {node: runner.store.get(node.cost_key) * plans for node in predicted if node.key not in self._known}
        elif trial.status == "timeout":
            new = [node for node in predicted if node.key not in self._known] or [*predicted][-1:]
            taken = {node: 1.5 * trial.seconds * predicted[node] / sum(map(predicted.__getitem__, new)) for node in new}
        else:
            return
        self._known.update(node.key for node in taken)
        for node, seconds in taken.items():
            if node.is_learner or max(seconds, predicted[node]) > _SECONDS_TO_TELL_A_PACE:
                self._log_errors[node.step.operator].append(math.log((seconds + 0.005) / (predicted[node] + 0.005)))
        # An operator's own errors are pulled towards those of all, and those towards none.
        usual = fmean([0, *map(fmean, self._log_errors.values())])
        self.usual_pace = math.exp(usual)
        self._paces = {
            operator: math.exp((usual / 2 + sum(errors)) / (1 / 2 + len(errors)))
            for operator, errors in self._log_errors.items()
        }

    def _predicted(self, pipeline: Pipeline, rows: int | None) -> dict[Node, float]:
        # A pipeline with a parameter of 1 equals one with 1.0, and has other nodes.
        if (key := (repr(pipeline), rows)) not in self._predictions:
            nodes = self._engine.graph(pipeline, self._engine.fold_plan_of(pipeline, rows))
            size = Size.of(self._table, self._engine.runner.fold_plans_of(pipeline, rows))
            # A small sample is still validated on all rows.
            fewest = len(self._engine.validation.rows) // (size.fits * _TRAINING_ROWS_A_VALIDATED_ROW)
            works = work_of(nodes, replace(size, rows=max(size.rows, fewest)), self._engine.runner.catalogue)
            self._predictions[key] = dict(zip(nodes, map(self._costs.seconds, works), strict=True))
        return self._predictions[key]
