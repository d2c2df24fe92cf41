"""How much a model's predictions depend on each of the user's columns.

A few hundred rows measure what the usual values of all columns do. Each column's rare values are then looked for among
many more rows, and measured apart.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.insights.column_paths import MOST_STOPS, Paths
from piper_automl.insights.rare_values import RareValues, codes_with_rare_values
from piper_automl.model.batch import Batch, mixed
from piper_automl.model.info import Importance
from piper_automl.model.model import Model
from piper_automl.tables.frames import as_frame, has_names
from piper_automl.tables.sparse import by_rows
from piper_automl.tables.summaries import rows_like
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.table import Table

# The usual values are measured on as many rows as the limits on predictions and on cells allow, within these bounds.
_MOST_ROWS = 300
_FEWEST_ROWS = 32
_MOST_PREDICTIONS = 6000
_MOST_CELLS = 10_000_000
# Under a deadline, so many rows are timed before any more are begun.
_FIRST_ROWS = 8
# A fit should not spend more on its importance, nor begin it when one prediction could make it late.
_MOST_SECONDS = 3
_SECONDS_TO_BEGIN = 0.1
# Rare values are looked for in as many rows as these allow.
_MOST_ROWS_TO_SEARCH = 200_000
_CELLS_SEARCHED_IN_A_SECOND = 10_000_000
_SECONDS_TO_SEARCH = 1
# However short the time, enough rare cells are measured for all the categories of a few columns.
_MOST_RARE_CELLS = 2000
_FEWEST_RARE_CELLS = 200
# The rest of the time is left for the rare values.
_SHARE_OF_TIME_FOR_USUAL_VALUES = 0.6


@dataclass(frozen=True)
class _Rows:
    """Rows in random order. Synthetic rows have no `cells`."""

    codes: np.ndarray
    cells: pd.DataFrame | None = None

    def batch(self, model: Model, rows: np.ndarray) -> Batch:
        return Batch.of(model.info.encoder, self.codes[rows], None if self.cells is None else self.cells.iloc[rows])


def measure_importance(model: Model, X: Any, threads: int) -> Importance:
    """Measure how far a prediction moves, on average, when a column takes the value of another row.

    It is measured on a sample of X, or on synthetic rows if X is None.
    """
    if X is None:
        if model.summary is None:
            raise PiperError("This model's file is too old to tell its importance without rows. Give X")
        rows = _Rows(codes_with_rare_values(model.info.encoder, model.summary))
    else:
        with collected_warnings(passes_on=False):  # A sample may well lack a column's values.
            batches = list(model.batches(_sample_of(X, _rows_to_search(model, _SECONDS_TO_SEARCH))))
        rows = _Rows(np.vstack([batch.codes for batch in batches]), pd.concat([batch.cells for batch in batches]))
    importance = _measured(model, rows, Deadline(None), threads)
    assert importance  # Only a deadline can prevent it.
    return replace(importance, real_rows=0) if X is None else importance


def with_importance_on(model: Model, X: Any, threads: int) -> Model:
    return model.with_info(importance=measure_importance(model, X, threads))


def with_importance_of_fit(model: Model, table: Table, deadline: Deadline, threads: int) -> Model:
    """If time allows, measure it on the table, which has the rare categories and texts that synthetic rows lack."""
    if deadline.remaining < _SECONDS_TO_BEGIN:
        return model
    allowance = Deadline(min(deadline.remaining / 2, _MOST_SECONDS) if deadline.is_set else None)
    most = _rows_to_search(model, min(allowance.remaining / 4, _SECONDS_TO_SEARCH))
    some = np.random.default_rng(0).choice(len(table), min(len(table), most), replace=False)
    # Only these columns need their cells, and copying the others would take much of the time.
    has_cells = any(column.has_more_in_cells for column in table.encoder.columns)
    try:
        rows = _Rows(table.codes[some], table.cells(some) if has_cells else None)
        return model.with_info(importance=_measured(model, rows, allowance, threads))
    except Exception:  # An operator may be the user's, and a mix of two rows that it refuses must not cost the fit.
        return model


def with_some_importance(model: Model, threads: int) -> Model:
    """Measure it on synthetic rows, if the fit had no time to."""
    if not model.info.importance:
        with suppress(Exception):  # A row that a user's operator refuses must not keep the model from being saved.
            return with_importance_on(model, None, threads)
    return model


def few_rows(model: Model, X: Any) -> Batch:
    with collected_warnings(passes_on=False):  # A few rows may well lack a column's values.
        return next(model.batches(_sample_of(X, _rows_for(model))))


def synthetic_rows(model: Model) -> Batch | None:
    return None if model.summary is None else Batch.of(model.info.encoder, rows_like(model.summary, _rows_for(model)))


def _sample_of(X: Any, most: int) -> Any:
    """Return some rows in random order, with names only if X has them."""
    table = by_rows(X) if issparse(X) else as_frame(X)
    if not (count := table.shape[0]):
        raise PiperError("The table has no rows")
    rows = np.random.default_rng(0).choice(count, min(count, most), replace=False)
    if issparse(X):
        return table[rows]
    return table.iloc[rows] if has_names(X) else table.iloc[rows].to_numpy(object)


def _measured(model: Model, rows: _Rows, allowance: Deadline, threads: int) -> Importance | None:
    """Return None if the time was too short for enough rows."""
    encoder = model.info.encoder
    first = np.arange(min(len(rows.codes), _rows_for(model)))
    with allowance.setting_aside(1 - _SHARE_OF_TIME_FOR_USUAL_VALUES):
        moves, starts = _moves_within(allowance, model, rows.batch(model, first), threads)
    if len(moves) < min(_FEWEST_ROWS, len(first)):
        return None
    predictions_in_a_second = len(moves) * min(len(encoder.columns), MOST_STOPS) / allowance.elapsed
    rare = RareValues.among(encoder, rows.codes, rows.cells, len(moves))
    is_rare = rare.kinds >= 0
    is_usual = ~(is_rare[: len(moves)] | is_rare[starts])
    # The mean over the pairs of two usual values, times the share of all pairs that are such.
    means = (moves * is_usual).sum(axis=0) / is_usual.sum(axis=0).clip(1) * (1 - is_rare.mean(axis=0)) ** 2
    most = min(_MOST_CELLS // encoder.width, _MOST_RARE_CELLS, allowance.remaining * predictions_in_a_second / 2)
    means += _moves_of_rare_values(model, rows, rare, int(max(most, _FEWEST_RARE_CELLS)), threads)
    order = np.argsort(-means, kind="stable")
    return Importance({encoder.columns[place].name: float(means[place]) for place in order}, len(moves))


def _moves_of_rare_values(model: Model, rows: _Rows, rare: RareValues, most: int, threads: int) -> np.ndarray:
    """Return the part of each column's importance that comes from pairs of rows in which one value is rare."""
    own, places, shares = rare.sample(most)
    width = len(model.info.encoder.columns)
    if not len(own):
        return np.zeros(width)
    others = np.random.default_rng(0).integers(len(rows.codes), size=len(own))
    pairs = np.arange(len(own))
    features, theirs = (rows.batch(model, each).features for each in (own, others))
    changed = mixed(features, theirs, np.column_stack([pairs, pairs]), places[:, None] == np.arange(width))
    predictions = model.pipeline.predict(features, threads)
    moves = model.outcomes(changed, threads) - model.info.problem.outcomes(predictions)
    focus = model.focus_of_rows(predictions, model.focus)
    return np.bincount(places, shares * rare.orders_of(own, others, places) * abs(moves[pairs, focus]), width)


def _moves_within(allowance: Deadline, model: Model, rows: Batch, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the moves of as many of the first rows as the time allows, and the row from which each was reached."""
    moves = np.empty((0, len(model.info.encoder.columns)))
    starts = np.arange(0)
    size = float(len(rows))
    if allowance.is_set:
        started = allowance.elapsed
        model.outcomes(rows.features.take(slice(_FIRST_ROWS)), threads)
        # Most of that time does not grow with the rows.
        seconds_for_paths = (allowance.elapsed - started) * math.sqrt(moves.shape[1])
        size = _FIRST_ROWS if seconds_for_paths < allowance.remaining else 0
    while (count := int(min(size, len(rows) - len(moves)))) > (1 if len(moves) else 0):
        started = allowance.elapsed
        starts = np.append(starts, len(moves) + np.roll(np.arange(count), 1))
        moves = np.vstack([moves, _moves(model, rows.take(slice(len(moves), len(moves) + count)), threads)])
        size = count * allowance.remaining / (allowance.elapsed - started)
    return moves, starts


def _moves(model: Model, rows: Batch, threads: int) -> np.ndarray:
    """Return how far each column moves the outcome, along a path to each row from the one before it."""
    predictions = model.pipeline.predict(rows.features, threads)
    outcomes = model.info.problem.outcomes(predictions)
    focus = model.focus_of_rows(predictions, model.focus)
    orders = np.tile(np.arange(len(model.info.encoder.columns)), (len(rows), 1))
    orders = np.random.default_rng(0).permuted(orders, axis=1)
    ends = np.arange(len(rows))
    starts = np.roll(ends, 1)
    predict = partial(model.outcomes, threads=threads)
    paths = Paths(predict, model.info.encoder, rows, rows, np.column_stack([starts, ends]), orders, focus[:, None])
    return np.abs(paths.steps(outcomes, outcomes)[:, :, 0])


def _rows_for(model: Model) -> int:
    encoder = model.info.encoder
    predictions = min(_MOST_PREDICTIONS, _MOST_CELLS // (encoder.width + model.info.problem.outputs))
    return int(np.clip(predictions // min(len(encoder.columns), MOST_STOPS), _FEWEST_ROWS, _MOST_ROWS))


def _rows_to_search(model: Model, seconds: float) -> int:
    in_time = seconds * _CELLS_SEARCHED_IN_A_SECOND / model.info.encoder.code_edges[-1]
    return int(np.clip(in_time, _MOST_ROWS, _MOST_ROWS_TO_SEARCH))
