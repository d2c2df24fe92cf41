"""A small neural network. scikit-learn's has neither dropout nor a rate that anneals under Adam."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from piper_automl.operators.scalers import JointScaler

_WARM_UP = 0.1
_MOMENTUM, _MEMORY = 0.9, 0.98
_FEWEST_STEPS = 60
# Gates start at 1 and have further to go than weights.
_GATE_PACE = 6


class Network(ClassifierMixin, BaseEstimator):
    """ReLU layers behind one learned gate for each column, trained by AdamW for a fixed number of epochs."""

    def __init__(
        self,
        layers: int = 2,
        units: int = 96,
        epochs: int = 30,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        dropout: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.layers = layers
        self.units = units
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.scaler_ = JointScaler(X)
        points = self.scaler_.transform(X).astype(np.float32)
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight).astype(np.float32)
        # Each fold has other labels, and so another start. Their mean then gains from the variety.
        random = np.random.default_rng([self.random_state, int(labels @ np.arange(len(labels)))])
        training = _Training([X.shape[1], *[self.units] * self.layers, len(self.classes_)], self.dropout, random)
        size = min(len(y), int(np.clip(len(y) // 12, 64, 512)))
        # A large table needs fewer passes.
        steps = max(round(self.epochs * len(y) / size * min(1, (4000 / len(y)) ** 0.5)), _FEWEST_STEPS)
        for step, rows in zip(range(steps), _batches(len(y), size, random), strict=False):
            progress = (step + 0.5) / steps
            training.find_gradient(points[rows], labels[rows], weights[rows])
            rate = self.learning_rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
            training.descend(rate, self.weight_decay, step + 1)
        self.weights_ = [matrix.astype(float) for matrix in training.weights]
        self.weights_[0] *= (1 + _GATE_PACE * training.gates)[:, None]
        self.biases_ = [bias.astype(float) for bias in training.biases]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        signal = self.scaler_.transform(X)
        for matrix, bias in zip(self.weights_[:-1], self.biases_, strict=False):
            signal = signal @ matrix
            signal += bias
            np.maximum(signal, 0, out=signal)
        return softmax(signal @ self.weights_[-1] + self.biases_[-1], axis=1)


class _Training:
    """All parameters are views of one array, and their gradients of another, so a step is a few operations."""

    def __init__(self, widths: list[int], dropout: float, random: np.random.Generator) -> None:
        shapes = [(widths[0],), *pairwise(widths), *((width,) for width in widths[1:])]
        edges = np.cumsum([math.prod(shape) for shape in shapes])
        self._values, self._gradient, self._mean, self._square = np.zeros((4, edges[-1]), np.float32)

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

    def find_gradient(self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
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
        error = signals[-1] @ matrices[-1] + self.biases[-1]
        # The floor keeps out subnormal numbers, which are very slow.
        error = np.exp(np.maximum(error - error.max(axis=1, keepdims=True), -16))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(labels)), labels] -= 1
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
        gradient = self._gradient
        gradient += 1e-12  # Or the averages of an unused weight would fade into subnormal numbers.
        self._mean *= _MOMENTUM
        self._mean += gradient
        self._square *= _MEMORY
        self._square += np.square(gradient, out=gradient)
        np.sqrt(self._square, out=gradient)
        gradient += 1e-5
        np.divide(self._mean, gradient, out=gradient)
        unbiasing = (1 - _MOMENTUM) / (1 - _MOMENTUM**step) * math.sqrt((1 - _MEMORY**step) / (1 - _MEMORY))
        gradient *= rate * unbiasing
        self._values *= 1 - rate * decay
        self._values -= gradient


def _batches(rows: int, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from random.permutation(rows)[: rows // size * size].reshape(-1, size)
