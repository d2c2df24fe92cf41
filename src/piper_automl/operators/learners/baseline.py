"""The learner that ignores its input, and predicts the best constant."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import Fits, Job, Operator
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored


@stored("constant")
@dataclass(frozen=True)
class Constant(FittedOperator):
    prediction: np.ndarray

    @classmethod
    def of(cls, problem: Problem, train: Examples) -> "Constant":
        return cls(problem.baseline(train.target, train.weights))

    def output(self, features: Features) -> np.ndarray:
        return np.tile(self.prediction, (len(features), 1))

    def onnx(self, features: GraphFeatures) -> Any:
        return features.dense[:, [0]] * 0 + self.prediction  # The column gives the result its number of rows.


def fit_baseline(job: Job) -> Fits:
    return job.fit_each(lambda train: Constant.of(job.problem, train))


BASELINE = Operator("Baseline", "e", fit_baseline, family="baseline", obeys_monotone=True, fits_deviance=True)
