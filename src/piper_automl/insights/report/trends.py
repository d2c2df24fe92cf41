"""How the mean prediction moves as one column takes each of its values in every row."""

from dataclasses import dataclass

import numpy as np

from piper_automl.model.batch import Batch, mixed
from piper_automl.model.model import Model
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind

# The same rows take every value, so a hundred show the shape of the curve.
_MOST_ROWS = 100
_MOST_CATEGORIES = 12
_FEWEST_CATEGORIES = 5
# The outermost values are left out, since they would squeeze the rest of the chart.
_SHARES = np.linspace(0.02, 0.98, 17)
# So many characters fit under a chart, for the names of all its categories.
CHARACTERS_UNDER_A_CHART = 50


@dataclass(frozen=True)
class Trend:
    """A partial dependence curve. `values` are the column's codes, and `means` the mean outcomes of output `focus`."""

    column: Column
    values: np.ndarray
    means: np.ndarray
    focus: int


def trend_of(model: Model, rows: Batch, name: str, threads: int) -> Trend | None:
    """Among more than two classes, it follows the one that moves the most. A text or a vector has none."""
    encoder = model.info.encoder
    rows = rows.take(slice(_MOST_ROWS))
    is_it = np.array([column.name == name for column in encoder.columns])
    column = encoder.columns[is_it.argmax()]
    start = encoder.code_edges[is_it.argmax()]
    if not is_it.any() or len(values := _values_to_try(column, rows.codes[:, start])) < 2:
        return None
    codes = np.tile(rows.codes[0], (len(values), 1))
    codes[:, start] = values
    pairs = np.column_stack([np.tile(np.arange(len(rows)), len(values)), np.repeat(np.arange(len(values)), len(rows))])
    features = mixed(rows.features, encoder.features(codes), pairs, np.tile(is_it, (len(pairs), 1)))
    means = model.outcomes(features, threads).reshape(len(values), len(rows), -1).mean(axis=1)
    focus = int(np.ptp(means, axis=0).argmax()) if model.focus is None else model.focus
    return Trend(column, values, means[:, focus], focus)


def _values_to_try(column: Column, codes: np.ndarray) -> np.ndarray:
    if column.kind == Kind.CATEGORY:
        fitting = CHARACTERS_UNDER_A_CHART // max(map(len, column.levels[:_MOST_CATEGORIES]), default=1)
        return np.arange(min(len(column.levels), np.clip(fitting, _FEWEST_CATEGORIES, _MOST_CATEGORIES)), dtype=float)
    if column.kind not in (Kind.NUMBER, Kind.DATE) or np.isnan(codes).all():
        return np.empty(0)
    return np.unique(np.nanquantile(codes, _SHARES, method="nearest"))
