"""All that the engine knows about classes: fitting an estimator on folds, and reading its class scores."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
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

# The best number of rounds grows about as this power of the training rows.
_GROWTH_OF_ROUNDS, _LEAST_MORE_ROUNDS = 0.45, 1.1


@dataclass(frozen=True)
class Calibrated:
    estimator: Any
    calibration: Calibration


@dataclass(frozen=True)
class CrossFit:
    """Each fold's model, and its class scores for the fold's validation rows."""

    models: list[Any]
    scores: list[np.ndarray]
    was_cut_short: bool = False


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
    in_time: bool = False

    def cross_fit(self, folds: Iterable[tuple[Examples, Examples]]) -> CrossFit:
        """From each fold's training and validation rows. All folds share one calibration, and boosting's rounds."""
        validated, mix = [], np.zeros(self.class_count)

        def noted() -> Iterator[tuple[Examples, Examples]]:
            for train, valid in folds:
                if not len(train.labels):
                    raise ValueError("every training row of a fold has weight 0")
                mix[:] += len(valid.labels) * class_shares(train.labels, train.weights, self.class_count)
                validated.append(replace(valid, features=np.empty(0)))
                yield train, valid

        fit = self._boost(noted()) if self.operator.constructor is Boosting else self._fit_each(noted())
        if not validated or not self.operator.is_calibrated:
            return fit
        weights = None if validated[0].weights is None else np.concatenate([each.weights for each in validated])
        scores = Examples(np.vstack(fit.scores), np.concatenate([each.labels for each in validated]), weights)
        if not np.isfinite(scores.features).all():
            return fit
        calibration = (
            Calibration.learn(scores, mix, in_time=self.in_time)
            if len(scores.labels)
            else getattr(self.like, "calibration", None)
        )
        if not calibration:
            return fit
        models = [Calibrated(model, calibration) for model in fit.models]
        return replace(fit, models=models, scores=list(map(calibration, fit.scores)))

    def _boost(self, folds: Iterable[tuple[Examples, Examples]]) -> CrossFit:
        boosting = self.operator.build(dict(self.step.parameters), np.empty(0), self.seed)
        earlier = getattr(self.like, "estimator", self.like)
        rounds = earlier and (lambda rows: round(earlier.rounds * more_rounds(rows / (earlier.training_rows or rows))))
        return CrossFit(*boosting.fit_folds(folds, self.class_count, self.spans, self.seconds, rounds))

    def _fit_each(self, folds: Iterable[tuple[Examples, Examples]]) -> CrossFit:
        fit = CrossFit([], [])
        for train, valid in folds:
            fit.models.append(self.fit(train))
            fit.scores.append(
                mean_class_scores(fit.models[-1:] if len(valid.labels) else [], valid.features, self.class_count)
            )
        return fit

    def fit(self, examples: Examples) -> Any:
        """One plain model, with neither early stopping nor calibration."""
        operator = self.operator
        estimator = operator.build(dict(self.step.parameters), examples.features, self.seed)
        fitted = fit_classifier(estimator, examples, operator.needs_non_negative, self.seed)
        return operator.slimmed(fitted) if operator.slimmed and fitted is estimator else fitted


def more_rounds(growth_of_rows: float) -> float:
    """The rounds of boosting for a refit, as a multiple of those that were best in validation."""
    return max(growth_of_rows**_GROWTH_OF_ROUNDS, _LEAST_MORE_ROUNDS)


def fit_classifier(estimator: Any, examples: Examples, from_0_to_1: bool, seed: int) -> Any:
    if not has_fit_parameter(estimator, "sample_weight"):
        examples = examples.drawn_by_weight(seed)
    features, labels = examples.features, examples.labels
    if labels.min() == labels.max() or not np.ptp(features, axis=0).any():
        return DummyClassifier().fit(features, labels, sample_weight=examples.weights)
    weights = {} if examples.weights is None else {"sample_weight": examples.weights}
    if from_0_to_1:
        scaler = MinMaxScaler(clip=True)
        return make_pipeline(scaler, estimator.fit(scaler.fit_transform(features), labels, **weights))
    estimator.fit(features, labels, **weights)
    return estimator


def class_shares(labels: np.ndarray, weights: np.ndarray | None, class_count: int) -> np.ndarray:
    counts = np.bincount(labels, weights, class_count)
    return counts / (counts.sum() or 1)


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
