"""A network after RealMLP (Holzmüller et al., NeurIPS 2024), with learned embeddings of numbers and of all categories.

It trains until the validation rows gain no more, and so needs no number of epochs.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from piper_automl.operators.batches import in_batches
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import (
    MICROSECONDS_PER_FETCH,
    MICROSECONDS_PER_PRODUCT,
    FittedOperator,
    PredictionTime,
)
from piper_automl.operators.generators.keys import Key, group_hashes
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.graph_features import AnyFeatures, GraphFeatures
from piper_automl.operators.learners.backpropagation import (
    Backpropagation,
    batches,
    generator_for,
    log_loss_slopes,
    regression_slopes,
)
from piper_automl.operators.learners.layers import WAVES, Layers, LayerSizes, Silu, forward
from piper_automl.operators.learners.reshaping import RESHAPED, Reshaping
from piper_automl.operators.learners.rounds import Schedule, train_together
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer, Range, Real
from piper_automl.operators.scalers.robust import SAMPLE_ROWS, SquashingScaler
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import flattened, look_up, softmax
from piper_automl.utils.stored_types import stored

# These two bound the time of a step, which grows with the embedded numbers and with the table of vectors.
_MOST_EMBEDDED_NUMBERS = 64
_MOST_VECTORS = 3000
# A vector that is learned from fewer rows would mostly hold their noise.
_FEWEST_ROWS_PER_VECTOR = 25
# So few indicators are no wider than a vector.
_FEW_CATEGORIES = 8
# The scaler leaves a column alone that held only 0 and 1. A new row may have anything there.
_LARGEST_INPUT = 10
# A round is short, so that the deadline is looked at often.
_STEPS_PER_ROUND = 30
# The learning rate rises while Adam's means settle. It then falls slowly, since the last step is not known beforehand.
_STEPS_TO_WARM_UP = 20
_STEPS_TO_HALVE_THE_RATE = 3000
_SCHEDULE = Schedule(patience=8, between_looks=2, without_validation=20)
# With more validation rows than these, looking at them that often would take up to a fifth of the time.
_MANY_VALIDATION_ROWS = 2000
_BETWEEN_LOOKS_AT_MANY = 4
# With so few rows at once, a layer's signals stay in the processor's cache.
_ROWS_AT_ONCE = 128


@stored("network inputs")
@dataclass(frozen=True)
class NetworkInputs:
    """The `columns` of the dense form are scaled, and the `embedded` ones among them are numbers.

    Each of the `keys` is a categorical column, and `levels` finds the vector of each of their categories.
    """

    columns: np.ndarray
    scaler: SquashingScaler
    embedded: np.ndarray
    keys: list[Key]
    levels: Lookup

    @classmethod
    def of(cls, features: Features) -> "NetworkInputs":
        is_read = np.ones(features.width, bool)
        keys = []
        for block, start in zip(features.blocks, features.starts, strict=True):
            if _is_embedded(block) and len(features) >= 2 * _FEWEST_ROWS_PER_VECTOR * block.indicators:
                is_read[start : start + block.indicators] = False
                keys.append(Key.of_category(block.name))
            elif block.kind == Kind.TEXT:  # The network would learn its many words by heart.
                is_read[start + 1 : start + block.width] = False
        scaler = SquashingScaler().fit(features.thinned_to(SAMPLE_ROWS).dense[:, is_read])
        hashes = group_hashes(features, [(key,) for key in keys])
        categories = Lookup.of_commonest(hashes, _MOST_VECTORS, _FEWEST_ROWS_PER_VECTOR)
        return cls(np.flatnonzero(is_read), scaler, scaler.columns_[:_MOST_EMBEDDED_NUMBERS], keys, categories)

    def __call__(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled columns and the positions of the categories, as `Layers` takes them."""
        categories = self.categories(features) if self.keys else np.empty((len(features), 0))
        return in_batches(self._scaled, features), categories.astype(np.int32)

    @property
    def order(self) -> np.ndarray:
        """The positions of the scaled columns, with the embedded ones first."""
        return np.concatenate([self.embedded, np.delete(np.arange(len(self.columns)), self.embedded)])

    def categories(self, features: AnyFeatures) -> Any:
        """Each column has one more vector, for all its rare and new categories."""
        positions = self.levels.positions(group_hashes(features, [(key,) for key in self.keys]))
        return np.where(positions < 0, len(self.levels) + np.arange(len(self.keys)), positions)

    def sizes(self, widths: list[int]) -> LayerSizes:
        plain = len(self.columns) - len(self.embedded)
        return LayerSizes(widths, plain, len(self.embedded), len(self.keys), len(self.levels) + len(self.keys))

    def _scaled(self, features: Features) -> np.ndarray:
        scaled = self.scaler.transform(features.dense[:, self.columns]).clip(-_LARGEST_INPUT, _LARGEST_INPUT)
        return scaled.astype(np.float32).take(self.order, axis=1)


@stored("embedding network")
@dataclass(frozen=True)
class EmbeddingNetwork(FittedOperator):
    """`values` holds all parameters of its layers. It has a `reshaping` only in regression."""

    inputs: NetworkInputs
    widths: list[int]
    values: np.ndarray
    reshaping: Reshaping | None
    rounds: int
    training_rows: int

    def output(self, features: Features) -> np.ndarray:
        return self.predictions(_outputs(self.layers, self._gated_weights, *self.inputs(features)))

    def predictions(self, outputs: Any) -> Any:
        return self.reshaping.backward(outputs.astype(float)) if self.reshaping else softmax(outputs.astype(float))

    def onnx(self, features: GraphFeatures) -> Any:
        inputs, layers = self.inputs, self.layers
        scaled = inputs.scaler.onnx(features.dense[:, inputs.columns], len(inputs.columns))
        scaled = scaled.clip(-_LARGEST_INPUT, _LARGEST_INPUT).astype(np.float32)
        parts = []
        if len(inputs.embedded):
            numbers = scaled[:, inputs.embedded][:, :, None][:, :, :, None]
            parts.append(flattened(np.cos(numbers * (2 * np.pi * layers.frequencies) + layers.phases) @ layers.mixes))
        if inputs.keys:
            parts.append(flattened(look_up(layers.vectors, inputs.categories(features))))
        if len(inputs.columns):
            parts.append(scaled[:, inputs.order])
        return self.predictions(forward(np.hstack(parts), self._gated_weights, layers.biases, Silu()))

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(
            200 + 11 * len(self.inputs.keys) + MICROSECONDS_PER_FETCH * len(self.values),
            1 + 0.25 * len(self.inputs.embedded) + 1.2 * MICROSECONDS_PER_PRODUCT * len(self.values),
        )

    def rounded(self) -> Self:
        inputs = replace(self.inputs, scaler=self.inputs.scaler.rounded())
        return replace(self, inputs=inputs, reshaping=self.reshaping and self.reshaping.rounded())

    @cached_property
    def layers(self) -> Layers:
        """In double precision, a row's prediction does not depend on how many rows are multiplied with it."""
        return Layers(self.inputs.sizes(self.widths), self.values.astype(float))

    @cached_property
    def _gated_weights(self) -> list[np.ndarray]:
        return self.layers.gated_weights


class _FoldInProgress:
    """It is judged by a slow average of its layers, which stands in for a rate that anneals to a known end."""

    def __init__(self, job: Job, train: Examples, valid: Examples, earlier: EmbeddingNetwork | None) -> None:
        random = generator_for(job.seed, train.target)
        self.model = model = replace(earlier or _untrained(job, train, random), training_rows=len(train))
        self.weights = valid.weights_or_ones
        self._job = job
        self._scaled, self._categories = model.inputs(train.features)
        self._valid_inputs = model.inputs(valid.features)
        self._target = model.reshaping.forward(train.target) if model.reshaping else train.target
        self._valid_target = model.reshaping.forward(valid.target) if model.reshaping else valid.target
        self._train_weights = train.weights_or_ones.astype(np.float32)[:, None]
        layers = Layers(model.inputs.sizes(model.widths), model.values.copy())
        self._average = Layers(layers.sizes, layers.values.copy())
        self._training = Backpropagation(layers, Silu(), job.parameters["dropout"], random)
        batch_size = min(len(train), int(np.clip(len(train) // 30, 64, 256)))
        self._batches = batches(len(train), batch_size, random)
        self._steps_per_round = min(_STEPS_PER_ROUND, len(train) // batch_size)

    def advance(self) -> None:
        parameters, training = self._job.parameters, self._training
        for rows in islice(self._batches, self._steps_per_round):
            outputs = training.forward(self._scaled[rows], self._categories[rows])
            training.backward(self._slopes(outputs, self._target[rows]) * self._train_weights[rows])
            all_steps = training.steps + self.model.rounds * _STEPS_PER_ROUND
            pace = min((training.steps + 1) / _STEPS_TO_WARM_UP, 1) / (1 + all_steps / _STEPS_TO_HALVE_THE_RATE)
            training.descend(pace * parameters["learning_rate"], parameters["weight_decay"])
            # The average rests mostly on the last eighth of the steps so far.
            change = training.layers.values - self._average.values
            change *= 8 / (training.steps + 7)
            self._average.values += change

    def look(self) -> tuple[float, Any]:
        outputs = _outputs(self._average, self._average.gated_weights, *self._valid_inputs)
        predictions = outputs if self.model.reshaping else softmax(outputs)
        loss = self._job.problem.loss(predictions, self._valid_target, self.weights) if self.weights.any() else 0
        return loss * self.weights.sum(), (self._average.values.copy(), outputs)

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        if self.model.reshaping:
            return regression_slopes(outputs, target, self._job.problem.quantile)
        return log_loss_slopes(outputs, target)


def fit_embedding_network(job: Job) -> Fits:
    stop_at = time.monotonic() + job.fidelity.seconds
    earlier = iter(job.earlier)
    folds = [_FoldInProgress(job, train, valid, next(earlier, None)) for train, valid in job.folds]
    schedule = replace(_SCHEDULE, done=folds[0].model.rounds)
    if len(folds[0].weights) > _MANY_VALIDATION_ROWS:
        schedule = replace(schedule, between_looks=_BETWEEN_LOOKS_AT_MANY)
    stop = train_together(folds, schedule, job, stop_at)
    fits = Fits([], [], stop.was_cut_short)
    for fold, (values, outputs) in zip(folds, stop.states, strict=True):
        fits.models.append(replace(fold.model, values=values, rounds=stop.rounds))
        fits.outputs.append(fold.model.predictions(outputs))
    return fits


def _untrained(job: Job, train: Examples, random: np.random.Generator) -> EmbeddingNetwork:
    """Its last layer is small, so that it starts by predicting about the best constant."""
    parameters = job.parameters
    inputs = NetworkInputs.of(train.features)
    widths = [*[parameters["units"]] * parameters["layers"], job.problem.outputs]
    layers = Layers(inputs.sizes(widths))
    layers.frequencies[:] = random.normal(0, parameters["frequency"], layers.frequencies.shape)
    layers.phases[:] = random.uniform(-np.pi, np.pi, layers.phases.shape)
    layers.mixes[:] = random.normal(0, 0.5 * WAVES**-0.5, layers.mixes.shape)
    layers.vectors[:] = random.normal(0, 0.02, layers.vectors.shape)
    for matrix in layers.weights:
        matrix[:] = random.normal(0, len(matrix) ** -0.5, matrix.shape)
    layers.weights[-1] *= 0.1
    reshaping = None
    if "target" in parameters:
        reshaping = Reshaping.of(parameters["target"], train.target, job.problem)
    else:
        layers.biases[-1][:] = np.log(job.problem.baseline(train.target, train.weights) + 1e-6)
    return EmbeddingNetwork(inputs, widths, layers.values, reshaping, 0, len(train))


def _outputs(layers: Layers, gated_weights: list[np.ndarray], scaled: np.ndarray, categories: np.ndarray) -> np.ndarray:
    outputs = np.empty((len(scaled), layers.sizes.widths[-1]), layers.values.dtype)
    for start in range(0, len(scaled), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        waves = np.cos(layers.angles(scaled[rows, : layers.sizes.numbers]))
        embedded = layers.embedded(scaled[rows], categories[rows], waves)
        outputs[rows] = forward(embedded, gated_weights, layers.biases, Silu())
    return outputs


def _is_embedded(block: Block) -> bool:
    return block.kind == Kind.CATEGORY and block.indicators > _FEW_CATEGORIES


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    width = sum(8 if _is_embedded(each) or each.kind == Kind.TEXT else 3 * each.width for each in blocks)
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
        family="network",
        cost=_cost,
        weighs_each_category=True,
        has_rounds=True,
        is_random=True,
    )
    for ranges, problems in ((_RANGES, CLASSIFICATION), (_RANGES | RESHAPED, REGRESSION))
)
