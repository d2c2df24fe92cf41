"""How well class scores predict some labels, as plain data."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.evaluation.scoring import Scorer, log_loss
from piper_automl.evaluation.task import unchecked_and_quiet

_BINS = 10


@dataclass(frozen=True)
class Assessment:
    """`scores` and `baseline` go by the names of scikit-learn's scorers. The baseline predicts the classes' shares.

    `confusion` has a true class, a predicted one and a count of rows. `calibration` has, for each tenth of the
    probabilities, their mean, the share of rows for which they came true, and the rows. Those probabilities are of the
    `positive` class, or of the predicted one where there are more than two. `new_classes` are those that the model
    lacks, which are numbered after its own. `period` is the span of the rows, if they are ordered in time.
    """

    rows: int
    scores: dict[str, float]
    baseline: dict[str, float]
    confusion: list[tuple[int, int, int]]
    calibration: list[tuple[float, float, int]]
    positive: int | None
    new_classes: tuple[str, ...] = ()
    period: str | None = None

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        rows: np.ndarray,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray | None,
        decision: Decision,
    ) -> "Assessment":
        """The arguments are those of a `Scorer`'s call."""
        class_count, predicted = scores.shape[1], decision(scores)
        shares = np.bincount(labels, weights, class_count)[:class_count] + np.finfo(float).tiny
        trivial = np.broadcast_to(shares / shares.sum(), scores.shape)
        pairs, counts = np.unique(labels * class_count + predicted, return_counts=True)
        confusion = np.column_stack([*np.divmod(pairs, class_count), counts]).tolist()
        positive = None if class_count > 2 else 1 if scorer.positive is None else scorer.positive
        claimed = predicted if positive is None else np.full(len(labels), positive)
        calibration = _calibration(scores[np.arange(len(labels)), claimed], labels == claimed, weights)
        own = _scores(scorer, rows, scores, labels, weights, decision)
        baseline = _scores(scorer, rows, trivial, labels, weights, MOST_LIKELY)
        return cls(len(labels), own, baseline, confusion, calibration, positive, tuple(map(str, scorer.new_classes)))

    @classmethod
    def from_data(cls, data: dict[str, Any] | None) -> "Assessment | None":
        return cls(**data) if data else None


def _scores(
    scorer: Scorer,
    rows: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    decision: Decision,
) -> dict[str, float]:
    is_right, name = decision(scores) == labels, scorer.name
    sizes, hits = np.bincount(labels, weights), np.bincount(labels, is_right * (1 if weights is None else weights))
    found = {
        "accuracy": hits.sum() / sizes.sum(),
        "balanced_accuracy": (hits[sizes > 0] / sizes[sizes > 0]).mean(),
        "neg_log_loss": -log_loss(scorer.with_new_classes(scores), labels, weights),
    }
    if scores.shape[1] == np.count_nonzero(sizes[:2]) == 2:
        positive = 1 if scorer.positive is None else scorer.positive
        found["roc_auc"] = roc_auc_score(labels == positive, scores[:, positive], sample_weight=weights)
    if name not in found:
        with suppress(Exception), unchecked_and_quiet():  # The scorer may be the user's, or need every class.
            found[name] = scorer(rows, scores, labels, weights, decision)
    return {each: float(found[each]) for each in sorted(found, key=name.__ne__) if np.isfinite(found[each])}


def _calibration(
    claims: np.ndarray, came_true: np.ndarray, weights: np.ndarray | None
) -> list[tuple[float, float, int]]:
    weights = np.ones(len(claims)) if weights is None else weights
    bins = np.minimum(claims * _BINS, _BINS - 1).astype(int)
    total, claimed, true, rows = (
        np.bincount(bins, each) for each in (weights, weights * claims, weights * came_true, None)
    )
    return [(float(claimed[i] / total[i]), float(true[i] / total[i]), int(rows[i])) for i in np.flatnonzero(total)]
