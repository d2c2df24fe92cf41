"""The estimators that an exported script builds. They fit its recipe with the same code as a refit does."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.model.refit_inputs import table_for, with_known_names
from piper_automl.model.repeats import Repeats
from piper_automl.model.row_hashes import hash_features
from piper_automl.problems.classification import Classification
from piper_automl.problems.decision import Decision
from piper_automl.problems.regression import Regression
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs


class ExportedModel(BaseEstimator):
    """Turns a raw table into features, called "source", and runs the steps in order. The last one predicts.

    `positions` names the columns of an X that has no names. Inner steps predict only forwards by `time`, and
    leave the `gap` after their training rows. The `generated` columns come from related tables.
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
        return self

    def predict(self, X: Any) -> np.ndarray:
        predictions = self._predictions(X)
        return self.pipeline_.problem.answers(predictions, self.decision)

    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = as_frame(with_known_names(X, self.columns, self.positions))
        features = self.encoder_.features_of(frame)
        predictions = self.pipeline_.predict(features)
        if self.repeats_ is None or not len(frame):
            return predictions
        return self.repeats_.corrected(predictions, hash_features(self.encoder_, features.codes, features))


class ExportedClassifier(ClassifierMixin, ExportedModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.problem.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X)


class ExportedRegressor(RegressorMixin, ExportedModel):
    pass


ESTIMATORS = {Classification.name: ExportedClassifier, Regression.name: ExportedRegressor}
