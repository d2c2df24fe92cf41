"""Predicting training rows from the other rows that have the same features, to see how far such rows agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from piper_automl.validation.table import Table

# The trials are judged at the end of a fit, where time is short. With a sixth as many, a rare class had too few rows
# among them to show a gain of a tenth.
_MOST_ROWS = 60_000
_MOST_VALUES = 1_000_000
# A row that fills half the table must not be all that is tried.
_MOST_EQUAL_ROWS = 100
# That resampled copies agree shows nothing. They count so little that they decide only where no other rows disagree.
_WEIGHT_OF_RESAMPLED_COPIES = 0.01
# The weights are summed by differences of running sums, whose rounding swamps any less than this.
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True)
class RepeatTrials:
    """Some `rows` of a table, each predicted by the mean target of `counts` other rows with the same features."""

    rows: np.ndarray
    counts: np.ndarray
    loss_inputs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, table: Table, distinct: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> "RepeatTrials":
        """Rows with the same features have the same number in `distinct`, and resampled copies in `sources`.

        A row is predicted as a new one would be: not from its own group or source, and only from earlier times.
        """
        rows = _rows_to_try(distinct, weights, min(_MOST_ROWS, _MOST_VALUES // table.problem.outputs))
        sizes = np.bincount(sources[rows])[sources[rows]]
        targets = table.problem.perfect(table.target[rows]) * weights[rows, None]
        values = np.column_stack([1 / sizes, weights[rows], targets])
        usable = _usable_rows(table, rows)
        of_equal_rows = _sums(values, distinct[rows], usable)

        def leaving_out(units: np.ndarray, share: float) -> "RepeatTrials":
            sums = of_equal_rows - _sums(values, distinct[rows] * len(table) + units, usable)
            counts = np.ceil(sums[:, 0].round(6))
            has_others = (counts > 0) & (sums[:, 1] > _LEAST_WEIGHT)
            own = rows[has_others]
            means = sums[has_others, 2:] / sums[has_others, 1:2]
            loss_inputs = table.problem.loss_inputs(means, table.target[own])
            return cls(own, counts[has_others], loss_inputs, share * weights[own])

        trials = leaving_out((sources if table.groups is None else table.groups)[rows], 1)
        return trials if (sizes == 1).all() else trials.followed_by(leaving_out(rows, _WEIGHT_OF_RESAMPLED_COPIES))

    def followed_by(self, others: "RepeatTrials") -> "RepeatTrials":
        return RepeatTrials(*map(np.concatenate, zip(vars(self).values(), vars(others).values(), strict=True)))

    def take(self, places: np.ndarray) -> "RepeatTrials":
        return RepeatTrials(*(each[places] for each in vars(self).values()))


def _rows_to_try(distinct: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Return a sample of the repeated rows that keeps equal rows together, in the table's order."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    rows = rows[np.bincount(distinct[rows])[distinct[rows]] > 1]
    rows = rows[pd.Series(rows).groupby(distinct[rows]).cumcount().to_numpy() < _MOST_EQUAL_ROWS]
    # The numbers in `distinct` follow the hashes, so the lowest are a random sample.
    return np.sort(rows[np.argsort(distinct[rows], kind="stable")[:most]])


def _usable_rows(table: Table, rows: np.ndarray) -> np.ndarray:
    """Say for each of the rows how many of them, from the first, may predict it. In time, they are the earlier ones."""
    if not (table.timeline and table.is_in_time):
        return np.full(len(rows), len(rows))
    times = table.timeline.times[rows]
    return np.minimum(times.searchsorted(times, "left"), times.searchsorted(times - table.timeline.gap, "right"))


def _sums(values: np.ndarray, keys: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each row, sum the values of the rows that have its key and that it may use."""
    starts = pd.factorize(keys)[0] * len(keys)
    ranks = starts + np.arange(len(keys))
    order = np.argsort(ranks)
    running = np.vstack([np.zeros(values.shape[1]), values[order].cumsum(axis=0)])
    return running[ranks[order].searchsorted(starts + usable)] - running[ranks[order].searchsorted(starts)]
