"""Each row's prediction as a baseline plus a contribution from each column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from piper_automl.engine.processes.workers import worker_count
from piper_automl.insights.column_paths import MOST_STOPS, Paths
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.tables.cells import as_written
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import has_names, same_name
from piper_automl.tables.summaries import rows_like

_PREDICTIONS_FOR_A_ROW, _MOST_PATHS = 512, 32
_BACKGROUNDS_TO_CHOOSE_FROM = 16
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Explainer:
    """Estimates Shapley values by paths from a few made-up rows, the `background`, whose outcomes are `at_start`.

    Every row is reached by the same paths, so its explanation is the same in any company.
    """

    model: Model
    background: Batch
    at_start: np.ndarray
    orders: np.ndarray
    focus: int | None
    threads: int

    @classmethod
    def of(cls, model: Model, focus: int | None, threads: int) -> "Explainer":
        """So few rows can be a poor stand-in for the table, so it takes the set whose mean outcome is most usual."""
        columns = len(model.info.encoder.columns)
        count = 2 * (min(_PREDICTIONS_FOR_A_ROW // min(columns, MOST_STOPS), _MOST_PATHS) // 2)
        codes = np.vstack([_usual_codes(model, count, seed) for seed in range(_BACKGROUNDS_TO_CHOOSE_FROM)])
        outcomes = model.outcomes(model.info.encoder.features(codes), threads)
        means = outcomes.reshape(_BACKGROUNDS_TO_CHOOSE_FROM, count, -1).mean(axis=1)
        chosen = count * np.abs(means - means.mean(axis=0)).sum(axis=1).argmin() + np.arange(count)
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (count // 2, 1)), axis=1)
        # With each order also reversed, every column is as often before any other as after it.
        orders = np.vstack([orders, orders[:, ::-1]])
        return cls(model, Batch.of(model.info.encoder, codes[chosen]), outcomes[chosen], orders, focus, threads)

    def contributions(self, batch: Batch, predictions: np.ndarray) -> np.ndarray:
        """A column for each that the model uses, and last the baseline."""
        focus, count = self.model.focus_of_rows(predictions, self.focus), len(self.background)
        at_end = self.model.info.problem.outcomes(predictions)[np.arange(len(batch)), focus]
        found, size = np.empty((len(batch), self.orders.shape[1])), max(_CELLS_AT_ONCE // self.background.codes.size, 1)
        for first in range(0, len(batch), size):
            rows = np.arange(first, min(first + size, len(batch)))
            starts, ends = np.tile(np.arange(count), len(rows)), np.repeat(rows, count)
            pairs = np.column_stack([starts, ends])
            paths = Paths(self.model, self.background, batch, pairs, self.orders[starts], focus[ends], self.threads)
            steps = paths.steps(self.at_start[starts, focus[ends]], at_end[ends])
            found[rows] = steps.reshape(len(rows), count, -1).mean(axis=1)
        return np.column_stack([found, self.at_start.mean(axis=0)[focus]])

    def reasons(self, batch: Batch, predictions: np.ndarray, count: int) -> pd.DataFrame:
        """The columns that move each row the most, in either direction. One that does not move it is no reason."""
        columns, contributions = self.model.info.encoder.columns, self.contributions(batch, predictions)[:, :-1]
        rows, found = np.arange(len(batch)), {}
        for nth, places in enumerate(np.argsort(-np.abs(contributions), axis=1, kind="stable").T[:count], start=1):
            effects, (names, values) = contributions[rows, places], np.full((2, len(rows)), None)
            for place in np.unique(places[effects != 0]):
                own = np.flatnonzero((places == place) & (effects != 0))
                numbers = batch.codes[own, self.model.info.encoder.code_edges[place]]
                names[own], values[own] = columns[place].name, _as_text(columns[place], numbers, batch.cells, own)
            found[f"reason_{nth}"] = pd.array(names, "string")
            found[f"reason_{nth}_value"] = pd.array(values, "string")
            found[f"reason_{nth}_effect"] = effects
        return pd.DataFrame(found)


def contributions_table(model: Model, X: Any, focus: int | None, n_jobs: int | None) -> pd.DataFrame:
    """Return a column for each of X's, in use or not, and last the baseline."""
    explainer = Explainer.of(model, focus, worker_count(n_jobs))
    found = np.vstack([explainer.contributions(*each) for each in model.predicted_batches(X, n_jobs)])
    labels, places = _users_columns(model, X)
    table = np.zeros((len(found), len(labels) + 1))
    table[:, [*places, -1]] = found
    baseline = "baseline"
    while baseline in labels:
        baseline += "_"
    return pd.DataFrame(table, columns=[*labels, baseline])


def reasons_table(model: Model, X: Any, count: int, focus: int | None, n_jobs: int | None) -> pd.DataFrame:
    explainer = Explainer.of(model, focus, worker_count(n_jobs))
    return pd.concat(explainer.reasons(*each, count) for each in model.predicted_batches(X, n_jobs))


def _column_labels(X: Any) -> list[Any]:
    """The `columns` of a pyarrow Table are its data, and its names may include those of a pandas index."""
    return list(X.slice(0, 0).to_pandas().columns if isinstance(X, pa.Table | pa.RecordBatch) else X.columns)


def _users_columns(model: Model, X: Any) -> tuple[list[Any], list[int]]:
    """X's columns, and the place among them of each that the model uses. A sparse X may have millions of others."""
    info, used = model.info, [column.name for column in model.info.encoder.columns]
    if issparse(X) or any(column.kind == Kind.ENTRIES for column in info.encoder.columns):
        return list(used), list(range(len(used)))
    at_fit = info.schema.labels
    labels = _column_labels(X) if has_names(X) else at_fit
    names = map(str, labels) if has_names(X) and info.schema.has_names else info.schema.columns
    places = {name: place for place, name in enumerate(names)}
    others = places.keys() - {*used, *info.encoder.left_out}
    return list(labels), [places[name if name in places else same_name(name, others) or name] for name in used]


def _usual_codes(model: Model, count: int, seed: int) -> np.ndarray:
    """A model without a summary knows only each column's usual value."""
    if model.summary is None:
        return np.tile([float(column.fill) for column in model.info.encoder.columns], (count, 1))
    return rows_like(model.summary, count, seed)


def _as_text(column: Column, numbers: np.ndarray, cells: pd.DataFrame | None, rows: np.ndarray) -> list[str | None]:
    """A number is given as the model read it, and any other cell as it was written."""
    if cells is None or column.kind == Kind.ENTRIES:
        return [None] * len(rows)
    name = column.name if column.name in cells.columns else same_name(column.name, cells.columns)
    texts = as_written(cells[name].iloc[rows]).fillna("").tolist()
    if column.kind != Kind.NUMBER:
        return [text or None for text in texts]
    return [
        None if np.isnan(number) else text if text.isalpha() else f"{number:.12g}"
        for text, number in zip(texts, numbers, strict=True)
    ]
