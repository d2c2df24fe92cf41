"""The estimator that forecasts series."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.processes.workers import worker_count
from piper_automl.estimators.fit import FitArguments
from piper_automl.estimators.forecaster_fit import fit_forecaster
from piper_automl.forecasting.file import write_forecaster
from piper_automl.forecasting.forecaster import Forecaster
from piper_automl.forecasting.scores import Scores
from piper_automl.forecasting.tracking import log_forecaster
from piper_automl.tables.conventions import Conventions


class PiperForecaster(BaseEstimator):
    """Forecasts one series or many, by an ensemble that backtests choose within a time budget.

    It takes a long table, with a row for each series and time. A column that is not named here is a fixed fact if it
    never changes within a series, and is otherwise taken to be known only for the past. A fitted forecaster holds the
    recent history of every series.

    Parameters
    ----------
    horizon : int
        How many steps ahead to forecast. A step is the table's own frequency, such as a week or a working day.
    time : str, default="auto"
        The column of dates, times or step numbers. "auto" takes the table's only such column.
    series : str or list of str, default=None
        The columns that tell the series apart. None is for a table of one series.
    known : str or list of str, default=None
        The columns whose values are known ahead, such as a holiday or a planned price. `forecast` then needs them.
    skipped : {"missing", "zero"}, default="missing"
        What it means when a series has no row at a step. With "zero", every series runs to the end of the table.
    time_budget : float or None, default=60
        The most seconds for the whole of `fit`, or None for no limit. The search ends sooner if it has tried all.
    max_trials : int, default=None
        The most learners to try. With `time_budget=None`, a seed repeats on the same cores.
    n_jobs : int, default=-1
        The number of worker processes, and of threads that forecast, or -1 for one on each core.
    memory_limit : int or str, default=None
        The memory for the workers and the cache, as bytes or "4GB". None is three quarters of what is free.
    cluster : str, default=None
        The address of a Dask scheduler, whose workers then run the trials.
    run_dir : str or path, default=None
        A folder that keeps the run, so that another call goes on with it.
    mlflow_experiment : str, default=None
        The name of an MLflow experiment, in which to log the settings and the scores.
    mlflow_whole_model : bool, default=False
        Whether to upload the forecaster too, with the history that it holds.
    random_state : int, default=None
        The seed.
    verbose : int, default=0
        1 prints progress to standard error, and 2 every trial.

    Attributes
    ----------
    frequency_ : str
        The frequency that was found, such as "every week, on Mondays".
    seasons_ : list of int
        The lengths of the seasons, in steps. Seasonal naive and the MASE use the first.
    best_score_ : float
        The negative MASE of the backtests, which chose the ensemble. Greater is better.
    backtests_ : DataFrame
        For each step ahead, the backtests' `mase`, that of `seasonal_naive` and of the `last_value`, and the
        `coverage` of the 80% band.
    skipped_series_ : int
        How many series were too short or too new to backtest. They are forecast all the same.
    leaderboard_ : DataFrame
        A row for each trial, with its `mase` and its `weight` in the ensemble.
    warnings_ : list of str
        What the fit warned of.
    mlflow_run_id_ : str
        The run that it was logged in, if `mlflow_experiment` is set.
    """

    def __init__(
        self,
        horizon: int,
        *,
        time: str = "auto",
        series: str | Sequence[str] | None = None,
        known: str | Sequence[str] | None = None,
        skipped: str = "missing",
        time_budget: float | None = 60,
        max_trials: int | None = None,
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        cluster: str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        mlflow_experiment: str | None = None,
        mlflow_whole_model: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.horizon = horizon
        self.time = time
        self.series = series
        self.known = known
        self.skipped = skipped
        self.time_budget = time_budget
        self.max_trials = max_trials
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.cluster = cluster
        self.run_dir = run_dir
        self.mlflow_experiment = mlflow_experiment
        self.mlflow_whole_model = mlflow_whole_model
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Backtest the learners and weigh them. The rows may come in any order, and `y` is matched by position.

        A row whose `y` is missing has no value. After the end of the table, such rows give the known columns' future.
        """
        run_id = fit_forecaster(self.get_params(deep=False), FitArguments(X, y), keep=self._adopt)
        if self.mlflow_experiment is not None:
            self.mlflow_run_id_ = run_id
        return self

    def forecast(self, future: Any = None, quantiles: Sequence[float] | None = None) -> pd.DataFrame:
        """Return a row for each series and step of the horizon, with its time and its "forecast", which is a median.

        `future` has the time, the series and the known columns for those steps. Without the series' columns it holds
        for all series. Where no column is known ahead it may be left out, and otherwise only chooses the series.

        Each of the `quantiles` adds a column such as "q0.9".
        """
        return forecaster_of(self).forecast(future, quantiles, Conventions(), worker_count(self.n_jobs))

    def update(self, X: Any, y: Any) -> Self:
        """Return a new forecaster that also has these rows. They may bring new series, and may correct old values.

        Nothing is searched or trained. The same ensemble and bands forecast from the new end of each series.
        """
        return clone(self)._adopt(forecaster_of(self).updated(X, y, Conventions()))

    def evaluate(self, X: Any, y: Any) -> pd.DataFrame:
        """Return a table like `backtests_` for the rows that come after the history.

        They are forecast from the end of the history, and if they go on for longer, from the end of each horizon.
        """
        return _table_of(self._scores_on(X, y))

    def score(self, X: Any, y: Any) -> float:
        """Return the negative MASE of the rows that `evaluate` scores. Greater is better."""
        return -self._scores_on(X, y).overall.mase

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the forecaster, with its history, to one file that `load` reads."""
        write_forecaster(forecaster_of(self), Path(path))

    def log_to_mlflow(self, experiment: str, *, whole_model: bool = False) -> str:
        """Log the settings and scores as a new run of that experiment, and return the run's id.

        The forecaster holds training rows, so it is uploaded only if you ask for the `whole_model`.
        """
        return log_forecaster(forecaster_of(self), experiment, whole_model)

    def _scores_on(self, X: Any, y: Any) -> Scores:
        return forecaster_of(self).scored_on(X, y, Conventions(), worker_count(self.n_jobs))[0]

    def _adopt(self, forecaster: Forecaster) -> Self:
        info = forecaster.info
        self._fitted = forecaster
        self.frequency_ = info.series.frequency
        self.seasons_ = list(info.series.seasons)
        self.best_score_ = -info.backtests.overall.mase
        self.backtests_ = _table_of(info.backtests)
        self.skipped_series_ = info.backtests.skipped
        self.leaderboard_ = info.leaderboard
        self.warnings_ = list(info.warnings)
        self.__dict__.pop("mlflow_run_id_", None)
        return self


def forecaster_of(estimator: PiperForecaster) -> Forecaster:
    """Return the fitted forecaster behind an estimator."""
    check_is_fitted(estimator)
    return estimator._fitted


def _table_of(scores: Scores) -> pd.DataFrame:
    return pd.DataFrame([vars(each) for each in scores.by_step.values()], pd.Index(list(scores.by_step), name="step"))
