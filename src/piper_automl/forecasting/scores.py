"""How well forecasts did, beside seasonal naive and the last value."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from piper_automl.forecasting.backtests import Backtests, forecast_by
from piper_automl.forecasting.bands import Bands, Forecasts
from piper_automl.forecasting.learners.simple import LastValue, SeasonalNaive
from piper_automl.utils.stored_types import stored

_SERIES_SHOWN = 4


@dataclass(frozen=True)
class Errors:
    """The MASE of the forecasts and of both baselines, and the share of the values within the 80% band."""

    mase: float
    seasonal_naive: float
    last_value: float
    coverage: float


@dataclass(frozen=True)
class Scores:
    """The errors over so many `values` of so many `series`. `by_step` has those of each step that had a value.

    The `skipped` series had no value both before and after an origin. The `constant` ones count for nothing.
    """

    overall: Errors
    by_step: dict[int, Errors]
    origins: int
    values: int
    series: int
    skipped: int
    constant: int

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Scores":
        by_step = {int(step): Errors(**each) for step, each in data["by_step"].items()}
        return replace(cls(**data), overall=Errors(**data["overall"]), by_step=by_step)


@stored("forecast example")
@dataclass(frozen=True)
class Example:
    """One series' backtest, for the report. `forecasts` has the forecast and its band for each step after `origin`."""

    series: int
    is_large: bool
    mase: float
    origin: int
    forecasts: np.ndarray


def baselines_of(backtests: Backtests) -> list[np.ndarray]:
    return [backtests.by_window(partial(forecast_by, model)) for model in (SeasonalNaive(), LastValue())]


def scores_of(
    backtests: Backtests, forecasts: Forecasts, bands: Bands, baselines: list[np.ndarray]
) -> tuple[Scores, list[Example]]:
    """Return the scores, and the backtests of the largest series and of those with the greatest errors."""
    panel, series = backtests.panel, backtests.series
    band = bands.band(forecasts, panel.floor)
    windows, steps = backtests.cells
    truth = backtests.truth[windows, steps]
    scales = backtests.scales[series[windows]]
    by_row = [np.abs(each[windows, steps] - truth) / scales for each in (forecasts.values, *baselines)]
    by_row.append((band[windows, steps, 0] <= truth) & (truth <= band[windows, steps, 1]))
    weights = backtests.weights
    totals = np.bincount(steps, weights)
    sums = np.array([np.bincount(steps, weights * each) for each in by_row])
    scored = np.unique(series)
    scores = Scores(
        overall=Errors(*(sums.sum(axis=1) / totals.sum()).tolist()),
        by_step={
            step + 1: Errors(*(sums[:, step] / totals[step]).tolist()) for step in np.flatnonzero(totals).tolist()
        },
        origins=len(backtests.origins),
        values=len(truth),
        series=len(scored),
        skipped=len(panel) - len(scored),
        constant=int(panel.is_constant[scored].sum()),
    )

    mases = np.bincount(series[windows], by_row[0])[scored] / np.bincount(series[windows])[scored]
    largest = np.argsort(-np.abs(panel.filled[scored, -max(panel.season, panel.horizon) :]).sum(axis=1))[:_SERIES_SHOWN]
    worst = np.argsort(-mases)
    examples = []
    for place in (*largest, *worst[~np.isin(worst, largest)][:_SERIES_SHOWN]):
        own = np.flatnonzero(series == scored[place])[::-1]
        # A large series shows its latest whole backtest, and a bad one the backtest that went most wrong.
        sizes = (
            np.isfinite(backtests.truth[own]) if place in largest else np.abs(backtests.truth - forecasts.values)[own]
        )
        window = own[np.nansum(sizes, axis=1).argmax()]
        shown = np.column_stack([forecasts.values[window], band[window]])
        number = int(backtests.sample[scored[place]])
        examples.append(
            Example(number, bool(place in largest), float(mases[place]), backtests.origin_of(window), shown)
        )
    return scores, examples
