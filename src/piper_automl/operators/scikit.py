"""Objects with scikit-learn's interface as operators. They take the dense view of the features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Fits, Job
from piper_automl.operators.ranges import Value
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored


@dataclass(frozen=True)
class Scikit:
    """How to make the object. `adapt` turns values from the ranges into arguments that suit the data."""

    constructor: Callable[..., Any]
    fixed: Mapping[str, Any] | None = None
    adapt: Callable[[dict[str, Any], np.ndarray], dict[str, Any]] | None = None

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
            return FittedTransformer(self.build(job.parameters, dense, job.seed).fit(dense))

        return job.fit_each(fit)


@stored("transformer")
@dataclass(frozen=True)
class FittedTransformer:
    estimator: Any

    def output(self, features: Features) -> np.ndarray:
        output = _transformed(self.estimator, features.dense)
        return np.ascontiguousarray(output.toarray() if issparse(output) else output).clip(-LARGEST, LARGEST)


def _transformed(estimator: Any, X: np.ndarray) -> Any:
    """On one row, scikit-learn's checks take fifty times as long as these scalers' arithmetic."""
    if X.dtype == float and type(estimator) is StandardScaler and estimator.with_mean and estimator.with_std:
        return (X - estimator.mean_) / estimator.scale_
    if X.dtype == float and type(estimator) is MinMaxScaler and not estimator.clip:
        return X * estimator.scale_ + estimator.min_
    return estimator.transform(X)
