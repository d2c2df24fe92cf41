"""Estimates of what a trial or a refit will cost on this table and this machine."""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from piper_automl.engine.engine import Engine
from piper_automl.engine.graph import Node
from piper_automl.engine.journal import Trial
from piper_automl.engine.status import Status
from piper_automl.engine.step_fit import more_rounds
from piper_automl.operators.pipeline import Pipeline
from piper_automl.surrogate.portfolio.costs import SECONDS_PER_TRIAL, CostModel, Size, work_of
from piper_automl.validation.folds import FoldPlan

# A transformer that is quicker than this is timed too roughly to say anything about the machine.
_LEAST_TELLING_SECONDS = 0.05
# This is added to both the measured and the predicted seconds, so that their ratio is steady where both are tiny.
_SMALL_SECONDS = 0.005
# The first rounds gain the most, so this share of them is already worth a trial.
_USEFUL_SHARE_OF_ROUNDS = 0.45
# A trial that was killed would have taken longer. It is assumed to have needed this many times as long.
_TIMES_A_KILLED_TRIAL = 1.5
# An operator's own errors are pulled towards those of all operators, which count as this many measurements.
_WEIGHT_OF_OTHER_OPERATORS = 0.5
# The cost model learned from five folds, which train on this many rows for each row that they validate on.
_TRAINING_ROWS_A_VALIDATION_ROW = 4


class CostEstimator:
    """It corrects the cost model's predictions for each operator, from the trials that it is shown.

    `slowness` is the factor by which operators in general take longer here than the cost model predicts.
    """

    def __init__(self, engine: Engine, cost_model: CostModel) -> None:
        self.slowness = 1.0
        self._engine = engine
        self._cost_model = cost_model
        self._started_nodes: set[str] = set()
        self._measured_nodes: set[str] = set()
        self._log_errors: dict[str, list[float]] = defaultdict(list)
        self._slowness_by_operator: dict[str, float] = {}
        self._predictions: dict[tuple[str, int | None], dict[Node, float]] = {}

    def seconds(self, pipeline: Pipeline, rows: int | None = None) -> float:
        """Estimate a trial's seconds. A node that an earlier trial has costs nothing."""
        predicted = self._predicted(pipeline, rows)
        return SECONDS_PER_TRIAL + sum(self._corrected(node, seconds) for node, seconds in predicted.items())

    def least_seconds(self, pipeline: Pipeline, rows: int | None = None) -> float:
        """Estimate the fewest seconds in which a trial gives a useful result. Rounds can be stopped at any time."""
        seconds = self.seconds(pipeline, rows)
        if not self._has_rounds(pipeline):
            return seconds
        last, predicted = list(self._predicted(pipeline, rows).items())[-1]
        return seconds - (1 - _USEFUL_SHARE_OF_ROUNDS) * self._corrected(last, predicted)

    def seconds_to_refit(self, trial: Trial, fold_plan: FoldPlan) -> float:
        """Estimate a refit from what the trial took, and from how much more work the cost model sees in that plan."""
        engine = self._engine
        nodes = engine.graph(trial.pipeline, fold_plan)
        works = work_of(nodes, Size.of(engine.table, [fold_plan]), engine.catalogue)
        growth = sum(map(self._cost_model.seconds, works)) / sum(self._predicted(trial.pipeline, trial.rows).values())
        if self._has_rounds(trial.pipeline):
            trained_on, _ = engine.fold_plan_of(trial.pipeline, trial.rows).final[-1]
            growth *= more_rounds(len(engine.table) / len(trained_on))
        # On a busy machine a trial takes longer than its processor time, and so will its refit.
        return SECONDS_PER_TRIAL + growth * max(trial.cost or 0, trial.seconds)

    def note_start(self, pipeline: Pipeline, rows: int | None) -> None:
        self._started_nodes.update(node.key for node in self._predicted(pipeline, rows))

    def learn(self, trial: Trial) -> None:
        """Correct later estimates by what a trial that has ended really took."""
        predicted = self._predicted(trial.pipeline, trial.rows)
        self._started_nodes -= {node.key for node in predicted if not self._engine.runner.has(node)}
        for node, seconds in self._measured(trial, predicted).items():
            self._measured_nodes.add(node.key)
            if node.is_learner or max(seconds, predicted[node]) > _LEAST_TELLING_SECONDS:
                ratio = (seconds + _SMALL_SECONDS) / (predicted[node] + _SMALL_SECONDS)
                self._log_errors[node.step.operator].append(math.log(ratio))
        # The 0 pulls the error of all operators towards none.
        general = fmean([0, *map(fmean, self._log_errors.values())])
        self.slowness = math.exp(general)
        for operator, errors in self._log_errors.items():
            total = _WEIGHT_OF_OTHER_OPERATORS * general + sum(errors)
            self._slowness_by_operator[operator] = math.exp(total / (_WEIGHT_OF_OTHER_OPERATORS + len(errors)))

    def _measured(self, trial: Trial, predicted: dict[Node, float]) -> dict[Node, float]:
        """Return the seconds of the trial's nodes that no earlier trial has measured."""
        runner = self._engine.runner
        new = [node for node in predicted if node.key not in self._measured_nodes]
        if trial.succeeded:
            plans = len(runner.fold_plans_of(trial.pipeline, trial.rows))
            return {node: self._engine.cost_of([node]) * plans for node in new}
        if trial.status is not Status.TIMEOUT:
            return {}
        blamed = new or list(predicted)[-1:]
        factor = _TIMES_A_KILLED_TRIAL * trial.seconds / sum(predicted[node] for node in blamed)
        return {node: factor * predicted[node] for node in blamed}

    def _corrected(self, node: Node, predicted: float) -> float:
        if node.key in self._started_nodes:
            return 0
        return predicted * self._slowness_by_operator.get(node.step.operator, self.slowness)

    def _has_rounds(self, pipeline: Pipeline) -> bool:
        return self._engine.catalogue[pipeline.steps[-1].operator].has_rounds

    def _predicted(self, pipeline: Pipeline, rows: int | None) -> dict[Node, float]:
        """Return the cost model's seconds for each node."""
        # A pipeline with a parameter of 1 equals one with 1.0, yet it has other nodes.
        key = repr(pipeline), rows
        if key not in self._predictions:
            engine = self._engine
            nodes = engine.graph(pipeline, engine.fold_plan_of(pipeline, rows))
            size = Size.of(engine.table, engine.runner.fold_plans_of(pipeline, rows))
            # A small sample is still validated on all validation rows.
            fewest = len(engine.validation.rows) // (size.fits * _TRAINING_ROWS_A_VALIDATION_ROW)
            works = work_of(nodes, replace(size, rows=max(size.rows, fewest)), engine.catalogue)
            self._predictions[key] = dict(zip(nodes, map(self._cost_model.seconds, works), strict=True))
        return self._predictions[key]
