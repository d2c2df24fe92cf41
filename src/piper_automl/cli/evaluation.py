"""Scoring a saved model on the new rows of a file, which `piper evaluate`, `report` and `compare` share."""

import numpy as np

from piper_automl.cli.input_options import InputOptions
from piper_automl.errors import PiperError, warn
from piper_automl.files.column_roles import weights_in
from piper_automl.files.sources import Source
from piper_automl.insights.fairness.result import Fairness
from piper_automl.insights.labelled_rows import LabelledRows, group_numbers, segments_by
from piper_automl.insights.report.evaluation import Evaluation
from piper_automl.model.model import Model
from piper_automl.model.scored_rows import PredictedRows
from piper_automl.model.training_rows import seen_rows
from piper_automl.tables.frames import same_name
from piper_automl.validation.inputs import checked_weights


def labelled_rows(
    model: Model,
    reading: InputOptions,
    data: str,
    target: str | None,
    weights: str | None,
    by: str | None,
    groups: str | None = None,
) -> tuple[Model, LabelledRows, str | None]:
    """Return the model as it reads this file, the file's rows, and the name of their column of weights."""
    source, y = reading.to_score(data, target, model.info, [name for name in (by, groups) if name])
    model = model.with_conventions(source.conventions)
    weights = weights_column(source, weights, model.info.training.weights)
    given = LabelledRows(
        name=source.name,
        X=source.frame,
        y=y,
        weights=checked_weights(weights_in(source, weights)),
        groups=group_numbers(source.frame[source.column(groups)]) if groups else None,
        by=by or None,
        segments=segments_by(model, source.frame, source.column(by), source.conventions) if by else {},
    )
    return model, given, weights


def evaluation_of(
    model: Model,
    reading: InputOptions,
    data: str,
    target: str | None,
    weights: str | None,
    by: str | None,
    all_rows: bool,
    positive: str | None,
    reference: str | None,
) -> tuple[Model, LabelledRows, Evaluation]:
    """Unless `all_rows`, the rows that the model may have been trained on are counted, and not scored."""
    if reference is not None and not by:
        raise PiperError("--reference names one of the groups of --by, so it needs that too")
    selected = model.focus_for(positive, "--positive")
    model, given, weights = labelled_rows(model, reading, data, target, weights, by)
    scorer = model.scorer.with_truth_of(given.y, given.weights, given.X)
    seen = seen_rows(model, given.X, given.y)
    predicted = PredictedRows.on(model, given.X, scorer, seen.timeline)
    rows = np.flatnonzero(seen.is_new | all_rows)
    has_rows = predicted.has_weight(rows)
    sides = {"matching": np.flatnonzero(seen.matching), "new": np.flatnonzero(seen.is_new)}
    evaluation = Evaluation(
        name=given.name,
        rows=len(given.y),
        matching=None if model.row_hashes is None else int(seen.matching.sum()),
        in_period=int(seen.in_period.sum()) if seen.timeline and model.info.training.period else None,
        scores_all_rows=all_rows,
        weights=weights,
        fairness=Fairness.of(predicted, given, rows, selected, reference) if by and has_rows else None,
        overall=predicted.overall(rows) if has_rows else None,
        segments=predicted.by_segment(given.segments, rows),
        by_matching=predicted.by_segment(sides, np.arange(len(given.y))) if seen.matching.any() and has_rows else {},
    )
    return model, given, evaluation


def weights_column(source: Source, named: str | None, at_fit: str | None) -> str | None:
    """Return the column that the user names, or else the one that the fit used. "none" counts every row alike."""
    if named is not None:
        return None if named == "none" and named not in source.frame else source.column(named)
    if at_fit is None or at_fit in source.frame:
        return at_fit
    if not (found := same_name(at_fit, source.frame.columns)):
        warn(f"{source.name} lacks the fit's weights, {at_fit!r}, so its rows count alike. Name others with --weights")
    return found
