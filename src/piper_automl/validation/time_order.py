"""Tests of whether times run in order, through all rows or within the values of another column.

Times run upwards or downwards. An order counts only if shuffled rows would hardly ever show it, so a few dates with
many rows each are enough, and a few rows are not.
"""

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import binom, norm, rankdata

# A log that was written as things happened is seldom in perfect order.
_LEAST_CORRELATION = 0.99
# A column in which a larger share of the rows has no time cannot order the table.
MOST_MISSING_TIMES = 0.1
# Even two dates in order, of which one has only a twentieth of the rows, correlate more than this with their places.
_LEAST_TREND = 0.25
# Times that start again now and then, as with each new year, have hardly any correlation but still step one way.
_LEAST_SHARE_OF_STEPS = 0.9
# A column whose values repeat in only a few rows says nothing of the others.
_LEAST_SHARE_OF_ROWS = 0.5
# Shuffled rows may show an order this often. Within the values of a column it is less, since dozens may be tried.
_CHANCE_OVERALL = 1e-4
_CHANCE_WITHIN = 1e-5


def runs_in_order(times: np.ndarray) -> bool:
    if np.isnan(times).mean() > MOST_MISSING_TIMES:
        return False
    ranks = rankdata(times[~np.isnan(times)])
    return _chance_of_correlation(ranks, np.zeros(len(ranks), int)) <= _CHANCE_OVERALL


def disorder_within(times: np.ndarray, key: np.ndarray) -> float | None:
    """Return the share of steps against the order among rows of equal `key`, or None if there is no such order.

    The rows of a key may lie in blocks, which another column may bring back later, or be mixed with those of others.
    """
    is_missing = np.isnan(times)
    if is_missing.mean() > MOST_MISSING_TIMES:
        return None
    ranks = rankdata(times[~is_missing])
    key = key[~is_missing]
    found = []
    for order in (np.arange(len(key)), np.argsort(key, kind="stable")):
        blocks = np.cumsum(np.diff(key[order], prepend=key[order[0]]) != 0)
        steps = np.diff(ranks[order]) * (np.diff(blocks) == 0)
        up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if np.isin(blocks, blocks[1:][steps != 0]).mean() < _LEAST_SHARE_OF_ROWS:
            continue
        against = min(up, down) / (up + down)
        steps_agree = against <= 1 - _LEAST_SHARE_OF_STEPS
        chance_of_steps = 2 * binom.cdf(min(up, down), up + down, 0.5) if steps_agree else 1
        if chance_of_steps <= _CHANCE_WITHIN or _chance_of_correlation(ranks[order], blocks) <= _CHANCE_WITHIN:
            found.append(against)
    return min(found, default=None)


def _chance_of_correlation(ranks: np.ndarray, blocks: np.ndarray) -> float:
    """Return the chance that rows shuffled within the sorted `blocks` are as well in order, or 1 for a poor order."""
    sizes = np.bincount(blocks)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(blocks, values) / sizes)[blocks]

    ranks = centred(ranks)
    places = centred(np.arange(len(ranks)))
    total = ranks @ ranks
    trend = places @ ranks
    # Sorting takes longest, and most columns show no trend at all.
    if not total or trend**2 < _LEAST_TREND**2 * total * (places @ places):
        return 1
    ordered = ranks[np.lexsort((np.sign(trend) * ranks, blocks))]
    if ordered @ ranks < _LEAST_CORRELATION * total:
        return 1
    if np.array_equal(ordered, ranks):
        # Only the arrangements that swap equal times are in perfect order too.
        ties = pd.DataFrame({"block": blocks, "rank": ranks}).value_counts().to_numpy()
        return float(2 * np.exp(gammaln(ties + 1).sum() - gammaln(sizes + 1).sum()))
    variance = (np.bincount(blocks, ranks**2) ** 2 / np.maximum(sizes - 1, 1)).sum()
    return float(2 * norm.sf(ordered @ ranks / np.sqrt(variance)))
