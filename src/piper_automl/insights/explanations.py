"""Explaining each row's prediction as a baseline plus a contribution from each column.

The contributions are Shapley values. A column that is left out takes its values from the model's summary of the
training rows, independently of the other columns.

Shapley values add up as the models do, so each fold model of each ensemble member is explained by itself. They divide
one set of paths among them. Their errors then average out as those of as many paths through the whole model would,
while each path has to predict only one of them.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from piper_automl.errors import PiperError
from piper_automl.insights.column_paths import MOST_STOPS
from piper_automl.insights.member_contributions import (
    Contributions,
    PredictedContributions,
    TreeContributions,
    fold_models_of,
    tree_shapley_of,
)
from piper_automl.insights.rare_values import codes_with_rare_values
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.model.row_hashes import hash_features
from piper_automl.problems.classification import Classification
from piper_automl.tables.cells import as_written
from piper_automl.tables.columns import Column
from piper_automl.tables.features import DenseFeatures, Kind
from piper_automl.tables.frames import has_names, same_name
from piper_automl.tables.summaries import rows_like
from piper_automl.tables.synthetic_rows import synthetic_codes
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread

# The fold models divide this many paths among them, or as many as keep their stops within these bounds.
_PATHS = 32
_STOPS_OF_ALL_PATHS = 256, 512
# So many rows make the cost of each call small, and keep the arrays of the trees' algorithm in the processor's cache.
_ROWS_AT_ONCE = 256
# These are enough rows to hold every frequent category and word of a column.
_VARIED_ROWS = 200
# A contribution under this share of a row's total is an error of rounding, and its sign means nothing.
_ROUNDING = 1e-9
# What the memory of repeats adds to a prediction goes by this name, since no column is its cause.
REPEAT = "repeat of a training row"


@dataclass(frozen=True)
class Explainer:
    """Explains the output `focus` of a model, or each row's predicted class if that is None.

    `parts` has the weight and the contributions of each fold model. Every row is reached by the same paths, so its
    explanation does not depend on the rows beside it.
    """

    model: Model
    focus: int | None
    threads: int
    parts: list[tuple[float, Contributions]]

    @classmethod
    def of(cls, model: Model, focus: int | None, threads: int) -> "Explainer":
        with one_thread(), unchecked_and_quiet():
            return cls(model, focus, threads, _parts_of(model))

    def contributions(self, batch: Batch, predictions: np.ndarray) -> np.ndarray:
        """Return a column for each one that the model uses, then for its memory of repeats, and last the baseline."""
        if not len(batch):
            return np.empty((0, len(self.model.info.encoder.columns) + 2))

        def explain_from(start: int) -> np.ndarray:
            rows = slice(start, start + _ROWS_AT_ONCE)
            with one_thread(), unchecked_and_quiet():
                return self._contributions(_read_once(batch.take(rows)), predictions[rows])

        # Only the calling thread can limit BLAS, and each thread has to limit its own OpenMP.
        with one_thread(), ThreadPoolExecutor(self.threads) as pool:
            return np.vstack(list(pool.map(explain_from, range(0, len(batch), _ROWS_AT_ONCE))))

    def _contributions(self, batch: Batch, predictions: np.ndarray) -> np.ndarray:
        focus = self.model.focus_of_rows(predictions, self.focus)
        found = np.sum([weight * part.to_rows(batch, focus) for weight, part in self.parts], axis=0)
        baselines = np.sum([weight * part.baseline[focus] for weight, part in self.parts], axis=0)
        # The parts explain the rate. So the exposure scales every contribution, and is itself no reason.
        if (name := self.model.info.encoder.exposure) is not None:
            found[:, self.model.info.encoder.layout.places[name]] = 0  # It has only errors of rounding.
            found *= batch.features.numbers(name)[:, None]
            baselines *= batch.features.numbers(name)
        outcomes = with_memory = self.model.info.problem.outcomes(predictions)[np.arange(len(batch)), focus]
        if self.model.repeats:
            hashes = hash_features(self.model.info.encoder, batch.codes, batch.features)
            plain = self.model.repeats.uncorrected(predictions, hashes)
            outcomes = self.model.info.problem.outcomes(plain)[np.arange(len(batch)), focus]
        # The ensemble calibrates the mean of its members, and the parts calibrate each member. The columns share the
        # small difference by the sizes of their contributions. If none contributes, it is a rounding of the baseline.
        remainders = outcomes - baselines - found.sum(axis=1)
        sizes = np.abs(found).sum(axis=1)
        found += np.abs(found) * (remainders / np.where(sizes > 0, sizes, 1))[:, None]
        return np.column_stack([found, with_memory - outcomes, np.where(sizes > 0, baselines, outcomes)])

    def reasons(self, batch: Batch, predictions: np.ndarray, count: int, adverse: bool = False) -> pd.DataFrame:
        """Name the columns that move each row the most, or if `adverse` that raise it the most.

        A column that does not is left out, so a row may have fewer reasons than `count`.
        """
        encoder = self.model.info.encoder
        contributions = self.contributions(batch, predictions)[:, : -1 if self.model.repeats else -2]
        if adverse:
            rounding = _ROUNDING * np.abs(contributions).sum(axis=1, keepdims=True)
            contributions = np.where(contributions > rounding, contributions, 0.0)
            contributions[:, : len(encoder.columns)][self._has_best_value(batch, predictions)] = 0
        found = {}
        for nth, places in enumerate(np.argsort(-np.abs(contributions), axis=1, kind="stable").T[:count], start=1):
            effects = contributions[np.arange(len(batch)), places]
            names = np.full(len(batch), None)
            values = np.full(len(batch), None)
            for place in np.unique(places[effects != 0]):
                rows = np.flatnonzero((places == place) & (effects != 0))
                if place == len(encoder.columns):
                    names[rows] = REPEAT
                    continue
                column = encoder.columns[place]
                names[rows] = column.name
                values[rows] = _as_text(column, batch.codes[rows, encoder.code_edges[place]], batch.cells, rows)
            found[f"reason_{nth}"] = pd.array(names, "string")
            found[f"reason_{nth}_value"] = pd.array(values, "string")
            found[f"reason_{nth}_effect"] = effects
        return pd.DataFrame(found)

    def _has_best_value(self, batch: Batch, predictions: np.ndarray) -> np.ndarray:
        """Mark the cells of constrained columns that are as favourable as any in the summary, such as 0 bankruptcies.

        Such a cell can get a small positive contribution, by an error of the estimate or against a missing value.
        """
        model = self.model
        encoder = model.info.encoder
        is_best = np.zeros((len(batch), len(encoder.columns)), bool)
        # A direction is about the last output.
        signs = np.where(model.focus_of_rows(predictions, self.focus) == predictions.shape[1] - 1, 1, -1)
        for place, (column, start) in enumerate(zip(encoder.columns, encoder.code_edges, strict=False)):
            if column.direction and model.summary is not None:
                values, known = batch.codes[:, start], model.summary[:, start]
                is_lowest, is_highest = values <= np.fmin.reduce(known), values >= np.fmax.reduce(known)
                is_best[:, place] = np.where(signs * column.direction > 0, is_lowest, is_highest)
        return is_best


def contributions_table(explainer: Explainer, X: Any) -> pd.DataFrame:
    """Return a column for each of X's, in use or not, one for any memory of repeats, and last the baseline."""
    model = explainer.model
    found = np.vstack([explainer.contributions(*each) for each in model.predicted_batches(X, explainer.threads)])
    labels, places = _users_columns(model, X)
    table = np.zeros((len(found), len(labels) + 2))
    table[:, [*places, -2, -1]] = found
    baseline = "baseline"
    while baseline in labels:
        baseline += "_"
    if model.repeats:
        return pd.DataFrame(table, columns=[*labels, REPEAT, baseline])
    return pd.DataFrame(np.delete(table, -2, axis=1), columns=[*labels, baseline])


def reasons_table(explainer: Explainer, X: Any, count: int, adverse: bool = False) -> pd.DataFrame:
    batches = explainer.model.predicted_batches(X, explainer.threads)
    return pd.concat(explainer.reasons(batch, predictions, count, adverse) for batch, predictions in batches)


def check_adverse_class(model: Model, label: Any, argument: str) -> None:
    """Adverse reasons for the wrong class would all be in the applicant's favour, so it is never guessed.

    `label` is the class that the user named in that `argument`, if any.
    """
    problem = model.info.problem
    if label is not None or not isinstance(problem, Classification):
        return
    if model.focus is None or problem.outputs > 2:
        raise PiperError(f"Among more than two classes, name the adverse one with {argument}")
    first, second = problem.class_names
    question = f"Is {first!r} or {second!r} the adverse class? Name it with {argument}"
    if problem.positive not in (None, model.focus):
        raise PiperError(f"The fit was about one class, and the threshold is about the other. {question}")
    if model.info.settings.parameters.get("positive_class") is None and problem.signature != [0, 1]:
        raise PiperError(f"The fit named no positive class. {question}")


def _parts_of(model: Model) -> list[tuple[float, Contributions]]:
    encoder = model.info.encoder
    summary = model.summary
    if summary is None:  # The file of an early release has only each column's usual value.
        summary = np.array([[float(column.fill) for column in encoder.columns]])
        varied = Batch.of(encoder, synthetic_codes(encoder, None, _VARIED_ROWS))
    else:
        varied = Batch.of(encoder, codes_with_rare_values(encoder, summary, _VARIED_ROWS))
    background = Batch.of(encoder, rows_like(summary, len(summary)))

    fold_models = fold_models_of(model.pipeline.of_rates)
    stops = min(len(encoder.columns), MOST_STOPS)
    in_all = np.clip(_PATHS * stops, *_STOPS_OF_ALL_PATHS) // stops
    counts = np.array([2 * max(round(in_all * each.weight / 2), 1) for each in fold_models])
    starts = Batch.of(encoder, rows_like(summary, counts.sum(), seed=1))
    orders = _orders(counts.sum(), len(encoder.columns))

    parts: list[tuple[float, Contributions]] = []
    shares = np.split(np.arange(counts.sum()), counts.cumsum()[:-1])
    for fold_model, paths in zip(fold_models, shares, strict=True):
        part: Contributions
        if shapley := tree_shapley_of(fold_model, background, varied):
            part = TreeContributions(fold_model, shapley, background, paths % len(background), orders[paths])
        else:
            part = PredictedContributions(fold_model, encoder, background, starts.take(paths), orders[paths])
        parts.append((fold_model.weight, part))
    return parts


def _read_once(batch: Batch) -> Batch:
    """Keep each form of the rows, since every fold model asks for it again."""
    features = batch.features
    assert features.read
    return Batch(batch.codes, DenseFeatures(features.dense, features.blocks, cache(features.read)), None)


def _orders(count: int, columns: int) -> np.ndarray:
    """Return random orders of the columns, each followed by its reverse, which evens out which of two comes first."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (count // 2, 1)), axis=1)
    return np.stack([orders, orders[:, ::-1]], axis=1).reshape(count, columns)


def _column_labels(X: Any) -> list[Any]:
    """The `columns` of a pyarrow Table are its data, and its names may include those of a pandas index."""
    return list(X.slice(0, 0).to_pandas().columns if isinstance(X, pa.Table | pa.RecordBatch) else X.columns)


def _users_columns(model: Model, X: Any) -> tuple[list[Any], list[int]]:
    """Return X's columns, and the place of each one in use. A sparse X may have millions, so it gets only those."""
    info = model.info
    used = [column.name for column in info.encoder.columns]
    if issparse(X) or any(column.kind == Kind.ENTRIES for column in info.encoder.columns):
        return list(used), list(range(len(used)))
    at_fit = info.schema.labels
    labels = _column_labels(X) if has_names(X) else at_fit
    names = map(str, labels) if has_names(X) and info.schema.has_names else info.schema.columns
    places = {name: place for place, name in enumerate(names)}
    others = places.keys() - {*used, *info.encoder.left_out}
    return list(labels), [places[name if name in places else same_name(name, others) or name] for name in used]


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
