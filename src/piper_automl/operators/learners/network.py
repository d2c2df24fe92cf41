"""A small neural network. scikit-learn's has neither dropout nor a rate that anneals under Adam."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from piper_automl.operators.fitted import MICROSECONDS_PER_FETCH, MICROSECONDS_PER_PRODUCT, PredictionTime
from piper_automl.operators.learners.backpropagation import (
    Backpropagation,
    batches,
    generator_for,
    log_loss_slopes,
    regression_slopes,
)
from piper_automl.operators.learners.layers import Layers, LayerSizes, Relu, forward
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Integer, Range, Real
from piper_automl.operators.scalers.robust import JointScaler
from piper_automl.operators.scikit import onnx_form, time_to_predict
from piper_automl.utils.onnx_graph.tensor import softmax
from piper_automl.utils.stored_types import stored

# The learning rate rises during this share of the steps, while Adam's means settle, and then falls to 0.
_WARM_UP = 0.1
# On a tiny table an epoch is one step, and a few epochs would learn nothing.
_FEWEST_STEPS = 60
# Beyond so many rows, each epoch teaches more, so the number of epochs falls with the root of the rows.
_ROWS_FOR_ALL_EPOCHS = 4000


class _Network(BaseEstimator):
    """ReLU layers behind one learned gate for each column, trained for a fixed number of epochs.

    In regression it predicts the mean, or the given `quantile`.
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

    def outputs(self, X: Any) -> Any:
        return forward(self.scaler_.transform(X), self.weights_, self.biases_, Relu())

    def prediction_time(self, width: int) -> PredictionTime:
        weights = sum(matrix.size for matrix in self.weights_)
        return PredictionTime(40 + MICROSECONDS_PER_FETCH * weights, 0.5 + MICROSECONDS_PER_PRODUCT * weights)

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the slope of the loss in each output."""
        raise NotImplementedError

    def _fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None, outputs: int) -> Self:
        self.scaler_ = JointScaler(X)
        points = self.scaler_.in_single_precision(X)
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight).astype(np.float32)[:, None]
        random = generator_for(self.random_state, y)
        layers = Layers(LayerSizes([*[self.units] * self.layers, outputs], plain=X.shape[1]))
        for matrix in layers.weights:
            matrix[:] = random.normal(size=matrix.shape) * math.sqrt(0.5 / len(matrix))
        training = Backpropagation(layers, Relu(), self.dropout, random)
        batch_size = min(len(y), int(np.clip(len(y) // 12, 64, 512)))
        share_of_epochs = min(1, (_ROWS_FOR_ALL_EPOCHS / len(y)) ** 0.5)
        steps = max(round(self.epochs * len(y) / batch_size * share_of_epochs), _FEWEST_STEPS)
        for step, rows in zip(range(steps), batches(len(y), batch_size, random), strict=False):
            training.backward(self._slopes(training.forward(points[rows]), y[rows]) * weights[rows])
            progress = (step + 0.5) / steps
            pace = min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
            training.descend(self.learning_rate * pace, self.weight_decay)
        # In double precision, a row's prediction does not depend on how many rows are multiplied with it.
        precise = Layers(layers.sizes, layers.values.astype(float))
        self.weights_ = [matrix.copy() for matrix in precise.gated_weights]
        self.biases_ = [bias.copy() for bias in precise.biases]
        return self


@stored("network classifier")
class NetworkClassifier(ClassifierMixin, _Network):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._fit(X, labels, sample_weight, len(self.classes_))

    def predict_proba(self, X: Any) -> Any:
        return softmax(self.outputs(X))

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return log_loss_slopes(outputs, target)


@stored("network regressor")
class NetworkRegressor(RegressorMixin, _Network):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._fit(X, y.astype(np.float32), sample_weight, 1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.outputs(X)[:, 0]

    def _slopes(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return regression_slopes(outputs, target, self.quantile)


onnx_form.register(NetworkClassifier, lambda network, features: network.predict_proba(features.dense))
onnx_form.register(NetworkRegressor, lambda network, features: network.outputs(features.dense))
time_to_predict.register(_Network, _Network.prediction_time)

_RANGES: dict[str, Range] = {
    "layers": Integer(1, 3, 2),
    "units": Integer(32, 256, 96, log=True),
    "epochs": Integer(8, 400, 30, log=True),
    "learning_rate": Real(0.002, 0.03, 0.008, log=True),
    "weight_decay": Real(0.01, 1, 0.1, log=True),
    "dropout": Real(0, 0.4, 0.1),
}
NETWORK = tuple(
    Operator("Network", "e", fit, ranges, problems, family="network", is_random=True)
    for fit, ranges, problems in (
        (ScikitClassifier(NetworkClassifier), _RANGES, CLASSIFICATION),
        (ScikitRegressor(NetworkRegressor, takes_quantile=True), _RANGES | RESHAPED, REGRESSION),
    )
)
