"""Warnings about a table on which a fit would succeed, and its score would mislead."""

from typing import Any

import numpy as np

from piper_automl.errors import quoted, warn
from piper_automl.tables.table import Table

_SKEWED_FROM = 0.9
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 2000, 1_000_000, 200
# With fewer changes of class between neighbouring rows than this, chance or an easy task explains it.
_FEWEST_CHANGES_BY_CHANCE = 20
# A leak is seldom perfect, and on many rows a nearly perfect one is no accident.
_SHARE_OF_CHANCE, _SHARE_OF_MANY, _MANY_CHANGES = 0.02, 0.12, 250


def warn_of_skew(table: Table, scoring: Any) -> None:
    shares = np.bincount(table.labels, table.weights)
    if isinstance(scoring, str) and scoring == "accuracy" and (share := shares.max() / shares.sum()) >= _SKEWED_FROM:
        warn(
            f"{share:.1%} of the rows are of class {table.classes.tolist()[shares.argmax()]!r}, so always predicting "
            "it has that accuracy. For scoring, consider 'balanced_accuracy', 'f1_macro' or 'neg_log_loss'"
        )


def warn_of_leaks(table: Table) -> None:
    """A column gives the target away if, with the rows sorted by it, the class hardly ever changes."""
    columns = table.encoder.columns
    size = min(_MOST_ROWS, max(_MOST_CELLS // len(columns), _FEWEST_ROWS))
    rows = np.random.default_rng(0).permutation(len(table.labels))[:size]
    values, labels = table.codes[np.ix_(rows, table.encoder.code_edges[:-1])], table.labels[rows]
    order = np.argsort(values, axis=0, kind="stable")
    changes = np.diff(labels[order], axis=0) != 0
    # Levels have no order, and a gap has no place in one, so only rows of the same level are neighbours.
    is_category = np.array([column.kind == "category" for column in columns])
    in_order = np.nan_to_num(np.take_along_axis(values, order, axis=0), nan=np.finfo(float).max / 2)
    are_neighbours = ~is_category | (np.diff(in_order, axis=0) == 0)
    counts = np.bincount(labels)
    by_chance = are_neighbours.sum(axis=0) * (1 - ((counts / len(rows)) ** 2).sum())
    unavoidable = np.where(is_category, 0, np.count_nonzero(counts) - 1)
    avoidable = (changes & are_neighbours).sum(axis=0) - unavoidable
    share = np.where(by_chance >= _MANY_CHANGES, _SHARE_OF_MANY, _SHARE_OF_CHANCE)
    leaks = (by_chance - unavoidable >= _FEWEST_CHANGES_BY_CHANCE) & (avoidable <= share * by_chance)
    if leaks.any():
        names = quoted(columns[place].name for place in np.flatnonzero(leaks))
        warn(f"Each of these columns alone gives the target away: {names}. Drop any that new rows will not have yet")
