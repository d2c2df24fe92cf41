"""Signs of oversampling in a table whose rows also agree by nature, as they do with few columns of few values.

Keeping all equal rows together would be wrong there, since new rows agree with training rows too. So equal rows of an
oversampled class are dealt into as many sets of copies as there were rows before oversampling.
"""

import numpy as np
import pandas as pd

_FEWEST_ROWS, _FEWEST_CELLS = 10, 8
# Rows of other classes would have come up many times in so long a stretch.
_FEWEST_MISSED_ROWS = 20
# Copies that were appended repeat earlier rows, but for the few real rows at the end of the table.
_LEAST_SHARE_REPEATED = 0.9
# Oversampling brings a class near the largest one. Each row has to be there about twice for it to show.
_LEAST_SHARE_OF_THE_LARGEST, _LEAST_FACTOR, _LEAST_EXCESS = 0.25, 1.7, 1.25
_MARGIN_ON_SINGLE_ROWS, _LEAST_SHARE_IN_SHARED_CELLS = 0.1, 0.2
_MOST_CLASSES = 50


def appended_rows(classes: np.ndarray) -> np.ndarray:
    """A mask of rows that were added at the end to make the classes equal in size, as resampling libraries add them.

    The classes are then evenly mixed up to the last row of the one that was largest, and each other one follows in a
    block. A table that is merely sorted by class has no such mixed part.
    """
    sizes, places = np.bincount(classes), np.arange(len(classes))
    present, nothing = np.flatnonzero(sizes), np.zeros(len(classes), bool)
    if len(present) < 2 or np.ptp(sizes[present]):
        return nothing
    changes = np.flatnonzero(np.diff(classes)) + 1
    ends = pd.Series(places).groupby(classes).max()
    start = ends.min() + 1
    is_largest = classes[:start] == ends.idxmin()
    # The last real rows may be of any class, which adds a few changes to those between the blocks.
    if np.count_nonzero(changes > start) > 2 * len(present) + _FEWEST_ROWS:
        return nothing
    if (len(classes) - start) * is_largest.mean() < _FEWEST_MISSED_ROWS or (~is_largest).sum() < _FEWEST_ROWS:
        return nothing
    others = np.flatnonzero(~is_largest) / start
    is_evenly_mixed = abs(others.mean() - 0.5) <= 4 / np.sqrt(12 * len(others))
    return places >= start if is_evenly_mixed else nothing


def originals_by_counts(cells: np.ndarray, columns: list[np.ndarray], classes: np.ndarray) -> np.ndarray:
    """For each row, the position of the row that it counts as a copy of, or its own.

    `cells` has equal codes for equal rows, and `columns` has the codes of some columns' values.
    """
    places = np.arange(len(cells))
    sets = pd.factorize(cells * (classes.max() + 1) + classes)[0]
    counts = np.bincount(sets)
    before = np.bincount(sets[~(is_appended := appended_rows(classes))], minlength=len(counts))
    if is_appended.any() and (before[sets[is_appended]] > 0).mean() >= _LEAST_SHARE_REPEATED:
        real = before[sets].clip(1)
    else:
        factors = _factors(cells, columns, classes)
        if (factors == 1).all():
            return places
        real = np.round(counts[sets] / factors[classes]).astype(int).clip(1)
    by_set = np.argsort(sets, kind="stable")
    starts = (np.cumsum(counts) - counts)[sets]
    places[by_set] = np.arange(len(cells))
    return by_set[starts + (places - starts) % real]


def _factors(cells: np.ndarray, columns: list[np.ndarray], classes: np.ndarray) -> np.ndarray:
    """For each class, how many times over its rows seem to be there, or 1.

    A row of an oversampled class has more twins than those of an untouched class have, even allowing for the class's
    own taste in each column. And unlike a class that is concentrated by nature, it has hardly a row without any.
    """
    sizes = np.bincount(classes)
    factors, large = np.ones(len(sizes)), np.flatnonzero(sizes >= _LEAST_SHARE_OF_THE_LARGEST * sizes.max())
    if not 2 <= len(large) <= _MOST_CLASSES:
        return factors
    counts = {label: np.unique(cells[classes == label], return_counts=True)[1] for label in large}
    twins = {label: (counts[label] ** 2).sum() / sizes[label] - 1 for label in large}
    untouched = max(large, key=lambda label: len(counts[label]))

    def log_chance_of_agreeing(label: np.integer) -> float:
        by_value = (np.bincount(column[classes == label]) / sizes[label] for column in columns)
        return float(sum(np.log(shares @ shares) for shares in by_value))

    for label in large:
        if twins[label] + 1 < _LEAST_FACTOR or len(counts[label]) < _FEWEST_CELLS or label == untouched:
            continue
        # Where a rule decides the class, its rows fill cells from which the other class is absent.
        shared = np.isin(cells[classes == untouched], cells[classes == label]).sum() / len(counts[label])
        if twins[untouched] >= 1 and shared < _LEAST_SHARE_IN_SHARED_CELLS * twins[untouched]:
            continue
        concentration = np.exp(np.clip(log_chance_of_agreeing(label) - log_chance_of_agreeing(untouched), 0, 50))
        by_nature = twins[untouched] * sizes[label] / sizes[untouched] * concentration
        factor = twins[label] + 1 - by_nature
        # Drawing rows at random leaves this share of them without a copy.
        has_few_single_rows = (counts[label] == 1).mean() <= np.exp(min(1.5 - factor, 0)) + _MARGIN_ON_SINGLE_ROWS
        if factor >= _LEAST_FACTOR and twins[label] >= _LEAST_EXCESS * by_nature and has_few_single_rows:
            factors[label] = factor
    return factors
