"""The time of each row, for validating and holding out forwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import same_name
from piper_automl.validation.series import codes_of, key_codes, possible_keys, series_columns
from piper_automl.validation.time_columns import (
    JOINER,
    TimeCandidate,
    Times,
    columns_of,
    counter_columns,
    date_columns,
    read_times,
)
from piper_automl.validation.time_order import MOST_MISSING_TIMES, disorder_within, runs_in_order

# A few rows show an order through the whole table. It takes more to show one within each of many series, and since
# dozens of keys are tried, the best few are confirmed on many more.
_ROWS_TO_TELL_AN_ORDER = 400
_ROWS_TO_TELL_AN_ORDER_WITHIN = 2000
_MOST_ROWS_TO_CONFIRM = 50_000
_MOST_KEYS_TO_CONFIRM = 4
# Each of these takes a pass over every column that may be a key.
_MOST_CANDIDATES_WITHIN = 6
# If nearly all rows are of one date, the few others are neither enough to learn from nor to score.
_LEAST_SHARE_BESIDE_A_CUT = 0.05


@dataclass(frozen=True)
class Timeline:
    """`times` are seconds since 1970 if the column `is_dated`, and otherwise its numbers.

    Where the table holds several series, such as one for each store, `series` has a code for each row's series, and
    `series_columns` names the columns that tell them apart. A row is scored only by models whose training rows are at
    least `gap` earlier.
    """

    column: str
    times: np.ndarray
    is_dated: bool
    series_columns: tuple[str, ...] = ()
    series: np.ndarray | None = None
    gap: float = 0

    @property
    def columns(self) -> tuple[str, ...]:
        """A time such as "year + month" is held by several."""
        return tuple(dict.fromkeys([self.column, *self.column.split(JOINER)]))

    @classmethod
    def named(cls, frame: pd.DataFrame, name: str, conventions: Conventions) -> "Timeline":
        """Return the timeline of a column that the user has named."""
        is_there = set(columns_of(name, frame)) <= set(frame.columns)
        column = name if is_there else same_name(name, frame.columns)
        if not column:
            hint = suggestion(name, frame.columns) or f" Its columns are {quoted(frame.columns)}"
            raise PiperError(f"time must be a column, 'auto' or None, and the table has no column {name!r}.{hint}")
        times = read_times(frame, column, conventions)
        if runs_in_order(times.values[_spread(len(frame), _ROWS_TO_TELL_AN_ORDER)]):
            is_in_order, key = True, None
        else:
            is_in_order, key = _order_within(frame, column, times.values, ())
        is_missing = np.isnan(times.values)
        if is_missing.all() or (is_missing.any() and not is_in_order):
            raise PiperError(
                f"Column {column!r} needs a date or a number in every row. {is_missing.sum()} lack one, such as "
                f"{frame[columns_of(column, frame)[-1]][is_missing].iloc[0]!r}"
            )
        return cls._of(frame, column, times, key)

    @classmethod
    def found_in(
        cls, frame: pd.DataFrame, conventions: Conventions, other_keys: Sequence[np.ndarray] = ()
    ) -> "Timeline | None":
        """Find the first column of dates that runs in order, overall or within the values of another column.

        Failing that, a column such as "day" or "year" will do. `other_keys` are codes that are no columns of the
        frame, such as the groups, within which the times may also run.
        """
        some = frame.iloc[_spread(len(frame), _ROWS_TO_TELL_AN_ORDER)]
        for candidates in (date_columns(some, conventions), counter_columns(some)):
            for candidate in candidates:
                if runs_in_order(_times_of_some(frame, some, candidate, conventions)):
                    timeline = cls._of(frame, candidate.name, read_times(frame, candidate.name, conventions), None)
                    if timeline._can_be_cut():
                        return timeline
            for candidate in [each for each in candidates if not each.may_cycle][:_MOST_CANDIDATES_WITHIN]:
                times = _times_or_none(frame, candidate, conventions)
                is_in_order, key = _order_within(frame, candidate.name, times.values, other_keys)
                if is_in_order and (timeline := cls._of(frame, candidate.name, times, key))._can_be_cut():
                    return timeline
        return None

    @classmethod
    def in_any_order(cls, frame: pd.DataFrame, conventions: Conventions) -> "Timeline | None":
        """Find the dates that are latest on the whole, since a date of birth or of joining says less about a row.

        The few rows that have no date count as the earliest.
        """
        found = []
        for candidate in date_columns(frame.iloc[_spread(len(frame), _ROWS_TO_TELL_AN_ORDER)], conventions):
            times = _times_or_none(frame, candidate, conventions)
            if times.is_dated and np.isnan(times.values).mean() <= MOST_MISSING_TIMES:
                found.append(cls(candidate.name, np.nan_to_num(times.values, nan=np.nanmin(times.values)), True))
        return max(filter(cls._can_be_cut, found), key=lambda each: float(np.median(each.times)), default=None)

    @classmethod
    def _of(cls, frame: pd.DataFrame, column: str, times: Times, key: str | None) -> "Timeline":
        """Where the rows are in order, one without a time belongs with its neighbours."""
        values = pd.Series(times.values)
        if key and values.hasnans:
            within = codes_of(frame, [key])
            values = values.groupby(within).ffill().groupby(within).bfill()
        filled = values.ffill().bfill().to_numpy()
        keys = possible_keys(frame, without=columns_of(column, frame))
        columns = series_columns(frame, filled, sorted(keys, key=lambda name: name != key)) or ([key] if key else [])
        return cls(column, filled, times.is_dated, tuple(columns), codes_of(frame, columns) if columns else None)

    def _can_be_cut(self) -> bool:
        first, last = np.quantile(
            self.times, [_LEAST_SHARE_BESIDE_A_CUT, 1 - _LEAST_SHARE_BESIDE_A_CUT], method="lower"
        )
        return bool(first < last)

    def take(self, rows: np.ndarray) -> "Timeline":
        return replace(self, times=self.times[rows], series=None if self.series is None else self.series[rows])

    def period(self, rows: np.ndarray) -> str:
        """Describe the first and the last time of some rows. For a longer span, the days say enough."""
        ends = self.times[rows].min(), self.times[rows].max()
        if not self.is_dated:
            return " to ".join(f"{end:.10g}" for end in ends)
        unit = "D" if ends[1] - ends[0] > 3 * 86400 or not (self.times % 86400).any() else "m"
        return " to ".join(str(np.datetime64(int(end), "s").astype(f"M8[{unit}]")).replace("T", " ") for end in ends)


def cuts_in_time(times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """In sorted times, find the places nearest to those shares of the rows at which a new time begins.

    A place that leaves either side less than a quarter of its share is taken only if there is no other.
    """
    starts = np.flatnonzero(np.diff(times)) + 1
    before = starts / max(len(times), 1)

    def nearest(share: float) -> int:
        is_lopsided = (before < share / 4) | (1 - before < (1 - share) / 4)
        return int(starts[(np.abs(starts - share * len(times)) + is_lopsided * len(times)).argmin()])

    return np.unique([nearest(share) for share in shares if len(starts)])


def rows_before_gap(times: np.ndarray, start: int, gap: float) -> int:
    """In sorted times, count the rows that may train a model for the period that begins at the row `start`."""
    return min(int(times.searchsorted(times[start] - gap, side="right")), start)


def _spread(rows: int, most: int) -> slice:
    return slice(None, None, 1 + rows // most)


def _times_of_some(frame: pd.DataFrame, some: pd.DataFrame, candidate: TimeCandidate, told: Conventions) -> np.ndarray:
    try:
        return read_times(some, candidate.name, told).values
    except PiperError:  # Only the other rows can say whether the day or the month comes first.
        return read_times(frame, candidate.name, told).values


def _times_or_none(frame: pd.DataFrame, candidate: TimeCandidate, conventions: Conventions) -> Times:
    """A column that cannot be read has no times. If it is a feature, reading it as one reports why."""
    try:
        return read_times(frame, candidate.name, conventions)
    except PiperError:
        return Times(np.full(len(frame), np.nan), False)


def _order_within(
    frame: pd.DataFrame, column: str, times: np.ndarray, other_keys: Sequence[np.ndarray]
) -> tuple[bool, str | None]:
    """Return whether the times run in order within the values of some key, and its name if it is a column.

    The first rows show short series, and rows from all over show long ones. A key that passes is tried on many more.
    """
    keys: list[str | np.ndarray] = [*possible_keys(frame, without=columns_of(column, frame)), *other_keys]
    keys.append(np.zeros(len(frame), int))  # The column that the table was sorted by may have been dropped.

    def disorder(key: str | np.ndarray, rows: slice) -> float | None:
        return disorder_within(times[rows], key_codes(frame[key].iloc[rows]) if isinstance(key, str) else key[rows])

    views = [(slice(_ROWS_TO_TELL_AN_ORDER_WITHIN), slice(_MOST_ROWS_TO_CONFIRM))]
    if len(frame) > _ROWS_TO_TELL_AN_ORDER_WITHIN:
        views.append((_spread(len(frame), _ROWS_TO_TELL_AN_ORDER_WITHIN), _spread(len(frame), _MOST_ROWS_TO_CONFIRM)))
    # The best key shows an order in the most views, and then has the least disorder.
    passed: list[tuple[tuple[int, float], str | np.ndarray, slice]] = []
    for key in keys:
        shown = [(share, many) for few, many in views if (share := disorder(key, few)) is not None]
        if shown:
            share, many = shown[-1]
            passed.append(((-len(shown), share), key, many))
    passed.sort(key=lambda each: each[0])
    for _, key, many in passed[:_MOST_KEYS_TO_CONFIRM]:
        if disorder(key, many) is not None:
            # A column with one value names no series.
            return True, key if isinstance(key, str) and key_codes(frame[key]).any() else None
    return False, None
