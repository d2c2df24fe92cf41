"""Deciding which seasons the series can have."""

from dataclasses import replace

import numpy as np

from piper_automl.forecasting.panel import Panel, mean_of

_LONGEST_TO_TRY = 400
_MOST_CELLS = 200_000
_FEWEST_CYCLES = 3
# A season has a correlation of at least this much, and of so many standard errors. Its multiples correlate about as
# well, so the shortest lag that has this share of the best correlation is taken.
_LEAST_CORRELATION, _STANDARD_ERRORS, _SHARE_OF_THE_BEST = 0.15, 3.5, 0.7


def with_seasons(panel: Panel, earliest_origin: int) -> Panel:
    """Keep those of the calendar's seasons that some series is longer than.

    Plain numbers have no calendar, so their season is sought in the values that no backtest has to forecast.
    """
    seasons = panel.calendar.seasons
    if panel.calendar.unit == "numbers":
        seasons = _repeating_lag(panel.until(earliest_origin))
    seasons = tuple(season for season in seasons if season < panel.width)
    return replace(panel, calendar=replace(panel.calendar, seasons=seasons))


def _repeating_lag(panel: Panel) -> tuple[int, ...]:
    """Return the lag at which the deviations from a moving average of that length are most alike, if they are."""
    some = panel.take(slice(max(_MOST_CELLS // panel.width, 1)))
    values = (some.values - some.filled[:, -1:]) / some.scales[:, None]
    totals = np.cumsum((some.filled - some.filled[:, -1:]) / some.scales[:, None], axis=1)
    correlations = {}
    for lag in range(2, min(panel.width // _FEWEST_CYCLES, _LONGEST_TO_TRY) + 1):
        deviations = values[:, (lag + 1) // 2 :][:, : panel.width - lag] - (totals[:, lag:] - totals[:, :-lag]) / lag
        deviations -= mean_of(deviations)[:, None]
        products = deviations[:, lag:] * deviations[:, :-lag]
        # Neighbouring deviations are alike, so about one in every few counts as evidence.
        evidence = np.isfinite(products).sum() / np.sqrt(lag)
        if evidence and (variance := mean_of(np.square(deviations).ravel())) > 1e-12:
            correlation = mean_of(products.ravel()) / variance
            if correlation > max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(evidence)):
                correlations[lag] = correlation * variance
    best = max(correlations.values(), default=0)
    return tuple(lag for lag, each in correlations.items() if each >= _SHARE_OF_THE_BEST * best)[:1]
