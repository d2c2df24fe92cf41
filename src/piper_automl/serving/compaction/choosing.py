"""Choosing the members and fold models that come closest to a whole ensemble for their price.

It compares predictions with the ensemble's, and seeks no score, so it cannot overfit the rows that it is measured on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.serving.compaction.members import EnsembleMember, side_by_side
from piper_automl.serving.compaction.prices import Price, price_of_reading, prices_of
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.synthetic_rows import made_up_codes

# In microseconds: for one row alone, with the reading of its cells, and for each row of a batch.
# A price may be a third too low, and a choice may go beyond the aim, so this is for 2 ms.
_AIM = Price(1400, 35)
_AIM_FOR_A_COLUMN = 0.1
# As shares of the loss: what it is worth to save as much time as the aim, within it and beyond it.
_WORTH_WITHIN, _WORTH_BEYOND = 0.004, 0.15
_BEAM, _LEAST_WEIGHT = 12, 0.02


@dataclass(frozen=True)
class _Choice:
    """`folds` says how many of each member's fold models are kept."""

    folds: tuple[int, ...]
    weights: np.ndarray
    regret: float


def chosen(members: Sequence[EnsembleMember], products: np.ndarray, encoder: Encoder) -> dict[int, EnsembleMember]:
    """Those to keep, by their places.

    `products` has the mean product of the departures from the ensemble for each two fold models of the members, in
    units of its squared error.
    """
    edges = np.cumsum([0, *(member.folds for member in members)])
    prices = prices_of(side_by_side(members), encoder.features(made_up_codes(encoder, None, 1)))
    reading = price_of_reading(encoder)

    def rated(folds: tuple[int, ...]) -> _Choice | None:
        kept = [place for place, count in enumerate(folds) if count]
        means = np.zeros((len(kept), edges[-1]))
        for row, place in zip(means, kept, strict=True):
            row[edges[place] : edges[place] + folds[place]] = 1 / folds[place]
        own = means @ products @ means.T
        weights = np.linalg.solve(own + (1e-3 * own.trace() / len(own) + 1e-12) * np.eye(len(own)), np.ones(len(own)))
        if not (weights := weights / weights.sum()).min() >= _LEAST_WEIGHT:
            return None
        counts = {key: len(own) for place in kept for key, own in members[place].fitted.fitted.items()}
        counts |= {members[place].fitted.nodes[-1].key: folds[place] for place in kept}
        call, row = np.array(list(counts.values())) @ [(prices[key].call, prices[key].row) for key in counts]
        shares = np.array([(reading + call) / _AIM.call, row / (_AIM.row + _AIM_FOR_A_COLUMN * len(encoder.columns))])
        excess = float(weights @ own @ weights)
        regret = np.log1p(excess) + (_WORTH_WITHIN * shares + _WORTH_BEYOND * np.log(shares.clip(1))).sum()
        return _Choice(folds, weights, regret)

    beam, best = [(0,) * len(members)], None
    while True:
        larger = {
            (*folds[:place], count + 1, *folds[place + 1 :])
            for folds in beam
            for place, count in enumerate(folds)
            if count < members[place].folds
        }
        ranked = sorted(filter(None, map(rated, sorted(larger))), key=lambda choice: choice.regret)
        if not ranked or (best and ranked[0].regret >= best.regret):
            break
        beam, best = [choice.folds for choice in ranked[:_BEAM]], ranked[0]
    assert best
    pairs = zip(np.flatnonzero(best.folds).tolist(), in_hundredths(best.weights), strict=True)
    return {place: replace(members[place].thinned_to(best.folds[place]), weight=weight) for place, weight in pairs}


def in_hundredths(weights: np.ndarray) -> list[float]:
    """As a blend's step spells them."""
    return (np.diff(np.round(100 * np.cumsum([0, *weights]))) / 100).tolist()
