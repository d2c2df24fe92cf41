"""Choosing the members and fold models that come closest to a whole ensemble for the time that they take to predict.

It compares predictions with the ensemble's and seeks no score, so it cannot overfit the rows that it is measured on.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.engine.step_fit import uncalibrated
from piper_automl.model.model import Model
from piper_automl.problems.distillation_targets import loss_per_squared_error
from piper_automl.serving.compaction.comparison_rows import squared_error
from piper_automl.serving.compaction.members import (
    EnsembleMember,
    Members,
    in_hundredths,
    inputs_of_nodes,
    predictions_by_fold,
)
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features, Kind
from piper_automl.tables.synthetic_rows import synthetic_codes

# All times are microseconds on one core, estimated as `PredictionTime` says. One row alone should take under 2 ms. An
# estimate may be a third too low, and a choice may go beyond the aim, so the aim is lower.
_AIM_FOR_ONE_ROW = 1400
# For each row of a batch, and for each of the table's columns on top of that.
_AIM_IN_A_BATCH = 35
_AIM_PER_COLUMN = 0.1
# Each prediction and each fitted model take so long beside their own work. So does reading one cell of each kind.
_PER_PREDICTION = 250
_PER_MODEL = 30
_PER_CELL = {Kind.NUMBER: 0.15, Kind.CATEGORY: 12, Kind.DATE: 110, Kind.TEXT: 90, Kind.VECTOR: 500, Kind.ENTRIES: 500}
_PER_HASHED_CELL = 50
# Within the aim, saving as much time as the aim is worth this share of the loss.
_WORTH_WITHIN = 0.004
# Beyond the aim, halving the time is worth this share as well.
_WORTH_OF_HALVING = 0.01
# A rise of the loss counts twice at this share, and ever more beyond it, so that no speed is bought with a large one.
_LARGE_RISE = 0.1
# Weights are kept in hundredths, and a member with less than this is not worth its time.
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class _Selection:
    """`folds` says how many of each member's fold models are kept. `weights` has one for each member with any."""

    folds: tuple[int, ...]
    weights: np.ndarray
    regret: float


def chosen(members: Sequence[EnsembleMember], model: Model, rows: Features, instant: Container[str] = ()) -> Members:
    """Add one fold model at a time, and return the members to keep under their positions among the given ones.

    They are to imitate the `model` on the `rows`. The operators that are `instant` count as taking no time for a row.
    """
    predictions = model.pipeline.predict(rows)
    departures = (predictions_by_fold(members, rows) - predictions).reshape(-1, predictions.size)
    products = departures @ departures.T / len(rows) / squared_error(model, predictions)
    products *= loss_per_squared_error(model.info.problem)
    judge = _Judge(members, products, model.info.encoder, instant)
    best = _Selection((0,) * len(members), np.empty(0), np.inf)
    while True:
        larger = filter(None, map(judge.rated, _with_one_more(best.folds, members)))
        better = min([best, *larger], key=lambda selection: selection.regret)
        if better is best:
            break
        best = better
    pairs = zip(np.flatnonzero(best.folds).tolist(), in_hundredths(best.weights), strict=True)
    return {place: replace(members[place].thinned_to(best.folds[place]), weight=weight) for place, weight in pairs}


def _with_one_more(folds: tuple[int, ...], members: Sequence[EnsembleMember]) -> Iterator[tuple[int, ...]]:
    for place, count in enumerate(folds):
        if count < members[place].folds:
            yield *folds[:place], count + 1, *folds[place + 1 :]


class _Judge:
    """`products` has the mean product of each two fold models' departures from the whole model's predictions.

    It is scaled to shares of that model's loss. The rise in loss of any weighted mean follows from it.
    """

    def __init__(
        self, members: Sequence[EnsembleMember], products: np.ndarray, encoder: Encoder, instant: Container[str]
    ) -> None:
        self._members = members
        self._products = products
        self._starts = np.cumsum([0, *(member.folds for member in members)])
        inputs = inputs_of_nodes(members, encoder.features(synthetic_codes(encoder, None, 1)))
        self._times = {
            key: uncalibrated(models[0]).prediction_time(inputs[key])
            for member in members
            for key, models in member.fitted.fitted.items()
        }
        for key in {node.key for each in members for node in each.fitted.nodes if node.step.operator in instant}:
            self._times[key] = self._times[key]._replace(per_row=0)
        cells = sum(_PER_CELL[each.kind] + _PER_HASHED_CELL * each.has_more_in_cells for each in encoder.columns)
        self._before_the_pipeline = _PER_PREDICTION + cells
        self._aim_in_a_batch = _AIM_IN_A_BATCH + _AIM_PER_COLUMN * len(encoder.columns)

    def rated(self, folds: tuple[int, ...]) -> _Selection | None:
        """Give the members the weights with which they depart least. Return None if one is not worth keeping."""
        kept = [place for place, count in enumerate(folds) if count]
        means = np.zeros((len(kept), self._starts[-1]))
        for row, place in zip(means, kept, strict=True):
            row[self._starts[place] :][: folds[place]] = 1 / folds[place]
        products = means @ self._products @ means.T
        ridge = 1e-3 * products.trace() / len(kept) + 1e-12  # Members may be nearly the same.
        weights = np.linalg.solve(products + ridge * np.eye(len(kept)), np.ones(len(kept)))
        weights /= weights.sum()
        if not weights.min() >= _LEAST_WEIGHT:
            return None
        shares = self._shares_of_aims(folds, kept)
        of_time = (_WORTH_WITHIN * shares + _WORTH_OF_HALVING * np.log2(shares.clip(1))).sum()
        rise = weights @ products @ weights
        return _Selection(folds, weights, rise * (1 + rise / _LARGE_RISE) + of_time)

    def _shares_of_aims(self, folds: tuple[int, ...], kept: list[int]) -> np.ndarray:
        """Return the time for one row alone and that for a row of a batch, each as a share of its aim."""
        counts = {key: len(models) for place in kept for key, models in self._members[place].fitted.fitted.items()}
        counts |= {self._members[place].fitted.nodes[-1].key: folds[place] for place in kept}
        per_call = sum(count * (_PER_MODEL + self._times[key].per_call) for key, count in counts.items())
        per_row = sum(count * self._times[key].per_row for key, count in counts.items())
        alone = self._before_the_pipeline + per_call + per_row
        return np.array([alone / _AIM_FOR_ONE_ROW, per_row / self._aim_in_a_batch])
