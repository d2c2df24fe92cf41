"""Splitting rows into those to train on and those to validate on."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from piper_automl.utils.quiet import quietly
from piper_automl.validation.timeline import cuts_in_time, rows_before_gap

Fold = tuple[np.ndarray, np.ndarray]

# Above this many groups, balancing the strata takes seconds and chance balances them anyway.
_MOST_GROUPS_TO_STRATIFY = 1000


def shuffled_folds(
    strata: np.ndarray, groups: np.ndarray | None, originals: np.ndarray | None, count: int, seed: int
) -> Iterator[Fold]:
    """Yield up to `count` folds, which keep groups whole, copies together, and strata in proportion where they can."""
    if originals is None:
        return _shuffled(strata, groups, count, seed)
    if groups is not None:
        return without_shared_copies(_shuffled(strata, groups, count, seed), originals)
    _, firsts, units = np.unique(originals, return_index=True, return_inverse=True)
    are_valid = (np.isin(units, valid) for _, valid in _shuffled(strata[firsts], None, count, seed))
    return ((np.flatnonzero(~is_valid), np.flatnonzero(is_valid)) for is_valid in are_valid)


def forward_folds(times: np.ndarray, shares: np.ndarray, gap: float = 0) -> Iterator[Fold]:
    """A period begins at each of those shares of the sorted `times`, and is predicted from all rows before the gap."""
    edges = [*cuts_in_time(times, shares), len(times)]
    return ((np.arange(rows_before_gap(times, start, gap)), np.arange(start, stop)) for start, stop in pairwise(edges))


def without_shared_groups(fold: Fold, groups: np.ndarray | None, parts: int, seed: int) -> list[Fold]:
    """Return folds that between them validate a period's rows, each from the earlier rows of other groups.

    Where groups come and go, one fold does, which gives up the earlier rows of the period's groups. Where that would
    cost too many, as when every group is present at every date, the period's groups are dealt into `parts` folds.
    """
    if groups is None:
        return [fold]
    train, valid = fold
    if not len(train):
        return []
    shuffled = np.random.default_rng(seed).permutation(groups.max() + 1)
    present = shuffled[np.isin(shuffled, groups[valid])]
    if np.isin(groups[train], present).mean() <= 1 / parts:
        parts = 1
    dealt = (present[first::parts] for first in range(parts))
    folds = ((train[~np.isin(groups[train], own)], valid[np.isin(groups[valid], own)]) for own in dealt)
    return [(train, valid) for train, valid in folds if len(train) and len(valid)]


def even_periods(count: int) -> np.ndarray:
    """Return the shares for `forward_folds` that give so many periods, after a first one that only trains."""
    return np.arange(1, count + 1) / (count + 1)


def without_shared_copies(folds: Iterable[Fold], originals: np.ndarray | None) -> Iterator[Fold]:
    """Copies that a fold has on both sides stay only on the side of the first of them. No row changes sides."""
    for train, valid in folds:
        if originals is not None:
            first_trained, first_validated = np.full((2, originals.max() + 1), len(originals))
            np.minimum.at(first_trained, originals[train], train)
            np.minimum.at(first_validated, originals[valid], valid)
            is_trained = first_trained < first_validated
            train, valid = train[is_trained[originals[train]]], valid[~is_trained[originals[valid]]]
        if len(train) and len(valid):
            yield train, valid


def _shuffled(strata: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> Iterator[Fold]:
    units = len(strata if groups is None else np.unique(groups))
    count = min(count, units)
    if count < 2:
        return iter(())
    can_stratify = np.bincount(strata).max() >= count
    if groups is None:
        splitter = StratifiedKFold if can_stratify else KFold
    else:
        splitter = StratifiedGroupKFold if can_stratify and units <= _MOST_GROUPS_TO_STRATIFY else GroupKFold
    with quietly():  # It warns of strata that have fewer rows than there are folds.
        folds = splitter(count, shuffle=True, random_state=seed).split(strata, strata, groups)
        first = next(folds)
    return ((train, valid) for train, valid in chain([first], folds) if len(valid))
