"""Choosing the rows to keep from a fit."""

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.splits import without_shared_groups
from piper_automl.validation.timeline import cuts_in_time, rows_before_gap

# With groups and time, a small share of the groups in a small share of the time would leave hardly a row to score.
_MOST_PARTS_OF_GROUPS = 5


def split_off(
    share: float,
    strata: np.ndarray,
    times: np.ndarray | None,
    groups: np.ndarray | None,
    originals: np.ndarray | None,
    seed: int,
    gap: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to fit on and those to hold out: the last of sorted `times`, whole groups, or a sample.

    With both times and groups, the last rows of some groups are held out, and the earlier rows of the others are fitted
    on. A row is not held out if a copy of it is fitted on, and none is fitted on that lies in the `gap` before them.
    """
    rows = np.arange(len(strata))
    random = np.random.default_rng(seed)
    originals = rows if originals is None else originals
    may_be_held = np.ones(len(rows), bool)
    if times is not None:
        start = int(cuts_in_time(times, np.array([1 - share])).max(initial=0))
        is_seen, may_be_held = rows < rows_before_gap(times, start, gap), rows >= start
        if groups is not None and is_seen.any():
            parts = min(round(1 / share), _MOST_PARTS_OF_GROUPS)
            folds = without_shared_groups((rows[is_seen], rows[start:]), groups, parts, int(random.integers(2**31)))
            is_seen, may_be_held = (np.isin(rows, side) for side in (folds[0] if folds else (rows, rows[:0])))
    elif groups is not None:
        codes, distinct = pd.factorize(groups)
        is_seen = ~np.isin(codes, random.permutation(len(distinct))[: max(round(share * len(distinct)), 1)])
    else:
        units = np.flatnonzero(originals == rows)
        size = round(len(units) * (1 - share))
        sample = stratified_sample(pd.factorize(strata[units])[0], size, int(random.integers(2**31)))
        is_seen = np.isin(originals, units[sample])
    seen = rows[is_seen]
    held = rows[may_be_held & ~np.isin(originals, originals[is_seen])]
    if not len(seen) or not len(held):
        raise PiperError(
            f"A holdout of {share}{' after the gap' if gap else ''} leaves {len(seen)} of {len(rows)} rows to fit on, "
            f"and {len(held)} to score"
        )
    return seen, held
