"""Training the layers of a neural network by backpropagation, with dropout and AdamW."""

import math
from collections.abc import Iterator

import numpy as np

from piper_automl.operators.learners.layers import COLUMNS_PER_CATEGORY, COLUMNS_PER_NUMBER, Activation, Layers

# Adam's two rates of decay. The second is lower than usual, since a fit may take only some hundred steps.
_MOMENTUM = 0.9
_MEMORY = 0.98
# A category with few rows has small gradients, which Adam would scale up. This is added to its divisor.
_DAMPING_OF_VECTORS = 0.3
# Drawing a dropout mask for each step would cost as much as the step, so each takes a stretch of so many rows.
_MASK_ROWS = 1024


class Backpropagation:
    """One step is `forward`, `backward` and `descend`, which changes the layers in place."""

    def __init__(self, layers: Layers, activation: Activation, dropout: float, random: np.random.Generator) -> None:
        self.layers = layers
        self.gradient = Layers(layers.sizes)
        self.steps = 0
        self._activation = activation
        self._random = random
        self._mean_gradient, self._mean_square = np.zeros((2, len(layers.values)), np.float32)
        is_kept = random.random((_MASK_ROWS, layers.sizes.widths[0])) >= dropout
        self._masks = (is_kept / (1 - dropout)).astype(np.float32)

    def forward(self, scaled: np.ndarray, categories: np.ndarray | None = None) -> np.ndarray:
        """Return the outputs for a batch, and remember what `backward` needs."""
        layers = self.layers
        signal = scaled
        if categories is not None:
            self._numbers = scaled[:, : layers.sizes.numbers]
            self._categories = categories
            self._angles = layers.angles(self._numbers)
            self._waves = np.cos(self._angles)
            signal = layers.embedded(scaled, categories, self._waves)
        self._weights = layers.gated_weights
        self._signals = [signal]
        self._slopes = []
        for matrix, bias in zip(self._weights[:-1], layers.biases, strict=False):
            signal = signal @ matrix
            signal += bias
            start = self._random.integers(_MASK_ROWS - len(signal))
            self._slopes.append(self._activation.train(signal, self._masks[start : start + len(signal)]))
            self._signals.append(signal)
        return signal @ self._weights[-1] + layers.biases[-1]

    def backward(self, error: np.ndarray) -> None:
        """Fill the `gradient`, from the slope of the loss in each output of the last `forward`."""
        layers, gradient = self.layers, self.gradient
        for layer in reversed(range(len(self._weights))):
            np.matmul(self._signals[layer].T, error, out=gradient.weights[layer])
            error.sum(axis=0, out=gradient.biases[layer])
            if layer:
                error = error @ self._weights[layer].T
                error *= self._slopes[layer - 1]
        np.einsum("ij,ij->i", gradient.weights[0], layers.weights[0], out=gradient.gates)
        gradient.weights[0] *= layers.gate_openings
        if layers.sizes.embedded:
            self._backward_through_embeddings(error @ self._weights[0][: layers.sizes.embedded].T)

    def descend(self, rate: float, decay: float) -> None:
        """Take a step of AdamW. It works in the gradient's own memory."""
        self.steps += 1
        gradient = self.gradient.values
        gradient += 1e-12  # Otherwise the means of an unused weight would fade into slow, subnormal numbers.
        self._mean_gradient *= _MOMENTUM
        self._mean_gradient += gradient
        self._mean_square *= _MEMORY
        self._mean_square += np.square(gradient, out=gradient)
        divisors = np.sqrt(self._mean_square, out=gradient)
        divisors += 1e-5
        self.gradient.vectors += _DAMPING_OF_VECTORS
        change = np.divide(self._mean_gradient, divisors, out=divisors)
        unbiasing = (1 - _MOMENTUM) / (1 - _MOMENTUM**self.steps) * math.sqrt((1 - _MEMORY**self.steps) / (1 - _MEMORY))
        change *= rate * unbiasing
        self.layers.values *= 1 - rate * decay
        self.layers.values -= change

    def _backward_through_embeddings(self, error: np.ndarray) -> None:
        layers, gradient = self.layers, self.gradient
        rows, numbers = self._numbers.shape
        of_numbers = error[:, : numbers * COLUMNS_PER_NUMBER]
        of_mixed = of_numbers.reshape(rows, numbers, COLUMNS_PER_NUMBER).transpose(1, 0, 2).copy()
        np.matmul(self._waves.transpose(0, 2, 1), of_mixed, out=gradient.mixes)
        of_angles = of_mixed @ -layers.mixes.transpose(0, 2, 1) * np.sin(self._angles)
        np.matmul(np.ones((1, rows), np.float32), of_angles, out=gradient.phases)
        np.matmul(self._numbers.T[:, None, :].copy(), of_angles, out=gradient.frequencies)
        of_vectors = error[:, numbers * COLUMNS_PER_NUMBER :]
        cells = self._categories[:, :, None] * COLUMNS_PER_CATEGORY + np.arange(COLUMNS_PER_CATEGORY)
        sums = np.bincount(cells.ravel(), of_vectors.ravel(), gradient.vectors.size)
        gradient.vectors[:] = sums.reshape(gradient.vectors.shape)


def generator_for(seed: int, target: np.ndarray) -> np.random.Generator:
    """Each fold has other targets, and so another start. The mean of the folds' networks gains from the variety."""
    return np.random.default_rng([seed, abs(int(target @ np.arange(len(target))))])


def batches(rows: int, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the rows of each batch, through one shuffled epoch after another."""
    while True:
        yield from random.permutation(rows)[: rows // size * size].reshape(-1, size)


def log_loss_slopes(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    # The floor keeps out subnormal numbers, which are very slow.
    slopes = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -16))
    slopes /= slopes.sum(axis=1, keepdims=True)
    slopes[np.arange(len(labels)), labels] -= 1
    return slopes


def regression_slopes(outputs: np.ndarray, target: np.ndarray, quantile: float | None) -> np.ndarray:
    """The slopes of the squared error, or of the pinball loss if there is a `quantile`."""
    errors = outputs - target[:, None].astype(np.float32)
    return errors if quantile is None else (errors > 0) - np.float32(quantile)
