"""The parameters and the forward pass that both neural networks share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from piper_automl.utils.onnx_graph.tensor import flattened, look_up

# An embedded number goes through so many cosine waves, which are then mixed into a few columns. An embedded category
# has a vector of some columns. The width of the first layer, and so the time of a step, grows with all three. Stored
# networks depend on them.
WAVES = 8
COLUMNS_PER_NUMBER = 3
COLUMNS_PER_CATEGORY = 8
# Gates start at 1 and have further to go than weights, so each step moves them so many times as far.
_GATE_PACE = 6


class Relu:
    """Calling an activation may overwrite its argument. `train` also applies dropout, and returns the slopes."""

    def __call__(self, signal: Any) -> Any:
        return np.maximum(signal, 0, out=signal)

    def train(self, signal: np.ndarray, dropout_mask: np.ndarray) -> np.ndarray:
        slopes = (signal > 0) * dropout_mask
        signal *= slopes
        return slopes


class Silu:
    """The signal times its sigmoid."""

    def __call__(self, signal: Any) -> Any:
        signal /= self._inverse_sigmoid(signal)
        return signal

    def train(self, signal: np.ndarray, dropout_mask: np.ndarray) -> np.ndarray:
        inverse = self._inverse_sigmoid(signal)
        slopes = dropout_mask / inverse
        signal *= slopes
        slopes += signal
        slopes -= np.divide(signal, inverse, out=inverse)
        return slopes

    @staticmethod
    def _inverse_sigmoid(signal: Any) -> Any:
        # The cap keeps the result finite, and keeps subnormal numbers, which are very slow, out of its inverse.
        inverse = np.minimum(-signal, 50)
        np.exp(inverse, out=inverse)
        inverse += 1
        return inverse


Activation = Relu | Silu


def forward(signal: Any, weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], activation: Activation) -> Any:
    """Pass an array or a tensor through dense layers. The last layer has no activation."""
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        signal = signal @ matrix
        signal += bias
        signal = activation(signal)
    return signal @ weights[-1] + biases[-1]


class LayerSizes(NamedTuple):
    """The `widths` of the dense layers, and the counts of the three kinds of columns that the first one reads.

    `plain` columns are read as they are. Each of the `numbers` is also embedded, by waves of learned lengths. Each of
    the `categories` holds a position in one shared table of so many `vectors`.
    """

    widths: Sequence[int]
    plain: int
    numbers: int = 0
    categories: int = 0
    vectors: int = 0

    @property
    def embedded(self) -> int:
        """The number of columns that the embeddings give. They come first."""
        return self.numbers * COLUMNS_PER_NUMBER + self.categories * COLUMNS_PER_CATEGORY


class Layers:
    """Embeddings, a gate that weighs each resulting column, and dense layers.

    All parameters are views of the one array `values`, so that a step of the optimizer takes only a few operations.
    """

    def __init__(self, sizes: LayerSizes, values: np.ndarray | None = None) -> None:
        self.sizes = sizes
        inputs = sizes.embedded + sizes.numbers + sizes.plain
        shapes = [
            (sizes.numbers, 1, WAVES),
            (sizes.numbers, 1, WAVES),
            (sizes.numbers, WAVES, COLUMNS_PER_NUMBER),
            (sizes.vectors, COLUMNS_PER_CATEGORY),
            (inputs,),
            *pairwise([inputs, *sizes.widths]),
            *((width,) for width in sizes.widths),
        ]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        self.values = np.zeros(ends[-1], np.float32) if values is None else values
        parts = [part.reshape(shape) for part, shape in zip(np.split(self.values, ends[:-1]), shapes, strict=True)]
        self.frequencies, self.phases, self.mixes, self.vectors, self.gates, *dense = parts
        self.weights = dense[: len(sizes.widths)]
        self.biases = dense[len(sizes.widths) :]

    @property
    def gate_openings(self) -> np.ndarray:
        """The factor of each row of the first weight matrix."""
        return (1 + _GATE_PACE * self.gates)[:, None]

    @property
    def gated_weights(self) -> list[np.ndarray]:
        return [self.weights[0] * self.gate_openings, *self.weights[1:]]

    def angles(self, numbers: np.ndarray) -> np.ndarray:
        """For each number, row and wave."""
        return numbers.T[:, :, None] * (2 * np.pi * self.frequencies) + self.phases

    def embedded(self, scaled: np.ndarray, categories: np.ndarray, waves: np.ndarray) -> np.ndarray:
        """Return the input of the first dense layer. `scaled` has the numbers and then the plain columns."""
        if not self.sizes.embedded:
            return scaled
        from_waves = flattened((waves @ self.mixes).transpose(1, 0, 2))
        return np.hstack([from_waves, flattened(look_up(self.vectors, categories)), scaled])
