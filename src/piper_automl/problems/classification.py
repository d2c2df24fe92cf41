"""The problem of predicting a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.errors import PiperError, quoted
from piper_automl.problems.calibration import Calibration
from piper_automl.problems.decision import Decision
from piper_automl.problems.labels import encode_labels, positions_among, positive_position
from piper_automl.problems.problem import Calibrator, Problem
from piper_automl.utils.stored_types import stored

# Feature generators describe the target by the shares of at most this many classes, which bounds their columns.
MOST_STATISTICS = 6
# No row may cost the ensemble more than 14 nats, or one that every member gets wrong would decide the weights.
LEAST_PROBABILITY = 1e-6


@stored("classification")
@dataclass(frozen=True, eq=False)
class Classification(Problem):
    """The truth and the target are positions in `classes`, predictions are probabilities, and the loss is log loss.

    `positive` is the class that the user named, and `commonest` has some of the classes, the commonest first.
    """

    classes: np.ndarray
    positive: int | None = None
    commonest: tuple[int, ...] = (0,)

    name = "classification"
    small_loss = 0.03
    scores_have_a_unit = False
    has_discrete_target = True

    @classmethod
    def learn(cls, y: Any, positive_class: Any = None) -> tuple["Classification", np.ndarray]:
        classes, labels = encode_labels(y)
        commonest = np.argsort(-np.bincount(labels), kind="stable")[: min(len(classes) - 1, MOST_STATISTICS)]
        return cls(classes, positive_position(classes, positive_class), tuple(commonest.tolist())), labels

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def loss_name(self) -> str:
        return "log_loss"

    @property
    def signature(self) -> Any:
        return self.classes.tolist()

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.classes]

    def as_data(self) -> dict[str, Any]:
        return {"name": self.name, "classes": self.class_names}

    def truth_of(self, y: Any) -> np.ndarray:
        labels = positions_among(self.classes, y)
        if (labels < 0).any():
            raise PiperError(
                f"Every label must be one of {quoted(self.signature)}; got {np.asarray(y)[labels < 0][0]!r}"
            )
        return labels

    def truth_of_any(self, y: Any) -> np.ndarray:
        return positions_among(self.classes, y)

    def strata(self, truth: np.ndarray) -> np.ndarray:
        return truth

    def is_learnable(self, target: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
        return np.isin(target, trained_on)

    def statistics(self, target: np.ndarray) -> np.ndarray:
        return (target[:, None] == self.commonest).astype(float)

    def baseline(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        counts = np.bincount(target, weights, self.outputs)
        return counts / (counts.sum() or 1)

    def perfect(self, target: np.ndarray) -> np.ndarray:
        return (target[:, None] == np.arange(self.outputs)).astype(float)

    def guesses(self, count: int) -> np.ndarray:
        return np.random.default_rng(0).dirichlet(np.ones(self.outputs), count)

    def repaired(self, predictions: np.ndarray) -> np.ndarray:
        totals = predictions.sum(axis=1, keepdims=True)
        return np.where(np.isfinite(totals) & (totals > 0), predictions / totals, 1 / self.outputs)

    def answers(self, predictions: np.ndarray, decision: Decision) -> np.ndarray:
        return self.classes[decision(predictions)]

    def outcomes(self, predictions: np.ndarray) -> np.ndarray:
        return predictions.astype(float)

    def position_of(self, label: Any, role: str) -> int:
        if np.ndim(label) or (position := int(positions_among(self.classes, [label])[0])) < 0:
            raise PiperError(f"{role} must be one of {quoted(self.signature)}; got {label!r}")
        return position

    def loss_inputs(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return predictions[np.arange(len(target)), target].clip(LEAST_PROBABILITY)

    def losses(self, loss_inputs: np.ndarray) -> np.ndarray:
        return -np.log(loss_inputs)

    def loss(self, predictions: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> float:
        return log_loss(predictions, target, weights)

    def unit_of_evidence(self, loss: float) -> float:
        return 1

    def learn_calibration(
        self,
        predictions: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray | None,
        baselines: np.ndarray,
        in_time: bool,
        caution: float = 0.5,
    ) -> Calibrator | None:
        return Calibration.learn(predictions, target, weights, baselines, caution, in_time)


def log_loss(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Compute scikit-learn's log loss without its checks of the input, which cost more than a small fit."""
    of_true_class = probabilities[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
    return float(np.average(-np.log(of_true_class), weights=weights))
