"""Forecast the last horizon of each panel with one system, and score it. It goes on from where it stopped."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forecasting.panels import LEVELS, Task, append, index_of, results_in

# A system is made ready, with its imports, before the clock starts. Its fit returns a function that forecasts.
Fit = Callable[[Task, float], Callable[[], pd.DataFrame]]


def piper() -> Fit:
    from piper_automl import PiperForecaster

    def fit(task: Task, budget: float) -> Callable[[], pd.DataFrame]:
        model = PiperForecaster(task.horizon, time="time", series="series", known=task.known, time_budget=budget)
        model.set_params(random_state=0).fit(task.history.drop(columns="target"), task.history["target"])
        return partial(model.forecast, task.future, LEVELS)

    return fit


def seasonal_naive() -> Fit:
    """Every quantile is the forecast itself, as in the published figures."""

    def forecast(task: Task) -> pd.DataFrame:
        wide = task.wide
        places = np.arange(-len(wide), 0) % task.season
        steps = np.arange(task.horizon)
        latest = wide.groupby(places).last().reindex(steps % task.season).fillna(wide.ffill().iloc[-1])
        table = (
            task.future[["series", "time"]].sort_values(["time", "series"]).assign(forecast=latest.to_numpy().ravel())
        )
        return table.assign(**{f"q{level}": table["forecast"] for level in LEVELS})

    return lambda task, budget: partial(forecast, task)


def autogluon(quality: str) -> Fit:
    """It has the preset's models but for the pretrained ones, all of the table's columns, and the MASE as its goal."""
    import lightgbm  # noqa: F401
    import mlforecast  # noqa: F401
    import statsforecast.models  # noqa: F401
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor
    from autogluon.timeseries.configs import get_hyperparameter_presets

    models = get_hyperparameter_presets()["light" if quality == "medium" else "default"]
    offline = {name: each for name, each in models.items() if not name.startswith(("Chronos", "Toto"))}
    folder = tempfile.TemporaryDirectory()

    def fit(task: Task, budget: float) -> Callable[[], pd.DataFrame]:
        by_series = task.history.groupby("series")
        facts = [name for name, count in by_series.nunique().max().items() if count == 1 and name not in task.known]
        static = by_series[facts].first().reset_index() if facts else None
        history = TimeSeriesDataFrame(task.history.drop(columns=facts), static, "series", "time")
        predictor = TimeSeriesPredictor(
            prediction_length=task.horizon,
            freq=task.frequency,
            known_covariates_names=task.known,
            eval_metric="MASE",
            eval_metric_seasonal_period=task.season,
            path=Path(folder.name, task.name),
            verbosity=2,
        )
        predictor.fit(history, presets=f"{quality}_quality", hyperparameters=offline, time_limit=budget, random_seed=0)

        def forecast() -> pd.DataFrame:
            future = TimeSeriesDataFrame(task.future.copy(), None, "series", "time") if task.known else None
            found = pd.DataFrame(predictor.predict(history, future)).add_prefix("q")
            # It scores the MASE by the median too.
            return found.assign(forecast=found["q0.5"]).rename_axis(["series", "time"]).reset_index()

        return forecast

    return fit


SYSTEMS: dict[str, Callable[[], Fit]] = {
    "piper": piper,
    "seasonal-naive": seasonal_naive,
    **{f"autogluon-{quality}": partial(autogluon, quality) for quality in ("medium", "high", "best")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the panels, as panels.py describes them")
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("panels", nargs="*", help="names or roles; by default all")
    parser.add_argument("--budget", type=float, default=60, help="the seconds for each fit")
    parser.add_argument("--seconds", type=float, default=np.inf, help="begin no further panel after this long")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    began = time.monotonic()
    done = {(row.panel, row.budget) for row in results_in(given.system).itertuples()}
    roles = index_of(given.folder)["role"]
    wanted = [name for name, role in roles.items() if not given.panels or {name, role} & set(given.panels)]
    left = [name for name in wanted if (name, given.budget) not in done]
    fit = SYSTEMS[given.system]()
    for name in left:
        if time.monotonic() - began > given.seconds:
            break
        task = Task.read(given.folder, name)
        started = time.monotonic()
        forecast = fit(task, given.budget)
        fitted = time.monotonic()
        forecasts = forecast()
        seconds = {"fit_seconds": fitted - started, "forecast_seconds": time.monotonic() - fitted}
        append(
            given.system,
            {"panel": name, "role": task.role, "budget": given.budget, **task.scores(forecasts), **seconds},
        )


if __name__ == "__main__":
    main()
