"""Ordering candidates by what each adds to an ensemble for its cost."""

from collections.abc import Sequence

import numpy as np

from piper_automl.stages.replay.prediction_arrays import PredictionArrays, gains_of
from piper_automl.surrogate.heuristic import COST_OF_A_PLACE

# Gains count as their root, which favours a candidate that helps on many tables over one that helps much on one. This
# is added first, because the root is steepest near 0, where gains are noise.
_LEAST_GAIN = 0.002
# After this many candidates, what one is worth hardly depends on those just before it.
_GREEDY_STEPS = 30
# The given order counts as this many tables, so it prevails in a project that has only a few.
_WEIGHT_OF_GIVEN_ORDER = 10
# This many keep their given places, because on a far larger table they may be all that there is time for.
_KEPT = 2


class _GrowingEnsemble:
    """One table's ensemble, as the order grows. A candidate that does not apply to the table has a gain and a cost of
    0.
    """

    def __init__(self, recorded: PredictionArrays) -> None:
        self._recorded, self._begun = recorded, list[int]()
        self._usual = np.median(recorded.prices(recorded.true_seconds))
        losses = recorded.problem.losses(recorded.teaching).mean(axis=1)
        self._ensemble = recorded.teaching[losses.argmax()]
        self._gains, self._weights = np.zeros(len(losses)), np.ones(len(losses), np.float32)

    @property
    def gains(self) -> np.ndarray:
        return self._of_candidates(np.sqrt(self._gains + _LEAST_GAIN) - np.sqrt(_LEAST_GAIN))

    @property
    def costs(self) -> np.ndarray:
        prices = self._recorded.prices(self._recorded.true_seconds, self._begun)
        return self._of_candidates(prices / self._usual + COST_OF_A_PLACE)

    def add(self, candidate: int) -> None:
        recorded = self._recorded
        if (place := recorded.places[candidate]) < 0 or place in self._begun:
            return
        weight = self._weights[place]
        if weight or not self._begun:
            self._ensemble = (1 - weight) * self._ensemble + weight * recorded.teaching[place]
            self._gains, self._weights = gains_of(recorded.teaching, self._ensemble, recorded.problem)
        self._begun.append(place)

    def _of_candidates(self, values: np.ndarray) -> np.ndarray:
        places = self._recorded.places
        return np.where((places < 0) | np.isin(places, self._begun), 0, values[places])


def corrected_order(
    given: Sequence[int], everything: Sequence[PredictionArrays], weights: Sequence[float]
) -> list[int]:
    """Average a given order of all candidates with the greedy one, which alone does worse on tables left out."""
    logarithms = [np.log(np.argsort(order) + 2) for order in (given, greedy_order(given[:_KEPT], everything, weights))]
    mean = np.average(logarithms, axis=0, weights=[_WEIGHT_OF_GIVEN_ORDER, sum(weights)])
    return sorted(given, key=mean.__getitem__)


def greedy_order(first: Sequence[int], everything: Sequence[PredictionArrays], weights: Sequence[float]) -> list[int]:
    """After the `first` candidates, keep adding the one with the greatest mean gain for its cost. Return their
    positions.
    """
    ensembles, order = [_GrowingEnsemble(each) for each in everything], list(first)

    def mean(values: list[np.ndarray]) -> np.ndarray:
        return np.average(values, axis=0, weights=weights)

    while len(order) < len(everything[0].places):
        for each in ensembles:
            for candidate in order[-len(first) :]:
                each.add(candidate)
        costs = mean([each.costs for each in ensembles])
        worth = mean([each.gains for each in ensembles]) / np.where(costs > 0, costs, 1)
        rest = [int(each) for each in np.argsort(-worth, kind="stable") if each not in order]
        order += rest[:1] if len(order) < _GREEDY_STEPS else rest
    return order
