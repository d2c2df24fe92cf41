"""A fitted forecaster: its recent history, its ensemble and its bands."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.forecasting.backtests import Backtests, Model, forecast_by
from piper_automl.forecasting.bands import Bands, Forecasts, movements_of
from piper_automl.forecasting.info import ForecasterInfo, SeriesSummary
from piper_automl.forecasting.layout import Layout, as_long_table
from piper_automl.forecasting.panel import Panel
from piper_automl.forecasting.scores import Example, Scores, baselines_of, scores_of
from piper_automl.problems.error_quantiles import quantile_table
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import same_name
from piper_automl.utils.threads import one_thread

# Series are forecast in batches of about so many values or steps, which bounds the memory.
_CELLS_IN_A_BATCH, _STEPS_IN_A_BATCH = 500_000, 100_000
_MOST_ORIGINS_TO_SCORE = 30


@dataclass(frozen=True)
class Forecaster:
    """The `models` are in the order of the info's weights. `examples` are some backtests of the fit."""

    info: ForecasterInfo
    layout: Layout
    panel: Panel
    models: list[Model]
    bands: Bands
    examples: list[Example]

    def forecast(self, future: Any, quantiles: Any, conventions: Conventions, threads: int) -> pd.DataFrame:
        """Return a row for each series and each time of its horizon."""
        levels = None if quantiles is None else self.bands.quantiles_of_errors.checked_levels(quantiles)
        horizon = self.info.horizon
        ends, end_of_series = np.unique(self.panel.ends, return_inverse=True)
        times, steps = self.panel.calendar.after(ends, horizon)
        places = end_of_series[:, None] * horizon + np.arange(horizon)
        panel, chosen = self._with_future(future, conventions, steps[places])
        forecasts = self.forecasts_from(panel, threads)
        series, places = np.repeat(chosen, horizon), places[chosen].ravel()
        cells = series, steps[places] - 1
        columns: dict[str, Any] = {name: values[series] for name, values in self.layout.keys.items()}
        columns[self.layout.time] = (times.to_period(self.layout.period) if self.layout.period else times)[places]
        table = pd.DataFrame(columns | {"forecast": forecasts.values[cells]})
        if levels is None:
            return table
        return table.join(quantile_table(self.bands.around(forecasts, levels, panel.floor)[cells], levels.tolist()))

    def forecasts_from(self, panel: Panel, threads: int = 1) -> Forecasts:
        size = max(min(_CELLS_IN_A_BATCH // panel.width, _STEPS_IN_A_BATCH // panel.horizon), 1)
        batches = np.array_split(np.arange(len(panel)), -(-len(panel) // size))

        def run(series: np.ndarray) -> Forecasts:
            batch = panel.take(series)
            with one_thread(), np.errstate(all="ignore"):
                by_member = np.array([forecast_by(model, batch) for model in self.models])
                weights = np.array(list(self.info.weights.values()))
                return Forecasts.of(by_member, weights, movements_of(batch))

        with one_thread(), ThreadPoolExecutor(threads) as pool:
            return Forecasts.joined(list(pool.map(run, batches)))

    def updated(self, X: Any, y: Any, conventions: Conventions) -> "Forecaster":
        layout, panel = self.layout.added_to(self.panel, as_long_table(X, y), y, conventions)
        recent = panel.recent(copy=True)
        summary = SeriesSummary.of(layout, panel, recent.width)
        summary = replace(summary, period=[self.info.series.period[0], summary.period[1]])
        info = replace(self.info, series=summary, updates=self.info.updates + 1)
        return replace(self, info=info, layout=layout, panel=recent)

    @np.errstate(all="ignore")
    def scored_on(self, X: Any, y: Any, conventions: Conventions, threads: int) -> tuple[Scores, "Forecaster"]:
        """Score the values that come after the history, from its end and then from every horizon's end.

        The forecaster that is returned has all the rows, and examples of these forecasts.
        """
        layout, panel = self.layout.added_to(self.panel, as_long_table(X, y), y, conventions)
        ends = np.append(self.panel.ends, np.full(len(panel) - len(self.panel), self.panel.ends.max()))
        count = -(-int((panel.ends - ends).max()) // self.info.horizon)
        if count <= 0:
            raise PiperError(
                f"No row comes after the forecaster's history, which ends at {self.info.series.period[1]}. Give later "
                "rows, or see the fit's own backtests with piper show"
            )
        horizons = np.unique(np.linspace(0, count - 1, min(count, _MOST_ORIGINS_TO_SCORE)).round().astype(int))
        scales = np.append(self.panel.scales, panel.scales[len(self.panel) :])
        backtests = Backtests.of(panel, [ends + each * self.info.horizon for each in horizons], scales=scales)
        by_origin = [self.forecasts_from(history, threads).take(series) for history, series in backtests.histories()]
        forecasts = Forecasts.joined(by_origin)
        scores, examples = scores_of(backtests, forecasts, self.bands, baselines_of(backtests))
        return scores, replace(self, layout=layout, panel=panel, examples=examples)

    def _with_future(self, future: Any, conventions: Conventions, steps: np.ndarray) -> tuple[Panel, np.ndarray]:
        """Return the panel with the known columns' future values, and the series to forecast at those `steps`."""
        panel, layout = self.panel, self.layout
        is_chosen, left_out = np.ones(len(panel), bool), np.empty(0, int)
        if future is not None:
            panel, is_chosen = self._placed(as_long_table(future), conventions)
        if layout.known:
            # A series that has ended needs a future only if the user asks for it.
            is_chosen |= panel.ends == panel.ends.max()
        is_lacking = np.isnan(np.take_along_axis(panel.known, (panel.width - 1 + steps)[None], axis=2))
        if future is None or not self._names_series(as_long_table(future)):
            is_chosen &= (panel.ends == panel.ends.max()) | ~is_lacking.any(axis=(0, 2))
            left_out = np.flatnonzero(~is_chosen)
        if len(lacking := np.argwhere(is_lacking & is_chosen[:, None])):
            column, series, place = lacking[0]
            raise PiperError(
                f"Column {layout.known[column]!r} is known ahead, and has no future value for "
                f"{layout.describe(series)} at {panel.calendar.in_words(panel.ends[series] + steps[series, place])}. "
                f"Give a table of the future that has it for each of the next {self.info.horizon} steps"
            )
        if len(left_out):
            warn(
                f"{len(left_out):,} of the {len(panel):,} series are left out, since they end before the others and "
                "lack known values for their own next steps",
                map(layout.describe, left_out[:3]),
            )
        return panel, np.flatnonzero(is_chosen)

    def _names_series(self, frame: pd.DataFrame) -> bool:
        return any(name in frame or same_name(name, frame.columns) for name in self.layout.keys)

    def _placed(self, frame: pd.DataFrame, conventions: Conventions) -> tuple[Panel, np.ndarray]:
        """A table without the columns of the series, such as a calendar of holidays, holds for all of them."""
        panel, layout = self.panel, self.layout
        times = layout.times_in(frame, conventions)
        steps, distances = panel.calendar.steps_of(times)
        rows = np.flatnonzero(np.isfinite(distances)[times.codes])
        steps = steps[times.codes]
        if self._names_series(frame):
            series, with_new = layout.series_in(frame)
            if series.max() >= len(panel):
                raise PiperError(
                    f"The forecaster has no history of {with_new.describe(len(panel))}. Give it some with update"
                )
            series = series[rows]
        else:
            rows = rows[(steps[rows] > panel.ends.min()) & (steps[rows] <= panel.ends.max() + panel.horizon)]
            series, rows = np.repeat(np.arange(len(panel)), len(rows)), np.tile(rows, len(panel))
        ahead = steps[rows] - panel.ends[series]
        is_within = (ahead > 0) & (ahead <= panel.horizon)
        if not is_within.any():
            first, last = (panel.calendar.in_words(panel.ends.max() + each) for each in (1, self.info.horizon))
            raise PiperError(
                f"No row of the future lies in the horizon, which runs from {first} to {last}. To forecast later "
                "times, first update the forecaster"
            )
        is_chosen = np.isin(np.arange(len(panel)), series)
        series, rows, columns = series[is_within], rows[is_within], panel.width - 1 + ahead[is_within]
        known = np.array(panel.known)
        for name, matrix, own in zip(
            layout.known, known, layout.codes(frame, layout.known, conventions)[:, rows], strict=True
        ):
            is_given = ~np.isnan(own)
            matrix[series[is_given], columns[is_given]] = own[is_given]
            differs = is_given & (matrix[series, columns] != own) & ~panel.calendar.may_repeat(steps[rows])
            if differs.any():
                where = f"{layout.describe(series[differs][0])} at {panel.calendar.in_words(steps[rows][differs][0])}"
                raise PiperError(f"Two rows of the future give different values of {name!r} for {where}")
        return replace(panel, known=known), is_chosen
