"""How much a model's predictions depend on each of the user's columns."""

import numpy as np

from piper_automl.model.model import Model
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.summaries import rows_like

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 300, 30, 60_000


def few_rows(codes: np.ndarray, encoder: Encoder) -> np.ndarray:
    return codes[np.random.default_rng(0).choice(len(codes), min(_rows_for(encoder), len(codes)), replace=False)]


def made_up_rows(model: Model) -> np.ndarray | None:
    return None if model.summary is None else rows_like(model.summary, _rows_for(model.facts.encoder))


def _rows_for(encoder: Encoder) -> int:
    return min(max(_MOST_CELLS // len(encoder.columns), _FEWEST_ROWS), _MOST_ROWS)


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
