"""Synthetic rows that lie between two others of their class, as SMOTE and its variants make them.

Such a row tells a model about both of its parents, so no split can keep it on one side. It is told by lying on the line
between two of its neighbours. Rows on a grid or a smooth curve do that too, but in every class alike, while
oversampling leaves at least one class as it was.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.utils.deadline import Deadline
from piper_automl.validation.neighbourhoods import NumericPoints, around, covering, nearest_within
from piper_automl.validation.oversampling import appended_rows

# A smaller stratum shows no pattern, and looking at only the largest strata bounds the time.
_FEWEST_ROWS = 20
_MOST_STRATA = 50
# The first look has to be quick. It is at the rows nearest to the centres of a few neighbourhoods in each stratum.
_NEIGHBOURHOODS = 16
_ROWS_IN_A_NEIGHBOURHOOD = 512
_ROWS_TO_LOOK_AT = 96
# One parent is among a row's nearest neighbours, and the other may be anywhere in the neighbourhood.
_NEIGHBOURS = 6
# This bounds the memory for the angles between rows.
_ROWS_AT_ONCE = 64
# Directions are taken from the columns that rounding has hardly changed, if there are enough of them.
_PRECISE = 1e-4
_FEWEST_PRECISE = 2
# Distances are computed from products, which cannot tell a smaller one from none.
_NO_DISTANCE = 1e-5
# Lying between two rows is evidence only if chance would give a row fewer such pairs than this.
_MOST_BY_CHANCE = 0.5
# Rounding weakens the evidence of each row. It still counts if most rows of a class have it, and hardly any of another.
_MOST_BY_CHANCE_IF_ROUNDED = 30
_LEAST_SHARE_IF_ROUNDED = 0.5
_MOST_UNTOUCHED_IF_ROUNDED = 0.05
# A class is oversampled if such a share of it lies between others, and so many times the untouched class's share. The
# smaller the share, the more it has to stand out. A handful of rows may be chance in any case.
_SIGNS_OF_OVERSAMPLING = (0.1, 20), (0.3, 3)
_FEWEST_FOUND = 8
# Where columns follow from each other, real rows lie on lines, and those of a rare class more provably, since they are
# further apart. So an oversampled class must also have nearly as large a share between others as the untouched one.
_NEARLY_AS_MANY = 0.9
# The synthetic rows cannot be singled out if a larger share of real rows than this lies between others too, or if
# rounding has left less than this share of them sure.
_MOST_MISTAKEN = 0.05
_LEAST_SURE = 0.8
# After a round that takes out a smaller share of the rows than this, another would find next to nothing.
_SHARE_WORTH_ANOTHER_ROUND = 0.005


@dataclass(frozen=True)
class _Sweep:
    """A search of all rows, in leaves of `size` rows. It is repeated while more than `fewest_rows` are left."""

    size: int
    neighbours: int
    most_by_chance: float
    fewest_rows: int = 0


# Among many rows, a small search takes out most, and leaves a thorough one few to look at. The sure rows go first,
# since among many rows a real one may lie between two others by chance.
_SWEEPS = (
    _Sweep(size=256, neighbours=2, most_by_chance=_MOST_BY_CHANCE, fewest_rows=4000),
    _Sweep(size=2000, neighbours=_NEIGHBOURS, most_by_chance=_MOST_BY_CHANCE),
    _Sweep(size=2000, neighbours=_NEIGHBOURS, most_by_chance=np.inf),
)


@dataclass(frozen=True)
class Interpolated:
    """A mask of the rows that were interpolated, or None if they are known to be there and cannot be singled out."""

    rows: np.ndarray | None


def find_interpolated(
    frame: pd.DataFrame, strata: np.ndarray, is_discrete: bool, deadline: Deadline
) -> Interpolated | None:
    """Return None if the table has no such rows, which a look at a few dozen rows of each stratum shows.

    If the target `is_discrete`, a row's parents are of its own stratum.
    """
    sizes = np.bincount(strata)
    largest = [each for each in np.argsort(-sizes, kind="stable")[:_MOST_STRATA] if sizes[each] >= _FEWEST_ROWS]
    if len(largest) < 2:
        return None
    measured = NumericPoints.of(frame)
    if len(measured.names) < 2:
        return None
    random = np.random.default_rng(0)
    looks = np.array([_look_at(measured, strata == stratum, is_discrete, random) for stratum in largest])
    seen, proven, likely, between = looks.T
    untouched = np.lexsort((between / seen, proven / seen))[0]
    shares = proven / seen
    # A class in which none was found may well have one in the next few rows.
    usual = max(shares[untouched], 0.5 / seen[untouched])
    least = min(max(share, times * usual) for share, times in _SIGNS_OF_OVERSAMPLING)
    is_oversampled = (proven >= _FEWEST_FOUND) & (shares >= least)
    if between[untouched] <= _MOST_UNTOUCHED_IF_ROUNDED * seen[untouched]:
        is_oversampled |= likely >= _LEAST_SHARE_IF_ROUNDED * seen
    is_oversampled &= between / seen >= _NEARLY_AS_MANY * between[untouched] / seen[untouched]
    if not is_oversampled.any():
        return None
    if is_discrete and (appended := appended_rows(strata)).any():
        return Interpolated(appended)
    is_blurred = proven[is_oversampled].sum() < _LEAST_SURE * between[is_oversampled].sum()
    if is_blurred or between[untouched] > _MOST_MISTAKEN * seen[untouched]:
        return Interpolated(None)
    others = np.setdiff1d(np.flatnonzero(sizes), [largest[untouched]])
    pools = [np.flatnonzero(strata == stratum) for stratum in others] if is_discrete else [np.arange(len(strata))]
    is_interpolated = np.zeros(len(strata), bool)
    for rows in pools:
        real = _real_rows(measured, rows, random, deadline)
        if real is None:
            return Interpolated(None)
        is_interpolated[rows] = True
        is_interpolated[real] = False
    return Interpolated(is_interpolated)


def _look_at(measured: NumericPoints, is_own: np.ndarray, is_discrete: bool, random: np.random.Generator) -> list[int]:
    """Count the rows of a stratum that it looks at, and those that surely, likely and possibly lie between others."""
    points = measured.points[is_own] if is_discrete else measured.points
    own = np.arange(len(points)) if is_discrete else np.flatnonzero(is_own)
    chances: dict[int, float] = {}
    neighbourhoods = around(points, random.choice(own, _NEIGHBOURHOODS, replace=False), _ROWS_IN_A_NEIGHBOURHOOD)
    first = _ROWS_TO_LOOK_AT // len(neighbourhoods)
    for rows in neighbourhoods:
        found = _chance_of_lying_between(points[rows], measured, _NEIGHBOURS, first)
        chances |= dict(zip(rows[:first].tolist(), found, strict=True))
    values = np.array(list(chances.values()))
    limits = _MOST_BY_CHANCE, _MOST_BY_CHANCE_IF_ROUNDED, np.inf
    return [len(values), *(int((values < limit).sum()) for limit in limits)]


def _real_rows(
    measured: NumericPoints, rows: np.ndarray, random: np.random.Generator, deadline: Deadline
) -> np.ndarray | None:
    """Return the real ones among the rows, or None if the time runs out.

    Each round takes out rows that lie between others, which brings the parents of the rest within their reach.
    """
    for sweep in _SWEEPS:
        before = np.inf
        while sweep.fewest_rows < len(rows) < (1 - _SHARE_WORTH_ANOTHER_ROUND) * before:
            points = measured.points[rows]
            is_real = np.ones(len(rows), bool)
            for near in covering(points, sweep.size, random):
                if deadline.remaining < 0:
                    return None
                is_real[near] = (
                    _chance_of_lying_between(points[near], measured, sweep.neighbours) >= sweep.most_by_chance
                )
            before = len(rows)
            rows = rows[is_real]
    return rows


def _chance_of_lying_between(
    points: np.ndarray, measured: NumericPoints, count: int, first: int | None = None
) -> np.ndarray:
    """Return how many pairs chance would put a row between, or infinity for a row that lies between none."""
    if len(points) < 3:
        return np.full(len(points[:first]), np.inf)
    # The oversampler may or may not have scaled the columns before it looked for neighbours.
    nearest = np.hstack([nearest_within(each, count, first)[0] for each in (points, points * measured.spreads)])
    points = points - points.mean(axis=0)
    errors = measured.errors
    precise = np.flatnonzero(errors <= _PRECISE)
    telling = precise if len(precise) >= _FEWEST_PRECISE else np.arange(len(errors))
    seen = points[:, telling]
    batches = np.array_split(np.arange(len(nearest)), 1 + len(nearest) // _ROWS_AT_ONCE)
    ends = np.hstack([_most_opposite(seen, errors[telling], rows, nearest[rows]) for rows in batches])
    # Whole numbers may be the codes of categories, which are not interpolated. They count only where needed.
    if len(precise) > _FEWEST_PRECISE:
        points, errors = seen, errors[precise]
    start, end = points[ends] - points[:first]
    line = end - start
    weights = errors**-2.0
    share = -(start * line @ weights) / (line**2 @ weights).clip(1e-300)
    is_on_line = (np.abs(start + share[:, None] * line) <= 2 * errors).all(axis=1)
    is_inside = (share > 0) & (share < 1) & (np.abs(start) > errors).any(axis=1) & (np.abs(end) > errors).any(axis=1)
    # One column only says where on the line the row is. In each other one, it has to hit a narrow range.
    hits = np.sort(np.minimum(4 * errors / np.abs(line).clip(1e-300), 1), axis=1)[:, 1:].prod(axis=1)
    return np.where(is_on_line & is_inside, hits * nearest.shape[1] * len(points), np.inf)


def _most_opposite(points: np.ndarray, errors: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """For each row, find one of its `nearest` and any other row that lie in the most opposite directions from it."""
    own = points[rows]
    squares = np.einsum("ij,ij->i", points, points)
    offsets = points[nearest] - own[:, None]
    # A row within the rounding error has no direction.
    is_apart = (np.abs(offsets) > errors).any(axis=2, keepdims=True)
    directions = is_apart * offsets / np.linalg.norm(offsets, axis=2, keepdims=True).clip(1e-300)
    distances = np.sqrt((squares[rows, None] + squares - 2 * own @ points.T).clip(0))
    distances[distances <= max(np.linalg.norm(errors), _NO_DISTANCE)] = np.inf
    cosines = (directions.reshape(-1, points.shape[1]) @ points.T).reshape(*nearest.shape, -1)
    cosines -= directions @ own[:, :, None]
    cosines /= distances[:, None]
    neighbour, other = np.divmod(cosines.reshape(len(rows), -1).argmin(axis=1), len(points))
    return np.array([nearest[np.arange(len(rows)), neighbour], other])
