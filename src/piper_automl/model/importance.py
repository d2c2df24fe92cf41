"""How much a model's predictions depend on each of the user's columns."""

import numpy as np

from piper_automl.model.model import Model
from piper_automl.tables.encoder import Encoder

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 300, 30, 60_000


def few_rows(codes: np.ndarray, encoder: Encoder) -> np.ndarray:
    rows = min(max(_MOST_CELLS // len(encoder.columns), _FEWEST_ROWS), _MOST_ROWS, len(codes))
    return codes[np.random.default_rng(0).choice(len(codes), rows, replace=False)]


def scrambled(codes: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Some rows with every column shuffled by itself, so that a model file can hold them and hold nobody's row."""
    return np.random.default_rng(0).permuted(few_rows(codes, encoder), axis=0)


def importances(model: Model, codes: np.ndarray) -> dict[str, float]:
    """The share of probability that moves between classes when a column is shuffled, the greatest first."""
    encoder, moved = model.facts.encoder, {}

    def scores_of(rows: np.ndarray) -> np.ndarray:
        return model.pipeline.class_scores(encoder.features(rows), n_jobs=-1)

    before, edges = scores_of(codes), encoder.code_edges
    for column, start, stop in zip(encoder.columns, edges, edges[1:], strict=False):
        changed = codes.copy()
        changed[:, start:stop] = np.roll(codes[:, start:stop], 1, axis=0)
        moved[column.name] = float(np.abs(scores_of(changed) - before).sum(axis=1).mean() / 2)
    return dict(sorted(moved.items(), key=lambda item: -item[1]))
