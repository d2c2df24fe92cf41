"""What the rest of PIPER may ask of the thing to predict."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from piper_automl.problems.decision import Decision

Calibrator = Callable[[np.ndarray], np.ndarray]


class Problem(ABC):
    """Classification or regression on one target.

    The user's y becomes the *truth*, which scores are computed on, and that becomes the *target*, which operators
    learn. *Predictions* of it have a row for each row and `outputs` columns, and can be averaged. The *loss* is a mean
    over the rows, and steers early stopping, calibration and the ensemble.
    """

    name: ClassVar[str]
    # Differences in the loss matter less and less below this.
    small_loss: ClassVar[float]
    scores_have_a_unit: ClassVar[bool]
    # Whether each stratum holds one value of the target, rather than a range of them.
    has_discrete_target: ClassVar[bool] = False

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    @abstractmethod
    def loss_name(self) -> str: ...

    @property
    @abstractmethod
    def signature(self) -> Any:
        """What tells it from another problem with the same truth. Run folders record a digest of it."""

    @abstractmethod
    def as_data(self) -> dict[str, Any]: ...

    @abstractmethod
    def truth_of(self, y: Any) -> np.ndarray:
        """Of other rows than it was made from."""

    def truth_of_any(self, y: Any) -> np.ndarray:
        """Like `truth_of`, but a label that the problem lacks becomes -1 and is no error."""
        return self.truth_of(y)

    def taught_by(self, truth: np.ndarray) -> "Problem":
        """With what it takes from the rows to learn from, such as their scale. No other row may shape it."""
        return self

    def limited_to(self, truth: np.ndarray, follows_time: bool) -> "Problem":
        """Return it with bounds on the predictions, which are wider if these may follow a trend in time."""
        return self

    def target_of(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def learning_weights(self, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """How much each row counts in the loss, from how much it counts for the user."""
        return weights

    @abstractmethod
    def strata(self, truth: np.ndarray) -> np.ndarray:
        """A number from 0 up for each row, which folds and samples keep in proportion."""

    def is_learnable(self, target: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        """A mask of the rows that a model could get right after training on some others."""
        return np.ones(len(target), bool)

    @abstractmethod
    def statistics(self, target: np.ndarray) -> np.ndarray:
        """A few columns whose means over some rows say what the target is like there."""

    @abstractmethod
    def baseline(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The one prediction that has the least loss on all those rows."""

    @abstractmethod
    def perfect(self, target: np.ndarray) -> np.ndarray:
        """The predictions that have no loss."""

    @abstractmethod
    def guesses(self, count: int) -> np.ndarray:
        """Random predictions, to try a scorer on."""

    def bounded(self, predictions: np.ndarray) -> np.ndarray:
        """Within what the target can be."""
        return predictions

    @abstractmethod
    def repaired(self, predictions: np.ndarray) -> np.ndarray:
        """For new rows. One far outside the training data can overflow a learner, which then has no opinion on it."""

    @abstractmethod
    def answers(self, predictions: np.ndarray, decision: Decision) -> np.ndarray:
        """In the terms of the user's y."""

    @abstractmethod
    def outcomes(self, predictions: np.ndarray) -> np.ndarray:
        """The predictions as the numbers that a user reads, in a matrix of the same shape."""

    @abstractmethod
    def position_of(self, label: Any, role: str) -> int:
        """The column of the predictions that a user's label means. `role` names the label in an error."""

    @abstractmethod
    def loss_inputs(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        """One number a row, which is all that its loss needs. That of a mean of predictions is the mean of theirs."""

    @abstractmethod
    def losses(self, loss_inputs: np.ndarray) -> np.ndarray: ...

    def loss(self, predictions: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(np.average(self.losses(self.loss_inputs(predictions, target)), weights=weights))

    @property
    def calibrates_every_learner(self) -> bool:
        """Whether a learner left to itself aims at something else than the loss wants."""
        return False

    def in_users_unit(self, loss: float) -> float:
        return loss

    @abstractmethod
    def unit_of_evidence(self, loss: float) -> float:
        """At that mean loss, the gain in the total loss that makes the validation rows e times as likely."""

    @abstractmethod
    def learn_calibration(
        self,
        predictions: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray | None,
        baselines: np.ndarray,
        in_time: bool,
        caution: float = 0.5,
    ) -> Calibrator | None:
        """A correction with so few parameters that out-of-fold predictions can teach it.

        `baselines` is the sum over the rows of their folds' baselines. `caution` is the evidence that a large change
        needs.
        """


# Checks a y, and gives its problem and its truth.
ProblemReader = Callable[[Any], tuple[Problem, np.ndarray]]
