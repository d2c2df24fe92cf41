"""One whole fit of a forecaster. `PiperForecaster` and `piper fit --horizon` call it."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from piper_automl.engine.processes.memory import memory_limit_from
from piper_automl.engine.processes.workers import worker_count
from piper_automl.engine.setup import Setup
from piper_automl.errors import collected_warnings, require_boolean, require_integer, warn
from piper_automl.estimators.fit import FitArguments, started_deadline
from piper_automl.estimators.parameters import plain_parameters
from piper_automl.estimators.resources import with_run_folder_and_cluster
from piper_automl.forecasting.backtests import SCORING, Backtests, backtest_origins
from piper_automl.forecasting.forecaster import Forecaster
from piper_automl.forecasting.info import ForecasterInfo, SeriesSummary
from piper_automl.forecasting.layout import read_series
from piper_automl.forecasting.learners.catalogue import CATALOGUE
from piper_automl.forecasting.search import search
from piper_automl.forecasting.seasons import with_seasons
from piper_automl.forecasting.tracking import run_content
from piper_automl.insights.report.summary import left_out_in_words
from piper_automl.search.budget import TimeBudget
from piper_automl.search.progress import Progress
from piper_automl.search.settings import seed_from
from piper_automl.serving.tracking import tracked_fit, without_autologging
from piper_automl.utils.threads import one_thread


def fit_forecaster(parameters: dict[str, Any], given: FitArguments, keep: Callable[[Forecaster], object]) -> str | None:
    """Find a forecaster and pass it to `keep`. Only then is it logged in MLflow, and the id of that run returned."""
    deadline = started_deadline(parameters)
    if parameters["max_trials"] is not None:
        require_integer("max_trials", parameters["max_trials"], 1)
    require_boolean("mlflow_whole_model", parameters["mlflow_whole_model"])
    memory = memory_limit_from(parameters["memory_limit"])
    workers = worker_count(parameters["n_jobs"])
    setup = Setup(CATALOGUE, SCORING, seed_from(parameters["random_state"]), workers, memory_limit=memory)
    with one_thread(), without_autologging(), np.errstate(all="ignore"), ExitStack() as opened:
        warnings = opened.enter_context(collected_warnings())
        layout, panel = read_series(given.X, given.y, parameters, given.provenance.conventions)
        origins = backtest_origins(panel)
        panel = with_seasons(panel, origins[0])
        recent = panel.recent(copy=True)
        series = SeriesSummary.of(layout, panel, recent.width)
        if series.left_out:
            warn(f"These columns are left out: {'; '.join(left_out_in_words(series.left_out))}")
        backtests = Backtests.of_sample(panel, origins)

        setup, folder = opened.enter_context(with_run_folder_and_cluster(setup, parameters, deadline))
        settings = plain_parameters(parameters, "forecasting")
        tracked = None
        if (experiment := parameters["mlflow_experiment"]) is not None:
            tracked = opened.enter_context(tracked_fit(experiment, settings | {"seed": setup.seed}, deadline, False))
        with Progress(parameters["verbose"], deadline) as progress:
            progress.say(f"{series.count} series, {series.frequency}, {len(origins)} backtests")
            budget = TimeBudget(deadline, setup.worker_count, parameters["max_trials"])
            found = search(backtests, setup, folder, budget, progress)

        info = ForecasterInfo(
            target=given.target,
            horizon=int(parameters["horizon"]),
            series=series,
            parameters=settings,
            backtests=found.scores,
            weights=found.weights,
            history=found.history,
            warnings=list(warnings),
            fitted_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        forecaster = Forecaster(info, layout, recent, found.models, found.bands, found.examples)
        keep(forecaster)
        if tracked is None:
            return None
        tracked.log(partial(run_content, forecaster, parameters["mlflow_whole_model"]))
        return tracked.run_id
