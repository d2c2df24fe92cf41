"""The time of each row, for validating and holding out forwards.

A DatetimeIndex counts as a column, and dates may run upwards or downwards.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import same_name
from piper_automl.tables.values import moments_in, numbers_in

_ROWS_TO_TELL_AN_ORDER = 400
# Fewer dates than this can be in order by chance, and leave too few periods to validate on.
_FEWEST_DATES = 10
# A log that was written as things happened is seldom in perfect order.
_LEAST_CORRELATION, _MOST_GAPS = 0.99, 0.1


@dataclass(frozen=True)
class Timeline:
    """`times` are seconds since 1970 if the column `is_dated`, and otherwise its numbers.

    Where the table holds several series, such as one for each store, `series` has a code for each row's series, and
    `series_columns` names the columns that tell them apart.
    """

    column: str
    times: np.ndarray
    is_dated: bool
    series_columns: tuple[str, ...] = ()
    series: np.ndarray | None = None

    @classmethod
    def named(cls, frame: pd.DataFrame, name: str, conventions: Conventions) -> "Timeline":
        if not (column := name if name in frame.columns else same_name(name, frame.columns)):
            hint = suggestion(name, frame.columns) or f" Its columns are {quoted(frame.columns)}"
            raise PiperError(f"time must be a column, 'auto' or None, and the table has no column {name!r}.{hint}")
        moments = moments_in(frame, column, conventions)
        times = numbers_in(frame, column, conventions) if moments is None else moments
        if (is_gap := np.isnan(times)).all() or (is_gap.any() and not _runs_in_order(times)):
            raise PiperError(
                f"Column {column!r} needs a date or a number in every row. {is_gap.sum()} lack one, such as "
                f"{frame[column][is_gap].iloc[0]!r}"
            )
        # Where the rows are in order, one without a time belongs with its neighbours.
        return cls(column, pd.Series(times).ffill().bfill().to_numpy(), moments is not None)

    @classmethod
    def found_in(cls, frame: pd.DataFrame, conventions: Conventions) -> "Timeline | None":
        """Of the first column of dates that runs in order through the table, upwards or downwards."""
        names = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biufcm"]
        glance = frame[names].iloc[:: 1 + len(frame) // _ROWS_TO_TELL_AN_ORDER]
        for name in names:
            try:
                moments = moments_in(glance, name, conventions)
            except PiperError:  # Only the other rows can say whether the day or the month comes first.
                moments = moments_in(frame, name, conventions)
            if moments is not None and _runs_in_order(moments):
                return cls.named(frame, name, conventions)
        return None

    @classmethod
    def in_any_order(cls, frame: pd.DataFrame, conventions: Conventions) -> "Timeline | None":
        """Of the first column that has a date in every row."""
        for name in [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biufcm"]:
            moments = moments_in(frame, name, conventions)
            if moments is not None and not np.isnan(moments).any() and np.ptp(moments):
                return cls(name, moments, True)
        return None

    def take(self, rows: np.ndarray) -> "Timeline":
        return replace(self, times=self.times[rows], series=None if self.series is None else self.series[rows])

    def period(self, rows: np.ndarray) -> str:
        """The first and the last time of some rows. Of a longer span, the days say enough."""
        ends = self.times[rows].min(), self.times[rows].max()
        if not self.is_dated:
            return " to ".join(f"{end:.10g}" for end in ends)
        unit = "D" if ends[1] - ends[0] > 3 * 86400 or not (self.times % 86400).any() else "m"
        return " to ".join(str(np.datetime64(int(end), "s").astype(f"M8[{unit}]")).replace("T", " ") for end in ends)


def cuts_in_time(times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """In sorted times, the places nearest to those shares of the rows at which a new time begins."""
    starts = np.flatnonzero(np.diff(times)) + 1
    return np.unique([starts[np.abs(starts - share * len(times)).argmin()] for share in shares if len(starts)])


def _runs_in_order(times: np.ndarray) -> bool:
    present = times[~np.isnan(times)]
    if len(present) < (1 - _MOST_GAPS) * len(times) or len(np.unique(present)) < _FEWEST_DATES:
        return False
    ranks = rankdata(present)
    ordered = np.sort(ranks)
    return bool(max(np.corrcoef(ranks, each)[0, 1] for each in (ordered, ordered[::-1])) >= _LEAST_CORRELATION)
