"""The rows on which the generated columns are chosen."""

import numpy as np
import pandas as pd

from piper_automl.related.history.database import Database
from piper_automl.related.history.features import Source
from piper_automl.related.history.ranking import Target
from piper_automl.validation.timeline import cuts_in_time

# These rows can never be validated on. The choice gets half of all rows, and more once validation has enough.
_LEAST_SHARE, _MOST_SHARE = 1 / 2, 2 / 3
_ENOUGH_ROWS_TO_VALIDATE = 4000
# The candidates are computed for a sample, which is as large as the time allows within these bounds.
_FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 1000, 25_000
_ROWS_A_SECOND = 2000
# Its keys may have this many events, unless that leaves too few rows to learn from.
_MOST_EVENTS, _EVENTS_A_SECOND = 2_000_000, 400_000
_FEWEST_ROWS_FOR_THE_SAKE_OF_EVENTS = 2000


def rows_to_choose_on(
    available: np.ndarray, times: np.ndarray | None, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    """Return the earliest of the available rows, or else some of their groups, or else a random part of them.

    `times` and `groups` have an entry for every row of the table.
    """
    share = np.clip(1 - _ENOUGH_ROWS_TO_VALIDATE / len(available), _LEAST_SHARE, _MOST_SHARE)
    if times is not None:
        in_order = available[np.argsort(times[available], kind="stable")]
        ticks = pd.factorize(times[in_order])[0]
        return np.sort(in_order[: int(cuts_in_time(ticks, np.array([share])).max(initial=0))])
    units, distinct = pd.factorize(available if groups is None else groups[available])
    is_chosen = np.random.default_rng(seed).permutation(len(distinct)) < int(share * len(distinct))
    return np.sort(available[is_chosen[units]])


def sample_of(
    rows: np.ndarray, database: Database, sources: list[Source], target: Target | None, seconds: float, seed: int
) -> np.ndarray:
    """Return as many of the rows as the candidates can be computed and ranked for in that time."""
    order = np.random.default_rng(seed).permutation(rows)
    if target and target.is_discrete:
        # The rows of a rare value say the most, so the values give their rows in turn.
        turns = pd.Series(order).groupby(target.truth[order]).cumcount()
        order = order[np.argsort(turns.to_numpy(), kind="stable")]
    size = int(np.clip(_ROWS_A_SECOND * seconds, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS))
    for source in sources:
        matches = database.matches(source)
        keys = pd.Series(matches.rows[order[:size]])
        totals = np.cumsum(matches.counts[keys] * ~keys.duplicated().to_numpy())
        affordable = int(np.searchsorted(totals, min(_MOST_EVENTS, _EVENTS_A_SECOND * seconds), "right"))
        # Where the first rows bring most of the events already, fewer rows would save little.
        enough = totals[:_FEWEST_ROWS_FOR_THE_SAKE_OF_EVENTS].max(initial=0)
        size = min(size, max(affordable, int(np.searchsorted(totals, 1.5 * enough, "right"))))
    return np.sort(order[:size])
