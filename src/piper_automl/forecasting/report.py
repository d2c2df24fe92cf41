"""A forecaster's report, from the templates and charts of every report."""

from dataclasses import replace

import numpy as np

from piper_automl.forecasting import summary
from piper_automl.forecasting.forecaster import Forecaster
from piper_automl.forecasting.scores import Example, Scores
from piper_automl.insights.report.charts import Chart, axes_for
from piper_automl.insights.report.page import render

# Before its backtest, a chart shows a season and a horizon of history, or two horizons, or at least so many steps.
_FEWEST_STEPS_SHOWN = 24


def page_of(forecaster: Forecaster, later: Scores | None = None) -> str:
    """The figures are those of the `later` rows if there are any, and otherwise those of the backtests."""
    info = forecaster.info
    scores = later or info.backtests
    shown = forecaster.panel.take([example.series for example in forecaster.examples])
    forecasts = forecaster.forecasts_from(shown)
    futures = np.dstack([forecasts.values, forecaster.bands.band(forecasts, shown.floor)])
    has_future = ~np.isnan(shown.known[:, :, shown.width :]).any(axis=(0, 2))
    charts = [
        (
            example,
            forecaster.layout.describe(example.series),
            _series_chart(forecaster, example, future if is_there else None),
        )
        for example, future, is_there in zip(forecaster.examples, futures, has_future, strict=True)
    ]
    return render(
        "forecast.html",
        info=info,
        are_backtests=later is None,
        verdict=summary.verdict(scores, bool(info.series.seasons)),
        basis=summary.basis_in_words(scores, info, later is None),
        privacy=summary.stored_rows_in_words(info),
        findings=summary.findings(info.series),
        steps=summary.step_rows(scores),
        errors=_error_chart(scores),
        coverage=_coverage_chart(scores),
        largest=[each for each in charts if each[0].is_large],
        worst=[each for each in charts if not each[0].is_large],
        has_future=has_future.any(),
    )


def _series_chart(forecaster: Forecaster, example: Example, future: np.ndarray | None) -> Chart:
    panel, horizon = forecaster.panel, forecaster.info.horizon
    end = int(panel.ends[example.series])
    before = max(max(panel.season, horizon) + horizon, _FEWEST_STEPS_SHOWN)
    steps = np.arange(end - panel.width, end) + 1
    # A backtest long ago would squeeze the future into a corner, so it has the chart to itself.
    last_shown = end if end - example.origin <= before or example.origin < steps[0] else example.origin + 2 * horizon
    future = future if last_shown == end else None
    first_shown = (end if example.origin < steps[0] else example.origin) - before
    is_shown = panel.is_observed[example.series] & (steps > first_shown) & (steps <= last_shown)
    line = list(zip(steps[is_shown].tolist(), panel.values[example.series, is_shown].tolist(), strict=True))
    starts = (
        [(example.origin, example.forecasts[: min(horizon, end - example.origin)])]
        if example.origin >= steps[0]
        else []
    )
    starts += [] if future is None else [(end, future[:horizon])]
    forecasts = [[(origin + 1 + place, *row) for place, row in enumerate(rows.tolist())] for origin, rows in starts]
    points = [*line, *((step, value) for each in forecasts for step, *values in each for value in values)]
    points = points or [(end, panel.filled[example.series, -1])]
    (first, low), (last, high) = np.min(points, axis=0), np.max(points, axis=0)
    margin = (high - low) / 20 or abs(high) / 10 or 1
    x, y = axes_for(("", first - 0.5, last + 0.5), ("", max(low - margin, panel.floor), high + margin))
    marks = np.unique(np.linspace(first, last, 7)[1::2].round().astype(int))
    x = replace(x, marks=[(step, panel.calendar.in_words(step)[:16]) for step in marks])
    return Chart(x, y, line, [], [], forecasts=forecasts)


def _error_chart(scores: Scores) -> Chart:
    own, seasonal, last = (_by_step(scores, name) for name in ("mase", "seasonal_naive", "last_value"))
    top = 1.05 * max(value for _, value in (*own, *seasonal, *last)) or 1
    return replace(_step_chart(own, "MASE", top), other_line=seasonal, guide=last)


def _coverage_chart(scores: Scores) -> Chart:
    chart = _step_chart(_by_step(scores, "coverage"), "Share within the band", 1)
    return replace(chart, guide=[(chart.x.low, 0.8), (chart.x.high, 0.8)])


def _by_step(scores: Scores, name: str) -> list[tuple[float, float]]:
    return [(step, getattr(errors, name)) for step, errors in scores.by_step.items()]


def _step_chart(line: list[tuple[float, float]], title: str, top: float) -> Chart:
    last = int(line[-1][0])
    x, y = axes_for(("Steps ahead", 0.5, last + 0.5), (title, 0, top))
    x = replace(x, marks=[(step, str(step)) for step in range(1, last + 1)]) if last <= 12 else x
    dots = [(step, value, 3.0, f"Step {step}: {value:.3g}") for step, value in line] if last <= 30 else []
    return Chart(x, y, line, dots, [])
