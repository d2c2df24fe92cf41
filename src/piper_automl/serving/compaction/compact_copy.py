"""The compact copy of a model: some of its members if any can be kept, and otherwise a distilled model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.insights.importance import with_importance_on
from piper_automl.model.model import Model
from piper_automl.model.refit_inputs import with_known_names
from piper_automl.serving.compaction.comparison_rows import require_closer_than_a_constant
from piper_automl.serving.compaction.condensed_members import lasting_row_keepers, with_condensed_nodes
from piper_automl.serving.compaction.distilled_model import distilled
from piper_automl.serving.compaction.draft import Draft
from piper_automl.serving.compaction.exact_values import without_exact_values
from piper_automl.serving.compaction.members import EnsembleMember, members_of
from piper_automl.serving.compaction.new_rows import FEWEST_ROWS, NewRows, measured_on, require_better_than_a_constant
from piper_automl.serving.compaction.pruned_model import pruned
from piper_automl.serving.compaction.traces import without_traces
from piper_automl.serving.onnx.file import obstacles_in
from piper_automl.tables.frames import as_frame
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread


def compacted(model: Model, X: Any, y: Any, sample_weight: Any, for_onnx: bool) -> Model:
    """With `y`, the rows measure the compact model and play no part in making it."""
    frame = _checked_rows(model, X, y, sample_weight)
    new_rows = None if frame is None or y is None else NewRows.among(model, X, frame, y, sample_weight)
    examples = None if new_rows else frame
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        draft, advice = _pruned_or_distilled(model, examples, for_onnx)
        draft = draft.anonymized()
        if not new_rows:
            require_closer_than_a_constant(model, draft.model, examples, advice)
        if frame is not None and not draft.model.info.importance:
            draft = replace(draft, model=with_importance_on(draft.model, X, 1))
    if new_rows:
        compact, cost = measured_on(new_rows, model, draft.model)
        require_better_than_a_constant(model, cost, new_rows.loss_of_a_constant(model), advice)
        draft = replace(draft, model=compact, cost=cost)
    return draft.finished(model)


def compact_after_refit(model: Model) -> Model:
    """Remove the training rows and exact values that a refit brings back into a compact model. All members stay."""
    with one_thread(), unchecked_and_quiet():
        return without_exact_values(without_traces(with_condensed_nodes(model, model.pipeline.nodes)))


def _pruned_or_distilled(model: Model, examples: pd.DataFrame | None, for_onnx: bool) -> tuple[Draft, str]:
    """Return the draft, and what to advise if it turns out to be of no use."""
    members = members_of(model, model.pipeline)
    obstacles = [_obstacles(model, member, for_onnx) for member in members]
    candidates = {place: member for place, member in enumerate(members) if not obstacles[place]}
    if candidates:
        return pruned(model, candidates, examples), "Keep the full model"
    draft = distilled(model, examples, list(dict.fromkeys(each for own in obstacles for each in own)))
    return draft, "Keep the full model, or give compact rows without the target to learn from"


def _obstacles(model: Model, member: EnsembleMember, for_onnx: bool) -> list[str]:
    row_keepers = lasting_row_keepers(member, model)
    if row_keepers or not for_onnx:
        return row_keepers
    composition = replace(model.info.composition, row_keepers=())
    return obstacles_in(replace(model, pipeline=member.fitted).with_info(composition=composition))


def _checked_rows(model: Model, X: Any, y: Any, sample_weight: Any) -> pd.DataFrame | None:
    if (X is None and y is not None) or (y is None and sample_weight is not None):
        raise PiperError("compact takes y only with X, and sample_weight only with y")
    if X is None:
        return None
    info = model.info
    frame = as_frame(with_known_names(X, info.encoder.columns, info.schema.labels))
    if len(frame) < FEWEST_ROWS:
        raise PiperError(f"compact needs at least {FEWEST_ROWS} rows, or none; got {len(frame)}")
    for name, values in {"y": y, "sample_weight": sample_weight}.items():
        if values is not None and np.shape(values) != (len(frame),):
            raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {np.shape(values)}")
    return frame
