"""The estimator for regression."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from piper_automl.estimators.base import PiperEstimator
from piper_automl.estimators.docstrings import SHARED_ATTRIBUTES, SHARED_NOTES, SHARED_PARAMETERS
from piper_automl.grammar import Structure
from piper_automl.problems.regression import Regression
from piper_automl.search.best_first import BestFirst
from piper_automl.search.optimizers.space import OptimizerFactory
from piper_automl.tables.durations import Duration


class PiperRegressor(RegressorMixin, PiperEstimator):
    __doc__ = f"""A regressor that searches for the best pipelines for a table, within a time budget.

    {SHARED_NOTES}

    Parameters
    ----------
    {SHARED_PARAMETERS}
    scoring : str or callable, optional
        The score to optimize, as a scikit-learn scorer or its name. The default is the RMSE, or the deviance if
        there is an exposure.
    allow_negative : bool, default=False
        Whether to allow predictions below 0 even if no training target is negative.
    exposure : str or int, optional
        A column of X, such as the years that a policy ran, to which every prediction is exactly proportional. The
        target is then a count or an amount, and the Poisson or Tweedie deviance is minimized.

    Attributes
    ----------
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> PiperRegressor(time_budget=None, max_trials=2, random_state=0).fit(X, y).score(X, y) > 0.4
    True
    """

    _problem = Regression.name

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        max_trials: int | None = None,
        scoring: Any = None,
        allow_negative: bool = False,
        monotone: Mapping[Any, int] | None = None,
        exposure: str | int | None = None,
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
        """Return R² on these rows."""
        return float(super().score(self._flat(X, related), y, sample_weight))

    def predict_quantiles(self, X: Any, quantiles: Sequence[float], *, related: Any = None) -> np.ndarray:
        """Return a row for each row of X, with a column for each of the `quantiles`, such as [0.1, 0.5, 0.9].

        They come from the validation errors, follow their skew and their changing spread, and never cross.
        """
        batches = self._model.predicted_batches(self._flat(X, related), self.n_jobs)
        return np.vstack([self._model.quantiles(*each, quantiles) for each in batches])

    def predict_interval(self, X: Any, coverage: float = 0.9, *, related: Any = None) -> np.ndarray:
        """Return a lower and an upper bound for each row. On rows like the fit's, that share of the targets is within.

        The bounds are the quantiles that leave equal shares below and above. `coverage` can be at most 0.999, or less
        with under 1,000 validation rows.
        """
        batches = self._model.predicted_batches(self._flat(X, related), self.n_jobs)
        return np.vstack([self._model.intervals(*each, coverage) for each in batches])
