"""Making class scores honest probabilities, with so few parameters that the validation rows can teach them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from piper_automl.utils.stored_types import stored

# Two parameters are settled by a sample of this many scores, which bounds the time that learning takes.
_MOST_CELLS = 60_000
# Where the validation rows are all predicted correctly, the best power is infinite.
_MOST_POWER = 50
_LEAST_SCORE = 1e-12
# A thousand rows cannot show that a class is as unlikely as one in a billion, and one such error on new rows outweighs
# all the others. So the predictions allow for this many surprises among as many rows as were validated. A whole one
# raised the log loss of nearly solved tables by 1.4%, and this share of one by less than 0.01%.
_SURPRISES = 0.03


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """Scores are raised to `power`, multiplied by the classes' shares raised to `tilt`, and made to sum to 1.

    `floor` is added to the scores first. `smoothing` is the weight that the classes' shares get in the result.
    """

    power: float
    tilt: float
    floor: float
    log_shares: np.ndarray
    smoothing: float = 0.0

    @classmethod
    def learn(
        cls,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
        trained_mix: np.ndarray,
        caution: float = 0.5,
        in_time: bool = False,
    ) -> "Calibration":
        """From out-of-fold scores, of models whose training rows had the classes in the proportions of `trained_mix`.

        The rows are weighted to those proportions. A split in time or by group would otherwise learn its own.
        `caution` is how many units of log loss, summed over the rows, a large change has to gain.

        `in_time`, it only moves the scores towards those proportions or away from them. That earlier models ran high
        or low in later periods says nothing of the next period, for which the model is fitted anew.
        """
        class_count = scores.shape[1]
        weights = np.ones(len(labels)) if weights is None else weights
        found_counts = np.bincount(labels, weights, class_count)
        wanted_counts = trained_mix * weights.sum() / (trained_mix.sum() or 1)
        weights = weights * wanted_counts[labels] / found_counts[labels].clip(_LEAST_SCORE)
        log_shares = np.log(np.where(trained_mix, wanted_counts, found_counts) + 1)
        log_shares -= log_shares.mean()
        # A forest's score of 0 means only that no tree voted for the class.
        floor = 0.02 / class_count if (scores == 0).any() else _LEAST_SCORE
        smoothing = _SURPRISES / (len(labels) + 1)
        if np.count_nonzero(np.bincount(labels, weights)) < 2:
            return cls(1.0, 0.0, floor, log_shares, smoothing)
        rows = slice(None, None, 1 + scores.size // max(_MOST_CELLS, 2000 * class_count))
        logs, labels, weights = np.log(scores[rows] + floor).T.copy(), labels[rows], weights[rows]
        of_true_class = weights @ logs[labels, np.arange(len(labels))], weights @ log_shares[labels]

        def settings_at(point: np.ndarray) -> tuple[float, float]:
            power = float(np.exp(point[0]))
            return power, 1 - power if in_time else float(point[1])

        def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            power, tilt = settings_at(point)
            logits = power * logs + tilt * log_shares[:, None]
            top = logits.max(axis=0)
            odds = np.exp(logits - top)
            total = odds.sum(axis=0)
            loss = weights @ (np.log(total) + top) - power * of_true_class[0] - tilt * of_true_class[1]
            expected = (odds * logs).sum(axis=0) @ (weights / total), (log_shares @ odds) @ (weights / total)
            slope = np.array([power * (expected[0] - of_true_class[0]), expected[1] - of_true_class[1]])
            slope = np.array([slope[0] - power * slope[1], 0]) if in_time else slope
            return (loss + caution * point @ point) / len(labels), (slope + 2 * caution * point) / len(labels)

        bounds = [(-np.log(_MOST_POWER), np.log(_MOST_POWER)), (-5, 5)]
        found = minimize(loss_and_slope, [0, 0], jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 25}).x
        return cls(*settings_at(found), floor, log_shares, smoothing)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        logits = self.power * np.log(scores + self.floor) + self.tilt * self.log_shares
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares = softmax(self.log_shares)
        return (1 - self.smoothing) * (odds / odds.sum(axis=1, keepdims=True)) + self.smoothing * shares
