"""Small sets of rows that lie close together, within which rows can be compared pair by pair at little cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.tables import cells

_ROWS_AT_A_GLANCE = 2000
# With fewer values than this, rows are close to each other by nature.
_FEWEST_VALUES = 10
# More columns tell rows apart no better, and a table of millions of rows has to make do with fewer.
_MOST_COLUMNS, _FEWEST_COLUMNS, _MOST_CELLS = 32, 6, 8_000_000
_MOST_DISTANCES, _FEWEST_CENTRES = 2_000_000, 2
_MOST_DECIMALS = 6
# The relative error of a number that was written with few digits, and that of one that was written in full.
_SHORT_ERROR, _FULL_ERROR, _SHORT_DIGITS = 1e-6, 1e-10, 9
_VALUES_TO_COUNT_DIGITS = 50


@dataclass(frozen=True)
class Measurements:
    """A table's columns of many different numbers, in standard deviations from their means.

    `errors` has for each column the most that rounding may have moved a value, in the same unit, and `spreads`
    has the standard deviations.
    """

    names: list[str]
    points: np.ndarray
    errors: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Measurements":
        most = int(np.clip(_MOST_CELLS // max(len(frame), 1), _FEWEST_COLUMNS, _MOST_COLUMNS))
        is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
        glance = frame.iloc[:: 1 + len(frame) // _ROWS_AT_A_GLANCE, is_number]
        in_order = np.sort(_finite(glance), axis=0)
        variety = (np.diff(in_order, axis=0) > 0).sum(axis=0) + 1
        # A copy may have been given a number of its own.
        is_id = (variety == len(glance)) & (in_order % 1 == 0).all(axis=0)
        usable = np.flatnonzero((variety >= _FEWEST_VALUES) & ~is_id)
        chosen = np.sort(usable[np.argsort(-variety[usable], kind="stable")[:most]])
        names, seen = list(glance.columns[chosen]), in_order[:, chosen]
        spread = np.nanstd(seen, axis=0).clip(1 / cells.LARGEST)
        points = np.nan_to_num((_finite(frame[names]) - np.nanmean(seen, axis=0)) / spread)
        return cls(
            names,
            np.ascontiguousarray(points),
            (np.array([_error_of(each) for each in seen.T]) / spread).clip(_FULL_ERROR),
            spread,
        )


def around(points: np.ndarray, centres: np.ndarray, size: int) -> list[np.ndarray]:
    """For each of some rows, the positions of the `size` rows that are nearest to it, the nearest first.

    Each takes a pass over the table, so in a large one only the first few `centres` are used.
    """
    centres = centres[: max(_MOST_DISTANCES // len(points), _FEWEST_CENTRES)]
    distances = np.einsum("ij,ij->i", points, points) - 2 * points[centres] @ points.T
    nearest = np.argpartition(distances, min(size, len(points)) - 1, axis=1)[:, :size]
    return [rows[np.argsort(own[rows])] for rows, own in zip(nearest, distances, strict=True)]


def covering(points: np.ndarray, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Sets of at most `size` rows that hold each row once: the leaves of a random projection tree."""
    waiting = [np.arange(len(points))]
    while waiting:
        if len(rows := waiting.pop()) <= size:
            yield rows
            continue
        # A line through two rows tends to lie where the rows spread most.
        first, second = points[random.choice(rows, 2, replace=False)]
        direction = first - second + 1e-9 * random.normal(size=len(first))
        waiting += np.split(rows[np.argpartition(points[rows] @ direction, len(rows) // 2)], [len(rows) // 2])


def nearest_within(points: np.ndarray, count: int, first: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each row, or only the `first` ones, the positions of its nearest other rows and the distances to them."""
    points, count = points - points.mean(axis=0), min(count, len(points) - 1)
    squares = np.einsum("ij,ij->i", points, points)
    distances = squares[:first, None] + squares - 2 * points[:first] @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
    return nearest, np.sqrt(np.take_along_axis(distances, nearest, 1).clip(0))


def _finite(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy(float, na_value=np.nan)
    return np.where(np.abs(values) <= cells.LARGEST, values, np.nan)


def _error_of(values: np.ndarray) -> float:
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
