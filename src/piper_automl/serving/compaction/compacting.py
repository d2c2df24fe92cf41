"""The way from a model to a compact one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.engine.recipe import with_known_names
from piper_automl.errors import PiperError, collected_warnings, quoted
from piper_automl.insights.importance import with_importance_on, with_some_importance
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
from piper_automl.model.recipe import positions_in
from piper_automl.operators.catalogues import row_keepers
from piper_automl.serving.compaction.condensing import CONDENSABLE, condensed
from piper_automl.serving.compaction.costing import (
    FEWEST_ROWS,
    NewRows,
    measured_on,
    require_better_than_a_constant,
    require_closer_than_a_constant,
)
from piper_automl.serving.compaction.distilling import distilled
from piper_automl.serving.compaction.exact_values import rounding_moves_predictions, without_exact_values
from piper_automl.serving.compaction.for_onnx import (
    merged_columns,
    require_enough_left,
    without_rare_categories,
    without_texts,
)
from piper_automl.serving.compaction.members import EnsembleMember, members_of, with_joined_tables
from piper_automl.serving.compaction.outcome import CompactedPipeline
from piper_automl.serving.compaction.pruning import pruned
from piper_automl.serving.compaction.students import rows_to_teach_on
from piper_automl.serving.compaction.traces import without_traces
from piper_automl.serving.onnx.writing import obstacles_in
from piper_automl.tables.frames import as_frame
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread

_HOW_TO_MEASURE = "give compact labelled rows that are new to the model"


def compacted(model: Model, X: Any, y: Any, sample_weight: Any, for_onnx: bool) -> Model:
    """With `y`, the rows measure the compact model and play no part in making it."""
    frame = _checked_rows(model, X, y, sample_weight)
    new_rows = None if frame is None or y is None else NewRows.among(model, X, frame, y, sample_weight)
    examples = None if new_rows else frame
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        small = without_rare_categories(_condensed(model)) if for_onnx else _condensed(model)
        members = members_of(model, small.pipeline)
        obstacles = [_obstacles(small, each, for_onnx) for each in members]
        if able := {place: each for place, each in enumerate(members) if not obstacles[place]}:
            outcome = pruned(model, small, able, examples)
        else:
            reasons = list(dict.fromkeys(reason for own in obstacles for reason in own))
            small = without_texts(small) if for_onnx else small
            outcome = distilled(model, small, examples, reasons, rows_to_teach_on(model))
        advice = "Keep the full model" + ("" if able else ", or give compact rows without the target to learn from")
        if merged := merged_columns(model, outcome.model):
            sentence = f"It no longer tells the rare categories of {quoted(merged)} apart"
            outcome = _unmeasured(outcome, sentence, keeps_importance=False)
        outcome = private(outcome)
        if frame is None and for_onnx:
            require_enough_left(with_some_importance(model, 1), outcome.model, merged)
        if not new_rows:
            require_closer_than_a_constant(model, outcome.model, examples, advice)
        if frame is not None and not outcome.model.info.importance:
            outcome = replace(outcome, model=with_importance_on(outcome.model, X, 1))
    if new_rows:
        compact, cost = measured_on(new_rows, model, outcome.model)
        require_better_than_a_constant(model, cost, new_rows.loss_of_a_constant(model), advice)
        outcome = replace(outcome, model=compact, cost=cost)
    return labelled(model, outcome)


def tightened(model: Model) -> Model:
    """With all its members, and without training rows or their exact values. That is what a refit brings back."""
    with one_thread(), unchecked_and_quiet():
        return without_exact_values(without_traces(_condensed(model)))


def private(outcome: CompactedPipeline) -> CompactedPipeline:
    """Without the traces and the exact values of training rows."""
    rounded = without_exact_values(without_traces(outcome.model))
    if rounding_moves_predictions(outcome.model, rounded):
        outcome = _unmeasured(outcome, "The exact values that it held are rounded", keeps_importance=True)
        rounded = replace(rounded, info=replace(rounded.info, intervals=None))
    return replace(outcome, model=rounded)


def labelled(model: Model, outcome: CompactedPipeline) -> Model:
    """The compact model, with the account of how it was made from the `model`."""
    compact, sentences = outcome.model, [*(model.info.lineage.sentences if model.info.lineage else ())]
    sentences += outcome.sentences
    if outcome.cost:
        sentences.append(str(outcome.cost))
    elif outcome.predicts_as_before:
        sentences.append("Nothing had to go, so it predicts as before")
    else:
        sentences += [*outcome.partial_costs, f"The whole cost is not measured. To measure it, {_HOW_TO_MEASURE}"]
    if model.info.intervals and not compact.info.intervals:
        sentences.append(f"It has no prediction intervals until you {_HOW_TO_MEASURE}")
    return replace(compact, info=replace(compact.info, lineage=Lineage(tuple(sentences), True, outcome.cost)))


def rows_kept_by(member: EnsembleMember, model: Model) -> list[str]:
    """The member's operators that hold training rows and cannot be condensed."""
    return [name for name in row_keepers(member.operators, model.info.problem.name) if name != CONDENSABLE]


def _condensed(model: Model) -> Model:
    """With its kernel machines condensed, and its feature generators' tables joined."""
    info, pipeline = model.info, with_joined_tables(model.pipeline)
    if CONDENSABLE in info.composition.row_keepers:
        info = replace(info, composition=info.composition.without_rows_of([CONDENSABLE]))
        pipeline = condensed(pipeline)
    return replace(model, info=info, pipeline=pipeline)


def _unmeasured(outcome: CompactedPipeline, change: str, keeps_importance: bool) -> CompactedPipeline:
    """After a change that no stored error can show, nothing that was measured before describes the model."""
    info = replace(outcome.model.info, intervals=None)
    info = info if keeps_importance else replace(info, importance=None)
    return CompactedPipeline(replace(outcome.model, info=info), [*outcome.sentences, change])


def _obstacles(small: Model, member: EnsembleMember, for_onnx: bool) -> list[str]:
    if (keepers := rows_kept_by(member, small)) or not for_onnx:
        return keepers
    return obstacles_in(
        replace(
            small,
            info=replace(
                small.info, composition=small.info.composition.without_rows_of(small.info.composition.row_keepers)
            ),
            pipeline=member.fitted,
        )
    )


def _checked_rows(model: Model, X: Any, y: Any, sample_weight: Any) -> pd.DataFrame | None:
    if (X is None and y is not None) or (y is None and sample_weight is not None):
        raise PiperError("compact takes y only with X, and sample_weight only with y")
    if X is None:
        return None
    info = model.info
    frame = as_frame(with_known_names(X, info.encoder.columns, positions_in(info)))
    if len(frame) < FEWEST_ROWS:
        raise PiperError(f"compact needs at least {FEWEST_ROWS} rows, or none; got {len(frame)}")
    for name, values in {"y": y, "sample_weight": sample_weight}.items():
        if values is not None and np.shape(values) != (len(frame),):
            raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {np.shape(values)}")
    return frame
