"""Fit and forecast many generated daily series of two years, with a known column and a fixed fact."""

import argparse
import resource
import time

import numpy as np
import pandas as pd

from benchmarks.forecasting.panels import append, results_in
from piper_automl import PiperForecaster

DAYS, HORIZON = 730, 28


def sales_of(count: int) -> pd.DataFrame:
    """Counts with a weekly and a yearly season, a level that wanders, and promotions. Many series are mostly 0."""
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", periods=DAYS + HORIZON)
    shape = count, len(days)
    promotions = random.random(shape) < 0.05
    logarithms = random.normal(0.5, 1.3, (count, 1)) + random.normal(0, 0.02, shape).cumsum(axis=1) + 0.5 * promotions
    logarithms += random.normal(0, 0.25, (count, 7))[:, days.day_of_week]
    logarithms += random.normal(0, 0.2, (count, 1)) * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365)
    items = np.repeat(np.arange(count), len(days))
    columns = {"item": pd.array([f"item {each}" for each in range(count)]).take(items), "day": np.tile(days, count)}
    columns |= {
        "shelf": items % 20,
        "promotion": promotions.ravel(),
        "units": random.poisson(np.exp(logarithms)).ravel(),
    }
    return pd.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=30_000)
    parser.add_argument("--budget", type=float, default=300)
    given = parser.parse_args()
    if any((row.series, row.budget) == (given.series, given.budget) for row in results_in("scale").itertuples()):
        return
    table = sales_of(given.series)
    is_later = table["day"] > table["day"].max() - pd.Timedelta(days=HORIZON)
    past, later = table[~is_later], table[is_later]
    del table
    units = past.pop("units")
    model = PiperForecaster(
        HORIZON, time="day", series="item", known="promotion", time_budget=given.budget, random_state=0
    )
    started = time.monotonic()
    model.fit(past, units)
    fitted = time.monotonic()
    forecasts = model.forecast(later.drop(columns="units"), [0.1, 0.9])
    seconds = {"fit_seconds": fitted - started, "forecast_seconds": time.monotonic() - fitted}
    history, truth = (each.to_numpy().reshape(given.series, -1) for each in (units, later["units"]))
    scales = np.abs(history[:, 7:] - history[:, :-7]).mean(axis=1)
    own, naive = (
        (np.abs(each - truth).mean(axis=1)[scales > 0] / scales[scales > 0]).mean()
        for each in (forecasts["forecast"].to_numpy().reshape(truth.shape), np.tile(history[:, -7:], HORIZON // 7))
    )
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    found = {"ratio_to_seasonal_naive": own / naive, "trials": len(model.leaderboard_), "peak_gigabytes": gigabytes}
    append("scale", {"series": given.series, "budget": given.budget, **seconds, **found})


if __name__ == "__main__":
    main()
