"""Classifiers and regressors with scikit-learn's interface as learners."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import has_fit_parameter

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.reshaping import Reshaping
from piper_automl.operators.operator import Fits, Job
from piper_automl.operators.ranges import Value
from piper_automl.operators.scalers.rounded import with_rounded_range
from piper_automl.operators.scikit import FittedEstimator, Scikit, onnx_form, rounded_copy
from piper_automl.problems.exposure import Deviance
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.onnx_graph.tensor import softmax
from piper_automl.utils.stored_types import stored


@dataclass(frozen=True)
class ScikitLearner(Scikit):
    """With `from_0_to_1`, each column is scaled to that range first, and the estimator is kept in a pipeline.

    One that can obey monotonic constraints takes the columns' directions in its parameter `directions_in`.
    """

    from_0_to_1: bool = False
    directions_in: str | None = None

    def fitted(self, parameters: Mapping[str, Value], train: Examples, seed: int) -> Any:
        """Return the fitted estimator, or None if there is nothing to learn."""
        estimator = self.build(parameters, train.features.dense, seed)
        if self.directions_in and (directions := train.features.directions).any():
            estimator.set_params(**{self.directions_in: tuple(directions.tolist())})
        if not has_fit_parameter(estimator, "sample_weight"):
            train = train.drawn_by_weight(seed)
        dense = train.features.dense
        weights = {} if train.weights is None else {"sample_weight": train.weights}
        if not np.ptp(train.target) or not _has_different_rows(dense):
            return None
        if not self.from_0_to_1:
            return self.train(estimator, dense, train.target, **weights)
        scaler = MinMaxScaler(clip=True).fit(dense)
        if isinstance(self, ScikitRegressor):  # The paper's classifiers stay exactly as its labels were measured.
            scaler = with_rounded_range(scaler)
        return make_pipeline(scaler, estimator.fit(scaler.transform(dense), train.target, **weights))


def _has_different_rows(dense: np.ndarray) -> bool:
    return any((row != dense[0]).any() for row in dense)


class ScikitClassifier(ScikitLearner):
    def __call__(self, job: Job) -> Fits:
        def fit(train: Examples) -> FittedOperator:
            estimator = self.fitted(job.parameters, train, job.seed)
            if estimator is None:
                return Constant.of(job.problem, train)
            return FittedClassifier(estimator, job.problem.outputs)

        return job.fit_each(fit)


@dataclass(frozen=True)
class ScikitRegressor(ScikitLearner):
    """Unless the estimator needs a certain `reshaping` of the target, the parameter `target` says which to use.

    The arguments `for_deviance` make it fit rates, which it then gets as they are.
    """

    reshaping: str | None = None
    takes_quantile: bool = False
    for_deviance: Mapping[str, Any] | None = None

    def __call__(self, job: Job) -> Fits:
        parameters = dict(job.parameters)
        kind = self.reshaping or parameters.pop("target", "plain")
        if self.takes_quantile:
            parameters["quantile"] = job.problem.quantile
        if self.for_deviance and isinstance(job.problem, Deviance):
            parameters |= self.for_deviance
            kind = "plain"

        def fit(train: Examples) -> FittedOperator:
            reshaping = Reshaping.of(kind, train.target, job.problem)
            estimator = self.fitted(parameters, replace(train, target=reshaping.forward(train.target)), job.seed)
            return Constant.of(job.problem, train) if estimator is None else FittedRegressor(estimator, reshaping)

        return job.fit_each(fit)


@stored("classifier")
@dataclass(frozen=True)
class FittedClassifier(FittedEstimator):
    """It gives one probability for each class of the table, which is 0 for those that its fit never saw."""

    class_count: int

    def output(self, features: Features) -> np.ndarray:
        estimator = self.estimator
        if hasattr(estimator, "predict_proba"):
            return self._for_all_classes(estimator.predict_proba(features.dense))
        if hasattr(estimator, "decision_function"):
            return self.output_for_margins(estimator.decision_function(features.dense).reshape(len(features), -1))
        return np.eye(self.class_count)[estimator.predict(features.dense)]

    def output_for_margins(self, margins: np.ndarray) -> np.ndarray:
        return self._for_all_classes(probabilities_from_margins(margins, len(self.estimator.classes_)))

    def onnx(self, features: GraphFeatures) -> Any:
        return onnx_form(self.estimator, features) @ np.eye(self.class_count)[self.estimator.classes_]

    def _for_all_classes(self, of_seen_classes: np.ndarray) -> np.ndarray:
        if np.array_equal(self.estimator.classes_, np.arange(self.class_count)):
            return np.asarray(of_seen_classes, float)
        probabilities = np.zeros((len(of_seen_classes), self.class_count))
        probabilities[:, self.estimator.classes_] = of_seen_classes
        return probabilities


@stored("regressor")
@dataclass(frozen=True)
class FittedRegressor(FittedEstimator):
    reshaping: Reshaping

    def output(self, features: Features) -> np.ndarray:
        return self.output_for_margins(np.asarray(self.estimator.predict(features.dense), float).reshape(-1, 1))

    def output_for_margins(self, margins: Any) -> Any:
        return self.reshaping.backward(margins)

    def onnx(self, features: GraphFeatures) -> Any:
        return self.output_for_margins(onnx_form(self.estimator, features))

    def rounded(self) -> Self:
        return replace(super().rounded(), reshaping=self.reshaping.rounded())


def probabilities_from_margins(margins: Any, class_count: int) -> Any:
    """A squared hinge loss is least at a margin of 2p - 1, and this curve agrees with that around p = 1/2.

    Two classes have one column of margins, and more classes have one each.
    """
    return softmax(np.hstack([-margins, margins]) if class_count == 2 else 2 * margins)


@onnx_form.register
def _pipeline_in_onnx(pipeline: Pipeline, features: GraphFeatures) -> Any:
    scaler, estimator = pipeline
    scaled = GraphFeatures((Block("scaled", Kind.GENERATED, features.width),), (onnx_form(scaler, features),))
    return onnx_form(estimator, scaled)


@rounded_copy.register
def _rounded_pipeline(pipeline: Pipeline) -> Any:
    scaler, estimator = pipeline
    return make_pipeline(rounded_copy(scaler), estimator)
