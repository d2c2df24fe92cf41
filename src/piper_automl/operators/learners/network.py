"""A small neural network. scikit-learn's has neither dropout nor a rate that anneals under Adam."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from piper_automl.operators.learners.adamw import AdamW
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Integer, Range, Real
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.utils.stored_types import stored

_WARM_UP = 0.1
_FEWEST_STEPS = 60
# Gates start at 1 and have further to go than weights.
_GATE_PACE = 6

# From the last layer's outputs and the target, the slope of the loss in each output.
_Slopes = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Network(BaseEstimator):
    """ReLU layers behind one learned gate for each column, trained by AdamW for a fixed number of epochs.

    A network of numbers predicts their mean, or their `quantile`.
    """

    def __init__(
        self,
        layers: int = 2,
        units: int = 96,
        epochs: int = 30,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        dropout: float = 0.1,
        quantile: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.layers = layers
        self.units = units
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.quantile = quantile
        self.random_state = random_state

    def _fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None, outputs: int, slopes: _Slopes
    ) -> Self:
        self.scaler_ = JointScaler(X)
        points = self.scaler_.transform(X).astype(np.float32)
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight).astype(np.float32)
        # Each fold has other targets, and so another start. Their mean then gains from the variety.
        random = np.random.default_rng([self.random_state, abs(int(y @ np.arange(len(y))))])
        training = _Training([X.shape[1], *[self.units] * self.layers, outputs], self.dropout, random)
        size = min(len(y), int(np.clip(len(y) // 12, 64, 512)))
        # A large table needs fewer passes.
        steps = max(round(self.epochs * len(y) / size * min(1, (4000 / len(y)) ** 0.5)), _FEWEST_STEPS)
        for step, rows in zip(range(steps), _batches(len(y), size, random), strict=False):
            progress = (step + 0.5) / steps
            training.find_gradient(points[rows], y[rows], weights[rows], slopes)
            rate = self.learning_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
            training.descend(rate, self.weight_decay, step + 1)
        self.weights_ = [matrix.astype(float) for matrix in training.weights]
        self.weights_[0] *= (1 + _GATE_PACE * training.gates)[:, None]
        self.biases_ = [bias.astype(float) for bias in training.biases]
        return self

    def outputs(self, X: np.ndarray) -> np.ndarray:
        signal = self.scaler_.transform(X)
        for matrix, bias in zip(self.weights_[:-1], self.biases_, strict=False):
            signal = signal @ matrix
            signal += bias
            np.maximum(signal, 0, out=signal)
        return signal @ self.weights_[-1] + self.biases_[-1]


@stored("network classifier")
class NetworkClassifier(ClassifierMixin, _Network):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._fit(X, labels, sample_weight, len(self.classes_), self._slopes)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.outputs(X), axis=1)

    @staticmethod
    def _slopes(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        # The floor keeps out subnormal numbers, which are very slow.
        slopes = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -16))
        slopes /= slopes.sum(axis=1, keepdims=True)
        slopes[np.arange(len(labels)), labels] -= 1
        return slopes


@stored("network regressor")
class NetworkRegressor(RegressorMixin, _Network):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._fit(X, y.astype(np.float32), sample_weight, 1, self._slopes)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.outputs(X)[:, 0]

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        errors = outputs - target[:, None]
        return errors if self.quantile is None else (errors > 0) - np.float32(self.quantile)


class _Training:
    """All parameters are views of one array, and their gradients of another, so a step is a few operations."""

    def __init__(self, widths: list[int], dropout: float, random: np.random.Generator) -> None:
        shapes = [(widths[0],), *pairwise(widths), *((width,) for width in widths[1:])]
        edges = np.cumsum([math.prod(shape) for shape in shapes])
        self._values, self._gradient = np.zeros((2, edges[-1]), np.float32)
        self._optimizer = AdamW(edges[-1])

        def views(flat: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
            parts = [part.reshape(shape) for part, shape in zip(np.split(flat, edges[:-1]), shapes, strict=True)]
            return parts[0], parts[1 : len(widths)], parts[len(widths) :]

        self.gates, self.weights, self.biases = views(self._values)
        self._of_gates, self._of_weights, self._of_biases = views(self._gradient)
        for matrix in self.weights:
            matrix[:] = random.normal(size=matrix.shape) * math.sqrt(0.5 / len(matrix))
        self._random = random
        # Drawing a mask for each step would cost as much as the step, so each takes a stretch of this one.
        self._masks = ((random.random((1024, widths[1])) >= dropout) / (1 - dropout)).astype(np.float32)

    def find_gradient(
        self, points: np.ndarray, target: np.ndarray, weights: np.ndarray, slopes_of_loss: _Slopes
    ) -> None:
        gates = (1 + _GATE_PACE * self.gates)[:, None]
        matrices = [self.weights[0] * gates, *self.weights[1:]]
        signals, slopes = [points], []
        for matrix, bias in zip(matrices[:-1], self.biases, strict=False):
            signal = signals[-1] @ matrix
            signal += bias
            start = self._random.integers(len(self._masks) - len(points))
            slopes.append((signal > 0) * self._masks[start : start + len(points)])
            signal *= slopes[-1]
            signals.append(signal)
        error = slopes_of_loss(signals[-1] @ matrices[-1] + self.biases[-1], target)
        error *= weights[:, None]
        for layer in reversed(range(len(matrices))):
            np.matmul(signals[layer].T, error, out=self._of_weights[layer])
            error.sum(axis=0, out=self._of_biases[layer])
            if layer:
                error = error @ matrices[layer].T
                error *= slopes[layer - 1]
        np.einsum("ij,ij->i", self._of_weights[0], self.weights[0], out=self._of_gates)
        self._of_weights[0] *= gates

    def descend(self, rate: float, decay: float, step: int) -> None:
        self._optimizer.absorb(self._gradient)
        self._optimizer.move(self._values, self._gradient, rate, decay, step)


def _batches(rows: int, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from random.permutation(rows)[: rows // size * size].reshape(-1, size)


_RANGES: dict[str, Range] = {
    "layers": Integer(1, 3, 2),
    "units": Integer(32, 256, 96, log=True),
    "epochs": Integer(8, 400, 30, log=True),
    "learning_rate": Real(0.002, 0.03, 0.008, log=True),
    "weight_decay": Real(0.01, 1, 0.1, log=True),
    "dropout": Real(0, 0.4, 0.1),
}
NETWORK = tuple(
    Operator("Network", "e", fit, ranges, problems, is_random=True, family="network")
    for fit, ranges, problems in (
        (ScikitClassifier(NetworkClassifier), _RANGES, CLASSIFICATION),
        (ScikitRegressor(NetworkRegressor, takes_quantile=True), _RANGES | RESHAPED, REGRESSION),
    )
)
