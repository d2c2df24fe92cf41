"""Ordering candidates by what each adds to an ensemble for its cost."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from piper_automl.stages.portfolio.record import SMALL_LOSS, Record

_TRIAL_WEIGHTS = (0.15, 0.4, 0.9)
# Added to every cost: each trial is one more chance to overfit, and one more model to ask.
_COST_OF_A_PLACE = 0.4
# Gains count as their root, which favours a candidate that helps on many tables over one that helps much on one.
_LEAST_GAIN = 0.004


def greedy_order(records: Sequence[Record], size: int, weights: Sequence[float] | None = None) -> list[int]:
    """Positions among the candidates. The first is the best alone of those that cost no more than the median one."""
    mean = partial(np.average, axis=0, weights=weights)
    losses = mean([_scaled_loss(record.of_true_class) for record in records])
    costs = mean([record.costs_after([]) for record in records])
    order = [int(np.argmin(np.where(costs <= np.median(costs), losses, np.inf)))]
    while len(order) < min(size, len(losses)):
        gains = mean([np.sqrt(_gains(record, order) + _LEAST_GAIN) for record in records])
        costs = mean([record.costs_after(order) for record in records])
        worth = (gains - np.sqrt(_LEAST_GAIN)) / (costs + _COST_OF_A_PLACE)
        worth[order] = -np.inf
        order.append(int(np.argmax(worth)))
    return order


def _gains(record: Record, order: list[int]) -> np.ndarray:
    ensemble, gains = record.ensemble_of(order), np.zeros(len(record.of_true_class))
    # The loss is convex in a newcomer's weight, so only one whose slope at 0 is downhill can help.
    hopeful = np.flatnonzero(record.of_true_class @ (1 / ensemble) > len(ensemble))
    mixed = [
        _scaled_loss((1 - weight) * ensemble + weight * record.of_true_class[hopeful]) for weight in _TRIAL_WEIGHTS
    ]
    gains[hopeful] = (_scaled_loss(ensemble) - np.min(mixed, axis=0)).clip(0)
    return gains


def _scaled_loss(of_true_class: np.ndarray) -> np.ndarray:
    return np.log(SMALL_LOSS - np.log(of_true_class).mean(axis=-1))
