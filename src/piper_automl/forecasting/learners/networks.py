"""Two neural networks over all series together, which both aim at the median."""

import math
from dataclasses import dataclass

import numpy as np

from piper_automl.forecasting.backtests import Model
from piper_automl.forecasting.learners.history import FARTHEST, History
from piper_automl.forecasting.learners.lag_table import LagRows, future_rows
from piper_automl.forecasting.learners.pooled import PooledRegression, sample_within
from piper_automl.forecasting.learners.simple import LastValue
from piper_automl.forecasting.panel import Panel
from piper_automl.operators.learners.backpropagation import Backpropagation, batches
from piper_automl.operators.learners.layers import Layers, LayerSizes, Relu, forward
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.stored_types import stored

_BATCH = 256
_WARM_UP = 0.1
# The day of the year has too many values to learn each one's effect.
_MOST_CATEGORIES = 100


@stored("forecasting perceptron")
@dataclass(frozen=True)
class Perceptron:
    """ReLU layers that read numbers, which they standardize, and an embedding of each category."""

    values: np.ndarray
    widths: list[int]
    sizes: list[int]
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def learn(
        cls,
        numbers,
        categories,
        sizes,
        target,
        weights,
        hidden,
        steps,
        deadline,
        seed,
        rate=0.004,
        dropout=0.1,
        decay=0.1,
        standardize=True,
    ) -> "Perceptron":
        """Lower the absolute error. The rate falls to 0 by the last step, or by the deadline if that is sooner."""
        random = np.random.default_rng(seed)
        some = np.nan_to_num(numbers[:: 1 + len(numbers) // 5000])
        spreads = some.std(axis=0)
        network = cls(
            np.empty(0),
            [*hidden, target.shape[1]],
            sizes,
            some.mean(axis=0),
            np.where(spreads > 1e-20, spreads, np.inf),
        )
        layers = Layers(network._shape)
        layers.vectors[:] = random.normal(0, 0.05, layers.vectors.shape)
        for matrix in layers.weights[:-1]:
            matrix[:] = random.normal(size=matrix.shape) * math.sqrt(1 / len(matrix))
        numbers, categories = network._inputs(numbers, categories)
        training = Backpropagation(layers, Relu(), dropout, random)
        seconds = deadline.remaining
        for step, rows in enumerate(batches(len(target), min(_BATCH, len(target)), random)):
            progress = max(
                (step + 0.5) / steps, 1 - deadline.remaining / seconds if 0 < seconds < math.inf else seconds <= 0
            )
            if progress >= 1:
                break
            errors = training.forward(numbers[rows], categories[rows] if sizes else None) - target[rows]
            training.backward(np.sign(errors) * weights[rows])
            training.descend(rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)), decay)
        return cls(layers.values, network.widths, sizes, network.means, network.spreads)

    def outputs(self, numbers: np.ndarray, categories: np.ndarray) -> np.ndarray:
        layers = Layers(self._shape, self.values)
        numbers, categories = self._inputs(numbers, categories)
        signal = layers.embedded(numbers, categories, layers.angles(numbers[:, :0]))
        return forward(signal, layers.gated_weights, layers.biases, Relu())

    @property
    def _shape(self) -> LayerSizes:
        return LayerSizes(self.widths, len(self.means), 0, len(self.sizes), sum(self.sizes))

    def _inputs(self, numbers: np.ndarray, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        standard = ((np.where(np.isnan(numbers), np.float32(0), numbers) - self.means) / self.spreads).clip(-6, 6)
        return np.ascontiguousarray(standard, np.float32), categories + np.cumsum([0, *self.sizes])[:-1]


@stored("pooled network")
@dataclass(frozen=True)
class PooledNetwork:
    """It reads the table of lags, and corrects the `regression`."""

    perceptron: Perceptron
    regression: PooledRegression

    def forecast(self, panel: Panel) -> np.ndarray:
        rows = future_rows(panel)
        start = self.regression.outputs(rows, panel.horizon)
        numbers, categories, _ = _table_inputs(rows, start)
        return rows.as_forecasts(start + self.perceptron.outputs(numbers, categories)[:, 0], panel.horizon)


def fit_pooled_network(
    panel: Panel,
    seconds: float,
    seed: int,
    rows=80000,
    steps=1500,
    passes=12,
    units=96,
    memory=0.3,
    penalty=100,
    **more,
) -> Model:
    deadline = Deadline(seconds)
    sample = sample_within(panel, seconds, seed, rows, memory)
    if sample is None:
        return LastValue()
    regression = PooledRegression.learn(sample, panel.horizon, penalty)
    start = regression.outputs(sample.rows, panel.horizon)
    steps = min(steps, max(passes * len(start) / math.sqrt(sample.repeats) / _BATCH, 30))
    target = (sample.target - start)[:, None]
    perceptron = Perceptron.learn(
        *_table_inputs(sample.rows, start), target, sample.weights[:, None], [units] * 2, steps, deadline, seed, **more
    )
    return PooledNetwork(perceptron, regression)


def _table_inputs(rows: LagRows, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    levels = np.arcsinh(np.hstack([rows.levels - start[:, None], start[:, None]]))
    numbers = np.hstack([levels, rows.effects, rows.context, np.log(rows.steps[:, None])], dtype=np.float32)
    is_used = np.array(rows.sizes) <= _MOST_CATEGORIES
    return numbers, rows.categories[:, is_used], [size for size in rows.sizes if size <= _MOST_CATEGORIES]


@stored("window network")
@dataclass(frozen=True)
class WindowNetwork:
    """It reads the last `length` values of a series and forecasts all steps at once, as N-BEATS does."""

    perceptron: Perceptron
    length: int
    by_level: bool

    def forecast(self, panel: Panel) -> np.ndarray:
        series = np.arange(len(panel))
        numbers, centre, scale = _windows(
            History(panel), series, np.full(len(panel), panel.width - 1), self.length, self.by_level
        )
        return centre + scale * self.perceptron.outputs(numbers, np.empty((len(panel), 0), int))


def fit_window_network(
    panel: Panel,
    seconds: float,
    seed: int,
    horizons=3,
    steps=1000,
    passes=30,
    units=192,
    layers=3,
    memory=0.5,
    by_level=False,
    mirror=False,
    **more,
) -> Model:
    deadline = Deadline(seconds)
    history = History(panel)
    length = min(
        max(horizons * panel.horizon, min(horizons, 2 if panel.season < 30 else 1) * panel.season + 2), 512, panel.width
    )
    count = min(60_000, 6_000_000 // (length + panel.horizon))
    series, firsts = history.drawn_values(count, memory, np.random.default_rng(seed))
    cells, times = np.unique(series * panel.width + firsts - 1, return_counts=True)
    series, origins = np.divmod(cells, panel.width)
    weights = times * history.weights_at(series, origins)
    if not weights.any():
        return LastValue()
    series, origins, weights = series[weights > 0], origins[weights > 0], weights[weights > 0]
    numbers, centre, scale = _windows(history, series, origins, length, by_level)
    later = np.pad(panel.values, ((0, 0), (0, panel.horizon)), constant_values=np.nan)
    target = (later[series[:, None], origins[:, None] + np.arange(1, panel.horizon + 1)] - centre) / scale
    weights = (weights * scale[:, 0] / history.scale[series, origins])[:, None] * ~np.isnan(target)
    target = np.nan_to_num(target).clip(-FARTHEST, FARTHEST).astype(np.float32)
    if mirror:
        signs = np.where(np.arange(numbers.shape[1]) < length, -1, 1).astype(np.float32)
        numbers, target, weights = (
            np.vstack([numbers, numbers * signs]),
            np.vstack([target, -target]),
            np.vstack([weights] * 2),
        )
    steps = min(steps, max(passes * len(target) / _BATCH, 30))
    no_categories = np.empty((len(target), 0), int)
    weights = (weights / weights.mean()).astype(np.float32)
    return WindowNetwork(
        Perceptron.learn(numbers, no_categories, [], target, weights, [units] * layers, steps, deadline, seed, **more),
        length,
        by_level,
    )


def _windows(
    history: History, series: np.ndarray, origins: np.ndarray, length: int, by_level
) -> tuple[np.ndarray, ...]:
    panel = history.panel
    window = panel.filled[series[:, None], (origins[:, None] + np.arange(1 - length, 1)).clip(0)]
    centre = np.median(window[:, -3:], axis=1, keepdims=True)
    scale = history.scale[series, origins][:, None]
    size = history.size[series, origins][:, None]
    if by_level:
        scale = np.abs(window - centre).mean(axis=1, keepdims=True) + 0.5 * scale
    age = np.minimum(origins - panel.width + 1 + panel.ages[series], length)[:, None]
    numbers = np.hstack(
        [((window - centre) / scale).clip(-FARTHEST, FARTHEST), np.sqrt(scale / size), centre / size, np.log(age)],
        dtype=np.float32,
    )
    return numbers, centre, scale
