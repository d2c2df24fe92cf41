"""Warnings about a table on which a fit would succeed, and its score would mislead."""

from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import quoted, warn
from piper_automl.tables.kinds import is_named_as_id
from piper_automl.tables.table import Table

_SKEWED_FROM = 0.9
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 2000, 1_000_000, 200
# With fewer changes of class between neighbouring rows than this, chance or an easy task explains it.
_FEWEST_CHANGES_BY_CHANCE = 20
# A leak is seldom perfect, and on many rows a nearly perfect one is no accident.
_SHARE_OF_CHANCE, _SHARE_OF_MANY, _MANY_CHANGES = 0.02, 0.12, 250
_MARKED_SHARE, _STRAY_SHARE, _FEWEST_MARKED, _MOST_CLASSES_TO_MARK = 0.5, 0.002, 20, 4
_ROWS_TO_TELL_AN_ID, _FEWEST_IDS, _REPEATING_FROM, _MOST_ROWS_OF_AN_UNNAMED_ID = 50_000, 20, 0.1, 20
# Such as C00123, a hash, or an e-mail address.
_CODE = r"[A-Za-z]+[-_]?\d{3,}|[\da-fA-F-]{16,}|\S+@\S+"


def warn_of_doubts(table: Table, frame: pd.DataFrame, scoring: Any) -> None:
    """`frame` has the table's columns as they were given."""
    _warn_of_leaks(table)
    _warn_of_repeating_ids(table, frame)
    _warn_of_skew(table, scoring)


def _warn_of_skew(table: Table, scoring: Any) -> None:
    shares = np.bincount(table.labels, table.weights)
    if isinstance(scoring, str) and scoring == "accuracy" and (share := shares.max() / shares.sum()) >= _SKEWED_FROM:
        warn(
            f"{share:.1%} of the rows are of class {table.classes.tolist()[shares.argmax()]!r}, so always predicting "
            "it has that accuracy. For scoring, consider 'balanced_accuracy', 'f1_macro' or 'neg_log_loss'"
        )


def _warn_of_repeating_ids(table: Table, frame: pd.DataFrame) -> None:
    """Only the user knows whether new rows will have the same ids, as a shop's do, or others, as a patient's do."""
    if table.groups is not None or table.timeline:
        return
    rows, repeating = table.positions[:_ROWS_TO_TELL_AN_ID], []
    for column in table.encoder.columns:
        is_named = is_named_as_id(column.name)
        if not is_named and not (column.kind == "category" and column.has_rare_levels):
            continue
        values = frame[column.name].iloc[rows].dropna().astype(str)
        counts = values.value_counts()
        is_code = counts.index[:100].str.fullmatch(_CODE).all() and counts.mean() <= _MOST_ROWS_OF_AN_UNNAMED_ID
        if (
            (is_named or is_code)
            and len(counts) >= _FEWEST_IDS
            and counts[counts > 1].sum() >= _REPEATING_FROM * len(rows)
        ):
            repeating.append(column.name)
    if repeating:
        warn(
            f"These columns look like ids, and repeat: {quoted(repeating)}. The scores hold for new rows of the same "
            "ids. If new rows will have others, give that column as groups (--groups)"
        )


def _warn_of_leaks(table: Table) -> None:
    if (leaks := _sorts_the_classes(table) | _marks_one_class(table)).any():
        names = quoted(table.encoder.columns[place].name for place in np.flatnonzero(leaks))
        warn(f"Each of these columns alone gives the target away: {names}. Drop any that new rows will not have yet")


def _marks_one_class(table: Table) -> np.ndarray:
    """For each column, whether most rows of one class, and no others, depart from one value, such as 0 or a gap.

    Among many classes, that is what an honest feature of one of them looks like.
    """
    columns, sizes = table.encoder.code_edges[:-1], np.bincount(table.labels)
    marks = np.zeros(len(columns), bool)
    if np.count_nonzero(sizes) > _MOST_CLASSES_TO_MARK:
        return marks
    shuffled = np.random.default_rng(0).permutation(len(table.labels))
    size = min(_MOST_ROWS, max(_MOST_CELLS // len(columns), _FEWEST_ROWS))
    for label in np.flatnonzero((sizes >= _FEWEST_MARKED) & (sizes.sum() - sizes >= _FEWEST_MARKED)):
        is_own = table.labels[shuffled] == label
        own, others = (
            np.nan_to_num(table.codes[np.ix_(shuffled[mask][:size], columns)], nan=np.inf) for mask in (is_own, ~is_own)
        )
        usual = np.quantile(others, 0.5, axis=0, method="lower")
        marks |= ((others != usual).mean(axis=0) <= _STRAY_SHARE) & ((own != usual).mean(axis=0) >= _MARKED_SHARE)
    return marks


def _sorts_the_classes(table: Table) -> np.ndarray:
    """For each column, whether the class hardly ever changes with the rows sorted by it."""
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
    return (by_chance - unavoidable >= _FEWEST_CHANGES_BY_CHANCE) & (avoidable <= share * by_chance)
