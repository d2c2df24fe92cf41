"""How much a model's predictions depend on each of the user's columns."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.model.paths import MOST_STOPS, Paths
from piper_automl.runtime.deadline import Deadline
from piper_automl.tables.sparse import by_rows
from piper_automl.tables.summaries import rows_like
from piper_automl.validation.table import Table

_MOST_ROWS, _FEWEST_ROWS, _FIRST_ROWS = 300, 32, 8
_MOST_PREDICTIONS, _MOST_CELLS = 6000, 10_000_000
_SECONDS_TO_BEGIN, _MOST_SECONDS = 0.1, 3


def importance_on(model: Model, rows: Batch, threads: int) -> dict[str, float]:
    """The greatest first: how far a prediction moves, on average, when a column takes the value of another row."""
    return _by_name(model, _moves(model, rows, threads))


def few_rows(model: Model, X: Any) -> Batch:
    if not (count := np.shape(X)[0]):
        raise PiperError("The table has no rows")
    rows = np.random.default_rng(0).permutation(count)[: _rows_for(model)]
    with collected_warnings(passes_on=False):  # A few rows may well lack a column's values.
        return next(model.batches(_safe_indexing(by_rows(X) if issparse(X) else X, rows)))


def made_up_rows(model: Model) -> Batch | None:
    return None if model.summary is None else Batch.of(model.info.encoder, rows_like(model.summary, _rows_for(model)))


def with_importance_of_fit(model: Model, table: Table, deadline: Deadline, threads: int) -> Model:
    """On rows of the table, which have the rare levels and whole texts that made-up rows lack, while time allows."""
    if deadline.remaining < _SECONDS_TO_BEGIN:
        return model
    allowance = Deadline(min(deadline.remaining / 2, _MOST_SECONDS) if deadline.is_set else None)
    rows = np.random.default_rng(0).permutation(len(table))[: _rows_for(model)]
    batch = Batch.of(table.encoder, table.codes[rows], table.frame.iloc[rows])
    try:
        moves = _moves_within(allowance, model, batch, threads) if deadline.is_set else _moves(model, batch, threads)
    except Exception:  # An operator may be the user's, and a mix of two rows that it refuses must not cost the fit.
        return model
    if len(moves) < min(_FEWEST_ROWS, len(rows)):
        return model
    return replace(model, info=replace(model.info, importance=_by_name(model, moves), importance_rows=len(moves)))


def with_some_importance(model: Model, threads: int) -> Model:
    """From made-up rows, if its fit measured none."""
    if model.info.importance or not (rows := made_up_rows(model)):
        return model
    with suppress(Exception):  # Nor must a row that an operator refuses keep the model from being saved.
        return replace(
            model, info=replace(model.info, importance=importance_on(model, rows, threads), importance_rows=0)
        )
    return model


def _moves_within(allowance: Deadline, model: Model, rows: Batch, threads: int) -> np.ndarray:
    """In rounds, each as large as the last one's time says that it can be."""
    moves, started = np.empty((0, len(model.info.encoder.columns))), allowance.elapsed
    model.outcomes(rows.features.take(slice(_FIRST_ROWS)), threads)
    # Most of that time does not grow with the rows.
    size = float(_FIRST_ROWS * ((allowance.elapsed - started) * math.sqrt(moves.shape[1]) < allowance.remaining))
    while (count := int(min(size, len(rows) - len(moves)))) > 1:
        started = allowance.elapsed
        moves = np.vstack([moves, _moves(model, rows.take(slice(len(moves), len(moves) + count)), threads)])
        size = count * allowance.remaining / (allowance.elapsed - started)
    return moves


def _moves(model: Model, rows: Batch, threads: int) -> np.ndarray:
    """Along a path to each row from the one before it."""
    predictions, ends = model.pipeline.predict(rows.features, threads), np.arange(len(rows))
    outcomes, focus = model.info.problem.outcomes(predictions), model.focus_of_rows(predictions, model.focus)
    orders = np.tile(np.arange(len(model.info.encoder.columns)), (len(rows), 1))
    orders, starts = np.random.default_rng(0).permuted(orders, axis=1), np.roll(ends, 1)
    paths = Paths(model, rows, rows, np.column_stack([starts, ends]), orders, focus, threads)
    return np.abs(paths.steps(outcomes[starts, focus], outcomes[ends, focus]))


def _by_name(model: Model, moves: np.ndarray) -> dict[str, float]:
    means, columns = moves.mean(axis=0), model.info.encoder.columns
    return {columns[place].name: float(means[place]) for place in np.argsort(-means, kind="stable")}


def _rows_for(model: Model) -> int:
    encoder = model.info.encoder
    predictions = min(_MOST_PREDICTIONS, _MOST_CELLS // (encoder.width + model.info.problem.outputs))
    return int(np.clip(predictions // min(len(encoder.columns), MOST_STOPS), _FEWEST_ROWS, _MOST_ROWS))
