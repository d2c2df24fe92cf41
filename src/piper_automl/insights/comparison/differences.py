"""The difference between two models' scores on the same rows, with its 95% interval.

Both models are scored on the same random subsets, so the luck that they share cancels. As for a single score, the
subsets are also drawn from whole groups, periods and repeats, and the largest variance counts.

A model may win a little on most rows and lose much on a rare one, which these rows happen to lack. So each end of the
interval allows for one more row that goes against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from piper_automl.problems.classification import Classification
from piper_automl.problems.classification_scores import COST
from piper_automl.problems.decision import Decision
from piper_automl.problems.score_intervals import FEWEST_ROWS, UPPER_TAIL, jackknife_variances
from piper_automl.problems.scorer import Scorer
from piper_automl.utils.quiet import unchecked_and_quiet

ROWS = "rows"
REPEATS = "repeated rows"


@dataclass(frozen=True)
class Contestant:
    """A model's predictions for all rows of its scorer. It decides by its own rule, and pays the common `costs`."""

    scorer: Scorer
    predictions: np.ndarray
    decision: Decision
    costs: Decision

    @property
    def has_weight(self) -> np.ndarray:
        weights = self.scorer.weights
        return np.ones(len(self.predictions), bool) if weights is None else weights > 0

    def scores(self, predicted: np.ndarray, rows: np.ndarray) -> dict[str, float]:
        """Score the predictions of the rows `predicted` against the truth of `rows`, which are usually the same."""
        predictions = self.predictions[predicted]
        found = self.scorer.usual_scores(predictions, rows, self.decision)
        if self.costs.costs:
            paid = self.costs.costs_of(self.scorer.truth[rows], self.decision(predictions))
            weights = self.scorer.weights
            found[COST] = -float(np.average(paid, weights=None if weights is None else weights[rows]))
        return found

    def leaning(self, rows: np.ndarray, example: int) -> np.ndarray:
        """Return how far it leans in each row towards the class of the row `example`. Its decision counts most."""
        label = self.scorer.truth[example]
        if label >= self.predictions.shape[1]:
            return np.zeros(len(rows))
        return 2 * (self.decision(self.predictions[rows]) == label) + self.predictions[rows, label]


@dataclass(frozen=True)
class Difference:
    """Greater is better for every score, so a `difference` above 0 favours the new model.

    `limited_by` names the kind of unit whose variance was the largest, and `units` counts those.
    """

    old: float
    new: float
    interval: tuple[float, float] | None = None
    limited_by: str = ROWS
    units: int = 0

    @property
    def difference(self) -> float:
        return self.new - self.old

    @property
    def is_clearly_better(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    @property
    def is_clearly_worse(self) -> bool:
        return self.interval is not None and self.interval[1] < 0


def differences(
    old: Contestant, new: Contestant, rows: np.ndarray, ties: dict[str, np.ndarray]
) -> dict[str, Difference]:
    """Compare each score that both have on these rows, all of which have some weight.

    `ties` has, for each kind of unit that holds rows together, a label for every one of the scorers' rows.
    """

    def gains(predicted: np.ndarray, scored: np.ndarray) -> dict[str, float]:
        before, after = old.scores(predicted, scored), new.scores(predicted, scored)
        return {name: after[name] - score for name, score in before.items() if name in after}

    units = {ROWS: np.arange(len(rows))} | {kind: pd.factorize(labels[rows])[0] for kind, labels in ties.items()}
    counts = {kind: int(each.max()) + 1 for kind, each in units.items()}
    with unchecked_and_quiet():
        before, after = old.scores(rows, rows), new.scores(rows, rows)
        found = {name: Difference(score, after[name]) for name, score in before.items() if name in after}
        if len(rows) < FEWEST_ROWS or min(counts.values()) < 2:
            return found
        whole = {name: each.difference for name, each in found.items()}
        # In units of each score, so that the squares of very large or small errors stay within a float's range.
        scales = {name: max(abs(each.old), abs(each.new)) or 1 for name, each in found.items()}
        variances = {
            kind: jackknife_variances(lambda places: gains(rows[places], rows[places]), each, whole, scales)
            for kind, each in units.items()
            if kind == ROWS or counts[kind] < len(rows)
        }
        with_one_more = [gains(np.append(rows, a), np.append(rows, b)) for a, b in _telling_rows(old, new, rows)]
    for name, scale in scales.items():
        if not all(name in each for each in variances.values()):
            continue
        widened = {kind: each[name].widened for kind, each in variances.items()}
        kind = max(widened, key=widened.__getitem__)
        changes = np.array([0, *(each.get(name, whole[name]) - whole[name] for each in with_one_more)]) / scale
        changes *= len(rows) / counts.get(REPEATS, len(rows))
        if not isinstance(old.scorer.problem, Classification):  # The target might as well have been on the other side.
            changes = np.append(changes, -changes)
        below, above = (
            scale * float(change + ndtri(UPPER_TAIL) * (widened[kind] + change**2) ** 0.5)
            for change in (-changes.min(), changes.max())
        )
        interval = whole[name] - below, whole[name] + above
        found[name] = Difference(before[name], after[name], interval, kind, counts[kind])
    return found


def _telling_rows(old: Contestant, new: Contestant, rows: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield rows on which the models disagree the most, each as a row with the predictions and a row with the truth."""
    truth = old.scorer.truth[rows]
    weights = np.ones(len(rows)) if old.scorer.weights is None else old.scorer.weights[rows]
    if not isinstance(old.scorer.problem, Classification):
        answers = (each.scorer.problem.answers(each.predictions[rows], each.decision) for each in (old, new))
        first, second = (np.abs(each - truth) for each in answers)
        for size in (1, (first + second) / ((first + second).max() or 1)):  # For absolute and for squared errors.
            row = rows[(weights * np.abs(first - second) * size).argmax()]
            yield row, row
        return
    by_size = pd.Series(truth).value_counts().index
    for label in {by_size[0], by_size[-1]}:
        own = np.flatnonzero(truth == label)
        example = rows[own[np.argsort(weights[own], kind="stable")[len(own) // 2]]]
        disagreement = new.leaning(rows, example) - old.leaning(rows, example)
        yield rows[disagreement.argmin()], example
        yield rows[disagreement.argmax()], example
