"""A neural network over all series together, which aims at the median."""

import math
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.forecasting.learners.lag_table import LagRows, Sample, future_rows
from piper_automl.forecasting.learners.regression import PooledRegression, fit_regression
from piper_automl.forecasting.panel import Panel
from piper_automl.operators.learners.backpropagation import Backpropagation, batches
from piper_automl.operators.learners.layers import Layers, LayerSizes, Relu, forward
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored

_BATCH, _FEWEST_STEPS, _MOST_STEPS = 256, 30, 2500
# The learning rate rises during this share of the training, and then falls to 0.
_RATE, _WARM_UP = 0.0035, 0.1
# The day of the year has too many values to learn the effect of each.
_MOST_CATEGORIES = 100
_ROWS_TO_STANDARDIZE = 5000
_FARTHEST_INPUT = 6


@stored("pooled network")
@dataclass(frozen=True)
class PooledNetwork:
    """Two hidden layers that correct the `regression`. They read standardized numbers, and embed each category."""

    regression: PooledRegression
    units: int
    means: np.ndarray
    spreads: np.ndarray
    values: np.ndarray | None = None

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        start = self.regression.outputs(rows)
        layers, numbers, categories = self.layers_and_inputs(rows, _numbers(rows, start))
        signal = layers.embedded(numbers, categories, layers.angles(numbers[:, :0]))
        return rows.as_forecasts(start + forward(signal, layers.gated_weights, layers.biases, Relu())[:, 0])

    def layers_and_inputs(self, rows: LagRows, numbers: np.ndarray) -> tuple[Layers, np.ndarray, np.ndarray]:
        sizes = np.array(rows.sizes, int)
        is_used = sizes <= _MOST_CATEGORIES
        shape = LayerSizes([self.units, self.units, 1], len(self.means), 0, is_used.sum(), sizes[is_used].sum())
        standard = ((numbers - self.means) / self.spreads).clip(-_FARTHEST_INPUT, _FARTHEST_INPUT)
        positions = rows.categories[:, is_used] + np.cumsum(sizes[is_used]) - sizes[is_used]
        return Layers(shape, self.values), np.ascontiguousarray(standard), positions


def fit_network(
    sample: Sample, deadline: Deadline, seed: int, units: int, epochs: float, dropout: float, weight_decay: float
) -> PooledNetwork:
    """Training ends after the epochs, or by the deadline if that is sooner. Rows that share a value count for less."""
    random = np.random.default_rng(seed)
    regression = fit_regression(sample, deadline, seed)
    start = regression.outputs(sample.rows)
    numbers = _numbers(sample.rows, start)
    some = numbers[:: 1 + len(numbers) // _ROWS_TO_STANDARDIZE]
    # A column that never varied says nothing, whatever it holds later.
    network = PooledNetwork(
        regression, units, some.mean(axis=0), np.where(np.ptp(some, axis=0), some.std(axis=0), np.inf)
    )
    layers, numbers, categories = network.layers_and_inputs(sample.rows, numbers)
    layers.vectors[:] = random.normal(0, 0.05, layers.vectors.shape)
    for matrix in layers.weights[:-1]:
        matrix[:] = random.normal(size=matrix.shape) / math.sqrt(len(matrix))

    training = Backpropagation(layers, Relu(), dropout, random)
    target, weights = (sample.target - start)[:, None], sample.weights[:, None]
    steps = np.clip(epochs * len(target) / math.sqrt(sample.repeats) / _BATCH, _FEWEST_STEPS, _MOST_STEPS)
    time = deadline.within(max(deadline.remaining, 1e-9))
    for step, rows in enumerate(batches(len(target), min(_BATCH, len(target)), random)):
        progress = max((step + 0.5) / steps, time.elapsed / time.budget)
        if progress >= 1:
            break
        errors = training.forward(numbers[rows], categories[rows] if categories.size else None) - target[rows]
        training.backward(np.sign(errors) * weights[rows])
        training.descend(_RATE * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)), weight_decay)
    return replace(network, values=layers.values)


def _numbers(rows: LagRows, start: np.ndarray) -> np.ndarray:
    levels = np.arcsinh(np.hstack([rows.levels - start[:, None], start[:, None]]))
    numbers = np.hstack([levels, rows.effects, rows.context, np.log(rows.steps[:, None])], dtype=np.float32)
    return np.where(np.isnan(numbers), np.float32(0), numbers)
