"""Signs of oversampling in a table whose rows also agree by nature, as they do with few columns of few values.

Keeping all equal rows together would be wrong there, since new rows agree with training rows too. So equal rows of an
oversampled stratum are dealt into as many sets of copies as there were rows before oversampling.
"""

import numpy as np
import pandas as pd

# Fewer rows than this, or fewer distinct ones, show no pattern.
_FEWEST_ROWS = 10
_FEWEST_DISTINCT_ROWS = 8
# Rows of other strata would have come up many times in so long a stretch.
_FEWEST_MISSED_ROWS = 20
# Copies that were appended repeat earlier rows, but for the few real rows at the end of the table.
_LEAST_SHARE_REPEATED = 0.9
# Oversampling brings a stratum near the largest one.
_LEAST_SHARE_OF_THE_LARGEST = 0.25
# Each row has to be there about twice for it to show, and clearly more often than nature explains.
_LEAST_FACTOR = 1.7
_LEAST_EXCESS = 1.25
# The share of rows without a copy varies by chance.
_MARGIN_ON_SINGLE_ROWS = 0.1
# Where a rule decides the stratum, the untouched stratum has less than this share of its usual rows among them.
_LEAST_SHARE_OF_SHARED_ROWS = 0.2
# Each stratum takes a pass over the rows.
_MOST_STRATA = 50


def appended_rows(strata: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that were added at the end to make the strata equal, as resampling libraries do.

    The strata are then evenly mixed up to the last row of the one that was largest, and each other one follows in a
    block. A table that is merely sorted by stratum has no such mixed part.
    """
    sizes = np.bincount(strata)
    present = np.flatnonzero(sizes)
    nothing = np.zeros(len(strata), bool)
    if len(present) < 2 or np.ptp(sizes[present]):
        return nothing
    places = np.arange(len(strata))
    changes = np.flatnonzero(np.diff(strata)) + 1
    ends = pd.Series(places).groupby(strata).max()
    start = ends.min() + 1
    is_largest = strata[:start] == ends.idxmin()
    # The last real rows may be of any stratum, which adds a few changes to those between the blocks.
    if np.count_nonzero(changes > start) > 2 * len(present) + _FEWEST_ROWS:
        return nothing
    if (len(strata) - start) * is_largest.mean() < _FEWEST_MISSED_ROWS or (~is_largest).sum() < _FEWEST_ROWS:
        return nothing
    others = np.flatnonzero(~is_largest) / start
    # The mean of evenly spread places is within four standard errors of the middle.
    is_evenly_mixed = abs(others.mean() - 0.5) <= 4 / np.sqrt(12 * len(others))
    return places >= start if is_evenly_mixed else nothing


def originals_by_counts(row_codes: np.ndarray, columns: list[np.ndarray], strata: np.ndarray) -> np.ndarray:
    """Return for each row the position of the row that it counts as a copy of, or its own.

    `row_codes` has equal codes for equal rows, and `columns` has the codes of some columns' values.
    """
    places = np.arange(len(row_codes))
    sets = pd.factorize(row_codes * (strata.max() + 1) + strata)[0]
    counts = np.bincount(sets)
    is_appended = appended_rows(strata)
    before = np.bincount(sets[~is_appended], minlength=len(counts))
    if is_appended.any() and (before[sets[is_appended]] > 0).mean() >= _LEAST_SHARE_REPEATED:
        real = before[sets].clip(1)
    else:
        factors = _factors(row_codes, columns, strata)
        if (factors == 1).all():
            return places
        real = np.round(counts[sets] / factors[strata]).astype(int).clip(1)
    by_set = np.argsort(sets, kind="stable")
    starts = (np.cumsum(counts) - counts)[sets]
    places[by_set] = np.arange(len(row_codes))
    return by_set[starts + (places - starts) % real]


def _factors(row_codes: np.ndarray, columns: list[np.ndarray], strata: np.ndarray) -> np.ndarray:
    """Return for each stratum how many times over its rows seem to be there, or 1.

    A row of an oversampled stratum has more twins than those of an untouched one have, even allowing for the values
    that it favours in each column. And unlike a stratum that is concentrated by nature, it has few rows without any.
    """
    sizes = np.bincount(strata)
    factors = np.ones(len(sizes))
    large = np.flatnonzero(sizes >= _LEAST_SHARE_OF_THE_LARGEST * sizes.max())
    if not 2 <= len(large) <= _MOST_STRATA:
        return factors
    counts = {stratum: np.unique(row_codes[strata == stratum], return_counts=True)[1] for stratum in large}
    twins = {stratum: (counts[stratum] ** 2).sum() / sizes[stratum] - 1 for stratum in large}
    untouched = max(large, key=lambda stratum: len(counts[stratum]))

    def log_chance_of_agreeing(stratum: np.integer) -> float:
        by_value = (np.bincount(column[strata == stratum]) / sizes[stratum] for column in columns)
        return float(sum(np.log(shares @ shares) for shares in by_value))

    for stratum in large:
        if twins[stratum] + 1 < _LEAST_FACTOR or len(counts[stratum]) < _FEWEST_DISTINCT_ROWS or stratum == untouched:
            continue
        shared = np.isin(row_codes[strata == untouched], row_codes[strata == stratum]).sum() / len(counts[stratum])
        if twins[untouched] >= 1 and shared < _LEAST_SHARE_OF_SHARED_ROWS * twins[untouched]:
            continue
        concentration = np.exp(np.clip(log_chance_of_agreeing(stratum) - log_chance_of_agreeing(untouched), 0, 50))
        by_nature = twins[untouched] * sizes[stratum] / sizes[untouched] * concentration
        factor = twins[stratum] + 1 - by_nature
        # Drawing rows at random leaves this share of them without a copy.
        has_few_single_rows = (counts[stratum] == 1).mean() <= np.exp(min(1.5 - factor, 0)) + _MARGIN_ON_SINGLE_ROWS
        if factor >= _LEAST_FACTOR and twins[stratum] >= _LEAST_EXCESS * by_nature and has_few_single_rows:
            factors[stratum] = factor
    return factors
