"""The table that pooled learners read: a row for each series, origin and step ahead.

Every feature comes from running averages, which at an origin have read nothing later, from the calendar, or from what
is known ahead. Values are measured from the series' recent median, in units of its recent changes, so that one model
can learn from large and small series alike.
"""

from dataclasses import dataclass

import numpy as np

from piper_automl.forecasting.learners.history import FARTHEST, History, by_place, delayed, smoothed
from piper_automl.forecasting.panel import Panel

_RECENT_LAGS = 7
_HALF_LIVES = (0.2, 1, 3, 8, 24)
_CYCLES_FOR_A_MEDIAN = 5
# The running means are blended in inverse proportion to this power of their errors so far.
_SHARPNESS = 12


@dataclass(frozen=True)
class LagRows:
    """`levels` are in the unit of the target, which is measured from `centre` in units of `scale`.

    `effects` are other features that may shift the target in proportion, and `context` those that only say how.
    `categories` are whole numbers from 0, below their `sizes`. They are parts of the date, and then so many `unordered`
    ones of the user's. `start` is a simple forecast, for a learner to correct.
    """

    levels: np.ndarray
    effects: np.ndarray
    context: np.ndarray
    categories: np.ndarray
    sizes: list[int]
    unordered: int
    horizon: int
    steps: np.ndarray
    start: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def __len__(self) -> int:
        return len(self.steps)

    def as_forecasts(self, outputs: np.ndarray) -> np.ndarray:
        return (self.centre + self.scale * outputs).reshape(-1, self.horizon)


@dataclass(frozen=True)
class Sample:
    """Rows to learn from. Each value of the history is the `target` of about `repeats` rows."""

    rows: LagRows
    target: np.ndarray
    weights: np.ndarray
    repeats: float


def future_rows(panel: Panel) -> LagRows:
    """Return the rows to forecast. The members of an ensemble share them."""
    if "rows" not in panel.derived:
        series = np.repeat(np.arange(len(panel)), panel.horizon)
        steps = np.tile(np.arange(1, panel.horizon + 1), len(panel))
        panel.derived["rows"] = rows_at(History(panel), series, np.full(len(series), panel.width - 1), steps)
    return panel.derived["rows"]


def training_sample(panel: Panel, count: int, memory: float, random: np.random.Generator) -> Sample | None:
    """Draw up to `count` rows, or return None if the history has none to learn from."""
    history = History(panel)
    series, targets = history.drawn_values(count, memory, random)
    if not len(series):
        return None
    ages = panel.ages[series] - panel.width + targets
    steps = random.integers(1, np.minimum(ages, panel.horizon) + 1)
    # A row that was drawn several times is built once.
    _, firsts, times = np.unique((series * panel.width + targets) * (panel.horizon + 1) + steps, True, False, True)
    series, targets, steps = series[firsts], targets[firsts], steps[firsts]
    # An early value can be forecast from only a few origins, so it counts for less.
    weights = times * history.weights_at(series, targets - steps) * np.minimum(ages[firsts] / panel.horizon, 1)
    if not weights.any():
        return None
    series, targets, steps, weights = (each[weights > 0] for each in (series, targets, steps, weights))
    rows = rows_at(history, series, targets - steps, steps)
    target = ((panel.values[series, targets] - rows.centre) / rows.scale).clip(-FARTHEST, FARTHEST)
    repeats = len(series) / len(np.unique(series * panel.width + targets))
    return Sample(rows, target.astype(np.float32), (weights / weights.mean()).astype(np.float32), repeats)


def rows_at(history: History, series: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> LagRows:
    """Return the rows that have those series, origins and steps. The origins are columns of the panel."""
    return _RowBuilder(history, series, origins, steps).rows()


class _RowBuilder:
    """It collects the features of some rows, one kind after another."""

    def __init__(self, history: History, series: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> None:
        self.history = history
        self.panel = history.panel
        self.series, self.origins, self.steps = series, origins, steps
        self.targets = origins + steps
        self.recent = np.array([self.at(self.panel.filled, (origins - lag).clip(0)) for lag in range(_RECENT_LAGS)])
        self.centre = np.sort(self.recent, axis=0)[_RECENT_LAGS // 2]
        self.scale = self.at(history.scale)
        self.levels: list[np.ndarray] = []
        self.effects: list[np.ndarray] = []
        self.context: list[np.ndarray] = []
        self.categories: list[np.ndarray] = []
        self.sizes: list[int] = []

    def rows(self) -> LagRows:
        start = self._add_level_and_trend()
        self._add_character()
        for season in self.panel.calendar.seasons:
            self._add_earlier_cycles(season)
        self._add_calendar()
        self._add_other_columns()
        levels = [((each - self.centre) / self.scale).clip(-FARTHEST, FARTHEST) for each in (start, *self.levels)]
        return LagRows(
            levels=self._matrix(levels[1:]),
            effects=self._matrix(self.effects),
            context=self._matrix(self.context),
            categories=self._matrix(self.categories).astype(np.int32),
            sizes=self.sizes,
            unordered=len(self.sizes) - len(self.panel.calendar.sizes_of_parts),
            horizon=self.panel.horizon,
            steps=self.steps,
            start=np.nan_to_num(levels[0]).astype(np.float32),
            centre=self.centre,
            scale=self.scale,
        )

    def at(self, matrix: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return each row's entry at its origin, or at its place in `columns`, which gives NaN outside the matrix."""
        width = matrix.shape[1]
        if columns is None:
            return matrix.take(self.series * width + self.origins)
        found = matrix.take(self.series * width + columns.clip(0, width - 1))
        return np.where((columns < 0) | (columns >= width), np.nan, found)

    def _matrix(self, columns: list[np.ndarray]) -> np.ndarray:
        matrix = np.array(columns, np.float32).reshape(-1, len(self.steps)).T
        return np.where(np.isinf(matrix), np.nan, matrix)

    def _latest_at_place(self, season: int) -> np.ndarray:
        """Return the last columns up to the origins that have the targets' place in the season."""
        return self.targets + self.steps // -season * season

    def _add_level_and_trend(self) -> np.ndarray:
        """Add levels and slopes without the season, each with the target's season put back. Return the best level."""
        at, history, values = self.at, self.history, self.panel.values
        season = self.panel.richest_season
        seasonal, trust, ahead = np.zeros((1, self.panel.width)), np.zeros_like(values), np.zeros(len(self.steps))
        if season > 1:
            found = history.seasonal_index(season)
            seasonal, trust = found.expected, found.trust
            share = at(found.shares, self._latest_at_place(season)) - at(found.offset)
            ahead = np.nan_to_num(share * at(found.unit))
        seasonal = np.where(self.panel.is_observed, seasonal, np.nan)
        own_trust = at(trust)
        for lag, recent in enumerate(self.recent):
            self.levels.append(recent + own_trust * (ahead - np.nan_to_num(at(seasonal, self.origins - lag))))
        means, errors = [], []
        for half_life in _HALF_LIVES:
            adjusted = smoothed(values, half_life) - trust * smoothed(seasonal, half_life)
            means.append(at(adjusted) + own_trust * ahead)
            errors.append(at(smoothed(np.abs(values - trust * seasonal - delayed(adjusted, 1)), 4 * history.span)))
        regrets = np.nan_to_num(np.log(errors / np.min(errors, axis=0)), posinf=1)
        weights = np.exp(-_SHARPNESS * regrets)
        best = np.nansum(weights * means, axis=0) / weights.sum(axis=0)
        changes = history.changes - trust * (seasonal - np.nan_to_num(delayed(seasonal, 1)))
        slopes = [at(smoothed(changes, each)) for each in (3, 12, 8 * history.span)]
        # A slope is believed as far as the changes have agreed with it.
        steadiness = np.nan_to_num(np.abs(slopes[-1]) / at(smoothed(np.abs(changes), 8 * history.span)))
        carried = [best + slope * self.steps for slope in (*slopes, steadiness * slopes[-1], steadiness * slopes[0])]
        self.levels += [*means[1:], *carried, best + ahead, best + own_trust * ahead, self.recent[0], self.centre]
        # A season that multiplies has grown with the level since its unit was measured.
        self.levels.append(best + own_trust * ahead * (best - own_trust * ahead - at(history.size)) / at(history.size))
        self.context += [*regrets, np.min(errors, axis=0) / self.scale, own_trust, steadiness]
        return best

    def _add_character(self) -> None:
        at, history = self.at, self.history
        zeros = np.where(self.panel.is_observed, self.panel.values == 0, np.nan)
        self.context += [
            self.steps,
            np.log(at(history.ages).clip(max=4 * history.span)),
            self.scale / at(history.size),
            self.centre / at(history.size),
            at(smoothed(np.abs(history.changes), 3)) / self.scale,
            *(at(smoothed(zeros, each)) for each in (3, 2 * history.span)),
        ]

    def _add_earlier_cycles(self, season: int) -> None:
        at, values = self.at, self.panel.values
        latest = self._latest_at_place(season)
        same_place = np.array([at(values, latest - nth * season) for nth in range(_CYCLES_FOR_A_MEDIAN)])
        count = (~np.isnan(same_place)).sum(axis=0)
        middles = np.array([(count - 1) // 2, count // 2])
        self.levels += [*same_place[:2], np.take_along_axis(np.sort(same_place, axis=0), middles, 0).mean(axis=0)]
        # A holiday moves by a step from one year to the next.
        self.levels += [at(values, latest - 1), at(values, np.minimum(latest + 1, self.origins))]
        level = smoothed(values, 3)
        rise = at(level) - at(level, latest - self.steps)
        self.levels += [same_place[0] + rise, at(level, np.minimum(latest + 2, self.origins)) + rise]
        for cycles in (1, 4):
            pattern = by_place(values, season, cycles)
            usual, expected = at(pattern, latest), delayed(pattern, season)
            self.levels += [usual, *(usual + at(smoothed(values - expected, each)) for each in (1, 6))]
            ratio = at(level) / at(smoothed(expected, 3))
            self.levels.append(np.where((ratio > 0.2) & (ratio < 5), usual * ratio, np.nan))
        self.context.append(at(smoothed(np.abs(values - expected), 2 * self.history.span)) / self.scale)

    def _add_calendar(self) -> None:
        panel = self.panel
        steps, places = np.unique(panel.ends[self.series] - panel.width + 1 + self.targets, return_inverse=True)
        self.categories += list(panel.calendar.parts_of(steps)[:, places])
        self.sizes += panel.calendar.sizes_of_parts

    def _add_other_columns(self) -> None:
        at, panel, span = self.at, self.panel, self.history.span
        for matrix, count in zip(panel.known, panel.known_categories, strict=True):
            planned = at(matrix, self.targets)
            if count:
                self._add_category(planned, count)
                continue
            # Nothing is known of the step after the horizon.
            following = at(matrix, self.targets + (self.steps < panel.horizon))
            lately = at(smoothed(matrix, 4), self.targets)
            others = [at(matrix, self.targets - 1), following, lately, at(smoothed(matrix, 1))]
            others += [at(matrix, self._latest_at_place(season)) for season in panel.calendar.seasons]
            usual = at(smoothed(matrix, span))
            self.effects += [each - usual for each in (planned, *others)]
            self.effects.append((planned - usual) * at(self.history.size) / self.scale)
            self.effects.append(
                (planned - usual) / (np.abs(planned) + np.abs(usual)) * at(self.history.size) / self.scale
            )
            self.context += [planned, lately]
        for matrix in panel.past:
            usual = smoothed(matrix, span)
            spread = at(smoothed(np.abs(matrix - usual), 2 * span))
            self.effects.append(((at(smoothed(matrix, 0.5)) - at(usual)) / spread).clip(-5, 5))
        for fact, count in zip(panel.facts, panel.fact_categories, strict=True):
            if count:
                self._add_category(fact[self.series], count)
            else:
                self.context.append(fact[self.series])

    def _add_category(self, codes: np.ndarray, count: int) -> None:
        self.categories.append(np.nan_to_num(codes, nan=count))
        self.sizes.append(count + 1)
