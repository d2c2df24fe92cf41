"""How well a probability puts the rows of one class first, and what each threshold would give."""

from dataclasses import dataclass

import numpy as np

from piper_automl.problems.decision import Decision

# A probability, and the weight of the rows above it that are of the class, and of those that are not.
Cut = tuple[float, float, float]

_HUNDREDTHS = np.arange(101) / 100
# Percentiles are found on a sample of about this size, since sorting all rows is slow.
_ROWS_FOR_PERCENTILES = 50_000


def cuts_of(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None, threshold: float
) -> list[Cut]:
    """Cut at each hundredth of the probability and of the rows, and at the threshold. The first is below all rows."""
    percentiles = np.quantile(probabilities[:: 1 + len(probabilities) // _ROWS_FOR_PERCENTILES], _HUNDREDTHS)
    places = np.unique([-1, *_HUNDREDTHS, *percentiles, threshold])
    weights = np.ones(len(probabilities)) if weights is None else weights
    bins = places.searchsorted(probabilities) - 1
    hits, misses = (
        np.bincount(bins, weights * each, len(places))[::-1].cumsum()[::-1].tolist()
        for each in (is_positive, ~is_positive)
    )
    return list(zip(places.tolist(), hits, misses, strict=True))


def area_under_roc(probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None) -> float:
    """Compute `roc_auc_score` without scikit-learn's checks of the input, which resampling would repeat."""
    ranks = np.unique(probabilities, return_inverse=True)[1]
    weights = np.ones(len(probabilities)) if weights is None else weights
    hits = np.bincount(ranks, weights * is_positive)
    misses = np.bincount(ranks, weights * ~is_positive)
    return float(hits @ (misses.cumsum() - misses / 2) / (hits.sum() * misses.sum()))


@dataclass(frozen=True)
class Ranking:
    """It reads the cuts of the `positive` class, and interpolates between them."""

    cuts: list[Cut]
    positive: int

    @property
    def base_rate(self) -> float:
        _, hits, misses = self.cuts[0]
        return hits / (hits + misses)

    def under(self, decision: Decision) -> dict[str, float]:
        return self.at(decision.threshold_for(self.positive), decision)

    def at(self, threshold: float, decision: Decision) -> dict[str, float]:
        """`chosen` is the share of the rows above the threshold, and `cost` is for a row, by the decision's costs.

        With no row above it, there is no precision.
        """
        places, *above = np.transpose(self.cuts)
        (_, all_hits, all_misses) = self.cuts[0]
        other = 1 - self.positive
        hits, misses = (float(np.interp(threshold, places, each)) for each in above)
        truth = np.repeat([self.positive, other], 2)
        predicted = np.tile([self.positive, other], 2)
        cost = decision.costs_of(truth, predicted) @ [hits, all_hits - hits, misses, all_misses - misses]
        return {
            "threshold": threshold,
            "chosen": (hits + misses) / (all_hits + all_misses),
            **({"precision": hits / (hits + misses)} if hits + misses else {}),
            "recall": hits / all_hits,
            "specificity": 1 - misses / all_misses,
            "cost": float(cost) / (all_hits + all_misses),
        }

    def deciles(self) -> list[dict[str, float]]:
        """Give each tenth of the rows, the likeliest first, its `rate` of the class, `lift`, and `recall` so far."""
        _, hits, misses = np.transpose(self.cuts[::-1])
        recalls = np.interp(np.arange(11) / 10, (hits + misses) / (hits[-1] + misses[-1]), hits / hits[-1])
        return [
            {"rate": lift * self.base_rate, "lift": lift, "recall": recall}
            for lift, recall in zip((10 * np.diff(recalls)).tolist(), recalls[1:].tolist(), strict=True)
        ]
