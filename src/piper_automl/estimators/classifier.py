"""The estimator for classification."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from piper_automl.estimators.base import PiperEstimator
from piper_automl.estimators.docstrings import SHARED_ATTRIBUTES, SHARED_NOTES, SHARED_PARAMETERS
from piper_automl.grammar import Structure
from piper_automl.model.decision_rule import with_users_rule
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.search.best_first import BestFirst
from piper_automl.search.optimizers.space import OptimizerFactory
from piper_automl.tables.durations import Duration


class PiperClassifier(ClassifierMixin, PiperEstimator):
    __doc__ = f"""A classifier that searches for the best pipelines for a table, within a time budget.

    {SHARED_NOTES}

    Parameters
    ----------
    {SHARED_PARAMETERS}
    scoring : str or callable, default="accuracy"
        The score to optimize, as a scikit-learn scorer or its name.
    positive_class : label, optional
        With two classes, the one that `threshold` and `monotone` refer to, as do the scores "f1", "precision",
        "recall", "jaccard" and "average_precision".
    costs : dict, optional
        A mapping from (true class, predicted class) to a cost. Any other mistake costs 1, and `predict` chooses the
        class with the lowest expected cost. A change takes effect at once on a fitted model.
    threshold : float, optional
        With two classes, the probability above which the positive class is predicted, whatever the costs. A change
        takes effect at once on a fitted model.

    Attributes
    ----------
    {SHARED_ATTRIBUTES}
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.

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
    costs: Mapping[tuple[Any, Any], float] | None
    threshold: float | None

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        max_trials: int | None = None,
        scoring: Any = "accuracy",
        positive_class: Any = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        threshold: float | None = None,
        monotone: Mapping[Any, int] | None = None,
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
        gap: Duration | None = None,
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        cluster: str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        mlflow_experiment: str | None = None,
        mlflow_whole_model: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        trusted: Collection[str] | None = None,
    ) -> None:
        self._store_parameters(locals())

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, related: Any = None) -> float:
        """Return the accuracy on these rows."""
        return float(super().score(self._flat(X, related), y, sample_weight))

    def predict_proba(self, X: Any, related: Any = None) -> np.ndarray:
        """Return the probabilities, with one column for each of `classes_`."""
        return self._model.predictions(self._flat(X, related), self.n_jobs)

    @property
    def _model(self) -> Model:
        """The decision rule needs no fit, so it follows the parameters as they are now."""
        return with_users_rule(super()._model, self.costs, self.threshold, self.positive_class)

    def _adopt(self, model: Model) -> Self:
        assert isinstance(model.info.problem, Classification)
        self.classes_ = model.info.problem.classes
        return super()._adopt(model)
