"""Rows whose numbers are nearly those of another row with the same target.

A near copy is far closer to its original than any other row is. Rows may be that close by nature, as those of one
shop are, but then their targets disagree as well, or agree no better than those of any neighbours do.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.validation.neighbourhoods import NumericPoints, around, covering, nearest_within

# In a smaller table, a few close rows may well be chance.
_FEWEST_ROWS = 50
# Rows are compared pair by pair only within small neighbourhoods, of which a few show whether there are copies.
_ROWS_IN_A_NEIGHBOURHOOD = 256
_NEIGHBOURHOODS = 8
# A row's copies have to be a small part of its neighbourhood, so that other rows lie beyond them.
_MOST_COPIES = 64
# With at least so many columns, chance never comes near the jump in distance that marks clear copies.
_MANY_COLUMNS = 5
# Rounding leaves equal rows this many standard deviations apart.
_NO_DISTANCE = 1e-6
# A copy's target may be off by this many standard deviations.
_SAME_TARGET = 0.01
# Copies hardly ever disagree in their target, or in a column that describes them.
_MOST_DISAGREEING = 0.05
# The rows beyond the copies have to disagree this often, and this many times as often, for that to be more than chance.
_FEWEST_MORE_DISAGREEING = 10
_TIMES_MORE_DISAGREEING = 5
# Besides their numbers, near copies may differ in a batch's name and a file's.
_MOST_OTHER_COLUMNS = 2
# This bounds the time for comparing pairs in every column.
_PAIRS_TO_COMPARE = 500


@dataclass(frozen=True)
class _Separation:
    """For at least that `share` of the rows, the next row is `jump` times as far away as the last copy."""

    jump: float
    share: float


# In two columns, chance gives such a jump to 1% of the rows.
_CLEAR = _Separation(jump=10, share=0.05)
# With many columns, copies with more noise can be told too, if they are common.
_NOISY = _Separation(jump=3, share=0.25)


def near_pairs(frame: pd.DataFrame, truth: np.ndarray, is_discrete: bool) -> np.ndarray:
    """Return the positions of rows and of their near copies, as two rows. Most tables quickly show none."""
    no_pairs = np.zeros((2, 0), int)
    if len(frame) < _FEWEST_ROWS:
        return no_pairs
    measured = NumericPoints.of(frame)
    if not measured.names:
        return no_pairs
    points = measured.points
    random = np.random.default_rng(0)
    tolerance = 0 if is_discrete else _SAME_TARGET * truth.std()

    def disagree(pairs: np.ndarray) -> np.ndarray:
        return np.abs(truth[pairs[0]] - truth[pairs[1]]) > tolerance

    def are_copies(pairs: np.ndarray, beyond: np.ndarray, fewest: float) -> bool:
        if len(np.unique(pairs[0])) < fewest:
            return False
        disagreeing = disagree(pairs).mean()
        if disagreeing > _MOST_DISAGREEING:
            return False
        # Where the next rows agree just as well, copies cannot raise a score.
        others = disagree(_first_for_each_row(beyond))
        if others.sum() < _FEWEST_MORE_DISAGREEING or others.mean() < _TIMES_MORE_DISAGREEING * disagreeing:
            return False
        # Each row gets one pair, so that a few large sets do not speak for all.
        by_row = _first_for_each_row(random.permutation(pairs, axis=1))
        differs = _differences(frame, by_row[:, :_PAIRS_TO_COMPARE])
        other_columns = (differs.drop(columns=measured.names).mean() > _MOST_DISAGREEING).sum()
        return bool(differs.any(axis=1).mean() * by_row.shape[1] >= fewest and other_columns <= _MOST_OTHER_COLUMNS)

    some = around(points, random.choice(len(points), _NEIGHBOURHOODS, replace=False), _ROWS_IN_A_NEIGHBOURHOOD)
    for separation in (_NOISY, _CLEAR) if len(measured.names) >= _MANY_COLUMNS else (_CLEAR,):
        pairs, beyond = _pairs_in(points, some, separation.jump)
        if are_copies(pairs, beyond, separation.share * len(np.unique(some))):
            # The second tree finds the pairs that a cut of the first one parted.
            leaves = (rows for _ in range(2) for rows in covering(points, _ROWS_IN_A_NEIGHBOURHOOD, random))
            pairs, _ = _pairs_in(points, leaves, separation.jump)
            return pairs[:, ~disagree(pairs)]
    return no_pairs


def _pairs_in(points: np.ndarray, neighbourhoods: Iterable[np.ndarray], jump: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair each row with the neighbours before a jump in their distances, and then with the first one after it."""
    pairs, beyond = [], []
    for rows in neighbourhoods:
        nearest, distances = nearest_within(points[rows], _MOST_COPIES)
        is_jump = distances[:, 1:] > jump * distances[:, :-1].clip(_NO_DISTANCE)
        # Copies of one row may be unevenly spaced, so it is the last jump that ends them.
        copies = (is_jump * np.arange(1, nearest.shape[1])).max(axis=1)
        own, place = np.nonzero(np.arange(nearest.shape[1]) < copies[:, None])
        pairs.append([rows[own], rows[nearest[own, place]]])
        own = np.flatnonzero(copies)
        beyond.append([rows[own], rows[nearest[own, copies[own]]]])
    return np.hstack(pairs), np.hstack(beyond)


def _first_for_each_row(pairs: np.ndarray) -> np.ndarray:
    return pairs[:, np.sort(np.unique(pairs[0], return_index=True)[1])]


def _differences(frame: pd.DataFrame, pairs: np.ndarray) -> pd.DataFrame:
    """Return for each pair of rows and each column whether they differ. Ids, which always differ, do not count."""
    rows, places = np.unique(pairs, return_inverse=True)
    first, second = places.reshape(pairs.shape)
    differences = {}
    for name, column in frame.iloc[rows].items():
        codes = pd.factorize(column.astype(str))[0]
        is_id = codes.max() + 1 == len(rows) and column.dtype.kind != "f"
        differences[name] = (codes[first] != codes[second]) & (not is_id)
    return pd.DataFrame(differences)
