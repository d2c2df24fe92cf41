"""Small sets of rows that lie close together, within which rows can be compared pair by pair at little cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.tables import cells

# So many rows from all over the table show how varied, how spread and how precise each column is.
_SAMPLE_ROWS = 2000
# With fewer values than this, rows are close to each other by nature.
_FEWEST_VALUES = 10
# More columns tell rows apart no better. To bound the memory, a table of millions of rows makes do with fewer.
_MOST_COLUMNS = 32
_FEWEST_COLUMNS = 6
_MOST_CELLS = 8_000_000
# Each neighbourhood takes the distances to all rows, so these bound the time that a large table takes.
_MOST_DISTANCES = 2_000_000
_FEWEST_CENTRES = 2
# A stretch of so many rows stays in the processor's cache, and spares a second copy of the table.
_ROWS_AT_ONCE = 32_768
# People round to a few decimals. Programs write either about as many digits as a float32 has, or all of them.
_MOST_DECIMALS = 6
_SHORT_DIGITS = 9
# These are generous relative errors for numbers with those few digits, and for numbers that were written in full.
_SHORT_ERROR = 1e-6
_FULL_ERROR = 1e-10
# Counting a value's digits is slow, and a few values show how all were written.
_VALUES_TO_COUNT_DIGITS = 50


@dataclass(frozen=True)
class NumericPoints:
    """A table's columns of many different numbers, in standard deviations from their means.

    `errors` has for each column the most that rounding may have moved a value, in the same unit, and `spreads`
    has the standard deviations.
    """

    names: list[str]
    points: np.ndarray
    errors: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "NumericPoints":
        most = int(np.clip(_MOST_CELLS // max(len(frame), 1), _FEWEST_COLUMNS, _MOST_COLUMNS))
        is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
        sample = frame.iloc[:: 1 + len(frame) // _SAMPLE_ROWS].iloc[:, is_number]
        in_order = np.sort(_finite(sample), axis=0)
        variety = (np.diff(in_order, axis=0) > 0).sum(axis=0) + 1
        # A copy may have been given a number of its own.
        is_id = (variety == len(sample)) & (in_order % 1 == 0).all(axis=0)
        usable = np.flatnonzero((variety >= _FEWEST_VALUES) & ~is_id)
        chosen = np.sort(usable[np.argsort(-variety[usable], kind="stable")[:most]])
        names = list(sample.columns[chosen])
        seen = in_order[:, chosen]
        means = np.nanmean(seen, axis=0)
        spreads = np.nanstd(seen, axis=0).clip(1 / cells.LARGEST)
        errors = (np.array([_rounding_error(each) for each in seen.T]) / spreads).clip(_FULL_ERROR)
        points = np.empty((len(frame), len(names)))
        columns = [frame[name].to_numpy(float, na_value=np.nan) for name in names]
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            stretch = points[start : start + _ROWS_AT_ONCE]
            for place, column in enumerate(columns):
                stretch[:, place] = column[start : start + _ROWS_AT_ONCE]
            is_missing = ~(np.abs(stretch) <= cells.LARGEST)
            stretch -= means
            stretch /= spreads
            stretch[is_missing] = 0
        return cls(names, points, errors, spreads)


def around(points: np.ndarray, centres: np.ndarray, size: int) -> list[np.ndarray]:
    """For each of some rows, return the positions of the `size` rows that are nearest to it, the nearest first.

    Each takes a pass over the table, so in a large one only the first few `centres` are used.
    """
    centres = centres[: max(_MOST_DISTANCES // len(points), _FEWEST_CENTRES)]
    rows = []
    distances = []
    for start in range(0, len(points), _ROWS_AT_ONCE):
        stretch = points[start : start + _ROWS_AT_ONCE]
        # This leaves out the centre's own square, which does not change the order.
        own = np.einsum("ij,ij->i", stretch, stretch) - 2 * points[centres] @ stretch.T
        nearest = np.argpartition(own, min(size, len(stretch)) - 1, axis=1)[:, :size]
        rows.append(start + nearest)
        distances.append(np.take_along_axis(own, nearest, axis=1))
    return list(np.take_along_axis(np.hstack(rows), np.hstack(distances).argsort(axis=1)[:, :size], axis=1))


def covering(points: np.ndarray, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the leaves of a random projection tree, which have at most `size` rows and hold each row once."""
    waiting = [np.arange(len(points))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= size:
            yield rows
            continue
        # A line through two rows tends to lie where the rows spread most.
        first, second = points[random.choice(rows, 2, replace=False)]
        direction = first - second + 1e-9 * random.normal(size=len(first))
        waiting += np.split(
            rows[np.argpartition(points.take(rows, axis=0) @ direction, len(rows) // 2)], [len(rows) // 2]
        )


def nearest_within(points: np.ndarray, count: int, first: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, or only the `first` ones, return the positions of its nearest rows and the distances to them."""
    points = points - points.mean(axis=0)
    count = min(count, len(points) - 1)
    squares = np.einsum("ij,ij->i", points, points)
    distances = squares[:first, None] + squares - 2 * points[:first] @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
    return nearest, np.sqrt(np.take_along_axis(distances, nearest, 1).clip(0))


def _finite(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy(float, na_value=np.nan)
    return np.where(np.abs(values) <= cells.LARGEST, values, np.nan)


def _rounding_error(values: np.ndarray) -> float:
    """Return the most that writing a column with its number of digits may have moved one of its values."""
    values = values[~np.isnan(values)]
    largest = np.abs(values).max()
    for decimals in range(_MOST_DECIMALS + 1):
        if np.allclose(values, values.round(decimals), rtol=0, atol=min(_SHORT_ERROR * largest, 10.0**-decimals / 50)):
            return max(10.0**-decimals, _SHORT_ERROR * largest)
    if np.array_equal(values, values.astype(np.float32)):
        return float(largest * np.finfo(np.float32).eps)
    some = values[:: 1 + len(values) // _VALUES_TO_COUNT_DIGITS].tolist()
    is_short = all(value == float(f"{value:.{_SHORT_DIGITS}g}") for value in some)
    return float(largest * (_SHORT_ERROR if is_short else _FULL_ERROR))
