"""All that the engine knows about classes: fitting an estimator on folds, and reading its class scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import has_fit_parameter

from piper_automl.operators.boosting import Boosting
from piper_automl.operators.calibration import Calibration
from piper_automl.operators.categories import Spans
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.tables.folds import Fold, trained_mix

# With all the rows, boosting goes on gaining for a little longer.
_MORE_ROUNDS = 1.1


@dataclass(frozen=True)
class Calibrated:
    estimator: Any
    calibration: Calibration


@dataclass(frozen=True)
class Fitting:
    """One estimator of a pipeline, about to be fitted.

    Boosting stops after `seconds`. A fit without validation rows takes its rounds and its calibration from `like`, an
    earlier model of the same node.
    """

    operator: Operator
    step: Step
    class_count: int
    seed: int
    spans: Spans = ()
    seconds: float = math.inf
    like: Any = None

    def cross_fit(self, examples: Examples, folds: Sequence[Fold]) -> tuple[list[Any], np.ndarray]:
        """No row's output comes from a model that was trained on it. Rows that no fold validates get equal scores."""
        models, output = [], mean_class_scores([], examples.features, self.class_count)
        for (model, for_valid), (_, valid) in zip(self._fit_folds(examples, folds), folds, strict=True):
            models.append(model)
            output[valid] = for_valid
        if folds and not len(folds[-1][1]):
            models = models[-1:]
        validated = np.concatenate([np.arange(0), *(valid for _, valid in folds)])
        weights = None if examples.weights is None else examples.weights[validated]
        scores = Examples(output[validated], examples.labels[validated], weights)
        mix = trained_mix(examples.labels, examples.weights, folds, self.class_count)
        if calibration := self._calibration(scores, mix):
            output[validated] = calibration(output[validated])
            models = [Calibrated(model, calibration) for model in models]
        return models, output

    def _calibration(self, validated: Examples, mix: np.ndarray) -> Calibration | None:
        if not self.operator.is_calibrated or not np.isfinite(validated.features).all():
            return None
        if not len(validated.labels):
            return getattr(self.like, "calibration", None)
        return Calibration.learn(validated, mix)

    def _fit_folds(self, examples: Examples, folds: Sequence[Fold]) -> list[tuple[Any, np.ndarray]]:
        """Each fold's model, and its class scores for the fold's validation rows."""
        if examples.weights is not None and not all(examples.weights[train].any() for train, _ in folds):
            raise ValueError("every training row of a fold has weight 0")
        if self.operator.constructor is not Boosting or not folds:
            return [self._fit_fold(examples.take(train), examples.features[valid]) for train, valid in folds]
        boosting = self.operator.build(dict(self.step.parameters), examples.features, self.seed)
        rounds = round(_MORE_ROUNDS * getattr(self.like, "estimator", self.like).rounds) if self.like else None
        pairs = ((examples.take(train), examples.take(valid)) for train, valid in folds)
        boosted = boosting.fit_folds(pairs, self.class_count, self.spans, self.seconds, rounds)
        # Boosting has not seen the validation rows that have no weight.
        return [
            (model, scores if len(scores) == len(valid) else model.predict_proba(examples.features[valid]))
            for (model, scores), (_, valid) in zip(boosted, folds, strict=True)
        ]

    def _fit_fold(self, train: Examples, valid: np.ndarray) -> tuple[Any, np.ndarray]:
        model = self.fit(train)
        return model, class_scores(model, valid, self.class_count) if len(valid) else np.empty((0, self.class_count))

    def fit(self, examples: Examples) -> Any:
        """One plain model, with neither early stopping nor calibration."""
        features, labels, operator = examples.features, examples.labels, self.operator
        if labels.min() == labels.max() or not np.ptp(features, axis=0).any():
            return DummyClassifier().fit(features, labels, sample_weight=examples.weights)
        estimator = operator.build(dict(self.step.parameters), features, self.seed)
        weighted = examples.weights is not None and has_fit_parameter(estimator, "sample_weight")
        weights = {"sample_weight": examples.weights} if weighted else {}
        if operator.needs_non_negative:
            scaler = MinMaxScaler(clip=True)
            return make_pipeline(scaler, estimator.fit(scaler.fit_transform(features), labels, **weights))
        estimator.fit(features, labels, **weights)
        return operator.slimmed(estimator) if operator.slimmed else estimator


def class_scores(estimator: Any, features: np.ndarray, class_count: int) -> np.ndarray:
    """One probability for each class of the table. Without calibration, it is 0 for those that were never seen."""
    if isinstance(estimator, Calibrated):
        return estimator.calibration(class_scores(estimator.estimator, features, class_count))
    scores = np.zeros((len(features), class_count))
    if hasattr(estimator, "predict_proba"):
        scores[:, estimator.classes_] = estimator.predict_proba(features)
    elif not hasattr(estimator, "decision_function"):
        scores[np.arange(len(features)), estimator.predict(features)] = 1
    else:
        # A squared hinge loss is least at a margin of 2p - 1, and this curve agrees with that around p = 1/2.
        margins = estimator.decision_function(features)
        logits = np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins
        scores[:, estimator.classes_] = softmax(logits, axis=1)
    return scores


def mean_class_scores(estimators: list[Any], features: np.ndarray, class_count: int) -> np.ndarray:
    """What the fold models say together. With no fold model, every class is equally likely."""
    if not estimators:
        return np.full((len(features), class_count), 1 / class_count)
    return np.mean([class_scores(estimator, features, class_count) for estimator in estimators], axis=0)
