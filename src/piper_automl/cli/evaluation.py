"""Scoring a saved model on the new rows of a file, which `piper evaluate` and `piper report` share."""

import numpy as np

from piper_automl.cli.input_options import InputOptions
from piper_automl.errors import warn
from piper_automl.files.column_roles import weights_in
from piper_automl.files.sources import Source
from piper_automl.insights.report.evaluation import Evaluation
from piper_automl.insights.segments import segments_of
from piper_automl.model.model import Model
from piper_automl.model.scored_rows import PredictedRows
from piper_automl.model.training_rows import seen_rows
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import same_name
from piper_automl.validation.inputs import checked_weights


def evaluation_of(
    model: Model,
    reading: InputOptions,
    data: str,
    target: str | None,
    weights: str | None,
    by: str | None,
    all_rows: bool,
) -> tuple[Source, Evaluation]:
    """Unless `all_rows`, the rows that the model may have been trained on are counted, and not scored."""
    source, y = reading.to_score(data, target, model.info, [by] if by else [])
    model = model.with_conventions(source.conventions)
    segments = {}
    if by:
        categories = [column.name for column in model.info.encoder.columns if column.kind == Kind.CATEGORY]
        segments = segments_of(source.frame, source.column(by), source.conventions, bool(same_name(by, categories)))
    weights = weights_column(source, weights, model.info.training.weights)
    scorer = model.scorer.with_truth_of(y, checked_weights(weights_in(source, weights)), source.frame)
    seen = seen_rows(model, source.frame, y)
    predicted = PredictedRows.on(model, source.frame, scorer, seen.timeline)
    rows = np.flatnonzero(seen.is_new | all_rows)
    return source, Evaluation(
        name=source.name,
        rows=len(y),
        matching=None if model.row_hashes is None else int(seen.matching.sum()),
        in_period=int(seen.in_period.sum()) if seen.timeline and model.info.training.period else None,
        scores_all_rows=all_rows,
        weights=weights,
        overall=predicted.overall(rows) if predicted.has_weight(rows) else None,
        segments=predicted.by_segment(segments, rows),
    )


def weights_column(source: Source, named: str | None, at_fit: str | None) -> str | None:
    """Return the column that the user names, or else the one that the fit used. "none" counts every row alike."""
    if named is not None:
        return None if named == "none" and named not in source.frame else source.column(named)
    if at_fit is None or at_fit in source.frame:
        return at_fit
    if not (found := same_name(at_fit, source.frame.columns)):
        warn(f"{source.name} lacks the fit's weights, {at_fit!r}, so its rows count alike. Name others with --weights")
    return found
