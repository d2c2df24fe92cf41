"""Telling whole numbers that are amounts from whole numbers that only name classes.

Rows with neighbouring amounts are alike: a diamond of 5,000 dollars resembles one of 5,001. Letter 5 resembles letter 6
no more than it does letter 20. So the mean features of neighbouring values are compared with those of any two values.
"""

import numpy as np
import pandas as pd
from scipy.stats import pearsonr, rankdata

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.encoder import Encoder

# These keep the decision within about a second on any table.
_MOST_ROWS = 4000
_MOST_COLUMNS = 200
_MOST_FEATURES = 400
# Most classes have several rows each. Prices are spread thinly over many values, and counts have a thin tail.
_FEW_ROWS = 5
_MOST_THIN_VALUES = 0.25
# Neighbouring classes differ about as much as any two, and neighbouring amounts hardly at all. This is halfway.
_LEAST_SHARE_OF_DIFFERENCE = 0.5
# The difference between neighbours must be this many standard deviations above that of shuffled targets.
_LEAST_EVIDENCE = 4
# This many shuffles estimate that standard deviation well enough.
_SHUFFLES = 20
# A feature follows the target if their rank correlation is this strong, and hardly possible by chance.
_CORRELATION_OF_A_TREND = 0.8
_SIGNIFICANCE_OF_A_TREND = 1e-5


def order_is_arbitrary(numbers: np.ndarray, X: pd.DataFrame, conventions: Conventions) -> bool:
    """Say whether the features show that the order of the numbers means nothing. In doubt they are amounts."""
    random = np.random.default_rng(0)
    known = np.flatnonzero(~np.isnan(numbers))
    if (pd.Series(numbers).value_counts() < _FEW_ROWS).mean() > _MOST_THIN_VALUES:
        return False
    rows = np.sort(random.permutation(known)[:_MOST_ROWS])
    _, values, sizes = np.unique(numbers[rows], return_inverse=True, return_counts=True)
    # The spread within a value, which is needed to allow for noise, takes two rows.
    rows = rows[sizes[values] > 1]
    values = np.unique(numbers[rows], return_inverse=True)[1]
    if values.max(initial=0) < 2 or (features := _features(X, rows, conventions)) is None:
        return False
    if _has_a_trend(features, values):
        return False
    of_neighbours, of_any_two = _differences(features, values)
    by_chance = np.std([_differences(features, random.permutation(values))[0] for _ in range(_SHUFFLES)])
    return bool(of_neighbours > max(_LEAST_SHARE_OF_DIFFERENCE * of_any_two, _LEAST_EVIDENCE * by_chance))


def _features(X: pd.DataFrame, rows: np.ndarray, conventions: Conventions) -> np.ndarray | None:
    """Return the ranks of the rows in each feature, so that no unit and no outlier dominates."""
    columns = X.iloc[:, :: 1 + X.shape[1] // _MOST_COLUMNS]
    # In a file that is sorted by its classes, a row number would follow their order.
    counters = [name for name, column in columns.items() if _counts_the_rows(column)]
    frame = columns.drop(columns=counters).iloc[rows].reset_index(drop=True)
    try:
        with collected_warnings(passes_on=False):  # The fit tells of whatever is wrong with the columns.
            dense = Encoder.learn(frame, conventions=conventions).with_conventions(conventions).features_of(frame).dense
    except PiperError:
        return None
    return np.asarray(rankdata(dense[:, :: 1 + dense.shape[1] // _MOST_FEATURES], axis=0) / len(rows))


def _counts_the_rows(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and column.is_monotonic_increasing and column.is_unique


def _has_a_trend(features: np.ndarray, values: np.ndarray) -> bool:
    """Say whether one feature rises or falls with the target, as a flight's time does with its distance."""
    means = pd.DataFrame(features).groupby(values).mean()
    ranks = means.loc[:, means.nunique() > 1].rank().to_numpy()
    trend = pearsonr(ranks, np.arange(len(ranks))[:, None], axis=0)
    return bool(((np.abs(trend.statistic) > _CORRELATION_OF_A_TREND) & (trend.pvalue < _SIGNIFICANCE_OF_A_TREND)).any())


def _differences(features: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Return the squared distance between the mean features of neighbouring values, and of any two, less noise."""
    sizes = np.bincount(values)
    ordered = features[np.argsort(values, kind="stable")]
    means = np.add.reduceat(ordered, np.cumsum(sizes) - sizes) / sizes[:, None]
    squares = np.bincount(values, np.einsum("ij,ij->i", features, features)) / sizes
    noise = (squares - (means**2).sum(axis=1)) / (sizes - 1)
    # A pair is known as well as its rarer value is.
    weights = np.minimum(sizes[1:], sizes[:-1])
    of_neighbours = np.average((np.diff(means, axis=0) ** 2).sum(axis=1) - noise[1:] - noise[:-1], weights=weights)
    shares = (np.append(weights, 0) + np.append(0, weights)) / (2 * weights.sum())
    spread = shares @ (((means - shares @ means) ** 2).sum(axis=1) - (1 - shares) * noise)
    return float(of_neighbours), float(2 * spread / (1 - shares @ shares))
