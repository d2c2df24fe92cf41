"""What an exported script is built from. PIPER never runs this itself: it copies these definitions into the script."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from piper_automl.evaluation.classification import class_scores, fit_classifier
from piper_automl.evaluation.decision import Decision
from piper_automl.evaluation.task import transform
from piper_automl.operators.calibration import Calibration
from piper_automl.operators.categories import Codes, Spans, TargetShares
from piper_automl.operators.examples import Examples
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.copies import originals_of
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import positions_among
from piper_automl.tables.splits import Fold, even_periods, forward_folds, shuffled_folds
from piper_automl.tables.timeline import Timeline


@dataclass(frozen=True)
class Training:
    """What every step may need to know of the rows, beside its input."""

    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    originals: np.ndarray | None
    times: np.ndarray | None
    class_count: int
    seed: int
    category_spans: Spans

    def folds(self, count: int) -> list[Fold]:
        """The model of a last fold that validates nothing serves new rows alone."""
        everything = np.arange(len(self.labels))
        if self.times is not None and count > 1:
            return [*forward_folds(self.times, even_periods(count), self.originals), (everything, everything[:0])]
        folds = shuffled_folds(self.labels, self.groups, self.originals, count, self.seed)
        return list(folds) or [(everything, everything[:0])]


@dataclass
class Transformer:
    name: str
    transformer: Any
    reads: list[str]

    def fit_output(self, features: np.ndarray, training: Training) -> np.ndarray:
        self.transformer.fit(features)
        return self.output(features)

    def output(self, features: np.ndarray) -> np.ndarray:
        return transform(self.transformer, features)


@dataclass
class Classifier:
    """Gives the mean class probabilities of one model for each fold. A training row gets those of its own fold."""

    name: str
    classifier: Any
    reads: list[str]
    folds: int = 1
    calibration: Calibration | None = None
    from_0_to_1: bool = False

    def fit_output(self, features: np.ndarray, training: Training) -> np.ndarray:
        self._class_count, self._models = training.class_count, list[Any]()
        if "spans" in self.classifier.get_params():
            self.classifier.set_params(spans=training.category_spans)
        examples = Examples(features, training.labels, training.weights)
        output = np.full((len(features), self._class_count), 1 / self._class_count)
        for train, valid in training.folds(self.folds):
            model = fit_classifier(clone(self.classifier), examples.to_train_on(train), self.from_0_to_1, training.seed)
            self._models = [*self._models, model] if len(valid) else [model]
            if len(valid):
                output[valid] = self._scores(model, features[valid])
        return output

    def output(self, features: np.ndarray) -> np.ndarray:
        scores = np.mean([self._scores(model, features) for model in self._models], axis=0)
        return np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, 1 / self._class_count)

    def _scores(self, model: Any, features: np.ndarray) -> np.ndarray:
        scores = class_scores(model, features, self._class_count)
        return self.calibration(scores) if self.calibration else scores


@dataclass
class Mean:
    """The weighted mean of several classifiers' probabilities."""

    name: str
    weights: dict[str, float]
    calibration: Calibration | None = None

    @property
    def reads(self) -> list[str]:
        return list(self.weights)

    def fit_output(self, features: np.ndarray, training: Training) -> np.ndarray:
        return self.output(features)

    def output(self, features: np.ndarray) -> np.ndarray:
        mean = np.average(np.hsplit(features, len(self.weights)), axis=0, weights=list(self.weights.values()))
        return self.calibration(mean) if self.calibration else mean


class WithCategories(ClassifierMixin, BaseEstimator):
    """Gives LightGBM the one-hot columns within `spans` as categories, or with the shares of the classes in each."""

    def __init__(self, boosting: Any, with_shares: bool, random_state: int, spans: Spans = ()) -> None:
        self.boosting = boosting
        self.spans = spans
        self.with_shares = with_shares
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        codes = Codes(self.spans, X.shape[1])
        self.recoding_: Any = TargetShares(codes) if self.with_shares else codes
        if isinstance(self.recoding_, TargetShares):
            features, native = self.recoding_.fit_transform(X, y, sample_weight, self.random_state), []
        else:
            features, native = codes.transform(X), list(range(len(self.spans)))
        self.model_ = clone(self.boosting).fit(features, y, sample_weight=sample_weight, categorical_feature=native)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self.recoding_.transform(X))


class TableClassifier(ClassifierMixin, BaseEstimator):
    """Turns a raw table into numbers, called "table", and runs the steps in order. The last one predicts.

    `positions` names the columns of an X that has no names. Inner steps predict only forwards by `time`.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        steps: Sequence[Any],
        classes: list[Any],
        seed: int,
        positions: Sequence[Any],
        decision: Decision,
        time: str | None,
    ) -> None:
        self.columns = columns
        self.steps = steps
        self.classes = classes
        self.seed = seed
        self.positions = positions
        self.decision = decision
        self.time = time

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.classes_ = np.array(self.classes)
        labels = positions_among(self.classes_, y)
        if (labels < 0).any():
            raise ValueError(f"Every label must be one of {self.classes}; got {np.asarray(y)[labels < 0][0]!r}")
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        weights = None if weights is None else weights / weights[weights > 0].mean()
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        frame, times = self._named(X), None
        if self.time is not None:
            if self.time not in frame and isinstance(
                index := getattr(X, "index", None), pd.DatetimeIndex | pd.PeriodIndex
            ):
                frame = frame.assign(**{self.time: index})
            way = next((each.spelling.is_european for each in self.columns if each.name == self.time), None)
            times = Timeline.named(frame, self.time, Conventions(way, way)).times
            order = np.argsort(times, kind="stable")
            frame, labels, times = frame.iloc[order].reset_index(drop=True), labels[order], times[order]
            weights = None if weights is None else weights[order]
        originals = originals_of(frame[frame.columns.intersection(list(map(str, self.positions)))], labels, labels)
        self.steps_ = copy.deepcopy(self.steps)
        self.encoder_ = Encoder(tuple(self.columns), {}).fitted_to(frame)
        rows = labels, weights, groups, originals, times
        self._run(frame, Training(*rows, len(self.classes), self.seed, self.encoder_.category_spans))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        scores = self._run(self._named(X))
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        places = self.decision(self.predict_proba(X))
        return self.classes_[places]

    def _named(self, X: Any) -> pd.DataFrame:
        frame = as_frame(X.toarray() if hasattr(X, "toarray") else X)
        if hasattr(X, "columns") and not isinstance(self.positions, range):
            return frame
        return frame.set_axis([str(name) for name in self.positions], axis="columns")

    def _run(self, frame: pd.DataFrame, training: Training | None = None) -> np.ndarray:
        outputs = {"table": self.encoder_.features(self.encoder_.codes(frame))}
        for step in self.steps_:
            features = np.hstack([outputs[name] for name in step.reads])
            outputs[step.name] = step.fit_output(features, training) if training else step.output(features)
        return outputs[self.steps_[-1].name]
