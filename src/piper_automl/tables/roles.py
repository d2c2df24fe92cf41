"""Columns that are no features but say how to fit, and the rows to hold out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, require_integer
from piper_automl.tables import cells
from piper_automl.tables.folds import Fold
from piper_automl.tables.samples import stratified_sample
from piper_automl.tables.sources import Source
from piper_automl.tables.values import moments_in, numbers_in

_SPLITS_IN_TIME = 3


class ForwardSplit:
    """Like `TimeSeriesSplit`, for rows that are sorted by `times`, but rows of one time are never parted."""

    def __init__(self, times: np.ndarray, count: int) -> None:
        self._cuts = _cuts(times, np.arange(1, count + 1) / (count + 1))
        self._rows = len(times)

    def __repr__(self) -> str:
        return f"ForwardSplit(at {self._cuts.tolist()})"

    def split(self, *_: object) -> Iterator[Fold]:
        for start, stop in zip(self._cuts, [*self._cuts[1:], self._rows], strict=True):
            yield np.arange(start), np.arange(start, stop)


@dataclass(frozen=True)
class Rows:
    """With `times`, the rows are in their order. `left_out` says why a column is not in X."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    left_out: dict[str, str]

    @classmethod
    def of(
        cls,
        source: Source,
        y: pd.Series,
        drop: Sequence[str],
        groups: str | None,
        weights: str | None,
        time: str | None,
    ) -> "Rows":
        if groups and time:
            raise PiperError(
                "Give --groups or --time, and not both: a split cannot keep groups whole and also go by time"
            )
        left_out = dict.fromkeys(source.columns(drop), "dropped")
        left_out |= {source.column(name): role for role, name in {"groups": groups, "weights": weights}.items() if name}
        grouped = cells.as_text(source.frame[source.column(groups)]).to_numpy(object) if groups else None
        times = _times_in(source, time) if time else None
        rows = cls(source.frame.drop(columns=list(left_out)), y, weights_in(source, weights), grouped, times, left_out)
        return rows if times is None else rows._take(np.argsort(times, kind="stable"))

    def splitter(self, folds: int | None) -> Any:
        if self.times is None:
            return folds
        if folds is not None:
            require_integer("cv", folds, 2)
        return ForwardSplit(self.times, folds or _SPLITS_IN_TIME)

    def with_holdout(self, share: float, seed: int | None) -> tuple["Rows", "Rows"]:
        """The rows to fit on, and the others: the latest, whole groups, or a share of each class."""
        count, random = len(self.y), np.random.default_rng(seed and abs(seed))
        if self.times is not None:
            seen = np.arange(_cuts(self.times, np.array([1 - share]))[0])
        elif self.groups is not None:
            codes, distinct = pd.factorize(self.groups)
            held = random.permutation(len(distinct))[: max(round(share * len(distinct)), 1)]
            seen = np.flatnonzero(~np.isin(codes, held))
        else:
            seen = stratified_sample(pd.factorize(self.y)[0], round(count * (1 - share)), int(random.integers(2**31)))
        if not 0 < len(seen) < count:
            raise PiperError(f"A holdout of {share} leaves {len(seen)} of {count} rows to fit on")
        return self._take(seen), self._take(np.setdiff1d(np.arange(count), seen))

    def _take(self, rows: np.ndarray) -> "Rows":
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, X=self.X.iloc[rows], y=self.y.iloc[rows], **arrays)


def weights_in(source: Source, name: str | None) -> np.ndarray | None:
    if name is None:
        return source.weights
    column = source.frame[source.column(name)]
    weights = numbers_in(source.frame, column.name, source.conventions)
    _require_all(column, weights >= 0, "a weight of at least 0")
    return weights


def _times_in(source: Source, name: str) -> np.ndarray:
    column = source.frame[source.column(name)]
    moments = moments_in(source.frame, column.name, source.conventions)
    times = numbers_in(source.frame, column.name, source.conventions) if moments is None else moments
    _require_all(column, ~np.isnan(times), "a date or a number")
    return times


def _require_all(column: pd.Series, is_good: np.ndarray, what: str) -> None:
    if (bad := column[~is_good]).size:
        raise PiperError(
            f"Column {column.name!r} needs {what} in every row. {len(bad)} lack one, such as {bad.iloc[0]!r}"
        )


def _cuts(times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The places nearest to those shares of the rows at which a new time begins."""
    starts = np.flatnonzero(np.diff(times)) + 1
    if not len(starts):
        raise PiperError("All rows are of one time, so none can be held out for validation")
    return np.unique([starts[np.abs(starts - share * len(times)).argmin()] for share in shares])
