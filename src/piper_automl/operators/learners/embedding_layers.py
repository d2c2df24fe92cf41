"""The layers of a network with embeddings, with their gradients and their optimizer."""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from piper_automl.operators.learners.adamw import AdamW

_WAVES, _FROM_WAVES, _FROM_LEVEL = 8, 3, 8
# Gates start at 1 and have further to go than weights.
_GATE_PACE = 6
_LARGEST_EXPONENT = 50


class Layers:
    """Inputs are `plain` columns, `numbers`, each of which also goes through waves of learned lengths, and the
    positions of levels in one table of vectors. A gate weighs each resulting column, and SiLU layers follow.

    All parameters are views of one array, so a step of the optimizer is a few operations.
    """

    def __init__(self, values: np.ndarray | None, plain: int, numbers: int, keys: int, levels: int, widths: list[int]):
        self.shape = plain, numbers, keys, levels, widths
        sizes = [plain + numbers * (1 + _FROM_WAVES) + keys * _FROM_LEVEL, *widths]
        shapes = [(numbers, 1, _WAVES), (numbers, 1, _WAVES), (numbers, _WAVES, _FROM_WAVES), (levels, _FROM_LEVEL)]
        shapes += [(sizes[0],), *pairwise(sizes), *((width,) for width in widths)]
        edges = np.cumsum([math.prod(shape) for shape in shapes])
        self.values = np.zeros(edges[-1], np.float32) if values is None else values
        parts = [part.reshape(shape) for part, shape in zip(np.split(self.values, edges[:-1]), shapes, strict=True)]
        self.frequencies, self.phases, self.mixes, self.vectors, self.gates = parts[:5]
        self.weights, self.biases = parts[5 : 5 + len(widths)], parts[5 + len(widths) :]

    def randomize(self, frequency: float, random: np.random.Generator) -> None:
        self.frequencies[:] = random.normal(0, frequency, self.frequencies.shape)
        self.phases[:] = random.uniform(-np.pi, np.pi, self.phases.shape)
        self.mixes[:] = random.normal(0, 0.5 * _WAVES**-0.5, self.mixes.shape)
        self.vectors[:] = random.normal(0, 0.02, self.vectors.shape)
        for matrix in self.weights:
            matrix[:] = random.normal(0, len(matrix) ** -0.5, matrix.shape)
        self.weights[-1] *= 0.1

    def outputs(self, plain: np.ndarray, numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.from_embedded(self.embedded(plain, numbers, levels, np.cos(self.angles(numbers))))

    def from_embedded(self, embedded: np.ndarray) -> np.ndarray:
        signal = embedded * self.openings
        for matrix, bias in zip(self.weights[:-1], self.biases, strict=False):
            signal = signal @ matrix + bias
            # In double precision, exp is three times as quick as tanh.
            signal /= 1 + np.exp(np.minimum(-signal, _LARGEST_EXPONENT))
        return signal @ self.weights[-1] + self.biases[-1]

    @property
    def openings(self) -> np.ndarray:
        return 1 + _GATE_PACE * self.gates

    def angles(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.T[:, :, None] * (2 * np.pi * self.frequencies) + self.phases

    def embedded(self, plain: np.ndarray, numbers: np.ndarray, levels: np.ndarray, waves: np.ndarray) -> np.ndarray:
        from_waves = (waves @ self.mixes).transpose(1, 0, 2).reshape(len(plain), -1)
        return np.hstack([from_waves, self.vectors[levels].reshape(len(plain), -1), numbers, plain])


class Descent:
    """AdamW on some layers. `average` follows them slowly, which stands in for a rate that anneals to a known end."""

    def __init__(self, layers: Layers, dropout: float, random: np.random.Generator) -> None:
        self.layers, self.average = layers, Layers(layers.values.copy(), *layers.shape)
        self._gradient = Layers(None, *layers.shape)
        self._optimizer = AdamW(len(layers.values))
        self._random, self.steps = random, 0
        # Drawing a mask for each step would cost as much as the step, so each takes a stretch of this one.
        self._masks = ((random.random((1024, layers.weights[0].shape[1])) >= dropout) / (1 - dropout)).astype(
            np.float32
        )

    def forward(self, plain: np.ndarray, numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
        layers = self.layers
        self._numbers, self._levels, self._angles = numbers, levels, layers.angles(numbers)
        self._waves = np.cos(self._angles)
        self._embedded = layers.embedded(plain, numbers, levels, self._waves)
        self._signals, self._slopes = [self._embedded * layers.openings], []
        for matrix, bias in zip(layers.weights[:-1], layers.biases, strict=False):
            signal = self._signals[-1] @ matrix
            signal += bias
            gate, start = _sigmoid(signal), self._random.integers(len(self._masks) - len(plain))
            kept = gate * self._masks[start : start + len(plain)]
            signal *= kept
            self._slopes.append(kept + signal * (1 - gate))
            self._signals.append(signal)
        return self._signals[-1] @ layers.weights[-1] + layers.biases[-1]

    def backward(self, error: np.ndarray) -> None:
        """From the slope of the loss in each output of the last `forward`."""
        layers, gradient = self.layers, self._gradient
        for layer in reversed(range(len(layers.weights))):
            np.matmul(self._signals[layer].T, error, out=gradient.weights[layer])
            error.sum(axis=0, out=gradient.biases[layer])
            error = error @ layers.weights[layer].T
            if layer:
                error *= self._slopes[layer - 1]
        np.einsum("ij,ij->j", error, self._embedded, out=gradient.gates)
        error *= layers.openings
        count, cells = self._numbers.shape[1], self._levels.size
        of_mixed = error[:, : count * _FROM_WAVES].reshape(len(error), count, _FROM_WAVES).transpose(1, 0, 2).copy()
        np.matmul(self._waves.transpose(0, 2, 1), of_mixed, out=gradient.mixes)
        of_angles = of_mixed @ -layers.mixes.transpose(0, 2, 1) * np.sin(self._angles)
        np.matmul(np.ones((1, len(error)), np.float32), of_angles, out=gradient.phases)
        np.matmul(self._numbers.T[:, None, :].copy(), of_angles, out=gradient.frequencies)
        if cells:
            of_vectors = error[:, count * _FROM_WAVES :][:, : self._levels.shape[1] * _FROM_LEVEL]
            uses = (np.ones(cells, np.float32), self._levels.ravel(), np.arange(cells + 1))
            gradient.vectors[:] = csr_array(uses, (cells, len(layers.vectors))).T @ of_vectors.reshape(cells, -1)

    def descend(self, rate: float, decay: float) -> None:
        self.steps += 1
        gradient, values = self._gradient.values, self.layers.values
        self._optimizer.absorb(gradient)
        # A level with few rows has small gradients. With this floor they make small steps, and are not scaled up.
        self._gradient.vectors += 0.3
        self._optimizer.move(values, gradient, rate, decay, self.steps)
        np.subtract(values, self.average.values, out=gradient)
        gradient *= 8 / (self.steps + 7)
        self.average.values += gradient


def _sigmoid(signal: np.ndarray) -> np.ndarray:
    gate = np.tanh(0.5 * signal)
    gate *= 0.5
    gate += 0.5
    return gate
