"""The interface through which the rest of PIPER handles classification and regression alike."""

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
    # The column to which predictions are proportional, if there is one.
    exposure: str | None = None

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @property
    @abstractmethod
    def loss_name(self) -> str: ...

    @property
    @abstractmethod
    def signature(self) -> Any:
        """Data that tells it from another problem with the same truth. Run folders record a digest of it."""

    @abstractmethod
    def as_data(self) -> dict[str, Any]: ...

    @abstractmethod
    def truth_of(self, y: Any) -> np.ndarray:
        """Return the truth of other rows than those that the problem was made from."""

    def truth_of_any(self, y: Any) -> np.ndarray:
        """Do as `truth_of` does, but turn an unknown label into -1 rather than raise an error."""
        return self.truth_of(y)

    def taught_by(self, truth: np.ndarray) -> "Problem":
        """Return it with what it learns from the training rows, such as their scale. No other row may shape it."""
        return self

    def limited_to(self, truth: np.ndarray, follows_time: bool) -> "Problem":
        """Return it with bounds on the predictions, which are wider if these may follow a trend in time."""
        return self

    def with_rates_of(self, truth: np.ndarray, exposure: Any) -> "Problem":
        """Return it with what it learns from the training rows' exposure. Here and below, that may be None."""
        return self

    @property
    def for_operators(self) -> "Problem":
        """The problem that operators solve. With an exposure, they predict rates."""
        return self

    def per_exposure(
        self, target: np.ndarray, weights: np.ndarray | None, exposure: Any
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the target and the weights that operators learn from."""
        return target, weights

    def times_exposure(self, predictions: Any, exposure: Any) -> Any:
        """Turn an operator's predictions into those of the target. It also serves ONNX's tensors."""
        return predictions

    def target_of(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def learning_weights(self, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """Return how much each row counts in the loss, given how much it counts for the user."""
        return weights

    @abstractmethod
    def strata(self, truth: np.ndarray) -> np.ndarray:
        """Number each row's stratum from 0 up. Folds and samples keep the strata in proportion."""

    def is_learnable(self, target: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that a model could get right after training on some others."""
        return np.ones(len(target), bool)

    @abstractmethod
    def statistics(self, target: np.ndarray) -> np.ndarray:
        """Return a few columns whose means over some rows say what the target is like there."""

    @abstractmethod
    def baseline(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the one prediction that has the least loss on all those rows."""

    @abstractmethod
    def perfect(self, target: np.ndarray) -> np.ndarray:
        """Return the predictions that have no loss."""

    @abstractmethod
    def guesses(self, count: int) -> np.ndarray:
        """Return random predictions, to try a scorer on."""

    def bounded(self, predictions: np.ndarray) -> np.ndarray:
        """Keep the predictions within what the target can be."""
        return predictions

    @abstractmethod
    def repaired(self, predictions: np.ndarray) -> np.ndarray:
        """Replace predictions that are not finite. A row far outside the training data can overflow a learner."""

    @abstractmethod
    def answers(self, predictions: np.ndarray, decision: Decision) -> np.ndarray:
        """Return the predicted classes or numbers, in the terms of the user's y."""

    @abstractmethod
    def outcomes(self, predictions: np.ndarray) -> np.ndarray:
        """Return the predictions as the numbers that a user reads, in a matrix of the same shape."""

    @abstractmethod
    def position_of(self, label: Any, role: str) -> int:
        """Return the column of the predictions that a user's label means. `role` names the label in an error."""

    @abstractmethod
    def loss_inputs(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the one number of each row that its loss needs. It is linear in the predictions."""

    @abstractmethod
    def losses(self, loss_inputs: np.ndarray) -> np.ndarray: ...

    def loss_factors(self, target: np.ndarray) -> np.ndarray:
        """A row's loss is its entry in `losses` times this. A deviance needs it, since it depends on two numbers."""
        return np.ones(len(target))

    def loss(self, predictions: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(np.average(self.losses(self.loss_inputs(predictions, target)), weights=weights))

    @property
    def calibrates_every_learner(self) -> bool:
        """Whether a learner that is left to itself aims at something other than the loss."""
        return False

    def in_users_unit(self, loss: float) -> float:
        return loss

    @abstractmethod
    def unit_of_evidence(self, loss: float) -> float:
        """Return the gain in the total loss that, at that mean loss, makes the validation rows e times as likely."""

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
        """Learn a correction with so few parameters that out-of-fold predictions can teach it.

        `baselines` is the sum over the rows of their folds' baselines. `caution` is the evidence that a large change
        needs.
        """


# A function that checks a y, and returns its problem and its truth.
ProblemReader = Callable[[Any], tuple[Problem, np.ndarray]]
