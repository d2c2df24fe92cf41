"""Finding rows whose numbers are nearly those of another row with the same target.

A near copy is far closer to its original than any other row is. Rows may be that close by nature, as those of one
shop are, but then their targets disagree as well, or agree no better than those of any neighbours do.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from piper_automl.validation.neighbourhoods import Measurements, around, covering, nearest_within

_FEWEST_ROWS, _ROWS_IN_A_NEIGHBOURHOOD, _NEIGHBOURHOODS, _MOST_COPIES = 50, 256, 8, 64
# The next row has to be so many times as far away as the last copy. In two columns, chance does that for 1% of rows.
_GAP, _LEAST_SHARE = 10, 0.05
# With many columns, chance never comes near that, so copies with more noise can be told too, if they are common.
_SMALL_GAP, _LEAST_SHARE_WITH_SMALL_GAP, _MANY_COLUMNS = 3, 0.25, 5
# In standard deviations. Rounding leaves equal rows this far apart, and a copy's target may be off by this much.
_NO_DISTANCE, _SAME_TARGET = 1e-6, 0.01
_MOST_DISAGREEING, _FEWEST_MORE_DISAGREEING, _TIMES_MORE_DISAGREEING = 0.05, 10, 5
# Besides their numbers, near copies may differ in a batch's name and a file's.
_MOST_OTHER_COLUMNS, _PAIRS_TO_COMPARE = 2, 500


def near_pairs(frame: pd.DataFrame, truth: np.ndarray, is_discrete: bool) -> np.ndarray:
    """The positions of rows and of their near copies, as two rows. Most tables have none, which a quick look shows."""
    none, random = np.zeros((2, 0), int), np.random.default_rng(0)
    if len(frame) < _FEWEST_ROWS or not (measured := Measurements.of(frame)).names:
        return none
    points, tolerance = measured.points, 0 if is_discrete else _SAME_TARGET * truth.std()

    def disagree(pairs: np.ndarray) -> np.ndarray:
        return np.abs(truth[pairs[0]] - truth[pairs[1]]) > tolerance

    def shows_copies(pairs: np.ndarray, beyond: np.ndarray, fewest: float) -> bool:
        if len(np.unique(pairs[0])) < fewest or (disagreeing := disagree(pairs).mean()) > _MOST_DISAGREEING:
            return False
        # Where the next rows agree just as well, copies cannot raise a score.
        others = disagree(beyond)
        if others.sum() < _FEWEST_MORE_DISAGREEING or others.mean() < _TIMES_MORE_DISAGREEING * disagreeing:
            return False
        # One pair for each row, so that a few large sets do not speak for all.
        by_row = random.permutation(pairs, axis=1)
        by_row = by_row[:, np.sort(np.unique(by_row[0], return_index=True)[1])]
        differs = _differences(frame, by_row[:, :_PAIRS_TO_COMPARE])
        labels = differs.drop(columns=measured.names).mean() > _MOST_DISAGREEING
        return bool(differs.any(axis=1).mean() * by_row.shape[1] >= fewest and labels.sum() <= _MOST_OTHER_COLUMNS)

    some = around(points, random.choice(len(points), _NEIGHBOURHOODS, replace=False), _ROWS_IN_A_NEIGHBOURHOOD)
    neighbours = [(rows, *nearest_within(points[rows], _MOST_COPIES)) for rows in some]
    tests = [(_SMALL_GAP, _LEAST_SHARE_WITH_SMALL_GAP)] * (points.shape[1] >= _MANY_COLUMNS) + [(_GAP, _LEAST_SHARE)]
    for gap, share in tests:
        pairs, beyond = _pairs_in(neighbours, gap)
        if shows_copies(pairs, beyond[:, np.unique(beyond[0], return_index=True)[1]], share * len(np.unique(some))):
            # The second tree finds the pairs that a cut of the first one parted.
            leaves = (rows for _ in range(2) for rows in covering(points, _ROWS_IN_A_NEIGHBOURHOOD, random))
            pairs, _ = _pairs_in(((rows, *nearest_within(points[rows], _MOST_COPIES)) for rows in leaves), gap)
            return pairs[:, ~disagree(pairs)]
    return none


def _pairs_in(neighbours: Iterable[tuple[np.ndarray, ...]], gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row with the neighbours before a gap in their distances, and the same row with the first one after it."""
    pairs, beyond = [], []
    for rows, nearest, distances in neighbours:
        is_gap = distances[:, 1:] > gap * distances[:, :-1].clip(_NO_DISTANCE)
        # Copies of one row may be unevenly spaced, so it is the last gap that ends them.
        copies = (is_gap * np.arange(1, nearest.shape[1])).max(axis=1)
        own, place = np.nonzero(np.arange(nearest.shape[1]) < copies[:, None])
        pairs.append([rows[own], rows[nearest[own, place]]])
        own = np.flatnonzero(copies)
        beyond.append([rows[own], rows[nearest[own, copies[own]]]])
    return np.hstack(pairs), np.hstack(beyond)


def _differences(frame: pd.DataFrame, pairs: np.ndarray) -> pd.DataFrame:
    """For each pair of rows and each column, whether they differ. Ids, which differ in all rows, do not count."""
    rows, places = np.unique(pairs, return_inverse=True)
    codes = {name: pd.factorize(column.astype(str))[0] for name, column in frame.iloc[rows].items()}
    first, second = places.reshape(pairs.shape)
    are_ids = {name: own.max() + 1 == len(rows) and frame[name].dtype.kind != "f" for name, own in codes.items()}
    return pd.DataFrame({name: (own[first] != own[second]) & (not are_ids[name]) for name, own in codes.items()})
