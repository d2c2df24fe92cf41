"""The estimators that an exported script builds. They fit its recipe with the same code as a refit does."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from piper_automl.errors import PiperError
from piper_automl.model.interval_learning import cross_validated_intervals
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.model.refit_inputs import table_for, with_known_names
from piper_automl.model.repeats import Repeats
from piper_automl.model.row_hashes import hash_features
from piper_automl.problems.classification import Classification
from piper_automl.problems.decision import Decision
from piper_automl.problems.prediction_intervals import Intervals, codes_by_column
from piper_automl.problems.regression import Regression
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.tables.summaries import summarize
from piper_automl.tables.table_features import TableFeatures
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs


class ExportedModel(BaseEstimator):
    """Turns a raw table into features, called "source", and runs the steps in order. The last one predicts.

    `positions` names the columns of an X that has no names. Inner steps predict only forwards by `time`, and
    leave the `gap` after their training rows. The `generated` columns come from related tables. A regressor that
    `gives_quantiles` also measures its errors when it is fitted, by a cross-validation.
    """

    def __init__(
        self,
        steps: Sequence[RecipeStep],
        columns: Sequence[Column],
        problem: Any,
        decision: Decision,
        positions: Sequence[Any],
        time: str | None,
        remembers_repeats: bool,
        seed: int,
        gap: Any = None,
        generated: Sequence[str] = (),
        gives_quantiles: bool = False,
    ) -> None:
        self.steps = steps
        self.columns = columns
        self.problem = problem
        self.decision = decision
        self.positions = positions
        self.time = time
        self.remembers_repeats = remembers_repeats
        self.seed = seed
        self.gap = gap
        self.generated = generated
        self.gives_quantiles = gives_quantiles

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X = with_known_names(X, self.columns, self.positions)
        inputs = Inputs(X, y, lambda given: (self.problem, self.problem.truth_of(given)), sample_weight, groups)
        table = table_for(inputs, Encoder(tuple(self.columns), {}), self.time, self.gap, self.generated)
        self.pipeline_ = fit_recipe(self.steps, table, self.seed)
        self.encoder_ = table.encoder
        self.repeats_ = None
        if self.remembers_repeats:
            repeats = Repeats.of(table, hash_features(table.encoder, table.codes, table.features()))
            self.repeats_ = repeats.memory_for(self.pipeline_, Deadline(None)) if repeats else None
        self.intervals_ = None
        if self.gives_quantiles and isinstance(table.problem, Regression):
            summary = summarize(table.codes, table.encoder)
            self.intervals_ = cross_validated_intervals(self.steps, inputs, table, summary, self.seed)
        return self

    def predict(self, X: Any) -> np.ndarray:
        predictions = self._predictions(self._features(X))
        return self.pipeline_.problem.answers(predictions, self.decision)

    def _features(self, X: Any) -> TableFeatures:
        check_is_fitted(self)
        return self.encoder_.features_of(as_frame(with_known_names(X, self.columns, self.positions)))

    def _predictions(self, features: TableFeatures) -> np.ndarray:
        predictions = self.pipeline_.predict(features)
        if self.repeats_ is None or not len(features):
            return predictions
        return self.repeats_.corrected(predictions, hash_features(self.encoder_, features.codes, features))


class ExportedClassifier(ClassifierMixin, ExportedModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.problem.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(self._features(X))


class ExportedRegressor(RegressorMixin, ExportedModel):
    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> np.ndarray:
        intervals = self._intervals()
        levels = intervals.errors.checked_levels(quantiles)
        features = self._features(X)
        codes = codes_by_column(self.encoder_, np.asarray(features.codes))
        return intervals.quantiles(self.pipeline_.problem, self.encoder_, codes, self._predictions(features), levels)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        return self.predict_quantiles(X, self._intervals().errors.levels_of_interval(coverage).tolist())

    def _intervals(self) -> Intervals:
        check_is_fitted(self)
        if self.intervals_ is None:
            raise PiperError("This model has not measured its errors. Set gives_quantiles to True, and fit it again")
        return self.intervals_


ESTIMATORS = {Classification.name: ExportedClassifier, Regression.name: ExportedRegressor}
