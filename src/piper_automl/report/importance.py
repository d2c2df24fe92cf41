"""How much a model's predictions depend on each of the user's columns."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from piper_automl.errors import collected_warnings
from piper_automl.model.model import Model
from piper_automl.problems.regression import Regression
from piper_automl.runtime.workers import worker_count
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Block, Features
from piper_automl.tables.summaries import rows_like

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 300, 30, 60_000


def few_rows(model: Model, X: Any) -> Features:
    rows = np.random.default_rng(0).permutation(X.shape[0])[: _rows_for(model.info.encoder)]
    with collected_warnings(passes_on=False):  # Scoring all rows has told of their cells.
        return next(model.batches_of_features(_safe_indexing(X, rows)))


def made_up_rows(model: Model) -> Features | None:
    encoder = model.info.encoder
    return None if model.summary is None else encoder.features(rows_like(model.summary, _rows_for(encoder)))


def importances(model: Model, features: Features) -> dict[str, float]:
    """The greatest first: how far the predicted number moves when a column is shuffled, or the share of probability."""
    problem, threads, moved = model.info.problem, worker_count(-1), {}

    def predicted(rows: Features) -> np.ndarray:
        predictions = model.pipeline.predict(rows, threads)
        return problem.answers(predictions)[:, None] if isinstance(problem, Regression) else predictions / 2

    before = predicted(features)
    for block, start in zip(features.blocks, features.starts, strict=True):
        moved[block.name] = float(np.abs(predicted(_shuffled(features, block, start)) - before).sum(axis=1).mean())
    return dict(sorted(moved.items(), key=lambda item: -item[1]))


def _shuffled(features: Features, block: Block, start: int) -> Features:
    dense, own = features.dense.copy(), slice(start, start + block.width)
    dense[:, own] = np.roll(dense[:, own], 1, axis=0)
    read = features.read
    assert read
    return replace(features, dense=dense, read=lambda name, view: np.roll(read(name, view), int(name == block.name)))


def _rows_for(encoder: Encoder) -> int:
    return min(max(_MOST_CELLS // len(encoder.columns), _FEWEST_ROWS), _MOST_ROWS)
