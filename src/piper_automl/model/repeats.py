"""A memory of the training rows, which corrects the prediction for a new row that repeats one of them exactly.

Validation keeps copies on one side of a split, so no pipeline is rewarded for remembering them. The memory is added
afterwards. How far to trust it is learned by predicting training rows from their copies.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.model.repeat_trials import RepeatTrials
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored
from piper_automl.validation.copies import resampled_sources
from piper_automl.validation.table import Table

# A model with a memory holds training rows, which it should not do for the sake of a few rows or of a slight gain.
_FEWEST_REPEATS = 20
_LEAST_SHARE_OF_REPEATS = 0.01
_LEAST_SHARE_OF_THE_LOSS = 0.01
_LEAST_SHARE_OF_A_CONSTANTS_LOSS = 0.001
_LEAST_STANDARD_ERRORS = 2
# If independent columns would give a row this many twins, the rows are the cells of a grid. So many rows show that.
_TWINS_IN_A_GRID = 0.25
_ROWS_TO_TELL_A_GRID = 5000
# This bounds the size of the model. The rows that were seen most often are kept.
_MOST_REMEMBERED_VALUES = 10_000_000
# A row that was seen n times is trusted by `ceiling * n / (n + half_count)`. These values of the two are tried.
_CEILINGS = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.85, 0.92, 0.96, 0.98, 0.99, 0.997)
_HALF_COUNTS = (0, 0.03, 0.1, 0.3, 1, 3, 10, 30)
# Training rows are predicted in batches that double from this size, and each one times the next.
_FIRST_ROWS = 250


@stored("repeat memory")
@dataclass(frozen=True)
class RepeatMemory:
    """For each distinct training row: the hash of its features, its mean target, and the weight that this mean gets.

    The hashes ascend, and the means have the form of predictions.
    """

    hashes: np.ndarray
    means: np.ndarray
    trust: np.ndarray

    def __len__(self) -> int:
        return len(self.hashes)

    def suits(self, outputs: int) -> bool:
        return len(self) > 0 and self.means.shape == (len(self), outputs) and self.trust.shape == (len(self),)

    def places_of(self, hashes: np.ndarray) -> np.ndarray:
        """Return the position of each row in the memory, or -1 for a row that is not there."""
        places = np.minimum(self.hashes.searchsorted(hashes), len(self) - 1)
        return np.where(self.hashes[places] == hashes, places, -1)

    def corrected(self, predictions: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        places = self.places_of(hashes)
        rows = np.flatnonzero(places >= 0)
        corrected = predictions.copy()
        corrected[rows] += self.trust[places[rows], None] * (self.means[places[rows]] - predictions[rows])
        return corrected

    def uncorrected(self, predictions: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """Undo `corrected`."""
        places = self.places_of(hashes)
        trust = np.where(places >= 0, self.trust[places], 0).astype(float)[:, None]
        return (predictions - trust * self.means[places]) / (1 - trust)


@dataclass(frozen=True)
class Repeats:
    """All that a memory needs from the table. It is gathered before the search, while time is not yet short.

    Rows with the same features have the same number in `distinct`. The next three arrays describe each distinct row.
    """

    table: Table
    distinct: np.ndarray
    hashes: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    trials: RepeatTrials
    repeated_share: float
    least_gain: float

    @classmethod
    def of(cls, table: Table, hashes: np.ndarray) -> "Repeats | None":
        """`hashes` are those of the rows' features. Return None if the model is to have no memory."""
        if table.encoder.is_constrained:  # Remembered targets follow no constraint.
            return None
        weights = np.ones(len(table)) if table.learning_weights is None else table.learning_weights
        counted = np.flatnonzero(weights)
        repeats = len(counted) - len(pd.unique(hashes[counted]))
        if repeats < max(_FEWEST_REPEATS, _LEAST_SHARE_OF_REPEATS * len(counted)):
            return None
        # The rows of a grid meet their twins in validation, so the search has already chosen how to predict them.
        if table.originals is None and _is_a_grid(table):
            return None
        distinct, distinct_hashes = pd.factorize(hashes, sort=True)
        sources = np.arange(len(table))
        # Otherwise a row's resampled copies are in its group or of its time, and are left out with it in any case.
        if table.groups is None and not table.is_in_time:
            sources[counted] = counted[
                resampled_sources(distinct[counted], table.truth[counted], table.strata[counted])
            ]
        counts = np.bincount(distinct, (weights > 0) & (sources == np.arange(len(table))))
        most = min(_MOST_REMEMBERED_VALUES // table.problem.outputs, np.count_nonzero(counts))
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        means = _mean_targets(table, pd.Index(kept).get_indexer(distinct), weights)
        trials = RepeatTrials.of(table, distinct, sources, weights)
        repeated_share = float((np.bincount(distinct[counted])[distinct[counted]] > 1).mean())
        least_gain = _LEAST_SHARE_OF_A_CONSTANTS_LOSS * _loss_of_a_constant(table, weights)
        return cls(table, distinct, distinct_hashes[kept], means, counts[kept], trials, repeated_share, least_gain)

    def memory_for(
        self, pipeline: FittedPipeline, deadline: Deadline, validated: tuple[np.ndarray, np.ndarray] | None = None
    ) -> RepeatMemory | None:
        """Return the memory that suits a pipeline that was fitted on the table, or None if it would gain too little.

        A new row that repeats a training row gets that row's prediction, so the pipeline predicts its own training
        rows. Where time runs out, the `validated` rows and their predictions stand in.
        """
        rows = self.trials.rows[np.unique(self.distinct[self.trials.rows], return_index=True)[1]]
        features = self.table.features()
        known = [validated] if validated else []
        done, seconds = 0, 0.0
        while done < len(rows) and deadline.remaining > 2 * seconds:
            started = deadline.elapsed
            batch = np.sort(rows[done : max(2 * done, _FIRST_ROWS)])
            known.append((batch, pipeline.predict(features.take(batch))))
            done, seconds = done + len(batch), deadline.elapsed - started
        return self._memory(*map(np.concatenate, zip(*known, strict=True))) if known else None

    def _memory(self, rows: np.ndarray, predictions: np.ndarray) -> RepeatMemory | None:
        problem, target = self.table.problem, self.table.target
        # The last prediction for a row serves all that equal it.
        predicted_at = np.full(self.distinct.max() + 1, -1)
        predicted_at[self.distinct[rows]] = np.arange(len(rows))
        trials = self.trials.take(predicted_at[self.distinct[self.trials.rows]] >= 0)
        if len(trials.rows) < _FEWEST_REPEATS:
            return None
        tried = pd.factorize(self.distinct[trials.rows])[0]
        of_model = problem.loss_inputs(predictions[predicted_at[self.distinct[trials.rows]]], target[trials.rows])

        def losses(ceiling: float, half_count: float) -> np.ndarray:
            trust = _trust(trials.counts, ceiling, half_count)
            return trials.weights * problem.losses(of_model + trust * (trials.loss_inputs - of_model))

        # However well so many rows agree with their copies, the next one may not.
        ceilings = [each for each in _CEILINGS if each <= 1 - 1 / (tried.max() + 3)]
        best = min(product(ceilings, _HALF_COUNTS), key=lambda each: losses(*each).sum())
        before = losses(0, 0)
        # Equal rows gain or lose together.
        gains = np.bincount(tried, before - losses(*best))
        is_clear = gains.sum() > _LEAST_STANDARD_ERRORS * np.linalg.norm(gains - gains.mean())
        least = max(_LEAST_SHARE_OF_THE_LOSS * before.sum() / trials.weights.sum(), self.least_gain)
        if not is_clear or self.repeated_share * gains.sum() / trials.weights.sum() < least:
            return None
        return RepeatMemory(self.hashes, self.means, _trust(self.counts, *best).astype(np.float32))


def _is_a_grid(table: Table) -> bool:
    some = table.features().take(slice(None, None, 1 + len(table) // _ROWS_TO_TELL_A_GRID))
    twins = float(len(table))
    for column in table.encoder.columns:
        counts = np.bincount(pd.factorize(some.values(column.name), use_na_sentinel=False)[0])
        twins *= float(counts @ (counts - 1)) / len(some) ** 2
        if twins < _TWINS_IN_A_GRID:
            return False
    return True


def _loss_of_a_constant(table: Table, weights: np.ndarray) -> float:
    best = table.problem.baseline(table.target, weights)
    return table.problem.loss(np.broadcast_to(best, (len(table), len(best))), table.target, weights)


def _trust(counts: np.ndarray, ceiling: float, half_count: float) -> np.ndarray:
    return ceiling * counts / (counts + half_count)


def _mean_targets(table: Table, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average the rows that have the same place. Rows at the place -1 are left out."""
    rows = np.flatnonzero(places >= 0)
    target = table.target[rows]
    # With many outputs, the perfect predictions for all rows would take too much memory.
    columns, values = (target, 1) if table.problem.has_discrete_target else (np.zeros_like(rows), target)
    sums = np.zeros((places.max() + 1, table.problem.outputs))
    np.add.at(sums, (places[rows], columns), weights[rows] * values)
    return sums / np.bincount(places[rows], weights[rows])[:, None]
