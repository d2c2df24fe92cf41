"""Classifiers and regressors with scikit-learn's interface as learners."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import has_fit_parameter

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.reshaping import Reshaping
from piper_automl.operators.operator import Fits, Fitted, Job
from piper_automl.operators.ranges import Value
from piper_automl.operators.scalers.rounded import rounded_scaler
from piper_automl.operators.scikit import Scikit
from piper_automl.tables.features import Features
from piper_automl.utils.stored_types import stored


@dataclass(frozen=True)
class ScikitLearner(Scikit):
    """With `from_0_to_1` its input is scaled so. `slimmed` turns a fitted estimator into a smaller equal."""

    from_0_to_1: bool = False
    slimmed: Callable[[Any], Any] | None = None

    def fitted(self, parameters: Mapping[str, Value], train: Examples, seed: int) -> Any:
        """The estimator, or None if there is nothing to learn."""
        estimator = self.build(parameters, train.features.dense, seed)
        train = train if has_fit_parameter(estimator, "sample_weight") else train.drawn_by_weight(seed)
        dense, weights = train.features.dense, {} if train.weights is None else {"sample_weight": train.weights}
        if not np.ptp(train.target) or not np.ptp(dense, axis=0).any():
            return None
        if self.from_0_to_1:
            scaler = MinMaxScaler(clip=True).fit(dense)
            # The paper's classifiers stay exactly as its labels were measured.
            scaler = rounded_scaler(scaler) if isinstance(self, ScikitRegressor) else scaler
            return make_pipeline(scaler, estimator.fit(scaler.transform(dense), train.target, **weights))
        estimator.fit(dense, train.target, **weights)
        return self.slimmed(estimator) if self.slimmed else estimator


class ScikitClassifier(ScikitLearner):
    def __call__(self, job: Job) -> Fits:
        def fit(train: Examples) -> Fitted:
            if (estimator := self.fitted(job.parameters, train, job.seed)) is None:
                return Constant.of(job.problem, train)
            return FittedClassifier(estimator, job.problem.outputs)

        return job.fit_each(fit)


@dataclass(frozen=True)
class ScikitRegressor(ScikitLearner):
    """Unless the estimator needs a certain `reshaping` of the target, the parameter `target` says which."""

    reshaping: str = "plain"
    takes_quantile: bool = False

    def __call__(self, job: Job) -> Fits:
        parameters: dict[str, Any] = dict(job.parameters)
        kind = parameters.pop("target", "plain") if self.reshaping == "plain" else self.reshaping
        parameters |= {"quantile": job.problem.quantile} if self.takes_quantile else {}

        def fit(train: Examples) -> Fitted:
            reshaping = Reshaping.of(kind, train.target, job.problem)
            estimator = self.fitted(parameters, replace(train, target=reshaping.forward(train.target)), job.seed)
            return Constant.of(job.problem, train) if estimator is None else FittedRegressor(estimator, reshaping)

        return job.fit_each(fit)


@stored("classifier")
@dataclass(frozen=True)
class FittedClassifier:
    estimator: Any
    class_count: int

    def output(self, features: Features) -> np.ndarray:
        """One probability for each class of the table, which is 0 for those that the fit never saw."""
        estimator, dense, scores = self.estimator, features.dense, np.zeros((len(features), self.class_count))
        if hasattr(estimator, "predict_proba"):
            scores[:, estimator.classes_] = estimator.predict_proba(dense)
        elif not hasattr(estimator, "decision_function"):
            scores[np.arange(len(dense)), estimator.predict(dense)] = 1
        else:
            # A squared hinge loss is least at a margin of 2p - 1, and this curve agrees with that around p = 1/2.
            margins = estimator.decision_function(dense)
            logits = np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins
            scores[:, estimator.classes_] = softmax(logits, axis=1)
        return scores


@stored("regressor")
@dataclass(frozen=True)
class FittedRegressor:
    estimator: Any
    reshaping: Reshaping

    def output(self, features: Features) -> np.ndarray:
        return self.reshaping.backward(np.asarray(self.estimator.predict(features.dense), float).reshape(-1, 1))
