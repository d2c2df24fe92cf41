"""Objects with scikit-learn's interface as operators. They read the dense form of the features.

Such an object is wrapped in a `FittedOperator`. Its class may be a library's, to which no method can be added. So the
wrapper asks the four functions below, and an operator's file registers what they do for its class:

    @onnx_form.register
    def _standardized(scaler: StandardScaler, features: GraphFeatures) -> Any:
        return (features.dense - scaler.mean_) / scaler.scale_
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime, usual_prediction_time
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import Fits, Job
from piper_automl.operators.ranges import Value
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Features
from piper_automl.utils.onnx_graph.tensor import NotPortable
from piper_automl.utils.stored_types import stored


@singledispatch
def onnx_form(estimator: Any, features: GraphFeatures) -> Any:
    """A transformer's columns, a classifier's probabilities of the classes that it saw, or a column of numbers."""
    raise NotPortable


@singledispatch
def time_to_predict(estimator: Any, width: int) -> PredictionTime:
    """See `FittedOperator.prediction_time`. The estimator reads `width` columns."""
    return usual_prediction_time(width)


@singledispatch
def traceless_copy(estimator: Any) -> Any:
    """See `FittedOperator.without_traces`."""
    return estimator


@singledispatch
def rounded_copy(estimator: Any) -> Any:
    """See `FittedOperator.rounded`."""
    return estimator


@dataclass(frozen=True)
class FittedEstimator(FittedOperator):
    estimator: Any

    def prediction_time(self, features: Features) -> PredictionTime:
        return time_to_predict(self.estimator, features.width)

    def without_traces(self) -> Self:
        return replace(self, estimator=traceless_copy(self.estimator))

    def rounded(self) -> Self:
        return replace(self, estimator=rounded_copy(self.estimator))


@stored("transformer")
@dataclass(frozen=True)
class FittedTransformer(FittedEstimator):
    def output(self, features: Features) -> np.ndarray:
        output = self.estimator.transform(features.dense)
        return np.clip(output.toarray() if issparse(output) else np.asarray(output), -LARGEST, LARGEST, order="C")

    def onnx(self, features: GraphFeatures) -> Any:
        return onnx_form(self.estimator, features).clip(-LARGEST, LARGEST)


def _plain_fit(estimator: Any, *data: np.ndarray, **weights: np.ndarray) -> Any:
    estimator.fit(*data, **weights)
    return estimator


@dataclass(frozen=True)
class Scikit:
    """How to build the object, from the `fixed` arguments and an operator's parameters.

    `adapt` turns those into arguments that suit the training rows. `train` takes the new object and the arguments of
    its `fit`, and returns the fitted object to keep.
    """

    constructor: Callable[..., Any]
    fixed: Mapping[str, Any] | None = None
    adapt: Callable[[dict[str, Any], np.ndarray], dict[str, Any]] | None = None
    train: Callable[..., Any] = _plain_fit

    def build(self, parameters: Mapping[str, Value], dense: np.ndarray, seed: int) -> Any:
        arguments = {**(self.fixed or {}), **parameters}
        built = self.constructor(**(self.adapt(arguments, dense) if self.adapt else arguments))
        if hasattr(built, "random_state"):
            built.random_state = seed
        return built


class ScikitTransformer(Scikit):
    def __call__(self, job: Job) -> Fits:
        def fit(train: Examples) -> FittedTransformer:
            dense = train.features.dense
            return FittedTransformer(self.train(self.build(job.parameters, dense, job.seed), dense))

        return job.fit_each(fit)
