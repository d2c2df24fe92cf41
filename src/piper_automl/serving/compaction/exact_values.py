"""Rounding the exact values of training rows that a fitted model holds.

The default operators round as they fit, and stay as they are here. This is for the paper's, and for earlier releases'.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from piper_automl.model.model import Model
from piper_automl.operators.catalogues import built_in
from piper_automl.operators.generators.keys import HOUR
from piper_automl.serving.compaction.comparison_rows import predictions_of_both, squared_error
from piper_automl.serving.compaction.members import with_changed_models
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.tables.rounding import rounded_within

# A change of this share of the model's squared error moves no score and no interval noticeably.
_NEGLIGIBLE_SHARE = 1e-3


def without_exact_values(model: Model) -> Model:
    """The user's own operators are left alone."""
    pipeline = with_changed_models(model.pipeline, lambda each: each.rounded(), built_in(model.info.problem.name))
    encoder = replace(model.info.encoder, columns=tuple(_columns_with_rounded_fills(model)))
    intervals = model.info.intervals and model.info.intervals.rounded()
    return replace(model, pipeline=pipeline).with_info(encoder=encoder, intervals=intervals)


def rounding_moves_predictions(model: Model, rounded: Model) -> bool:
    before, after = predictions_of_both(model, rounded, None)
    return bool(((after - before) ** 2).sum(axis=1).mean() > _NEGLIGIBLE_SHARE * squared_error(model, before))


def _columns_with_rounded_fills(model: Model) -> Iterator[Column]:
    """An earlier release, whose columns have no range, kept each median exactly. One that many rows share may stay."""
    encoder = model.info.encoder
    for column, start in zip(encoder.columns, encoder.code_edges, strict=False):
        values = np.empty(0) if model.summary is None else model.summary[:, start]
        values = values[~np.isnan(values)]
        if column.range or column.kind not in (Kind.NUMBER, Kind.DATE) or column.fill in values or not len(values):
            yield column
        elif column.kind == Kind.DATE:
            yield replace(column, fill=float(round(column.fill / HOUR) * HOUR))
        else:
            yield replace(column, fill=float(rounded_within(column.fill, np.ptp(np.quantile(values, [0.25, 0.75])))))
