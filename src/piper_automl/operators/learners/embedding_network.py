"""A network after RealMLP (Holzmüller et al., NeurIPS 2024), with learned embeddings of numbers and of all levels.

It trains until the validation rows gain no more, and so needs no number of epochs.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.keys import Key, cells_of
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.learners.embedding_layers import Descent, Layers
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.learners.rounds import Schedule, train_together
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer, Range, Real
from piper_automl.operators.scalers.robust import SquashingScaler
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

_MOST_EMBEDDED_NUMBERS, _MOST_LEVELS, _FEWEST_ROWS_OF_A_LEVEL = 64, 3000, 25
# A category of up to so many levels keeps its indicators, and so does one whose levels have few rows.
_FEW_LEVELS = 8
_STEPS_A_ROUND, _STEPS_TO_WARM_UP, _STEPS_TO_HALVE_THE_RATE = 30, 20, 3000
_SCHEDULE = Schedule(patience=8, between_looks=2, without_validation=20)
# So few that a layer's signals stay in the processor's cache.
_ROWS_AT_ONCE = 128


@stored("network inputs")
@dataclass(frozen=True)
class NetworkInputs:
    """The `columns` of the dense view are scaled, and the `embedded` ones among them are numbers."""

    columns: np.ndarray
    scaler: SquashingScaler
    embedded: np.ndarray
    keys: list[Key]
    levels: Lookup

    @classmethod
    def of(cls, features: Features) -> "NetworkInputs":
        is_dense, keys = np.ones(features.dense.shape[1], bool), []
        for block, start in zip(features.blocks, features.starts, strict=True):
            if _is_embedded(block) and len(features) >= 2 * _FEWEST_ROWS_OF_A_LEVEL * block.indicators:
                is_dense[start : start + block.indicators] = False
                keys.append(Key(block.name, block.name, "level"))
            elif block.kind == "text":  # It would learn their many words by heart.
                is_dense[start + 1 : start + block.width] = False
        scaler = SquashingScaler().fit(features.dense[:, is_dense])
        levels = Lookup.of_commonest(
            cells_of(features, [(key,) for key in keys]), _MOST_LEVELS, _FEWEST_ROWS_OF_A_LEVEL
        )
        return cls(np.flatnonzero(is_dense), scaler, scaler.columns_[:_MOST_EMBEDDED_NUMBERS], keys, levels)

    def __call__(self, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `Layers` takes them. Each category has one more vector, for all its rare and new levels."""
        scaled = self.scaler.transform(features.dense[:, self.columns]).clip(-10, 10).astype(np.float32)
        levels, is_plain = np.empty((len(features), len(self.keys)), np.int32), np.ones(len(self.columns), bool)
        if self.keys:
            positions = self.levels.positions(cells_of(features, [(key,) for key in self.keys]))
            levels[:] = np.where(positions < 0, len(self.levels) + np.arange(len(self.keys)), positions)
        is_plain[self.embedded] = False
        return scaled.compress(is_plain, axis=1), scaled.take(self.embedded, axis=1), levels

    def layers(self, values: np.ndarray | None, widths: list[int]) -> Layers:
        numbers, keys = len(self.embedded), len(self.keys)
        return Layers(values, len(self.columns) - numbers, numbers, keys, len(self.levels) + keys, widths)


@stored("embedding network")
@dataclass(frozen=True)
class EmbeddingNetwork:
    """Only a number has a `reshaping`."""

    inputs: NetworkInputs
    widths: list[int]
    values: np.ndarray
    reshaping: Reshaping | None
    rounds: int
    training_rows: int

    def output(self, features: Features) -> np.ndarray:
        return self.predictions(_outputs(self.layers, self.inputs(features)))

    @cached_property
    def layers(self) -> Layers:
        """In double precision, a row's result does not depend on how many rows are multiplied with it."""
        return self.inputs.layers(self.values.astype(float), self.widths)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "layers"}

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.reshaping.backward(outputs.astype(float)) if self.reshaping else softmax(outputs.astype(float), 1)


class _FoldInProgress:
    def __init__(self, job: Job, train: Examples, valid: Examples, earlier: EmbeddingNetwork | None) -> None:
        self._job, self.weights = job, valid.weights_or_ones
        # Each fold has other targets, and so another start. Their mean then gains from the variety.
        self._random = np.random.default_rng([job.seed, abs(int(train.target @ np.arange(len(train))))])
        self.model = model = replace(earlier or self._untrained(train), training_rows=len(train))
        self._train, self._valid = model.inputs(train.features), model.inputs(valid.features)
        forward = model.reshaping.forward if model.reshaping else lambda target: target
        self._target, self._valid_target = forward(train.target), forward(valid.target)
        self._train_weights = train.weights_or_ones.astype(np.float32)[:, None]
        layers = model.inputs.layers(model.values.copy(), model.widths)
        self._descent = Descent(layers, float(job.parameters["dropout"]), self._random)
        self._batch, self._order = min(len(train), int(np.clip(len(train) // 30, 64, 256))), np.arange(0)

    def advance(self) -> None:
        parameters, descent = self._job.parameters, self._descent
        for _ in range(min(_STEPS_A_ROUND, len(self._target) // self._batch)):
            if len(self._order) < self._batch:
                self._order = self._random.permutation(len(self._target))
            rows, self._order = self._order[: self._batch], self._order[self._batch :]
            outputs = descent.forward(*(each[rows] for each in self._train))
            descent.backward(self._slopes(outputs, self._target[rows]) * self._train_weights[rows])
            steps = descent.steps + self.model.rounds * _STEPS_A_ROUND
            pace = min((descent.steps + 1) / _STEPS_TO_WARM_UP, 1) / (1 + steps / _STEPS_TO_HALVE_THE_RATE)
            descent.descend(pace * float(parameters["learning_rate"]), float(parameters["weight_decay"]))

    def look(self) -> tuple[float, Any]:
        outputs = _outputs(self._descent.average, self._valid)
        in_shape = outputs if self.model.reshaping else softmax(outputs, axis=1)
        loss = self._job.problem.loss(in_shape, self._valid_target, self.weights) if self.weights.any() else 0
        return loss * self.weights.sum(), (self._descent.average.values.copy(), outputs)

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        if self.model.reshaping:
            errors, quantile = outputs - target[:, None].astype(np.float32), self._job.problem.quantile
            return errors if quantile is None else (errors > 0) - np.float32(quantile)
        # The floor keeps out subnormal numbers, which are very slow.
        slopes = np.exp(np.maximum(outputs - outputs.max(axis=1, keepdims=True), -16))
        slopes /= slopes.sum(axis=1, keepdims=True)
        slopes[np.arange(len(target)), target] -= 1
        return slopes

    def _untrained(self, train: Examples) -> EmbeddingNetwork:
        parameters, problem, inputs = self._job.parameters, self._job.problem, NetworkInputs.of(train.features)
        widths = [*[int(parameters["units"])] * int(parameters["layers"]), problem.outputs]
        layers = inputs.layers(None, widths)
        layers.randomize(float(parameters["frequency"]), self._random)
        if "target" in parameters:
            reshaping = Reshaping.of(str(parameters["target"]), train.target, problem)
        else:
            reshaping, layers.biases[-1][:] = None, np.log(problem.baseline(train.target, train.weights) + 1e-6)
        return EmbeddingNetwork(inputs, widths, layers.values, reshaping, 0, len(train))


def fit_embedding_network(job: Job) -> Fits:
    stop_at, earlier = time.monotonic() + job.fidelity.seconds, iter(job.earlier)
    folds = [_FoldInProgress(job, train, valid, next(earlier, None)) for train, valid in job.folds]
    stop = train_together(folds, replace(_SCHEDULE, done=folds[0].model.rounds), job, stop_at)
    fits = Fits([], [], stop.was_cut_short)
    for fold, (values, outputs) in zip(folds, stop.states, strict=True):
        fits.models.append(replace(fold.model, values=values, rounds=stop.rounds))
        fits.outputs.append(fold.model.predictions(outputs) if len(outputs) else outputs)
    return fits


def _outputs(layers: Layers, inputs: tuple[np.ndarray, ...]) -> np.ndarray:
    if 0 < len(inputs[0]) <= _ROWS_AT_ONCE:
        return layers.outputs(*inputs)
    starts = range(0, len(inputs[0]), _ROWS_AT_ONCE)
    parts = [layers.outputs(*(each[start : start + _ROWS_AT_ONCE] for each in inputs)) for start in starts]
    return np.vstack(parts) if parts else np.empty((0, len(layers.biases[-1])))


def _is_embedded(block: Block) -> bool:
    return block.kind == "category" and block.indicators > _FEW_LEVELS


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    width = sum(8 if _is_embedded(each) or each.kind == "text" else 3 * each.width for each in blocks)
    products = parameters["units"] * (width + outputs + (parameters["layers"] - 1) * parameters["units"])
    return CostEstimate(25 * (3e-6 + 1e-10 * products))


_RANGES: dict[str, Range] = {
    "layers": Integer(1, 4, 2),
    "units": Integer(48, 384, 128, log=True),
    "learning_rate": Real(0.001, 0.02, 0.005, log=True),
    "weight_decay": Real(0.01, 1, 0.1, log=True),
    "dropout": Real(0, 0.5, 0.15),
    "frequency": Real(0.05, 3, 0.3, log=True),
}
EMBEDDING_NETWORK = tuple(
    Operator(
        "EmbeddingNetwork",
        "e",
        fit_embedding_network,
        ranges,
        problems,
        has_rounds=True,
        is_random=True,
        forecast=_forecast,
        family="network",
    )
    for ranges, problems in ((_RANGES, CLASSIFICATION), (_RANGES | RESHAPED, REGRESSION))
)
