"""The contributions of the columns to the prediction of one fitted learner in a model.

Each row is reached from a few starting rows, a column at a time, and a column contributes its mean step. Most learners
are predicted at every step. Boosted trees are not: their raw scores move by their exact Shapley values.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.step_fit import Calibrated, uncalibrated
from piper_automl.insights.column_paths import Paths
from piper_automl.insights.tree_shapley import Trees, TreeShapley
from piper_automl.model.batch import Batch, mixed
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.boosted_trees import BoostedTrees
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features

# This bounds the memory that the steps of all paths to some rows take.
_STEPS_AT_ONCE = 500_000


@dataclass(frozen=True)
class FoldModel:
    """One fold's model of one ensemble member, as the last step of a `pipeline`, and its `weight` in the whole model.

    `last_calibration` is the ensemble's, if it has one.
    """

    pipeline: FittedPipeline
    weight: float
    last_calibration: Any

    @property
    def learner(self) -> Any:
        return self.pipeline.fitted[self.pipeline.nodes[-1].key][0]

    def inputs(self, features: Features) -> Features:
        """Return what the learner reads, given the user's columns."""
        *earlier, last = self.pipeline.nodes
        outputs = replace(self.pipeline, nodes=tuple(earlier)).outputs(features)
        return self.pipeline.input_of(last, outputs)

    def outcomes(self, features: Features) -> np.ndarray:
        return self.outcomes_of_predictions(self.pipeline.predict(features))

    def outcomes_of_predictions(self, predictions: np.ndarray) -> np.ndarray:
        """Return what the whole model would say if all of its members made these predictions."""
        problem = self.pipeline.problem
        if self.last_calibration:
            predictions = problem.repaired(self.last_calibration(predictions))
        return problem.outcomes(predictions)


def fold_models_of(pipeline: FittedPipeline) -> list[FoldModel]:
    last = pipeline.nodes[-1]
    step = pipeline.fitted[last.key][0]
    weights = [(last.key, 1.0)]
    calibration = None
    if isinstance(blend := uncalibrated(step), Blend):
        weights = list(zip(last.inputs, blend.weights / blend.weights.sum(), strict=True))
        calibration = step.calibration if isinstance(step, Calibrated) else None
    found = []
    for key, weight in weights:
        member = pipeline.up_to(key)
        for fitted in member.fitted[key]:
            alone = replace(member, fitted=member.fitted | {key: [fitted]})
            found.append(FoldModel(alone, weight / len(member.fitted[key]), calibration))
    return found


class Contributions(ABC):
    """A row's outcome is the `baseline`, which is the mean outcome of the background, plus its contributions.

    True contributions average to 0 over the background. So their estimated mean there is an error, which comes from
    having few starting rows, and it is subtracted. That makes the contributions to a sum of the columns' effects exact.
    """

    def __init__(self, orders: np.ndarray, background: Any, outcomes: np.ndarray) -> None:
        self._orders = orders
        self.baseline = outcomes.mean(axis=0)
        every_output = np.tile(np.arange(outcomes.shape[1]), (len(outcomes), 1))
        self._errors = self._in_parts(background, every_output).mean(axis=0)

    def to_rows(self, batch: Batch, focus: np.ndarray) -> np.ndarray:
        """Return each column's contribution to each row's outcome, in that row's output `focus`."""
        return self._in_parts(self._ends(batch), focus[:, None])[:, :, 0] - self._errors.T[focus]

    def _in_parts(self, ends: Any, outputs: np.ndarray) -> np.ndarray:
        size = max(_STEPS_AT_ONCE // (self._orders.size * len(self.baseline)), 1)
        parts = (slice(start, start + size) for start in range(0, len(outputs), size))
        return np.concatenate([self._mean_steps(ends, part, outputs[part]) for part in parts])

    @abstractmethod
    def _ends(self, batch: Batch) -> Any:
        """Return the rows in the form in which paths lead to them."""

    @abstractmethod
    def _mean_steps(self, ends: Any, rows: slice, outputs: np.ndarray) -> np.ndarray:
        """Return the mean step for each of those rows, each column, and each of the row's `outputs`."""


class PredictedContributions(Contributions):
    """Predicts the rows along a path from each of the `starts`, in its order of the columns."""

    def __init__(
        self, model: FoldModel, encoder: Encoder, background: Batch, starts: Batch, orders: np.ndarray
    ) -> None:
        self._model = model
        self._encoder = encoder
        self._starts = starts
        self._at_starts = model.outcomes(starts.features)
        super().__init__(orders, background, model.outcomes(background.features))

    def _ends(self, batch: Batch) -> Batch:
        return batch

    def _mean_steps(self, ends: Batch, rows: slice, outputs: np.ndarray) -> np.ndarray:
        ends = ends.take(rows)
        end_of_path, start_of_path = np.divmod(np.arange(len(ends) * len(self._starts)), len(self._starts))
        pairs = np.column_stack([start_of_path, end_of_path])
        orders = self._orders[start_of_path]
        paths = Paths(self._model.outcomes, self._encoder, self._starts, ends, pairs, orders, outputs[end_of_path])
        steps = paths.steps(self._at_starts, self._model.outcomes(ends.features))
        return steps.reshape(len(ends), len(self._starts), *steps.shape[1:]).mean(axis=1)


class TreeContributions(Contributions):
    """Follows the exact Shapley values of raw scores through the steps that turn those scores into outcomes.

    Where those steps are linear, the result is exact whatever the starting rows and orders.
    """

    def __init__(
        self, model: FoldModel, shapley: TreeShapley, background: Batch, starts: np.ndarray, orders: np.ndarray
    ) -> None:
        """`starts` are the numbers of rows of the background."""
        self._model = model
        self._shapley = shapley
        values = self._ends(background)
        # They would average to 0 over all combinations of the background's values, and its rows are only a sample.
        values -= values.mean(axis=0)
        self._starts = values[starts]
        super().__init__(orders, values, self._outcomes(shapley.expected + values.sum(axis=1)))

    def _ends(self, batch: Batch) -> np.ndarray:
        return self._shapley.values(_matrix(self._model, batch.features))

    def _mean_steps(self, ends: np.ndarray, rows: slice, outputs: np.ndarray) -> np.ndarray:
        paths = np.arange(len(self._orders))[:, None]
        # The axes are the row, the path, the stop and the output.
        moves = ends[rows][:, self._orders] - self._starts[paths, self._orders]
        at_starts = self._shapley.expected + self._starts.sum(axis=1, keepdims=True)
        scores = at_starts + np.pad(moves, [(0, 0), (0, 0), (1, 0), (0, 0)]).cumsum(axis=2)
        outcomes = self._outcomes(scores.reshape(-1, scores.shape[-1])).reshape(*scores.shape[:-1], -1)
        steps = np.diff(np.take_along_axis(outcomes, outputs[:, None, None], axis=3), axis=2)
        return steps[:, paths, np.argsort(self._orders)].mean(axis=1)

    def _outcomes(self, scores: np.ndarray) -> np.ndarray:
        learner = self._model.learner
        predictions = uncalibrated(learner).from_raw(scores)
        if isinstance(learner, Calibrated):
            predictions = learner.calibration(predictions)
        return self._model.outcomes_of_predictions(self._model.pipeline.problem.repaired(predictions))


def tree_shapley_of(model: FoldModel, background: Batch, varied: Batch) -> TreeShapley | None:
    """Return None unless the learner is boosted trees, and each feature that they test comes from one column alone."""
    if not isinstance(learner := uncalibrated(model.learner), BoostedTrees):
        return None
    trees = Trees.parse(learner.text)
    sources = _only_sources(model, varied.features)
    if not len(trees.tests) or (sources[trees.splits.columns] < 0).any():
        return None
    return TreeShapley(trees, sources, len(background.features.blocks), _matrix(model, background.features))


def _matrix(model: FoldModel, features: Features) -> np.ndarray:
    return uncalibrated(model.learner).matrix(model.inputs(features))


def _only_sources(model: FoldModel, varied: Features) -> np.ndarray:
    """For each feature of the trees, return the one column that it depends on, or -1 if there is no such column.

    For each bit of the columns' numbers, the columns that have it are changed, and then those that lack it. A feature
    of one column changes every time with exactly one of the two, which spells out that column's number.
    """
    columns = np.arange(len(varied.blocks))
    pairs = np.column_stack([np.arange(len(varied)), np.roll(np.arange(len(varied)), 1)])

    def matrix_with_changed(is_changed: np.ndarray) -> np.ndarray:
        return _matrix(model, mixed(varied, varied, pairs, np.tile(is_changed, (len(pairs), 1))))

    before = matrix_with_changed(columns < 0)

    def changes_with(is_changed: np.ndarray) -> np.ndarray:
        after = matrix_with_changed(is_changed)
        return ((after != before) & ~(np.isnan(after) & np.isnan(before))).any(axis=0)

    sources = np.zeros(before.shape[1], int)
    has_one_source = np.ones(before.shape[1], bool)
    for bit in 1 << np.arange(len(columns).bit_length()):
        has_bit = changes_with(columns & bit > 0)
        has_one_source &= has_bit != changes_with(columns & bit == 0)
        sources += bit * has_bit
    return np.where(has_one_source, sources, -1)
