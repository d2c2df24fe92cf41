"""The estimator of classes."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from piper_automl.estimator.base import PiperEstimator
from piper_automl.grammar import Structure
from piper_automl.model.model import Model
from piper_automl.optimizers.space import OptimizerFactory
from piper_automl.problems.classification import Classification
from piper_automl.problems.problem import ProblemReader
from piper_automl.search.best_first import BestFirst


class PiperClassifier(ClassifierMixin, PiperEstimator):
    __doc__ = f"""{PiperEstimator.__doc__}
    A classifier also has these:

    positive_class : of two classes, the one that "f1", "precision", "recall" and "average_precision" are about.
    classes_ : the labels, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PiperClassifier(time_budget=None, max_trials=2, structure="t>e", random_state=0).fit(X, y)
    >>> model.predict(X[[0, 149]]).tolist()
    [0, 2]
    """

    _problem = Classification.name
    positive_class: Any

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        max_trials: int | None = None,
        scoring: Any = "accuracy",
        positive_class: Any = None,
        search: str | BestFirst = "auto",
        structure: str | Structure | None = None,
        optimizer: str | OptimizerFactory = "auto",
        operators: str | Sequence[Any] = "default",
        surrogate: str | os.PathLike[str] | None = None,
        portfolio: str | os.PathLike[str] | None = None,
        max_members: int | None = None,
        cv: Any = None,
        holdout: float = 0.0,
        time: str | int | None = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        cluster: str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        mlflow_experiment: str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""
        check_is_fitted(self)
        return self._model.predictions(X, self.n_jobs)

    def _problem_reader(self, X: Any) -> ProblemReader:
        return partial(Classification.learn, positive_class=self.positive_class)

    def _adopt(self, model: Model) -> Self:
        assert isinstance(model.info.problem, Classification)
        self.classes_ = model.info.problem.classes
        return super()._adopt(model)
