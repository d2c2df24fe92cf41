"""Time statsforecast's ETS and Theta beside PIPER's own smoothing, on one core and the same series of a panel."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.forecasting.panels import Task, append, results_in
from piper_automl.forecasting.backtests import forecast_by
from piper_automl.forecasting.layout import read_series
from piper_automl.forecasting.learners.smoothing import ExponentialSmoothing, Theta
from piper_automl.tables.conventions import Conventions


def main() -> None:
    from statsforecast.models import AutoETS, DynamicOptimizedTheta

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the panels, as panels.py describes them")
    parser.add_argument("panel", help="one without missing values")
    parser.add_argument("--steps", type=int, default=120, help="how much of each series' history to use")
    given = parser.parse_args()
    if any(row.panel == given.panel for row in results_in("smoothing-speed").itertuples()):
        return
    warnings.simplefilter("ignore")
    task = Task.read(given.folder, given.panel)
    history = task.history.groupby("series").tail(given.steps)
    roles = {"horizon": task.horizon, "time": "time", "series": "series", "known": None, "skipped": "missing"}
    panel = read_series(history[["series", "time"]], history["target"], roles, Conventions())[1]
    truth = task.test.pivot(index="series", columns="time", values="target").to_numpy()

    def one_by_one(model: type) -> Callable[[], np.ndarray]:
        model(task.season).forecast(panel.values[0], task.horizon)  # The first call compiles.
        return lambda: np.array([model(task.season).forecast(each, task.horizon)["mean"] for each in panel.values])

    methods = {
        "statsforecast AutoETS": one_by_one(AutoETS),
        "statsforecast DynamicOptimizedTheta": one_by_one(DynamicOptimizedTheta),
        "ExponentialSmoothing": lambda: forecast_by(ExponentialSmoothing(True, 2), panel),
        "Theta": lambda: forecast_by(Theta(True, 4), panel),
    }
    for name, forecast in methods.items():
        started = time.process_time()
        errors = np.abs(forecast() - truth).mean(axis=1) / panel.scales
        milliseconds = 1000 * (time.process_time() - started) / len(panel)
        row = {"method": name, "milliseconds_a_series": milliseconds, "mase": errors[~panel.is_constant].mean()}
        append("smoothing-speed", {"panel": given.panel, **row})


if __name__ == "__main__":
    main()
