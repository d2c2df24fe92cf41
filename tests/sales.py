"""Tables of series that several test files use."""

import numpy as np
import pandas as pd

from piper_automl import PiperForecaster


def weekly_sales(stores=6, weeks=130, seed=0):
    """Sales with a yearly season, a level that wanders, and promotions that add a half. The weeks begin on Mondays."""
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product(
        [[f"{store:03}" for store in range(stores)], pd.date_range("2021-01-04", periods=weeks, freq="W-MON")],
        names=["store", "week"],
    ).to_frame(index=False)
    levels = random.uniform(50, 500, (stores, 1)) * np.exp(random.normal(0, 0.03, (stores, weeks)).cumsum(axis=1))
    season = 1 + 0.15 * np.sin(2 * np.pi * np.arange(weeks) / 52)
    table["promotion"] = (random.random(len(table)) < 0.2).astype(int)
    table["region"] = np.repeat(np.resize(["north", "south"], stores), weeks)
    table["units"] = ((levels * season).ravel() * (1 + 0.5 * table["promotion"])).round()
    table["visits"] = (3 * table["units"] + random.normal(0, 30, len(table))).round()
    return table


def split(table, time, steps):
    """The rows before the last few times, and the rest."""
    is_later = table[time] >= np.sort(table[time].unique())[-steps]
    return table[~is_later], table[is_later]


def forecaster_of(table, target="y", horizon=4, max_trials=2, **parameters):
    """Two trials are seasonal naive and exponential smoothing, and the third is a regression over all series."""
    settings = {"time_budget": None, "random_state": 0, "max_trials": max_trials} | parameters
    return PiperForecaster(horizon, **settings).fit(table.drop(columns=target), table[target])
