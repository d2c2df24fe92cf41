"""The rows that trials are scored on, and what is known of them before any trial."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.problem import Problem
from piper_automl.problems.scorer import Scorer
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.splits import Fold


@dataclass(frozen=True)
class Validation:
    """The validation rows of a run, and the means to score predictions for them.

    `scorer`, `table_target` and `table_weights` cover all the table's rows. The weights are those of the loss.
    """

    scorer: Scorer
    table_target: np.ndarray
    table_weights: np.ndarray | None
    plans: tuple[FoldPlan, ...]

    @property
    def problem(self) -> Problem:
        return self.scorer.problem

    @cached_property
    def rows(self) -> np.ndarray:
        """The table's rows that are scored, plan after plan. Sampled and nested plans score the same ones."""
        return np.concatenate([plan.rows[plan.scored] for plan in self.plans])

    @cached_property
    def target(self) -> np.ndarray:
        return self.table_target[self.rows]

    @cached_property
    def weights(self) -> np.ndarray | None:
        return self.weights_of(self.rows)

    @cached_property
    def learnable_weights(self) -> np.ndarray:
        """The weights, but 0 for a row whose target its fold could not have learned.

        Such a row says nothing of a model that is refitted on all rows.
        """
        target = self.table_target
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        is_learnable = np.concatenate(
            [self.problem.is_learnable(target[valid], target[train]) for train, valid in self._folds()]
        )
        return weights * is_learnable if weights[is_learnable].any() else weights

    @property
    def baseline(self) -> np.ndarray:
        """For each row, the constant prediction that its fold's training rows give. It is too large to keep."""
        folds = self._folds()
        own = [self.constant_for(train) for train, _ in folds]
        return self.times_exposure(np.repeat(own, [len(valid) for _, valid in folds], axis=0), self.rows)

    def constant_for(self, rows: np.ndarray) -> np.ndarray:
        """Return the one output of a learner that suits those rows of the table best."""
        known = self.table_target[rows], self._weights_to_train_with(rows), self.scorer.exposure_of(rows)
        return self.problem.for_operators.bounded(self.problem.baseline(*self.problem.per_exposure(*known)))

    def times_exposure(self, output: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Turn a learner's output for those rows of the table into predictions."""
        return self.problem.times_exposure(output, self.scorer.exposure_of(rows))

    @cached_property
    def perfect_score(self) -> float:
        """The score of perfect predictions, or 0 if the scorer cannot score them."""
        return self.score_or_none(self.problem.perfect(self.target)) or 0

    @cached_property
    def unit_of_scores(self) -> float:
        """How far a poor score is from a perfect one. Some optimizers expect that to be about 1."""
        baseline = self.score_or_none(self.baseline) if self.problem.scores_have_a_unit else None
        return 1 if baseline is None else abs(self.perfect_score - baseline) or 1

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.table_weights is None else self.table_weights[rows]

    def loss(self, predictions: np.ndarray) -> float:
        return self.problem.loss(predictions, self.target, self.weights)

    def score_and_loss(self, predictions: np.ndarray, rows: np.ndarray | None = None) -> tuple[float, float]:
        """Score predictions for the validation rows, or for other `rows` of the table. With no rows, both are NaN."""
        rows = self.rows if rows is None else rows
        if not len(rows):
            return math.nan, math.nan
        with unchecked_and_quiet():
            score = self.scorer(predictions, rows)
        if not math.isfinite(score):
            raise ValueError(f"the scorer returned {score}")
        return score, self.problem.loss(predictions, self.table_target[rows], self.weights_of(rows))

    def score_or_none(
        self, predictions: np.ndarray, rows: np.ndarray | None = None, decision: Decision = PLAIN_DECISION
    ) -> float | None:
        """Return a score that only guides a choice, or None if the scorer fails, which must not fail the fit."""
        try:
            with unchecked_and_quiet():
                score = self.scorer(predictions, self.rows if rows is None else rows, decision)
        except Exception:  # The scorer may be the user's.
            return None
        return score if math.isfinite(score) else None

    def _folds(self) -> list[Fold]:
        return [(plan.rows[train], plan.rows[valid]) for plan in self.plans for train, valid in plan.final]

    def _weights_to_train_with(self, rows: np.ndarray) -> np.ndarray | None:
        weights = self.weights_of(rows)
        return weights if weights is not None and weights.any() else None
