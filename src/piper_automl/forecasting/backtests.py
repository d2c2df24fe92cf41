"""Backtests as a table and folds that the engine can run trials on.

A row of the table is a series, an origin and a step ahead. Each origin is a fold. Its one training row, of step 0,
stands for all that was known at the origin, from which a learner builds the rows that it learns from. The last fold
has the end of the history as its origin and validates nothing, so a trial that has ended needs no refit.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.forecasting.panel import Panel, filled
from piper_automl.operators.operator import Fits, Job
from piper_automl.problems.regression import Regression
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features, Rows
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

SCORING = "neg_mean_absolute_error"
# Few series need more origins for the same evidence.
_FEWEST_ORIGINS, _MOST_ORIGINS, _WINDOWS_WANTED = 5, 20, 400
# The earliest backtest leaves the typical series this share of its history, unless the horizon alone takes more.
_SHARE_OF_HISTORY_KEPT = 0.6
# The search runs on a sample of the series that has at most so many values, and so many steps to forecast.
_MOST_CELLS, _MOST_STEPS = 1_000_000, 60_000
# A learner is fitted anew for a backtest once the history has grown by this factor since its last fit.
_GROWTH_TO_FIT_AGAIN = 1.25


class Model(Protocol):
    """What a learner has fitted."""

    def forecast(self, panel: Panel) -> np.ndarray:
        """Return a row of `horizon` forecasts for each series. Every series has at least one value."""


def forecast_by(model: Model, panel: Panel) -> np.ndarray:
    """Apply the rules that hold for every learner. A series without a value gets NaN."""
    forecasts = np.full((len(panel), panel.horizon), np.nan)
    has_values = panel.ages > 0
    some = panel if has_values.all() else panel.take(has_values)
    with np.errstate(all="ignore"):
        own = model.forecast(some)
    is_usable = np.isfinite(own) & ~some.is_constant[:, None]
    forecasts[has_values] = np.maximum(np.where(is_usable, own, some.filled[:, -1:]), panel.floor)
    return forecasts


def backtest_origins(panel: Panel) -> np.ndarray:
    """Return the steps to forecast from, ascending.

    An origin is one time for all series, so that no learner sees one series' future in another. Where the series end
    at different times, the origins are spread over those ends. The latest lies only half a horizon back, which leaves
    short series more of their history.
    """
    count = int(np.clip(_WINDOWS_WANTED // len(panel), _FEWEST_ORIGINS, _MOST_ORIGINS))
    horizon, longest = panel.horizon, int(panel.ages.max())
    if longest < 3:
        raise PiperError(f"A backtest needs a series of at least 3 steps, and the longest has {longest}")
    usual = np.median(np.repeat(panel.ages, np.minimum(panel.ages, 2 * horizon)))
    farthest = min(max((1 - _SHARE_OF_HISTORY_KEPT) * usual, min(horizon, 2 * usual / 3)), count * horizon)
    back = (
        np.linspace(min(horizon, farthest) / 2, farthest, count)
        if farthest < count * horizon
        else horizon * np.arange(1, count + 1)
    )
    ends = np.quantile(panel.ends, 1 - (np.arange(count) + 0.5) / count, method="higher")
    return np.unique(ends - back.round().clip(1, longest - 2).astype(int))


@dataclass(frozen=True)
class Backtests:
    """The forecasts to check. A window is the horizon of one series after one origin, and has a row in `truth`.

    Each of the `origins` is a step, or has one for each series. A window's origin is given by `folds`, and its series
    by `series`. `sample` says which of the user's series the panel has, and `scales` are their divisors in the MASE.
    """

    panel: Panel
    sample: np.ndarray
    scales: np.ndarray
    origins: list[Any]
    folds: np.ndarray
    series: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, panel: Panel, origins: Iterable[Any], scales: np.ndarray) -> "Backtests":
        """Keep the windows that have a value, and whose series has an earlier one."""
        origins = list(origins)
        truth = np.array([panel.values_after(origin) for origin in origins])
        truth[:, :, panel.horizon - panel.calendar.spare_steps :] = np.nan
        has_past = np.array([origin > panel.ends - panel.ages for origin in origins])
        folds, series = np.nonzero(has_past & ~np.isnan(truth).all(axis=2))
        if not len(folds):
            raise PiperError("No series has values both before and after an origin, so no forecast can be checked")
        in_use, numbers = np.unique(folds, return_inverse=True)
        origins = [origins[each] for each in in_use]
        return cls(panel, np.arange(len(panel)), scales, origins, numbers, series, truth[folds, series])

    @classmethod
    def of_sample(cls, whole: Panel, origins: np.ndarray) -> "Backtests":
        """Take no more series than a search can afford. Every call in a run folder takes the same."""
        count = max(min(_MOST_CELLS // whole.width, _MOST_STEPS // whole.horizon), 1)
        sample = np.sort(np.random.default_rng(0).permutation(len(whole))[:count])
        panel = whole if count >= len(whole) else whole.take(sample)
        return replace(cls.of(panel, origins, panel.scales), sample=sample)

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """The window and the column of each value, which is a row of the table."""
        return np.nonzero(~np.isnan(self.truth))

    @cached_property
    def weights(self) -> np.ndarray:
        """Each series counts alike. One that never changes does not count, unless all are such."""
        series = self.series[self.cells[0]]
        is_constant = self.panel.is_constant[series]
        weights = (is_constant.all() | ~is_constant) / np.bincount(series)[series]
        return weights / weights.mean()

    def origin_of(self, window: int) -> int:
        return int(np.broadcast_to(self.origins[self.folds[window]], len(self.panel))[self.series[window]])

    def histories(self) -> Iterator[tuple[Panel, np.ndarray]]:
        """Yield the recent history at each origin, with the series that have a window there."""
        for fold, origin in enumerate(self.origins):
            yield self.panel.until(origin).recent(), self.series[self.folds == fold]

    def by_window(self, compute: Callable[[Panel], np.ndarray]) -> np.ndarray:
        """Return for each window the row that `compute` gives its series, from the history at its origin."""
        return np.concatenate([compute(history)[series] for history, series in self.histories()])

    def scaled(self, by_window: np.ndarray, windows: Any = slice(None)) -> np.ndarray:
        """Return the table's rows, in the unit in which the absolute error is the MASE."""
        series = self.series[windows]
        scaled = (by_window - self.panel.filled[series, -1:]) / self.scales[series, None]
        return scaled[~np.isnan(self.truth[windows])]

    def unscaled(self, rows: np.ndarray) -> np.ndarray:
        """Undo `scaled`. A step without a value gets the forecast of the step before."""
        by_window = np.full(self.truth.shape, np.nan)
        by_window[self.cells] = rows
        return filled(by_window) * self.scales[self.series, None] + self.panel.filled[self.series, -1:]

    def table(self) -> "BacktestTable":
        """Return the rows, and after them a training row for each origin and one for the end of the history."""
        extra = len(self.origins) + 1
        truth = np.concatenate([self.scaled(self.truth), np.zeros(extra)])
        weights = np.concatenate([self.weights, np.ones(extra)])
        unused: Any = dict.fromkeys(("given_X", "given_groups", "sample", "codes", "groups", "timeline", "originals"))
        return BacktestTable(
            given_y=truth,
            given_frame=pd.DataFrame(),
            positions=np.arange(len(truth)),
            available=len(truth),
            columns=[],
            encoder=Encoder((), {}),
            problem=_ScaledError(quantile=0.5),
            truth=truth,
            strata=np.zeros(len(truth), int),
            weights=weights,
            backtests=self,
            **unused,
        )

    def fold_plans(self) -> tuple[FoldPlan, ...]:
        plans = []
        folds = self.folds[self.cells[0]]
        for fold in range(len(self.origins) + 1):
            held = np.flatnonzero(folds == fold)
            fitted, scored = np.split(np.arange(len(held) + 1), [1])
            plans.append(FoldPlan(np.append(len(folds) + fold, held), fitted, (), ((fitted, scored),), True))
        return tuple(plans)


@np.errstate(all="ignore")
def fit_backtests(job: Job, fit: Callable[[Panel, Deadline], Model]) -> Fits:
    """Run a learner's folds. `fit` is given a history, and its share of the time."""
    deadline = Deadline(job.fidelity.seconds)
    folds: list[Any] = [(train.features, held_out.features) for train, held_out in job.folds]
    histories = [train.history() for train, _ in folds]
    # The origins ascend, so a fold without a fit of its own uses a model that has seen less than it may, never more.
    fitted_at = [0]
    for fold, history in enumerate(histories):
        has_grown = history.ages.sum() > _GROWTH_TO_FIT_AGAIN * histories[fitted_at[-1]].ages.sum()
        if fold and (has_grown or fold == len(folds) - 1):
            fitted_at.append(fold)
    models, outputs, was_cut_short = [], [], False
    for fold, (history, (_, held_out)) in enumerate(zip(histories, folds, strict=True)):
        if fold in fitted_at:
            # One more share is kept for the forecasts.
            share = deadline.within(deadline.remaining / (len(fitted_at) - fitted_at.index(fold) + 0.5))
            model = fit(history.take(history.ages > 0), share)
            was_cut_short |= share.remaining < 0.1 * share.budget
        models.append(model)
        outputs.append(
            held_out.chosen_from(forecast_by(model, history.recent())) if len(held_out) else np.empty((0, 1))
        )
    # Only the last model forecasts the future, so the store is spared the others.
    return Fits([None] * (len(models) - 1) + [model], outputs, was_cut_short)


@dataclass(frozen=True)
class _ScaledError(Regression):
    """The absolute error. That a learner ran high or low after one origin says little of the next."""

    @property
    def calibrates_every_learner(self) -> bool:
        return False


@dataclass(frozen=True)
class _BacktestRows(Features):
    """Some rows of the table, as the engine hands them to a learner."""

    backtests: Backtests
    rows: np.ndarray
    blocks = ()

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> "_BacktestRows":
        return replace(self, rows=self.rows[rows])

    def history(self) -> Panel:
        """Return what this training row stands for."""
        backtests = self.backtests
        fold = self.rows[0] - len(backtests.weights)
        return backtests.panel.until(backtests.origins[fold]) if fold < len(backtests.origins) else backtests.panel

    def chosen_from(self, forecasts: np.ndarray) -> np.ndarray:
        """Return these rows, which are those of one origin, of the forecasts for all series."""
        backtests = self.backtests
        windows = np.unique(backtests.cells[0][self.rows])
        return backtests.scaled(forecasts[backtests.series[windows]], windows)[:, None]


@dataclass(frozen=True, kw_only=True)
class BacktestTable(Table):
    """A table whose features are the panel itself."""

    backtests: Backtests

    def features(self) -> Any:
        return _BacktestRows(self.backtests, self.positions)

    def use_stored(self, stored: Any) -> None:
        """The panel is small enough to keep beside the workers' copy."""

    @cached_property
    def digest(self) -> str:
        panel = self.backtests.panel
        digest = hashlib.sha256(repr(panel.calendar).encode())
        for array in (panel.values, panel.ends, panel.known, panel.past, panel.facts, self.backtests.origins):
            digest.update(np.nan_to_num(np.ascontiguousarray(array, "<f8"), nan=np.inf).tobytes())
        return digest.hexdigest()[:32]
